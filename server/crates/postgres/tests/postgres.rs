//! Tests of the private Postgres, with real servers.

use axum::{Router, routing::get};
use flate2::{Compression, write::GzEncoder};
use nix::{
    sys::signal::{Signal, kill},
    unistd::{Pid, Uid},
};
use private_postgres::{InUse, Options, PrivatePostgres, archive_path, usual_folders};
use sha2::{Digest, Sha256};
use sqlx::{Connection, PgConnection};
use std::{
    fs::{self, Permissions},
    os::unix::{
        fs::{MetadataExt, PermissionsExt},
        process::CommandExt,
    },
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};
use tempfile::TempDir;
use tokio::net::TcpListener;
use url::Url;

fn folder(mode: u32) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(&folder, Permissions::from_mode(mode)).unwrap();
    folder
}

async fn ask(url: &str, sql: &'static str) -> sqlx::Result<Option<String>> {
    sqlx::query_scalar(sql).fetch_optional(&mut PgConnection::connect(url).await?).await
}

async fn failure(options: Options) -> String {
    format!("{:#}", PrivatePostgres::start(options).await.err().expect("it started"))
}

/// An archive laid out like the real ones, whose programs hand over to the installed Postgres.
fn archive() -> Vec<u8> {
    let installed = usual_folders().into_iter().find(|bin| bin.join("initdb").exists());
    let installed = installed.expect("this test needs Postgres to be installed");
    archive_of(|program| format!("exec '{}' \"$@\"", installed.join(program).display()))
}

fn archive_of(command: impl Fn(&str) -> String) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for program in ["initdb", "postgres", "pg_ctl"] {
        let script = format!("#!/bin/sh\n{}\n", command(program));
        let mut header = tar::Header::new_gnu();
        header.set_mode(0o755);
        header.set_size(script.len() as u64);
        let path = format!("postgresql-release/bin/{program}");
        archive.append_data(&mut header, path, script.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

async fn mirror(archive: Vec<u8>, checksum_of: &[u8]) -> Url {
    let checksum = format!("{}  archive.tar.gz\n", hex::encode(Sha256::digest(checksum_of)));
    let router = Router::new()
        .route(&archive_path(), get(archive))
        .route(&format!("{}.sha256", archive_path()), get(checksum));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url.parse().unwrap()
}

fn without_binaries(home: &Path, mirror: &Url) -> Options {
    Options { bin_folders: Vec::new(), mirror: mirror.clone(), ..Options::new(home) }
}

#[tokio::test]
async fn data_outlives_the_server_which_stops_when_dropped() {
    let parent = folder(0o755);
    // Too long for a socket's path, and with characters that a shell or a list would trip on.
    let home = parent.path().join("Anna's $HOME, på riktigt").join("x".repeat(100));
    let postgres = PrivatePostgres::start(Options::new(&home)).await.unwrap();
    let url = postgres.url().to_owned();
    ask(&url, "CREATE TABLE kept AS SELECT 'ÅSA'::text AS name").await.unwrap();
    drop(postgres);
    assert!(ask(&url, "SELECT ''").await.is_err());

    let postgres = PrivatePostgres::start(Options::new(&home)).await.unwrap();
    assert_eq!(ask(postgres.url(), "SELECT lower(name) FROM kept").await.unwrap().unwrap(), "åsa");
}

#[tokio::test]
async fn a_second_start_is_told_who_has_the_folder() {
    let home = folder(0o755);
    let first = PrivatePostgres::start(Options::new(home.path())).await.unwrap();
    let error = PrivatePostgres::start(Options::new(home.path())).await.err().unwrap();
    assert!(error.to_string().starts_with("another Forge is using"));
    assert_eq!(error.downcast::<InUse>().unwrap().url, first.url());
}

#[tokio::test]
async fn a_server_that_dies_is_started_again() {
    let home = folder(0o755);
    let postgres = PrivatePostgres::start(Options::new(home.path())).await.unwrap();
    let started = async || ask(postgres.url(), "SELECT pg_postmaster_start_time()::text").await;
    let first = started().await.unwrap();
    let pid_file = fs::read_to_string(home.path().join("postgres/data/postmaster.pid")).unwrap();
    kill(Pid::from_raw(pid_file.lines().next().unwrap().parse().unwrap()), Signal::SIGKILL)
        .unwrap();
    let is_back = async {
        while !started().await.is_ok_and(|time| time != first) {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), is_back).await.expect("it stayed down");
}

#[tokio::test]
async fn lock_files_left_by_a_crash_stop_no_start_and_harm_no_other_program() {
    let home = folder(0o755);
    drop(PrivatePostgres::start(Options::new(home.path())).await.unwrap());
    let (folder, mut other) = (home.path().join("postgres"), Command::new("cat"));
    // Postgres takes a process for its own only if it belongs to the same user.
    let owner = folder.metadata().unwrap().uid();
    let mut other = other.uid(owner).stdin(Stdio::piped()).spawn().unwrap();
    for content in [format!("{}\n{}\n", other.id(), folder.join("data").display()), String::new()] {
        for file in ["data/postmaster.pid", ".s.PGSQL.5432.lock"] {
            fs::write(folder.join(file), &content).unwrap();
        }
        let postgres = PrivatePostgres::start(Options::new(home.path())).await.unwrap();
        assert_eq!(ask(postgres.url(), "SELECT 'up'").await.unwrap().unwrap(), "up");
    }
    assert!(other.try_wait().unwrap().is_none());
    assert!(other.wait().unwrap().success());
}

#[tokio::test]
async fn with_none_installed_it_is_downloaded_once() {
    let home = folder(0o755);
    let good = mirror(archive(), &archive()).await;
    let postgres = PrivatePostgres::start(without_binaries(home.path(), &good)).await.unwrap();
    ask(postgres.url(), "CREATE TABLE kept AS SELECT 'yes'::text").await.unwrap();
    drop(postgres);

    let empty = good.join("nothing-here").unwrap();
    let postgres = PrivatePostgres::start(without_binaries(home.path(), &empty)).await.unwrap();
    assert_eq!(ask(postgres.url(), "TABLE kept").await.unwrap().unwrap(), "yes");
}

#[tokio::test]
async fn a_bad_download_leaves_nothing_and_says_how_to_install() {
    let home = folder(0o755);
    let damaged = mirror(archive()[..100].to_vec(), &archive()).await;
    for (mirror, cause) in [(damaged.join("gone").unwrap(), "404"), (damaged, "checksum")] {
        let message = failure(without_binaries(home.path(), &mirror)).await;
        assert!(message.contains(cause) && message.contains("apt install"), "{message}");
        let left: Vec<_> = fs::read_dir(&home).unwrap().map(|f| f.unwrap().file_name()).collect();
        assert_eq!(left, ["postgres.lock"]);
    }
}

#[tokio::test]
async fn data_of_another_version_names_that_version() {
    let home = folder(0o755);
    fs::create_dir_all(home.path().join("postgres/data")).unwrap();
    fs::write(home.path().join("postgres/data/PG_VERSION"), "99\n").unwrap();
    assert!(failure(Options::new(home.path())).await.contains("needs Postgres 99"));
}

#[tokio::test]
async fn a_closed_folder_serves_its_owner_and_is_explained_to_root() {
    let home = folder(0o700);
    if Uid::effective().is_root() {
        assert!(failure(Options::new(home.path())).await.contains("may not enter"));
    } else {
        PrivatePostgres::start(Options::new(home.path())).await.unwrap();
    }
}

#[tokio::test]
async fn a_missing_library_is_named_with_what_to_install() {
    let said = "error while loading shared libraries: libxml2.so.2: cannot open shared object file";
    let broken = archive_of(|program| format!("echo '{program}: {said}' >&2; exit 127"));
    let (home, mirror) = (folder(0o755), mirror(broken.clone(), &broken).await);
    let message = failure(without_binaries(home.path(), &mirror)).await;
    for part in [said, "libgssapi-krb5-2", "apt install postgresql", "FORGE_DB_URL"] {
        assert!(message.contains(part), "{message}");
    }
}
