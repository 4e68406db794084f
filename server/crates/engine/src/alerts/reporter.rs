//! Follows up runs that have ended or begun to wait, however they came to.

use crate::{Engine, preferences};
use contract::{InboxKind, Reason, ScheduleId};
use rules::alerts::{Concern, Ended, quoted};
use std::time::Duration;
use store::{
    Conn,
    inbox::{self, Which},
    locks::{self, Lock},
    schedules,
};

const RUNS_PER_PASS: u32 = 100;
/// A busy Forge ends runs all the time, and a moment's delay takes many in one pass.
const GATHER: Duration = Duration::from_millis(100);

impl Engine {
    pub(crate) async fn report_runs(self) {
        loop {
            let pass = self.report_once().await;
            tokio::time::sleep(GATHER).await;
            self.rest("report on runs", pass, &self.bus.reports).await;
        }
    }

    async fn report_once(&self) -> store::Result<Option<Duration>> {
        let mut tx = self.db.begin().await?;
        locks::take(&mut tx, Lock::Reports).await?;
        let ended = inbox::take_ended(&mut tx, RUNS_PER_PASS).await?;
        for run in &ended {
            match run.reason {
                None => self.report_success(&mut tx, run).await?,
                Some(_) => self.report_failure(&mut tx, run).await?,
            }
        }
        inbox::resolve(&mut tx, Which::StaleWaits, "The run waits no longer.").await?;
        for (run, name, message) in inbox::newly_waiting(&mut tx).await? {
            let (title, subject) = (format!("{} waits for you", quoted(&name)), run.to_string());
            self.raise(
                &mut tx,
                Concern {
                    kind: InboxKind::Waiting,
                    subject,
                    title,
                    message,
                    run_id: Some(run),
                    schedule_id: None,
                },
            )
            .await?;
        }
        tx.commit().await?;
        for run in &ended {
            let outcome = run.reason.map_or("completed", <&str>::from);
            metrics::counter!("forge_results_total", "result" => outcome).increment(1);
        }
        Ok((!ended.is_empty()).then_some(Duration::ZERO))
    }

    async fn report_success(&self, tx: &mut Conn, run: &Ended) -> store::Result<()> {
        if let Some(earlier) = &run.follows_id {
            inbox::resolve(
                tx,
                Which::FailureOf(earlier),
                "You followed it up, and that run completed.",
            )
            .await?;
        }
        let Some(schedule) = run.schedule_id.as_ref().filter(|_| run.reflects_on_schedule()) else {
            return Ok(());
        };
        schedules::end_failure_streak(tx, schedule).await?;
        if let Some(item) =
            inbox::resolve(tx, Which::FailuresOf(schedule), "A later run completed.").await?.pop()
        {
            self.announce_recovery(
                tx,
                item,
                format!("{} works again", quoted(&run.name)),
                Some(run.id.clone()),
            )
            .await?;
        }
        Ok(())
    }

    async fn report_failure(&self, tx: &mut Conn, run: &Ended) -> store::Result<()> {
        let today = self.date(store::now(tx).await?).to_string();
        // The outage has had its own alert, and is no fault of a schedule.
        if run.reason == Some(Reason::Unreachable)
            && self.is_alerting_outage(tx).await?
            && let Some(concern) = run.casualty(&today)
        {
            return inbox::raise(tx, &concern).await.map(drop);
        }
        if let Some(earlier) = run.follows_id.as_ref().filter(|_| run.schedule_id.is_none()) {
            inbox::resolve(tx, Which::FailureOf(earlier), "You followed it up.").await?;
        }
        if let Some(schedule) = run.schedule_id.as_ref().filter(|_| run.reflects_on_schedule())
            && let Some(failures) = schedules::add_to_failure_streak(tx, schedule).await?
            && (1..=failures).contains(&preferences::read(tx).await?.pause_after_failures)
        {
            return self.pause_itself(tx, schedule, run.pause(schedule, failures)).await;
        }
        match run.concern(&today) {
            Some(concern) => self.raise(tx, concern).await,
            None => Ok(()),
        }
    }

    /// The survey may not have run since the trouble began, so it is also asked.
    async fn is_alerting_outage(&self, tx: &mut Conn) -> store::Result<bool> {
        Ok(self.survey.has_lasting_trouble() || inbox::has_outage(tx).await?)
    }

    async fn pause_itself(
        &self,
        tx: &mut Conn,
        id: &ScheduleId,
        concern: Concern,
    ) -> store::Result<()> {
        self.lock_settled(tx, id).await?;
        schedules::pause(tx, id, &concern.message).await?;
        crate::schedules::skip_backlog(tx, id).await?;
        inbox::resolve(tx, Which::FailuresOf(id), "The schedule paused itself.").await?;
        tracing::warn!(schedule.id = %id, "A schedule has paused itself");
        self.raise(tx, concern).await
    }
}
