//! The workspace as a folder or a git URL, and how either is read.

use crate::{
    Error, definitions,
    files::{Root, blocking},
    git::{Checkout, GitRemote},
    repository::Repository,
    scan::{self, Snapshot},
    survey::{self, LastReading, Survey},
};
use boxed_macro::boxed;
use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use std::{
    collections::HashSet,
    ffi::OsStr,
    path::{Path, PathBuf},
};

const SHORT_COMMIT_CHARS: usize = 7;
const MAX_SURVEYS: u32 = 10;

#[derive(Clone)]
pub enum Workspace {
    Folder(PathBuf),
    Git(GitRemote),
}

#[boxed]
impl Workspace {
    /// Returns the folder or the address, without credentials.
    pub fn source(&self) -> String {
        match self {
            Self::Folder(folder) => folder.display().to_string(),
            Self::Git(remote) => remote.display_url(),
        }
    }

    pub fn is_git(&self) -> bool {
        matches!(self, Self::Git(_))
    }

    /// Whether it is a folder that holds only hidden files, such as git's or an editor's.
    pub fn is_empty(&self) -> bool {
        let Self::Folder(folder) = self else { return false };
        let is_stray = |name: &OsStr| name.as_encoded_bytes().starts_with(b".") && name != ".forge";
        folder.read_dir().is_ok_and(|entries| entries.flatten().all(|it| is_stray(&it.file_name())))
    }

    /// Whether agents that change it make commits.
    pub fn has_commits(&self) -> bool {
        match self {
            Self::Folder(folder) => folder.join(".git").exists(),
            Self::Git(_) => true,
        }
    }

    pub async fn read(&self) -> Result<Snapshot, Error> {
        Ok(self.read_since(LastReading { is_first: true, ..LastReading::default() }).await?.0)
    }

    /// Reads the workspace, and finds what has changed in it.
    pub async fn read_since(&self, last: LastReading) -> Result<(Snapshot, Survey), Error> {
        let (root, checkout) = self.open().await?;
        let repository = match &checkout {
            Some(checkout) => Some(checkout.repository.clone()),
            None => Repository::local(root.path()).await,
        };
        // This is read first, so that the disk is at least as new as the commits.
        let head = match &repository {
            Some(repository) => repository.head().await,
            None => None,
        };
        let (since, is_first) = (last.head.clone(), last.is_first);
        let (mut found, mut survey) = blocking(move || scan_and_survey(&root, &last)).await?;
        found.warnings.extend(survey.warning.take());
        if let Some((repository, head)) = repository.zip(head) {
            if !is_first && since.as_ref() != Some(&head) {
                let log = repository.log(since.as_deref(), &head, &mut survey.texts).await;
                survey.commits = log.unwrap_or_default();
            }
            (survey.head, survey.user_email) = (Some(head), repository.user.map(|it| it.email));
        }
        if let Some(checkout) = &checkout {
            found.revision = survey.head.as_ref().map(|it| it[..SHORT_COMMIT_CHARS].to_owned());
            found.warnings.extend(checkout.left_out().await?);
        }
        Ok((found, survey))
    }

    /// Returns the file's current digest, or None if there is no such file.
    pub async fn digest(&self, path: String) -> Result<Option<String>, Error> {
        self.with_root(move |root| Ok(root.digest(&path))).await
    }

    /// Calls `work` with the files as they are now.
    pub async fn with_root<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Root) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (root, _checkout) = self.open().await?;
        blocking(move || work(&root)).await
    }

    /// Reads a file of at most `most` bytes. A remote is not pulled if the checkout already has the
    /// file with the digest `expected`, since a page may ask for many.
    pub async fn bytes(&self, path: &str, expected: String, most: u64) -> Result<Vec<u8>, Error> {
        let path = path.to_owned();
        let read = move |root: &Root| {
            root.read_at_most(&root.real_path(&path)?, most)
                .map_err(|error| Error::Invalid(format!("Forge cannot read {path}: {error}.")))
        };
        if let Self::Git(remote) = self {
            let (folder, read) = (remote.folder(), read.clone());
            let kept = blocking(move || read(&Root::open(&folder)?)).await.ok();
            if let Some(bytes) = kept.filter(|bytes| crate::files::digest(bytes) == expected) {
                return Ok(bytes);
            }
        }
        self.with_root(read).await
    }

    /// Returns the file as it was just before a commit, if the repository has it.
    pub async fn bytes_before(&self, commit: &str, path: &str) -> Option<Vec<u8>> {
        let (root, _checkout) = self.open().await.ok()?;
        let version = format!("{commit}^:{path}");
        Repository::at(root.path()).run(&["cat-file", "blob", &version], &[]).await.ok()
    }

    /// Whether it is a git URL whose branch is still at this commit. It fetches nothing.
    pub async fn remote_is_at(&self, commit: Option<&str>) -> bool {
        match (self, commit) {
            (Self::Git(remote), Some(commit)) => remote.is_at(commit).await,
            _ => false,
        }
    }

    /// Whether it is a git URL whose repository has no commit yet.
    pub async fn is_empty_remote(&self) -> Result<bool, Error> {
        Ok(self.open().await?.1.is_some_and(|checkout| checkout.is_empty))
    }

    /// Calls `on_change` when a file in a folder may have changed, until the result is dropped.
    pub fn watch(
        &self,
        on_change: Box<dyn Fn() + Send>,
    ) -> Option<notify::Result<RecommendedWatcher>> {
        let Self::Folder(folder) = self else { return None };
        Some(watch(folder, on_change))
    }

    /// Opens the workspace. With a git URL this pulls, and the checkout is locked for this caller
    /// until it is dropped.
    pub(crate) async fn open(&self) -> Result<(Root, Option<Checkout<'_>>), Error> {
        match self {
            Self::Folder(folder) => Ok((Root::open(folder)?, None)),
            Self::Git(remote) => {
                let checkout = remote.pull().await?;
                Ok((Root::open(&checkout.repository.folder)?, Some(checkout)))
            }
        }
    }
}

/// The survey decides who wrote a definition, and so whether it needs accepting. Both must
/// therefore see the same version. Definitions that keep changing are left for the next reading.
fn scan_and_survey(root: &Root, last: &LastReading) -> Result<(Snapshot, Survey), Error> {
    let mut found = scan::scan(root)?;
    let documents = found.projects.iter().flat_map(|project| &project.documents);
    let documents = HashSet::from_iter(documents.map(|it| it.document.path.clone()));
    let mut tries = 1;
    loop {
        let survey = survey::survey(root, last, &documents);
        let before = std::mem::replace(&mut found.definitions, definitions::read(root).ok());
        if before == found.definitions {
            return Ok((found, survey));
        } else if tries == MAX_SURVEYS {
            return Ok((Snapshot { definitions: None, ..found }, survey));
        }
        tries += 1;
    }
}

fn watch(folder: &Path, on_change: Box<dyn Fn() + Send>) -> notify::Result<RecommendedWatcher> {
    let handle = move |event: notify::Result<notify::Event>| {
        // Forge's own reading causes access events, which must not trigger another reading. Of
        // git's own files, only those that a commit moves are of interest.
        let is_noise = |event: notify::Event| {
            let has = |path: &PathBuf, name: &str| path.iter().any(|part| part == name);
            let in_git = |path: &PathBuf| has(path, ".git") && !has(path, "heads");
            event.kind.is_access() || (!event.paths.is_empty() && event.paths.iter().all(in_git))
        };
        if !event.is_ok_and(is_noise) {
            on_change();
        }
    };
    let mut watcher =
        RecommendedWatcher::new(handle, notify::Config::default().with_follow_symlinks(false))?;
    watcher.watch(folder, RecursiveMode::Recursive)?;
    Ok(watcher)
}
