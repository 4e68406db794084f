//! The frames of the `/api/live` websocket.

use crate::{Event, Run, RunId, ThreadId, Time};
use serde::{Deserialize, Serialize};

pub const HEARTBEAT_SECONDS: u32 = 15;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum ServerFrame {
    /// The next events of the watched run.
    Events {
        #[serde(rename = "runId")]
        run: RunId,
        events: Vec<Event>,
    },
    /// The watched run, sent at first and whenever its state changes.
    Run {
        run: Box<Run>,
    },
    Page(PageFrame),
}

/// The frames that are not about the watched run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PageFrame {
    /// The text that one of the watched thread's runs has written so far. It replaces the last such
    /// frame of that run.
    Writing(PartialReply),
    /// Something that a list shows has changed.
    Changed(bool),
    Heartbeat(Heartbeat),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PartialReply {
    pub run_id: RunId,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Heartbeat {
    pub now: Time,
    pub build: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ClientFrame {
    /// Watch this run in place of the current one, or none.
    Watch(Option<Watch>),
    /// Watch all the runs of this thread in place of what is watched now.
    WatchThread(ThreadId),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Watch {
    pub run: RunId,
    /// The last event that the watcher has.
    pub after: u32,
}
