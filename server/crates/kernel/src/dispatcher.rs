//! Takes runs from the queue and from processes that are gone, and gives each a supervisor.

use crate::{
    Bus, Loop, NextPass, Result, SAFETY_POLL, Tasks, Wake,
    isolation::{Batch, fail_run, isolate},
    jobs, refusal, reviews,
    strays::Strays,
    supervisor::{Assignment, Supervisors},
};
use contract::{Reason, RunStatus};
use parking_lot::Mutex;
use rules::supervision::{Next, RunEnd};
use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::SeqCst},
};
use store::{
    Db,
    admission::{self, Admitted, Answer},
    endings,
    jobs::LiveJob,
    locks::{self, Lock},
    notices::Notice,
    queue::{self, Capacity},
};

pub const NAME: &str = "dispatcher";
/// A batch is kept small because all of its prompts are in memory together.
const RUNS_PER_BATCH: u32 = 100;

pub struct Dispatcher {
    reserved: Db,
    supervisors: Arc<Supervisors>,
    strays: Arc<Strays>,
    /// Counts the notices that may have come with a new run in the queue.
    arrivals: AtomicU64,
    /// That count before the last snapshot, if the snapshot showed an empty queue.
    empty_as_of: Mutex<Option<u64>>,
}

impl Dispatcher {
    pub fn new(reserved: &Db, supervisors: &Arc<Supervisors>, strays: &Arc<Strays>) -> Arc<Self> {
        Arc::new(Self {
            reserved: reserved.clone(),
            supervisors: supervisors.clone(),
            strays: strays.clone(),
            arrivals: AtomicU64::new(0),
            empty_as_of: Mutex::default(),
        })
    }

    /// A pass is never cut off, so that each run it claims gets a supervisor to hand it over.
    pub fn start(self: &Arc<Self>, tasks: &Tasks, bus: &Bus) {
        let wake = Wake::default();
        let (dispatcher, waker) = (self.clone(), wake.clone());
        bus.subscribe(move |notice| _ = dispatcher.hear(notice).then(|| waker.notify_one()));
        tasks.repeat(
            Loop::named(NAME).woken_by(wake).finishing_its_pass().vital(),
            self,
            Self::pass,
        );
    }

    /// Returns whether the notice calls for a pass.
    fn hear(&self, notice: &Notice) -> bool {
        match notice {
            Notice::Room => *self.empty_as_of.lock() != Some(self.arrivals.load(SeqCst)),
            Notice::Queue | Notice::Settings | Notice::Agents | Notice::Gap => {
                self.arrivals.fetch_add(1, SeqCst);
                true
            }
            _ => false,
        }
    }

    async fn pass(self: Arc<Self>) -> Result<NextPass> {
        let arrivals = self.arrivals.load(SeqCst);
        let capacities = self.supervisors.registry.capacities();
        let unusable = self.supervisors.registry.runtimes().filter(|it| it.capacity().is_err());
        let unusable = Vec::from_iter(unusable.map(|runtime| runtime.id()));
        let unusable = Vec::from_iter(unusable.iter().map(|id| id.as_str()));
        // Most wake-ups find nothing to do, and this takes no lock to see that.
        let snapshot =
            queue::snapshot(&mut *self.reserved.conn().await?, &capacities, &unusable).await?;
        let set_aside = |id, cause| fail_run(&self.reserved, id, cause);
        self.strays.set_any(snapshot.has_strays);
        *self.empty_as_of.lock() = snapshot.is_empty.then_some(arrivals);
        if snapshot.has_reviews {
            let registry = &self.supervisors.registry;
            let advance = |batch| reviews::advance(&self.reserved, registry, batch);
            isolate(RUNS_PER_BATCH, advance, set_aside).await?;
        }
        if snapshot.has_stranded {
            isolate(RUNS_PER_BATCH, |batch| self.refuse_stranded(&unusable, batch), set_aside)
                .await?;
        }
        if snapshot.has_expired_lease {
            let take_over = |batch| self.take_over(&capacities, batch);
            while isolate(RUNS_PER_BATCH, take_over, set_aside).await? {}
        }
        for capacity in capacities.iter().filter(|it| snapshot.startable.contains(&it.runtime)) {
            while isolate(RUNS_PER_BATCH, |batch| self.admit(capacity, batch), set_aside).await? {}
        }
        let until_change = snapshot.next_change.map(|at| (at - snapshot.now).to_std());
        Ok(Some(until_change.map_or(SAFETY_POLL, |span| span.unwrap_or_default().min(SAFETY_POLL))))
    }

    /// A run waits for a runtime that this process cannot use, unless it could not start there
    /// anyway. Each write wakes the next pass, which takes the agent's next run.
    async fn refuse_stranded(&self, runtimes: &[&str], batch: Batch) -> Result<()> {
        let mut tx = self.reserved.begin().await?;
        for run in
            batch.take(queue::lock_one_of_each_agent(&mut tx, runtimes, batch.limit).await?)?
        {
            if let Some(why) = refusal::reason(self.supervisors.registry.runtime_of(&run)?, &run) {
                let end = RunEnd::unfinished(RunStatus::Failed, Reason::AgentError, why);
                endings::finish(&mut tx, &run.id, &Next::End(end), run.spent).await?;
            }
        }
        Ok(tx.commit().await?)
    }

    /// Takes over runs whose leases have run out. Returns whether there may be more.
    async fn take_over(&self, capacities: &[Capacity], batch: Batch) -> Result<bool> {
        let (mut tx, claimed_at) =
            (self.reserved.begin().await?, self.supervisors.leases.claim_time());
        let (context, rows) = queue::take_over_expired(&mut tx, capacities, batch.limit).await?;
        let mut assignments = Vec::new();
        for run in batch.take(rows)? {
            let job = store::jobs::live(&mut tx, &run.id).await?;
            assignments.push(Assignment { run, job, inherited: true });
        }
        tx.commit().await?;
        let may_be_more = assignments.len() == batch.limit as usize;
        let claim = self.supervisors.claim(claimed_at, context);
        assignments.into_iter().for_each(|it| self.supervisors.supervise(it, &claim));
        Ok(may_be_more && !self.supervisors.tasks.is_shutting_down())
    }

    /// Starts the queued runs that admission lets through. Returns whether there may be more.
    async fn admit(&self, capacity: &Capacity, batch: Batch) -> Result<bool> {
        let mut tx = self.reserved.begin().await?;
        locks::take(&mut tx, Lock::Dispatch).await?;
        let claimed_at = self.supervisors.leases.claim_time();
        let Admitted { context, runs, mut answers } =
            admission::lock_next(&mut tx, capacity, batch.limit).await?;
        let admitted = batch.take(runs)?;
        let may_be_more = admitted.len() == batch.limit as usize;
        let mut starts = Vec::new();
        for run in admitted {
            // A feature's end comes first: work that is no longer needed has broken no budget.
            let job = jobs::next(&mut tx, &self.supervisors.registry, &run, context.now).await?;
            let paid_for = match (job, answers.remove(run.id.as_str())) {
                (Ok(_), Some(Answer::OverLimit(breach))) => Err(RunEnd::over_limit(breach)),
                (Ok(job), Some(Answer::Starts(reserved_usd))) => {
                    Ok(LiveJob { reserved_usd, ..job })
                }
                (job, _) => job,
            };
            match paid_for {
                Ok(job) => starts.push((run, job)),
                // This write wakes the next pass, which gives its slot to another run.
                Err(end) => endings::finish(&mut tx, &run.id, &Next::End(end), run.spent).await?,
            }
        }
        queue::start(&mut tx, &starts).await?;
        tx.commit().await?;
        let claim = self.supervisors.claim(claimed_at, context);
        for (run, job) in starts {
            self.supervisors.supervise(Assignment { run, job, inherited: false }, &claim);
        }
        Ok(may_be_more && !self.supervisors.tasks.is_shutting_down())
    }
}
