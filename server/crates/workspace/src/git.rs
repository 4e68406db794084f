//! Forge's own checkout of a remote. It holds nothing that the remote lacks: each use begins by
//! making it equal to the remote's branch. It runs the `git` program, which has the user's keys.

use crate::{Error, blocking, files::digest};
use base64::{Engine, prelude::BASE64_STANDARD};
use secrecy::{ExposeSecret, SecretString};
use std::{
    fs::{self, File},
    path::PathBuf,
    process::Stdio,
    time::Duration,
};
use tokio::{process::Command, time::timeout};
use url::Url;

pub const PUSH_TRIES: u32 = 3;
/// A first fetch of a large repository can take minutes. One that stalls ends much sooner.
const LONGEST_COMMAND: Duration = Duration::from_secs(600);
const OPTIONS: [&str; 7] = [
    "core.hooksPath=/dev/null",
    "core.autocrlf=false",
    "commit.gpgSign=false",
    "gc.autoDetach=false",
    "maintenance.autoDetach=false",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=30",
];

#[derive(Clone)]
pub struct Remote {
    pub url: SecretString,
    /// With none, the remote's default.
    pub branch: Option<String>,
    pub token: Option<SecretString>,
    /// A name and an email address.
    pub author: (String, String),
    /// Where checkouts are kept.
    pub home: PathBuf,
}

pub struct Checkout<'a> {
    remote: &'a Remote,
    pub folder: PathBuf,
    branch: String,
    /// Processes may share a data folder.
    _lock: File,
}

impl Remote {
    pub fn shown(&self) -> String {
        let written = self.url.expose_secret();
        let Ok(mut url) = Url::parse(written) else { return written.to_owned() };
        _ = url.set_password(None);
        if url.scheme().starts_with("http") {
            _ = url.set_username("");
        }
        url.into()
    }

    pub(crate) async fn pull(&self) -> Result<Checkout<'_>, Error> {
        let folder = self.home.join(&digest(self.shown().as_bytes())[..16]);
        let _lock = lock(folder.clone()).await?;
        let mut checkout = Checkout { remote: self, folder, branch: String::new(), _lock };
        checkout.git(&["init", "--quiet"]).await?;
        let url = self.url.expose_secret();
        checkout.branch = match &self.branch {
            Some(branch) => format!("refs/heads/{branch}"),
            None => {
                let listed = checkout.git(&["ls-remote", "--symref", "--", url, "HEAD"]).await?;
                let head = listed.strip_prefix("ref: ").and_then(|rest| rest.split('\t').next());
                let none =
                    "The repository has no default branch. Push one, or set FORGE_GIT_BRANCH.";
                head.ok_or(Error::Outside(none.to_owned()))?.to_owned()
            }
        };
        checkout.git(&["fetch", "--quiet", "--no-tags", "--", url, &checkout.branch]).await?;
        checkout.git(&["reset", "--quiet", "--hard", "FETCH_HEAD"]).await?;
        checkout.git(&["clean", "--quiet", "-ffdx"]).await?;
        Ok(checkout)
    }

    /// git would take it in the address, but would then show it to every user of the machine.
    fn authorization(&self) -> Option<String> {
        let pair = format!("x-access-token:{}", self.token.as_ref()?.expose_secret());
        Some(BASE64_STANDARD.encode(pair))
    }

    fn masked(&self, text: &str) -> String {
        let url =
            Url::parse(self.url.expose_secret()).ok().filter(|it| it.scheme().starts_with("http"));
        let in_url =
            url.iter().flat_map(|url| [url.password().unwrap_or(url.username()).to_owned()]);
        let token = self.token.iter().map(|token| token.expose_secret().to_owned());
        let secrets = in_url.chain(token).chain(self.authorization()).filter(|it| !it.is_empty());
        secrets.fold(text.to_owned(), |text, secret| text.replace(&secret, "[redacted]"))
    }
}

async fn lock(folder: PathBuf) -> Result<File, Error> {
    let take = move || {
        fs::create_dir_all(&folder)?;
        let lock = File::create(folder.with_extension("lock"))?;
        lock.lock()?;
        // A git that was killed leaves these behind, and refuses to work while they are there.
        for place in [".git", ".git/refs/heads"] {
            let entries = fs::read_dir(folder.join(place)).into_iter().flatten().flatten();
            let stale =
                entries.map(|it| it.path()).filter(|it| it.extension() == Some("lock".as_ref()));
            stale.into_iter().try_for_each(fs::remove_file)?;
        }
        Ok(lock)
    };
    let explain = |error: std::io::Error| {
        Error::Outside(format!("Forge cannot keep a checkout in FORGE_DATA_DIR: {error}."))
    };
    blocking(move || take().map_err(explain)).await
}

impl Checkout<'_> {
    pub async fn revision(&self) -> Result<String, Error> {
        self.git(&["rev-parse", "--short", "HEAD"]).await
    }

    pub async fn commit(&self, message: &str) -> Result<(), Error> {
        self.git(&["commit", "--quiet", "--all", "--message", message]).await.map(drop)
    }

    pub async fn push(&self) -> Result<(), Error> {
        let (url, target) = (self.remote.url.expose_secret(), format!("HEAD:{}", self.branch));
        self.git(&["push", "--quiet", "--", url, &target]).await.map(drop).map_err(|error| {
            Error::Outside(format!(
                "{error} The approval was not pushed, so the document still waits."
            ))
        })
    }

    async fn git(&self, arguments: &[&str]) -> Result<String, Error> {
        let (name, email) = &self.remote.author;
        let mut git = Command::new("git");
        git.current_dir(&self.folder).stdin(Stdio::null()).kill_on_drop(true);
        git.args(OPTIONS.iter().flat_map(|option| ["-c", option]));
        git.envs([
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_DIR", ".git"),
            ("GIT_WORK_TREE", "."),
            ("LC_ALL", "C"),
        ]);
        git.envs([("GIT_AUTHOR_NAME", name), ("GIT_COMMITTER_NAME", name)]);
        git.envs([("GIT_AUTHOR_EMAIL", email), ("GIT_COMMITTER_EMAIL", email)]);
        if let Some(credentials) = self.remote.authorization() {
            git.env("FORGE_GIT_HEADER", format!("Authorization: Basic {credentials}"));
            // A redirect would carry the header to wherever it leads.
            git.args([
                "--config-env=http.extraHeader=FORGE_GIT_HEADER",
                "-c",
                "http.followRedirects=false",
            ]);
        }
        let cause = match timeout(LONGEST_COMMAND, git.args(arguments).output()).await {
            Ok(Ok(output)) if output.status.success() => {
                return Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned());
            }
            Ok(Ok(output)) => String::from_utf8_lossy(&output.stderr).into_owned(),
            Ok(Err(error)) => format!("{error}; a git URL needs git installed"),
            Err(_) => "it took over 10 minutes".to_owned(),
        };
        let hint =
            if cause.contains("could not read Username") { " Check FORGE_GIT_TOKEN." } else { "" };
        let cause = self.remote.masked(&cause).replace('\0', "");
        let cause = cause.split_whitespace().collect::<Vec<_>>().join(" ");
        let cause = contract::text::shorten(cause.trim_end_matches('.'), 500);
        Err(Error::Outside(format!("git {} failed: {cause}.{hint}", arguments[0])))
    }
}
