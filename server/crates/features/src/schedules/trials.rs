//! Lets a schedule that has paused itself for failures try again, less and less often, and resumes
//! it when a run completes.

use super::{
    drafts::{Event, runs_of_fires},
    scheduler::Scheduler,
    trial_times::plan_next,
};
use boxed_macro::boxed;
use contract::{RunId, ScheduleId, ScheduleSpec};
use kernel::{Result, enqueue, isolation::Batch, settings::preferences};
use rules::{fires::FireAction, quoting::quote_name, schedules::timetable};
use store::{
    Conn,
    inbox::{self, ItemSelector},
    schedules,
};

#[boxed]
impl Scheduler {
    /// Makes the trial runs that are due. Returns false if there were none.
    pub(super) async fn try_due(&self, batch: Batch) -> Result<bool> {
        let mut tx = self.reserved.begin().await?;
        let (paused, now) = (preferences(&mut tx).await?.paused, store::now(&mut tx).await?);
        let due = batch.take(schedules::lock_due_trials(&mut tx, batch.limit).await?)?;
        for schedule in &due {
            let is_idle =
                schedules::unfinished_runs(&mut tx, &[schedule.id.as_str()]).await?.is_empty();
            let trial = schedule.trial_at.filter(|_| is_idle && !paused);
            let made = schedule.trials + u32::from(trial.is_some());
            if let Some(at) = trial {
                let fire = vec![(at, FireAction::Run)];
                for (run, _) in runs_of_fires(&mut tx, schedule, fire, &Event::default()).await? {
                    enqueue(&mut tx, &[run]).await?;
                }
            }
            plan_next(&mut tx, schedule, made, now).await?;
        }
        tx.commit().await?;
        Ok(!due.is_empty())
    }

    /// Resumes the schedule if it had paused itself. `run` has just shown that it works.
    pub async fn resume_after_trial(
        &self,
        tx: &mut Conn,
        id: &ScheduleId,
        run: &RunId,
    ) -> store::Result<()> {
        if !schedules::is_on_trial(tx, id).await? {
            return Ok(());
        }
        let locked = schedules::lock(tx, id).await?.filter(|it| it.trial_at.is_some());
        let (Some(schedule), now) = (locked, store::now(tx).await?) else { return Ok(()) };
        let Some(next) = timetable(&schedule, now).and_then(|it| it.next_after(now)) else {
            return Ok(());
        };
        let title = format!("{} works again", quote_name(&schedule.spec.name));
        schedules::save(
            tx,
            (id, schedule.created_at),
            &ScheduleSpec { enabled: true, ..schedule.spec },
            Some(next),
        )
        .await?;
        let resolution = "A run completed, so the schedule has resumed.";
        for item in inbox::resolve(tx, ItemSelector::SchedulePause(id), resolution).await? {
            self.alerts.announce_recovery(tx, item, title.clone(), Some(run.clone())).await?;
        }
        Ok(())
    }
}
