//! Every run, newest first.

use crate::{
    fault::Fault,
    live::keep_fresh,
    loading::loaded,
    reactive::{part, rows},
    time::clock,
    ui::{Callout, Choices, Empty, PageHeader, Tone, select},
    url_params::parameters,
    view::*,
    widgets::RunList,
};
use chrono::NaiveDate;
use contract::{Page, Run, RunStatus, Time, VariantArray, text::capitalised};
use leptos::server_fn::codec::Json;
use serde::{Deserialize, Serialize};

const SCHEDULES_IN_MENU: u32 = 200;

/// The query parameters of the page's address.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunListParams {
    status: String,
    schedule: String,
    agent: String,
    project: String,
    date: String,
    q: String,
    cursor: String,
}

impl RunListParams {
    fn link(&self, cursor: &str) -> String {
        let Self { status, schedule, agent, project, date, q, .. } = self;
        let all = [
            ("status", &**status),
            ("schedule", schedule),
            ("agent", agent),
            ("project", project),
            ("date", date),
            ("q", q),
            ("cursor", cursor),
        ];
        let set: Vec<_> = all.into_iter().filter(|(_, value)| !value.is_empty()).collect();
        format!("/runs?{}", serde_urlencoded::to_string(set).unwrap_or_default())
    }

    fn are_set(&self) -> bool {
        *self != Self::default()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunListing {
    filters: RunListParams,
    /// The matches, or what is wrong with the filters.
    found: Result<FoundRuns, String>,
    schedules: Choices,
    has_more_schedules: bool,
    agents: Choices,
    projects: Choices,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct FoundRuns {
    page: Page<Run>,
    anchor: Option<String>,
    newer: u32,
    searched_to: Option<Time>,
}

/// With `anchor`, it loads the rows that are on the page now, and only counts the newer ones.
#[server(prefix = "/ui", endpoint = "runs", input = Json)]
async fn load_runs(filters: RunListParams, anchor: Option<String>) -> Result<RunListing, Fault> {
    let engine = crate::server::engine();
    let found = match find(&engine, &filters, anchor).await {
        Err(bad @ kernel::Error::Invalid(_)) => Err(bad.to_string()),
        found => Ok(found?),
    };
    let (mut schedules, has_more_schedules) = engine.schedules.names(SCHEDULES_IN_MENU).await?;
    if let Ok(id) = filters.schedule.parse()
        && schedules.iter().all(|(listed, _)| *listed != filters.schedule)
        && let Ok(chosen) = engine.schedules.get(&id).await
    {
        schedules.push((id.to_string(), chosen.spec.name));
    }
    let agents =
        engine.agents.choices().await?.into_iter().map(|agent| (agent.id, agent.name)).collect();
    let projects = engine.projects.list(&Default::default(), None, 500).await?.items;
    let projects = projects.iter().map(|it| (it.id.to_string(), it.label())).collect();
    Ok(RunListing { filters, found, schedules, has_more_schedules, agents, projects })
}

#[cfg(feature = "ssr")]
async fn find(
    engine: &engine::Engine,
    filters: &RunListParams,
    anchor: Option<String>,
) -> kernel::Result<FoundRuns> {
    use contract::{FieldProblem, RunFilter};
    const PAGE_SIZE: u32 = 50;

    let given = |value: &str| Some(value.trim().to_owned()).filter(|value| !value.is_empty());
    let schedule = given(&filters.schedule).map(|id| id.parse()).transpose();
    let (from, before) = crate::server::day(&filters.date)?;
    let filter = RunFilter {
        statuses: contract::parse_word_list("status", &filters.status)?,
        schedule_id: schedule
            .map_err(|why| FieldProblem::new("schedule", format!("This is {why}.")))?,
        parent_id: None,
        todo_id: None,
        project_id: given(&filters.project)
            .map(|id| id.parse())
            .transpose()
            .map_err(|why| FieldProblem::new("project", format!("This is {why}.")))?,
        // Under these two filters a child can match though its parent does not.
        without_children: filters.agent.is_empty() && filters.status.is_empty(),
        agent: given(&filters.agent),
        text: given(&filters.q),
        from,
        before,
    };
    let cursor = given(&filters.cursor);
    let window =
        engine.run_lists.window(&filter, cursor.as_deref(), anchor.as_deref(), PAGE_SIZE).await?;
    let mut items = Vec::from_iter(window.page.items.into_iter().map(Run::abridged));
    engine.runs.explain_queued(&mut items).await?;
    Ok(FoundRuns {
        page: Page { items, next_cursor: window.page.next_cursor },
        anchor: window.anchor,
        newer: window.newer,
        searched_to: window.searched_to,
    })
}

#[component]
pub fn RunsPage() -> AnyView {
    let filters = part(parameters(), |query| {
        let [status, schedule, agent, project, date, q, cursor] =
            ["status", "schedule", "agent", "project", "date", "q", "cursor"]
                .map(|name| query.get(name).cloned().unwrap_or_default());
        RunListParams { status, schedule, agent, project, date, q, cursor }
    });
    loaded(move || filters.get(), |filters| load_runs(filters, None), show)
}

fn show(first: RunListing) -> AnyView {
    let (live, wants_newest) = (crate::live::live(), StoredValue::new(false));
    let (form, filters) = (filter_form(&first), StoredValue::new(first.filters.clone()));
    let listing = keep_fresh(first, move |listing| {
        let anchor = listing.found.as_ref().ok().and_then(|found| found.anchor.clone());
        let keep_place = !std::mem::take(&mut *wants_newest.write_value());
        load_runs(listing.filters.clone(), anchor.filter(|_| keep_place))
    });
    let found = part(listing, |listing| listing.found.clone().ok());
    let newer = part(found, |found| found.as_ref().map_or(0, |found| found.newer));
    let older = part(found, |found| found.as_ref()?.page.next_cursor.clone());
    let searched_to = part(found, |found| found.as_ref()?.searched_to);
    let is_empty = part(found, |found| {
        found.as_ref().is_some_and(|it| it.page.items.is_empty() && it.searched_to.is_none())
    });
    let clock = clock();
    let unsearched = move || {
        let outcome = match found.read().as_ref()?.page.items.is_empty() {
            true => "No run matches",
            false => "No other run matches",
        };
        let words = format!(
            "{outcome} back to {}. Older runs have not been searched.",
            clock.day_and_time(searched_to.get()?)
        );
        Some(view! { <p class="mt-6 text-muted">{words}</p> })
    };
    let onward = move || if searched_to.get().is_some() { "Search older runs" } else { "Older" };
    let problem = part(listing, |listing| listing.found.clone().err());
    let show_newest = move |_| {
        wants_newest.set_value(true);
        live.refresh();
        window().scroll_to_with_x_and_y(0.0, 0.0);
    };
    view! {
        <PageHeader title="Runs">
            <div class="flex gap-2">
                <a class="button" href="/plans/new">"New plan"</a>
                <a class="button primary" data-key="c" href="/runs/new">"New run"</a>
            </div>
        </PageHeader>
        {form}
        <div class="sticky top-2 z-10 flex h-0 justify-center">
            <Show when=move || newer.get() != 0>
                <button class="button primary mt-2 rounded-full!" on:click=show_newest>
                    {move || {
                        if newer.get() < 100 {
                            format!("{} new", newer.get())
                        } else {
                            "100 or more new".to_owned()
                        }
                    }}
                </button>
            </Show>
        </div>
        {move || {
            problem.get().map(|problem| {
                view! {
                    <div class="mt-6">
                        <Callout tone=Tone::Red>
                            <p>
                                "This filter cannot be used. "
                                {problem}
                            </p>
                        </Callout>
                    </div>
                }
            })
        }}
        {by_day(found, &filters.read_value().q)}
        <Show when=move || is_empty.get()>
            <div class="mt-6">{nothing(&filters.read_value())}</div>
        </Show>
        {unsearched}
        <p class="mt-4 flex gap-2">
            {(!filters.read_value().cursor.is_empty()).then(
                || view! { <a class="button" href=filters.read_value().link("")>"Newest"</a> },
            )}
            {move || {
                older.get().map(|cursor| {
                    view! {
                        <a class="button" href=filters.read_value().link(&cursor)>{onward}</a>
                    }
                })
            }}
        </p>
    }
}

fn by_day(found: Memo<Option<FoundRuns>>, sought: &str) -> AnyView {
    let find =
        serde_urlencoded::to_string([("find", sought.trim())]).ok().filter(|_| !sought.is_empty());
    let query = StoredValue::new(find.map(|find| format!("?{find}")).unwrap_or_default());
    let clock = clock();
    let days = move || {
        let runs = found.get().map(|found| found.page.items).unwrap_or_default();
        let day = |run: &Run| clock.date(run.listed_at());
        runs.chunk_by(|a, b| day(a) == day(b)).map(|runs| (day(&runs[0]), runs.to_vec())).collect()
    };
    let section = move |day: Memo<(NaiveDate, Vec<Run>)>| {
        view! {
            <h2 class="mt-6 mb-2 font-medium text-muted">
                {move || capitalised(&clock.day(day.read().0))}
            </h2>
            <RunList runs=part(day, |day| day.1.clone()) query />
        }
    };
    rows(days, |day| day.0, section)
}

fn nothing(filters: &RunListParams) -> AnyView {
    let (words, href, label) = match filters.are_set() {
        true if !filters.cursor.is_empty() => {
            ("No older run matches these filters.", "/runs", "Show all runs")
        }
        true => ("No run matches these filters.", "/runs", "Show all runs"),
        false => ("No runs yet.", "/schedules", "Go to Schedules"),
    };
    view! { <Empty><p>{words}</p><a class="button" href=href>{label}</a></Empty> }
}

fn filter_form(listing: &RunListing) -> AnyView {
    let RunListing { filters, schedules, agents, projects, .. } = listing;
    let states =
        RunStatus::VARIANTS.iter().map(|state| (state.to_string(), capitalised(state.into())));
    let selects = [
        select("status", "State", "Any state", states.collect(), &filters.status),
        select("schedule", "Schedule", "Any schedule", schedules.clone(), &filters.schedule),
        select("agent", "Agent", "Any agent", agents.clone(), &filters.agent),
    ];
    let by_project = (!projects.is_empty())
        .then(|| select("project", "Project", "Any project", projects.clone(), &filters.project));
    let (date, q, are_set) = (filters.date.clone(), filters.q.clone(), filters.are_set());
    let more_schedules = listing.has_more_schedules.then(|| view! {
        <p class="mt-2 text-muted">
            {format!("The menu has the first {SCHEDULES_IN_MENU} schedules. Find any other in ")}
            <a class="link" href="/schedules">"Schedules"</a>"."
        </p>
    });
    view! {
        <Form
            action="/runs"
            attr:role="search"
            attr:class="grid grid-cols-2 gap-2 md:grid-cols-3 xl:flex xl:flex-wrap"
        >
            {selects}
            {by_project}
            <input type="date" name="date" value=date aria-label="Date" class="control xl:w-40" />
            <input
                type="search"
                name="q"
                value=q
                aria-label="Search"
                placeholder="Search all text"
                class="control xl:w-auto xl:flex-1"
            />
            <div class="flex gap-2">
                <button class="button">"Filter"</button>
                {are_set.then(|| {
                    view! {
                        <a class="button quiet" href="/runs" aria-label="Clear filters">"Clear"</a>
                    }
                })}
            </div>
        </Form>
        {more_schedules}
    }
}
