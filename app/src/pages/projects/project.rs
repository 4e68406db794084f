//! One project: where it stands, a document to read, and its runs and todos.

use super::{
    data::{ProjectPageData, load_project},
    document::DocumentReader,
    settings::settings,
    stepper::stepper,
};
use crate::{
    commands::CommandButton,
    live::keep_fresh,
    loading::loaded,
    outcome::Verb,
    reactive::part,
    ui::{PageHeader, Section, TodoStateIcon},
    url_params::{path_id, query},
    view::*,
    widgets::{RunList, WorkspaceProblems},
    words::plain,
};
use contract::{DocumentStatus, Todo};

#[component]
pub fn ProjectPage() -> AnyView {
    let (id, document) = (path_id(), query("document"));
    loaded(move || (id.get(), document.get()), |(id, document)| load_project(id, document), show)
}

fn show(first: ProjectPageData) -> AnyView {
    let id = first.project.id.clone();
    let data = keep_fresh(first, |it| load_project(it.project.id.to_string(), it.asked.clone()));
    let (project, runs, todos) = (
        part(data, |it| it.project.clone()),
        part(data, |it| it.runs.clone()),
        part(data, |it| it.todos.clone()),
    );
    let title = part(data, |it| it.project.project_name.clone());
    let todo = |Todo { id, title, state, .. }| {
        view! {
            <li class="relative flex min-h-11 items-center gap-3 px-4 py-2">
                <TodoStateIcon state />
                <a href=format!("/todos/{id}") class="after:absolute after:inset-0">{title}</a>
            </li>
        }
    };
    view! {
        <div class="max-w-4xl">
            {move || view! { <PageHeader title=title.get() parent=("/projects", "Projects") /> }}
            <WorkspaceProblems state=part(data, |it| it.workspace.clone()) />
            <div class="card p-4">
                {move || stepper(&project.read(), false)}
                <div class="mt-4 items-center gap-6 border-t pt-4 md:flex">
                    <p role="status" aria-label="What it waits for" class="flex-1">
                        {move || plain(&project.read().why)}
                    </p>
                    {actions(data)}
                </div>
            </div>
            <DocumentReader data />
            <Show when=move || !runs.read().is_empty()>
                <Section title="Runs"><RunList runs /></Section>
            </Show>
            <Section title="Todos">
                <ul class="card mb-2 divide-y" class:hidden=move || todos.read().is_empty()>
                    {move || todos.get().into_iter().map(todo).collect_view()}
                </ul>
                <a class="button" href=format!("/todos?project={id}")>"Add or edit todos"</a>
            </Section>
            {settings(data)}
        </div>
    }
}

fn actions(data: Memo<ProjectPageData>) -> AnyView {
    let subject = Signal::stored(data.read_untracked().project.id.to_string());
    let opted_in = part(data, |it| it.project.opted_in);
    let start = part(data, |it @ ProjectPageData { project, .. }| {
        let waits =
            project.documents_of(&project.phase).any(|it| it.status == DocumentStatus::Review);
        let can_start = project.open_run().is_none()
            && !project.status.has_passed()
            && !waits
            && it.has_agent(&project.phase);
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
    view! { <div class="flex flex-wrap gap-2 max-md:mt-3">{start}{switch}</div> }
}
