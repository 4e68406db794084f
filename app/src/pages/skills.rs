//! Skills, by department, and each one's text.

use crate::{
    fault::Fault,
    live::keep_fresh,
    loading::{loaded, redrawn},
    markdown::{CopyButton, Markdown},
    navigation::editor_of,
    reactive::part,
    ui::{Empty, PageHeader},
    url_params::query,
    view::*,
    widgets::{
        NewButton, NothingInWorkspace, RefreshButton, Warnings, WorkspaceProblems,
        rendered_document,
    },
};
use contract::{Page, RenderedDocument, Skill, SkillDetails, WorkspaceState, text};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SkillListing {
    q: String,
    cursor: String,
    page: Page<Skill>,
    workspace: WorkspaceState,
}

#[server(prefix = "/ui", endpoint = "skills")]
async fn load_skills(q: String, cursor: String) -> Result<SkillListing, Fault> {
    let engine = crate::server::engine();
    let page = engine.skills.list(text::non_blank(&q), None, text::non_blank(&cursor), 100).await?;
    Ok(SkillListing { q, cursor, page, workspace: engine.workspace.state().await? })
}

#[server(prefix = "/ui", endpoint = "skill")]
async fn load_skill(path: String) -> Result<(SkillDetails, RenderedDocument), Fault> {
    let engine = crate::server::engine();
    let mut details = match engine.skills.find(&path).await {
        Err(kernel::Error::Invalid(_)) => return Err(kernel::Error::NotFound("skill").into()),
        found => found?,
    };
    let rendered =
        engine.files.render(&details.skill.path, &std::mem::take(&mut details.text)).await?;
    Ok((details, rendered))
}

#[component]
pub fn SkillsPage() -> AnyView {
    let [q, cursor] = ["q", "cursor"].map(query);
    loaded(move || (q.get(), cursor.get()), |(q, cursor)| load_skills(q, cursor), list)
}

fn list(first: SkillListing) -> AnyView {
    let (q, is_searched) = (first.q.clone(), !first.q.is_empty());
    let listing = keep_fresh(first, |it| load_skills(it.q.clone(), it.cursor.clone()));
    let (state, skills) =
        (part(listing, |it| it.workspace.clone()), part(listing, |it| it.page.items.clone()));
    let department = |own: &[Skill]| {
        view! {
            <h2 class="mt-6 mb-2 text-base font-semibold">{own[0].department.clone()}</h2>
            <ul class="card divide-y">{own.iter().cloned().map(row).collect_view()}</ul>
        }
    };
    let next = move || {
        let SkillListing { q, page, .. } = listing.get();
        let query = serde_urlencoded::to_string([("q", q), ("cursor", page.next_cursor?)]).ok()?;
        Some(view! { <a class="button mt-4" href=format!("/skills?{query}")>"Next page"</a> })
    };
    let is_empty = move || skills.read().is_empty();
    view! {
        <PageHeader title="Skills">
            <div class="flex gap-2">
                <RefreshButton state />
                <NewButton state href="/skills/new" label="New skill" />
            </div>
        </PageHeader>
        <WorkspaceProblems state />
        <div class:hidden=move || is_empty() && !is_searched>
            <Form action="/skills" attr:role="search" attr:class="flex gap-2">
                <input
                    type="search"
                    name="q"
                    value=q
                    aria-label="Search"
                    placeholder="Search skills"
                    class="control"
                />
                <button class="button">"Search"</button>
            </Form>
        </div>
        {move || {
            skills
                .read()
                .chunk_by(|a, b| a.department == b.department)
                .map(department)
                .collect_view()
        }}
        <Show when=move || is_empty() && !is_searched>
            <NothingInWorkspace state what="skills" />
        </Show>
        <Show when=move || is_empty() && is_searched>
            <div class="mt-6">
                <Empty>
                    <p>"No skill matches this search."</p>
                    <a class="button" href="/skills">"Show all skills"</a>
                </Empty>
            </div>
        </Show>
        {next}
    }
}

fn row(Skill { name, description, path, warnings, .. }: Skill) -> AnyView {
    let query = serde_urlencoded::to_string([("path", path)]).unwrap_or_default();
    view! {
        <li class="relative px-4 py-3 first:rounded-t-card last:rounded-b-card hover:bg-inset/50">
            <a
                href=format!("/skills/details?{query}")
                class="font-medium after:absolute after:inset-0"
            >
                {name}
            </a>
            <p class="line-clamp-2 text-muted">{description}</p>
            {warnings
                .into_iter()
                .map(|warning| view! { <p class="mt-1 text-amber">{warning}</p> })
                .collect_view()}
        </li>
    }
}

#[component]
pub fn SkillPage() -> AnyView {
    let path = query("path");
    redrawn(move || path.get(), load_skill, details)
}

fn details(
    (SkillDetails { skill, when_to_use, prerequisites, allowed_tools, .. }, rendered): (
        SkillDetails,
        RenderedDocument,
    ),
) -> AnyView {
    let Skill { name, description, path, warnings, .. } = skill;
    let editor = editor_of(&path, "skill");
    let prerequisites: String = prerequisites.iter().map(|it| format!("- {it}\n")).collect();
    let facts = [
        ("Description", description),
        ("When to use", when_to_use),
        ("Prerequisites", text::non_blank(&prerequisites)),
        ("Tools", text::non_blank(&allowed_tools.join(", "))),
    ];
    let fact = |(name, text): (&'static str, Option<String>)| {
        text.map(|text| {
            view! {
                <dt class="pt-0.5 text-muted">{name}</dt>
                <dd class="min-w-0 max-md:mb-3"><Markdown text is_document=true /></dd>
            }
        })
    };
    view! {
        <div class="max-w-4xl space-y-4">
            <PageHeader title=name parent=("/skills", "Skills")>
                <a class="button" href=editor>"Edit"</a>
            </PageHeader>
            <div
                class="relative flex min-h-13 items-center pr-20 font-mono text-code text-muted \
                    md:min-h-10"
            >
                {path.clone()}
                <CopyButton text=Signal::stored(path) />
            </div>
            <Warnings warnings />
            <dl class="card gap-x-6 gap-y-3 p-4 empty:hidden md:grid md:grid-cols-[7rem_1fr]">
                {facts.map(fact)}
            </dl>
            <h2 class="pt-4 text-xl font-semibold">"Instructions"</h2>
            <div class="card p-4 md:p-6">{rendered_document(rendered)}</div>
        </div>
    }
}
