//! Keeps a run from being more successful than the runs that it started.

use super::{RunEnd, retries::failed};
use contract::{Breach, Reason, RunStatus, Time, text};
use serde::Deserialize;

const MISSING: &str = "Forge got no result from:";
const MOST_LISTED: usize = 20;

/// One call with which a run handed work on, or tried to.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HandedWork {
    /// It is None if the call was refused.
    pub status: Option<RunStatus>,
    pub confirmed: Option<bool>,
    pub ended_at: Option<Time>,
    /// The limit that ended it, if that limit also covers the run that handed it on.
    pub breach: Option<Breach>,
    /// The run that the call started, or the steps of its plan, or the refusal.
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Part {
    /// It is empty for a plan as a whole, and for a refused call that named nobody.
    pub agent: String,
    /// The first line of what was asked.
    pub task: String,
    pub status: Option<RunStatus>,
    pub message: Option<String>,
    pub began_at: Time,
}

impl HandedWork {
    pub fn refused(agent: String, task: String, why: String, at: Time) -> Self {
        let message = Some(why.trim_start_matches("Error: ").to_owned());
        let parts = vec![Part { agent, task, status: None, message, began_at: at }];
        Self { status: None, confirmed: None, ended_at: Some(at), breach: None, parts }
    }
}

/// Returns how a run ends that would have completed as `end`. `is_verified` says that something
/// other than its own word shows that the work is done.
pub fn judge(end: RunEnd, all: &[HandedWork], is_verified: bool) -> RunEnd {
    let mut missing = Vec::new();
    for work in all {
        // Work that was handed out side by side does not stand in for a part that failed.
        let is_made_good = |part: &Part| {
            let later =
                all.iter().flat_map(|it| &it.parts).filter(|it| Some(it.began_at) > work.ended_at);
            later.filter(|it| it.status == Some(RunStatus::Completed)).any(|it| {
                let is_same_task = text::headline(&it.task, 40) == text::headline(&part.task, 40);
                // A call that was refused has been put right if a later one to that agent went
                // through.
                let is_corrected =
                    part.status.is_none() && (part.agent.is_empty() || it.agent == part.agent);
                is_same_task || is_corrected
            })
        };
        missing.extend(work.parts.iter().filter(|it| !is_made_good(it)).filter_map(shortfall));
    }
    if missing.is_empty() {
        let are_confirmed = all.iter().all(|work| work.confirmed != Some(false));
        return RunEnd { confirmed: end.confirmed.map(|own| own && are_confirmed), ..end };
    }
    let more = missing.len().saturating_sub(MOST_LISTED);
    missing.truncate(MOST_LISTED);
    missing.extend((more > 0).then(|| format!("- {more} more.")));
    let list = format!("{MISSING}\n{}", missing.join("\n"));
    // The list also joins the output, since the agent may have left it out.
    let output = end.output.as_ref().map(|reply| format!("{reply}\n\n{list}"));
    if is_verified || all.iter().any(|work| work.status == Some(RunStatus::Completed)) {
        return RunEnd { confirmed: Some(false), message: Some(list), output, ..end };
    }
    if let Some(breach) = all.iter().find_map(|work| work.breach.clone()) {
        return RunEnd { output, ..RunEnd::over_limit(breach) };
    }
    let message = format!("None of the work that it delegated was done. {list}");
    RunEnd { output, ..failed(Reason::NotDone, message) }
}

fn shortfall(Part { agent, task, status, message, .. }: &Part) -> Option<String> {
    let message = message.as_deref().unwrap_or_default();
    let why = match status {
        // What a completed run lacked is passed up.
        Some(RunStatus::Completed) => {
            return Some(message.strip_prefix(MISSING)?.trim().to_owned());
        }
        Some(RunStatus::Aborted) => "It was aborted.".to_owned(),
        Some(_) => text::shorten(&text::one_line(message), 400),
        None => format!("It was refused. {}", text::headline(message, 300)),
    };
    let who = match (agent.is_empty(), status) {
        (false, _) => agent,
        (true, Some(_)) => "the plan",
        (true, None) => "a call that was to hand work on",
    };
    let what = text::non_blank(task).map(|it| format!(", for “{}”", text::headline(&it, 80)));
    Some(format!("- {who}{}. {why}", what.unwrap_or_default()))
}
