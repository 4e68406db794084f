//! What the kernel asks of a runtime, which is a service or a piece of code that runs agents.

use crate::{Error, Result, Tasks};
use async_trait::async_trait;
use contract::{EventBody, Mode, Price, RunId};
use futures::stream::BoxStream;
use rules::{
    attempt::{Exchange, Stop, Update},
    steering::Steer,
    supervision::{Capabilities, StartAnswer},
};
use serde_json::{Map, Value};
use std::sync::Arc;
use store::{
    Conn,
    agents::DefinedAgent,
    jobs::LiveJob,
    queue::ClaimedRun,
    runs::{RunSpec, RuntimeId},
};

#[async_trait]
pub trait Runtime: Send + Sync {
    fn id(&self) -> RuntimeId;

    fn capabilities(&self) -> Capabilities;

    /// How many of its runs may be live at once across all processes. If this process cannot use
    /// the runtime, the error says why, and its runs wait in the queue.
    fn capacity(&self) -> std::result::Result<u32, &'static str>;

    /// Starts any background loops of its own.
    fn start(&self, _tasks: &Tasks) {}

    /// Why the run's agent cannot be started, if it cannot. By default it needs a file.
    fn refusal(&self, run: &ClaimedRun) -> Option<String> {
        run.defined.is_none().then(|| undefined_agent(&run.agent))
    }

    /// What to store with a new job, so that any process can find its conversation again.
    fn job_metadata(&self, _run: &RunSpec, _agent: Option<&DefinedAgent>) -> Map<String, Value> {
        Map::new()
    }

    /// Prepares to deal with one job, and sends nothing yet. Another process may have begun it.
    async fn open(&self, run: Arc<ClaimedRun>, job: Arc<LiveJob>) -> Result<Arc<dyn Attempt>>;

    /// Where a person can read a conversation in the runtime's own pages.
    fn conversation_url(&self, _mode: Mode, _conversation_id: &str) -> Option<String> {
        None
    }

    /// Whether a live agent can take a message without being stopped.
    fn can_steer(&self, _mode: Mode) -> bool {
        false
    }

    /// Fetches a file that one of its agents has made.
    async fn download(&self, _file_id: &str) -> Result<FileStream> {
        Err(Error::NotFound("file"))
    }

    /// Stores the operator's answer for a waiting run. Returns false if the run asks nothing.
    async fn take_answer(&self, _tx: &mut Conn, _run: &RunId, _answer: &str) -> Result<bool> {
        Ok(false)
    }
}

/// One process's connection to one job.
#[async_trait]
pub trait Attempt: Send + Sync {
    /// Sends the job's prompt. It must call `still_wanted` at the last moment, since a process that
    /// has lost the run must not start it.
    async fn start(&self, still_wanted: StillWanted<'_>) -> StartAnswer;

    /// The job's updates from where the stored transcript ends, up to and including
    /// [`Update::Ended`]. The stream outlasts dropped connections, with no gap and no repeat.
    fn follow(&self, from: Resume) -> BoxStream<'static, Update>;

    async fn stop(&self) -> Stop;

    /// Passes a message on to the agent. The updates report it once the agent has read it.
    async fn steer(&self, _steer: &Steer) {}

    /// The names of all the tools that the agent can reach, if they are known.
    async fn tools(&self) -> Option<Vec<String>> {
        None
    }

    /// The price of its tokens, where the runtime knows better than the operator's price list.
    fn price(&self) -> Option<Price> {
        None
    }

    /// The model that does the work, once that is known.
    fn model(&self) -> Option<String> {
        None
    }

    /// What to add to the job's metadata once the runtime has accepted the start.
    fn accepted_metadata(&self) -> Option<Value> {
        None
    }

    /// Whether the reply can only come over a request that this process has open.
    fn is_lost_if_left(&self) -> bool {
        false
    }

    /// Answers [`Update::Checkpoint`]: all that came before it is stored, and within the limits.
    fn proceed(&self) {}

    /// The transcript's note of an answer, for a runtime that does not write one itself.
    fn note_of_answer(&self, _answer: &str) -> Option<EventBody> {
        None
    }

    /// Says that a wait has ended, and gives the operator's answer if there is one.
    fn resume(&self, _answer: Option<String>) {}

    /// What was really sent and received, with secrets masked, if the runtime keeps that.
    fn exchange(&self) -> Option<Exchange> {
        None
    }

    /// Whether [`Self::close`] has anything to write.
    fn needs_closing(&self) -> bool {
        false
    }

    /// Runs in the transaction that ends the job, and again when a stray is seen to have stopped.
    async fn close(&self, _tx: &mut Conn) -> Result<()> {
        Ok(())
    }
}

pub type FileStream = BoxStream<'static, std::io::Result<Vec<u8>>>;

pub type StillWanted<'a> = &'a (dyn Fn() -> bool + Sync);

/// What is known of a job when a process begins to follow it.
pub struct Resume {
    /// False if the answer to the start was lost.
    pub accepted: bool,
    /// Another process made the start, and its request may still be on its way.
    pub inherited: bool,
    pub transcript: Vec<EventBody>,
}

pub fn undefined_agent(name: &str) -> String {
    format!("No file in force defines the agent {name}. Look on the Agents page.")
}
