//! One run: how it stands, its result, and its transcript as it streams.

mod block_buffer;
mod blocks;
mod changes;
mod compare;
mod data;
mod deliveries;
mod details;
mod header;
mod paging;
mod search;
mod sheets;
mod steer;
mod tail;
mod tools;
mod transcript;
mod transcript_view;

pub use changes::ChangesPage;
pub use compare::ComparePage;

use crate::{
    form::{FormState, WorkFormFrame},
    live::{keep_fresh, live, on_change},
    loading::loaded,
    markdown::Markdown,
    reactive::{part, rows},
    time::clock,
    ui::{Callout, Field, StatusIcon, TextArea, Tone},
    url_params::{path_id, query},
    view::*,
    widgets::RunList,
    words::plain,
    work_form::{FormKind, WorkForm},
};
use contract::{EventBody, Job, Mode, Run, RunStatus, RuntimeKind, ServerFrame, Watch};
use data::{RunPageData, RunPageParams, load_children, load_run, load_standing};
use transcript::Transcript;
use transcript_view::transcript_view;

#[component]
pub fn RunPage() -> AnyView {
    let (id, [attempt, before, after, event, find]) =
        (path_id(), ["attempt", "before", "after", "event", "find"].map(query));
    let new_attempts = RwSignal::new(0_u32);
    let key = move || {
        let [before, after, event] = [before, after, event].map(|seq| seq.get().parse().ok());
        let (attempt, find) = (attempt.get().parse().ok(), find.get().trim().to_owned());
        let wanted =
            RunPageParams { run: id.get(), attempt, before, after, event, find, as_of: None };
        (wanted, new_attempts.get())
    };
    loaded(key, |(wanted, _)| load_run(wanted), move |data| show(data, new_attempts))
}

fn show(data: RunPageData, new_attempts: RwSignal<u32>) -> AnyView {
    let attempt = Some(data.attempt());
    let RunPageData {
        wanted,
        run,
        agent_name,
        job,
        window,
        matches,
        children,
        files,
        plan,
        thread,
        changes,
    } = data;
    let changes = changes::summary(run.id.clone(), changes);
    let files = RwSignal::new(files);
    let (search, id) = (search::search(&run.id, wanted.find.clone(), matches), run.id.clone());
    let follows_latest =
        wanted == RunPageParams { run: wanted.run.clone(), ..RunPageParams::default() };
    let (watch, job) =
        (Watch { run: run.id.clone(), after: window.last_seq }, StoredValue::new(job));
    let latest = RwSignal::new(run);
    let run = Memo::new(move |_| latest.get());
    on_change(move || {
        let Run { id, status, .. } = &*latest.read();
        let request =
            (*status == RunStatus::Queued || status.has_ended()).then(|| load_standing(id.clone()));
        async move {
            if let Some(request) = request
                && let Ok((status, message, retry)) = request.await
            {
                latest.try_update(|run| {
                    if run.status == status {
                        (run.message, run.retry) = (message, retry);
                    }
                });
            }
        }
    });
    let shown_job = part(run, move |run| {
        run.jobs.iter().find(|it| Some(&it.id) == job.read_value().as_ref()).cloned()
    });
    let params = RunPageParams { attempt, find: String::new(), ..wanted };
    let transcript = Transcript::new(params, window, shown_job, true);
    live().watch(watch, move |frame| match frame {
        ServerFrame::Events { mut events, .. } => {
            for event in &events {
                if let EventBody::File(file) = &event.body
                    && !files.read_untracked().contains(file)
                {
                    files.write().push(file.clone());
                }
            }
            events.retain(|event| Some(&event.job_id) == job.read_value().as_ref());
            transcript.append(events);
        }
        ServerFrame::Run { run } => {
            let newest = run.jobs.last().map(|job| job.id.clone());
            if follows_latest && newest.is_some() && newest != job.get_value() {
                new_attempts.update(|count| *count += 1);
            }
            latest.set(*run);
        }
        ServerFrame::Page(_) => {}
    });
    if let Some(plan) = plan {
        return view! {
            <header::RunHeader run />
            <div data-wide class="space-y-6">
                <div class="max-w-[72ch] space-y-4 text-base *:text-sm empty:hidden">
                    <RunResult run />
                    {changes}
                </div>
                <super::plan::PlanPanel first=plan />
                <section aria-label="Details" class="max-w-md border-t pt-4">
                    {move || details::details(run.get(), None)}
                </section>
            </div>
        };
    }
    let children = keep_fresh(children, move |_| load_children(id.clone()));
    let is_asking = part(run, Run::asks);
    let awaits_approval = part(run, |run| run.waiting_for == Some(contract::WaitingFor::Approval));
    let shows_details = part(query("tab"), |tab| tab == "details");
    let can_reply = part(run, |run| {
        let is_kept = run.runtime == RuntimeKind::Model && !run.transcript_expired;
        run.status.has_ended()
            && run
                .jobs
                .iter()
                .any(|job| job.conversation_url.is_some() || (is_kept && job.usage.is_some()))
    });
    let is_at_work = part(run, |run| {
        run.status == RunStatus::Running
            && run.mode == contract::Mode::Stream
            && !run.agent.is_empty()
            && run.abort_requested_at.is_none()
    });
    let has_transcript = part(run, |run| !run.jobs.is_empty() && !run.transcript_expired);
    view! {
        <header::RunHeader run />
        <div data-wide class="gap-12 lg:flex">
            <div class="min-w-0 flex-1 space-y-4 text-base lg:max-w-[72ch] *:text-sm">
                <RunResult run />
                <Show when=move || is_asking.get()><AnswerForm run /></Show>
                <Show when=move || awaits_approval.get()>
                    <a
                        class="button primary"
                        href=format!("/runs/{}/approval", run.read_untracked().id)
                    >
                        "Review the call"
                    </a>
                </Show>
                {changes}
                <Show when=move || !files.read().is_empty()>
                    <section aria-label="Files" class="card p-4">
                        <h2 class="mb-2 text-sm font-medium text-muted">"Files"</h2>
                        {move || {
                            let link = |file| steer::file_link(&run.read_untracked().id, file);
                            files.get().into_iter().map(link).collect_view()
                        }}
                    </section>
                </Show>
                <Show when=move || !children.read().is_empty()>
                    <section aria-label="Runs that it started"><RunList runs=children /></section>
                </Show>
                {thread.map(|id| {
                    view! {
                        <p><a class="link" href=format!("/threads/{id}")>"Open its thread"</a></p>
                    }
                })}
                <PaneTabs run shows_details />
                <div class="space-y-4" class=("max-lg:hidden", shows_details)>
                    <Attempts run shown_job />
                    <TranscriptCaveat run />
                    <div class:hidden=move || !has_transcript.get()>{search}</div>
                    <div class:hidden=move || !has_transcript.get()>
                        {transcript_view(transcript, "Transcript")}
                    </div>
                    <Show when=move || is_at_work.get()><steer::SteerForm run /></Show>
                    <Show when=move || can_reply.get()><ReplyForm run /></Show>
                </div>
            </div>
            <aside
                aria-label="Details"
                class="max-lg:mt-4 lg:sticky lg:top-24 lg:max-h-[calc(100dvh-9rem)] lg:w-72 \
                    lg:shrink-0 lg:self-start lg:overflow-y-auto"
                class=("max-lg:hidden", move || !shows_details.get())
            >
                {move || details::details(run.get(), agent_name.clone())}
            </aside>
        </div>
    }
}

/// The result, or the reason that there is none.
#[component]
fn RunResult(run: Memo<Run>) -> AnyView {
    let said = part(run, |run| {
        let unvouched = "Nothing vouches for this result, or for a part of it. Read it to be sure.";
        match run.is_unchecked() {
            true => Some((Tone::Amber, run.message.clone().unwrap_or(unvouched.to_owned()))),
            false => Some((Tone::of(run.status), run.message.clone()?)),
        }
    });
    let result = part(run, |run| {
        run.result()
            .map(str::to_owned)
            .filter(|_| run.status == RunStatus::Completed || run.transcript_expired)
    });
    // What an agent asks is Markdown.
    let is_agents = part(run, |run| run.asks() || run.reason == Some(contract::Reason::Blocked));
    let callout = move |(tone, message): (Tone, String)| match is_agents.get() {
        true => view! { <Callout tone><Markdown text=message /></Callout> },
        false => view! { <Callout tone><p>{plain(&message)}</p></Callout> },
    };
    let card = |output: String| {
        let text = contract::text::shown_reply(&output).to_owned();
        view! {
            <section aria-label="Result" class="card p-4">
                <h2 class="mb-2 text-sm font-medium text-muted">"Result"</h2>
                <Markdown text />
            </section>
        }
    };
    view! {
        {move || said.get().map(callout)}
        {move || result.get().map(card)}
        {deliveries::deliveries(&run.read_untracked())}
    }
}

/// Says why the transcript is missing, if it is.
#[component]
fn TranscriptCaveat(run: Memo<Run>) -> AnyView {
    let caveat = part(run, |run| match (run.transcript_expired, run.mode) {
        (true, _) => Some("The transcript was older than the retention setting, and is gone."),
        (_, Mode::Sync) => Some(
            "This is a synchronous run, so it has no live transcript. Its reply comes all at once, \
             within 4 minutes.",
        ),
        (_, Mode::Stream) => None,
    });
    (move || caveat.get().map(|words| view! { <Callout tone=Tone::Grey><p>{words}</p></Callout> }))
        .into_any()
}

/// On a narrow screen the side column becomes a tab.
#[component]
fn PaneTabs(run: Memo<Run>, shows_details: Memo<bool>) -> AnyView {
    let page = format!("/runs/{}", run.read_untracked().id);
    view! {
        <nav aria-label="Panes" class="flex border-b lg:hidden">
            <a
                class="tab"
                href=page.clone()
                aria-current=move || (!shows_details.get()).then_some("true")
            >
                "Transcript"
            </a>
            <a
                class="tab"
                href=format!("{page}?tab=details")
                aria-current=move || shows_details.get().then_some("true")
            >
                "Details"
            </a>
        </nav>
    }
}

#[component]
fn Attempts(run: Memo<Run>, shown_job: Memo<Option<Job>>) -> AnyView {
    let (clock, id) = (clock(), StoredValue::new(run.read_untracked().id.clone()));
    let has_several = part(run, |run| run.jobs.len() > 1);
    let shown_number = part(shown_job, move |shown| {
        let shown = shown.as_ref()?;
        Some(run.read().jobs.iter().position(|job| job.id == shown.id)? + 1)
    });
    let tab = move |numbered: Memo<(usize, Job)>| {
        let number = numbered.read_untracked().0;
        let (job, status) = (part(numbered, |it| it.1.clone()), part(numbered, |it| it.1.status));
        let is_shown = move || shown_number.get() == Some(number);
        let key = move || match shown_number.get()? {
            shown if shown == number + 1 => Some("["),
            shown => (shown + 1 == number).then_some("]"),
        };
        view! {
            <a
                class="tab"
                data-key=key
                href=format!("/runs/{}?attempt={number}", id.read_value())
                aria-current=move || is_shown().then_some("true")
            >
                {move || view! { <StatusIcon status=status.get().into() /> }}
                {move || {
                    format!(
                        "Attempt {number}, {}, {}",
                        status.get(),
                        clock.span(job.read().started_at, job.read().completed_at)
                    )
                }}
            </a>
        }
    };
    let compare = move || {
        let last = run.read().jobs.len();
        format!("/runs/{}/compare?left={}&right={last}", id.read_value(), last.saturating_sub(1))
    };
    // The last attempt's message is the run's own, which the page already shows above.
    let how_it_ended = move || {
        let message =
            shown_job.get()?.message.filter(|message| Some(message) != run.read().message.as_ref());
        message
            .filter(|_| has_several.get())
            .map(|message| view! { <p class="text-muted">{plain(&message)}</p> })
    };
    view! {
        <Show when=move || has_several.get()>
            <nav aria-label="Attempts" class="flex flex-wrap border-b">
                {rows(move || (1..).zip(run.get().jobs).collect(), |it| it.0, tab)}
                <a class="tab ml-auto text-accent max-lg:hidden" href=compare>"Compare"</a>
            </nav>
        </Show>
        {how_it_ended}
    }
}

#[component]
fn AnswerForm(run: Memo<Run>) -> AnyView {
    let subject = run.read_untracked().id.to_string();
    let base = run.read_untracked().message.clone().unwrap_or_default();
    let form_state =
        FormState::new(WorkForm { kind: FormKind::Answer, subject, base, ..WorkForm::default() });
    Effect::new(move || form_state.base.set(run.read().message.clone().unwrap_or_default()));
    let error = form_state.error("text");
    view! {
        <WorkFormFrame form_state label="Send answer">
            <Field id="answer" label="Your answer" error>
                <TextArea
                    id="answer"
                    name="form[prompt]"
                    value=form_state.form.get_value().prompt
                    rows=3
                    error
                />
            </Field>
        </WorkFormFrame>
    }
}

#[component]
fn ReplyForm(run: Memo<Run>) -> AnyView {
    let subject = run.read_untracked().id.to_string();
    let form_state =
        FormState::new(WorkForm { kind: FormKind::Reply, subject, ..WorkForm::default() });
    let error = form_state.error("text");
    view! {
        <div class="mt-8 border-t pt-6">
            <WorkFormFrame form_state label="Send reply">
                <Field
                    id="reply"
                    label="Reply"
                    hint="It continues this conversation as a new run."
                    error
                >
                    <TextArea
                        id="reply"
                        name="form[prompt]"
                        value=form_state.form.get_value().prompt
                        rows=3
                        error
                    />
                </Field>
            </WorkFormFrame>
        </div>
    }
}
