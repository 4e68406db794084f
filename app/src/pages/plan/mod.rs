//! A plan on its run's page: its graph, the step that is selected, and what can be done with it.

mod draft;
mod form;
mod graph;
mod steps;

pub use form::PlanFormPage;

use crate::{
    commands::CommandButton,
    fault::Fault,
    live::keep_fresh,
    outcome::Verb,
    reactive::part,
    ui::{Callout, StatusBadge, Tone},
    url_params::query,
    view::*,
    words::{agent_name, plain},
};
use contract::{PlanState, PlanStep, Risk, RunId, RunStatus, text};
use graph::{GraphMode, step_duration};

#[server(prefix = "/ui", endpoint = "plan")]
async fn load_plan(run: RunId) -> Result<PlanState, Fault> {
    Ok(crate::server::engine().plans.state(&run, false).await?)
}

#[component]
pub fn PlanPanel(first: PlanState) -> AnyView {
    let page = StoredValue::new(format!("/runs/{}", first.id));
    let plan = keep_fresh(first, |plan| load_plan(plan.id.clone()));
    let (chosen, view) = (query("step"), query("view"));
    let selected = part(plan, move |plan| select(&plan.steps, &chosen.read()).cloned());
    let picture = move || {
        let href = format!("{}?view=graph&step=", page.read_value());
        graph::graph(
            &plan.read().steps,
            GraphMode::Live { selected: selected.get().map(|step| step.id), href },
        )
    };
    // Unless the address chooses a view, a phone shows the list and a wider screen the graph.
    let shown = move |own: &str, otherwise| match view.read().as_str() {
        "graph" | "list" => {
            if *view.read() == own {
                ""
            } else {
                "hidden"
            }
        }
        _ => otherwise,
    };
    let switch = move |to: &'static str, label: &'static str, class: Signal<&'static str>| {
        view! {
            <span class=class>
                <a class="button" data-noscroll href=format!("{}?view={to}", page.read_value())>
                    {label}
                </a>
            </span>
        }
    };
    let (with_graph, with_list) = (
        Signal::derive(move || shown("graph", "max-md:hidden")),
        Signal::derive(move || shown("list", "md:hidden")),
    );
    let (controls, proposal) = (
        part(plan, |it| (it.id.clone(), it.status, it.paused)),
        part(plan, |it| Some((format!("{} {}", it.id, it.replans), it.proposed_changes.clone()?))),
    );
    let planner = move || {
        plan.read().planner_runs.last().map(
            |run| view! { <a class="button" href=format!("/runs/{run}")>"Planner's reply"</a> },
        )
    };
    view! {
        <section aria-label="Plan" class="space-y-4">
            {move || proposal.get().map(proposed_changes)}
            <div class="flex flex-wrap items-center gap-2">
                <h2 class="mr-auto font-medium max-md:w-full">{move || summary(&plan.read())}</h2>
                {planner}
                {move || plan_buttons(controls.get())}
                {switch("list", "Show as a list", with_graph)}
                {switch("graph", "Show the graph", with_list)}
            </div>
            <div class=with_graph>
                {picture}
                {move || {
                    selected.get().map(|step| {
                        view! {
                            <section aria-label="Selected step" class="card mt-4 max-w-2xl p-4">
                                {describe(&step)}
                            </section>
                        }
                    })
                }}
            </div>
            <div class=with_list>
                <ol aria-label="Steps" class="card divide-y">
                    {move || {
                        plan.read()
                            .steps
                            .iter()
                            .map(|step| view! { <li class="px-4 py-3">{describe(step)}</li> })
                            .collect_view()
                    }}
                </ol>
            </div>
        </section>
    }
}

/// The step that was chosen, or else the first that needs attention.
fn select<'a>(steps: &'a [PlanStep], chosen: &str) -> Option<&'a PlanStep> {
    let first_in = |status| steps.iter().find(|step| step.status == status);
    let by_state = [RunStatus::Waiting, RunStatus::Failed, RunStatus::Running, RunStatus::Aborted];
    steps.iter().find(|step| step.id == chosen).or_else(|| by_state.into_iter().find_map(first_in))
}

fn summary(plan: &PlanState) -> String {
    let completed = plan.steps.iter().filter(|step| step.status == RunStatus::Completed).count();
    let mut facts =
        vec![format!("{completed} of {} completed", text::count(plan.steps.len() as u64, "step"))];
    facts.extend((plan.version > 1).then(|| format!("version {}", plan.version)));
    facts.extend(plan.cost_usd.map(|cost| format!("cost {}", text::dollars(cost))));
    facts.join(" · ")
}

fn plan_buttons((id, status, is_paused): (RunId, RunStatus, bool)) -> Option<AnyView> {
    let (verb, label) =
        if is_paused { (Verb::ResumePlan, "Resume") } else { (Verb::PausePlan, "Pause") };
    if matches!(status, RunStatus::Failed | RunStatus::Aborted) {
        let href = format!("/runs/{id}/amend");
        return Some(view! { <a class="button" href=href>"Amend and continue"</a> });
    }
    (!status.has_ended()).then(|| {
        view! {
            <CommandButton verb subject=id.to_string()>{label}</CommandButton>
            <a class="button" href=format!("/runs/{id}/amend")>"Amend"</a>
        }
    })
}

fn proposed_changes((subject, changes): (String, Vec<String>)) -> AnyView {
    view! {
        <Callout tone=Tone::Amber>
            <p class="font-medium">"The planner proposes these changes."</p>
            <ul class="list-disc pl-5">
                {changes.into_iter().map(|it| view! { <li>{it}</li> }).collect_view()}
            </ul>
            <div class="flex gap-2">
                <CommandButton
                    verb=Verb::ApprovePlan
                    subject=subject.clone()
                    class="button primary"
                >
                    "Approve"
                </CommandButton>
                <CommandButton verb=Verb::RejectPlan subject>"Reject"</CommandButton>
            </div>
        </Callout>
    }
}

fn describe(step: &PlanStep) -> AnyView {
    let facts = [
        Some(format!("{} by {}", step.id, agent_name(&step.agent))),
        (!step.after.is_empty())
            .then(|| format!("after: {}", text::shorten(&step.after.join(", "), 200))),
        (step.attempts > 1).then(|| text::count(step.attempts, "attempt")),
        (step.risk_level != Risk::Low).then(|| format!("{} risk", step.risk_level)),
    ];
    let label = if step.status == RunStatus::Waiting { "Answer" } else { "Open transcript" };
    let open = step
        .run_id
        .as_ref()
        .map(|run| view! { <a class="button" href=format!("/runs/{run}")>{label}</a> });
    view! {
        <div class="flex flex-wrap items-center gap-x-4 gap-y-2">
            <div class="min-w-0 flex-1 basis-56 space-y-0.5">
                <p class="flex flex-wrap gap-x-3">
                    <span class="font-medium">{step.title.clone()}</span>
                    <StatusBadge status=step.status />
                    <span class="text-muted tabular-nums">{step_duration(step)}</span>
                </p>
                <p class="text-muted">{Vec::from_iter(facts.into_iter().flatten()).join(" · ")}</p>
                <p class="line-clamp-4">{step.message.as_deref().map(plain)}</p>
            </div>
            {open}
        </div>
    }
}
