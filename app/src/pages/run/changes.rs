//! What a run has changed: a summary on its page, and a page with each diff.

use crate::{
    commands::CommandButton,
    fault::Fault,
    live::keep_fresh,
    loading::loaded,
    outcome::Verb,
    reactive::{part, rows},
    time::clock,
    ui::{Empty, PageHeader, Section},
    url_params::{path_id, query},
    view::*,
    widgets::{file_change, kind_label},
};
use contract::{CommitSummary, FileChange, RunChanges, RunId, TouchedTodo, text};
use serde::{Deserialize, Serialize};

const SHORT_COMMIT_CHARS: usize = 7;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangesPageData {
    id: RunId,
    name: String,
    cursor: String,
    changes: RunChanges,
}

#[server(prefix = "/ui", endpoint = "changes")]
async fn load_changes(run: String, cursor: String) -> Result<ChangesPageData, Fault> {
    let engine = crate::server::engine();
    let contract::Run { id, name, .. } = engine.runs.get(&run.parse()?).await?;
    let mut changes = engine.changes.of_run(&id, text::non_blank(&cursor).as_deref(), 30).await?;
    changes.items.iter_mut().for_each(|it| it.diff.unified.clear());
    Ok(ChangesPageData { id, name, cursor, changes })
}

/// The first few files, without their diffs.
#[server(prefix = "/ui", endpoint = "change-summary")]
pub async fn load_summary(run: RunId) -> Result<RunChanges, Fault> {
    let mut changes = crate::server::engine().changes.of_run(&run, None, 5).await?;
    changes.items.iter_mut().for_each(|it| it.diff = Default::default());
    Ok(changes)
}

pub fn summary(run: RunId, first: RunChanges) -> AnyView {
    let href = format!("/runs/{run}/changes");
    let changes = keep_fresh(first, move |_| load_summary(run.clone()));
    let file = |FileChange { path, change, reverted, exact, .. }| {
        view! {
            <li class="flex items-baseline gap-2">
                {kind_label(change)}
                <span class="min-w-0 font-mono text-code" class:line-through=reverted>{path}</span>
                {(reverted || !exact).then(|| {
                    let note = if reverted { "reverted" } else { "while this ran" };
                    view! { <span class="shrink-0 text-muted">{note}</span> }
                })}
            </li>
        }
    };
    let card = move || {
        let RunChanges { items, total, commits, todos, .. } = changes.get();
        let counts = [(total as usize, "file"), (commits.len(), "commit"), (todos.len(), "todo")];
        let counts = counts.into_iter().filter(|(count, _)| *count > 0);
        let counts = Vec::from_iter(counts.map(|(count, noun)| text::count(count as u64, noun)));
        (!counts.is_empty()).then(|| {
            view! {
                <section aria-label="Changes" class="card space-y-2 p-4">
                    <div class="flex flex-wrap items-center justify-between gap-2">
                        <h2 class="text-sm font-medium text-muted">
                            {format!("Changes: {}", counts.join(", "))}
                        </h2>
                        <a class="button" href=href.clone()>"See the changes"</a>
                    </div>
                    <ul class="space-y-1 empty:hidden">
                        {items.into_iter().map(file).collect_view()}
                    </ul>
                </section>
            }
        })
    };
    card.into_any()
}

#[component]
pub fn ChangesPage() -> AnyView {
    let (id, cursor) = (path_id(), query("cursor"));
    loaded(move || (id.get(), cursor.get()), |(id, cursor)| load_changes(id, cursor), show)
}

fn show(first: ChangesPageData) -> AnyView {
    let (id, name) = (StoredValue::new(first.id.to_string()), first.name.clone());
    let data = keep_fresh(first, |it| load_changes(it.id.to_string(), it.cursor.clone()));
    let (commits, todos) =
        (part(data, |it| it.changes.commits.clone()), part(data, |it| it.changes.todos.clone()));
    let file = move |change: Memo<FileChange>| {
        let draw = move || {
            let subject = format!("{} {}", id.read_value(), change.read().path);
            let action = match change.read().reverted {
                true => view! { <p class="font-medium text-muted">"Reverted"</p> },
                false => {
                    view! { <CommandButton verb=Verb::Revert subject>"Revert"</CommandButton> }
                }
            };
            file_change(change.get(), Some(action))
        };
        view! { <li class="p-4">{draw}</li> }
    };
    let next = move || {
        let href = format!("?cursor={}", data.get().changes.next_cursor?);
        Some(view! { <a class="button mt-4" href=href>"More files"</a> })
    };
    let title = format!("Changes of “{}”", text::shorten(&name, 60));
    let has_files = move || data.read().changes.total > 0;
    view! {
        <div class="max-w-5xl">
            <PageHeader title parent=("/runs", "Runs")>
                <div class="flex flex-wrap gap-2">
                    <a class="button" href=format!("/runs/{}", id.read_value())>"Open the run"</a>
                    <Show when=move || { data.read().changes.standing > 1 }>
                        <CommandButton verb=Verb::Revert subject=id.get_value()>
                            "Revert all files"
                        </CommandButton>
                    </Show>
                </div>
            </PageHeader>
            <Show when=has_files fallback=|| view! { <Empty><p>"No file has changed."</p></Empty> }>
                <ul class="card divide-y" aria-label="Files">
                    {rows(move || data.read().changes.items.clone(), |it| it.path.clone(), file)}
                </ul>
            </Show>
            {next}
            {move || list("Commits", commits.get().into_iter().map(commit).collect())}
            {move || list("Todos", todos.get().into_iter().map(todo).collect())}
        </div>
    }
}

fn list(title: &'static str, items: Vec<AnyView>) -> Option<AnyView> {
    let row =
        |item| view! { <li class="flex flex-wrap items-baseline gap-x-3 px-4 py-3">{item}</li> };
    (!items.is_empty()).then(|| {
        let rows = items.into_iter().map(row).collect_view();
        view! { <Section title><ul class="card divide-y">{rows}</ul></Section> }
    })
}

fn commit(CommitSummary { id, author, subject, at }: CommitSummary) -> AnyView {
    view! {
        <span class="font-mono text-code text-muted">{id[..SHORT_COMMIT_CHARS].to_owned()}</span>
        <span class="min-w-0 flex-1 basis-48">{subject}</span>
        <span class="text-muted">{format!("{author}, {}", clock().day_and_time(at))}</span>
    }
}

fn todo(TouchedTodo { id, title, created, completed }: TouchedTodo) -> AnyView {
    let what = match (created, completed) {
        (true, true) => "Made and completed",
        (true, false) => "Made",
        (false, _) => "Completed",
    };
    view! {
        <a class="link min-w-0 flex-1" href=format!("/todos/{id}")>{title}</a>
        <span class="text-muted">{what}</span>
    }
}
