//! Creates, changes, deletes and runs schedules.

use super::{
    Scheduler,
    drafts::{Event, redraft_backlog, run_at_once, skip_backlog, skip_work_of_ticks},
    trial_times::plan_next,
};
use crate::{
    audit::enqueue_audited, cipher::Cipher, destinations, librechat::LibreChatMonitor,
    plans::PlanChecker, runs::RunRequests,
};
use boxed_macro::boxed;
use contract::{
    InboxKind, Mode, OnlyIf, Origin, Reason, Run, RunId, RunStatus, SavedSchedule, Schedule,
    ScheduleId, ScheduleSpec, Time,
};
use kernel::{Calendar, Error, Idempotency, Kernel, Registry, Result, Runs};
use rules::{
    audit::AuditEvent, fires::FireAction, quoting::quote_name, supervision::RunEnd,
    timetable::Timetable,
};
use std::sync::Arc;
use store::{
    Conn, Db, Tx,
    aborts::AbortTarget,
    audit,
    inbox::{self, ItemSelector},
    locks::{self, Lock},
    schedules,
    skipped_fires::{self, SkippedFire},
    triggers,
};

const RUN_NOW: &str = "schedule.run_now";

pub struct Schedules {
    pub(super) db: Db,
    pub(super) calendar: Arc<Calendar>,
    pub(super) registry: Arc<Registry>,
    pub(super) runs: Arc<Runs>,
    pub(super) librechat: Arc<LibreChatMonitor>,
    run_requests: Arc<RunRequests>,
    plan_checker: Arc<PlanChecker>,
    pub(super) scheduler: Arc<Scheduler>,
    /// The error says why there is no key to encrypt with.
    pub(super) cipher: std::result::Result<Cipher, String>,
}

#[boxed]
impl Schedules {
    pub fn new(
        kernel: &Kernel,
        librechat: &Arc<LibreChatMonitor>,
        run_requests: &Arc<RunRequests>,
        plan_checker: &Arc<PlanChecker>,
        scheduler: &Arc<Scheduler>,
        cipher: std::result::Result<Cipher, String>,
    ) -> Arc<Self> {
        Arc::new(Self {
            db: kernel.db.clone(),
            calendar: kernel.calendar.clone(),
            registry: kernel.registry.clone(),
            runs: kernel.runs.clone(),
            librechat: librechat.clone(),
            run_requests: run_requests.clone(),
            plan_checker: plan_checker.clone(),
            scheduler: scheduler.clone(),
            cipher,
        })
    }

    /// The same `key` and `spec` again return the first schedule, as it is now.
    pub async fn create(&self, spec: ScheduleSpec, key: Option<&str>) -> Result<SavedSchedule> {
        let id = ScheduleId::from_cuid(&Idempotency::new(key, &spec)?.cuid());
        let mut tx = self.db.begin().await?;
        if key.is_some() {
            // The first request may still be under way.
            locks::take(&mut tx, Lock::ScheduleNames).await?;
            if schedules::lock_deleted(&mut tx, &id).await?.is_some() {
                return Err(Error::conflict(
                    "This schedule was made before, and has been deleted.",
                ));
            }
        }
        let now = store::now(&mut tx).await?;
        let Some(schedule) = schedules::get(&mut tx, &id).await? else {
            return self.save(tx, (&id, None), spec, now).await;
        };
        Ok(SavedSchedule {
            warnings: rules::schedules::warnings(&schedule, now),
            webhook_token: self.stored_token(&mut tx, &id).await?,
            schedule,
        })
    }

    /// `change` gets the schedule as it is now, and returns what it should become.
    pub async fn update<E: From<Error>>(
        &self,
        id: &ScheduleId,
        change: impl FnOnce(&Schedule) -> std::result::Result<ScheduleSpec, E>,
    ) -> std::result::Result<SavedSchedule, E> {
        let mut tx = self.db.begin().await.map_err(Error::from)?;
        let (old, now) = self.lock_existing(&mut tx, id).await?;
        Ok(self.save(tx, (id, Some(&old)), change(&old)?, now).await?)
    }

    async fn save(
        &self,
        mut tx: Tx,
        (id, old): (&ScheduleId, Option<&Schedule>),
        spec: ScheduleSpec,
        now: Time,
    ) -> Result<SavedSchedule> {
        let spec = self.checked(&mut tx, spec, now).await?;
        if spec.enabled && old.is_none_or(|old| !old.spec.enabled || old.spec.at != spec.at) {
            check_not_past(&spec, now)?;
        }
        let saved = self.store(&mut tx, (id, old), &spec, now).await?;
        check_followed(&mut tx, &saved.schedule).await?;
        audit_change(&mut tx, old, &saved.schedule).await?;
        tx.commit().await?;
        self.librechat.recheck();
        Ok(saved)
    }

    /// Returns the schedule as it would be stored, after checking that what it names exists.
    pub(super) async fn checked(
        &self,
        tx: &mut Conn,
        spec: ScheduleSpec,
        now: Time,
    ) -> Result<ScheduleSpec> {
        let mut spec = rules::schedules::validate(spec, self.calendar.zone(), now)?;
        if spec.mode == Mode::Sync {
            self.run_requests.check_synchronous(tx, &spec.agent).await?;
        }
        // A paused schedule is not checked, so that one whose agent is gone can still be paused.
        if let Some(plan) = &spec.plan {
            spec.plan = Some(self.plan_checker.for_schedule(tx, plan, spec.enabled).await?);
        } else if spec.enabled && spec.runner.is_none() {
            self.run_requests.check_named(tx, &spec.agent, &spec.done_when).await?;
        }
        if spec.enabled && !spec.on_change.is_empty() {
            self.run_requests.check_workspace("onChange")?;
        } else if spec.enabled && matches!(spec.only_if, Some(OnlyIf::Paths(_))) {
            self.run_requests.check_workspace("onlyIf.paths")?;
        }
        spec.deliver = destinations::stored_names(tx, &spec.deliver).await?;
        Ok(spec)
    }

    /// Stores a schedule that has been checked.
    pub(super) async fn store(
        &self,
        tx: &mut Conn,
        (id, old): (&ScheduleId, Option<&Schedule>),
        spec: &ScheduleSpec,
        now: Time,
    ) -> Result<SavedSchedule> {
        let created_at = old.map_or(now, |old| old.created_at);
        let timetable = Timetable::of(spec, created_at, now)?.filter(|_| spec.enabled);
        if spec.enabled {
            inbox::resolve(tx, ItemSelector::SchedulePause(id), "You resumed it.").await?;
            inbox::resolve(tx, proposal(id), "You accepted it.").await?;
        } else {
            skip_backlog(tx, id).await?;
        }
        if !spec.enabled && old.is_some_and(|old| old.spec.enabled) {
            skip_work_of_ticks(tx, id).await?;
        }
        let next = timetable.and_then(|it| it.next_after(now));
        let mut schedule = schedules::save(tx, (id, created_at), spec, next).await?;
        let has_new_times = |old: &Schedule| {
            old.spec.trigger() != spec.trigger() || old.spec.timezone != spec.timezone
        };
        if schedule.trial_at.is_some() && old.is_some_and(has_new_times) {
            schedule.trial_at = plan_next(tx, &schedule, schedule.trials, now).await?;
        }
        let work = |it: &ScheduleSpec| ScheduleSpec { enabled: true, ..it.clone() };
        if old.is_some_and(|old| work(&old.spec) != work(&schedule.spec)) {
            redraft_backlog(tx, &schedule).await?;
        }
        let is_new_webhook = spec.webhook && old.is_none_or(|old| !old.spec.webhook);
        let webhook_token =
            if is_new_webhook { Some(self.issue_token(tx, id).await?) } else { None };
        Ok(SavedSchedule {
            warnings: rules::schedules::warnings(&schedule, now),
            schedule,
            webhook_token,
        })
    }

    /// Ends the trials of a schedule that has paused itself, so that it does not resume. Returns
    /// None if it makes none.
    pub async fn keep_paused(&self, id: &ScheduleId) -> Result<Option<Schedule>> {
        let mut tx = self.db.begin().await?;
        let Some(schedule) = schedules::keep_paused(&mut tx, id).await? else { return Ok(None) };
        inbox::resolve(&mut tx, ItemSelector::SchedulePause(id), "You keep it paused.").await?;
        audit::commit(tx, &AuditEvent::new("schedule.change").on(id, &schedule.spec.name)).await?;
        Ok(Some(schedule))
    }

    /// Deletes a schedule and aborts its queued runs. Its history stays. A run that has begun
    /// goes on, unless `aborts_runs` is set.
    pub async fn delete(&self, id: &ScheduleId, aborts_runs: bool) -> Result<Schedule> {
        let mut tx = self.db.begin().await?;
        let (schedule, _) = self.lock_existing(&mut tx, id).await?;
        locks::take(&mut tx, Lock::Dependencies).await?;
        if let Some(follower) = triggers::followers(&mut tx, id).await?.first() {
            let follower = quote_name(follower);
            return Err(Error::Conflict(format!(
                "{follower} starts after this schedule. Change or delete that one first."
            )));
        }
        let message = "Its schedule was deleted before it began.".to_owned();
        let end = RunEnd::unfinished(RunStatus::Aborted, Reason::Operator, message);
        store::aborts::abort(&mut tx, AbortTarget::UnbegunOf(id), &end).await?;
        skip_work_of_ticks(&mut tx, id).await?;
        if aborts_runs {
            let end = RunEnd::aborted(Reason::Operator);
            store::aborts::abort(&mut tx, AbortTarget::WorkOfTicks(id), &end).await?;
            store::aborts::abort(&mut tx, AbortTarget::UnfinishedOf(id), &end).await?;
        }
        for item in [ItemSelector::SchedulePause(id), proposal(id)] {
            inbox::resolve(&mut tx, item, "You deleted it.").await?;
        }
        schedules::delete(&mut tx, id).await?;
        store::causes::close_mended_failures(&mut tx, Some(id.as_str())).await?;
        let event = AuditEvent::new("schedule.delete")
            .on(id, &schedule.spec.name)
            .changing(&schedule.spec, ());
        audit::commit(tx, &event).await?;
        Ok(schedule)
    }

    /// Brings a deleted schedule back, with no fires for the time between. It comes back paused if
    /// its agent is gone. A destination or a schedule that it names must be restored first.
    pub async fn restore(&self, id: &ScheduleId) -> Result<Schedule> {
        match self.restore_as(id, |spec| spec).await {
            Err(Error::Invalid(_)) => {
                self.restore_as(id, |spec| ScheduleSpec { enabled: false, ..spec }).await
            }
            restored => restored,
        }
    }

    async fn restore_as(
        &self,
        id: &ScheduleId,
        change: fn(ScheduleSpec) -> ScheduleSpec,
    ) -> Result<Schedule> {
        let mut tx = self.db.begin().await?;
        let old = schedules::lock_deleted(&mut tx, id).await?.ok_or(Error::NotFound("schedule"))?;
        let now = store::now(&mut tx).await?;
        audit::record(&mut tx, &AuditEvent::new("schedule.restore").on(id, &old.spec.name)).await?;
        Ok(self.save(tx, (id, Some(&old)), change(old.spec.clone()), now).await?.schedule)
    }

    /// Whether a run of the schedule has begun and not ended.
    pub async fn has_begun_run(&self, id: &ScheduleId) -> Result<bool> {
        let conn = &mut *self.db.conn().await?;
        let unfinished = schedules::unfinished_runs(conn, &[id.as_str()]).await?;
        Ok(unfinished.values().any(|it| !it.none_begun)
            || !store::aborts::work_of_ticks(conn, id, true).await?.is_empty())
    }

    /// Obeys the overlap policy and `onlyIf` as a fire does, so the run may be skipped.
    pub async fn run_now(&self, id: &ScheduleId, key: Option<&str>) -> Result<Run> {
        let idempotency = Idempotency::new(key, ("run now", id))?;
        let mut tx = self.db.begin().await?;
        let (schedule, _) = self.lock_existing(&mut tx, id).await?;
        let run = match idempotency.earlier_run(&mut tx).await? {
            Some(run) => run,
            None => {
                // A paused schedule's plan was stored without this check.
                if let Some(plan) = schedule.spec.plan.as_ref().filter(|_| !schedule.spec.enabled) {
                    self.plan_checker.for_schedule(&mut tx, plan, true).await?;
                }
                let (mut draft, action) =
                    run_at_once(&mut tx, &schedule, None, &Event::default()).await?;
                (draft.origin, draft.due_at) = (Origin::RunNow, None);
                if let FireAction::Skip { reason, message } = action {
                    let fire = SkippedFire { run: idempotency.stamp(draft), reason, message };
                    skip_run_now(&mut tx, &idempotency, fire).await?
                } else {
                    enqueue_audited(&mut tx, &idempotency, RUN_NOW, draft).await?
                }
            }
        };
        tx.commit().await?;
        self.runs.get(&run).await
    }

    pub(super) async fn lock_existing(
        &self,
        tx: &mut Conn,
        id: &ScheduleId,
    ) -> Result<(Schedule, Time)> {
        self.scheduler.lock_settled(tx, id).await?.ok_or(Error::NotFound("schedule"))
    }
}

fn proposal(id: &ScheduleId) -> ItemSelector<'_> {
    ItemSelector::About(InboxKind::Proposal, id.as_str())
}

pub(super) fn check_not_past(spec: &ScheduleSpec, now: Time) -> Result<()> {
    match spec.at.is_some_and(|at| at <= now) {
        true => Err(Error::invalid("at", "That time has passed. Choose a later one.")),
        false => Ok(()),
    }
}

/// Checks the `after` of a schedule that this transaction has stored.
pub(super) async fn check_followed(tx: &mut Conn, schedule: &Schedule) -> Result<()> {
    let Some(after) = &schedule.spec.after else { return Ok(()) };
    locks::take(tx, Lock::Dependencies).await?;
    if schedules::get(tx, &after.schedule_id).await?.is_none() {
        Err(Error::invalid("after", format!("There is no schedule {}.", after.schedule_id)))
    } else if triggers::is_in_a_circle(tx, &schedule.id).await? {
        Err(Error::invalid("after", "That makes a circle, in which it would start after itself."))
    } else {
        Ok(())
    }
}

pub(super) async fn audit_change(
    tx: &mut Conn,
    old: Option<&Schedule>,
    new: &Schedule,
) -> store::Result<()> {
    let action = if old.is_some() { "schedule.change" } else { "schedule.create" };
    let event = AuditEvent::new(action)
        .on(&new.id, &new.spec.name)
        .changing(old.map(|it| &it.spec), &new.spec);
    if event.has_changes() { audit::record(tx, &event).await } else { Ok(()) }
}

async fn skip_run_now(
    tx: &mut Conn,
    idempotency: &Idempotency,
    fire: SkippedFire,
) -> Result<RunId> {
    let id = fire.run.id.clone();
    if skipped_fires::record(tx, &[fire]).await? == 0 {
        // Another request has just taken the idempotency key.
        return idempotency.earlier_run(tx).await?.ok_or(Error::NotFound("run"));
    }
    audit::record(tx, &AuditEvent::new(RUN_NOW).on_run(&id)).await?;
    Ok(id)
}
