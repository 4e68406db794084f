//! Exports schedules to YAML, and imports them from it. An import is stored whole or not at all.

use super::{
    Schedules,
    edits::{audit_change, check_followed},
};
use ::workspace::{parse_yaml, write_yaml};
use boxed_macro::boxed;
use contract::{ImportResult, ImportedSchedule, SavedSchedule, Schedule, ScheduleId, Time};
use kernel::{Error, Result};
use rules::{
    quoting::quote_name,
    schedule_files::{self, FileEntry},
};
use store::{
    Conn,
    locks::{self, Lock},
    schedules,
};

/// The schedule that an entry of the file stands for.
struct Match {
    /// The id and the name that the file gives it.
    written: (Option<ScheduleId>, String),
    id: ScheduleId,
    stored: Option<Schedule>,
    /// Its fires up to this time have been stored.
    settled_at: Time,
}

#[boxed]
impl Schedules {
    pub async fn export(&self) -> Result<String> {
        let all = schedules::list(&mut *self.db.conn().await?, None, u32::MAX).await?;
        write_yaml(&schedule_files::export(all)).map_err(Error::Internal)
    }

    /// Leaves alone the schedules that the file does not have. A dry run does all of it, and then
    /// rolls it back.
    pub async fn import(&self, yaml: &str, is_dry_run: bool) -> Result<Vec<ImportedSchedule>> {
        let unreadable = |why| Error::invalid("text", format!("This is not valid YAML: {why}."));
        let entries = schedule_files::entries(parse_yaml(yaml).map_err(unreadable)?)?;
        let mut tx = self.db.begin_slow().await?;
        locks::take(&mut tx, Lock::ScheduleNames).await?;
        let (mut matches, mut imported) = (Vec::new(), Vec::new());
        for entry in &entries {
            let found = self.match_entry(&mut tx, entry, &matches).await;
            matches.push(found.map_err(|error| within(&entry.name, error))?);
        }
        for (entry, own) in entries.into_iter().zip(&matches) {
            let done = self.import_entry(&mut tx, entry, (own, &matches)).await;
            imported.push(done.map_err(|error| within(&own.written.1, error))?);
        }
        // A schedule may come after one that stands later in the file.
        for (_, schedule) in &imported {
            check_followed(&mut tx, schedule)
                .await
                .map_err(|it| within(&schedule.spec.name, it))?;
        }
        if !is_dry_run {
            tx.commit().await?;
            self.librechat.recheck();
        }
        let shown = |(done, _): (ImportedSchedule, _)| ImportedSchedule {
            webhook_token: done.webhook_token.filter(|_| !is_dry_run),
            ..done
        };
        Ok(imported.into_iter().map(shown).collect())
    }

    /// An entry is matched by its id, and otherwise by its name.
    async fn match_entry(
        &self,
        tx: &mut Conn,
        entry: &FileEntry,
        earlier: &[Match],
    ) -> Result<Match> {
        let id = match &entry.id {
            Some(id) if schedules::get(tx, id).await?.is_some() => Some(id.clone()),
            _ => only_one(schedules::named(tx, &entry.name).await?, "name")?.or(entry.id.clone()),
        };
        let is_same = |other: &Match| match &id {
            Some(id) => other.id == *id,
            None => is_same_name(&other.written.1, &entry.name),
        };
        if earlier.iter().any(is_same) {
            return Err(Error::invalid("name", "The file has this schedule twice."));
        }
        let id = id.unwrap_or_else(|| ScheduleId::from_cuid(&store::cuid()));
        let (stored, settled_at) = match self.scheduler.lock_settled(tx, &id).await? {
            Some((stored, at)) => (Some(stored), at),
            None => (None, store::now(tx).await?),
        };
        Ok(Match { written: (entry.id.clone(), entry.name.clone()), id, stored, settled_at })
    }

    async fn import_entry(
        &self,
        tx: &mut Conn,
        entry: FileEntry,
        (own, all): (&Match, &[Match]),
    ) -> Result<(ImportedSchedule, Schedule)> {
        let now = own.settled_at;
        let followed = match entry.followed_name() {
            Some(name) => Some(find_followed(tx, name, all).await?),
            None => None,
        };
        let mut spec = entry.into_spec(followed)?;
        if let Some(after) = &mut spec.after
            && let Some(other) =
                all.iter().find(|it| it.written.0.as_ref() == Some(&after.schedule_id))
        {
            after.schedule_id = other.id.clone();
        }
        let (mut spec, old) = (self.checked(tx, spec, now).await?, own.stored.as_ref());
        spec.notes = spec.notes.or(old.and_then(|old| old.spec.notes.clone()));
        let changes =
            old.map(|old| schedule_files::differences(&old.spec, &spec)).unwrap_or_default();
        let (result, saved) = match old {
            Some(old) if changes.is_empty() => {
                let warnings = rules::schedules::warnings(old, now);
                (
                    ImportResult::Unchanged,
                    SavedSchedule { schedule: old.clone(), webhook_token: None, warnings },
                )
            }
            _ => {
                let saved = self.store(tx, (&own.id, old), &spec, now).await?;
                audit_change(tx, old, &saved.schedule).await?;
                (old.map_or(ImportResult::Created, |_| ImportResult::Changed), saved)
            }
        };
        let SavedSchedule { schedule, webhook_token, warnings } = saved;
        Ok((
            ImportedSchedule {
                id: own.id.clone(),
                name: spec.name,
                result,
                changes,
                webhook_token,
                warnings,
            },
            schedule,
        ))
    }
}

/// Text that is pasted from a page may have no-break spaces.
fn is_same_name(one: &str, other: &str) -> bool {
    let plain = |name: &str| name.replace('\u{a0}', " ").to_lowercase();
    plain(one) == plain(other)
}

/// Finds a schedule by name, in the file or else among those that are stored.
async fn find_followed(conn: &mut Conn, name: &str, all: &[Match]) -> Result<ScheduleId> {
    let in_file = all.iter().filter(|it| is_same_name(&it.written.1, name));
    let found = match only_one(in_file.map(|it| it.id.clone()).collect(), "after")? {
        None => only_one(schedules::named(conn, name).await?, "after")?,
        found => found,
    };
    found.ok_or_else(|| {
        Error::invalid("after", format!("No schedule is called {}.", quote_name(name)))
    })
}

fn only_one(mut ids: Vec<ScheduleId>, field: &str) -> Result<Option<ScheduleId>> {
    match ids.len() {
        0 | 1 => Ok(ids.pop()),
        _ => Err(Error::invalid(field, "Several schedules have that name. Give the id of one.")),
    }
}

fn within(name: &str, error: Error) -> Error {
    match error {
        Error::Invalid(_) => Error::invalid("text", format!("In {}, {error}", quote_name(name))),
        other => other,
    }
}
