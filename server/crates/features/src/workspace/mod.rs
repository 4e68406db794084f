//! Keeps the database's copy of the workspace fresh. Pages and tools read only that copy.

mod agent_names;
mod mirror;
mod proposals;
mod tracking;
mod triggers;
mod writing;

pub(crate) use agent_names::unknown_agents;
pub(crate) use tracking::net_changes;

use crate::alerts::Alerts;
use ::workspace::{DigestCache, Identity, LastReading, Snapshot, Survey, Workspace, digest};
use async_trait::async_trait;
use boxed_macro::boxed;
use contract::{Time, WorkspaceState};
use kernel::{
    Error, Kernel, LiveAttempt, Loop, NextPass, Registry, Result, RunHooks, SAFETY_POLL, Wake,
};
use rules::{
    changes::net::Texts,
    definitions::{Config, PrivateFiles},
    supervision::{Capabilities, Conclusion},
};
use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::Duration,
};
use store::{
    Conn, Db,
    workspace::{self, WorkspaceRow},
};
use tokio::time::Instant;

/// The setting that says when the database was last restored from a backup.
pub(crate) const RESTORED_AT: &str = "restoredAt";

/// A git remote is fetched this often. For a folder this only covers a change that the watcher
/// missed.
const READ_EVERY: Duration = Duration::from_secs(60);
/// An editor's save or a checkout is many changes in a row, so a reading waits this long for the
/// rest.
const SETTLE: Duration = Duration::from_millis(250);
/// A remote is fetched after each run, so this also keeps a busy Forge from fetching all the time.
const REMOTE_SETTLE: Duration = Duration::from_secs(1);
const VANISHED_SETTLE: Duration = Duration::from_millis(1_500);
pub const NO_WORKSPACE: &str = "There is no workspace. The Projects page says how to get one, such \
    as by setting FORGE_WORKSPACE.";

pub async fn config(conn: &mut Conn) -> store::Result<Config> {
    Ok(workspace::get(conn).await?.definitions.config())
}

/// What the environment sets.
#[derive(Clone, Default)]
pub struct WorkspaceSettings {
    pub source: Option<Workspace>,
    /// With no source, the folder in which Forge may make a workspace.
    pub own_folder: Option<PathBuf>,
    /// The operator, as `FORGE_GIT_AUTHOR` names them.
    pub operator: Option<Identity>,
}

/// One reading of the workspace, before it is stored.
struct Reading {
    source: String,
    began: Time,
    last: LastReading,
    snapshot: Snapshot,
    survey: Survey,
    skill_digests: Vec<String>,
}

pub struct WorkspaceMirror {
    db: Db,
    alerts: Arc<Alerts>,
    registry: Arc<Registry>,
    settings: WorkspaceSettings,
    /// The workspace in Forge's own folder, once it exists.
    own: OnceLock<Workspace>,
    digests: DigestCache,
    /// When this process's last reading began, and why it failed, if it did.
    last_reading: tokio::sync::Mutex<Option<(Instant, Option<String>)>>,
    /// When this process last read every file, unless something has made that necessary again.
    read_in_full_at: parking_lot::Mutex<Option<Instant>>,
    /// A folder is watched for as long as this is kept.
    watcher: tokio::sync::Mutex<Option<Box<dyn Send>>>,
    wake: Wake,
}

#[boxed]
impl WorkspaceMirror {
    pub fn new(kernel: &Kernel, alerts: &Arc<Alerts>, settings: WorkspaceSettings) -> Arc<Self> {
        Arc::new(Self {
            db: kernel.db.clone(),
            alerts: alerts.clone(),
            registry: kernel.registry.clone(),
            read_in_full_at: Default::default(),
            settings,
            own: OnceLock::new(),
            digests: DigestCache::default(),
            last_reading: Default::default(),
            watcher: Default::default(),
            wake: Wake::default(),
        })
    }

    pub async fn state(&self) -> Result<WorkspaceState> {
        let Ok(source) = self.source().map(Workspace::source) else {
            let offered_folder =
                self.settings.own_folder.as_ref().map(|it| it.display().to_string());
            return Ok(WorkspaceState { offered_folder, ..WorkspaceState::default() });
        };
        let conn = &mut *self.db.conn().await?;
        let row = workspace::get(conn).await?;
        let unknown = unknown_agents(conn, &row.definitions).await?;
        let warnings =
            row.definitions.problems().chain(unknown).chain(row.state.warnings).collect();
        Ok(WorkspaceState { source: Some(source), warnings, ..row.state })
    }

    /// Reads the workspace now. Afterwards the copy holds all that was pushed or saved before the
    /// call.
    pub async fn refresh(&self) -> Result<()> {
        let (source, asked) = (self.source()?, Instant::now());
        let mut last = self.last_reading.lock().await;
        if let Some((_, problem)) = last.as_ref().filter(|(began, _)| *began >= asked) {
            return problem.clone().map_or(Ok(()), |problem| Err(Error::Outside(problem)));
        }
        let began = Instant::now();
        let outcome = self.read_and_mirror(source).await;
        if !matches!(outcome, Ok(None)) {
            self.expect_full_reading();
        }
        let problem = outcome?;
        if problem != last.as_ref().and_then(|(_, problem)| problem.clone()) {
            match &problem {
                Some(problem) => tracing::warn!("{problem}"),
                None => tracing::info!("The workspace can be read again"),
            }
        }
        *last = Some((began, problem.clone()));
        problem.map_or(Ok(()), |problem| Err(Error::Outside(problem)))
    }

    /// A reading is stored only if no other was stored meanwhile, or an older one could undo a
    /// newer.
    async fn read_and_mirror(&self, source: &Workspace) -> store::Result<Option<String>> {
        let asked_at = store::now(&mut *self.db.conn().await?).await?;
        let is_recent = self.read_in_full_at.lock().is_some_and(|at| at.elapsed() < READ_EVERY);
        loop {
            let mut conn = self.db.conn().await?;
            let (before, began) = (workspace::get(&mut conn).await?, store::now(&mut conn).await?);
            let clock_offset = began - chrono::Utc::now();
            drop(conn);
            if is_recent && before.state.read_at.is_some_and(|at| at >= asked_at) {
                return Ok(None);
            }
            let is_first = before.followed != Some(source.source());
            if is_recent
                && !is_first
                && source.remote_is_at(before.head.as_deref()).await
                && workspace::confirm_reading(&mut *self.db.conn().await?, before.generation, began)
                    .await?
            {
                return Ok(None);
            }

            let files = if is_first {
                Default::default()
            } else {
                store::files::digests(&mut *self.db.conn().await?).await?
            };
            *self.read_in_full_at.lock() = Some(Instant::now());
            let (head, cache) = (before.head.clone(), self.digests.clone());
            let last_began = before.state.read_at.unwrap_or(began) - clock_offset;
            let last =
                LastReading { files: Arc::new(files), began: last_began, head, is_first, cache };
            let (snapshot, mut survey) = match self.read_settled(source, &before, &last).await? {
                Ok(read) => read,
                Err(problem) => {
                    workspace::record_problem(&mut *self.db.conn().await?, &problem).await?;
                    return Ok(Some(problem));
                }
            };
            survey.on_disk.values_mut().for_each(|file| file.changed_at += clock_offset);
            let private = before.definitions.private_files(snapshot.definitions.as_ref());
            let texts = std::mem::take(&mut survey.texts);
            self.save_texts(texts, &private, survey.versions()).await?;
            let (snapshot, skill_digests) = with_digests(snapshot).await;
            let reading =
                Reading { source: source.source(), began, last, snapshot, survey, skill_digests };
            let mut tx = self.db.begin().await?;
            let row = workspace::lock(&mut tx).await?;
            if row.generation == before.generation {
                self.mirror(&mut tx, row, reading).await?;
                tx.commit().await?;
                return Ok(None);
            }
        }
    }

    /// Reads the workspace. A folder is empty or half there while it is being cloned again, so a
    /// reading in which something has vanished counts only if the next one agrees.
    async fn read_settled(
        &self,
        source: &Workspace,
        before: &WorkspaceRow,
        since: &LastReading,
    ) -> store::Result<std::result::Result<(Snapshot, Survey), String>> {
        let known = store::mirror::count_files(&mut *self.db.conn().await?).await?
            + before.definitions.file_count();
        let mut last = known;
        loop {
            let (snapshot, survey) = match source.read_since(since.clone()).await {
                Ok(read) => read,
                Err(error) => return Ok(Err(error.to_string())),
            };
            match snapshot.file_count() {
                0 if known > 0
                    && (source.is_empty() || (source.is_git() && survey.head.is_none())) =>
                {
                    return Ok(Err(format!(
                        "The workspace {} is empty. Forge keeps its last copy.",
                        source.source()
                    )));
                }
                found if source.is_git() || found >= known || found == last => {
                    return Ok(Ok((snapshot, survey)));
                }
                found => last = found,
            }
            tokio::time::sleep(VANISHED_SETTLE).await;
        }
    }

    pub fn start(self: &Arc<Self>, kernel: &Kernel) {
        let settle = if self.is_git() { REMOTE_SETTLE } else { SETTLE };
        let how = Loop::named("workspace").woken_by(self.wake.clone()).debounced(settle);
        kernel.tasks.repeat(how, self, Self::pass);
    }

    /// A workspace that cannot be read shows its problem on the pages, and does not fail the pass.
    async fn pass(self: Arc<Self>) -> Result<NextPass> {
        let Ok(source) = self.source() else { return Ok(None) };
        let mut watcher = self.watcher.lock().await;
        // The folder may not be there yet, so this is tried each time until it works.
        if watcher.is_none() {
            let wake = self.wake.clone();
            let watching = source.watch(Box::new(move || wake.notify_one()));
            *watcher = watching.and_then(|it| it.ok()).map(|it| Box::new(it) as Box<dyn Send>);
        }
        match self.refresh().await {
            Ok(()) => Ok(Some(READ_EVERY)),
            Err(Error::Outside(_)) => {
                *watcher = None;
                Ok(Some(SAFETY_POLL))
            }
            Err(error) => Err(error),
        }
    }

    /// Has the next reading take in every file, because the same files now mean something else.
    pub(crate) fn expect_full_reading(&self) {
        *self.read_in_full_at.lock() = None;
    }

    pub(crate) async fn private_files(&self) -> store::Result<PrivateFiles> {
        Ok(workspace::get(&mut *self.db.conn().await?).await?.definitions.private_files(None))
    }

    /// Keeps versions of files, which `versions` lists by path and digest. One that holds a secret
    /// or is private is not kept, so it gets no diff.
    pub(crate) async fn save_texts(
        &self,
        mut texts: Texts,
        private: &PrivateFiles,
        versions: Vec<(&str, &str)>,
    ) -> store::Result<()> {
        for (_, digest) in versions.into_iter().filter(|(path, _)| private.contains(path)) {
            texts.remove(digest);
        }
        let mask = self.registry.mask();
        texts.retain(|_, text| mask.text(text) == *text);
        store::files::save_texts(&mut *self.db.conn().await?, &texts).await
    }

    /// Has the workspace read again in the background.
    pub fn refresh_soon(&self) {
        self.wake.notify_one();
    }

    pub fn source(&self) -> Result<&Workspace> {
        let own = || {
            let folder = self.settings.own_folder.as_ref()?;
            self.own.get().or_else(|| {
                folder.is_dir().then(|| self.own.get_or_init(|| Workspace::Folder(folder.clone())))
            })
        };
        self.settings.source.as_ref().or_else(own).ok_or_else(|| Error::conflict(NO_WORKSPACE))
    }

    pub fn is_git(&self) -> bool {
        self.settings.source.as_ref().is_some_and(Workspace::is_git)
    }
}

#[async_trait]
impl RunHooks for WorkspaceMirror {
    fn asks_for_trailer(&self, runtime: &Capabilities) -> bool {
        !runtime.pushes_writes
            && !runtime.takes_data
            && self.settings.source.as_ref().is_some_and(Workspace::has_commits)
    }

    /// A folder is watched, but nothing else says that an agent has pushed.
    async fn before_end(&self, _: &LiveAttempt, _: &Conclusion) {
        if self.is_git() {
            self.refresh_soon();
        }
    }
}

/// Works out the digest of each skill beforehand, since thousands would take too long inside a
/// transaction.
async fn with_digests(snapshot: Snapshot) -> (Snapshot, Vec<String>) {
    let work = move || {
        let of = |skill| digest(serde_json::json!(skill).to_string().as_bytes());
        let digests = snapshot.skills.iter().map(of).collect();
        (snapshot, digests)
    };
    tokio::task::spawn_blocking(work).await.expect("hashing does not panic")
}
