//! The operator reads and writes the workspace's files.

mod creation;
mod rendering;

pub use creation::NewSkill;

use crate::workspace::{WorkspaceMirror, unknown_agents};
use boxed_macro::boxed;
use contract::{Diff, FieldProblem, WorkspaceFile, WriteResult};
use kernel::{Error, Kernel, Registry, Result};
use rules::{
    audit::AuditEvent,
    changes::{diff, merge},
    validation,
};
use std::sync::Arc;
use store::{Db, files};
use workspace::{Edit, MAX_FILE_BYTES, Root, check_file, digest, is_hidden};

const MAX_IMAGE_BYTES: u64 = 20 << 20;

pub struct WorkspaceFiles {
    db: Db,
    registry: Arc<Registry>,
    workspace: Arc<WorkspaceMirror>,
}

pub struct Saved {
    /// The file as it is now, which may hold someone else's edits too.
    pub file: WorkspaceFile,
    pub is_merged: bool,
    pub written: WriteResult,
}

#[boxed]
impl WorkspaceFiles {
    pub fn new(kernel: &Kernel, workspace: &Arc<WorkspaceMirror>) -> Arc<Self> {
        Arc::new(Self {
            db: kernel.db.clone(),
            registry: kernel.registry.clone(),
            workspace: workspace.clone(),
        })
    }

    /// Reads a file from the workspace itself, to be edited.
    pub async fn read(&self, path: &str) -> Result<WorkspaceFile> {
        let wanted = path.to_owned();
        let text = self.workspace.source()?.with_root(move |root| visible_text(root, &wanted));
        let text = text.await?.ok_or(Error::NotFound("file"))?;
        let private = self.workspace.private_files().await?;
        if private.contains(path) || self.registry.mask().text(&text) != text {
            let why =
                "holds a secret or private fields, so Forge does not open it. Edit it elsewhere.";
            return Err(Error::Conflict(format!("{path} {why}")));
        }
        // A save that finds the file changed needs this version to merge from.
        let digest = digest(text.as_bytes());
        self.workspace
            .save_texts([(digest.clone(), text.clone())].into(), &private, Vec::new())
            .await?;
        Ok(WorkspaceFile { path: path.to_owned(), text, digest })
    }

    /// Returns a text file as of the last reading, with any secret that has been set since masked.
    pub async fn last_read(&self, path: &str) -> Result<Option<WorkspaceFile>> {
        validation::line("path", "A path", path, 1_000).map_or(Ok(()), Err)?;
        let file = files::get(&mut *self.db.conn().await?, path).await?;
        Ok(file.map(|file| WorkspaceFile { text: self.registry.mask().text(&file.text), ..file }))
    }

    /// Returns the file and what has changed in it, if it no longer has the digest `read`. A file
    /// that is gone has an empty digest.
    pub async fn change_since(
        &self,
        path: &str,
        read: &str,
    ) -> Result<Option<(WorkspaceFile, Diff)>> {
        let now = match self.last_read(path).await? {
            // A reading does not follow a file that git ignores.
            None if !read.is_empty() => self.read(path).await.unwrap_or_default(),
            known => known.unwrap_or_default(),
        };
        if now.digest == read {
            return Ok(None);
        }
        let old = self
            .registry
            .mask()
            .text(&self.version(Some(read).filter(|it| !it.is_empty())).await?.unwrap_or_default());
        let diff = diff::of_file(path, &old, &now.text);
        Ok(Some((now, diff)))
    }

    /// Reads a file as a browser's field holds it, and brings the last reading up to it.
    pub async fn read_for_a_field(&self, path: &str) -> Result<WorkspaceFile> {
        let file = self.read(path).await?;
        if self.change_since(path, &file.digest).await?.is_some() {
            self.workspace.refresh().await?;
        }
        Ok(WorkspaceFile { text: merge::for_a_field(&file.text), ..file })
    }

    /// Returns an image's media type and bytes.
    pub async fn image(&self, path: &str) -> Result<(&'static str, Vec<u8>)> {
        validation::line("path", "A path", path, 1_000).map_or(Ok(()), Err)?;
        let known = files::digest(&mut *self.db.conn().await?, path).await?;
        let (kind, digest) =
            documents::image_type(path).zip(known).ok_or(Error::NotFound("image"))?;
        Ok((kind, self.workspace.source()?.bytes(path, digest, MAX_IMAGE_BYTES).await?))
    }

    /// Saves what was typed in a browser's field, which has lost the file's line breaks.
    pub async fn save_typed(&self, path: &str, typed: &str, read: Option<&str>) -> Result<Saved> {
        let text = merge::from_a_field(&self.version(read).await?.unwrap_or_default(), typed);
        self.save(path, text, read).await
    }

    /// Saves a file. `read` is the digest of the version that was edited, or None for a new file.
    /// Changes that were made since are merged in.
    pub async fn save(&self, path: &str, text: String, read: Option<&str>) -> Result<Saved> {
        if text.len() as u64 > MAX_FILE_BYTES || text.contains('\0') {
            return Err(Error::invalid("text", "A file has at most 1 MiB, and no NUL character."));
        }
        let base = self.version(read).await?;
        self.check(path, &text, base.as_deref()).await?;
        let (verb, result) = (
            if read.is_some() { "edit" } else { "add" },
            Arc::new(parking_lot::Mutex::new(String::new())),
        );
        let (wanted, typed, read, saved) =
            (path.to_owned(), text.clone(), read.map(str::to_owned), result.clone());
        let plan = move |root: &Root| {
            let current = visible_text(root, &wanted)?;
            let refuse = |why| workspace::Error::Invalid(format!("{wanted} {why}"));
            let new = match (&current, &base) {
                (Some(current), _) if *current == typed => typed.clone(),
                _ if current.as_ref().map(|it| digest(it.as_bytes())) == read => typed.clone(),
                (None, _) => return Err(refuse("has been deleted since you opened it.")),
                (Some(_), _) if read.is_none() => return Err(refuse("exists already.")),
                (Some(current), base) => {
                    let merged = base.as_ref().and_then(|base| merge::merge(base, &typed, current));
                    let problems = |text: &str| check_file(&wanted, text).problems.len();
                    merged.filter(|it| problems(it) <= problems(&typed)).ok_or_else(|| {
                        refuse("has changed since you opened it, and the edits cannot be merged.")
                    })?
                }
            };
            saved.lock().clone_from(&new);
            Ok(vec![Edit::text(&wanted, current.as_deref(), new)])
        };
        let written =
            self.workspace.write_as_operator(format!("docs: {verb} {path}"), plan).await?;
        if !written.paths.is_empty() {
            let event = AuditEvent::new("file.save").named(path).with(serde_json::json!(written));
            store::audit::record(&mut *self.db.conn().await?, &event).await?;
        }
        let now = std::mem::take(&mut *result.lock());
        let (is_merged, digest) = (now != text, digest(now.as_bytes()));
        let file =
            WorkspaceFile { path: path.to_owned(), text: self.registry.mask().text(&now), digest };
        Ok(Saved { file, is_merged, written })
    }

    async fn version(&self, digest: Option<&str>) -> Result<Option<String>> {
        let Some(digest) = digest else { return Ok(None) };
        validation::line("digest", "A digest", digest, 100).map_or(Ok(()), Err)?;
        Ok(files::text(&mut *self.db.conn().await?, digest).await?)
    }

    /// Refuses a file that Forge could not use. A document or a skill may keep the faults it had.
    async fn check(&self, path: &str, text: &str, base: Option<&str>) -> Result<()> {
        let workspace::CheckedFile { mut problems, definition, has_status } =
            check_file(path, text);
        let had = base.filter(|_| !path.starts_with(".forge/")).map(|it| check_file(path, it));
        if let Some(had) = had.filter(|had| problems.len() <= had.problems.len()) {
            // Without its status a document counts as a draft, and its project would go back a
            // phase.
            let why =
                "Its status is gone from the frontmatter. Put it back, or write status: draft.";
            let is_gone = had.has_status && !has_status;
            return if is_gone { Err(FieldProblem::new("text", why).into()) } else { Ok(()) };
        }
        if let Some((key, definition)) = definition {
            let conn = &mut *self.db.conn().await?;
            let old = store::workspace::get(conn).await?.definitions;
            let new = old.with_file(&key, definition);
            problems.extend(new.0.get(&key).and_then(|entry| entry.problem.clone()));
            let known = unknown_agents(conn, &old).await?;
            let place = |problem: &str| problem.split(": ").next().map(str::to_owned);
            let unknown = unknown_agents(conn, &new).await?.into_iter();
            problems.extend(unknown.filter(|it| known.iter().all(|was| place(was) != place(it))));
        }
        let problems = problems.join(" ").replace(&format!("{path}: "), "");
        if problems.is_empty() { Ok(()) } else { Err(FieldProblem::new("text", problems).into()) }
    }
}

fn visible_text(root: &Root, path: &str) -> std::result::Result<Option<String>, workspace::Error> {
    let real = root.real_path(path)?;
    if is_hidden(path) || is_hidden(&real) {
        return Err(workspace::Error::BadPath(format!(
            "{path} is hidden, so Forge does not open it."
        )));
    }
    root.text(path)
}
