//! Loads what the page of one thread shows.

use crate::{fault::Fault, view::*, work_form::WorkForm};
use contract::{Page, Thread, ThreadContext, Turn};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ThreadPageData {
    pub thread: Thread,
    /// One page of turns, oldest first.
    pub turns: Page<Turn>,
    pub surroundings: ThreadContext,
    /// The work items that it could be about, by id and title.
    pub items: Vec<(String, String)>,
    pub form: WorkForm,
}

#[server(prefix = "/ui", endpoint = "thread")]
pub async fn load_chat(id: String, cursor: String) -> Result<ThreadPageData, Fault> {
    const ITEMS_IN_MENU: u32 = 500;
    let engine = crate::server::engine();
    let thread = engine.threads.get(&id.parse()?).await?;
    let mut turns =
        engine.threads.turns(&thread.id, contract::text::non_blank(&cursor).as_deref(), 20).await?;
    turns.items.reverse();
    let surroundings = engine.threads.context(&thread, &turns.items).await?;
    let mut items = engine.work_items.list(&Default::default(), None, ITEMS_IN_MENU).await?.items;
    items.extend(surroundings.work_item.clone().filter(|own| !items.contains(own)));
    Ok(ThreadPageData {
        form: crate::server::stored::form(crate::work_form::FormKind::Thread, &id).await?,
        thread,
        turns,
        surroundings,
        items: items.into_iter().map(|it| (it.id.to_string(), it.spec.title)).collect(),
    })
}
