//! What the operator does with agents' long-term notes.

use crate::cursors::{page_by_time, read_cursor};
use boxed_macro::boxed;
use contract::{Note, NoteId, Page};
use kernel::{Error, Kernel, Result};
use rules::{audit::AuditEvent, validation};
use std::sync::Arc;
use store::{Db, audit, notes};

pub struct Notes {
    db: Db,
}

#[boxed]
impl Notes {
    pub fn new(kernel: &Kernel) -> Arc<Self> {
        Arc::new(Self { db: kernel.db.clone() })
    }

    /// Lists notes, newest first. `owner` is an agent or a team.
    pub async fn list(
        &self,
        owner: Option<String>,
        cursor: Option<&str>,
        limit: u32,
    ) -> Result<Page<Note>> {
        validation::filters(&[("owner", &owner)])?;
        let after = read_cursor(cursor)?;
        let rows =
            notes::list(&mut *self.db.conn().await?, owner.as_deref(), after.as_ref(), limit + 1)
                .await?;
        Ok(page_by_time(rows, limit, |last| (last.created_at, &last.id)))
    }

    pub async fn delete(&self, id: &NoteId) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let note = notes::remove(&mut tx, id).await?.ok_or(Error::NotFound("note"))?;
        let owner = note.team.as_ref().unwrap_or(&note.agent);
        let event = AuditEvent::new("note.delete").named(owner).changing(&note, ());
        Ok(audit::commit(tx, &event).await?)
    }
}
