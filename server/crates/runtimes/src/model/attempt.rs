//! What every part of the loop knows about the job that it works for.

use super::{agent_config::AgentConfig, interruption::Interruption, services::ModelServices};
use contract::Price;
use kernel::Error;
use std::sync::{Arc, atomic::AtomicBool};
use store::{jobs::LiveJob, queue::ClaimedRun};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

/// One job on the model runtime. The supervisor and the loop each hold a clone, and the supervisor
/// steers the loop through the signals in it.
#[derive(Clone)]
pub struct ModelAttempt {
    pub services: Arc<ModelServices>,
    pub run: Arc<ClaimedRun>,
    pub job: Arc<LiveJob>,
    pub stop: CancellationToken,
    /// Notified when the supervisor lets the loop pass a checkpoint.
    pub checkpoint: Arc<Notify>,
    /// Notified when the operator has answered a question or decided on a tool call.
    pub answered: Arc<Notify>,
    /// The run may have a message that the loop has not read.
    pub has_steers: Arc<AtomicBool>,
    pub price: Option<Price>,
    /// What was read as the job was opened, until its first step takes it.
    pub first_config: Arc<parking_lot::Mutex<Option<AgentConfig>>>,
    /// The job may have audit entries for tool calls.
    pub may_have_calls: Arc<AtomicBool>,
    /// The model of its latest call.
    pub model: Arc<parking_lot::Mutex<Option<String>>>,
}

impl ModelAttempt {
    pub async fn open(
        services: Arc<ModelServices>,
        run: Arc<ClaimedRun>,
        job: Arc<LiveJob>,
    ) -> Result<Self, Error> {
        let (stop, checkpoint, answered): (CancellationToken, _, _) = Default::default();
        if job.stop_cause.is_some() {
            stop.cancel();
        }
        let config = match AgentConfig::find(&services, &run).await {
            Ok(config) => Some(config),
            Err(Interruption::Failed(error)) => return Err(error),
            // `Attempt::start` meets the same refusal, and reports it.
            Err(Interruption::Ended(_)) => None,
        };
        let has_steers = Arc::new(run.steers.iter().any(|it| it.is_for_live_job()).into());
        Ok(Self {
            has_steers,
            price: config.as_ref().and_then(AgentConfig::price),
            first_config: Arc::new(config.into()),
            may_have_calls: Arc::new(job.accepted_at.is_some().into()),
            services,
            run,
            job,
            stop,
            checkpoint,
            answered,
            model: Arc::default(),
        })
    }
}
