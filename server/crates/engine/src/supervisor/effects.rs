//! Carries out what the state machine asks for. Each write first locks the lease.

use super::{Driver, Halt, stop_job, updates::Feed};
use crate::Error;
use contract::{EventBody, Reason, text};
use rules::{
    cost::Bill,
    supervision::{Conclusion, Effect, Next, StartAnswer},
};
use runtimes::{Follow, Start, TurnIds};
use store::{
    Tx, events, jobs,
    leases::{self, Held},
};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

const WAITING: &str = "The agent waits for a person. Open its conversation to answer.";
const TITLE_CHARS: usize = 80;

impl Driver {
    pub(super) async fn perform(&mut self, effect: Effect) -> Result<(), Halt> {
        match effect {
            Effect::Start => self.start(),
            Effect::Follow { accepted } => self.follow(accepted).await?,
            Effect::Stop => {
                let stop = stop_job(self.engine.clone(), self.runtime.clone(), self.job.clone());
                self.stopping = Some(self.engine.tasks.spawn(stop.in_current_span()));
            }
            Effect::RecordAccepted => {
                tracing::info!(
                    conversation.id = self.job.turn.conversation_id,
                    "The agent has started"
                );
                metrics::counter!("forge_jobs_started_total").increment(1);
                let (mut tx, _) = self.lock().await?;
                jobs::mark_accepted(&mut tx, &self.job.id).await?;
                tx.commit().await?;
            }
            Effect::RecordWaiting(waiting) => {
                let (mut tx, held) = self.lock().await?;
                jobs::set_waiting(&mut tx, &self.job.id, waiting).await?;
                leases::set_waiting(&mut tx, &held, waiting.then_some(WAITING)).await?;
                if waiting {
                    let note = [EventBody::note("Paused for a person.")];
                    events::append(&mut tx, &held.lease, &self.job.id, &note).await?;
                }
                tx.commit().await?;
            }
            Effect::RecordStop(cause) => {
                tracing::info!(?cause, "Stopping the agent");
                let (mut tx, _) = self.lock().await?;
                jobs::set_stop_cause(&mut tx, &self.job.id, &cause).await?;
                tx.commit().await?;
                self.job.stop_cause = Some(cause);
            }
            Effect::Conclude(conclusion) => {
                self.conclude(conclusion).await?;
                return Err(Halt::Concluded);
            }
        }
        Ok(())
    }

    pub(super) async fn record_bill(&self, bill: &Bill) -> Result<(), Halt> {
        let (mut tx, _) = self.lock().await?;
        jobs::set_bill(&mut tx, &self.job.id, bill).await?;
        Ok(tx.commit().await?)
    }

    fn start(&mut self) {
        let (runtime, grip) = (self.runtime.clone(), self.grip.clone());
        let (shutdown, mode) = (self.engine.shutdown.clone(), self.run.mode);
        let (ids, title, job) = (self.ids(), self.title(), self.job.clone());
        let after_turn = self.run.continues.as_ref().map(|turn| turn.turn_id.clone());
        let (engine, run) = (self.engine.clone(), self.run.clone());
        let start = async move {
            match engine.take_baseline(&run).await {
                Err(error @ Error::Database(_)) => {
                    return StartAnswer::Deferred { message: error.to_string() };
                }
                Err(error) => {
                    let message = format!(
                        "Forge could not read the workspace, so it could not have checked the work. {error}"
                    );
                    return StartAnswer::Refused { reason: Reason::Unreachable, message };
                }
                Ok(()) => {}
            }
            let still_wanted = || {
                let is_held = grip.has_changed().is_ok();
                is_held && grip.borrow().may_start() && !shutdown.is_cancelled()
            };
            let start = Start {
                ids: &ids,
                mode,
                after_turn: after_turn.as_deref(),
                agent: &job.agent_id,
                prompt: &job.task_prompt,
                title: &title,
                still_wanted: &still_wanted,
            };
            runtime.start(start).await
        };
        self.starting = Some(AbortOnDropHandle::new(tokio::spawn(start.in_current_span())));
    }

    async fn follow(&mut self, accepted: bool) -> Result<(), Halt> {
        let mut conn = self.engine.db.conn().await?;
        let stored = events::of_job(&mut conn, &self.job.run_id, &self.job.id).await?;
        self.feed = Some(Feed::new(self.runtime.follow(Follow {
            ids: self.ids(),
            mode: self.run.mode,
            accepted,
            inherited: self.inherited,
            started_at: self.job.started_at,
            title: self.run.continues.is_none().then(|| self.title()),
            transcript: stored.into_iter().map(|event| event.body).collect(),
        })));
        Ok(())
    }

    async fn conclude(&self, conclusion: Conclusion) -> Result<(), Halt> {
        let (mut tx, held) = self.lock().await?;
        let Conclusion { job, run, spent } = conclusion.honouring_abort(held.abort_reason);
        match &job {
            Some(end) => jobs::finish(&mut tx, &self.job.id, end).await?,
            None => jobs::withdraw(&mut tx, &self.job.id).await?,
        }
        leases::finish(&mut tx, &held.lease.run, &run, spent).await?;
        tx.commit().await?;
        match run {
            Next::End(end) => {
                let reason = end.reason.map(<&str>::from);
                tracing::info!(status = %end.status, reason, duration_ms = spent.worked_ms, "The run has ended");
            }
            Next::Review(_) => tracing::info!("The reply goes to a reviewer"),
            Next::Requeue { .. } if job.is_none() => tracing::debug!("The start has to wait"),
            Next::Requeue { not_before, .. } => {
                tracing::info!(%not_before, "Another attempt follows")
            }
        }
        Ok(())
    }

    async fn lock(&self) -> Result<(Tx, Held), Halt> {
        let mut tx = self.engine.db.begin().await?;
        let held = leases::lock(&mut tx, &self.run.lease).await?.ok_or(Halt::LeaseLost)?;
        Ok((tx, held))
    }

    fn ids(&self) -> TurnIds {
        let turn = self.job.turn.clone();
        TurnIds { conversation: turn.conversation_id, turn: turn.turn_id }
    }

    /// "Morning digest, 2027-01-08 07:00 (Forge)"
    fn title(&self) -> String {
        let name = text::shorten(&self.run.name, TITLE_CHARS);
        let time = self.job.started_at.with_timezone(&self.engine.zone()).format("%Y-%m-%d %H:%M");
        match self.job.position {
            1 => format!("{name}, {time} (Forge)"),
            attempt => format!("{name}, {time} (Forge, attempt {attempt})"),
        }
    }
}
