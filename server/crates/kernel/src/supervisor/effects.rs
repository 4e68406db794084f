//! Carries out what the state machine asks for.

use super::{
    driver::{Driver, Exit, FIRST_WRITE_AFTER},
    feed::Feed,
    stops::stop_attempt,
};
use crate::{Error, Result, Resume};
use contract::{Check, EventBody, Reason};
use rules::{
    needed_tools::{self, MissingTool},
    outages::{Outage, WORKSPACE},
    supervision::{Conclusion, Effect, Next, Requeue, StartAnswer},
};
use store::jobs;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

impl Driver {
    pub async fn perform(&mut self, effect: Effect) -> std::result::Result<(), Exit> {
        match effect {
            Effect::Start => self.start(),
            Effect::Follow { .. } if self.unjudged.is_some() => {}
            Effect::Follow { accepted } => self.follow(accepted).await?,
            Effect::Stop => {
                let (db, live) = (self.shared.db.clone(), self.live.clone());
                let stop = async move { stop_attempt(&db, &live).await };
                self.stopping = Some(self.shared.tasks.spawn(stop.in_current_span()));
            }
            Effect::RecordAccepted => {
                let conversation = &self.live.job.turn.conversation_id;
                tracing::info!(conversation.id = conversation, "The agent has started");
                metrics::counter!("forge_jobs_started_total").increment(1);
                self.unstored.accepted = true;
                let mut metadata = self.live.attempt.accepted_metadata().unwrap_or_default();
                metadata[jobs::PRICE_KEY] = serde_json::json!(self.price);
                self.unstored.metadata = Some(metadata);
                self.unstored.events.splice(..0, self.warning.take().map(EventBody::note));
                self.store_at = Instant::now() + FIRST_WRITE_AFTER;
                self.apply_prompted_steers().await?;
            }
            Effect::RecordWaiting(true) => self.begin_waiting().await?,
            Effect::RecordWaiting(false) => self.end_waiting().await?,
            Effect::RecordStop(cause) => {
                tracing::info!(?cause, "Stopping the agent");
                let (mut tx, _) = self.lock().await?;
                jobs::set_stop_cause(&mut tx, &self.live.job.id, &cause).await?;
                tx.commit().await?;
                self.is_stopping = true;
            }
            Effect::Conclude(conclusion) => {
                self.conclude(*conclusion).await?;
                return Err(Exit::Concluded);
            }
        }
        Ok(())
    }

    fn start(&mut self) {
        let (shared, live, lease) = (self.shared.clone(), self.live.clone(), self.lease.clone());
        let start = async move {
            let mut warning = None;
            if live.run.job_count == 0 && live.run.done_when.iter().any(Check::is_outside) {
                if let Err(error) = shared.registry.checks().take_baseline(&live.run).await {
                    return (without_baseline(error), None);
                }
                let tools = live.attempt.tools().await;
                match tools.and_then(|tools| needed_tools::missing(&live.run.done_when, &tools)) {
                    // Nobody else can report on a todo while its own run holds it.
                    Some(MissingTool { message, is_for_todo: true })
                        if live.run.todo_id.is_some() =>
                    {
                        return (StartAnswer::NoSuchAgent { message }, None);
                    }
                    missing => warning = missing.map(|it| it.message),
                }
            }
            let still_wanted = || {
                let is_held = lease.has_changed().is_ok();
                is_held && lease.borrow().may_start() && !shared.tasks.is_shutting_down()
            };
            let answer = live.attempt.start(&still_wanted).await;
            for hooks in shared.registry.hooks() {
                hooks.on_start(&live).await;
            }
            (answer, warning)
        };
        self.starting = Some(AbortOnDropHandle::new(tokio::spawn(start.in_current_span())));
    }

    async fn follow(&mut self, accepted: bool) -> Result<()> {
        self.flush().await?;
        let has_events = self.inherited || self.unstored.after > self.live.run.last_seq;
        let stored = if has_events { self.stored_events().await? } else { Vec::new() };
        let transcript = stored.into_iter().map(|event| event.body).collect();
        let from = Resume { accepted, inherited: self.inherited, transcript };
        self.feed = Some(Feed::new(self.live.attempt.follow(from)));
        Ok(())
    }

    async fn conclude(&mut self, conclusion: Conclusion) -> Result<()> {
        // An agent that runs inside this process ends when its updates are dropped.
        self.feed = None;
        let Conclusion { job, run, spent } = self.record_conclusion(conclusion).await?;
        match run {
            Next::End(end) => {
                let (reason, duration_ms) = (end.reason.map(<&str>::from), spent.worked_ms);
                tracing::info!(status = %end.status, reason, duration_ms, "The run has ended");
            }
            Next::Review(_) => tracing::info!("The reply waits for a reviewer or for children"),
            Next::Requeue(_) if job.is_none() => tracing::debug!("The start has to wait"),
            Next::Requeue(Requeue { not_before, .. }) => {
                tracing::info!(%not_before, "Another attempt follows");
            }
        }
        Ok(())
    }
}

/// An agent is not started on work that could not be checked afterwards.
fn without_baseline(error: Error) -> StartAnswer {
    match error {
        Error::Database(_) => StartAnswer::Deferred { message: error.to_string() },
        Error::Outside(why) => StartAnswer::Outage(Outage::new(WORKSPACE, why)),
        _ => StartAnswer::Refused { reason: Reason::Unreachable, message: error.to_string() },
    }
}
