//! One project: where it stands, a document to read, and its runs and todos.

use super::{document::Reader, stepper::stepper};
use crate::{
    commands::{CommandButton, Verb},
    fault::Fault,
    loading::{keep_fresh, loaded, part, path_id, query},
    pages::todos::StateMark,
    ui::{PageHeader, RunList, Section, WorkspaceTrouble},
};
use contract::{Document, DocumentStatus, Project, Run, Todo, WorkspaceState};
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shown {
    /// The name of the file that is open, or "". Only a link opens another, so none is approved unread.
    pub asked: String,
    pub project: Project,
    /// With its text.
    pub document: Option<(Document, String)>,
    /// The phases that have an agent.
    pub staffed: Vec<String>,
    runs: Vec<Run>,
    todos: Vec<Todo>,
    workspace: WorkspaceState,
}

#[server(prefix = "/ui", endpoint = "project")]
async fn load_project(id: String, asked: String) -> Result<Shown, Fault> {
    let engine = crate::server::engine();
    let project = engine.project(&id.parse()?).await?;
    let asked = match most_relevant(&project).filter(|_| asked.is_empty()) {
        Some(document) => document.file_name().to_owned(),
        None => asked,
    };
    let document = match project.documents.iter().find(|it| it.file_name() == asked) {
        Some(document) => Some((document.clone(), engine.document_text(document).await?)),
        None => None,
    };
    let runs = contract::RunFilter { project_id: Some(project.id.clone()), ..Default::default() };
    let todos = contract::TodoFilter { project: Some(id), ..Default::default() };
    Ok(Shown {
        asked,
        project,
        document,
        staffed: engine
            .phases()
            .await?
            .into_iter()
            .filter_map(|(name, has_agent)| has_agent.then_some(name))
            .collect(),
        runs: engine.runs(&runs, None, 20).await?.items.into_iter().map(Run::abridged).collect(),
        todos: engine.todos(&todos, None, 50).await?.items,
        workspace: WorkspaceState { warnings: Vec::new(), ..engine.workspace_state().await? },
    })
}

/// One of the present phase, and one in review before others. Failing that, the latest phase's.
#[cfg(feature = "ssr")]
fn most_relevant(project: &Project) -> Option<&Document> {
    let present = project
        .documents_of(&project.phase)
        .min_by_key(|it| (it.status != DocumentStatus::Review, it.status));
    let earlier = project.phases.iter().take_while(|phase| **phase != project.phase);
    present
        .or(earlier.flat_map(|phase| project.documents_of(phase)).last())
        .or(project.documents.first())
}

#[component]
pub fn ProjectPage() -> impl IntoView {
    let (id, document) = (path_id(), query("document"));
    loaded(move || (id.get(), document.get()), |(id, document)| load_project(id, document), show)
}

fn show(first: Shown) -> AnyView {
    let (title, id) = (first.project.project_name.clone(), first.project.id.clone());
    let shown = keep_fresh(first, |it| load_project(it.project.id.to_string(), it.asked.clone()));
    let (project, runs, todos) = (
        part(shown, |it| it.project.clone()),
        part(shown, |it| it.runs.clone()),
        part(shown, |it| it.todos.clone()),
    );
    let todo = |Todo { id, title, state, .. }| {
        view! {
            <li class="relative flex min-h-11 items-center gap-3 px-4 py-2"><StateMark state /><a href=format!("/todos/{id}") class="after:absolute after:inset-0">{title}</a></li>
        }
    };
    view! {
        <div class="max-w-4xl">
            <PageHeader title parent=("/projects", "Projects") />
            <WorkspaceTrouble state=part(shown, |it| it.workspace.clone()) />
            <div class="card p-4">
                {move || stepper(&project.read(), false)}
                <div class="mt-4 items-center gap-6 border-t pt-4 md:flex">
                    <p role="status" aria-label="What it waits for" class="flex-1">{move || project.get().why}</p>
                    {actions(shown)}
                </div>
            </div>
            <Reader shown />
            <Show when=move || !runs.read().is_empty()><Section title="Runs"><RunList runs /></Section></Show>
            <Section title="Todos">
                <ul class="card mb-2 divide-y" class:hidden=move || todos.read().is_empty()>{move || todos.get().into_iter().map(todo).collect_view()}</ul>
                <a class="button" href=format!("/todos?project={id}")>"Add or edit todos"</a>
            </Section>
        </div>
    }
    .into_any()
}

fn actions(shown: Memo<Shown>) -> AnyView {
    let subject = Signal::stored(shown.read_untracked().project.id.to_string());
    let opted_in = part(shown, |it| it.project.opted_in);
    let start = part(shown, |Shown { project, staffed, .. }| {
        let waits =
            project.documents_of(&project.phase).any(|it| it.status == DocumentStatus::Review);
        let can_start = project.open_run().is_none()
            && !project.status.has_passed()
            && !waits
            && staffed.contains(&project.phase);
        let again =
            if project.runs.iter().any(|run| run.phase == project.phase) { "again" } else { "now" };
        can_start.then(|| format!("Start {} {again}", project.phase))
    });
    let switch = move || {
        let (verb, label) = if opted_in.get() {
            (Verb::OptOut, "Opt out of the runner")
        } else {
            (Verb::OptIn, "Opt in to the runner")
        };
        view! { <CommandButton verb subject>{label}</CommandButton> }
    };
    let start = move || {
        start.get().map(
            |label| view! { <CommandButton verb=Verb::StartPhase subject>{label}</CommandButton> },
        )
    };
    view! { <div class="flex flex-wrap gap-2 max-md:mt-3">{start}{switch}</div> }.into_any()
}
