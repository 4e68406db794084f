//! Every schedule, with how it has been going.

use crate::{
    commands::CommandButton,
    confirm::{AbortButton, ConfirmButton},
    fault::Fault,
    live::keep_fresh,
    loading::loaded,
    outcome::Verb,
    reactive::{part, rows},
    time::clock,
    ui::{Empty, HistoryStrip, Icon, Menu, PageHeader, StatusBadge, shapes},
    url_params::query,
    view::*,
    words::plain,
};
use contract::{Page, RecentRun, ScheduleOverview};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScheduleListing {
    q: String,
    cursor: String,
    page: Page<ScheduleOverview>,
}

#[server(prefix = "/ui", endpoint = "schedules")]
async fn load_schedules(q: String, cursor: String) -> Result<ScheduleListing, Fault> {
    use contract::text::non_blank;
    const PAGE_SIZE: u32 = 50;

    let engine = crate::server::engine();
    let page =
        engine.schedules.overviews(non_blank(&q), non_blank(&cursor).as_deref(), PAGE_SIZE).await?;
    Ok(ScheduleListing { q, cursor, page })
}

#[component]
pub fn SchedulesPage() -> AnyView {
    let [q, cursor] = ["q", "cursor"].map(query);
    loaded(move || (q.get(), cursor.get()), |(q, cursor)| load_schedules(q, cursor), show)
}

fn show(first: ScheduleListing) -> AnyView {
    let (q, is_later_page) = (first.q.clone(), !first.cursor.is_empty());
    let is_narrowed = !q.is_empty() || is_later_page;
    let listing = keep_fresh(first, |shown| {
        // Rows keep their order while the page is open, even if a schedule begins to fail.
        let order: Vec<_> = shown.page.items.iter().map(|row| row.schedule.id.clone()).collect();
        let request = load_schedules(shown.q.clone(), shown.cursor.clone());
        async move {
            let mut fresh = request.await?;
            fresh.page.items.sort_by_cached_key(|row| {
                order.iter().position(|id| *id == row.schedule.id).unwrap_or(usize::MAX)
            });
            Ok(fresh)
        }
    });
    let new = || {
        view! { <a class="button primary" data-key="c" href="/schedules/new">"New schedule"</a> }
    };
    let has_any = part(listing, |listing| !listing.page.items.is_empty());
    let next = part(listing, |listing| listing.page.next_cursor.clone());
    let link = move |cursor: &str, label: &'static str| {
        let query =
            serde_urlencoded::to_string([("q", &*listing.read_untracked().q), ("cursor", cursor)]);
        view! {
            <a class="button mt-4" href=format!("/schedules?{}", query.unwrap_or_default())>
                {label}
            </a>
        }
    };
    let nothing = move || match is_narrowed {
        true => view! {
            <Empty>
                <p>"No schedule matches."</p>
                <a class="button" href="/schedules">"Show all schedules"</a>
            </Empty>
        },
        false => view! { <Empty><p>"Run an agent on a timetable or an event."</p>{new()}</Empty> },
    };
    view! {
        <PageHeader title="Schedules">
            <div class="flex flex-wrap gap-2">
                <a class="button" href="/schedules/import">"Import or export"</a>
                {move || (has_any.get() || is_narrowed).then(new)}
            </div>
        </PageHeader>
        <div class="mb-4" class:hidden=move || !is_narrowed && next.read().is_none()>
            <Form action="/schedules" attr:role="search" attr:class="flex gap-2">
                <input
                    type="search"
                    name="q"
                    value=q
                    aria-label="Search"
                    placeholder="Search by name"
                    class="control"
                />
                <button class="button">"Search"</button>
            </Form>
        </div>
        <Show when=move || has_any.get() fallback=nothing>
            <ul class="card divide-y">
                {rows(
                    move || listing.read().page.items.clone(),
                    |row| row.schedule.id.clone(),
                    row,
                )}
            </ul>
        </Show>
        <p class="flex gap-2">
            {is_later_page.then(|| link("", "First page"))}
            {move || next.get().map(|cursor| link(&cursor, "Next page"))}
        </p>
    }
}

fn row(row: Memo<ScheduleOverview>) -> AnyView {
    let (clock, id) = (clock(), row.read_untracked().schedule.id.clone());
    let (name, history) =
        (part(row, |row| row.schedule.spec.name.clone()), part(row, |row| row.history.clone()));
    let when = move || {
        let ScheduleOverview { schedule, description, agent_name, .. } = &*row.read();
        format!("{description} · {}", agent_name.as_ref().unwrap_or(&schedule.spec.agent))
    };
    let next = move || {
        let schedule = &row.read().schedule;
        match (schedule.next_fire_at, schedule.trial_at) {
            (Some(at), _) => format!("Next {}", clock.upcoming(at)),
            (None, Some(at)) => format!("Paused. Tries again {}", clock.upcoming(at)),
            (None, None) if !schedule.spec.enabled => "Paused".to_owned(),
            (None, None) if schedule.spec.starts_on_event() => "Waits for its event".to_owned(),
            (None, None) => "Its time has passed".to_owned(),
        }
    };
    let problem = move || {
        row.get()
            .agent_problem
            .or(row.get().schedule.paused_reason)
            .map(|problem| view! { <p class="mt-1 text-red">{plain(&problem)}</p> })
    };
    let all_runs = format!("/runs?schedule={id}");
    let live =
        move || history.get().into_iter().filter(|run| !run.status.has_ended()).take(3).collect();
    view! {
        <li class="p-4">
            <div
                class="grid grid-cols-[1fr_auto] items-center gap-x-6 gap-y-3 \
                    xl:grid-cols-[minmax(0,1fr)_11rem_auto_auto]"
            >
                <div class="min-w-0 max-xl:col-span-2">
                    <a
                        href=format!("/schedules/{id}")
                        class="line-clamp-2 w-fit text-base font-medium hover:underline"
                    >
                        {name}
                    </a>
                    <p class="text-muted">{when}</p>
                    {problem}
                </div>
                <p class="tabular-nums" class:text-muted=move || !row.read().schedule.spec.enabled>
                    {next}
                </p>
                {move || view! { <HistoryStrip runs=history.get() all_runs=all_runs.clone() /> }}
                {actions(row, name)}
            </div>
            {rows(live, |run| run.id.clone(), move |run| live_run(run, name))}
        </li>
    }
}

fn actions(row: Memo<ScheduleOverview>, name: Memo<String>) -> AnyView {
    let (id, is_enabled) =
        (row.read_untracked().schedule.id.clone(), part(row, |row| row.schedule.spec.enabled));
    let subject = Signal::stored(id.to_string());
    let is_on_trial = part(row, |row| row.schedule.trial_at.is_some());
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
                    <Show when=move || is_on_trial.get()>
                        <CommandButton verb=Verb::Pause subject>"Keep it paused"</CommandButton>
                    </Show>
                    <ConfirmButton verb=Verb::Delete subject=id.to_string() name />
                </Menu>
            </div>
        </div>
    }
}

fn live_run(run: Memo<RecentRun>, name: Memo<String>) -> AnyView {
    let (clock, RecentRun { id, at, .. }) = (clock(), run.get_untracked());
    view! {
        <div class="mt-3 flex items-center gap-3 border-t pt-3">
            {move || view! { <StatusBadge status=run.read().status /> }}
            <a class="link mr-auto content-center max-md:min-h-11" href=format!("/runs/{id}")>
                {format!("Watch the {} run", clock.format(at, "%H:%M"))}
            </a>
            <AbortButton run=id name is_requested=part(run, |run| run.aborting) />
        </div>
    }
}
