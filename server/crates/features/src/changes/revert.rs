//! Undoes a run's changes with a new write, and keeps whatever was changed after them.

use super::{Changes, changes_in_item};
use crate::workspace::net_changes;
use boxed_macro::boxed;
use contract::{InboxId, RunId, WriteResult, text};
use kernel::{Error, Result};
use rules::{
    audit::AuditEvent,
    changes::{merge::merge, net::NetChange},
};
use std::{collections::HashMap, sync::Arc};
use store::{changes, files};
use workspace::{Edit, Root, digest};

const CONFLICTS_NAMED: usize = 5;

/// The bytes of files' versions, by their digests.
type Versions = HashMap<String, Vec<u8>>;

#[boxed]
impl Changes {
    /// Reverts the changes of a run and of the runs under it, or only those to `paths`.
    pub async fn revert(&self, id: &RunId, paths: Option<&[String]>) -> Result<WriteResult> {
        let run = self.runs.get(id).await?;
        self.workspace.refresh().await?;
        let mut conn = self.db.conn().await?;
        let steps = changes::of_tree(&mut conn, id).await?;
        let mut chosen = net_changes(&mut conn, steps).await?;
        drop(conn);
        if let Some(paths) = paths {
            let is_at = |change: &NetChange, path| change.parts().any(|part| part.path == path);
            if let Some(other) =
                paths.iter().find(|path| !chosen.iter().any(|it| is_at(it, path.as_str())))
            {
                let other = text::shorten(other, 200);
                return Err(Error::invalid("paths", format!("This run has not changed {other}.")));
            }
            chosen.retain(|change| paths.iter().any(|path| is_at(change, path.as_str())));
        }
        self.undo(chosen, &run.id, &run.name).await
    }

    /// Reverts the changes that an inbox item asks about.
    pub async fn revert_item(&self, item: &InboxId, run: &RunId) -> Result<WriteResult> {
        let mut conn = self.db.conn().await?;
        let chosen = changes_in_item(&mut conn, item, run).await?;
        drop(conn);
        self.undo(chosen, run, &self.runs.get(run).await?.name).await
    }

    async fn undo(
        &self,
        mut chosen: Vec<NetChange>,
        run: &RunId,
        name: &str,
    ) -> Result<WriteResult> {
        chosen.retain(|change| !change.is_reverted());
        if chosen.is_empty() {
            return Err(Error::conflict("There is nothing left to revert."));
        }
        let (versions, chosen) = (self.versions(&chosen).await?, Arc::new(chosen));
        let what = match &chosen[..] {
            [only] => only.path.clone(),
            all => text::count(all.len() as u64, "file"),
        };
        let message =
            format!("Revert {what}\n\nThis undoes changes of {run} ({}).", text::one_line(name));
        let planned = chosen.clone();
        let plan = move |root: &Root| edits(root, &planned, &versions);
        let written =
            self.workspace.write_and_read(files::Announcer::Revert, message, plan).await?;
        let mut tx = self.db.begin().await?;
        let steps = chosen.iter().flat_map(NetChange::all_steps);
        changes::mark_reverted(&mut tx, &Vec::from_iter(steps.map(|it| it.id.as_str()))).await?;
        changes::resolve_settled(&mut tx, "You reverted it.").await?;
        let event = AuditEvent::new("run.revert").on_run(run).with(serde_json::json!(written));
        store::audit::commit(tx, &event).await?;
        Ok(written)
    }

    /// Forge keeps texts. The earlier version of any other file has to come from git.
    async fn versions(&self, chosen: &[NetChange]) -> Result<Versions> {
        let digests = Vec::from_iter(chosen.iter().flat_map(NetChange::digests));
        let texts = files::texts(&mut *self.db.conn().await?, &digests).await?;
        let mut versions = Versions::from_iter(texts.into_iter().map(|(key, it)| (key, it.into())));
        for step in chosen.iter().flat_map(NetChange::all_steps) {
            let lacks =
                step.transition.before.as_ref().is_some_and(|it| !versions.contains_key(it));
            if let Some(commit) = step.commits.first().filter(|_| lacks) {
                let source = self.workspace.source()?;
                let bytes = source.bytes_before(&commit.id, &step.transition.path).await;
                versions.extend(bytes.map(|bytes| (digest(&bytes), bytes)));
            }
        }
        Ok(versions)
    }
}

fn edits(
    root: &Root,
    chosen: &[NetChange],
    versions: &Versions,
) -> std::result::Result<Vec<Edit>, workspace::Error> {
    let (mut edits, mut conflicts) = (Vec::new(), Vec::new());
    for change in chosen {
        // A file that was only moved is its own earlier version.
        let moved = change.renamed_from.as_ref().and_then(|_| root.read(&change.path).ok());
        let moved = moved.map(|bytes| (digest(&bytes), bytes));
        let version = |wanted: &str| {
            versions.get(wanted).or(moved.as_ref().filter(|it| it.0 == wanted).map(|it| &it.1))
        };
        for part in change.parts() {
            // A write to a link would land in its target, which the run may never have touched.
            let target = root.real_path(&part.path)?;
            if target != part.path {
                let is_reverted_too = chosen.iter().any(|it| it.path == target);
                conflicts.extend(
                    (!is_reverted_too).then(|| format!("{} is a link to {target}.", part.path)),
                );
                continue;
            }
            match undone(root, part, &version) {
                Ok(edit) => edits.extend(edit),
                Err(why) => conflicts.push(format!("{} {why}.", part.path)),
            }
        }
    }
    if conflicts.is_empty() {
        return Ok(edits);
    }
    let more = conflicts.len().saturating_sub(CONFLICTS_NAMED) as u64;
    conflicts.truncate(CONFLICTS_NAMED);
    conflicts
        .extend((more > 0).then(|| format!("So it is with {}.", text::count(more, "more file"))));
    Err(workspace::Error::Invalid(format!("Nothing was reverted. {}", conflicts.join(" "))))
}

/// Takes the stretches back, the last one first. The error says why that cannot be done.
fn undone<'a>(
    root: &Root,
    change: &NetChange,
    version: &impl Fn(&str) -> Option<&'a Vec<u8>>,
) -> std::result::Result<Option<Edit>, &'static str> {
    const CONFLICT: &str = "has later edits that conflict";
    let read = root.digest(&change.path);
    let (mut current, mut bytes) = (read.clone(), root.read(&change.path).ok());
    for stretch in change.stretches.iter().rev() {
        if current == stretch.before {
            continue;
        }
        let before = stretch
            .before
            .as_deref()
            .map(|it| version(it).ok_or("has no earlier version on record"));
        let before = before.transpose()?;
        bytes = if current == stretch.after {
            before.cloned()
        } else {
            let after = stretch.after.as_deref().and_then(version);
            let [after, before, now] = [after, before, bytes.as_ref()]
                .map(|bytes| bytes.and_then(|it| str::from_utf8(it).ok()).ok_or(CONFLICT));
            Some(merge(after?, before?, now?).ok_or(CONFLICT)?.into_bytes())
        };
        current = bytes.as_deref().map(digest);
    }
    Ok((current != read).then(|| Edit::File { path: change.path.clone(), read, bytes }))
}
