//! Splits the difference between two readings of the workspace into the steps that made it.
//!
//! Commits, and the writes that Forge has announced, each explain a step. Whatever they leave
//! unexplained is a step of its own, so the steps of a file always lead to what is on the disk.

use contract::{CommitSummary, RunId, Time};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap, HashSet};

pub const TRAILER: &str = "Forge-Run";
/// A version in a commit that was too large to read has this in place of a digest, and then git's
/// id.
pub const UNREAD: &str = "unread ";

/// One file going from one digest to another. None means that there is no such file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Transition {
    pub path: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Commit {
    pub summary: CommitSummary,
    pub email: String,
    /// The runs that its message names.
    pub runs: Vec<RunId>,
    pub files: Vec<Transition>,
}

/// A write that Forge has recorded before making it.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AnnouncedWrite {
    pub id: String,
    #[serde(flatten)]
    pub transition: Transition,
    /// None if the write is the operator's.
    pub run_id: Option<RunId>,
    pub is_revert: bool,
    pub created_at: Time,
    pub written_at: Option<Time>,
}

/// How a file that differs from the last reading stands now.
#[derive(Clone, Debug, PartialEq)]
pub struct FileOnDisk {
    pub digest: Option<String>,
    pub changed_at: Time,
    /// It is older than the last reading, which did not follow it.
    pub was_there: bool,
}

pub struct Evidence<'a> {
    /// Each file's digest at the last reading.
    pub known: &'a HashMap<String, String>,
    pub on_disk: &'a BTreeMap<String, FileOnDisk>,
    /// The committed files whose latest change on record is their deletion.
    pub deleted: &'a HashSet<String>,
    /// Both of these are oldest first.
    pub commits: &'a [Commit],
    pub announced: &'a [AnnouncedWrite],
    /// When the last reading began, and when this one did.
    pub span: (Time, Time),
    /// The disk is a checkout of a remote, so its times only say when Forge fetched.
    pub is_remote: bool,
}

#[derive(Clone, Debug)]
pub struct Step<'a> {
    pub transition: Transition,
    /// The earliest and the latest time at which it may have happened.
    pub during: (Time, Time),
    pub commits: Vec<&'a Commit>,
    pub announced: Option<&'a AnnouncedWrite>,
    pub kind: StepKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StepKind {
    Plain,
    /// It reached a remote in a merge or a rewritten history, so its author is unknown.
    Pushed,
    /// It joins two branches that both changed the file, and most likely adds nothing of its own.
    Merge,
}

/// Finds the runs in lines such as `Forge-Run: run_…`, wherever they stand in the message.
pub fn runs_named_in(message: &str) -> Vec<RunId> {
    let (message, trailer) = (message.to_lowercase(), TRAILER.to_lowercase());
    let id_at_start = |rest: &str| {
        let mut words = rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        words.find(|word| !word.is_empty())?.parse().ok()
    };
    message.split(&trailer).skip(1).filter_map(id_at_start).collect()
}

impl Transition {
    /// Its path with each of its digests.
    pub fn versions(&self) -> impl Iterator<Item = (&str, &str)> {
        [&self.before, &self.after]
            .into_iter()
            .flatten()
            .map(|it| (self.path.as_str(), it.as_str()))
    }

    fn is_read(&self) -> bool {
        [&self.before, &self.after].into_iter().flatten().all(|it| !it.starts_with(UNREAD))
    }
}

impl<'a> Evidence<'a> {
    pub fn steps(&self) -> Vec<Step<'a>> {
        let mut by_path = BTreeMap::<&str, (Vec<_>, Vec<_>)>::new();
        by_path.extend(self.on_disk.keys().map(|path| (path.as_str(), Default::default())));
        for commit in self.commits {
            for file in &commit.files {
                by_path.entry(&file.path).or_default().0.push((commit, file));
            }
        }
        for write in self.announced {
            by_path.entry(&write.transition.path).or_default().1.push(write);
        }
        let of_path = |(path, (commits, writes)): (&str, (Vec<_>, Vec<_>))| {
            self.steps_of(path, &commits, &writes)
        };
        by_path.into_iter().flat_map(of_path).collect()
    }

    fn steps_of(
        &self,
        path: &str,
        commits: &[(&'a Commit, &'a Transition)],
        writes: &[&'a AnnouncedWrite],
    ) -> Vec<Step<'a>> {
        let committed = Vec::from_iter(commits.iter().map(|it| self.committed_step(*it, writes)));
        let known = self.known.get(path).cloned();
        let on_disk = self.on_disk.get(path).filter(|file| !file.was_there);
        if known.is_none() && on_disk.is_none() {
            // Forge does not follow the file on the disk, as it does not a hidden or ignored one.
            // A file that was written during this reading may be one that the next finds.
            let is_past = |it: &AnnouncedWrite| it.written_at.is_some_and(|at| at < self.span.1);
            let written = writes.iter().filter(|it| is_past(it) && commits.is_empty());
            // In a work tree, a deletion is on record before its commit is read.
            let is_on_record =
                |it: &Step| self.deleted.contains(path) && it.transition.before.is_some();
            let committed = committed.into_iter().skip_while(is_on_record);
            return written.map(|write| announced_step(write, commits)).chain(committed).collect();
        }
        let now = on_disk.map_or(known.clone(), |file| file.digest.clone());
        // In a work tree, a commit can begin before edits that are on record, or take others along.
        let is_forges =
            |file: &Transition| writes.iter().any(|it| it.transition.after == file.after);
        let is_whole = |it: &Step| {
            it.transition.is_read() && (it.announced.is_some() || !is_forges(&it.transition))
        };
        let are_exact = commits.first().is_some_and(|it| it.1.before == known)
            && committed.iter().all(is_whole);
        let (links, others) = match are_exact {
            true => (committed, Vec::new()),
            false => {
                let past = self.past_writes(writes, &known, &now).into_iter();
                let others = commits.iter().filter(|it| !is_forges(it.1)).map(|it| it.0).collect();
                (past.map(|write| announced_step(write, commits)).collect(), others)
            }
        };
        let unexplained = |before, after, during, kind| Step {
            transition: Transition { path: path.to_owned(), before, after },
            during,
            commits: others.clone(),
            announced: None,
            kind,
        };
        let mut kind =
            if self.is_remote && others.is_empty() { StepKind::Pushed } else { StepKind::Plain };
        let (mut steps, mut current) = (Vec::new(), known);
        for link in links {
            let before = link.transition.before.clone();
            if before != current && are_exact {
                kind = StepKind::Merge;
            } else if before != current {
                steps.push(unexplained(current, before, (self.span.0, link.during.0), kind));
            }
            current = link.transition.after.clone();
            steps.push(link);
        }
        if current != now {
            let at = on_disk.map_or(self.span.1, |file| file.changed_at.max(self.span.0));
            let from = if self.is_remote { self.span.0 } else { at };
            let from = others.iter().map(|it| it.summary.at).fold(from, Time::min);
            steps.push(unexplained(current, now, (from, at), kind));
        }
        steps
    }

    fn committed_step(
        &self,
        (commit, file): (&'a Commit, &Transition),
        writes: &[&'a AnnouncedWrite],
    ) -> Step<'a> {
        // Git keeps whole seconds.
        let at = commit.summary.at.min(self.span.1);
        Step {
            transition: file.clone(),
            during: (at, at + chrono::TimeDelta::seconds(1)),
            commits: vec![commit],
            announced: writes.iter().copied().rfind(|write| write.transition == *file),
            kind: StepKind::Plain,
        }
    }

    /// An announced write counts once it is known to have happened before the disk was read.
    fn past_writes(
        &self,
        all: &[&'a AnnouncedWrite],
        known: &Option<String>,
        now: &Option<String>,
    ) -> Vec<&'a AnnouncedWrite> {
        let is_past = |it: &&AnnouncedWrite| {
            (it.transition.after == *now && now != known)
                || it.written_at.is_some_and(|at| at < self.span.1)
        };
        let Some(last) = all.iter().rposition(is_past) else { return Vec::new() };
        let earlier = all[..last].iter().filter(|it| it.written_at.is_some());
        earlier.chain([&all[last]]).copied().collect()
    }
}

fn announced_step<'a>(
    write: &'a AnnouncedWrite,
    commits: &[(&'a Commit, &Transition)],
) -> Step<'a> {
    let own = commits.iter().filter(|(_, file)| file.after == write.transition.after);
    Step {
        transition: write.transition.clone(),
        during: (write.created_at, write.created_at),
        commits: own.map(|(commit, _)| *commit).collect(),
        announced: Some(write),
        kind: StepKind::Plain,
    }
}
