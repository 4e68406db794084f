//! A runner: what a tick would start now, and for todos, which agent gets them.

use crate::{
    commands::CommandButton,
    fault::Fault,
    form::{FormState, WorkFormFrame},
    live::keep_fresh,
    loading::loaded,
    outcome::Verb,
    reactive::part,
    ui::{Callout, Choices, Empty, Field, PageHeader, Section, Tone, options},
    url_params::{path_id, query},
    view::*,
    words::agent_name,
    work_form::{LIST_AGENT, RUNNER_PREFIX, WorkForm, named_field},
};
use contract::{PlannedRun, Runner};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunnerPageData {
    runner: Runner,
    is_scheduled: bool,
    intended: Result<Vec<PlannedRun>, Fault>,
    agents: Choices,
    lists: Vec<String>,
    form: WorkForm,
    /// The todo whose prompt is shown.
    opened: String,
}

#[server(prefix = "/ui", endpoint = "runner")]
async fn load_runner(name: String, opened: String) -> Result<RunnerPageData, Fault> {
    let (engine, runner) =
        (crate::server::engine(), name.parse().map_err(|_| kernel::Error::NotFound("runner"))?);
    let contract::Preferences { mut list_agents, .. } = engine.settings.get().await?;
    for list in engine.todos.list_names().await? {
        list_agents.entry(list).or_default();
    }
    Ok(RunnerPageData {
        runner,
        is_scheduled: engine.runners.is_scheduled(runner).await?,
        intended: engine
            .runners
            .preview(runner, opened.parse().ok().as_ref())
            .await
            .map_err(Fault::from),
        agents: engine.agents.choices().await?.into_iter().map(|it| (it.id, it.name)).collect(),
        lists: list_agents.into_keys().collect(),
        form: crate::server::stored::form(crate::work_form::FormKind::Routing, "").await?,
        opened,
    })
}

#[component]
pub fn RunnerPage() -> AnyView {
    let (name, opened) = (path_id(), query("prompt"));
    loaded(move || (name.get(), opened.get()), |(name, opened)| load_runner(name, opened), show)
}

fn show(data: RunnerPageData) -> AnyView {
    let runner = data.runner;
    let fresh =
        keep_fresh(data.clone(), |it| load_runner(it.runner.to_string(), it.opened.clone()));
    let (is_scheduled, intended) =
        (part(fresh, |it| it.is_scheduled), part(fresh, |it| it.intended.clone()));
    let (parent, about) = match runner {
        Runner::Tasks => (
            ("/todos", "Todos"),
            "Each tick gives every ready todo to its agent. Each todo says why it is not ready.",
        ),
        Runner::Projects => (
            ("/projects", "Projects"),
            "Each tick starts the next phase of every opted-in project whose last phase has \
             passed. So does an approval that you give in Forge.",
        ),
    };
    let schedule = move || match is_scheduled.get() {
        true => view! {
            <p class="text-muted">
                {about}" "<a class="link" href="/schedules">"A schedule runs it."</a>
            </p>
        },
        false => view! {
            <Callout tone=Tone::Grey>
                <p>{about}" No schedule runs it yet. A tick with nothing to do costs nothing."</p>
                <a class="button" href=format!("/schedules/new?agent={RUNNER_PREFIX}{runner}")>
                    "Schedule it"
                </a>
            </Callout>
        },
    };
    let dry_run = move || match intended.get() {
        Err(fault) => {
            view! { <Callout tone=Tone::Red><p>{fault.sentence()}</p></Callout> }
        }
        Ok(none) if none.is_empty() => {
            view! { <Empty><p>"A tick would start nothing now."</p></Empty> }
        }
        Ok(runs) => view! {
            <ul class="card divide-y">{runs.into_iter().map(planned_run).collect_view()}</ul>
        },
    };
    view! {
        <div class="max-w-4xl">
            <PageHeader title=runner.title() parent>
                <CommandButton verb=Verb::Tick subject=runner.to_string() class="button primary">
                    "Run now"
                </CommandButton>
            </PageHeader>
            {schedule}
            <Section title="Dry run">{dry_run}</Section>
            {(runner == Runner::Tasks).then(|| routing(data))}
        </div>
    }
}

fn planned_run(PlannedRun { name, agent, prompt, todo_id, .. }: PlannedRun) -> AnyView {
    let heading = view! {
        <span class="min-w-0 flex-1 font-medium">{name}</span>
        <span class="text-muted">{format!("to {}", agent_name(&agent))}</span>
    };
    let row = match &todo_id {
        Some(id) if prompt.is_empty() => view! {
            <div class="flex min-h-13 items-center gap-3 px-4 py-1 md:min-h-10">
                {heading}
                <a
                    class="link content-center whitespace-nowrap max-md:min-h-11"
                    href=format!("/runners/tasks?prompt={id}#{id}")
                >
                    "Prompt"
                </a>
            </div>
        },
        _ => view! {
            <details class="fold px-4 py-1" open=todo_id.is_some()>
                <summary>{heading}</summary>
                <p class="pb-3 whitespace-pre-wrap text-muted">{prompt}</p>
            </details>
        },
    };
    view! { <li id=todo_id.map(|id| id.to_string())>{row}</li> }
}

fn routing(RunnerPageData { agents, lists, form, .. }: RunnerPageData) -> AnyView {
    let form_state = FormState::new(form);
    let routing_agent = form_state.form.get_value().agent;
    let list = |list: String| {
        let field = named_field(LIST_AGENT, &list);
        view! {
            <label class="block min-w-0">
                <span class="mb-1 block font-medium">{format!("The list “{list}”")}</span>
                <select name=format!("form[fields][{field}]") class="control">
                    {options(Some("No agent"), agents.clone(), &form_state.value(&field))}
                </select>
            </label>
        }
    };
    let lists = lists.into_iter().map(list).collect_view();
    let hint = "It gets every todo that has no other agent, and chooses one with update_item. With \
        none, those todos are left to you.";
    view! {
        <Section title="Todos that name no agent">
            <WorkFormFrame form_state label="Save agents">
                <div class="card grid gap-4 p-4 md:grid-cols-2">
                    {lists}
                    <Field
                        id="router"
                        label="Routing agent"
                        hint
                        error=form_state.error("routingAgent")
                    >
                        <select
                            id="router"
                            name="form[agent]"
                            class="control"
                            aria-describedby="router-note"
                        >
                            {options(Some("None"), agents, &routing_agent)}
                        </select>
                    </Field>
                </div>
                <p class="text-red empty:hidden">{move || form_state.error("listAgents").get()}</p>
            </WorkFormFrame>
        </Section>
    }
}
