//! What a supervisor holds while it drives a job, and its writes.
//!
//! Each write checks the lease. It shares a commit with those of other runs if it can, and
//! otherwise waits for the run's lock by itself.

use super::feed::Feed;
use crate::{
    Error, Ledger, LiveAttempt, Registry, Result, Tasks,
    clock::Clock,
    journal::{Closing, Journal},
    leases::{LeaseState, Leases},
};
use contract::{EventBody, Price, Usage};
use rules::{
    attempt::{Stop, Wait},
    cost::Charge,
    size_limits::TranscriptQuota,
    supervision::{Conclusion, Ending, StartAnswer, Supervisor},
};
use std::{sync::Arc, time::Duration};
use store::{
    Db, Tx,
    events::{self, EventBatch},
    leases::{self, HeldLease},
};
use tokio::{
    sync::watch,
    task::JoinHandle,
    time::{Instant, sleep},
};
use tokio_util::task::AbortOnDropHandle;

/// A live job's cost is stored this often along with its events, or half as often by itself.
pub const CHARGE_EVERY: Duration = Duration::from_secs(1);
/// A cost that has changed by less than this waits five times as long, since storing it takes the
/// database longer than storing several deltas.
const SMALL_CHARGE_USD: f64 = 0.01;
/// What a job reports this soon after its start waits to be stored, in case the end is near and
/// one commit can take it all.
pub const FIRST_WRITE_AFTER: Duration = Duration::from_millis(20);
/// A run's row is most often locked by a renewal of many leases, which is over in milliseconds. To
/// try the shared write again costs far less than a transaction for each run that was held up.
const SHARED_TRIES: u32 = 20;
const BETWEEN_TRIES: Duration = Duration::from_millis(2);

/// What all the supervisors of a process share.
pub struct Supervisors {
    pub db: Db,
    pub tasks: Tasks,
    pub registry: Arc<Registry>,
    pub leases: Arc<Leases>,
    pub ledger: Arc<Ledger>,
    pub journal: Arc<Journal>,
}

pub struct Driver {
    pub shared: Arc<Supervisors>,
    pub live: Arc<LiveAttempt>,
    /// Another process began the job.
    pub inherited: bool,
    pub clock: Clock,
    pub lease: watch::Receiver<LeaseState>,
    /// The answer to the start comes with any warning about the agent.
    pub starting: Option<AbortOnDropHandle<(StartAnswer, Option<String>)>>,
    /// That warning, until the transcript has it.
    pub warning: Option<String>,
    pub has_new_steer: bool,
    /// The messages that are on their way to the agent.
    pub steering: Option<AbortOnDropHandle<()>>,
    /// A stop is never cancelled, because its answer may name a conversation that it hit by
    /// mistake.
    pub stopping: Option<JoinHandle<Stop>>,
    /// The cause of a stop has been recorded.
    pub is_stopping: bool,
    pub feed: Option<Feed>,
    /// What the job has last begun to wait for.
    pub wait: Option<Wait>,
    /// The last wait that the runtime reported was for a service that is away.
    pub is_in_outage: bool,
    /// An ending whose checks wait for the workspace, and when they are next tried.
    pub unjudged: Option<(Unjudged, Instant)>,
    /// An answer that is on its way to the job.
    pub answer: Option<String>,
    /// The job goes on once it is told that what it has reported is stored.
    pub is_at_checkpoint: bool,
    /// The last wait that was recorded is one that no feature was told of.
    pub is_idle: bool,
    /// What has been reported and not stored. Any other write stores it first.
    pub unstored: EventBatch,
    /// Nothing needs to be stored before this time.
    pub store_at: Instant,
    pub quota: TranscriptQuota,
    pub price: Option<Price>,
    /// The cost that is stored, and since when.
    pub stored_charge: (Option<Charge>, Instant),
}

/// How a conversation ended, before the state machine is told.
pub struct Unjudged {
    pub ending: Ending,
    pub usage: Option<Usage>,
    pub hit_by_mistake: bool,
}

/// Why supervision ends.
#[derive(Debug)]
pub enum Exit {
    Concluded,
    ShuttingDown,
    Failed(Error),
}

impl<E: Into<Error>> From<E> for Exit {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

/// Makes a write once more if its connection failed, which spares the run a takeover. The write
/// must be harmless to repeat.
async fn repeated<T, F: Future<Output = Result<T>>>(write: impl Fn() -> F) -> Result<T> {
    match write().await {
        Err(error @ Error::Database(_)) if !error.is_caused_by_data() => {
            tracing::warn!(error = error.cause(), "Repeating a write");
            write().await
        }
        written => written,
    }
}

impl Driver {
    /// The job's cost, if it has changed and it is time to store it at this `pace`.
    fn charge_due(&self, supervisor: &Supervisor, pace: Duration) -> Option<Charge> {
        let (stored, since) = self.stored_charge;
        let charge = supervisor.bill().filter(|charge| Some(*charge) != stored)?;
        let is_small =
            stored.is_some_and(|it| (charge.charged_usd - it.charged_usd).abs() < SMALL_CHARGE_USD);
        (since.elapsed() >= if is_small { 5 * pace } else { pace }).then_some(charge)
    }

    pub async fn stored_events(&self) -> Result<Vec<contract::Event>> {
        let conn = &mut *self.shared.db.conn().await?;
        Ok(events::of_job(conn, &self.live.run.id, &self.live.job.id).await?)
    }

    /// Has the next write store the job's cost, if that is due.
    pub fn note_charge(&mut self, supervisor: &Supervisor, pace: Duration) {
        if let Some(charge) = self.charge_due(supervisor, pace) {
            (self.unstored.charge, self.stored_charge) =
                (Some(charge), (Some(charge), Instant::now()));
        }
    }

    fn take_unstored(&mut self) -> EventBatch {
        let EventBatch { lease, job, after, events, .. } = &self.unstored;
        let next = EventBatch::new(lease.clone(), job.clone(), after + events.len() as u32);
        let mut batch = std::mem::replace(&mut self.unstored, next);
        if let Some(model) = self.live.attempt.model() {
            batch.metadata.get_or_insert_default()["model"] = model.into();
        }
        batch
    }

    pub async fn flush(&mut self) -> Result<()> {
        if self.unstored.is_empty() {
            return Ok(());
        }
        let batch = Arc::new(self.take_unstored());
        for _ in 0..SHARED_TRIES {
            if repeated(|| self.shared.journal.append(batch.clone())).await? {
                return Ok(());
            }
            sleep(BETWEEN_TRIES).await;
        }
        Box::pin(async {
            self.shared.journal.append_and_commit(self.wait_for_lock().await?.0, &batch).await
        })
        .await
    }

    /// Adds notes to the transcript in `tx`, which has the run locked, and commits it.
    pub async fn commit_with_notes(&mut self, tx: Tx, events: Vec<EventBody>) -> Result<()> {
        self.unstored.events.extend(events);
        let batch = self.take_unstored();
        self.shared.journal.append_and_commit(tx, &batch).await
    }

    /// Returns what was stored, which an abort may have changed.
    pub async fn record_conclusion(&mut self, conclusion: Conclusion) -> Result<Conclusion> {
        let conclusion = conclusion.truncated();
        if conclusion.job.is_none() {
            self.flush().await?;
        }
        for hooks in self.shared.registry.hooks() {
            hooks.before_end(&self.live, &conclusion).await;
        }
        let last = self.take_unstored();
        let closing = Arc::new(Closing { live: self.live.clone(), conclusion, last });
        if let Some(stored) = repeated(|| self.shared.journal.close(closing.clone())).await? {
            return Ok(stored);
        }
        let (tx, held) = self.wait_for_lock().await?;
        self.shared.journal.close_and_commit(tx, &closing, &held).await
    }

    pub async fn lock(&mut self) -> Result<(Tx, HeldLease)> {
        self.flush().await?;
        self.wait_for_lock().await
    }

    async fn wait_for_lock(&self) -> Result<(Tx, HeldLease)> {
        let mut tx = self.shared.db.begin().await?;
        let held = leases::lock(&mut tx, &self.live.run.lease()).await?.ok_or(Error::LeaseLost)?;
        Ok((tx, held))
    }
}
