//! What the operator sets for one project: its agents, its documents' phases, and its name.

use super::data::ProjectPageData;
use crate::{
    commands::CommandButton,
    form::{FormLook, FormState, WorkFormFrame},
    outcome::Verb,
    reactive::{anew, part},
    ui::{Choices, Section, options},
    view::*,
    words::agent_name,
    work_form::{FILE_PHASE, NO_PICK, PHASE_AGENT, named_field},
};
use contract::{DocumentStatus, Project};

/// One row of the form: what it is about, and what can be chosen for it.
#[derive(Clone, PartialEq)]
struct Pick {
    name: String,
    choices: Choices,
}

fn agent_picks(ProjectPageData { phases, agents, .. }: &ProjectPageData) -> Vec<Pick> {
    let pick = |(phase, usual): &(String, Option<String>)| {
        let usual = usual.as_ref().map(|it| format!("{}, as in forge.yaml", agent_name(it)));
        let mut choices = vec![(NO_PICK.to_owned(), usual.unwrap_or("No agent".to_owned()))];
        choices.extend(agents.iter().map(|agent| (agent.id.clone(), agent.name.clone())));

        Pick { name: phase.clone(), choices }
    };
    phases.iter().map(pick).collect()
}

fn document_picks(project: &Project) -> Vec<Pick> {
    let pick = |document: &contract::Document| {
        let chosen = project.document_phases.get(document.file_name());
        let by_name = match chosen {
            Some(_) => "Go by its name".to_owned(),
            None => format!("{}, by its name", document.phase.as_deref().unwrap_or("No phase")),
        };
        let mut choices =
            vec![(NO_PICK.to_owned(), by_name), (String::new(), "No phase".to_owned())];
        choices.extend(project.phases.iter().map(|phase| (phase.clone(), phase.clone())));

        Pick { name: document.file_name().to_owned(), choices }
    };
    project.documents.iter().map(pick).collect()
}

pub fn settings(data: Memo<ProjectPageData>) -> AnyView {
    let subject = StoredValue::new(data.read_untracked().project.id.to_string());
    let picks = part(data, |it| (agent_picks(it), document_picks(&it.project)));
    let form = move |place: usize| untrack(|| FormState::new(data.read().forms[place].clone()));
    let phases = anew(move || {
        let (agents, documents) = picks.get();
        let form_state = form(1);
        view! {
            <WorkFormFrame form_state label="Save phases" look=FormLook::Secondary>
                <div class="grid gap-6 lg:grid-cols-2">
                    {menus(
                        form_state,
                        ["The agent of each phase", "Agent for"],
                        PHASE_AGENT,
                        agents,
                    )}
                    {menus(
                        form_state,
                        ["The phase of each file", "Phase of"],
                        FILE_PHASE,
                        documents,
                    )}
                </div>
            </WorkFormFrame>
        }
    });
    let form_state = form(0);
    let is_archived = part(data, |it| it.project.status == DocumentStatus::Archived);
    let archive = move || {
        let (verb, label) = match is_archived.get() {
            true => (Verb::Unarchive, "Restore project"),
            false => (Verb::Archive, "Archive project"),
        };
        view! { <CommandButton verb subject=subject.get_value()>{label}</CommandButton> }
    };
    view! {
        <Section title="Phases"><div class="card p-4">{phases}</div></Section>
        <Section title="Name">
            <div class="card space-y-4 p-4">
                <WorkFormFrame form_state label="Rename project" look=FormLook::Secondary>
                    <div class="grid gap-4 md:grid-cols-2">
                        {form_state.text_field("projectName", "Project name", "")}
                        {form_state.text_field("department", "Department", "")}
                    </div>
                </WorkFormFrame>
                <div class="items-center gap-6 border-t pt-4 md:flex">
                    <p class="flex-1 text-muted max-md:mb-3">
                        "A renamed or archived project keeps its runs, its todos and its opt-in. \
                         An archived one starts nothing, and leaves the review queue."
                    </p>
                    {archive}
                </div>
            </div>
        </Section>
    }
}

fn menus(
    form_state: FormState,
    [title, label]: [&'static str; 2],
    kind: &str,
    picks: Vec<Pick>,
) -> AnyView {
    let row = |Pick { name, choices }| {
        let field = named_field(kind, &name);
        let (choice, chosen) = (format!("form[fields][{field}]"), form_state.value(&field));
        let label = format!("{label} {name}");
        view! {
            <div class="grid grid-cols-[2fr_3fr] items-center gap-3">
                <span class="min-w-0">{name}</span>
                <select name=choice aria-label=label class="control">
                    {options(None, choices, &chosen)}
                </select>
            </div>
        }
    };
    view! {
        <fieldset class="min-w-0 space-y-2">
            <legend class="mb-2 font-medium">{title}</legend>
            {picks.into_iter().map(row).collect_view()}
        </fieldset>
    }
}
