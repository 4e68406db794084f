//! Takes a run from the queue to its end. It knows runs, jobs, leases and events.
//!
//! It knows no runtime and no feature by name. A runtime implements [`Runtime`], a feature takes
//! part through [`RunHooks`], and both are handed to [`Registry::install`].

mod admission;

mod bus;
mod calendar;
mod clock;
mod dispatcher;
mod error;
mod group_commit;
mod hooks;
mod idempotency;
pub mod isolation;
mod jobs;
mod journal;
mod leases;
mod ledger;
pub mod limits;
mod parents;
mod queue;
mod refusal;
mod registry;
mod reviews;
mod runs;
mod runtime;
pub mod settings;
mod strays;
mod supervisor;

mod tasks;
mod watch;
mod watchers;

pub use admission::{is_blocked, may_begin, may_resume};
pub use bus::{Bus, Wake};
pub use calendar::Calendar;
pub use error::{Error, Result};
pub use hooks::{
    AfterCommit, CheckEvaluator, EndedAttempt, LiveAttempt, NextAttempt, Prompt, RunHooks,
};
pub use idempotency::Idempotency;
pub use ledger::{ExpectedCall, Ledger};
pub use queue::{Enqueued, Queue, enqueue, enqueue_once};
pub use registry::{Extensions, Registry};
pub use runs::Runs;
pub use runtime::{Attempt, FileStream, Resume, Runtime, StillWanted, undefined_agent};

pub use tasks::{Loop, NextPass, PAUSE_AFTER_ERROR, SAFETY_POLL, SLOW_POLL, TaskStatus, Tasks};
pub use watch::RunStreams;

use boxed_macro::boxed;
use chrono_tz::Tz;
use std::sync::Arc;
use store::Db;

/// The kernel's parts. A feature keeps a handle to each part that it needs.
pub struct Kernel {
    pub db: Db,
    /// The connections that are kept for the statements on every run's path.
    pub reserved: Db,
    pub tasks: Tasks,
    pub bus: Arc<Bus>,
    pub registry: Arc<Registry>,
    pub calendar: Arc<Calendar>,
    pub ledger: Arc<Ledger>,
    pub queue: Arc<Queue>,
    pub runs: Arc<Runs>,
    pub streams: Arc<RunStreams>,
    dispatcher: Arc<dispatcher::Dispatcher>,
    leases: Arc<leases::Leases>,
    strays: Arc<strays::Strays>,
}

#[boxed]
impl Kernel {
    /// The name of the loop that starts queued runs, as [`Tasks::statuses`] reports it.
    pub const DISPATCHER: &str = dispatcher::NAME;

    /// `server_zone` is the display zone until the operator chooses another. `key_id` stands for
    /// this process's encryption key, so that other processes can tell if theirs differs.
    pub async fn new(db: Db, server_zone: Tz, key_id: Option<i32>) -> Result<Self> {
        let (reserved, tasks) = (db.reserve(), Tasks::default());
        let bus = Arc::new(Bus::connect(db.clone(), key_id).await?);
        let calendar = Arc::new(Calendar::load(db.clone(), server_zone).await?);
        let (registry, ledger) = (Registry::new(&calendar), Ledger::new(&reserved, &calendar));
        let watchers = watchers::Watchers::new(&bus);
        let leases = leases::Leases::new(&reserved, &bus, &registry, &ledger);
        let journal = journal::Journal::new(&reserved, &tasks, &bus, &registry, &watchers);
        let supervisors = Arc::new(supervisor::Supervisors {
            db: db.clone(),
            tasks: tasks.clone(),
            registry: registry.clone(),
            leases: leases.clone(),
            ledger: ledger.clone(),
            journal,
        });
        let strays = strays::Strays::new(&db, &registry);
        let runs = Arc::new(Runs::new(db.clone(), registry.clone()));
        Ok(Self {
            queue: Queue::new(&reserved, &supervisors, &runs),
            dispatcher: dispatcher::Dispatcher::new(&reserved, &supervisors, &strays),
            streams: RunStreams::new(&db, &runs, &watchers),
            db,
            reserved,
            tasks,
            bus,
            registry,
            calendar,
            ledger,
            runs,
            leases,
            strays,
        })
    }

    /// Starts the loops of the kernel and the runtimes. Until then, runs are stored but none is
    /// dispatched.
    pub fn start(&self) {
        self.bus.start(&self.tasks);
        self.calendar.start(&self.tasks, &self.bus);
        self.leases.start(&self.tasks);
        self.dispatcher.start(&self.tasks, &self.bus);
        self.strays.start(&self.tasks);
        self.registry.runtimes().for_each(|runtime| runtime.start(&self.tasks));
    }
}
