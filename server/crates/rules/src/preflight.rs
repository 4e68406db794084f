//! What must be done for a fire's run when its turn comes, before any model is called.

use contract::{OnlyIf, Time};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Preflight {
    pub only_if: Option<OnlyIf>,
    /// It is set if an earlier run or an edit may still change what the prompt should say.
    pub refill: Option<Refill>,
}

/// What it takes to fill the prompt in again.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Refill {
    pub template: String,
    pub is_plan: bool,
    pub timezone: String,
    pub due: Time,
    pub payload: Option<String>,
}

/// How something stood when a pre-check looked at it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", tag = "kind")]
pub enum Seen {
    Page {
        url: String,
        digest: String,
    },
    /// `seq` is the number of the workspace's latest change, and `digest` sums up the matching
    /// files.
    Paths {
        globs: Vec<String>,
        seq: i64,
        digest: String,
    },
}
