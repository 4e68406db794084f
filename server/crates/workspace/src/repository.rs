//! Runs the `git` program in a repository: Forge's own checkout, or the operator's folder.

use boxed_macro::boxed;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use std::{
    io,
    path::{Path, PathBuf},
    process::{Output, Stdio},
    time::Duration,
};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::{Child, Command},
    time::timeout,
};

/// A first fetch of a large repository can take minutes. One that stalls ends much sooner.
const LONGEST_COMMAND: Duration = Duration::from_secs(600);
/// Agents can write to the operator's repository, so git runs no program that it names.
const OPTIONS: [&str; 7] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "commit.gpgSign=false",
    "log.showSignature=false",
    "gc.autoDetach=false",
    "maintenance.autoDetach=false",
    "i18n.logOutputEncoding=UTF-8",
];

/// A name and an email address on a commit.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    pub name: String,
    pub email: String,
}

impl Identity {
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), email: "forge@localhost".to_owned() }
    }
}

impl Default for Identity {
    fn default() -> Self {
        Self::named("Forge")
    }
}

#[derive(Clone)]
pub struct Repository {
    pub folder: PathBuf,
    /// Further settings of git's, each as `name=value`.
    pub options: Vec<String>,
    pub environment: Vec<(&'static str, String)>,
    /// The user that the operator's repository is set up with.
    pub user: Option<Identity>,
}

#[boxed]
impl Repository {
    pub fn at(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), options: Vec::new(), environment: Vec::new(), user: None }
    }

    /// Opens the operator's folder, if it is the top of a repository and git can be run.
    pub async fn local(folder: &Path) -> Option<Self> {
        let mut it = Some(Self::at(folder)).filter(|_| folder.join(".git").exists())?;
        it.text(&["rev-parse", "--git-dir"]).await.ok()?;
        let listed = it.text(&["config", "--list", "-z"]).await.ok()?;
        let settings = Vec::from_iter(listed.split('\0').filter_map(|it| it.split_once('\n')));
        let get = |name| settings.iter().rfind(|it| it.0 == name).map(|it| it.1.to_owned());
        it.user =
            get("user.name").zip(get("user.email")).map(|(name, email)| Identity { name, email });
        let filters = settings.iter().filter(|(name, _)| name.starts_with("filter."));
        it.options.extend(filters.map(|(name, _)| format!("{name}=")));
        Some(it)
    }

    /// Returns the present commit, or None if there is none yet.
    pub async fn head(&self) -> Option<String> {
        self.text(&["rev-parse", "--verify", "--quiet", "HEAD"]).await.ok()
    }

    /// Commits these paths and nothing else, and returns the commit.
    pub async fn commit(
        &self,
        paths: &[String],
        author: Option<&Identity>,
        message: &str,
    ) -> Result<Option<String>, String> {
        if paths.is_empty() {
            return Ok(None);
        }
        let listed = paths.join("\0").into_bytes();
        // Filters are off, so a file that one should encrypt would be committed in the clear.
        let filters = self.run(&["check-attr", "--stdin", "-z", "filter"], &listed).await?;
        let mut values = filters.split(|byte| *byte == 0).skip(2).step_by(3);
        if values.any(|value| value != b"unspecified" && value != b"unset") {
            return Err("a filter in .gitattributes applies to it".to_owned());
        }
        let is_there = |path: &&String| self.folder.join(path).symlink_metadata().is_ok();
        let present = Vec::from_iter(paths.iter().filter(is_there).map(String::as_str));
        let from_input = ["--pathspec-from-file=-", "--pathspec-file-nul"];
        if !present.is_empty() {
            let input = present.join("\0");
            self.run(&[&["add", "--intent-to-add"], &from_input[..]].concat(), input.as_bytes())
                .await?;
        }
        let mut status = vec!["status", "--porcelain", "-z", "--no-renames", "-uno", "--"];
        status.extend(paths.iter().map(String::as_str));
        let status = self.run(&status, &[]).await?;
        let changed = Vec::from_iter(status.split(|byte| *byte == 0).filter_map(|it| it.get(3..)));
        if changed.is_empty() {
            return Ok(None);
        }
        let mut signed = self.clone();
        let committer = self.user.clone().unwrap_or_default();
        let Identity { name, email } = author.unwrap_or(&committer).clone();
        signed.environment.extend([("GIT_AUTHOR_NAME", name), ("GIT_AUTHOR_EMAIL", email)]);
        let Identity { name, email } = committer;
        signed.environment.extend([("GIT_COMMITTER_NAME", name), ("GIT_COMMITTER_EMAIL", email)]);
        let commit = [&["commit", "--quiet", "--only", "--message", message], &from_input[..]];
        signed.run(&commit.concat(), &changed.join(&0)).await?;
        Ok(self.head().await)
    }

    pub async fn text(&self, arguments: &[&str]) -> Result<String, String> {
        Ok(String::from_utf8_lossy(&self.run(arguments, &[]).await?).trim().to_owned())
    }

    /// Returns what git printed. The error is the cause, which may hold a secret.
    pub async fn run(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>, String> {
        let mut git = Command::new("git");
        git.current_dir(&self.folder);
        git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let options = OPTIONS.into_iter().chain(self.options.iter().map(String::as_str));
        git.args(options.flat_map(|option| ["-c", option])).args(arguments);
        git.envs([
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_DIR", ".git"),
            ("GIT_WORK_TREE", "."),
            ("GIT_LITERAL_PATHSPECS", "1"),
            ("GIT_NO_LAZY_FETCH", "1"),
            ("LC_ALL", "C"),
        ]);
        git.envs(self.environment.iter().cloned());
        let finish = async { Running(git.spawn()?).finish(input).await };
        match timeout(LONGEST_COMMAND, finish).await {
            Ok(Ok(output)) if output.status.success() => Ok(output.stdout),
            Ok(Ok(output)) => Err(contract::text::from_bytes(&output.stderr)),
            Ok(Err(error)) => Err(format!("{error}; a git URL needs git installed")),
            Err(_) => Err("it took over 10 minutes".to_owned()),
        }
    }
}

/// A git that is asked to stop if it is dropped. One that was killed would leave its lock files
/// behind, and the operator's own git would refuse to work.
struct Running(Child);

impl Running {
    async fn finish(mut self, input: &[u8]) -> io::Result<Output> {
        async fn read(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
            let mut bytes = Vec::new();
            pipe.ok_or(io::ErrorKind::BrokenPipe)?.read_to_end(&mut bytes).await?;
            Ok(bytes)
        }
        let stdin = self.0.stdin.take();
        let feed = async move { stdin?.write_all(input).await.ok() };
        let (_, stdout, stderr) =
            tokio::join!(feed, read(self.0.stdout.take()), read(self.0.stderr.take()));
        Ok(Output { status: self.0.wait().await?, stdout: stdout?, stderr: stderr? })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(id) = self.0.id() {
            kill(Pid::from_raw(id.cast_signed()), Signal::SIGTERM).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_git_that_is_cut_off_leaves_no_lock() {
        let folder = tempfile::tempdir().unwrap();
        let mut repository = Repository::at(folder.path());
        repository.options =
            ["user.name=Ada", "user.email=ada@example.com"].map(String::from).into();
        // Git holds the index's lock for as long as its editor runs, and this one outlasts it.
        let editor = "cp .git/index.lock editing || exit; while kill -0 $PPID; do sleep 1; done; :";
        repository.environment.push(("GIT_EDITOR", editor.to_owned()));
        repository.text(&["init", "--quiet"]).await.unwrap();
        let until_there = async |name: &str, is_there: bool| {
            let look = async {
                while folder.path().join(name).exists() != is_there {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
            };
            timeout(Duration::from_secs(60), look).await.expect(name);
        };
        tokio::select! {
            ended = repository.text(&["commit", "--all", "--allow-empty"]) => panic!("{ended:?}"),
            () = until_there("editing", true) => {}
        }
        until_there(".git/index.lock", false).await;
    }
}
