//! The list of threads, with the composer that begins a new one.

mod chat;
mod composer;
mod data;
mod sidebar;

pub use chat::ThreadPage;
pub use composer::composer;

use crate::{
    fault::Fault,
    live::keep_fresh,
    loading::loaded,
    reactive::{part, rows},
    time::clock,
    ui::{Empty, PageHeader, enum_choices, humanise, pager, select},
    url_params::query,
    view::*,
};
use contract::{Agent, Page, Thread, ThreadStatus};

type ThreadListParams = (String, String, String);

#[server(prefix = "/ui", endpoint = "threads")]
async fn load_threads(q: String, status: String, cursor: String) -> Result<Page<Thread>, Fault> {
    use contract::text::non_blank;
    let statuses = contract::parse_word_list(
        "status",
        &non_blank(&status).unwrap_or("active,paused,completed".to_owned()),
    )
    .map_err(kernel::Error::from)?;
    // A search goes through the archive too.
    let statuses = if status.is_empty() && !q.trim().is_empty() { Vec::new() } else { statuses };
    let filter = contract::ThreadFilter { statuses, text: non_blank(&q), ..Default::default() };
    Ok(crate::server::engine().threads.list(&filter, non_blank(&cursor).as_deref(), 50).await?)
}

#[server(prefix = "/ui", endpoint = "mentionable")]
pub async fn load_mentionable() -> Result<Vec<Agent>, Fault> {
    Ok(crate::server::engine().teams.mentionable().await?)
}

async fn load(
    (q, status, cursor): ThreadListParams,
) -> Result<(Page<Thread>, Vec<Agent>, ThreadListParams), Fault> {
    Ok((
        load_threads(q.clone(), status.clone(), cursor.clone()).await?,
        load_mentionable().await?,
        (q, status, cursor),
    ))
}

#[component]
pub fn ThreadsPage() -> AnyView {
    let [q, status, cursor] = ["q", "status", "cursor"].map(query);
    loaded(
        move || (q.get(), status.get(), cursor.get()),
        load,
        |(first, names, filters)| show(first, names, filters),
    )
}

fn show(first: Page<Thread>, names: Vec<Agent>, filters: ThreadListParams) -> AnyView {
    let (q, status, cursor) = filters.clone();
    let address = format!(
        "/threads?{}&",
        serde_urlencoded::to_string([("q", &q), ("status", &status)]).unwrap_or_default()
    );
    let is_filtered = filters != ThreadListParams::default();
    let page = keep_fresh(first, move |_| {
        load_threads(filters.0.clone(), filters.1.clone(), filters.2.clone())
    });
    let (threads, next) =
        (part(page, |it| it.items.clone()), part(page, |it| it.next_cursor.clone()));
    let none = move || match is_filtered {
        true => view! {
            <Empty>
                <p>"No thread matches."</p>
                <a class="button" href="/threads">"Show all threads"</a>
            </Empty>
        },
        false => view! {
            <Empty>
                <p>
                    "No threads yet. Ask for something, such as “Compare three ways to keep bread \
                     fresh, and write up the best.”"
                </p>
            </Empty>
        },
    };
    view! {
        <PageHeader title="Threads">
            <a class="button" href="/work-items">"Work items"</a>
        </PageHeader>
        <div class="card mb-8 p-4">{composer(None, None, names)}</div>
        <Form action="/threads" attr:role="search" attr:class="mb-4 flex gap-2">
            <input
                type="search"
                name="q"
                value=q
                aria-label="Search"
                placeholder="Search"
                class="control min-w-0 flex-1"
            />
            <div class="w-32 shrink-0 xl:w-40">
                {select("status", "Status", "Current", enum_choices::<ThreadStatus>(), &status)}
            </div>
            <button class="button">"Filter"</button>
        </Form>
        <Show when=move || !threads.read().is_empty() fallback=none>{thread_list(threads)}</Show>
        {move || pager(&address, &cursor, next.get())}
    }
}

pub fn thread_list(threads: Memo<Vec<Thread>>) -> AnyView {
    let clock = clock();
    let row = move |thread: Thread| {
        let (title, Thread { id, spec, active_at, .. }) = (title_of(&thread), thread);
        view! {
            <li>
                <a
                    href=format!("/threads/{id}")
                    class="block items-center gap-4 px-4 py-3 hover:bg-inset md:flex"
                >
                    <span class="block min-w-0 flex-1 truncate font-medium">{title}</span>
                    <span class="block truncate text-muted md:max-w-64">
                        {spec.tags.join(", ")}
                    </span>
                    <span class="shrink-0 text-muted">
                        {humanise(spec.status)}" · "{move || clock.ago(active_at)}
                    </span>
                </a>
            </li>
        }
    };
    view! {
        <ul class="card divide-y overflow-hidden">
            {rows(
                move || threads.get(),
                |it| it.id.clone(),
                move |it| (move || row(it.get())).into_any(),
            )}
        </ul>
    }
}

fn title_of(thread: &Thread) -> String {
    contract::text::non_blank(&thread.spec.title).unwrap_or("New thread".to_owned())
}
