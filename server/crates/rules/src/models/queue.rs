//! Decides which calls to one model server go next, so that a local server seldom swaps models.

use chrono::TimeDelta;
use contract::Time;
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};

/// The call that has waited longest lets this many go ahead of it, and then goes itself.
pub const MAX_PASSES: u32 = 8;
/// How long to wait before swapping models. An agent usually calls again this soon after a tool,
/// which is far quicker than swapping twice.
pub const LINGER: TimeDelta = TimeDelta::seconds(1);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ModelCall {
    pub id: String,
    pub process: String,
    pub run_id: String,
    pub lease_token: String,
    pub server: String,
    pub model: String,
    pub is_chat: bool,
    /// This field and `slots` are the server's settings at the time of the call.
    pub is_local: bool,
    pub slots: u32,
    pub passed_over: u32,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
}

impl ModelCall {
    pub fn is_waiting(&self) -> bool {
        self.started_at.is_none()
    }

    pub fn is_live(&self) -> bool {
        self.started_at.is_some() && self.ended_at.is_none()
    }
}

/// Returns the queues of all servers once `own` are the calls of `process`, and those that may
/// start have started. Also returns when to look again, if a call waits only for time to pass.
pub fn next_state(
    stored: &[ModelCall],
    process: &str,
    own: &[ModelCall],
    now: Time,
) -> (Vec<ModelCall>, Option<Time>) {
    let mut new = HashSet::<_>::from_iter(own.iter().map(|call| &call.id));
    let mut calls = stored.to_vec();
    calls.retain_mut(|call| {
        if call.process != process {
            return true;
        }
        let is_wanted = new.remove(&call.id);
        call.ended_at = if is_wanted { None } else { call.ended_at.or(Some(now)) };
        is_wanted || !call.is_waiting()
    });
    calls.extend(own.iter().filter(|call| new.contains(&call.id)).cloned());
    calls.sort_by(|one, other| one.server.cmp(&other.server));
    // Only a server's last call is kept once it has ended, since it shows which model is loaded.
    let mut last = HashMap::<String, (Option<Time>, String)>::new();
    for ModelCall { server, ended_at, id, .. } in calls.iter().filter(|it| it.ended_at.is_some()) {
        let latest = last.entry(server.clone()).or_default();
        *latest = (*ended_at, id.clone()).max(latest.clone());
    }
    calls.retain(|call| call.ended_at.is_none() || last[&call.server].1 == call.id);
    let per_server = calls.chunk_by_mut(|one, other| one.server == other.server);
    let due = per_server.filter_map(|calls| advance(calls, now)).min();
    (calls, due)
}

/// Starts the calls that may start. `queue` is in the order of arrival. Returns when to look again,
/// if a call waits only for time to pass.
pub fn advance(queue: &mut [ModelCall], now: Time) -> Option<Time> {
    let ModelCall { slots, is_local, .. } = *queue.iter().rfind(|call| call.is_waiting())?;
    while queue.iter().filter(|call| call.is_live()).count() < slots as usize {
        let oldest = queue.iter().position(ModelCall::is_waiting)?;
        let live = queue.iter().find(|call| call.is_live());
        let last = live.or(queue.iter().filter(|it| !it.is_waiting()).max_by_key(|it| it.ended_at));
        let swaps =
            |call: &ModelCall| is_local && last.is_some_and(|last| last.model != call.model);
        let is_overdue = queue[oldest].passed_over >= MAX_PASSES;
        let waiting = (oldest..queue.len()).filter(|index| queue[*index].is_waiting());
        let best = waiting.min_by_key(|index| (!queue[*index].is_chat, swaps(&queue[*index])))?;
        let next = if is_overdue { oldest } else { best };
        if swaps(&queue[next]) {
            // If the last call has not ended, the other model is still at work and nothing can
            // start.
            let quiet_at = last?.ended_at? + LINGER;
            if now < quiet_at && !is_overdue && !queue[next].is_chat {
                return Some(quiet_at);
            }
        }
        queue[oldest].passed_over += u32::from(next != oldest);
        queue[next].started_at = Some(now);
    }
    None
}
