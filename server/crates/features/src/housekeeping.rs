//! Deletes and archives what has grown old. It is safe to repeat a pass, or to miss one.

use crate::sign_in::SIGN_IN_WINDOW;
use kernel::{Kernel, Loop, NextPass, Result, Wake, settings::preferences};
use parking_lot::Mutex;
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use store::{
    Db,
    locks::{self, Lock},
    notices::Notice,
};

const EVERY: Duration = Duration::from_secs(5 * 60);
const PRUNED_PER_PASS: u32 = 500;
const BETWEEN_FULL_PASSES: Duration = Duration::from_secs(1);
const THREADS_ARCHIVED_AFTER: Duration = Duration::from_secs(30 * 86_400);

pub struct Housekeeping {
    db: Db,
    /// When it last found nothing more to do, unless the settings have changed since.
    done_at: Mutex<Option<Instant>>,
}

impl Housekeeping {
    pub fn new(kernel: &Kernel) -> Arc<Self> {
        Arc::new(Self { db: kernel.db.clone(), done_at: Mutex::default() })
    }

    pub fn start(self: &Arc<Self>, kernel: &Kernel) {
        // A change to the settings may have shortened the retention.
        let (housekeeping, wake) = (self.clone(), Wake::default());
        let how = Loop::named("housekeeping").woken_by(wake.clone());
        kernel.bus.subscribe(move |notice| {
            if matches!(notice, Notice::Settings | Notice::Gap) {
                *housekeeping.done_at.lock() = None;
                wake.notify_one();
            }
        });
        kernel.tasks.repeat(how, self, Self::pass);
    }

    async fn pass(self: Arc<Self>) -> Result<NextPass> {
        if self.done_at.lock().is_some_and(|at| at.elapsed() < EVERY) {
            return Ok(None);
        }
        // This is set first, so that a change during the work has it done again.
        *self.done_at.lock() = Some(Instant::now());
        let next = self.clean_up().await;
        if !matches!(next, Ok(None)) {
            *self.done_at.lock() = None;
        }
        next
    }

    async fn clean_up(&self) -> Result<NextPass> {
        let mut tx = self.db.begin_slow().await?;
        locks::take(&mut tx, Lock::Housekeeping).await?;
        store::sign_ins::delete_expired(&mut tx, SIGN_IN_WINDOW).await?;
        let days = preferences(&mut tx).await?.retention_days;
        let pruned = store::retention::prune(&mut tx, days, PRUNED_PER_PASS).await?;
        if store::changes::prune(&mut tx, days).await? {
            store::files::prune_texts(&mut tx).await?;
        }
        store::threads::archive_idle(&mut tx, THREADS_ARCHIVED_AFTER).await?;
        store::trash::purge(&mut tx, days).await?;
        store::ledger::compact(&mut tx).await?;
        tx.commit().await?;
        if pruned > 0 {
            tracing::info!(runs = pruned, "Pruned old transcripts");
        }
        Ok((pruned == PRUNED_PER_PASS).then_some(BETWEEN_FULL_PASSES))
    }
}
