//! Looks at outcomes, and tells the operator when work cannot move.
//!
//! Each finding raises one inbox item, which closes by itself. If the database cannot store the
//! item, its alert is sent straight away.

use crate::{alerts::Alerts, today::overdue, workspace::WorkspaceMirror};
use boxed_macro::boxed;
use contract::InboxKind;
use kernel::{Kernel, Loop, NextPass, Registry, Result, Runs, Tasks};
use parking_lot::Mutex;
use rules::{alerts::NewInboxItem, outages::WORKSPACE};
use std::{collections::BTreeMap, sync::Arc, time::Duration};
use store::{Db, inbox, watchdog};
use tokio::time::{Instant, timeout};

/// The subjects of the watchdog's inbox items begin with this.
const SUBJECT: &str = "watchdog: ";
const DATABASE: &str = "its database";
const WHILE_WELL: Duration = Duration::from_secs(10);
const WHILE_IN_DOUBT: Duration = Duration::from_secs(2);
/// How long each kind of finding must last before it counts.
const DATABASE_GRACE: Duration = Duration::from_secs(15);
const OUTAGE_GRACE: Duration = Duration::from_secs(10);
const QUEUE_GRACE: Duration = Duration::from_secs(20);
const WORKSPACE_GRACE: Duration = Duration::from_secs(60);
const HEALTH_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Severity {
    /// Some runs wait for a service, and all else goes on.
    Outage,
    /// Work stands still for a cause outside this process. The heartbeat is withheld.
    Stopped,
    /// This process cannot do its work. Health answers 503 as well.
    Broken,
}

#[derive(Clone)]
struct Finding {
    /// What Forge cannot use.
    subject: String,
    message: String,
    severity: Severity,
    grace: Duration,
}

#[derive(Clone)]
struct Tracked {
    finding: Finding,
    since: Instant,
    /// Its alert was sent without being stored, so storing its item must send no other.
    was_sent_directly: bool,
}

impl Tracked {
    fn counts(&self) -> bool {
        self.since.elapsed() >= self.finding.grace
    }
}

pub struct Watchdog {
    db: Db,
    tasks: Tasks,
    runs: Arc<Runs>,
    registry: Arc<Registry>,
    alerts: Arc<Alerts>,
    workspace: Arc<WorkspaceMirror>,
    tracked: Mutex<BTreeMap<String, Tracked>>,
    /// Only this process can see its own loops, so their item is its own too.
    own_loops: String,
    started_at: Instant,
}

#[boxed]
impl Watchdog {
    pub fn new(
        kernel: &Kernel,
        alerts: &Arc<Alerts>,
        workspace: &Arc<WorkspaceMirror>,
    ) -> Arc<Self> {
        Arc::new(Self {
            db: kernel.db.clone(),
            tasks: kernel.tasks.clone(),
            runs: kernel.runs.clone(),
            registry: kernel.registry.clone(),
            alerts: alerts.clone(),
            workspace: workspace.clone(),
            tracked: Mutex::default(),
            own_loops: format!("{LOOPS}{}", &kernel.bus.process_id[..6]),
            started_at: Instant::now(),
        })
    }

    pub fn start(self: &Arc<Self>, kernel: &Kernel) {
        kernel.tasks.repeat(Loop::named("watchdog").vital(), self, Self::pass);
    }

    /// Says why this process cannot do its work, if it cannot. The text is shown to anyone.
    pub async fn health(&self) -> std::result::Result<(), &'static str> {
        let is_read_only = async { watchdog::is_read_only(&mut *self.db.conn().await?).await };
        match timeout(HEALTH_TIMEOUT, is_read_only).await {
            Ok(Ok(false)) => {}
            Ok(Ok(true)) => return Err("Forge's database takes no writes."),
            Ok(Err(_)) | Err(_) => return Err("Forge cannot reach its database."),
        }
        let is_stuck = self.tasks.stalled().iter().any(|(_, is_vital)| *is_vital);
        match is_stuck || self.has(Severity::Broken) {
            true => Err("Forge cannot do its work. Its inbox or its log says why."),
            false => Ok(()),
        }
    }

    /// Whether an outside monitor may be told that Forge is at work.
    pub async fn allows_heartbeat(&self) -> bool {
        self.health().await.is_ok() && !self.has(Severity::Stopped)
    }

    fn has(&self, severity: Severity) -> bool {
        self.tracked.lock().values().any(|it| it.counts() && it.finding.severity >= severity)
    }

    async fn pass(self: Arc<Self>) -> Result<NextPass> {
        // All other work fails with the database, which is one finding and not many.
        let ((findings, mut open), is_complete) = match self.look().await {
            Ok(seen) => (seen, true),
            Err(error) => {
                let message = format!("{}. No run can start or end.", error.cause());
                (
                    (vec![finding(DATABASE, message, Severity::Broken, DATABASE_GRACE)], vec![]),
                    false,
                )
            }
        };
        let before = self.tracked.lock().clone();
        let mut now = if is_complete { BTreeMap::new() } else { before.clone() };
        for finding in findings {
            let old = before.get(&finding.subject);
            let since = old.map_or_else(Instant::now, |old| old.since);
            let was_sent_directly = old.is_some_and(|old| old.was_sent_directly);
            now.insert(finding.subject.clone(), Tracked { finding, since, was_sent_directly });
        }
        let is_new =
            |it: &&mut Tracked| it.counts() && (is_complete || it.finding.subject == DATABASE);
        for tracked in now.values_mut().filter(is_new) {
            self.raise(tracked).await;
        }
        if is_complete {
            // An item that could not be stored in time still belongs in the inbox's history.
            for over in before.values().filter(|it| it.was_sent_directly) {
                let item = item(&over.finding);
                inbox::raise(&mut *self.db.conn().await?, &item).await?;
                open.push(item.subject);
            }
            self.close_all_but(&open, &now).await?;
        }
        let next = if now.is_empty() { WHILE_WELL } else { WHILE_IN_DOUBT };
        *self.tracked.lock() = now;
        Ok(Some(next))
    }

    /// Returns the findings, and the subjects of the watchdog's open items.
    async fn look(&self) -> Result<(Vec<Finding>, Vec<String>)> {
        let ids = Vec::from_iter(self.registry.runtimes().map(|runtime| runtime.id()));
        let runtimes = Vec::from_iter(ids.iter().map(|id| id.as_str()));
        let mut conn = self.db.conn().await?;
        let vitals =
            watchdog::vitals(&mut conn, &runtimes, SUBJECT, OUTAGE_GRACE, QUEUE_GRACE).await?;
        drop(conn);
        let mut findings = Vec::new();
        if let Some(due) = overdue(vitals.next_fire_at, vitals.now) {
            let message = format!("A fire that was due at {due} has no record. Look in the log.");
            findings.push(finding("its schedules", message, Severity::Broken, OUTAGE_GRACE));
        }
        for (outage, has_lasted) in vitals.outages {
            let message = format!("{} Its runs wait, and go on when it is back.", outage.message);
            let grace = if has_lasted { Duration::ZERO } else { Duration::MAX };
            findings.push(finding(&outage.service, message, Severity::Outage, grace));
        }
        if let Some(problem) = self.workspace.state().await?.problem {
            // It counts sooner if runs wait for it.
            let waited_for = findings.extract_if(.., |it| it.subject == WORKSPACE).next();
            let grace = waited_for.map_or(WORKSPACE_GRACE, |it| it.grace.min(WORKSPACE_GRACE));
            findings.push(finding(WORKSPACE, problem, Severity::Stopped, grace));
        }
        if let Some((run, lack)) = self.runs.stuck_among(&vitals.long_queued).await? {
            let severity = if lack.is_some() { Severity::Stopped } else { Severity::Broken };
            let why = lack.unwrap_or("Nothing is ahead of it. Look in the log.".to_owned());
            let message = format!("The run {run} does not start. {why}");
            findings.push(finding("its queue", message, severity, QUEUE_GRACE));
        }
        let stalled = self.tasks.stalled();
        if !stalled.is_empty() {
            let names = Vec::from_iter(stalled.iter().map(|(name, _)| *name)).join(", ");
            let message = format!("These loops finish no pass: {names}. Look in the log.");
            findings.push(finding(&self.own_loops, message, Severity::Stopped, OUTAGE_GRACE));
        }
        Ok((findings, vitals.open_subjects))
    }

    async fn raise(&self, tracked: &mut Tracked) {
        let item = item(&tracked.finding);
        let store = async {
            let mut tx = self.db.begin().await?;
            self.alerts.raise(&mut tx, item.clone()).await?;
            tx.commit().await
        };
        if !tracked.was_sent_directly && store.await.is_err() {
            tracing::error!(cause = item.message, "{}", item.title);
            tracked.was_sent_directly = self.alerts.send_directly(item).await;
        }
    }

    /// A process that has just started also closes the items about other processes' loops, since
    /// it has most likely replaced them.
    async fn close_all_but(
        &self,
        open: &[String],
        found: &BTreeMap<String, Tracked>,
    ) -> Result<()> {
        for subject in open {
            let name = subject.trim_start_matches(SUBJECT);
            let is_anothers = name.starts_with(LOOPS) && name != self.own_loops;
            if !found.contains_key(name) && (!is_anothers || self.started_at.elapsed() < WHILE_WELL)
            {
                self.alerts.close_outage(subject, format!("Forge can use {name} again")).await?;
            }
        }
        Ok(())
    }
}

const LOOPS: &str = "the background work of process ";

fn finding(subject: &str, message: String, severity: Severity, grace: Duration) -> Finding {
    Finding { subject: subject.to_owned(), message, severity, grace }
}

fn item(Finding { subject, message, .. }: &Finding) -> NewInboxItem {
    let title = format!("Forge cannot use {subject}");
    NewInboxItem::new(InboxKind::Outage, format!("{SUBJECT}{subject}"), title, message.clone())
}
