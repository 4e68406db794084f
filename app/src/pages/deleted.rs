//! What has been deleted lately, to be restored.

use crate::{
    commands::CommandButton,
    fault::Fault,
    live::keep_fresh,
    loading::loaded,
    outcome::Verb,
    reactive::{part, rows},
    time::clock,
    ui::{Empty, PageHeader, humanise, pager},
    url_params::query,
    view::*,
};
use contract::{Deleted, Page, RESTORABLE_DAYS, text};

#[server(prefix = "/ui", endpoint = "deleted")]
async fn load_deleted(cursor: String) -> Result<(Page<Deleted>, String), Fault> {
    let page = crate::server::engine().trash.list(text::non_blank(&cursor).as_deref(), 50).await?;
    Ok((page, cursor))
}

#[component]
pub fn DeletedPage() -> AnyView {
    let cursor = query("cursor");
    loaded(move || cursor.get(), load_deleted, show)
}

fn show(first: (Page<Deleted>, String)) -> AnyView {
    let data = keep_fresh(first, |(_, cursor)| load_deleted(cursor.clone()));
    let items = part(data, |(page, _)| page.items.clone());
    let pages =
        move || data.with(|(page, cursor)| pager("/deleted?", cursor, page.next_cursor.clone()));
    let none = || view! { <Empty><p>"Nothing has been deleted lately."</p></Empty> };
    view! {
        <div class="max-w-4xl">
            <PageHeader title="Deleted" />
            <p class="-mt-4 mb-6 text-muted">
                {format!("What you delete can be restored for {RESTORABLE_DAYS} days.")}
            </p>
            <Show when=move || !items.read().is_empty() fallback=none>
                <ul class="card divide-y">{rows(move || items.get(), |it| it.id.clone(), row)}</ul>
            </Show>
            {pages}
        </div>
    }
}

fn row(deleted: Memo<Deleted>) -> AnyView {
    let (clock, Deleted { id, kind, name, deleted_at }) = (clock(), deleted.get_untracked());
    let name = text::non_blank(&name).unwrap_or("Untitled".to_owned());
    let facts = move || format!("{}, deleted {}", humanise(kind), clock.day_and_time(deleted_at));
    view! {
        <li class="flex items-center gap-4 px-4 py-2">
            <div class="min-w-0 flex-1">
                <p class="line-clamp-2 font-medium">{name}</p>
                <p class="text-muted">{facts}</p>
            </div>
            <CommandButton verb=Verb::Restore subject=id>"Restore"</CommandButton>
        </li>
    }
}
