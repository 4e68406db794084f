//! All of the simulator's state, behind one lock.
//!
//! Runs have no tasks of their own. Every update first and last plays whatever is due, so a request
//! never sees a run halfway through a step, and a frozen clock makes the simulator deterministic.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::account::Account;
use super::agents::Agents;
use super::clock::{Clock, Time};
use super::history::History;
use super::limits::Limits;
use super::mcp::Mcp;
use super::runs::Run;
use super::script::Director;
use super::{Fault, Options, Stats, Step};

pub struct World {
    pub options: Options,
    pub clock: Clock,
    /// Lags behind the clock while overdue steps are played, each at its own time.
    pub now: Time,
    pub account: Account,
    pub agents: Agents,
    pub limits: Limits,
    pub history: History,
    /// Oldest first.
    pub runs: Vec<Run>,
    /// The conversation that each `clientRequestId` started.
    pub client_requests: HashMap<String, String>,
    pub scripts: VecDeque<Vec<Step>>,
    pub director: Option<Director>,
    pub mcp: Mcp,
    pub faults: VecDeque<Fault>,
    pub open_gates: HashSet<String>,
    pub down: bool,
    /// The running totals. `stats` adds the fields that describe the present.
    pub tally: Stats,
}

impl World {
    fn new(options: Options) -> Self {
        let clock = Clock::new(options.frozen_clock);
        Self {
            now: clock.now(),
            clock,
            account: Account::default(),
            agents: Agents::new(&options),
            limits: Limits::default(),
            history: History::new(options.version),
            runs: Vec::new(),
            client_requests: HashMap::new(),
            scripts: VecDeque::new(),
            director: None,
            mcp: Mcp::default(),
            faults: VecDeque::new(),
            open_gates: HashSet::new(),
            down: false,
            tally: Stats::default(),
            options,
        }
    }

    pub fn stats(&self) -> Stats {
        Stats {
            violations: self.account.total_score(),
            banned: self.account.is_banned(self.now),
            active: self.active_ids(),
            subscribers: self.runs.iter().map(|run| run.audience.size()).sum(),
            titles: self.history.titles(),
            ..self.tally.clone()
        }
    }

    /// Takes the first queued fault that `applies`, leaving those for other routes in place.
    pub fn take_fault(&mut self, applies: impl Fn(&Fault) -> bool) -> Option<Fault> {
        self.faults.remove(self.faults.iter().position(applies)?)
    }
}

#[derive(Clone)]
pub struct Shared {
    world: Arc<Mutex<World>>,
    changes: watch::Sender<()>,
    pub shutdown: CancellationToken,
}

impl Shared {
    pub fn new(options: Options) -> Self {
        Self {
            world: Arc::new(Mutex::new(World::new(options))),
            changes: watch::Sender::new(()),
            shutdown: CancellationToken::new(),
        }
    }

    pub fn read<T>(&self, look: impl FnOnce(&World) -> T) -> T {
        look(&self.lock())
    }

    pub fn update<T>(&self, change: impl FnOnce(&mut World) -> T) -> T {
        let mut world = self.lock();
        world.catch_up();
        let result = change(&mut world);
        world.catch_up();
        self.changes.send_replace(());
        result
    }

    pub async fn until(&self, condition: impl Fn(&Stats) -> bool) {
        self.until_world(|world| condition(&world.stats())).await;
    }

    pub async fn until_open(&self, gate: &str) {
        self.until_world(|world| world.open_gates.contains(gate)).await;
    }

    pub async fn until_world(&self, condition: impl Fn(&World) -> bool) {
        let mut changes = self.changes.subscribe();
        while !self.read(&condition) {
            // It cannot fail while `self` holds the sender.
            _ = changes.changed().await;
        }
    }

    /// Moves the runs on between requests, until the simulator stops.
    pub async fn keep_time(self) {
        let mut changes = self.changes.subscribe();
        loop {
            changes.mark_unchanged();
            let nap = self.read(|world| world.clock.sleep_needed(world.next_due()?.0));
            tokio::select! {
                () = tokio::time::sleep(nap.unwrap_or(Duration::MAX)) => self.update(|_| ()),
                _ = changes.changed() => {}
                () = self.shutdown.cancelled() => return,
            }
        }
    }

    /// Ignores poisoning: a second panic, in `Drop`, would hide the first.
    fn lock(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
