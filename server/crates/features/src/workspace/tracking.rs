//! Records what has changed since the last reading, under the runs that made it, and asks the
//! operator about the changes that a run should not have made.

use super::{RESTORED_AT, Reading, WorkspaceMirror};
use chrono::TimeDelta;
use contract::{InboxId, InboxKind, RunId, Time};
use rules::{
    alerts::NewInboxItem,
    changes::{
        credit::{self, CLOCK_SLACK, Concern, Credit, OperatorEmails, Suspect, Writer},
        net::{self, NetChange, RecordedStep},
        recredit::recredit,
        steps::{Evidence, Transition},
    },
};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use store::{
    Conn,
    changes::{self, ChangeRow},
    files, inbox,
    mirror::{self, KnownDocument},
};

/// A commit can be pushed long after it was made. Runs that ended this long before the last reading
/// are not suspected of it.
const LOOK_BACK: TimeDelta = TimeDelta::hours(1);

impl WorkspaceMirror {
    /// Returns the files under `.forge/` that only the operator has changed, through Forge.
    pub(super) async fn track(
        &self,
        tx: &mut Conn,
        Reading { began, last, survey, .. }: &Reading,
        last_began: Option<Time>,
        documents: &mut HashMap<String, KnownDocument>,
    ) -> store::Result<Vec<String>> {
        if last.is_first {
            files::forget_all(tx).await?;
        }
        let on_disk = survey.on_disk.iter().map(|(path, it)| (path.as_str(), it.digest.as_deref()));
        files::save(tx, &Vec::from_iter(on_disk)).await?;
        let (announced, last_began) = (files::announced(tx).await?, last_began.unwrap_or(*began));
        let committed = Vec::from_iter(
            survey.commits.iter().flat_map(|it| &it.files).map(|it| it.path.as_str()),
        );
        let latest = changes::latest(tx, &committed).await?;
        let deleted = latest.iter().map(|it| &it.transition).filter(|it| it.after.is_none());
        let evidence = Evidence {
            deleted: &deleted.map(|it| it.path.clone()).collect(),
            known: &last.files,
            on_disk: &survey.on_disk,
            commits: &survey.commits,
            announced: &announced,
            span: (last_began, *began),
            is_remote: self.is_git(),
        };
        let steps = if last.is_first { Vec::new() } else { evidence.steps() };
        let used = steps.iter().filter_map(|step| Some(step.announced?.id.as_str()));
        files::forget_announced(tx, &Vec::from_iter(used), *began).await?;
        if steps.is_empty() && survey.commits.is_empty() {
            return Ok(Vec::new());
        }

        let earlier = changes::uncommitted(tx, &committed).await?;
        let named = (survey.commits.iter().flat_map(|it| &it.runs))
            .chain(announced.iter().flat_map(|it| &it.run_id))
            .chain(earlier.iter().flat_map(|it| &it.run_ids));
        let earliest = steps.iter().map(|step| step.during.0).fold(*began, Time::min);
        let since = earliest.max(last_began - LOOK_BACK) - CLOCK_SLACK;
        let suspects =
            changes::suspects(tx, since, &Vec::from_iter(named.map(RunId::as_str))).await?;
        let operator = OperatorEmails {
            stated: self.settings.operator.as_ref().map(|it| it.email.clone()),
            of_repository: survey.user_email.clone(),
        };
        let follows_restore = store::settings::get(tx, RESTORED_AT).await? > Some(last_began);
        let credits = Vec::from_iter(steps.iter().map(|step| {
            let credit = credit::credit(step, &suspects, &operator);
            if follows_restore { credit.among_unknown_runs() } else { credit }
        }));

        // A file that the operator has written since holds more than the run's change.
        let is_last = |step: &RecordedStep| {
            latest.iter().any(|it| it.id == step.id)
                && announced.iter().all(|it| it.transition.path != step.transition.path)
        };
        let recredited = recredit(&earlier, is_last, &survey.commits, &suspects, &operator);
        let mut rows = Vec::new();
        let mut unjudged = Vec::new();
        for it in recredited.iter().rev() {
            let mut row = ChangeRow::new(&it.step.transition, &it.credit, vec![&it.commit.summary]);
            row.id.clone_from(&it.step.id);
            if it.credit.writer == Writer::Other {
                mirror::withdraw_approval(tx, &it.step.transition).await?;
            } else if it.may_raise_a_concern {
                unjudged.push((rows.len(), &it.step.transition, &it.credit));
            }
            rows.push(row);
        }
        if recredited.iter().any(|it| it.credit.writer == Writer::Other) {
            *documents = known_documents(tx).await?;
        }
        for (step, credit) in steps.iter().zip(&credits) {
            let commits = step.commits.iter().map(|it| &it.summary).collect();
            unjudged.push((rows.len(), &step.transition, credit));
            rows.push(ChangeRow::new(&step.transition, credit, commits));
        }
        let items = self.raise_concerns(tx, &unjudged, documents).await?;
        for ((row, ..), item) in unjudged.iter().zip(items) {
            rows[*row].item_id = item;
        }
        changes::save(tx, &rows).await?;
        super::triggers::store_events(tx, &steps, &credits).await?;
        changes::resolve_settled(tx, "It turned out to be your own commit.").await?;
        let mut runs =
            BTreeSet::from_iter(rows.iter().flat_map(|row| row.tree_ids.iter().copied()));
        let was_shown = |run: &&Suspect| earlier.iter().any(|it| it.run_ids.contains(&run.id));
        runs.extend(suspects.iter().filter(was_shown).flat_map(|run| &run.lineage));
        count_files(tx, runs).await?;

        let mut writers = BTreeMap::new();
        for (step, Credit { writer, .. }) in steps.iter().zip(credits) {
            // A revert can bring back a version that the operator has never read.
            let is_revert = step.announced.is_some_and(|write| write.is_revert);
            let writer = if is_revert { Writer::Other } else { writer };
            let least_trusted = writers.entry(&step.transition.path).or_insert(writer);
            *least_trusted = writer.max(*least_trusted);
        }
        writers.retain(|path, writer| path.starts_with(".forge/") && *writer == Writer::Operator);
        Ok(writers.into_keys().cloned().collect())
    }

    /// Returns the inbox item of each step that needs one. The same runs share an item.
    async fn raise_concerns(
        &self,
        tx: &mut Conn,
        steps: &[(usize, &Transition, &Credit<'_>)],
        documents: &HashMap<String, KnownDocument>,
    ) -> store::Result<Vec<Option<InboxId>>> {
        let mut groups = BTreeMap::<(Concern, Vec<&str>), Vec<usize>>::new();
        for (index, (_, Transition { path, after, .. }, credit)) in steps.iter().enumerate() {
            let had_passed = documents.get(path).is_some_and(|it| {
                let is_restored = after.is_some() && *after == it.passed_digest;
                let is_asked_for = it.is_sent_back && it.document.changed_since_approval;
                it.passed_digest.is_some() && !is_restored && !is_asked_for
            });
            if let Some(concern) = credit.concern(path, had_passed) {
                let runs = credit.runs.iter().map(|run| run.id.as_str()).collect();
                groups.entry((concern, runs)).or_default().push(index);
            }
        }
        let mut items = vec![None; steps.len()];
        for ((concern, runs), indexes) in groups {
            let subject = ::workspace::digest(format!("{concern:?} {runs:?}").as_bytes());
            if inbox::find(tx, InboxKind::Edit, &subject).await?.is_none() {
                let mut paths = Vec::from_iter(indexes.iter().map(|it| &*steps[*it].1.path));
                paths.dedup();
                let (title, message) = steps[indexes[0]].2.describe(concern, &paths);
                let item = NewInboxItem::new(InboxKind::Edit, subject.clone(), title, message);
                self.alerts
                    .raise(tx, NewInboxItem { run_id: runs[0].parse().ok(), ..item })
                    .await?;
            }
            let item = inbox::find(tx, InboxKind::Edit, &subject).await?;
            indexes.into_iter().for_each(|index| items[index].clone_from(&item));
        }
        Ok(items)
    }
}

pub(super) async fn known_documents(
    tx: &mut Conn,
) -> store::Result<HashMap<String, KnownDocument>> {
    let documents = mirror::documents(tx).await?.into_iter();
    Ok(documents.map(|it| (it.document.path.clone(), it)).collect())
}

async fn count_files(tx: &mut Conn, runs: BTreeSet<&RunId>) -> store::Result<()> {
    let mut counts = Vec::new();
    for run in &runs {
        let steps = changes::of_tree(tx, run).await?;
        counts.push(net_changes(tx, steps).await?.len() as i32);
    }
    changes::set_counts(tx, &Vec::from_iter(runs.into_iter().map(RunId::as_str)), &counts).await
}

/// Sums the steps up into one change for each file.
pub async fn net_changes(
    conn: &mut Conn,
    steps: Vec<RecordedStep>,
) -> store::Result<Vec<NetChange>> {
    let by_file = net::by_file(steps);
    let texts = match &net::rename_candidates(&by_file)[..] {
        [] => Default::default(),
        digests => files::texts(conn, digests).await?,
    };
    Ok(net::with_renames(by_file, &texts))
}
