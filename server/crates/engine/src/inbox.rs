//! What the operator does with the inbox.

use crate::{Engine, Error, Result, read_cursor};
use contract::{InboxId, InboxItem, InboxKind, Page};
use store::{Cursor, inbox};

impl Engine {
    /// Oldest first.
    pub async fn open_items(&self, cursor: Option<&str>, limit: u32) -> Result<Page<InboxItem>> {
        let after = read_cursor(cursor)?;
        let items = inbox::open(&mut *self.db.conn().await?, after.as_ref(), limit + 1).await?;
        Ok(Page::from_overfetch(self.with_links(items), limit, |last| {
            Cursor::write(last.created_at, last.id.as_str())
        }))
    }

    /// Newest first.
    pub async fn closed_items(&self, limit: u32) -> Result<Vec<InboxItem>> {
        Ok(self.with_links(inbox::closed(&mut *self.db.conn().await?, limit).await?))
    }

    pub async fn dismiss(&self, id: &InboxId) -> Result<InboxItem> {
        let conn = &mut *self.db.conn().await?;
        let (item, _) = inbox::get(conn, id).await?.ok_or(Error::NotFound("inbox item"))?;
        if item.kind == InboxKind::Waiting && item.resolved_at.is_none() {
            let why = "This run waits for an answer in its conversation. Give it there, or abort the run.";
            return Err(Error::Conflict(why.to_owned()));
        }
        inbox::dismiss(conn, id).await?;
        Ok(inbox::get(conn, id).await?.map_or(item, |(item, _)| item))
    }

    pub(crate) fn with_links(&self, items: Vec<inbox::Listed>) -> Vec<InboxItem> {
        let link = |conversation: String| self.runtime.as_ref()?.conversation_url(&conversation);
        let linked = |(item, conversation): inbox::Listed| InboxItem {
            conversation_url: conversation.and_then(link),
            ..item
        };
        items.into_iter().map(linked).collect()
    }
}
