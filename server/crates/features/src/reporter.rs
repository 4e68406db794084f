//! Follows up each run that has ended or begun to wait, whatever brought that about. It raises and
//! closes inbox items, counts a schedule's failures, and frees todos.

use crate::{
    alerts::Alerts,
    causes,
    librechat::LibreChatMonitor,
    schedules::{Scheduler, end_failure_streak},
    todos::release_orphans,
};
use contract::{Document, InboxKind, Origin, QueuedDocument, Reason, RuntimeKind};
use kernel::{
    Calendar, Kernel, Loop, NextPass, Result, RunHooks,
    isolation::{Batch, isolate},
    settings::preferences,
};
use rules::{
    alerts::{EndedRun, NewInboxItem},
    quoting::quote_name,
};
use std::{sync::Arc, time::Duration};
use store::{
    Conn, Db, inbox,
    locks::{self, Lock},
    notices::Notice,
    runs::RunSpec,
    schedules,
};

const RUNS_PER_PASS: u32 = 500;
const DOCUMENTS_PER_PASS: u32 = 200;
/// A busy Forge ends runs all the time, so a short delay lets one pass take many.
const GATHER: Duration = Duration::from_millis(250);

const STRAY: &str = "Forge could not confirm that it stopped, and keeps trying for a day. \
    It may go on spending until then, unless you stop it where it runs.";

pub struct Reporter {
    db: Db,
    calendar: Arc<Calendar>,
    alerts: Arc<Alerts>,
    librechat: Arc<LibreChatMonitor>,
    scheduler: Arc<Scheduler>,
}

impl Reporter {
    pub fn new(
        kernel: &Kernel,
        alerts: &Arc<Alerts>,
        librechat: &Arc<LibreChatMonitor>,
        scheduler: &Arc<Scheduler>,
    ) -> Arc<Self> {
        Arc::new(Self {
            db: kernel.db.clone(),
            calendar: kernel.calendar.clone(),
            alerts: alerts.clone(),
            librechat: librechat.clone(),
            scheduler: scheduler.clone(),
        })
    }

    pub fn start(self: &Arc<Self>, kernel: &Kernel) {
        let wake = kernel.bus.wake_on(|it| {
            matches!(it, Notice::Run(_) | Notice::Workspace | Notice::Schedules | Notice::Settings)
        });
        let how = Loop::named("reporter").vital().woken_by(wake).debounced(GATHER);
        kernel.tasks.repeat(how, self, Self::pass);
    }

    async fn pass(self: Arc<Self>) -> Result<NextPass> {
        let (kinds, has_news) = store::causes::survey(&mut *self.db.conn().await?).await?;
        if kinds.is_empty() && !has_news {
            return Ok(None);
        }
        isolate(RUNS_PER_PASS, |batch| self.report(batch), |id, cause| self.set_aside(id, cause))
            .await
    }

    /// Gives up on following up one run or one todo, and says so in the inbox.
    async fn set_aside(&self, id: String, cause: String) -> Result<()> {
        let mut tx = self.db.begin().await?;
        inbox::give_up_reporting(&mut tx, &id).await?;
        let (title, message) = (
            format!("Forge could not follow up {id}"),
            format!("Look at it yourself. The cause was: {cause}"),
        );
        let item = NewInboxItem::new(InboxKind::Failure, id.clone(), title, message);
        self.alerts.raise(&mut tx, NewInboxItem { run_id: id.parse().ok(), ..item }).await?;
        Ok(tx.commit().await?)
    }

    /// Raises an item that each pass would find again, so one that the database refuses is skipped.
    async fn raise_or_skip(&self, tx: &mut Conn, item: NewInboxItem, alerts: bool) -> Result<()> {
        store::savepoint(tx).await?;
        let outcome = match alerts {
            true => self.alerts.raise(tx, item).await,
            false => inbox::raise(tx, &item).await.map(drop),
        };
        if let Some(error) = store::keep_unless_refused(tx, outcome).await? {
            tracing::error!(%error, "Could not raise an inbox item");
        }
        Ok(())
    }

    async fn report(&self, batch: Batch) -> Result<NextPass> {
        let mut tx = self.db.begin().await?;
        locks::take(&mut tx, Lock::Reports).await?;
        let preferences = preferences(&mut tx).await?;
        let pause_after = preferences.pause_after_failures;
        let ended = batch.take(inbox::take_ended(&mut tx, batch.limit).await?)?;
        let failed = ended.iter().filter(|run| run.reason.is_some()).map(|run| run.id.to_string());
        store::aborts::abort_descendants(&mut tx, &Vec::from_iter(failed)).await?;
        // A step is not reported, since its plan's own end reports it.
        for run in ended.iter().filter(|run| run.origin != Origin::Step) {
            match run.reason {
                None => self.report_success(&mut tx, run).await?,
                Some(_) => self.report_failure(&mut tx, run, pause_after).await?,
            }
        }
        release_orphans(&mut tx, &batch).await?;
        batch.blame_none();
        causes::close_ended(&mut tx, &self.calendar, &preferences).await?;
        let has_more = self.ask_for_approvals(&mut tx).await?;
        for (job, run, name) in store::causes::new_strays(&mut tx).await? {
            let title = format!("The agent of {} may still be at work", quote_name(&name));
            let item =
                NewInboxItem::new(InboxKind::Outage, job.to_string(), title, STRAY.to_owned());
            self.raise_or_skip(&mut tx, NewInboxItem { run_id: Some(run), ..item }, true).await?;
        }
        for (run, name, message) in inbox::newly_waiting(&mut tx).await? {
            let (title, subject) =
                (format!("{} waits for you", quote_name(&name)), run.to_string());
            let item = NewInboxItem::new(InboxKind::Waiting, subject, title, message);
            self.raise_or_skip(&mut tx, NewInboxItem { run_id: Some(run), ..item }, true).await?;
        }
        tx.commit().await?;
        for run in &ended {
            let outcome = run.reason.map_or("completed", <&str>::from);
            metrics::counter!("forge_results_total", "result" => outcome).increment(1);
        }
        Ok((!ended.is_empty()).then_some(Duration::ZERO).or(has_more.then_some(GATHER)))
    }

    async fn report_success(&self, tx: &mut Conn, run: &EndedRun) -> store::Result<()> {
        match run.schedule_id.as_ref().filter(|_| run.reflects_on_schedule()) {
            Some(schedule) => {
                self.scheduler.resume_after_trial(tx, schedule, &run.id).await?;
                end_failure_streak(tx, &self.alerts, schedule, &run.name, Some(run.id.clone()))
                    .await
            }
            None => Ok(()),
        }
    }

    /// Returns whether more documents may need an item.
    async fn ask_for_approvals(&self, tx: &mut Conn) -> Result<bool> {
        let queued = store::projects::newly_in_review(tx, DOCUMENTS_PER_PASS).await?;
        let is_full = queued.len() == DOCUMENTS_PER_PASS as usize;
        for QueuedDocument { project_id, project_name, opted_in, document } in queued {
            let title = format!(
                "{} of {} is ready for review",
                document.file_name(),
                quote_name(&project_name)
            );
            let message = if document.changed_since_approval {
                "It has changed since you approved it. Read what is new."
            } else if document.self_approved {
                "A run marked it as passed, which only you can do. Approve it, or send it back."
            } else {
                "Approve it, or send it back with a comment."
            };
            let Document { path, digest, .. } = document;
            let item = NewInboxItem::about_file(
                InboxKind::Approval,
                path,
                digest,
                title,
                message.to_owned(),
            );
            // A document that holds up no runner is counted, but is not worth an alert.
            self.raise_or_skip(tx, NewInboxItem { project_id: Some(project_id), ..item }, opted_in)
                .await?;
        }
        Ok(is_full)
    }

    /// A schedule pauses itself after `pause_after` failures in a row, or never if that is 0.
    async fn report_failure(
        &self,
        tx: &mut Conn,
        run: &EndedRun,
        pause_after: u32,
    ) -> store::Result<()> {
        let today = self.calendar.date(store::now(tx).await?).to_string();
        // The outage has had its own alert, and is not counted against a schedule.
        if run.reason == Some(Reason::Unreachable)
            && run.runner.is_none()
            && run.runtime == RuntimeKind::Librechat
            && self.is_alerting_outage(tx).await?
            && let Some(item) = run.outage_item(&today)
        {
            return inbox::raise(tx, &item).await.map(drop);
        }
        // The item about the pause already says that the schedule fails.
        if let Some(schedule) = run.schedule_id.as_ref().filter(|_| run.origin == Origin::Schedule)
            && schedules::is_on_trial(tx, schedule).await?
        {
            return Ok(());
        }
        // A tick costs nothing, so one that fails does not count towards pausing its schedule.
        if let Some(schedule) =
            run.schedule_id.as_ref().filter(|_| run.reflects_on_schedule() && run.runner.is_none())
            && let Some(failures) = schedules::add_to_failure_streak(tx, schedule).await?
            && (1..=failures).contains(&pause_after)
        {
            let item = |has_trials| run.pause_item(schedule, failures, has_trials);
            return self.scheduler.pause_for_failures(tx, schedule, item).await;
        }
        let mut item = run.failure_item(&today);
        if let Some(reached) = item.as_ref().filter(|it| it.breach.is_some())
            && inbox::was_just_resolved(tx, reached).await?
        {
            // The operator has raised the limit while this run was being stopped.
            let plain = EndedRun { breach: None, ..run.clone() };
            item = plain.failure_item(&today).filter(|_| run.origin != Origin::Delegation);
        }
        match item {
            Some(item) => self.alerts.raise(tx, item).await,
            None => Ok(()),
        }
    }

    /// The outage's item may not have been raised yet, so the monitor is asked too.
    async fn is_alerting_outage(&self, tx: &mut Conn) -> store::Result<bool> {
        Ok(self.librechat.has_lasting_trouble()
            || !inbox::unresolved_subjects(tx, InboxKind::Outage, "LibreChat").await?.is_empty())
    }
}

impl RunHooks for Reporter {
    fn follows_up(&self, run: &RunSpec) -> bool {
        // A review goes to the reporter, which does not count it as a result of its own.
        run.schedule_id.is_some() || run.follows_id.is_some() || run.origin == Origin::Review
    }
}
