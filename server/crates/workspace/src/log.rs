//! Reads the commits that a repository has gained, with the versions of the files in them.

use crate::{
    files::{MAX_FILE_BYTES, MAX_PATH_BYTES, as_text, digest, is_hidden},
    repository::Repository,
};
use boxed_macro::boxed;
use contract::{CommitSummary, Time, text};
use rules::changes::{
    net::Texts,
    steps::{Commit, Transition, UNREAD, runs_named_in},
};
use std::collections::{BTreeSet, HashMap};

/// Past these limits the older commits, and the further versions, are not read. Their changes still
/// show, from the files on the disk.
const MAX_COMMITS: &str = "--max-count=1000";
const MAX_BYTES: u64 = 64 << 20;
const FORMAT: &str = "--format=%H%x00%an%x00%ae%x00%ct%x00%B";

#[boxed]
impl Repository {
    /// Lists the commits after `since` up to `head`, oldest first, and adds their texts to `texts`.
    /// Returns None if git does not know `since`, as after a history has been rewritten.
    pub async fn log(
        &self,
        since: Option<&str>,
        head: &str,
        texts: &mut Texts,
    ) -> Option<Vec<Commit>> {
        let range = since.map_or(head.to_owned(), |since| format!("{since}..{head}"));
        let order = ["log", "--reverse", "--topo-order", "--no-merges", MAX_COMMITS, "-z", FORMAT];
        let files = ["--raw", "--root", "--no-abbrev", "--no-renames", "--end-of-options", &range];
        let mut commits = parse(&self.text(&[&order[..], &files].concat()).await.ok()?)?;
        let versions =
            commits.iter().flat_map(|it| &it.files).flat_map(|it| [&it.before, &it.after]);
        let mut read = Texts::new();
        let digests = self.read_blobs(versions.flatten().cloned().collect(), &mut read).await?;
        for file in commits.iter_mut().flat_map(|it| &mut it.files) {
            for version in [&mut file.before, &mut file.after].into_iter().flatten() {
                *version = digests.get(version).cloned().unwrap_or(format!("{UNREAD}{version}"));
                if !is_hidden(&file.path) {
                    texts.extend(read.remove_entry(version));
                }
            }
        }
        Some(commits)
    }

    /// Returns the digest of each blob that is small enough to read, by git's id for it.
    async fn read_blobs(
        &self,
        ids: BTreeSet<String>,
        texts: &mut Texts,
    ) -> Option<HashMap<String, String>> {
        let ids = String::from_iter(ids.into_iter().map(|id| id + "\n"));
        let sizes = ["cat-file", "--batch-check=%(objectname) %(objectsize)"];
        let sizes = String::from_utf8(self.run(&sizes, ids.as_bytes()).await.ok()?).ok()?;
        let (mut wanted, mut total) = (Vec::new(), 0);
        for (id, size) in sizes.lines().filter_map(|line| line.split_once(' ')) {
            if let Ok(size @ ..=MAX_FILE_BYTES) = size.parse()
                && total + size <= MAX_BYTES
            {
                total += size;
                wanted.push((id, size as usize));
            }
        }
        let ids = String::from_iter(wanted.iter().map(|(id, _)| format!("{id}\n")));
        let all = self.run(&["cat-file", "--batch=%(objectname)"], ids.as_bytes()).await.ok()?;
        let (mut rest, mut digests) = (&all[..], HashMap::new());
        for (id, size) in wanted {
            let (bytes, more) = rest.get(id.len() + 1..)?.split_at_checked(size)?;
            rest = more.get(1..)?;
            texts.extend(as_text(bytes).map(|text| (digest(bytes), text.to_owned())));
            digests.insert(id.to_owned(), digest(bytes));
        }
        Some(digests)
    }
}

/// The files' versions are still git's ids here.
fn parse(log: &str) -> Option<Vec<Commit>> {
    let (mut fields, mut commits) = (log.split('\0'), Vec::<Commit>::new());
    while let Some(field) = fields.next().map(str::trim_start).filter(|it| !it.is_empty()) {
        if let Some(entry) = field.strip_prefix(':') {
            let [old_mode, new_mode, old, new, _] = Vec::from_iter(entry.split(' '))[..] else {
                return None;
            };
            // Links and submodules have other modes, and count as no file.
            let version = |mode: &str, id: &str| mode.starts_with("100").then(|| id.to_owned());
            let (before, after) = (version(old_mode, old), version(new_mode, new));
            let file = Transition { path: fields.next()?.to_owned(), before, after };
            let counts = file.before != file.after && file.path.len() <= MAX_PATH_BYTES;
            commits.last_mut()?.files.extend(counts.then_some(file));
            continue;
        }
        let [author, email, seconds, message] = [(); 4].map(|()| fields.next().unwrap_or_default());
        let summary = CommitSummary {
            id: field.to_owned(),
            author: text::shorten(author, 100),
            subject: message.lines().next().unwrap_or_default().chars().take(1_000).collect(),
            at: seconds.parse().ok().and_then(Time::from_timestamp_secs).unwrap_or_default(),
        };
        let (email, runs) = (email.to_owned(), runs_named_in(message));
        commits.push(Commit { summary, email, runs, files: Vec::new() });
    }
    Some(commits)
}
