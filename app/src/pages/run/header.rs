//! The Run page's header. It stays in view while the page scrolls, and so does its Abort button.

use crate::{
    commands::CommandButton,
    confirm::{AbortButton, ConfirmButton},
    outcome::Verb,
    reactive::part,
    time::clock,
    ui::{Crumb, Icon, StatusBadge, TabTitle, shapes},
    view::*,
    widgets::cost,
};
use contract::{Origin, RetryState, Run, RunStatus};

const SLOW_STOP_SECONDS: i64 = 10;

#[component]
pub fn RunHeader(run: Memo<Run>) -> AnyView {
    let (clock, Run { id, name, origin, parent_id, .. }) = (clock(), run.get_untracked());
    let plan = parent_id.filter(|_| origin == Origin::Step).map(|id| format!("/runs/{id}"));
    let to_plan = plan.map(|href| view! { <a class="button" href=href>"Its plan"</a> });
    let retry = part(run, |run| run.retry);
    let (status, has_ended) =
        (part(run, |run| run.status), part(run, |run| run.status.has_ended()));
    let is_unchecked = part(run, Run::is_unchecked);
    let state = move || {
        view! { <StatusBadge status=status.get() is_unchecked=is_unchecked.get() pill=true /> }
    };
    let figures = move || {
        let run = run.read();
        let is_overdue =
            |asked: contract::Time| (clock.now.get() - asked).num_seconds() >= SLOW_STOP_SECONDS;
        if !run.status.has_ended() && run.abort_requested_at.is_some_and(is_overdue) {
            return "The agent has not stopped yet.".to_owned();
        }
        let elapsed = run.started_at.map(|start| clock.span(start, run.completed_at));
        elapsed
            .into_iter()
            .chain(cost(&run).map(|cost| format!("cost {cost}")))
            .collect::<Vec<_>>()
            .join(" · ")
    };
    let conversation = part(run, |run| run.jobs.last()?.conversation_url.clone());
    let open = |url: String| {
        view! {
            <a
                class="button"
                href=url
                target="_blank"
                rel="noopener"
                aria-label="Open in LibreChat"
            >
                <span><span class="max-xl:hidden">"Open in "</span>"LibreChat"</span>
                <Icon shape=shapes::OUTWARD class="max-md:hidden" />
            </a>
        }
    };
    let (title, name) = (name.clone(), Signal::stored(name));
    let action = move || match has_ended.get() {
        true => match retry.get() {
            Some(RetryState::Open) if status.get() != RunStatus::Completed => view! {
                <CommandButton verb=Verb::Retry subject=id.to_string() class="button primary">
                    "Retry"
                </CommandButton>
            },
            Some(RetryState::Open | RetryState::Redone) => {
                view! { <ConfirmButton verb=Verb::Retry subject=id.to_string() name /> }
            }
            _ => ().into_any(),
        },
        false => {
            let is_requested = part(run, |run| run.abort_requested_at.is_some());
            view! {
                <div data-key="A">
                    <AbortButton run=id.clone() name is_requested class="button primary danger" />
                </div>
            }
        }
    };
    // On a phone, the bar of a live run takes the place of the navigation.
    let bar = move || match has_ended.get() {
        true => "flex items-center gap-2 max-md:mt-3",
        false => {
            "flex items-center gap-2 max-md:fixed max-md:inset-x-0 max-md:bottom-0 max-md:z-30 \
             max-md:border-t max-md:bg-card max-md:px-4 max-md:pt-2 \
             max-md:pb-[calc(0.5rem+env(safe-area-inset-bottom))]"
        }
    };
    view! {
        <TabTitle text=title />
        <header
            class="mb-6 gap-6 bg-page md:sticky md:top-0 md:z-10 md:-mx-8 md:-mt-6 md:flex \
                md:items-center md:justify-between md:border-b md:px-8 md:py-3"
        >
            <div class="min-w-0">
                <Crumb href="/runs" name="Runs" />
                <h1 class="text-xl font-semibold max-md:line-clamp-3 md:truncate md:text-title">
                    {name}
                </h1>
            </div>
            <div class=bar>
                <div
                    class="mr-auto flex min-w-0 flex-wrap items-center gap-x-3 md:mr-2 \
                        md:flex-nowrap md:whitespace-nowrap"
                >
                    <span role="status" aria-label="State">
                        {state}
                    </span>
                    <span class="text-muted tabular-nums">{figures}</span>
                </div>
                <div class=("max-md:hidden", move || !has_ended.get())>
                    {move || conversation.get().map(open)}
                </div>
                {to_plan}
                {action}
            </div>
        </header>
    }
}
