//! The audit trail of what the operator and agents have done.

use crate::cursors::{page_by_time, read_cursor};
use boxed_macro::boxed;
use contract::{AuditEntry, AuditFilter, Page, RunId};
use kernel::{Idempotency, Kernel, Result, enqueue_once};
use rules::{audit::AuditEvent, validation};
use std::sync::Arc;
use store::{Conn, Db, audit, runs::RunSpec};

pub struct AuditTrail {
    db: Db,
}

#[boxed]
impl AuditTrail {
    pub fn new(kernel: &Kernel) -> Arc<Self> {
        Arc::new(Self { db: kernel.db.clone() })
    }

    /// Lists the entries, newest first.
    pub async fn list(
        &self,
        filter: &AuditFilter,
        cursor: Option<&str>,
        limit: u32,
    ) -> Result<Page<AuditEntry>> {
        validation::filters(&[("actor", &filter.actor), ("action", &filter.action)])?;
        let after = read_cursor(cursor)?;
        let rows =
            audit::list(&mut *self.db.conn().await?, filter, after.as_ref(), limit + 1).await?;
        Ok(page_by_time(rows, limit, |last| (last.created_at, &last.id)))
    }
}

/// Enqueues a run that the operator has asked for, and audits it as `action` the first time.
pub async fn enqueue_audited(
    tx: &mut Conn,
    idempotency: &Idempotency,
    action: &str,
    run: RunSpec,
) -> Result<RunId> {
    let (new, run) = (run.id.clone(), enqueue_once(tx, run, idempotency).await?);
    if run == new {
        audit::record(tx, &AuditEvent::new(action).on_run(&run)).await?;
    }
    Ok(run)
}
