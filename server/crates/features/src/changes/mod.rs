//! Shows what a run has changed, and undoes it.

mod revert;

use crate::{
    cursors::read_id_cursor,
    workspace::{WorkspaceMirror, net_changes},
};
use boxed_macro::boxed;
use contract::{
    ChangeKind, CommitSummary, Diff, FileChange, InboxId, InboxItem, InboxKind, RunChanges, RunId,
};
use kernel::{Kernel, Registry, Result, Runs};
use rules::{
    changes::{
        credit::Writer,
        diff::{self, Side},
        net::{NetChange, Texts},
        tool_edits::ToolEdit,
    },
    secrets::Mask,
};
use std::{collections::BTreeSet, path::Path, sync::Arc};
use store::{Conn, Db, changes, files};
use workspace::Workspace;

const FILES_IN_AN_ITEM: usize = 3;
/// A page ends early once its texts add up to this, so that it stays quick.
const BYTES_ON_A_PAGE: usize = 4 << 20;
const FILES_PER_READ: usize = 20;
const NO_TEXT: &str = "There is no diff: it is hidden, private, not text, or over 1 MiB.";

pub struct Changes {
    db: Db,
    runs: Arc<Runs>,
    registry: Arc<Registry>,
    workspace: Arc<WorkspaceMirror>,
}

#[boxed]
impl Changes {
    pub fn new(kernel: &Kernel, workspace: &Arc<WorkspaceMirror>) -> Arc<Self> {
        Arc::new(Self {
            db: kernel.db.clone(),
            runs: kernel.runs.clone(),
            registry: kernel.registry.clone(),
            workspace: workspace.clone(),
        })
    }

    /// Reads the workspace, unless that has been done since the run ended. If it cannot be read,
    /// what is on record has to do.
    pub async fn catch_up(&self, id: &RunId) -> Result<()> {
        let ended = self.runs.get(id).await?.completed_at;
        let read = store::workspace::get(&mut *self.db.conn().await?).await?.state.read_at;
        match ended {
            None => self.workspace.refresh_soon(),
            Some(_) if read < ended => _ = self.workspace.refresh().await,
            Some(_) => {}
        }
        Ok(())
    }

    /// Lists the changes of a run and of the runs under it, by path.
    pub async fn of_run(&self, id: &RunId, cursor: Option<&str>, limit: u32) -> Result<RunChanges> {
        let (skipped, conn) = (read_id_cursor(cursor)?.unwrap_or(0), &mut *self.db.conn().await?);
        let steps = changes::of_tree(conn, id).await?;
        let all = net_changes(conn, steps).await?;
        let page = Vec::from_iter(all.iter().skip(skipped).take(limit as usize).cloned());
        let items = self.describe(conn, &page, id).await?;
        let next = skipped.saturating_add(items.len());
        Ok(RunChanges {
            items,
            next_cursor: (next < all.len()).then(|| next.to_string()),
            total: all.len() as u32,
            standing: all.iter().filter(|it| !it.is_reverted()).count() as u32,
            commits: commits(&all, &self.registry.mask()),
            todos: changes::todos(conn, id).await?,
        })
    }

    /// Adds the diff to each open item that is about an edit, whether made or proposed.
    pub async fn add_diffs(&self, conn: &mut Conn, items: &mut [InboxItem]) -> Result<()> {
        for item in items.iter_mut().filter(|it| it.resolved_at.is_none()) {
            if let (InboxKind::Edit, Some(run)) = (item.kind, &item.run_id) {
                let all = changes_in_item(conn, &item.id, run).await?;
                item.changes =
                    self.describe(conn, &all[..all.len().min(FILES_IN_AN_ITEM)], run).await?;
                item.count = all.len() as u32;
            } else if let Some(call) = &mut item.call {
                let arguments = serde_json::from_str(&call.arguments).unwrap_or_default();
                let Some(edit) = ToolEdit::read(&arguments) else { continue };
                let file = files::get(conn, &self.path_in_workspace(edit.path)).await?;
                let text = file.map(|it| self.registry.mask().text(&it.text));
                call.edit = Some(edit.preview(text.as_deref()));
            }
        }
        Ok(())
    }

    /// Tools are given a path from the top of the workspace, or a whole one.
    fn path_in_workspace(&self, written: &str) -> String {
        let within = match self.workspace.source() {
            Ok(Workspace::Folder(folder)) => Path::new(written).strip_prefix(folder).ok(),
            _ => None,
        };
        let path = within.and_then(Path::to_str).unwrap_or(written);
        contract::text::storable(path.trim_start_matches("./").trim_start_matches('/'))
    }

    async fn describe(
        &self,
        conn: &mut Conn,
        all: &[NetChange],
        run: &RunId,
    ) -> Result<Vec<FileChange>> {
        let (mut texts, mut page) = (Texts::new(), Vec::new());
        for some in all.chunks(FILES_PER_READ) {
            let digests = Vec::from_iter(some.iter().flat_map(NetChange::digests));
            texts.extend(files::texts(conn, &digests).await?);
            page.extend_from_slice(some);
            if texts.values().map(String::len).sum::<usize>() > BYTES_ON_A_PAGE {
                break;
            }
        }
        let steps = page.iter().flat_map(NetChange::all_steps);
        let live = steps.filter(|it| it.writer != Writer::Run).flat_map(|it| &it.run_ids);
        let others = match Vec::from_iter(BTreeSet::from_iter(live.map(RunId::as_str))) {
            live if live.is_empty() => Vec::new(),
            live => changes::links(conn, &live, run).await?,
        };
        let mask = self.registry.mask();
        let describe = move |change: NetChange| {
            let was_live = |id| change.all_steps().any(|step| step.run_ids.contains(id));
            FileChange {
                old_path: change.renamed_from.as_ref().map(|old| old.path.clone()),
                change: change.kind(),
                diff: diff_of(&change, &texts, &mask),
                exact: change.all_steps().all(|step| step.writer == Writer::Run),
                other_runs: others.iter().filter(|other| was_live(&other.id)).cloned().collect(),
                commits: commits(std::slice::from_ref(&change), &mask),
                reverted: change.is_reverted(),
                path: change.path.clone(),
            }
        };
        Ok(tokio::task::spawn_blocking(move || page.into_iter().map(describe).collect()).await?)
    }
}

fn diff_of(change: &NetChange, texts: &Texts, mask: &Mask) -> Diff {
    let mut whole = Diff::default();
    let old_path = change.renamed_from.as_ref().map_or(&change.path, |old| &old.path);
    for stretch in change.shown().iter().filter(|it| it.before != it.after) {
        let text = |digest: &Option<String>| match digest {
            Some(digest) => texts.get(digest).map(|text| mask.text(text)),
            None => Some(String::new()),
        };
        let Some((old, new)) = text(&stretch.before).zip(text(&stretch.after)) else {
            whole.note = Some(NO_TEXT.to_owned());
            continue;
        };
        let Diff { unified, passages, note } = diff::compare(
            Side { path: stretch.before.as_ref().map(|_| old_path.as_str()), text: &old },
            Side { path: stretch.after.as_ref().map(|_| change.path.as_str()), text: &new },
        );
        whole.unified += &unified;
        whole.passages.extend(passages);
        whole.note = note.or(whole.note);
    }
    whole
}

/// Lists each commit once, oldest first.
fn commits(changes: &[NetChange], mask: &Mask) -> Vec<CommitSummary> {
    let steps = changes.iter().flat_map(NetChange::all_steps);
    let mut all = Vec::from_iter(steps.flat_map(|step| &step.commits));
    let mut seen = BTreeSet::new();
    all.retain(|commit| seen.insert(&commit.id));
    all.sort_by_key(|commit| commit.at);
    let masked =
        |it: &CommitSummary| CommitSummary { subject: mask.text(&it.subject), ..it.clone() };
    all.into_iter().map(masked).collect()
}

/// An item may ask about one end of a move. It takes in the other end too, or its revert would
/// delete the only copy.
async fn changes_in_item(conn: &mut Conn, item: &InboxId, run: &RunId) -> Result<Vec<NetChange>> {
    let steps = changes::of_item(conn, item).await?;
    let mut asked = net_changes(conn, steps).await?;
    if asked.iter().any(|it| matches!(it.kind(), ChangeKind::Added | ChangeKind::Deleted)) {
        let steps = changes::of_tree(conn, run).await?;
        for moved in
            net_changes(conn, steps).await?.into_iter().filter(|it| it.renamed_from.is_some())
        {
            let count = asked.len();
            asked.retain(|it| moved.parts().all(|end| end.path != it.path));
            asked.extend((asked.len() < count).then_some(moved));
        }
    }
    Ok(asked)
}
