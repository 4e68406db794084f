//! Finds Postgres programs that can open the data.

use crate::download;
use anyhow::{Context, Result, bail};
use std::{
    cmp::Reverse,
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};
use url::Url;

const OLDEST_MAJOR: u32 = 15;
/// Debian, Red Hat and Homebrew keep each version's programs out of `PATH`, under these.
const VERSIONED: [(&str, &str); 4] = [
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql-"),
    ("/opt/homebrew/opt", "postgresql"),
    ("/usr/local/opt", "postgresql"),
];
const HOW_TO_INSTALL: &str = "Install Postgres (`apt install postgresql`, or `brew install \
    postgresql@17`), or set FORGE_DB_URL to a server that is running";

/// What the downloaded build links to, by the names of Debian's packages.
const NEEDS_LIBRARIES: &str = "It needs the system's glibc, libssl3, libxml2, libgssapi-krb5-2, \
    liblz4-1, libzstd1, zlib1g and tzdata, as Debian 12 has them. Add those that are missing, \
    or use another Postgres";

pub fn usual_folders() -> Vec<PathBuf> {
    let mut versioned: Vec<PathBuf> = VERSIONED
        .iter()
        .flat_map(|(parent, prefix)| {
            let entries = fs::read_dir(parent).into_iter().flatten().flatten();
            entries.filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix))
        })
        .map(|entry| entry.path().join("bin"))
        .collect();
    versioned.sort_by_key(|folder| Reverse(folder.clone()));
    versioned.extend(env::var_os("PATH").iter().flat_map(env::split_paths));
    versioned
}

/// Returns a folder with suitable programs, and downloads them if none of `installed` has any.
/// `needed` is the major version that made the existing data: no other can open it.
pub async fn obtain(
    installed: &[PathBuf],
    mirror: &Url,
    home: &Path,
    needed: Option<u32>,
) -> Result<PathBuf> {
    let fits = |major: u32| needed.map_or(major >= OLDEST_MAJOR, |needed| major == needed);
    let downloaded = home.join(format!("postgres-{}", download::MAJOR));
    let mut folders = installed.iter().cloned().chain([downloaded.join("bin")]);
    if let Some(folder) = folders.find(|folder| major_version(folder).is_ok_and(fits)) {
        return Ok(folder.canonicalize()?);
    }
    if let Some(needed) = needed.filter(|needed| *needed != download::MAJOR) {
        bail!(
            "the data in {} needs Postgres {needed}, which is not installed. Install that \
             version, or name its bin folder in FORGE_POSTGRES_BIN.",
            home.display()
        );
    }
    if !downloaded.exists() {
        download::install(mirror, &downloaded)
            .await
            .with_context(|| format!("Postgres could not be downloaded. {HOW_TO_INSTALL}"))?;
    }
    major_version(&downloaded.join("bin")).with_context(|| {
        format!("the downloaded Postgres does not run here. {NEEDS_LIBRARIES}. {HOW_TO_INSTALL}")
    })?;
    Ok(downloaded.join("bin"))
}

fn major_version(folder: &Path) -> Result<u32> {
    let output = Command::new(folder.join("postgres")).arg("--version").output()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let major = text.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok());
    major.with_context(|| String::from_utf8_lossy(&output.stderr).trim().to_owned())
}
