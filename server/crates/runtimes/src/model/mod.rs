//! Runs agents inside Forge, on any server that speaks OpenAI's chat API. The agent's loop is here,
//! where it can store each turn. `clients::model` and `mcp_client` speak the protocols.
//!
//! Start reading at `driver.rs`, which alternates between `model_calls.rs` and `tool_calls.rs`.

mod agent_config;
mod agent_loop;
mod attempt;
mod cache;
mod call_metrics;
mod cascade;
mod driver;
mod interruption;
mod memory_tools;
mod model_calls;
mod outages;
mod queue;
mod reply_stream;
mod reports;
mod services;
mod setup;
mod spending;
mod steers;
mod step_context;
mod team_tools;
mod tool_calls;
mod toolbox;

pub use queue::ModelQueue;
pub use services::ModelServices;

use crate::questions;
use async_trait::async_trait;
use attempt::ModelAttempt;
use contract::{Mode, RunId, RuntimeKind};
use kernel::{Attempt, Loop, Result, Runtime, Tasks};
use rules::{
    supervision::{Advice, Billing, Capabilities},
    teams::ASK_OPERATOR,
};
use std::sync::Arc;
use store::{Conn, jobs::LiveJob, queue::ClaimedRun, runs::RuntimeId};

/// Each live run holds a connection to its server, or waits for one, so their number is capped.
const MAX_LIVE_RUNS: u32 = 1_000;

pub struct ModelRuntime(Arc<ModelServices>);

impl ModelRuntime {
    pub fn new(services: ModelServices) -> Arc<Self> {
        Arc::new(Self(Arc::new(services)))
    }
}

#[async_trait]
impl Runtime for ModelRuntime {
    fn id(&self) -> RuntimeId {
        RuntimeKind::Model.into()
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            name: "the model runtime",
            runs_in_process: true,
            billing: Billing::Calls,
            can_continue: true,
            signals_progress: true,

            pushes_writes: true,
            advice: Advice {
                unseen: "Check its model server and its MCP servers.",
                unreachable: "Check that server, and its address in Settings.",
                ..Advice::default()
            },
            ..Capabilities::default()
        }
    }

    fn capacity(&self) -> std::result::Result<u32, &'static str> {
        Ok(MAX_LIVE_RUNS.min(self.0.db.carrying_capacity()))
    }

    fn start(&self, tasks: &Tasks) {
        self.0.queue.start(tasks);
        tasks.repeat(Loop::named("cascade_cache"), &self.0, |services| async move {
            services.cache.sweep();
            Ok(None)
        });
    }

    async fn open(&self, run: Arc<ClaimedRun>, job: Arc<LiveJob>) -> Result<Arc<dyn Attempt>> {
        Ok(Arc::new(ModelAttempt::open(self.0.clone(), run, job).await?))
    }

    fn can_steer(&self, _: Mode) -> bool {
        true
    }

    async fn take_answer(&self, tx: &mut Conn, run: &RunId, answer: &str) -> Result<bool> {
        let servers = &self.0.model_servers;
        let answer = servers.mask(&servers.read_all(tx).await?).text(answer);
        questions::answer(tx, run, ASK_OPERATOR, answer).await
    }
}
