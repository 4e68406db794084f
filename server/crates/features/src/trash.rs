//! Lists what the operator has deleted, and restores it.

use crate::{
    cursors::{page_by_time, read_cursor},
    schedules::Schedules,
    todos::Todos,
};
use boxed_macro::boxed;
use contract::{Deleted, DeletedKind, Page};
use kernel::{Error, Kernel, Result};
use rules::{audit::AuditEvent, quoting::quote_name, validation};
use std::sync::Arc;
use store::{Db, audit, trash};

const MISSING: Error = Error::NotFound("deleted thing");

pub struct Trash {
    db: Db,
    schedules: Arc<Schedules>,
    todos: Arc<Todos>,
}

#[boxed]
impl Trash {
    pub fn new(kernel: &Kernel, schedules: &Arc<Schedules>, todos: &Arc<Todos>) -> Arc<Self> {
        Arc::new(Self { db: kernel.db.clone(), schedules: schedules.clone(), todos: todos.clone() })
    }

    /// Lists the latest deletion first.
    pub async fn list(&self, cursor: Option<&str>, limit: u32) -> Result<Page<Deleted>> {
        let after = read_cursor(cursor)?;
        let rows =
            trash::list(&mut *self.db.conn().await?, None, after.as_ref(), limit + 1).await?;
        Ok(page_by_time(rows, limit, |last| (last.deleted_at, &last.id)))
    }

    pub async fn restore(&self, id: &str) -> Result<Deleted> {
        validation::line("id", "An id", id, 100).map_or(Ok(()), |_| Err(MISSING))?;
        let found = trash::list(&mut *self.db.conn().await?, Some(id), None, 1).await?.pop();
        let deleted = found.ok_or(MISSING)?;
        match deleted.kind {
            DeletedKind::Schedule => {
                _ = self.schedules.restore(&id.parse().or(Err(MISSING))?).await?
            }
            DeletedKind::Todo => _ = self.todos.restore(&id.parse().or(Err(MISSING))?).await?,
            DeletedKind::Thread
            | DeletedKind::WorkItem
            | DeletedKind::Note
            | DeletedKind::Destination
            | DeletedKind::ModelServer => self.restore_row(&deleted).await?,
        }
        Ok(deleted)
    }

    async fn restore_row(&self, Deleted { id, kind, name, .. }: &Deleted) -> Result<()> {
        let mut tx = self.db.begin().await?;
        if let Err(error) = trash::restore(&mut tx, id).await {
            let is_taken = error.as_database_error().is_some_and(|it| it.is_unique_violation());
            let taken = format!("Another is called {} now. Remove that first.", quote_name(name));
            return Err(if is_taken { Error::Conflict(taken) } else { error.into() });
        }
        Ok(audit::commit(tx, &AuditEvent::new(format!("{kind}.restore")).on(id, name)).await?)
    }
}
