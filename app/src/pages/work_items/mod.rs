//! The list of work items.

mod artifact;
mod item;

pub use artifact::ArtifactPage;
pub use item::WorkItemPage;

use crate::{
    fault::Fault,
    live::keep_fresh,
    loading::loaded,
    time::clock,
    ui::{Empty, PageHeader, enum_choices, humanise, pager, select},
    url_params::query,
    view::*,
};
use contract::{Page, WorkItem, WorkItemStatus};

type WorkItemListParams = (String, String, String);

#[server(prefix = "/ui", endpoint = "work-items")]
async fn load_items(q: String, status: String, cursor: String) -> Result<Page<WorkItem>, Fault> {
    use contract::text::non_blank;
    let statuses = contract::parse_word_list("status", &status).map_err(kernel::Error::from)?;
    let filter = contract::WorkItemFilter { statuses, kind: None, text: non_blank(&q) };
    Ok(crate::server::engine().work_items.list(&filter, non_blank(&cursor).as_deref(), 50).await?)
}

async fn load(
    (q, status, cursor): WorkItemListParams,
) -> Result<(Page<WorkItem>, WorkItemListParams), Fault> {
    Ok((load_items(q.clone(), status.clone(), cursor.clone()).await?, (q, status, cursor)))
}

#[component]
pub fn WorkItemsPage() -> AnyView {
    let [q, status, cursor] = ["q", "status", "cursor"].map(query);
    loaded(move || (q.get(), status.get(), cursor.get()), load, show)
}

fn show(first: (Page<WorkItem>, WorkItemListParams)) -> AnyView {
    let (q, status, cursor) = first.1.clone();
    let address = format!(
        "/work-items?{}&",
        serde_urlencoded::to_string([("q", &q), ("status", &status)]).unwrap_or_default()
    );
    let listing = keep_fresh(first, |it| load(it.1.clone()));
    let list = move || match listing.get() {
        (Page { items, next_cursor }, _) if !items.is_empty() => view! {
            <ul class="card divide-y overflow-hidden">
                {items.into_iter().map(row).collect_view()}
            </ul>
            {pager(&address, &cursor, next_cursor)}
        },
        (_, filters) if filters != WorkItemListParams::default() => {
            view! { <Empty><p>"No work item matches."</p></Empty> }
        }
        _ => view! {
            <Empty>
                <p>"No work items yet. A thread gets one when an agent saves an artifact."</p>
            </Empty>
        },
    };
    view! {
        <PageHeader title="Work items" parent=("/threads", "Threads")>
            <a class="button primary" href="/work-items/new">"New work item"</a>
        </PageHeader>
        <Form action="/work-items" attr:role="search" attr:class="mb-4 flex gap-2">
            <input
                type="search"
                name="q"
                value=q
                aria-label="Search"
                placeholder="Search"
                class="control min-w-0 flex-1"
            />
            <div class="w-32 shrink-0 xl:w-40">
                {select(
                    "status",
                    "Status",
                    "Any status",
                    enum_choices::<WorkItemStatus>(),
                    &status,
                )}
            </div>
            <button class="button">"Filter"</button>
        </Form>
        {list}
    }
}

fn row(WorkItem { id, spec, updated_at, .. }: WorkItem) -> AnyView {
    let (clock, facts) =
        (clock(), [Some(humanise(spec.kind)), Some(humanise(spec.status)), spec.assignee]);
    view! {
        <li>
            <a
                href=format!("/work-items/{id}")
                class="block items-center gap-4 px-4 py-3 hover:bg-inset md:flex"
            >
                <span class="block min-w-0 flex-1 truncate font-medium">{spec.title}</span>
                <span class="block truncate text-muted md:max-w-96">
                    {Vec::from_iter(facts.into_iter().flatten()).join(" · ")}" · "
                    {move || clock.ago(updated_at)}
                </span>
            </a>
        </li>
    }
}
