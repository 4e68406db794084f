//! Chores that are safe to repeat or to miss. They run on tokio-cron-scheduler, which is too
//! coarse for the operator's schedules but fine for these.

use crate::{Engine, SIGN_IN_WINDOW};
use runtimes::Stop;
use std::time::Duration;
use store::{
    jobs,
    locks::{self, Lock},
    sign_ins,
};
use tokio_cron_scheduler::{Job, JobScheduler, JobSchedulerError};

const PRUNED_PER_PASS: u32 = 500;
const EVERY: &str = "*/5 * * * * *";
/// No conversation outlives this, so there is then nothing left to stop.
const STOP_STRAYS_FOR: Duration = Duration::from_secs(86_400);

impl Engine {
    pub(crate) async fn keep_house(self) {
        if let Err(error) = self.schedule_chores().await {
            tracing::error!(%error, "Could not schedule the housekeeping");
        }
    }

    async fn schedule_chores(self) -> Result<(), JobSchedulerError> {
        let scheduler = JobScheduler::new().await?;
        let chores = Job::new_async(EVERY, move |_, _| {
            let engine = self.clone();
            Box::pin(async move {
                if !engine.shutdown.is_cancelled()
                    && let Err(error) = engine.do_chores().await
                {
                    tracing::warn!(%error, "Could not do the housekeeping");
                }
            })
        })?;
        scheduler.add(chores).await?;
        scheduler.start().await?;
        std::future::pending().await
    }

    async fn do_chores(&self) -> store::Result<()> {
        let mut tx = self.db.begin().await?;
        if !locks::try_take(&mut tx, Lock::Housekeeping).await? {
            return Ok(());
        }
        sign_ins::delete_expired(&mut tx, SIGN_IN_WINDOW).await?;
        let days = crate::preferences::read(&mut tx).await?.retention_days;
        let pruned = store::retention::prune(&mut tx, days, PRUNED_PER_PASS).await?;
        if pruned > 0 {
            tracing::info!(runs = pruned, "Pruned old transcripts");
        }
        let strays = jobs::claim_strays(&mut tx, STOP_STRAYS_FOR).await?;
        tx.commit().await?;
        let Some(runtime) = &self.runtime else { return Ok(()) };
        for job in strays {
            let stop =
                crate::supervisor::stop_job(self.clone(), runtime.clone(), job.clone()).await;
            if matches!(stop, Stop::Stopped | Stop::NotRunning | Stop::HitOther(_)) {
                tracing::info!(run.id = %job.run_id, job.id = %job.id, "A stray agent has stopped");
                jobs::mark_not_live(&mut *self.db.conn().await?, &job.id).await?;
            }
        }
        Ok(())
    }
}
