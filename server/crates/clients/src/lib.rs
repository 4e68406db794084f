//! Clients for LibreChat, A2A agents, model servers and destinations. They speak the protocols, and
//! know nothing of Forge's database. The services' own shapes stay inside this crate.

pub mod a2a;
pub mod destinations;
pub mod json;
pub mod librechat;
pub mod model;
pub mod pages;
pub mod sse;
mod usage;

use async_trait::async_trait;
use contract::{EventBody, Mode, Time};
use rules::{
    attempt::{Stop, Update, Wait},
    remote_agents::{AvailableTools, RemoteAgent},
    secrets::Mask,
};
use std::{error::Error, time::Duration};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

const USER_AGENT: &str = concat!("Forge/", env!("CARGO_PKG_VERSION"));

/// Reads and writes the runtime's agents.
#[async_trait]
pub trait AgentRegistry: Send + Sync {
    async fn offered(&self) -> Result<AvailableTools, RegistryError>;

    /// Returns None if there is no such agent.
    async fn read(&self, id: &str) -> Result<Option<RemoteAgent>, RegistryError>;

    /// Returns the agents of this name that the account may edit, each with its id.
    async fn named(&self, name: &str) -> Result<Vec<(String, RemoteAgent)>, RegistryError>;

    /// Returns the new agent's id.
    async fn create(&self, agent: &RemoteAgent) -> Result<String, RegistryError>;

    async fn write(
        &self,
        id: &str,
        old: &RemoteAgent,
        new: &RemoteAgent,
    ) -> Result<(), RegistryError>;
}

#[derive(Debug, thiserror::Error)]
pub enum RegistryError {
    /// The service refused this one agent, and may still accept others.
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    ServiceError(#[from] ServiceError),
}

/// The ids of one prompt and its reply. Forge chooses and stores them before the start, so that
/// the turn can be found whatever happens next. Each is a UUID.
#[derive(Clone, Debug)]
pub struct TurnIds {
    pub conversation: String,
    pub turn: String,
}

pub struct Start<'a> {
    pub ids: &'a TurnIds,
    pub mode: Mode,
    /// The turn of the same conversation that this one continues.
    pub after_turn: Option<&'a str>,
    pub agent: &'a str,
    pub prompt: &'a str,
    /// This is called just before the request is sent, so that a process which has lost the run
    /// does not start it.
    pub still_wanted: &'a (dyn Fn() -> bool + Sync),
}

pub struct Follow {
    pub ids: TurnIds,
    pub mode: Mode,
    pub agent: String,
    /// The job waited for a person when this process took it over.
    pub was_paused: bool,
    /// This is cancelled once Forge is stopping the job.
    pub stop: CancellationToken,
    /// The follower keeps here what the conversation asks of a person, while it does.
    pub pending: watch::Sender<Option<librechat::PendingAction>>,
    /// This is false if the answer to the start was lost.
    pub accepted: bool,
    /// Another process made the start, and its request may still be on its way.
    pub inherited: bool,
    pub started_at: Time,
    /// The title that a new conversation should have.
    pub title: Option<String>,
    pub transcript: Vec<EventBody>,
    /// A secret may arrive in pieces, so the follower masks the text that it passes on.
    pub mask: Mask,
}

/// Why a runtime cannot be used just now. The message says how to fix it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ServiceError {
    /// The problem should go away by itself.
    #[error("{message}")]
    Transient { message: String, retry_after: Duration },
    /// The problem lasts until the operator changes something.
    #[error("{0}")]
    Permanent(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnosis {
    pub subject: String,
    pub result: Result<String, String>,
}

/// What a runtime shares with its counterparts in other processes, and keeps across restarts.
#[async_trait]
pub trait RuntimeStore: Send + Sync {
    /// Waits for the lock on the stored sign-in, then reads it.
    async fn lock_secret(&self) -> Result<Option<Vec<u8>>, ServiceError>;

    async fn unlock_secret(&self, new_value: Option<Vec<u8>>);

    /// Keeps every process from starting runs for a while.
    async fn hold_starts(&self, span: Duration, message: &str);

    /// Records that the service allows fewer conversations at once than were configured.
    async fn lower_capacity(&self, configured: u32, allowed: u32);
}

/// Returns the innermost cause. An HTTP client's outer error names the address, which may hold a
/// secret, and does not say what went wrong.
pub fn cause_of(error: &(dyn Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), cause_of)
}
