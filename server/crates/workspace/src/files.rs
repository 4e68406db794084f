//! Every path into the workspace is resolved here, so that none leads out of it.

use crate::Error;
use digest_io::IoWrapper;
use sha2::{Digest, Sha256};
use std::{
    ffi::OsStr,
    fs::{self, File},
    io::{self, Read, Write},
    os::unix::fs::{MetadataExt, PermissionsExt, fchown},
    path::{Component, Path, PathBuf},
};

pub const MAX_FILE_BYTES: u64 = 1 << 20;

pub const MAX_PATH_BYTES: usize = 1_000;
const MAX_NAME_BYTES: usize = 255;

pub struct Root(PathBuf);

pub fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Returns the bytes as text, if they are UTF-8 with no NUL.
pub fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))
}

/// Hidden files hold credentials and other programs' settings, so Forge shows only those in
/// `.forge/`.
pub fn is_hidden(path: &str) -> bool {
    path.strip_prefix(".forge/").unwrap_or(path).split('/').any(|name| name.starts_with('.'))
}

/// Some file systems ignore letter case, and some a dot or a space at the end of a name.
fn is_git_folder(name: &OsStr) -> bool {
    name.to_string_lossy().trim_end_matches(['.', ' ']).eq_ignore_ascii_case(".git")
}

impl Root {
    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn open(folder: &Path) -> Result<Self, Error> {
        let opened = fs::read_dir(folder).and_then(|_| folder.canonicalize());
        opened.map(Self).map_err(|error| {
            let folder = folder.display();
            Error::Unavailable(format!(
                "Forge cannot read {folder}: {error}. Check FORGE_WORKSPACE."
            ))
        })
    }

    /// Resolves a path, and refuses one that leads outside. git's own folder counts as outside,
    /// since it can hold credentials.
    fn resolve(&self, path: &str) -> io::Result<PathBuf> {
        let written = self.0.join(path);
        let real = written.canonicalize().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound if written.is_symlink() => {
                io::Error::other("it is a link that leads nowhere")
            }
            io::ErrorKind::NotFound if path.contains(char::REPLACEMENT_CHARACTER) => {
                io::Error::other("its name is not UTF-8")
            }
            _ => error,
        })?;
        match real.strip_prefix(&self.0) {
            Ok(within) if !within.iter().any(is_git_folder) => Ok(real),
            _ => Err(io::Error::other("it leads outside the workspace")),
        }
    }

    /// Returns where a path really leads, relative to the workspace. Its last parts need not exist
    /// yet.
    pub fn locate(&self, path: &Path) -> io::Result<PathBuf> {
        let exists = |part: &&Path| self.0.join(part).symlink_metadata().is_ok();
        let existing = path.ancestors().find(exists).unwrap_or(Path::new(""));
        let real = self.resolve(&existing.to_string_lossy())?;
        let within = real.strip_prefix(&self.0).unwrap_or(&real);
        Ok(within.iter().chain(path.iter().skip(existing.iter().count())).collect())
    }

    /// Like [`Self::locate`], but for a path that someone has typed.
    pub fn real_path(&self, path: &str) -> Result<String, Error> {
        let is_plain = |part| match part {
            Component::Normal(name) => name.len() <= MAX_NAME_BYTES && !is_git_folder(name),
            _ => false,
        };
        let is_valid = (1..=MAX_PATH_BYTES).contains(&path.len())
            && !path.contains(char::is_control)
            && Path::new(path).components().all(is_plain);
        let real = self.locate(path.as_ref()).ok().filter(|_| is_valid);
        real.and_then(|it| it.into_os_string().into_string().ok()).ok_or_else(|| {
            let path = contract::text::shorten(path, 200);
            Error::BadPath(format!(
                "“{path}” is not a path inside the workspace, and outside .git."
            ))
        })
    }

    /// Reads a text file. Returns None if there is no such file.
    pub fn text(&self, path: &str) -> Result<Option<String>, Error> {
        match self.read(&self.real_path(path)?) {
            Ok(bytes) => as_text(&bytes).map(|text| Some(text.to_owned())).ok_or_else(|| {
                Error::Invalid(format!("{path} is not UTF-8 text. Save it as UTF-8 first."))
            }),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Error::Invalid(format!("Forge cannot read {path}: {error}."))),
        }
    }

    /// Lists the files at or under a path, in order. Hidden files and links are left out.
    pub fn files(&self, path: &Path) -> impl Iterator<Item = String> {
        self.files_except(path, |name| name.as_encoded_bytes().starts_with(b"."))
    }

    /// Like [`Self::files`], but with the hidden ones that are not git's own.
    pub(crate) fn all_files(&self, path: &Path) -> impl Iterator<Item = String> {
        self.files_except(path, is_git_folder)
    }

    fn files_except(
        &self,
        path: &Path,
        is_left_out: fn(&OsStr) -> bool,
    ) -> impl Iterator<Item = String> {
        let walk = walkdir::WalkDir::new(self.0.join(path)).sort_by_file_name().into_iter();
        let shown = walk.filter_entry(move |it| it.depth() == 0 || !is_left_out(it.file_name()));
        let files = shown.flatten().filter(|entry| entry.file_type().is_file());
        files
            .filter_map(|entry| Some(entry.path().strip_prefix(&self.0).ok()?.to_str()?.to_owned()))
    }

    /// Opens only a regular file, since a pipe or a device might never be read to its end.
    fn open_file(&self, path: &str) -> io::Result<File> {
        let real = self.resolve(path)?;
        if real.is_file() { File::open(real) } else { Err(io::Error::other("it is not a file")) }
    }

    pub fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        self.read_at_most(path, MAX_FILE_BYTES)
    }

    pub fn read_at_most(&self, path: &str, most: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open_file(path)?.take(most + 1).read_to_end(&mut bytes)?;
        match bytes.len() as u64 > most {
            true => Err(io::Error::other(format!("it is larger than {} MiB", most >> 20))),
            false => Ok(bytes),
        }
    }

    /// Returns the digest of a file of any size, or None if it cannot be read.
    pub fn digest(&self, path: &str) -> Option<String> {
        let mut hasher = IoWrapper(Sha256::new());
        io::copy(&mut self.open_file(path).ok()?, &mut hasher).ok()?;
        Some(hex::encode(hasher.0.finalize()))
    }

    /// Lists the names in a folder, in order, without the hidden ones.
    pub fn list(&self, path: &str) -> io::Result<Vec<String>> {
        self.names(path, |_| true)
    }

    /// Returns the path of a new folder, with the folders above it spelt as they are on the disk.
    /// Returns None if the name is taken, in any letter case.
    pub fn unused_folder(&self, names: [&str; 3]) -> Option<String> {
        let (mut path, mut exists) = (String::new(), false);
        for name in names {
            let present = self.list(&path).unwrap_or_default();
            let same = present.iter().find(|it| it.to_lowercase() == name.to_lowercase());
            exists = same.is_some();
            path = format!("{path}{}/", same.map_or(name, String::as_str));
        }
        (!exists).then(|| path.trim_end_matches('/').to_owned())
    }

    /// Lists the subfolders. Broken links are included, since each may be meant for a folder.
    pub fn folders(&self, path: &str) -> io::Result<Vec<String>> {
        self.names(path, |entry| entry.is_dir() || !entry.exists())
    }

    fn names(&self, path: &str, is_wanted: fn(&Path) -> bool) -> io::Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in fs::read_dir(self.resolve(path)?)? {
            let entry = entry?;
            if is_wanted(&entry.path()) {
                names.push(entry.file_name().to_string_lossy().into_owned());
            }
        }
        names.retain(|name| !name.starts_with('.'));
        names.sort();
        Ok(names)
    }

    /// Replaces or deletes a file atomically, so that no reader sees half of it, provided that it
    /// still has the digest `read`. `path` must be a real path.
    pub(crate) fn replace(
        &self,
        path: &str,
        read: Option<&str>,
        bytes: Option<&[u8]>,
    ) -> Result<(), Error> {
        let real = self.0.join(path);
        let write = || {
            let draft = bytes.map(|bytes| draft_beside(&real, bytes)).transpose()?;
            // This comes after the slow part, to leave another writer as little time as possible.
            if self.digest(path).as_deref() != read {
                return Ok(false);
            }
            match (draft, read) {
                (Some(draft), Some(_)) => drop(draft.persist(&real)?),
                (Some(draft), None) => drop(draft.persist_noclobber(&real)?),
                (None, _) => {
                    fs::remove_file(&real)?;
                    // An empty folder would still count as a project or a skill.
                    let mut folders = real.ancestors().skip(1).take_while(|it| *it != self.0);
                    folders.try_for_each(fs::remove_dir).ok();
                }
            }
            io::Result::Ok(true)
        };
        match write() {
            Ok(is_written) => is_written.then_some(()).ok_or(Error::Changed(path.to_owned())),
            Err(error) => Err(Error::Unavailable(format!("Forge cannot write {path}: {error}."))),
        }
    }

    pub(crate) fn move_folder(&self, from: &str, to: &str) -> Result<(), Error> {
        let target = self.0.join(to);
        let parent = target.parent().map_or(Ok(()), fs::create_dir_all);
        parent.and_then(|()| fs::rename(self.0.join(from), &target)).map_err(|error| {
            Error::Unavailable(format!("Forge cannot move {from} to {to}: {error}."))
        })
    }
}

/// Writes a hidden file beside `file`, with the same owner and permissions.
fn draft_beside(file: &Path, bytes: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    let folder = file.parent().unwrap_or(file);
    fs::create_dir_all(folder)?;
    let usual = fs::Permissions::from_mode(0o666);
    let mut draft = tempfile::Builder::new().permissions(usual).tempfile_in(folder)?;
    if let Ok(old) = fs::metadata(file) {
        draft.as_file().set_permissions(old.permissions())?;
        // Keeping the owner succeeds only for root, which is also the only user that needs it.
        fchown(&draft, Some(old.uid()), Some(old.gid())).ok();
    }
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    Ok(draft)
}

/// Whether the name has one of these endings, and is not a note about its folder such as a README.
pub fn is_kind(name: &str, endings: &[&str]) -> bool {
    let name = name.to_lowercase();
    let is_note =
        ["readme.", "index.", "agents.md", "claude.md"].iter().any(|it| name.starts_with(it));
    !is_note && endings.iter().any(|ending| name.ends_with(ending))
}

/// Returns a file's text, and a warning if it could not be read as it is.
pub fn text(read: io::Result<Vec<u8>>) -> (String, Option<String>) {
    let bytes = match read {
        Ok(bytes) => bytes,
        Err(error) => return (String::new(), Some(format!("Forge cannot read it: {error}."))),
    };
    let fault =
        as_text(&bytes).is_none().then(|| "It is not UTF-8 text. Save it as UTF-8.".to_owned());
    (contract::text::from_bytes(&bytes), fault)
}

/// Runs file I/O off the async runtime's threads.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| Error::Unavailable(error.to_string()))?
}
