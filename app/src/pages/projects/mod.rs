//! Projects, by department.

mod data;
mod document;
mod project;
mod review;
mod settings;
mod stepper;

pub use project::ProjectPage;
pub use review::ReviewPage;

use crate::{
    fault::Fault,
    form::{FormLook, FormState, WorkFormFrame},
    live::keep_fresh,
    loading::loaded,
    reactive::{part, rows},
    ui::{Empty, PageHeader, select},
    url_params::query,
    view::*,
    widgets::{NewButton, NothingInWorkspace, RefreshButton, WorkspaceProblems},
    words::plain,
    work_form::{FormKind, WorkForm},
};
use contract::{DocumentStatus, Page, Project, WorkspaceState, text};
use leptos::server_fn::codec::Json;
use serde::{Deserialize, Serialize};

/// The query parameters of the page's address.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ProjectListParams {
    phase: String,
    q: String,
    cursor: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProjectListing {
    filters: ProjectListParams,
    page: Page<Project>,
    phases: Vec<String>,
    workspace: WorkspaceState,
}

#[server(prefix = "/ui", endpoint = "projects", input = Json)]
async fn load_projects(filters: ProjectListParams) -> Result<ProjectListing, Fault> {
    let engine = crate::server::engine();
    let filter = contract::ProjectFilter {
        phase: text::non_blank(&filters.phase),
        text: text::non_blank(&filters.q),
        ..Default::default()
    };
    let page =
        engine.projects.list(&filter, text::non_blank(&filters.cursor).as_deref(), 100).await?;
    let phases = engine.projects.phases().await?.into_iter().map(|(name, _)| name).collect();
    Ok(ProjectListing { filters, page, phases, workspace: engine.workspace.state().await? })
}

#[component]
pub fn ProjectsPage() -> AnyView {
    let [phase, q, cursor] = ["phase", "q", "cursor"].map(query);
    loaded(
        move || ProjectListParams { phase: phase.get(), q: q.get(), cursor: cursor.get() },
        load_projects,
        show,
    )
}

fn show(first: ProjectListing) -> AnyView {
    let (is_filtered, q) = (first.filters != ProjectListParams::default(), first.filters.q.clone());
    let phases = select(
        "phase",
        "Phase",
        "Any phase",
        first.phases.iter().map(|it| (it.clone(), it.clone())).collect(),
        &first.filters.phase,
    );
    let listing = keep_fresh(first, |listing| load_projects(listing.filters.clone()));
    let (state, is_empty) =
        (part(listing, |it| it.workspace.clone()), part(listing, |it| it.page.items.is_empty()));
    let departments = move || {
        let projects = listing.get().page.items;
        projects
            .chunk_by(|a, b| a.department == b.department)
            .map(|own| (own[0].department.clone(), own.to_vec()))
            .collect()
    };
    let department = |own: Memo<(String, Vec<Project>)>| {
        view! {
            <h2 class="mt-6 mb-2 text-base font-semibold">{own.get_untracked().0}</h2>
            <ul class="card divide-y">
                {rows(move || own.get().1, |project| project.id.clone(), row)}
            </ul>
        }
    };
    let next = move || {
        let ProjectListing { filters, page, .. } = listing.get();
        let query =
            serde_urlencoded::to_string(ProjectListParams { cursor: page.next_cursor?, ..filters })
                .ok()?;
        Some(view! { <a class="button mt-4" href=format!("/projects?{query}")>"Next page"</a> })
    };
    view! {
        <PageHeader title="Projects">
            <div class="flex flex-wrap justify-end gap-2">
                <RefreshButton state />
                <a class="button" href="/runners/projects">"Project Runner"</a>
                <NewButton state href="/projects/new" label="New project" />
            </div>
        </PageHeader>
        <WorkspaceProblems state />
        <div class:hidden=move || is_empty.get() && !is_filtered>
            <Form
                action="/projects"
                attr:role="search"
                attr:class="grid grid-cols-[1fr_1fr_auto] gap-2 xl:flex"
            >
                {phases}
                <input
                    type="search"
                    name="q"
                    value=q
                    aria-label="Search"
                    placeholder="Search"
                    class="control"
                />
                <button class="button">"Filter"</button>
            </Form>
        </div>
        {rows(departments, |own| own.0.clone(), department)}
        <Show when=move || is_empty.get() && !is_filtered>
            <NothingInWorkspace state what="projects" />
        </Show>
        <Show when=move || is_empty.get() && is_filtered>
            <div class="mt-6">
                <Empty>
                    <p>"No project matches these filters."</p>
                    <a class="button" href="/projects">"Clear filters"</a>
                </Empty>
            </div>
        </Show>
        {next}
        {opt_in(listing)}
    }
}

/// Offers the listed projects that are not opted in, to be opted in together.
fn opt_in(listing: Memo<ProjectListing>) -> AnyView {
    let offered = part(listing, |it| {
        let is_offered = |it: &&Project| !it.opted_in && !it.status.has_passed();
        Vec::from_iter(
            it.page.items.iter().filter(is_offered).map(|it| (it.id.to_string(), it.label())),
        )
    });
    let form_state = FormState::new(WorkForm { kind: FormKind::OptIn, ..WorkForm::default() });
    let (all, error) = (RwSignal::new(false), form_state.error("ids"));
    let tick_all = move |_| {
        all.update(|all| *all = !*all);
        request_animation_frame(move || _ = form_state.note_edit());
    };
    let choice = move |project: Memo<(String, String)>| {
        let (id, label) = project.get_untracked();
        view! {
            <label class="flex min-h-11 items-center gap-2 md:min-h-8">
                <input
                    type="checkbox"
                    class="size-4 shrink-0"
                    name=format!("form[fields][{id}]")
                    value="yes"
                    prop:checked=all
                />
                {label}
            </label>
        }
    };
    view! {
        <details class="fold card mt-6 px-4 py-2" class:hidden=move || offered.read().is_empty()>
            <summary class="font-medium">"Opt projects in to the Project Runner"</summary>
            <div class="pb-2">
                <WorkFormFrame form_state label="Opt in" look=FormLook::Secondary>
                    <div>
                        <button type="button" class="button once-hydrated my-2" on:click=tick_all>
                            {move || if all.get() { "Tick none" } else { "Tick all" }}
                        </button>
                        <div class="grid gap-x-6 md:grid-cols-2">
                            {rows(move || offered.get(), |it| it.0.clone(), choice)}
                        </div>
                        <p class="text-red">{error}</p>
                    </div>
                </WorkFormFrame>
            </div>
        </details>
    }
}

fn row(project: Memo<Project>) -> AnyView {
    let Project { id, project_name, .. } = project.get_untracked();
    let needs_you =
        move || project.read().documents.iter().any(|it| it.status == DocumentStatus::Review);
    let warnings = move || {
        let count: usize = project.read().documents.iter().map(|it| it.warnings.len()).sum();
        (count > 0)
            .then(|| view! { <p class="text-amber">{text::count(count as u64, "warning")}</p> })
    };
    view! {
        <li
            class="relative items-center gap-6 p-4 first:rounded-t-card last:rounded-b-card \
                hover:bg-inset/50 xl:flex"
        >
            <div class="min-w-0 flex-1 max-xl:mb-3">
                <a
                    href=format!("/projects/{id}")
                    class="text-base font-medium after:absolute after:inset-0"
                >
                    {project_name}
                </a>
                <p class=move || if needs_you() { "text-amber" } else { "text-muted" }>
                    {move || plain(&project.read().why)}
                </p>
                {warnings}
            </div>
            <div class="xl:w-136">{move || stepper::stepper(&project.read(), true)}</div>
        </li>
    }
}
