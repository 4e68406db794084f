//! Looks at what is new when a fire's turn comes, before any model is called. It makes the
//! schedule's pre-check, and gives the prompt what the run before it has left behind.

use super::{
    drafts::memory_of,
    scheduler::{Scheduler, end_failure_streak},
};
use crate::workspace::WorkspaceMirror;
use clients::pages::Pages;
use contract::{OnlyIf, Reason, RunStatus, ScheduleId};
use kernel::{
    Error, Kernel, Loop, NextPass, PAUSE_AFTER_ERROR, Result, SAFETY_POLL, Tasks, Wake,
    isolation::{fail_run, isolate},
};
use parking_lot::Mutex;
use rules::{
    globs::Globs,
    placeholders::{Target, Values},
    preflight::{Refill, Seen},
    supervision::{Next, RunEnd, Spent},
};
use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};
use store::{
    Conn, Db,
    notices::Notice,
    preflights::{self, DuePreflight},
    schedules,
};

const AT_ONCE: u32 = 16;
const NOTHING_NEW: &str =
    "Nothing has changed since its last completed run. Retry it to run it anyway.";
const AT_WORK: &str = "Another of its runs is at work on the same change.";

pub struct Preflights {
    db: Db,
    tasks: Tasks,
    scheduler: Arc<Scheduler>,
    workspace: Arc<WorkspaceMirror>,
    pages: Pages,
    /// The runs that this process is looking at. Another process may look at the same one, and the
    /// first to finish decides.
    under_way: Mutex<HashSet<String>>,
    wake: Wake,
}

impl Preflights {
    pub fn new(
        kernel: &Kernel,
        scheduler: &Arc<Scheduler>,
        workspace: &Arc<WorkspaceMirror>,
        pages: Pages,
    ) -> Arc<Self> {
        Arc::new(Self {
            db: kernel.db.clone(),
            tasks: kernel.tasks.clone(),
            scheduler: scheduler.clone(),
            workspace: workspace.clone(),
            pages,
            under_way: Mutex::default(),
            wake: kernel.bus.wake_on(|notice| *notice == Notice::Preflights),
        })
    }

    pub fn start(self: &Arc<Self>, kernel: &Kernel) {
        let how = Loop::named("preflights").vital().woken_by(self.wake.clone());
        kernel.tasks.repeat(how, self, Self::pass);
    }

    /// Each run gets a task of its own, so that a slow page holds up no other schedule.
    async fn pass(self: Arc<Self>) -> Result<NextPass> {
        let under_way = Vec::from_iter(self.under_way.lock().iter().cloned());
        let room = AT_ONCE.saturating_sub(under_way.len() as u32);
        let due = preflights::due(&mut *self.db.conn().await?, &under_way, room).await?;
        for (id, due) in due.decode_by_id() {
            match due {
                Ok(due) => {
                    self.under_way.lock().insert(id);
                    self.tasks.spawn(self.clone().attend(due));
                }
                Err(cause) => fail_run(&self.db, id, cause.to_string()).await?,
            }
        }
        Ok(Some(SAFETY_POLL))
    }

    async fn attend(self: Arc<Self>, due: DuePreflight) {
        let carry_out = |batch: kernel::isolation::Batch| {
            batch.blame(due.id.as_str());
            self.carry_out(&due)
        };
        let work = async {
            if let Err(error) = isolate(1, carry_out, |id, why| fail_run(&self.db, id, why)).await {
                tracing::warn!(run.id = %due.id, error = error.cause(), "A preflight failed");
                tokio::time::sleep(PAUSE_AFTER_ERROR).await;
            }
        };
        self.tasks.until_shutdown(work).await;
        self.under_way.lock().remove(due.id.as_str());
        self.wake.notify_one();
    }

    async fn carry_out(&self, due: &DuePreflight) -> Result<()> {
        let DuePreflight { id, name, schedule_id, preflight } = due;
        let looked = self.look(preflight.only_if.as_ref()).await?;
        let mut tx = self.db.begin().await?;
        // With the schedule locked, two fires cannot both take the same change for their own.
        let schedule = schedules::lock(&mut tx, schedule_id).await?;
        // If the schedule has been edited meanwhile, the next pass checks the run afresh.
        if serde_json::json!(preflights::get(&mut tx, id).await?) != serde_json::json!(preflight) {
            return Ok(());
        }
        let (seen, end) = match looked {
            Ok(None) => (None, None),
            Ok(Some(found)) => {
                let (last, is_live) = preflights::last_seen(&mut tx, schedule_id).await?.unzip();
                let skip =
                    |reason, why: &str| (None, Some((RunStatus::Skipped, reason, why.to_owned())));
                match if_new(&mut tx, schedule_id, found, last).await? {
                    None if is_live == Some(true) => skip(Reason::Overlap, AT_WORK),
                    None => skip(Reason::NoWork, NOTHING_NEW),
                    new => (new, None),
                }
            }
            Err(why) => (
                None,
                Some((
                    RunStatus::Failed,
                    Reason::Unreachable,
                    format!("Its pre-check failed, so it did not run. {why}"),
                )),
            ),
        };
        let prompt = match preflight.refill.as_ref().zip(schedule.as_ref()) {
            Some((Refill { template, is_plan, timezone, due, payload }, schedule)) => {
                let (zone, memory) = (
                    rules::zones::parse(timezone).unwrap_or_default(),
                    &memory_of(&mut tx, schedule).await?,
                );
                Some(
                    Values { zone, due: *due, memory, payload: payload.as_deref() }
                        .fill(template, Target::of_work(*is_plan)),
                )
            }
            None => None,
        };
        let is_first = preflights::clear(&mut tx, id, prompt.as_deref(), seen.as_ref()).await?;
        if let Some((status, reason, message)) = end.filter(|_| is_first) {
            let end = Next::End(RunEnd::unfinished(status, reason, message));
            store::endings::finish(&mut tx, id, &end, Spent::default()).await?;
            // With no change waiting for a run, only the pre-check can have been failing.
            if reason == Reason::NoWork {
                self.scheduler.resume_after_trial(&mut tx, schedule_id, id).await?;
                end_failure_streak(&mut tx, &self.scheduler.alerts, schedule_id, name, None)
                    .await?;
            }
        }
        Ok(tx.commit().await?)
    }

    /// Does the slow part of a pre-check. The inner error is a sentence that says why it failed.
    async fn look(
        &self,
        only_if: Option<&OnlyIf>,
    ) -> Result<std::result::Result<Option<Seen>, String>> {
        Ok(match only_if {
            None => Ok(None),
            Some(OnlyIf::Url(url)) => match self.pages.digest(url).await {
                Ok(digest) => Ok(Some(Seen::Page { url: url.clone(), digest })),
                Err(what) => Err(format!("The page that it watches {what}.")),
            },
            Some(OnlyIf::Paths(globs)) => match self.workspace.refresh().await {
                Ok(()) => {
                    Ok(Some(Seen::Paths { globs: globs.clone(), seq: 0, digest: String::new() }))
                }
                Err(Error::Outside(why) | Error::Conflict(why)) => Err(why),
                Err(error) => return Err(error),
            },
        })
    }
}

/// Returns what to store as seen, or None if the schedule has seen all of it before.
async fn if_new(
    tx: &mut Conn,
    schedule: &ScheduleId,
    found: Seen,
    last: Option<Seen>,
) -> Result<Option<Seen>> {
    let Seen::Paths { globs, .. } = found else {
        return Ok(Some(found).filter(|found| last.as_ref() != Some(found)));
    };
    let (after, last_digest) = match last {
        Some(Seen::Paths { globs: same, seq, digest }) if same == globs => Some((seq, digest)),
        _ => None,
    }
    .unzip();
    let watched = Globs::parse("onlyIf.paths", &globs)?;
    let (seq, mut changed) = preflights::changed_paths(tx, schedule, after).await?;
    let files =
        store::files::digests(tx).await?.into_iter().filter(|(path, _)| watched.matches(path));
    let digest =
        ::workspace::digest(serde_json::json!(BTreeMap::from_iter(files)).to_string().as_bytes());
    changed.retain(|path, _| watched.matches(path));
    // Retention or a switch of workspace can leave a difference with no change on record.
    let is_new = match changed.is_empty() {
        true => last_digest.as_ref() != Some(&digest),
        false => changed.values().any(|is_own| !is_own),
    };
    Ok(is_new.then_some(Seen::Paths { globs, seq, digest }))
}
