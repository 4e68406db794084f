//! Which phase a document belongs to, where a project stands, and whether it may move on.

use crate::definitions::Phase;
use contract::{Document, DocumentStatus, Project, RunStatus};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role<'a> {
    Of(&'a Phase),
    /// It sets the earliest phase to consider.
    PhaseFile,
    Other,
}

/// The last word that names a phase decides: `Research_Plan.md` is a plan.
pub fn role<'a>(file_name: &str, project: &str, phases: &'a [Phase]) -> Role<'a> {
    let all = words(file_name.rsplit_once('.').map_or(file_name, |(stem, _)| stem));
    let own = all.strip_prefix(&words(project)[..]).filter(|rest| !rest.is_empty());
    let own = own.unwrap_or(&all);
    if own.last().is_some_and(|word| word == "phase") && !is_a_phase(own, phases) {
        return Role::PhaseFile;
    }
    let matches = phases.iter().flat_map(|phase| {
        phase.document_names().into_iter().filter_map(move |name| {
            let name = words(name.trim_end_matches(".md"));
            let start = own.windows(name.len().max(1)).rposition(|found| found == name)?;
            Some(((start + name.len(), name.len()), phase))
        })
    });
    matches.max_by_key(|(place, _)| *place).map_or(Role::Other, |(_, phase)| Role::Of(phase))
}

/// As in `Research_Phase.md`.
fn is_a_phase(own: &[String], phases: &[Phase]) -> bool {
    phases.iter().any(|phase| words(&phase.name) == own[..own.len() - 1])
}

/// In lower case and the singular. A change of case, or between letters and digits, parts two.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut last) = (String::new(), ' ');
    for c in name.chars() {
        if (last.is_lowercase() && c.is_uppercase()) || last.is_numeric() != c.is_numeric() {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c } else { ' ' });
        last = c;
    }
    let singular = |word: &str| word.strip_suffix('s').unwrap_or(word).to_owned();
    spaced.to_lowercase().split_whitespace().map(singular).collect()
}

/// The phase that a Phase file means: by its name, its document's name or its number from 1.
pub fn named(written: &str, phases: &[Phase]) -> Option<usize> {
    let by_number = written.parse::<usize>().ok().filter(|it| (1..=phases.len()).contains(it));
    let is_it = |phase: &Phase| phase.document_names().iter().any(|it| words(it) == words(written));
    phases.iter().position(is_it).or(by_number.map(|number| number - 1))
}

/// The first phase from `earliest` on that has not passed, or else the last, with its status.
/// No Phase file skips a phase in `begun` whose document waits: an agent could have written it.
pub fn position<'a>(
    phases: &'a [Phase],
    documents: &[Document],
    earliest: usize,
    begun: &[String],
) -> (&'a Phase, DocumentStatus) {
    let statuses = |phase: &'a Phase| {
        documents.iter().filter(|it| it.phase.as_ref() == Some(&phase.name)).map(|it| it.status)
    };
    let status = |phase| statuses(phase).min().unwrap_or_default();
    let waits = |phase: &'a Phase| {
        begun.contains(&phase.name) && statuses(phase).any(|it| it == DocumentStatus::Review)
    };
    let is_open = |(index, phase): &(usize, &'a Phase)| {
        !status(phase).has_passed() && (*index >= earliest || waits(phase))
    };
    let phase =
        phases.iter().enumerate().find(is_open).map_or(&phases[phases.len() - 1], |it| it.1);
    (phase, status(phase))
}

/// What is known of a document from the reading before.
pub struct Earlier<'a> {
    pub document: Option<&'a Document>,
    /// What the operator's approval makes of its file.
    pub approved_digest: Option<&'a str>,
    /// The phases whose runs may have written to its project since.
    pub at_work: &'a [String],
}

/// Puts a document back in review if a run, and not the operator, may have marked it as passed.
pub fn distrust(mut read: Document, earlier: Earlier) -> Document {
    let Earlier { document: old, approved_digest, at_work } = earlier;
    let had_passed = old.is_some_and(|old| old.status.has_passed());
    let is_own = read.phase.as_ref().is_some_and(|phase| at_work.contains(phase));
    let is_rewritten = is_own && old.is_none_or(|old| old.digest != read.digest);
    let is_suspect = old.is_some_and(|old| old.self_approved)
        || is_rewritten
        || (!at_work.is_empty() && !had_passed);
    if read.status.has_passed() && is_suspect && approved_digest != Some(&read.digest) {
        (read.status, read.self_approved) = (DocumentStatus::Review, true);
    }
    read
}

/// The phase that the Project Runner would start, or why there is none.
pub fn next_start<'a>(project: &Project, phases: &'a [Phase]) -> Result<&'a Phase, String> {
    let name = &project.phase;
    let in_review = project.documents_of(name).find(|it| it.status == DocumentStatus::Review);
    let earlier_run = project.runs.iter().find(|run| run.phase == *name);
    let index = phases.iter().position(|phase| phase.name == *name).unwrap_or(0);
    Err(if let Some(run) = project.open_run() {
        format!("Its {} run is {}.", run.phase, run.status)
    } else if project.status == DocumentStatus::Archived {
        "It is archived.".to_owned()
    } else if project.status.has_passed() {
        "Every phase has passed.".to_owned()
    } else if let Some(document) = in_review {
        format!("{} waits for your approval.", document.file_name())
    } else if let Some(run) = earlier_run {
        let ending = match run.status {
            RunStatus::Aborted => "was aborted",
            RunStatus::Completed => "completed, but its document is not ready for review",
            _ => "failed",
        };
        format!("It is held: its {name} run {ending}. Start the phase again to go on.")
    } else if index == 0 {
        format!("It begins once its {name} document is written and approved.")
    } else if phases[index].agent.is_none() {
        format!("forge.yaml names no agent for {name}.")
    } else if !project.opted_in {
        format!("It is ready for {name}, but is not opted in to the Project Runner.")
    } else {
        return Ok(&phases[index]);
    })
}
