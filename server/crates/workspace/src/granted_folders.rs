//! The workspace as an agent's file tools see it: only some folders, and nothing hidden in them.
//! Each message here is written for the model.

use crate::{
    Error, Workspace, documents,
    files::{MAX_FILE_BYTES, MAX_PATH_BYTES, Root},
    writing::Edit,
};
use boxed_macro::boxed;
use contract::text;
use rules::secrets::Mask;
use std::path::{Component, Path, PathBuf};

const MAX_FILES: usize = 20_000;
const LINE_CHARS: usize = 200;

#[derive(Clone)]
pub struct GrantedFolders {
    workspace: Workspace,
    folders: Vec<String>,
}

impl Workspace {
    pub fn restrict_to(&self, folders: Vec<String>) -> GrantedFolders {
        GrantedFolders { workspace: self.clone(), folders }
    }
}

#[boxed]
impl GrantedFolders {
    /// Lists the files under `path` in order, at any depth. With no path, lists those of all
    /// granted folders.
    pub async fn list(&self, path: Option<String>) -> Result<Vec<String>, Error> {
        self.with_root(move |granted, root| granted.files(root, path)).await
    }

    pub async fn read(&self, path: String) -> Result<String, Error> {
        self.with_root(move |granted, root| {
            let missing =
                || Error::Invalid(format!("There is no file {path}. Call list_files to find it."));
            text_of(root, &granted.locate(root, &path)?)?.ok_or_else(missing)
        })
        .await
    }

    /// Returns the first `max` lines that hold `sought` in any letter case, each as `path:number:
    /// line`.
    pub async fn search(
        &self,
        path: Option<String>,
        sought: String,
        (max, mask): (usize, Mask),
    ) -> Result<Vec<String>, Error> {
        self.with_root(move |granted, root| {
            let sought = sought.to_lowercase();
            let lines = |file: String| {
                // The text is masked first, so that a secret is neither cut in two nor guessed
                // letter by letter.
                let text =
                    mask.text(&text_of(root, Path::new(&file)).ok().flatten().unwrap_or_default());
                let found = (1..)
                    .zip(text.lines())
                    .filter(|(_, line)| line.to_lowercase().contains(&sought));
                let shown = |(number, line): (u32, &str)| {
                    format!("{file}:{number}: {}", text::shorten(line.trim(), LINE_CHARS))
                };
                Vec::from_iter(found.take(max).map(shown))
            };
            Ok(granted.files(root, path)?.into_iter().flat_map(lines).take(max).collect())
        })
        .await
    }

    /// Returns the edit that writes what `change` returns. That is given the file's text, if the
    /// file exists.
    pub fn edit(
        &self,
        root: &Root,
        path: &str,
        change: impl Fn(Option<&str>) -> Result<String, String>,
    ) -> Result<Vec<Edit>, Error> {
        let place = self.locate(root, path)?;
        let (file, old) = (place.to_string_lossy().into_owned(), text_of(root, &place)?);
        let new = change(old.as_deref()).map_err(Error::Invalid)?;
        let is_in_project =
            place.iter().nth(1).is_some_and(|part| part.eq_ignore_ascii_case("projects"));
        if old.as_ref() == Some(&new) {
            return Ok(Vec::new());
        } else if new.len() as u64 > MAX_FILE_BYTES {
            return Err(Error::Invalid("A file can be at most 1 MiB.".to_owned()));
        } else if is_in_project
            && documents::read(file.clone(), Ok(new.clone().into())).document.status.has_passed()
        {
            let why = "Only the operator passes a document. Write it with `status: review` or \
                `status: draft`.";
            return Err(Error::Invalid(why.to_owned()));
        }
        Ok(vec![Edit::text(&file, old.as_deref(), new)])
    }

    async fn with_root<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self, &Root) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let granted = self.clone();
        self.workspace.with_root(move |root| work(&granted, root)).await
    }

    /// A path above the granted folders, such as `.`, lists the granted folders under it.
    fn files(&self, root: &Root, path: Option<String>) -> Result<Vec<String>, Error> {
        let path = path.unwrap_or_default();
        let is_below = |folder: &&String| {
            normalize_path(folder)
                .zip(normalize_path(&path))
                .is_some_and(|(it, top)| it.starts_with(top))
        };
        let mut tops = Vec::from_iter(
            self.folders.iter().filter(is_below).flat_map(|it| self.locate(root, it)),
        );
        match self.locate(root, &path) {
            Err(refusal) if tops.is_empty() => return Err(refusal),
            place => tops.extend(place),
        }
        let mut files = Vec::from_iter(tops.iter().flat_map(|top| root.files(top)).take(MAX_FILES));
        files.sort();
        files.dedup();
        Ok(files)
    }

    /// Resolves a path, which must be granted both as it is written and where its links lead.
    fn locate(&self, root: &Root, path: &str) -> Result<PathBuf, Error> {
        let is_granted = |place: &PathBuf| {
            let is_hidden = place.iter().any(|part| part.as_encoded_bytes().starts_with(b"."));
            !is_hidden && is_in_folders(place, &self.folders)
        };
        let real =
            normalize_path(path).filter(is_granted).and_then(|written| root.locate(&written).ok());
        real.filter(is_granted).ok_or_else(|| {
            let yours =
                if self.folders.is_empty() { "none".to_owned() } else { self.folders.join(", ") };
            let path = text::shorten(path, LINE_CHARS);
            Error::Invalid(format!(
                "“{path}” is hidden, or outside your folders for this tool: {yours}."
            ))
        })
    }
}

pub fn is_in_folders(path: impl AsRef<Path>, folders: &[String]) -> bool {
    folders.iter().filter_map(|it| normalize_path(it)).any(|it| path.as_ref().starts_with(it))
}

/// Normalises a path. Models often begin one with `/` or `./`, and mean the top of the workspace.
fn normalize_path(path: &str) -> Option<PathBuf> {
    let parts = Path::new(path)
        .components()
        .filter(|it| !matches!(it, Component::RootDir | Component::CurDir));
    let is_valid = path.len() <= MAX_PATH_BYTES && !path.contains(char::is_control);
    parts
        .map(|part| matches!(part, Component::Normal(_)).then_some(part))
        .collect::<Option<_>>()
        .filter(|_| is_valid)
}

fn text_of(root: &Root, place: &Path) -> Result<Option<String>, Error> {
    root.text(&place.to_string_lossy())
}
