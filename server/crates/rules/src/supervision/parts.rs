//! Keeps a run from being more successful than the runs that it started.

use super::{RunEnd, retries::failed};
use contract::{Breach, Reason, RunStatus, Time, text};
use serde::Deserialize;

const MISSING: &str = "Forge got no result from:";
const IN_DOUBT: &str = "Some work that it handed on gave no result. Later work was much like it, \
    but Forge cannot tell whether that made up for it.";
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
    /// All that was asked, up to some thousands of characters.
    pub request: String,
    pub status: Option<RunStatus>,
    pub message: Option<String>,
    pub began_at: Time,
}

impl HandedWork {
    pub fn refused(agent: String, request: String, why: String, at: Time) -> Self {
        let message = Some(why.trim_start_matches("Error: ").to_owned());
        let task = text::headline(&request, 200);
        let parts = vec![Part { agent, task, request, status: None, message, began_at: at }];
        Self { status: None, confirmed: None, ended_at: Some(at), breach: None, parts }
    }
}

/// How surely later work has made up for a part that gave no result.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum MadeGood {
    No,
    Perhaps,
    Surely,
}

impl Part {
    fn made_good_by(&self, later: &Part) -> MadeGood {
        let (is_refused, request) = (self.status.is_none(), self.request.trim());
        // A refused call has only its own words, to which a run's prompt adds a brief.
        let is_same_request = match is_refused {
            true => !request.is_empty() && later.request.contains(request),
            false => later.request.trim() == request,
        };
        let is_corrected = is_refused && (self.agent.is_empty() || later.agent == self.agent);
        match is_same_request {
            true => MadeGood::Surely,
            false if later.task == self.task || is_corrected => MadeGood::Perhaps,
            false => MadeGood::No,
        }
    }
}

/// Returns how a run ends that would have completed as `end`. `is_verified` says that something
/// other than its own word shows that the work is done.
pub fn judge(end: RunEnd, all: &[HandedWork], is_verified: bool) -> RunEnd {
    let (mut missing, mut is_in_doubt) = (Vec::new(), false);
    for work in all {
        for (part, lack) in work.parts.iter().filter_map(|it| Some((it, shortfall(it)?))) {
            // Work that was handed out side by side does not stand in for a part that failed.
            let later = all.iter().flat_map(|it| &it.parts).filter(|it| {
                Some(it.began_at) > work.ended_at && it.status == Some(RunStatus::Completed)
            });
            match later.map(|it| part.made_good_by(it)).max().unwrap_or(MadeGood::No) {
                MadeGood::No => missing.push(lack),
                MadeGood::Perhaps => is_in_doubt = true,
                MadeGood::Surely => {}
            }
        }
    }
    if missing.is_empty() && is_in_doubt {
        return RunEnd { confirmed: Some(false), message: Some(IN_DOUBT.to_owned()), ..end };
    } else if missing.is_empty() {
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
