//! Turns due fires into runs. One transaction stores a fire's run and moves its schedule on, so a
//! crash can neither lose nor repeat it.

use super::drafts::{Event, record_skipped, runs_of_fires, skip_backlog, skip_work_of_ticks};
use crate::alerts::Alerts;
use boxed_macro::boxed;
use contract::{InboxKind, Reason, RunId, Schedule, ScheduleId, Time};
use kernel::{
    Error, Kernel, Loop, NextPass, Queue, Result, SAFETY_POLL, Tasks, enqueue,
    isolation::{Batch, isolate},
    settings::preferences,
};
use rules::{
    alerts::NewInboxItem,
    fires::{self, DueFires, FireAction},
    quoting::quote_name,
};
use std::{sync::Arc, time::Duration};
use store::{
    Conn, Db,
    inbox::{self, ItemSelector},
    notices::Notice,
    runs::RunSpec,
    schedules,
};

const SCHEDULES_PER_PASS: u32 = 100;

pub struct Scheduler {
    pub(super) reserved: Db,
    tasks: Tasks,
    queue: Arc<Queue>,
    pub(super) alerts: Arc<Alerts>,
    /// When this process started. Fires that fell due before then were missed.
    awake_since: Time,
}

#[boxed]
impl Scheduler {
    pub fn new(kernel: &Kernel, alerts: &Arc<Alerts>, awake_since: Time) -> Arc<Self> {
        Arc::new(Self {
            reserved: kernel.reserved.clone(),
            tasks: kernel.tasks.clone(),
            queue: kernel.queue.clone(),
            alerts: alerts.clone(),
            awake_since,
        })
    }

    /// A pass is never cut off, so that each run it starts gets a supervisor.
    pub fn start(self: &Arc<Self>, kernel: &Kernel) {
        let wake = kernel.bus.wake_on(|notice| *notice == Notice::Schedules);
        let how = Loop::named("scheduler").vital().woken_by(wake).finishing_its_pass();
        kernel.tasks.repeat(how, self, Self::pass);
    }

    async fn pass(self: Arc<Self>) -> Result<NextPass> {
        while !self.tasks.is_shutting_down() {
            let until_next = schedules::until_next_fire(&mut *self.reserved.conn().await?).await?;
            let set_aside = |id, cause| self.pause_unusable(id, cause);
            if until_next != Some(Duration::ZERO)
                || !(isolate(SCHEDULES_PER_PASS, |batch| self.fire_due(batch), set_aside).await?
                    || isolate(SCHEDULES_PER_PASS, |batch| self.try_due(batch), set_aside).await?
                    || isolate(
                        1,
                        |batch| self.fire_event(batch),
                        |id, cause| self.drop_event(id, cause),
                    )
                    .await?)
            {
                return Ok(Some(until_next.unwrap_or(SAFETY_POLL).min(SAFETY_POLL)));
            }
        }
        Ok(None)
    }

    /// Returns false if there was nothing to fire, because another process has the due schedules.
    async fn fire_due(&self, batch: Batch) -> Result<bool> {
        let mut tx = self.reserved.begin().await?;
        let paused = preferences(&mut tx).await?.paused;
        let mut due = batch.take(schedules::lock_due(&mut tx, batch.limit).await?)?;
        if due.is_empty() {
            tx.commit().await?;
            return Ok(false);
        }
        let now = store::now(&mut tx).await?;
        let runs = self.settle(&mut tx, &mut due, paused, now).await?;
        let enqueued = self.queue.enqueue_and_start(&mut tx, &runs).await?;
        tx.commit().await?;
        self.queue.launch(enqueued);
        Ok(true)
    }

    pub(super) async fn pause_unusable(&self, id: String, cause: String) -> Result<()> {
        let schedule = id.parse().map_err(|_| Error::NotFound("schedule"))?;
        let mut tx = self.reserved.begin().await?;
        self.pause(&mut tx, &schedule, could_not_fire(&schedule, &cause)).await?;
        Ok(tx.commit().await?)
    }

    /// Pauses a schedule whose runs keep failing. `item` tells the operator why, and is told
    /// whether the schedule will make trial runs. One that waits for events cannot.
    pub async fn pause_for_failures(
        &self,
        tx: &mut Conn,
        id: &ScheduleId,
        item: impl FnOnce(bool) -> NewInboxItem,
    ) -> store::Result<()> {
        let locked = self.lock_settled(tx, id).await?;
        let has_trials = locked.as_ref().is_some_and(|(it, _)| it.next_fire_at.is_some());
        self.pause(tx, id, item(has_trials)).await?;
        let Some((schedule, now)) = locked else { return Ok(()) };
        super::trial_times::plan_next(tx, &schedule, 0, now).await.map(drop)
    }

    async fn pause(&self, tx: &mut Conn, id: &ScheduleId, item: NewInboxItem) -> store::Result<()> {
        schedules::pause(tx, id, &item.message).await?;
        skip_backlog(tx, id).await?;
        skip_work_of_ticks(tx, id).await?;
        inbox::resolve(tx, ItemSelector::ScheduleFailures(id), "The schedule paused itself.")
            .await?;
        tracing::warn!(schedule.id = %id, "A schedule has paused itself");
        self.alerts.raise(tx, item).await
    }

    /// Locks a schedule in order to change it. Fires that are already due belong to the schedule as
    /// it was, so they are stored first.
    pub async fn lock_settled(
        &self,
        tx: &mut Conn,
        id: &ScheduleId,
    ) -> store::Result<Option<(Schedule, Time)>> {
        let Some(mut schedule) = schedules::lock(tx, id).await? else { return Ok(None) };
        let now = store::now(tx).await?;
        while schedule.next_fire_at.is_some_and(|at| at <= now) {
            let paused = preferences(tx).await?.paused;
            let fires = self.settle(tx, std::slice::from_mut(&mut schedule), paused, now).await?;
            enqueue(tx, &fires).await?;
        }
        Ok(Some((schedule, now)))
    }

    /// Moves `next_fire_at` past the due fires, stores those that are skipped, and returns the runs
    /// that the caller must store in the same transaction. The caller has locked the rows. After a
    /// long outage one call covers only the oldest fires, and stores most of their runs itself.
    pub async fn settle(
        &self,
        tx: &mut Conn,
        due: &mut [Schedule],
        paused: bool,
        now: Time,
    ) -> store::Result<Vec<RunSpec>> {
        let ids: Vec<&str> = due.iter().map(|schedule| schedule.id.as_str()).collect();
        let unfinished = schedules::unfinished_runs(tx, &ids).await?;

        let mut new = Vec::new();
        for schedule in due.iter_mut() {
            let Some(first) = schedule.next_fire_at.take() else { continue };
            let spec = &schedule.spec;
            let Some(timetable) = rules::schedules::timetable(schedule, now) else {
                let cause = "its timetable cannot be read";
                let item = could_not_fire(&schedule.id, cause);
                let action =
                    FireAction::Skip { reason: Reason::Missed, message: item.message.clone() };
                new.extend(
                    runs_of_fires(tx, schedule, vec![(first, action)], &Event::default()).await?,
                );
                self.pause(tx, &schedule.id, item).await?;
                continue;
            };
            let settled = fires::settle(
                DueFires {
                    timetable: &timetable,
                    overlap: spec.overlap,
                    missed: spec.missed,
                    first,
                    unfinished: unfinished.get(schedule.id.as_str()).copied().unwrap_or_default(),
                    awake_since: self.awake_since,
                    paused,
                },
                now,
            );
            metrics::counter!("forge_fires_total").increment(settled.fires.len() as u64);
            let fires = settled.fires.len();
            tracing::debug!(schedule.id = %schedule.id, fires, "A schedule fires");
            new.extend(runs_of_fires(tx, schedule, settled.fires, &Event::default()).await?);
            schedule.next_fire_at = settled.next;
            // A catch-up can be long, so its runs are stored in parts to keep each statement small.
            if new.len() > SCHEDULES_PER_PASS as usize {
                let runs = record_skipped(tx, std::mem::take(&mut new)).await?;
                enqueue(tx, &runs).await?;
            }
        }
        let next_fires: Vec<_> =
            due.iter().map(|due| (due.id.as_str(), due.next_fire_at)).collect();
        schedules::set_next_fires(tx, &next_fires).await?;
        record_skipped(tx, new).await
    }
}

fn could_not_fire(schedule: &ScheduleId, cause: &str) -> NewInboxItem {
    let title = "A schedule could not fire".to_owned();
    let message =
        format!("Forge could not fire it ({cause}), and has paused it. Edit it, or report this.");
    let item = NewInboxItem::new(InboxKind::Paused, schedule.to_string(), title, message);
    NewInboxItem { schedule_id: Some(schedule.clone()), ..item }
}

/// Records that a schedule works again, and closes the item about its failures.
pub async fn end_failure_streak(
    tx: &mut Conn,
    alerts: &Alerts,
    schedule: &ScheduleId,
    name: &str,
    run: Option<RunId>,
) -> store::Result<()> {
    schedules::end_failure_streak(tx, schedule).await?;
    match store::causes::close_mended_failures(tx, Some(schedule.as_str())).await?.pop() {
        Some(item) => {
            alerts
                .announce_recovery(tx, item, format!("{} works again", quote_name(name)), run)
                .await
        }
        None => Ok(()),
    }
}
