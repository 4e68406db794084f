//! Every schedule, with how it has been going.

use crate::{
    commands::{CommandButton, Verb},
    confirm::{AbortButton, DeleteButton},
    fault::Fault,
    loading::{keep_fresh, loaded, part, rows},
    time::clock,
    ui::{Empty, HistoryStrip, Icon, Menu, PageHeader, State, shapes},
};
use contract::{RunMark, ScheduleOverview};
use leptos::prelude::*;

#[server(prefix = "/ui", endpoint = "schedules")]
async fn load_schedules() -> Result<Vec<ScheduleOverview>, Fault> {
    Ok(crate::server::engine().schedule_overviews().await?)
}

#[component]
pub fn SchedulesPage() -> impl IntoView {
    loaded(|| (), |()| load_schedules(), show)
}

fn show(first: Vec<ScheduleOverview>) -> AnyView {
    let schedules = keep_fresh(first, |shown| {
        // Rows keep their places while the page is open, though one begins to fail.
        let order: Vec<_> = shown.iter().map(|row| row.schedule.id.clone()).collect();
        async move {
            let mut fresh = load_schedules().await?;
            fresh.sort_by_cached_key(|row| {
                order.iter().position(|id| *id == row.schedule.id).unwrap_or(usize::MAX)
            });
            Ok(fresh)
        }
    });
    let new = || view! { <a class="button primary" data-key="c" href="/schedules/new">"New schedule"</a> };
    let has_any = part(schedules, |schedules| !schedules.is_empty());
    view! {
        <PageHeader title="Schedules">{move || has_any.get().then(new)}</PageHeader>
        <Show when=move || has_any.get() fallback=move || view! { <Empty><p>"Run an agent on a timetable."</p>{new()}</Empty> }>
            <ul class="card divide-y">{rows(move || schedules.get(), |row| row.schedule.id.clone(), row)}</ul>
        </Show>
    }
    .into_any()
}

fn row(row: Memo<ScheduleOverview>) -> AnyView {
    let (clock, id) = (clock(), row.read_untracked().schedule.id.clone());
    let (name, history) =
        (part(row, |row| row.schedule.spec.name.clone()), part(row, |row| row.history.clone()));
    let when = move || {
        let ScheduleOverview { schedule, description, agent_name, .. } = &*row.read();
        format!(
            "{description}, {} · {}",
            schedule.spec.timezone,
            agent_name.as_ref().unwrap_or(&schedule.spec.agent)
        )
    };
    let next = move || {
        row.read()
            .schedule
            .next_fire_at
            .map_or("Paused".to_owned(), |at| format!("Next {}", clock.coming(at)))
    };
    let problem = move || {
        row.get()
            .agent_problem
            .or(row.get().schedule.paused_reason)
            .map(|problem| view! { <p class="mt-1 text-red">{problem}</p> })
    };
    let all_runs = format!("/runs?schedule={id}");
    let live =
        move || history.get().into_iter().filter(|mark| !mark.status.has_ended()).take(3).collect();
    view! {
        <li class="p-4">
            <div class="grid grid-cols-[1fr_auto] items-center gap-x-6 gap-y-3 xl:grid-cols-[minmax(0,1fr)_11rem_auto_auto]">
                <div class="min-w-0 max-xl:col-span-2">
                    <a href=format!("/schedules/{id}") class="line-clamp-2 w-fit text-base font-medium hover:underline">{name}</a>
                    <p class="text-muted">{when}</p>
                    {problem}
                </div>
                <p class="tabular-nums" class:text-muted=move || !row.read().schedule.spec.enabled>{next}</p>
                {move || view! { <HistoryStrip marks=history.get() all_runs=all_runs.clone() /> }}
                {actions(row, name)}
            </div>
            {rows(live, |mark| mark.id.clone(), move |mark| live_run(mark, name))}
        </li>
    }
    .into_any()
}

fn actions(row: Memo<ScheduleOverview>, name: Memo<String>) -> AnyView {
    let (id, is_enabled) =
        (row.read_untracked().schedule.id.clone(), part(row, |row| row.schedule.spec.enabled));
    let subject = Signal::stored(id.to_string());
    let switch = move || {
        let (verb, label) =
            if is_enabled.get() { (Verb::Pause, "Pause") } else { (Verb::Resume, "Resume") };
        view! { <CommandButton verb subject class="button w-20">{label}</CommandButton> }
    };
    let more = view! { <Icon shape=shapes::MORE /><span class="sr-only">"More actions"</span> };
    view! {
        <div class="flex gap-2 max-xl:col-span-2">
            <CommandButton verb=Verb::RunNow subject>"Run now"</CommandButton>
            {switch}
            <div class="ml-auto">
                <Menu class="button px-0!" label=more.into_any()>
                    <a class="button" data-key="e" href=format!("/schedules/{id}")>"Edit"</a>
                    <a class="button" href=format!("/schedules/new?copy={id}")>"Duplicate"</a>
                    <DeleteButton schedule=id name />
                </Menu>
            </div>
        </div>
    }
    .into_any()
}

fn live_run(mark: Memo<RunMark>, name: Memo<String>) -> AnyView {
    let (clock, RunMark { id, at, .. }) = (clock(), mark.get_untracked());
    view! {
        <div class="mt-3 flex items-center gap-3 border-t pt-3">
            {move || view! { <State status=mark.read().status /> }}
            <a class="link mr-auto content-center max-md:min-h-11" href=format!("/runs/{id}")>
                {format!("Watch the {} run", clock.format(at, "%H:%M"))}
            </a>
            <AbortButton run=id name is_requested=part(mark, |mark| mark.aborting) />
        </div>
    }
    .into_any()
}
