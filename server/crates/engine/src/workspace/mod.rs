//! Keeps the database's copy of the workspace fresh. Pages and tools read only that copy.

mod changes;
mod mirror;

use crate::{Engine, Error, Result};
use ::workspace::Workspace;
use contract::WorkspaceState;
use rules::definitions::Config;
use std::time::Duration;
use store::{Conn, workspace};
use tokio::time::{Instant, sleep, timeout};

/// For a folder this only covers a change that the watcher missed.
const READ_EVERY: Duration = Duration::from_secs(60);
/// An editor's save, or a checkout, is many changes in a row.
const SETTLE: Duration = Duration::from_millis(250);
pub(crate) const NO_WORKSPACE: &str =
    "FORGE_WORKSPACE is not set. Set it to a folder or a git URL, then restart Forge.";

/// When this process's last reading began, and why it failed, if it did.
pub(crate) type LastReading = tokio::sync::Mutex<Option<(Instant, Option<String>)>>;

pub(crate) async fn config(conn: &mut Conn) -> store::Result<Config> {
    Ok(workspace::get(conn).await?.definitions.config())
}

impl Engine {
    pub async fn workspace_state(&self) -> Result<WorkspaceState> {
        let Some(source) = self.workspace.as_ref().map(Workspace::source) else {
            return Ok(WorkspaceState::default());
        };
        let row = workspace::get(&mut *self.db.conn().await?).await?;
        let warnings = row.definitions.problems().chain(row.state.warnings).collect();
        Ok(WorkspaceState { source: Some(source), warnings, ..row.state })
    }

    /// Once this has worked, the copy holds all that was pushed or saved before it was called.
    pub async fn refresh_workspace(&self) -> Result<()> {
        let (source, asked) = (self.source()?, Instant::now());
        let mut last = self.last_reading.lock().await;
        if let Some((_, problem)) = last.as_ref().filter(|(began, _)| *began >= asked) {
            return problem.clone().map_or(Ok(()), |problem| Err(Error::Outside(problem)));
        }
        let began = Instant::now();
        let problem = self.read_and_mirror(source).await?;
        if problem != last.as_ref().and_then(|(_, problem)| problem.clone()) {
            match &problem {
                Some(problem) => tracing::warn!("{problem}"),
                None => tracing::info!("The workspace can be read again"),
            }
        }
        *last = Some((began, problem.clone()));
        problem.map_or(Ok(()), |problem| Err(Error::Outside(problem)))
    }

    /// A reading is stored only if no other was meanwhile, or an older one could undo a newer.
    async fn read_and_mirror(&self, source: &Workspace) -> store::Result<Option<String>> {
        let asked_at = store::now(&mut *self.db.conn().await?).await?;
        loop {
            let mut conn = self.db.conn().await?;
            let (before, began) = (workspace::get(&mut conn).await?, store::now(&mut conn).await?);
            drop(conn);
            if before.state.read_at.is_some_and(|at| at >= asked_at) {
                return Ok(None);
            }
            let snapshot = match source.read().await.map_err(|error| error.to_string()) {
                Ok(snapshot) => mirror::digested(snapshot).await,
                Err(problem) => {
                    workspace::record_problem(&mut *self.db.conn().await?, &problem).await?;
                    return Ok(Some(problem));
                }
            };
            let mut tx = self.db.begin().await?;
            let row = workspace::lock(&mut tx).await?;
            if row.generation == before.generation {
                self.mirror(&mut tx, row, source.source(), snapshot, began).await?;
                return tx.commit().await.map(|()| None);
            }
        }
    }

    pub(crate) async fn follow_workspace(self, source: Workspace) {
        let mut watcher = None;
        loop {
            // Each time until it works: the folder may not be there yet.
            if !matches!(watcher, Some(Ok(_))) {
                let engine = self.clone();
                watcher = source.watch(Box::new(move || engine.bus.workspace.notify_one()));
            }
            let pause = match self.refresh_workspace().await {
                Ok(()) => READ_EVERY,
                Err(_) => {
                    watcher = None;
                    crate::SAFETY_POLL
                }
            };
            timeout(pause, self.bus.workspace.notified()).await.ok();
            sleep(SETTLE).await;
        }
    }

    pub(crate) fn source(&self) -> Result<&Workspace> {
        self.workspace.as_ref().ok_or_else(|| Error::Conflict(NO_WORKSPACE.to_owned()))
    }

    pub(crate) fn workspace_is_git(&self) -> bool {
        self.workspace.as_ref().is_some_and(Workspace::is_git)
    }
}
