//! Decides who made a change, and whether the operator should hear of it.

use super::steps::{Commit, Step, StepKind};
use crate::quoting::quote_name;
use chrono::TimeDelta;
use contract::{RunId, Time, text};
use serde::{Deserialize, Serialize};
use std::path::Path;

/// A file's clock is coarse, and is not the database's.
pub const CLOCK_SLACK: TimeDelta = TimeDelta::milliseconds(100);
/// A change is shown under at most this many runs that were live, the latest to begin first.
const MAX_SUSPECTS: usize = 100;
const PATHS_IN_AN_ALERT: usize = 5;

/// Who made a change. The later a variant, the less its change is trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Writer {
    /// The operator, through Forge.
    Operator,
    /// It came from outside while no run was live, and nothing says that it is not the operator's.
    PresumedOperator,
    /// It was committed under another name while no run was live.
    Other,
    /// It was committed under the operator's name while a run was live, which anyone could do.
    ClaimedOperator,
    /// It was made while these runs were live.
    Concurrent,
    Run,
}

impl Writer {
    pub fn is_operator(self) -> bool {
        self <= Self::PresumedOperator
    }

    pub fn may_be_a_run(self) -> bool {
        self >= Self::ClaimedOperator
    }
}

/// A run that was live during a reading's changes, or that a commit names.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Suspect {
    pub id: RunId,
    pub name: String,
    /// The folder of its project.
    pub folder: Option<String>,
    /// The run itself and the runs above it.
    pub lineage: Vec<RunId>,
    /// When each of its attempts began and ended.
    pub attempts: Vec<(Time, Option<Time>)>,
}

/// The email addresses under which the operator commits.
#[derive(Clone, Debug, Default)]
pub struct OperatorEmails {
    /// The one in `FORGE_GIT_AUTHOR`.
    pub stated: Option<String>,
    /// The one that a local repository is set up with. Agents that work in it use it too.
    pub of_repository: Option<String>,
}

impl Suspect {
    fn was_live(&self, (from, to): (Time, Time)) -> bool {
        let (from, to) = (from - CLOCK_SLACK, to + CLOCK_SLACK);
        self.attempts.iter().any(|(began, ended)| *began <= to && ended.is_none_or(|at| at >= from))
    }
}

impl OperatorEmails {
    fn includes(&self, email: &str) -> bool {
        [&self.stated, &self.of_repository]
            .into_iter()
            .flatten()
            .any(|it| it.eq_ignore_ascii_case(email))
    }

    /// The address that no agent commits under by default.
    fn own(&self) -> Option<String> {
        let is_shared =
            |it: &String| self.of_repository.as_ref().is_some_and(|of| of.eq_ignore_ascii_case(it));
        self.stated.clone().filter(|it| !is_shared(it))
    }
}

#[derive(Clone, Debug)]
pub struct Credit<'a> {
    pub writer: Writer,
    pub runs: Vec<&'a Suspect>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Concern {
    ApprovedDocument,
    OutsideProject,
}

pub fn credit<'a>(step: &Step, suspects: &'a [Suspect], operator: &OperatorEmails) -> Credit<'a> {
    let named = |ids: &[RunId]| Vec::from_iter(suspects.iter().filter(|it| ids.contains(&it.id)));
    match step.announced.map(|write| &write.run_id) {
        Some(None) => return Credit { writer: Writer::Operator, runs: Vec::new() },
        Some(Some(run)) => {
            return Credit { writer: Writer::Run, runs: named(std::slice::from_ref(run)) };
        }
        None if step.kind == StepKind::Merge => {
            return Credit { writer: Writer::Other, runs: Vec::new() };
        }
        None => {}
    }
    let signers = named(&Vec::from_iter(step.commits.iter().flat_map(|it| it.runs.clone())));
    let names_all = |commit: &&Commit| signers.iter().all(|run| commit.runs.contains(&run.id));
    if !signers.is_empty() && step.commits.iter().all(names_all) {
        return Credit { writer: Writer::Run, runs: signers };
    }

    let is_suspect = |run: &&Suspect| {
        run.was_live(step.during) || signers.iter().any(|signer| signer.id == run.id)
    };
    let runs = Vec::from_iter(suspects.iter().filter(is_suspect).take(MAX_SUSPECTS));
    let is_by = |email: &Option<String>| {
        let is_theirs =
            |it: &&Commit| email.as_ref().is_some_and(|e| it.email.eq_ignore_ascii_case(e));
        !step.commits.is_empty() && step.commits.iter().all(is_theirs)
    };
    let writer = match runs.is_empty() {
        false if signers.is_empty() && is_by(&operator.own()) => Writer::ClaimedOperator,
        false => return Credit { writer: Writer::Concurrent, runs },
        true if step.commits.is_empty() && step.kind == StepKind::Plain => Writer::PresumedOperator,
        true if is_by(&operator.stated) || is_by(&operator.of_repository) => {
            Writer::PresumedOperator
        }
        true => Writer::Other,
    };
    Credit { writer, runs: Vec::new() }
}

/// Credits a change anew once it is committed. `live` are the runs that it was shown under. Returns
/// None if the commit has only taken the change along. `is_all` says that it holds nothing but
/// uncommitted changes to the file, with this one among them.
pub fn credit_on_commit<'a>(
    commit: &Commit,
    is_all: bool,
    live: Credit<'a>,
    operator: &OperatorEmails,
) -> Option<Credit<'a>> {
    if live.writer == Writer::PresumedOperator {
        let writer = if operator.includes(&commit.email) { live.writer } else { Writer::Other };
        return is_all.then_some(Credit { writer, ..live });
    }
    let signers =
        Vec::from_iter(live.runs.iter().copied().filter(|it| commit.runs.contains(&it.id)));
    let is_claimed = operator.own().is_some_and(|it| commit.email.eq_ignore_ascii_case(&it));
    // A commit after the runs have ended may well be the operator storing what they left.
    let during = (commit.summary.at, commit.summary.at + TimeDelta::seconds(1));
    let is_timely = is_all && live.runs.iter().any(|run| run.was_live(during));
    match commit.runs.is_empty() {
        false => (!signers.is_empty()).then_some(Credit { writer: Writer::Run, runs: signers }),
        true if !is_timely => None,
        true if is_claimed && live.writer == Writer::Concurrent => {
            Some(Credit { writer: Writer::ClaimedOperator, runs: Vec::new() })
        }
        true => Some(live),
    }
}

impl Credit<'_> {
    /// A restored database lacks the runs since its backup, so nothing shows that none was live.
    pub fn among_unknown_runs(self) -> Self {
        match self.writer {
            Writer::PresumedOperator | Writer::Other => {
                Self { writer: Writer::ClaimedOperator, ..self }
            }
            _ => self,
        }
    }

    /// `had_passed` says that the file was an approved document.
    pub fn concern(&self, path: &str, had_passed: bool) -> Option<Concern> {
        let is_outside =
            |run: &&Suspect| run.folder.as_ref().is_some_and(|it| !Path::new(path).starts_with(it));
        match had_passed {
            _ if self.runs.is_empty() => None,
            true => Some(Concern::ApprovedDocument),
            false => self.runs.iter().all(is_outside).then_some(Concern::OutsideProject),
        }
    }

    /// Returns the title and the message of the inbox item about these files.
    pub fn describe(&self, concern: Concern, paths: &[&str]) -> (String, String) {
        let names = Vec::from_iter(self.runs.iter().map(|run| quote_name(&run.name)));
        let names = text::listed(&names, 3);
        let title = match (self.writer == Writer::Run, concern) {
            (true, Concern::ApprovedDocument) => format!("{names} changed an approved document"),
            (true, Concern::OutsideProject) => format!("{names} wrote outside its project"),
            (false, Concern::ApprovedDocument) => {
                format!("An approved document changed while {names} ran")
            }
            (false, Concern::OutsideProject) => {
                format!("A file outside the project changed while {names} ran")
            }
        };
        let paths = text::listed(paths, PATHS_IN_AN_ALERT);
        (title, format!("Look at {paths}. Revert the change, or keep it."))
    }
}
