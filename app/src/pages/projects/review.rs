//! The review queue: one document to decide on, and the others that wait.

use super::{
    data::{ProjectPageData, load_project},
    document::DocumentReader,
};
use crate::{
    fault::Fault,
    live::keep_fresh,
    loading::loaded,
    navigation::with_query,
    reactive::part,
    ui::{Empty, PageHeader, Section},
    url_params::query,
    view::*,
};
use contract::{QueuedDocument, text};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReviewQueue {
    /// The path of the document that is open, or "".
    open: String,
    next: Option<String>,
    count: u32,
    /// The first documents, apart from the open one.
    others: Vec<QueuedDocument>,
}

#[server(prefix = "/ui", endpoint = "queue")]
async fn load_queue(open: String) -> Result<ReviewQueue, Fault> {
    let projects = &crate::server::engine().projects;
    let mut others = projects.review_queue(None, 50).await?.items;
    others.retain(|it| it.document.path != open);
    let (next, count) = (projects.next_in_review(&open).await?, projects.count_in_review().await?);
    Ok(ReviewQueue { open, next, count, others })
}

/// With no `path`, it opens the document that follows `after`.
#[server(prefix = "/ui", endpoint = "review")]
async fn load_review(
    path: String,
    after: String,
) -> Result<(ReviewQueue, Option<ProjectPageData>), Fault> {
    let projects = &crate::server::engine().projects;
    let path = match path.is_empty() {
        true => projects.next_in_review(&after).await?.unwrap_or_default(),
        false => path,
    };
    let project = match projects.of_document(&path).await? {
        Some(id) => {
            Some(load_project(id.to_string(), contract::file_name(&path).to_owned()).await?)
        }
        None => None,
    };
    Ok((load_queue(path).await?, project))
}

#[component]
pub fn ReviewPage() -> AnyView {
    let [path, after] = ["path", "after"].map(query);
    loaded(move || (path.get(), after.get()), |(path, after)| load_review(path, after), show)
}

fn show((queue, project): (ReviewQueue, Option<ProjectPageData>)) -> AnyView {
    let queue = keep_fresh(queue, |it| load_queue(it.open.clone()));
    let others = part(queue, |it| it.others.clone());
    let reader = project.map(|first| {
        let (href, label) = (format!("/projects/{}", first.project.id), first.project.label());
        let data =
            keep_fresh(first, |it| load_project(it.project.id.to_string(), it.asked.clone()));
        view! {
            <p class="text-base font-medium"><a class="link" href=href>{label}</a></p>
            <DocumentReader data is_in_queue=true />
        }
    });
    let is_open = reader.is_some();
    let skip = move || {
        let href = with_query("/review", "path", &queue.get().next?);
        let label = if is_open { "Skip" } else { "Open the next" };
        Some(view! { <a class="button" data-key="]" href=href>{label}</a> })
    };
    let row = |QueuedDocument { project_name, document, .. }| {
        view! {
            <li class="relative flex min-h-11 flex-wrap items-center gap-x-3 px-4 py-2">
                <a
                    href=with_query("/review", "path", &document.path)
                    class="font-medium after:absolute after:inset-0"
                >
                    {document.file_name().to_owned()}
                </a>
                <span class="text-muted">{project_name}</span>
            </li>
        }
    };
    view! {
        <div class="max-w-4xl">
            <PageHeader title="Review" parent=("/inbox", "Inbox")>
                <div class="flex items-center gap-3">
                    <p role="status" aria-label="Queue" class="text-muted">
                        {move || text::count(queue.read().count, "document")}" in the queue"
                    </p>
                    {skip}
                </div>
            </PageHeader>
            {reader}
            <Show when=move || !is_open && others.read().is_empty()>
                <Empty><p>"No document waits for review."</p></Empty>
            </Show>
            <Show when=move || !others.read().is_empty()>
                <Section title="Also waiting">
                    <ul class="card divide-y">
                        {move || others.get().into_iter().map(row).collect_view()}
                    </ul>
                </Section>
            </Show>
        </div>
    }
}
