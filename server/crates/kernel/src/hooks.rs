//! How features take part in a run's life without the kernel knowing them.

use crate::{Attempt, Result};
use async_trait::async_trait;
use contract::Run;
use rules::{
    attempt::Wait,
    supervision::{AttemptConfig, Capabilities, CheckResults, Conclusion, RunEnd},
};
use std::sync::Arc;
use store::{Conn, jobs::LiveJob, queue::ClaimedRun, runs::RunSpec};

/// Every hook is offered every run, and ignores those that are not its own.
#[async_trait]
pub trait RunHooks: Send + Sync {
    /// Whether [`Self::prepare`] should be called. A run that needs it cannot skip the queue.
    fn prepares(&self, _next: &NextAttempt) -> bool {
        false
    }

    /// Edits the prompt of the next attempt, or returns an end to finish the run without one. It
    /// runs in the transaction that starts the attempt.
    async fn prepare(
        &self,
        _tx: &mut Conn,
        _next: &NextAttempt,
        _prompt: &mut Prompt,
    ) -> Result<Option<RunEnd>> {
        Ok(None)
    }

    /// Whether the agent is asked to name the run in its commits. Unlike [`Self::prepare`], this
    /// lets a run skip the queue.
    fn asks_for_trailer(&self, _runtime: &Capabilities) -> bool {
        false
    }

    /// Adjusts how an attempt is judged.
    fn configure(&self, _run: &RunSpec, _config: &mut AttemptConfig) {}

    /// Runs once the runtime has answered the start.
    async fn on_start(&self, _live: &LiveAttempt) {}

    /// Runs in the transaction that records a wait for a person. `message` is the run's own.
    async fn on_wait(
        &self,
        _tx: &mut Conn,
        _live: &LiveAttempt,
        _wait: &Wait,
        _message: &str,
    ) -> Result<()> {
        Ok(())
    }

    /// Runs in the transaction that ends a wait. `is_stopping` says that Forge has stopped the job.
    async fn on_resume(
        &self,
        _tx: &mut Conn,
        _live: &LiveAttempt,
        _is_stopping: bool,
    ) -> Result<()> {
        Ok(())
    }

    /// Runs before the end of the job is stored. Slow work belongs here, and not in `on_end`.
    async fn before_end(&self, _live: &LiveAttempt, _end: &Conclusion) {}

    /// Whether [`Self::on_end`] should be called. An end that no feature takes part in needs no
    /// transaction.
    fn takes_part_in_end(&self, _run: &RunSpec) -> bool {
        false
    }

    /// Runs in the transaction that has ended these jobs, and ended or requeued their runs. Other
    /// runs share that transaction, so this must not wait for a lock.
    async fn on_end(&self, _tx: &mut Conn, _ends: &[EndedAttempt]) -> Result<Vec<AfterCommit>> {
        Ok(Vec::new())
    }

    /// Whether the feature acts on this run's success later. If none does, a completed run is
    /// stored as already reported, which saves a write.
    fn follows_up(&self, _run: &RunSpec) -> bool {
        false
    }
}

/// Evaluates the checks that look at something other than the reply. [`crate::Error::Outside`] says
/// that the workspace is away, and the run then waits for it.
#[async_trait]
pub trait CheckEvaluator: Send + Sync {
    /// Records how things stand before the run's first attempt, so that a change can be seen.
    async fn take_baseline(&self, run: &ClaimedRun) -> Result<()>;

    async fn evaluate(&self, run: &ClaimedRun) -> Result<CheckResults>;
}

/// An attempt that has no job yet.
pub struct NextAttempt<'a> {
    pub run: &'a RunSpec,
    pub is_first: bool,
    pub capabilities: Capabilities,
}

/// The parts from which an attempt's prompt is written. The run's checks are added at its end.
pub struct Prompt {
    pub request: String,
    /// What earlier attempts did.
    pub hand_off: Option<String>,
    /// The runs that earlier attempts started.
    pub children: Vec<Run>,
    /// The agent must be told to push what it changes.
    pub must_push: bool,
}

/// An attempt that this process supervises.
pub struct LiveAttempt {
    pub run: Arc<ClaimedRun>,
    /// The job as it was when this process took it.
    pub job: Arc<LiveJob>,
    pub capabilities: Capabilities,
    pub attempt: Arc<dyn Attempt>,
}

pub type EndedAttempt<'a> = (&'a LiveAttempt, &'a Conclusion);

/// Something to do once a transaction is committed, and not at all if it is not.
pub type AfterCommit = Box<dyn FnOnce() + Send>;
