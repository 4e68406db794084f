//! The form in which a plan's steps are built.

use super::draft::{Change, PlanDraft, StepField};
use crate::{
    ui::{Choices, escaped, options},
    view::*,
};
use contract::Agent;

/// Each step offers every other to wait for, so a larger plan is edited as JSON.
const MAX_STEPS: usize = 50;
const POLICIES: [(&str, &str); 4] = [
    ("fail_run", "Fail the plan"),
    ("skip", "Go on without it"),
    ("replan", "Ask the planner for a new plan"),
    ("replan_with_approval", "Ask the planner, then me"),
];

type Draft = RwSignal<Option<PlanDraft>>;

fn read<T: Default>(draft: Draft, part: impl FnOnce(&PlanDraft) -> T) -> T {
    draft.read().as_ref().map(part).unwrap_or_default()
}

pub fn steps_form(draft: Draft, agents: Vec<Agent>, change: Callback<Change>) -> AnyView {
    let ids = Memo::new(move |_| read(draft, PlanDraft::ids));
    let (summary, remote) = untrack(|| read(draft, |it| (it.summary(), it.remote_agents())));
    if ids.read_untracked().len() > MAX_STEPS {
        let words = format!("A plan of over {MAX_STEPS} steps is edited as JSON.");
        return view! { <p class="text-muted">{words}</p> };
    }
    let mut choices = Choices::from_iter(remote.into_iter().map(|name| (name.clone(), name)));
    choices.extend(agents.into_iter().map(|agent| (agent.id, agent.name)));
    let step = move |id| untrack(|| step(id, draft, ids, choices.clone(), change));
    view! {
        <div class="space-y-4">
            <label class="block max-w-xl">
                <span class="mb-1 block font-medium">"Name of the plan"</span>
                <input
                    class="control"
                    value=summary
                    on:input=move |it| change.run(Change::Summary(event_target_value(&it)))
                />
            </label>
            <For each=move || ids.get() key=String::clone children=step />
            <button type="button" class="button" on:click=move |_| change.run(Change::AddStep)>
                "Add a step"
            </button>
        </div>
    }
}

fn labelled(label: &'static str, control: AnyView) -> AnyView {
    view! {
        <label class="block min-w-0">
            <span class="mb-1 block font-medium">{label}</span>
            {control}
        </label>
    }
}

fn step(
    id: String,
    draft: Draft,
    ids: Memo<Vec<String>>,
    agents: Choices,
    change: Callback<Change>,
) -> AnyView {
    let id = StoredValue::new(id);
    let first = move |field| read(draft, |it| it.get(&id.read_value(), field));
    let set = move |field| {
        move |event: leptos::ev::Event| {
            change.run(Change::Set(id.get_value(), field, event_target_value(&event)))
        }
    };
    let menu = move |field, none, choices| {
        let options = options(none, choices, &first(field));
        view! { <select class="control" on:input=set(field)>{options}</select> }
    };
    let mut policies =
        Choices::from(POLICIES.map(|(value, label)| (value.to_owned(), label.to_owned())));
    if first(StepField::OnFailure).is_empty() {
        policies[0].0.clear();
    }
    let title = view! {
        <input class="control" value=first(StepField::Title) on:input=set(StepField::Title) />
    };
    let request = view! {
        <textarea
            class="control py-1.5"
            rows="2"
            inner_html=escaped(&first(StepField::Request))
            on:input=set(StepField::Request)
        />
    };
    let other = move |on: String| {
        let is_on = untrack(|| read(draft, |it| it.waits(&id.read_value(), &on)));
        let on = StoredValue::new(on);
        let name = move || {
            let title = read(draft, |it| it.get(&on.read_value(), StepField::Title));
            contract::text::non_blank(&title).unwrap_or(on.get_value())
        };
        let toggle = move |event| {
            change.run(Change::Waits {
                step: id.get_value(),
                on: on.get_value(),
                is_on: event_target_checked(&event),
            })
        };
        view! {
            <label class="flex min-h-11 items-center gap-2 md:min-h-8">
                <input type="checkbox" class="size-4 shrink-0" checked=is_on on:input=toggle />
                {name}
            </label>
        }
    };
    let is_alone = move || ids.read().len() < 2;
    let others = move || Vec::from_iter(ids.get().into_iter().filter(|it| *it != *id.read_value()));
    view! {
        <fieldset class="card min-w-0 space-y-3 p-4" aria-label=format!("Step {}", id.read_value())>
            <div class="flex items-center justify-between gap-3">
                <p class="font-mono text-code text-muted">{id.get_value()}</p>
                <button
                    type="button"
                    class="button danger"
                    on:click=move |_| change.run(Change::RemoveStep(id.get_value()))
                >
                    "Remove"
                </button>
            </div>
            <div class="grid gap-3 md:grid-cols-3">
                {labelled("Title", title.into_any())}
                {labelled("Agent", menu(StepField::Agent, Some("Pick an agent"), agents))}
                {labelled("If it fails", menu(StepField::OnFailure, None, policies))}
            </div>
            {labelled("What to do", request.into_any())}
            <div class="flex flex-wrap items-center gap-x-4"  class:hidden=is_alone>
                <span class="font-medium">"After"</span>
                <For each=others key=String::clone children=other />
            </div>
        </fieldset>
    }
}
