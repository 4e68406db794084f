//! Takes a message for a live run, and leaves it for the run's supervisor.

use crate::{caller::Caller, hand_offs};
use boxed_macro::boxed;
use contract::{Mode, Run, RunId, RunStatus, SteerRequest};
use kernel::{Error, Idempotency, Kernel, Registry, Result, Runs};
use rules::{
    audit::AuditEvent,
    steering::{MAX_CHARS, MAX_PER_RUN, Steer},
    validation,
};
use std::sync::Arc;
use store::{Db, audit, steers};

pub struct Steering {
    db: Db,
    registry: Arc<Registry>,
    runs: Arc<Runs>,
}

#[boxed]
impl Steering {
    pub fn new(kernel: &Kernel) -> Arc<Self> {
        let (registry, runs) = (kernel.registry.clone(), kernel.runs.clone());
        Arc::new(Self { db: kernel.db.clone(), registry, runs })
    }

    /// The same `key` and `request` again send nothing more.
    pub async fn steer(
        &self,
        caller: &Caller,
        id: &RunId,
        request: SteerRequest,
        key: Option<&str>,
    ) -> Result<Run> {
        let SteerRequest { text, interrupt: interrupts } = request;
        let steer_id = Idempotency::new(key, (id, &text, interrupts))?.cuid();
        let text = self.registry.mask().text(text.replace("\r\n", "\n").trim());
        validation::text("text", "A message", &text, MAX_CHARS).map_or(Ok(()), Err)?;
        let run = self.runs.get(id).await?;
        let from = caller.run.as_ref().map(|run| run.agent.clone());
        let mut tx = self.db.begin().await?;
        // A message is work too, so it must not reach an agent with more rights than its sender.
        if let Some(from) = &from {
            hand_offs::check(&mut tx, from, &run.agent).await?;
        }
        let steer = Steer { from, interrupts, ..Steer::new(steer_id, text) };
        let refused = refusal(&run, interrupts);
        if refused.is_some() || !steers::add(&mut tx, id, &steer).await? {
            if steers::has(&mut tx, id, &steer.id).await? {
                return Ok(run);
            }
            drop(tx);
            let too_many = format!("A run takes at most {MAX_PER_RUN} messages.");
            let why = refused.or(refusal(&self.runs.get(id).await?, true));
            return Err(Error::conflict(why.unwrap_or(&too_many)));
        }
        // An agent's message is audited as its tool call.
        if caller.run.is_none() {
            audit::record(&mut tx, &AuditEvent::new("run.steer").on_run(id)).await?;
        }
        tx.commit().await?;
        Ok(run)
    }
}

fn refusal(run: &Run, interrupts: bool) -> Option<&'static str> {
    Some(match run.status {
        status if status.has_ended() => "This run has ended. Reply to it instead.",
        _ if run.agent.is_empty() => "This run has no agent of its own. Steer one that it started.",
        _ if run.mode == Mode::Sync => "A synchronous run can be neither steered nor stopped.",
        _ if run.abort_requested_at.is_some() => "This run is being aborted.",
        RunStatus::Queued => "This run's agent is not at work just now. Try again once it is.",
        RunStatus::Waiting => "This run waits for your answer. Give that first.",
        _ if !run.can_steer && !interrupts => {
            "This agent takes no message while it works. Send it with interrupt, which stops the \
             agent and starts it again with the message."
        }
        _ => return None,
    })
}
