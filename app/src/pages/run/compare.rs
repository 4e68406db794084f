//! Two attempts of a run, side by side.

use super::{
    data::{RunPageData, RunPageParams, load_run},
    transcript::Transcript,
    transcript_view::transcript_view,
};
use crate::{
    confirm::AbortButton,
    loading::loaded,
    time::clock,
    ui::{PageHeader, StatusBadge},
    url_params::{path_id, query},
    view::*,
    widgets::job_cost,
    words::plain,
};
use contract::{JobStatus, ServerFrame, Watch};

#[component]
pub fn ComparePage() -> AnyView {
    let (id, [left, right]) = (path_id(), ["left", "right"].map(query));
    let key = move || {
        (
            id.get(),
            [(left, 1), (right, 2)].map(|(side, default)| side.get().parse().unwrap_or(default)),
        )
    };
    let fetch = |(run, attempts): (String, [usize; 2])| async move {
        let [left, right] = attempts.map(|attempt| RunPageParams {
            run: run.clone(),
            attempt: Some(attempt),
            ..RunPageParams::default()
        });
        Ok([load_run(left).await?, load_run(right).await?])
    };
    loaded(key, fetch, show)
}

fn show(sides: [RunPageData; 2]) -> AnyView {
    let (run, attempts) =
        (RwSignal::new(sides[0].run.clone()), sides.each_ref().map(RunPageData::attempt));
    let (id, name) = (sides[0].run.id.clone(), sides[0].run.name.clone());
    let after = sides[0].window.last_seq.min(sides[1].window.last_seq);
    let columns = sides.map(|data| {
        let (job_id, seen) = (StoredValue::new(data.job.clone()), data.window.last_seq);
        let job = Memo::new(move |_| {
            run.read()
                .jobs
                .iter()
                .find(|job| Some(&job.id) == job_id.read_value().as_ref())
                .cloned()
        });
        (job_id, seen, job, Transcript::new(data.wanted, data.window, job, false))
    });
    crate::live::live().watch(Watch { run: id.clone(), after }, move |frame| match frame {
        ServerFrame::Events { events, .. } => {
            columns.iter().for_each(|(job, seen, _, transcript)| {
                let own = events.iter().filter(|event| {
                    event.seq > *seen && Some(&event.job_id) == job.read_value().as_ref()
                });
                transcript.append(own.cloned().collect());
            })
        }
        ServerFrame::Run { run: fresh } => run.set(*fresh),
        ServerFrame::Page(_) => {}
    });
    let column = |side: usize| {
        let (clock, (_, _, job, transcript)) = (clock(), columns[side]);
        let tab = |attempt: usize| {
            let mut pair = attempts;
            pair[side] = attempt;
            let href = format!("/runs/{id}/compare?left={}&right={}", pair[0], pair[1]);
            view! {
                <a class="tab" href=href aria-current=(attempt == attempts[side]).then_some("true")>
                    {format!("Attempt {attempt}")}
                </a>
            }
        };
        let outcome = move || {
            job.get().map(|job| {
                let figures = format!(
                    "{} · cost {}",
                    clock.span(job.started_at, job.completed_at),
                    job_cost(std::slice::from_ref(&job))
                );
                let (id, name) =
                    (run.read_untracked().id.clone(), run.read_untracked().name.clone());
                let is_requested = Signal::derive(move || run.read().abort_requested_at.is_some());
                view! {
                    <div class="flex items-center gap-3">
                        <StatusBadge status=job.status.into() />
                        <span class="mr-auto text-muted">{figures}</span>
                        {(job.status == JobStatus::Running)
                            .then(|| view! { <AbortButton run=id name is_requested /> })}
                    </div>
                    <p class="text-muted">{job.message.as_deref().map(plain)}</p>
                }
            })
        };
        view! {
            <div class="card min-w-0">
                <div class="flex flex-wrap border-b px-2">
                    {(1..=run.read_untracked().jobs.len()).map(tab).collect_view()}
                </div>
                <div class="space-y-1 border-b p-4">{outcome}</div>
                <div
                    class="p-4 lg:max-h-[calc(100dvh-22rem)] lg:overflow-y-auto"
                    data-scrolls
                    tabindex="0"
                >
                    {transcript_view(transcript, ["Left attempt", "Right attempt"][side])}
                </div>
            </div>
        }
    };
    let (back, columns) = (format!("/runs/{id}"), [0, 1].map(column));
    view! {
        <PageHeader title=name parent=("/runs", "Runs")>
            <a class="button" href=back>"Back to the run"</a>
        </PageHeader>
        <div data-wide class="grid gap-4 lg:grid-cols-2">{columns}</div>
    }
}
