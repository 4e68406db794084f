//! The inbox: the items that wait for the operator, and those that were closed lately.

use crate::{
    fault::Fault,
    live::keep_fresh,
    loading::loaded,
    reactive::part,
    ui::{Empty, PageHeader, Section},
    view::*,
    widgets::{InboxList, ReviewLink},
};
use contract::InboxItem;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InboxPageData {
    open: Vec<InboxItem>,
    has_more: bool,
    in_review: u32,
    closed: Vec<InboxItem>,
}

#[server(prefix = "/ui", endpoint = "inbox")]
async fn load_inbox() -> Result<InboxPageData, Fault> {
    let engine = crate::server::engine();
    let open = engine.inbox.overview(200).await?;
    Ok(InboxPageData {
        has_more: engine.settings.status().await?.open_items as usize > open.len(),
        open,
        in_review: engine.projects.count_in_review().await?,
        closed: engine.inbox.closed_items(20).await?,
    })
}

#[component]
pub fn InboxPage() -> AnyView {
    loaded(|| (), |()| load_inbox(), |inbox| show(keep_fresh(inbox, |_| load_inbox())))
}

fn show(inbox: Memo<InboxPageData>) -> AnyView {
    let open = |waiting: bool| {
        part(inbox, move |inbox| {
            inbox.open.iter().filter(|item| item.kind.is_question() == waiting).cloned().collect()
        })
    };
    view! {
        <PageHeader title="Inbox"><ReviewLink count=part(inbox, |it| it.in_review) /></PageHeader>
        <Show when=move || inbox.read().open.is_empty() && inbox.read().in_review == 0>
            <Empty><p>"Nothing needs you."</p></Empty>
        </Show>
        {section("Waiting for you", open(true))}
        {section("Alerts", open(false))}
        <Show when=move || inbox.read().has_more>
            <p class="mt-2 text-muted">"More appear as these are dealt with."</p>
        </Show>
        {section("Recent", part(inbox, |inbox| inbox.closed.clone()))}
    }
}

fn section(title: &'static str, items: Memo<Vec<InboxItem>>) -> AnyView {
    view! {
        <Show when=move || !items.read().is_empty()>
            <Section title><InboxList items /></Section>
        </Show>
    }
}
