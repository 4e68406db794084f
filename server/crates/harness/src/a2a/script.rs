//! How a test configures the simulated agent, and scripts what it does with a message.

use super::version::Version;
use axum::http::HeaderMap;
use serde::Deserialize;
use serde_json::Value;
use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub version: Version,
    pub streams: bool,
    pub has_card: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { version: Version::V1, streams: true, has_card: true }
    }
}

/// What the agent does next. After the last, its task is completed.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Move {
    /// One more piece of its artifact.
    Say(String),
    Data(Value),
    /// A status message while it works.
    Remark(String),
    Pause(Duration),
    /// Waits until the test opens the gate with this name.
    Gate(String),
    /// Asks this question, and then repeats the answer that it gets.
    Ask(String),
    /// Ends in this state, as 0.3 names it, with this message.
    End(String, String),
    /// Replies with a message and makes no task. Only a gate may come before it.
    Message(String),
    /// Never answers, as an agent that blocks until its work is done. It must be the only move.
    Hang,
    /// Answers with this HTTP error and makes no task. It must be the only move.
    Refuse {
        status: u16,
        headers: Vec<(String, String)>,
    },
}

/// A message that asked for a new task.
#[derive(Clone, Debug)]
pub struct Received {
    pub text: String,
    pub data: Value,
    pub headers: HeaderMap,
}
