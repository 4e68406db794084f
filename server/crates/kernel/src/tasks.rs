//! Owns every background task of a process.
//!
//! A loop is one pass and a timer. It goes on after a pass that fails or panics, records when it
//! last finished a pass, and stops at shutdown.

use crate::{Error, Result};
use boxed_macro::boxed;
use chrono::Utc;
use contract::Time;
use futures::FutureExt;
use parking_lot::Mutex;
use std::{collections::BTreeMap, panic::AssertUnwindSafe, sync::Arc, time::Duration};
use tokio::{
    sync::Notify,
    task::JoinHandle,
    time::{Instant, sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

/// The longest sleep of the loops that fire schedules and start runs. Notifications wake them
/// sooner, so this only covers one that was lost.
pub const SAFETY_POLL: Duration = Duration::from_secs(10);
/// The longest sleep of any loop.
pub const SLOW_POLL: Duration = Duration::from_secs(60);
pub const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);
/// Keeps a loop from spinning on a row that another process has locked.
const SHORTEST_SLEEP: Duration = Duration::from_millis(5);
/// A loop counts as stalled once its passes have failed for this long, or one pass has taken
/// [`LONGEST_PASS`].
const LONGEST_FAILURE: Duration = Duration::from_secs(45);
const LONGEST_PASS: Duration = Duration::from_secs(300);
/// Hosts kill a process a few seconds after they ask it to stop.
const SHUTDOWN_GRACE: Duration = Duration::from_millis(1_800);

/// How long a loop may sleep before its next pass. With none, it sleeps for [`SLOW_POLL`].
pub type NextPass = Option<Duration>;

#[derive(Clone, Default)]
pub struct Tasks {
    tracker: TaskTracker,
    shutdown: CancellationToken,
    statuses: Arc<Mutex<BTreeMap<&'static str, TaskStatus>>>,
}

#[derive(Clone, Debug, Default)]
pub struct TaskStatus {
    /// When the loop last finished a pass without an error.
    pub last_pass: Option<Time>,
    /// Why its latest pass failed, if it did.
    pub error: Option<String>,
    /// When it counts as stalled, unless it finishes a pass first.
    stalls_at: Option<Instant>,
    is_vital: bool,
}

/// How a background loop is run.
pub struct Loop {
    name: &'static str,
    wake: Arc<Notify>,
    finishes_pass: bool,
    is_vital: bool,
    gap: Duration,
}

impl Loop {
    /// The name is a label in logs and metrics.
    pub fn named(name: &'static str) -> Self {
        Self {
            name,
            wake: Arc::default(),
            finishes_pass: false,
            is_vital: false,
            gap: Duration::ZERO,
        }
    }

    pub fn woken_by(self, wake: Arc<Notify>) -> Self {
        Self { wake, ..self }
    }

    /// A pass that is under way at shutdown is finished. By default it is dropped.
    pub fn finishing_its_pass(self) -> Self {
        Self { finishes_pass: true, ..self }
    }

    /// The process cannot do its work without this loop.
    pub fn vital(self) -> Self {
        Self { is_vital: true, ..self }
    }

    /// Waits this long after each wake-up, so that one pass covers a burst of them.
    pub fn debounced(self, gap: Duration) -> Self {
        Self { gap, ..self }
    }
}

#[boxed]
impl Tasks {
    /// Calls `pass` with `owner` again and again until shutdown.
    pub fn repeat<O, F>(&self, how: Loop, owner: &Arc<O>, pass: fn(Arc<O>) -> F)
    where
        O: Send + Sync + 'static,
        F: Future<Output = Result<NextPass>> + Send + 'static,
    {
        let (owner, stalls_at) = (owner.clone(), Some(Instant::now() + LONGEST_PASS));
        let status = TaskStatus { stalls_at, is_vital: how.is_vital, ..TaskStatus::default() };
        self.statuses.lock().insert(how.name, status);
        self.spawn(self.clone().run_loop(how, Box::new(move || pass(owner.clone()).boxed())));
    }

    async fn run_loop(self, how: Loop, pass: Box<dyn Fn() -> Pass + Send + Sync>) {
        while !self.is_shutting_down() {
            let pass = AssertUnwindSafe(pass()).catch_unwind();
            let outcome = match how.finishes_pass {
                true => Some(pass.await),
                false => self.until_shutdown(pass).await,
            };
            let Some(outcome) = outcome else { return };
            let outcome = outcome.unwrap_or_else(|panic| Err(Error::from_panic(panic)));
            let span = self.record(how.name, outcome);
            let rest = async {
                timeout(span, how.wake.notified()).await.ok();
                if !how.gap.is_zero() {
                    sleep(how.gap).await;
                }
            };
            self.until_shutdown(rest).await;
        }
    }

    /// Returns how long the loop may now sleep.
    fn record(&self, name: &'static str, outcome: Result<NextPass>) -> Duration {
        let mut statuses = self.statuses.lock();
        let status = statuses.entry(name).or_default();
        match outcome {
            Ok(next) => {
                (status.last_pass, status.error) = (Some(Utc::now()), None);
                status.stalls_at = Some(Instant::now() + SLOW_POLL + LONGEST_PASS);
                next.unwrap_or(SLOW_POLL).clamp(SHORTEST_SLEEP, SLOW_POLL)
            }
            Err(error) => {
                tracing::warn!(task = name, error = error.cause(), "A background pass failed");
                metrics::counter!("forge_task_failures_total", "task" => name).increment(1);
                if status.error.replace(error.cause()).is_none() {
                    status.stalls_at = Some(Instant::now() + LONGEST_FAILURE);
                }
                PAUSE_AFTER_ERROR
            }
        }
    }

    /// How each loop is doing, by its name.
    pub fn statuses(&self) -> BTreeMap<&'static str, TaskStatus> {
        self.statuses.lock().clone()
    }

    /// The loops that have finished no pass for too long, each with whether it is vital.
    pub fn stalled(&self) -> Vec<(&'static str, bool)> {
        let (statuses, now) = (self.statuses.lock(), Instant::now());
        let stalled = statuses.iter().filter(|(_, it)| it.stalls_at.is_some_and(|at| at <= now));
        stalled.map(|(name, status)| (*name, status.is_vital)).collect()
    }

    /// Whether the latest pass of the loop with this name failed.
    pub fn is_failing(&self, name: &str) -> bool {
        self.statuses.lock().get(name).is_some_and(|status| status.error.is_some())
    }

    /// Starts a task that goes on if its caller is cancelled, and that shutdown waits for.
    pub fn spawn<F>(&self, task: F) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        self.tracker.spawn(task)
    }

    /// Returns None if shutdown begins before `work` ends.
    pub async fn until_shutdown<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.shutdown.run_until_cancelled(work).await
    }

    pub fn is_shutting_down(&self) -> bool {
        self.shutdown.is_cancelled()
    }

    /// Completes when shutdown begins.
    pub fn shutdown_signal(&self) -> impl Future<Output = ()> + use<> {
        self.shutdown.clone().cancelled_owned()
    }

    /// Stops the loops, and leaves each live run for another process to take over. No agent is
    /// stopped.
    pub async fn shut_down(&self) {
        self.shutdown.cancel();
        self.tracker.close();
        if timeout(SHUTDOWN_GRACE, self.tracker.wait()).await.is_err() {
            tracing::warn!("Some runs were not handed over; their leases run out shortly");
        }
    }
}

type Pass = futures::future::BoxFuture<'static, Result<NextPass>>;
