//! Runs in a list.

use super::retry_button;
use crate::{
    confirm::AbortButton,
    reactive::{part, rows},
    time::clock,
    ui::StatusBadge,
    view::*,
    words::plain,
};
use contract::{Job, Origin, RetryState, Run, RunStatus, text};

#[component]
pub fn RunList(
    #[prop(into)] runs: Signal<Vec<Run>>,
    /// A query string that is added to the address of each run.
    #[prop(optional)]
    query: StoredValue<String>,
) -> AnyView {
    view! {
        <ul class="card @container divide-y">
            {rows(move || runs.get(), |run| run.id.clone(), move |run| row(run, query.get_value()))}
        </ul>
    }
}

fn row(run: Memo<Run>, query: String) -> AnyView {
    let (clock, status) = (clock(), part(run, |run| run.status));
    let (began, ended) = (part(run, |run| run.started_at), part(run, |run| run.completed_at));
    let attempts = move || {
        Some(run.read().jobs.len() as u64)
            .filter(|jobs| *jobs > 1)
            .map(|jobs| text::count(jobs, "attempt"))
    };
    let prefix = match run.read_untracked().origin {
        Origin::Reply => "Reply: ",
        Origin::Retry => "Retry: ",
        Origin::Delegation => "Delegated: ",
        Origin::SentBack => "Sent back: ",
        Origin::Step => "Step: ",
        _ => "",
    };
    let changed = move || {
        let files = Some(run.read().changed_files).filter(|files| *files > 0)?;
        // The count includes changes that another run, live at the same time, may have made.
        let words = format!("{} changed while it ran", text::count(files, "file"));
        Some(view! { <span class="mr-2 font-medium text-text">{words}</span> })
    };
    let (is_unchecked, retry) = (part(run, Run::is_unchecked), part(run, |run| run.retry));
    let state =
        move || view! { <StatusBadge status=status.get() is_unchecked=is_unchecked.get() /> };
    // Why a run needs the operator is worth more room than a result.
    let gist_class = move || match status.get() {
        RunStatus::Failed | RunStatus::Waiting => {
            "line-clamp-3 text-muted @max-3xl:order-last @max-3xl:col-span-2 @3xl:my-1"
        }
        _ => "truncate text-muted @max-3xl:order-last @max-3xl:col-span-2",
    };
    view! {
        <li
            class="relative flex items-center gap-3 px-4 py-2 first:rounded-t-card \
                last:rounded-b-card hover:bg-inset/50 @3xl:py-1"
        >
            <div
                class="grid min-h-10 min-w-0 flex-1 grid-cols-[1fr_auto] items-center gap-x-3 \
                    gap-y-0.5 @3xl:min-h-8 @3xl:grid-cols-[6.5rem_minmax(0,2fr)_minmax(0,3fr)_auto]"
            >
                <span class="flex @max-3xl:hidden">{state}</span>
                <a
                    href=format!("/runs/{}{query}", run.read_untracked().id)
                    class="truncate font-medium after:absolute after:inset-0"
                >
                    {move || format!("{prefix}{}", run.read().name)}
                </a>
                <p class=gist_class>
                    <span class="mr-2 inline-flex align-bottom @3xl:hidden">{state}</span>
                    {changed}
                    {move || gist(&run.read())}
                </p>
                <p
                    class="flex items-center gap-3 text-right whitespace-nowrap text-muted \
                        tabular-nums"
                >
                    <span class="@3xl:w-22">
                        {move || clock.ago(began.get().unwrap_or(run.read().listed_at()))}
                    </span>
                    <span class="w-22 @max-3xl:hidden">
                        <span class="block">
                            {move || began.get().map(|began| clock.span(began, ended.get()))}
                        </span>
                        <span class="block text-xs">{attempts}</span>
                    </span>
                    <span class="w-20 text-xs @max-4xl:hidden">{move || cost(&run.read())}</span>
                </p>
            </div>
            <div class="relative flex justify-end @max-3xl:not-has-[form]:hidden @3xl:w-24">
                {move || action(run, status.get(), retry.get())}
            </div>
        </li>
    }
}

fn action(run: Memo<Run>, status: RunStatus, retry: Option<RetryState>) -> AnyView {
    let id = run.read_untracked().id.clone();
    match status {
        RunStatus::Queued | RunStatus::Running | RunStatus::Waiting => {
            let (name, is_requested) = (
                part(run, |run| run.name.clone()),
                part(run, |run| run.abort_requested_at.is_some()),
            );
            view! { <AbortButton run=id name is_requested /> }
        }
        RunStatus::Failed | RunStatus::Aborted => {
            retry_button(&id, status, retry, "Retry").into_any()
        }
        RunStatus::Completed | RunStatus::Skipped => ().into_any(),
    }
}

/// The result, or the reason that there is none.
fn gist(run: &Run) -> String {
    run.message.as_deref().map(plain).or(run.output.clone()).unwrap_or_default()
}

/// The run's cost, or `None` until one of its jobs has used tokens.
pub fn cost(run: &Run) -> Option<String> {
    run.jobs.iter().any(|job| job.usage.is_some()).then(|| job_cost(&run.jobs))
}

/// The cost of these jobs. “≈” marks a sum whose tokens are partly estimated.
pub fn job_cost(jobs: &[Job]) -> String {
    let used = || jobs.iter().filter_map(|job| job.usage);
    let total: Option<f64> = used().map(|usage| usage.cost_usd).sum();
    match total.filter(|_| used().next().is_some()) {
        Some(total) => format!(
            "{}{}",
            if used().any(|usage| usage.estimated) { "≈" } else { "" },
            text::dollars(total)
        ),
        None => "not reported".to_owned(),
    }
}
