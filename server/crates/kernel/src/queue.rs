//! Takes in new runs. Every run is stored by one statement, [`store::queue::enqueue`].
//!
//! That statement can also start the runs that admission lets through, which saves a commit between
//! a request and its agent. In any doubt a run is left for the dispatcher.

use crate::{
    Error, Idempotency, Result, Runs,
    group_commit::GroupCommit,
    jobs,
    leases::ClaimTime,
    supervisor::{Assignment, Supervisors},
};
use boxed_macro::boxed;
use contract::{Run, RunId};
use std::sync::Arc;
use store::{
    Conn, Db,
    queue::{self, Inserted, Starts},
    runs::RunSpec,
};

/// Queues runs in the caller's transaction, and returns the ids of those that were stored. A run is
/// left out if its fire, its idempotency key, its todo or its phase already has one.
pub async fn enqueue(conn: &mut Conn, runs: &[RunSpec]) -> store::Result<Vec<RunId>> {
    let inserted = queue::enqueue(conn, runs, None).await?;
    Ok(inserted.runs.into_iter().map(|stored| stored.run.id).collect())
}

/// Queues one run and returns its id, or returns that of the run that the same request made before.
pub async fn enqueue_once(conn: &mut Conn, run: RunSpec, request: &Idempotency) -> Result<RunId> {
    if let Some(id) = enqueue(conn, &[request.stamp(run)]).await?.pop() {
        return Ok(id);
    }
    let taken = || Error::conflict("Another run is already at this work.");
    request.earlier_run(conn).await?.ok_or_else(taken)
}

pub struct Queue {
    reserved: Db,
    supervisors: Arc<Supervisors>,
    runs: Arc<Runs>,
    submissions: GroupCommit<RunSpec, (Run, bool)>,
}

/// Runs that have been stored. Pass this to [`Queue::launch`] once they are committed.
#[must_use]
pub struct Enqueued {
    inserted: Inserted,
    claimed_at: ClaimTime,
}

#[boxed]
impl Queue {
    pub(crate) fn new(
        reserved: &Db,
        supervisors: &Arc<Supervisors>,
        runs: &Arc<Runs>,
    ) -> Arc<Self> {
        Arc::new(Self {
            reserved: reserved.clone(),
            supervisors: supervisors.clone(),
            runs: runs.clone(),
            submissions: GroupCommit::new(&supervisors.tasks),
        })
    }

    /// Stores a run that needs no transaction of its caller's, in a commit shared with others.
    pub async fn submit(self: &Arc<Self>, run: RunSpec, idempotency: &Idempotency) -> Result<Run> {
        let queue = self.clone();
        let write = move |runs| queue.clone().submit_all(runs);
        let submitted = match self.submissions.submit(idempotency.stamp(run.clone()), write).await {
            // The answer may have been lost after the run was stored, and a caller who is told of a
            // failure would ask again.
            Err(error) => return self.runs.get(&run.id).await.map_err(|_| error),
            Ok(submitted) => submitted,
        };
        let id = match submitted {
            // A place in a queue that is moving is not worth the query that counts it.
            Some((run, true)) => return Ok(run),
            Some((run, false)) => run.id,
            None => enqueue_once(&mut *self.supervisors.db.conn().await?, run, idempotency).await?,
        };
        self.runs.get(&id).await
    }

    /// Answers each with the stored run, and with whether its queue is moving.
    async fn submit_all(self: Arc<Self>, specs: Vec<RunSpec>) -> Result<Vec<Option<(Run, bool)>>> {
        let enqueued = self.enqueue_and_start(&mut *self.reserved.conn().await?, &specs).await?;
        let needs_no_message = |it: &queue::StoredRun| it.started.is_some() || it.waits_its_turn;
        let are_moving = Vec::from_iter(enqueued.inserted.runs.iter().map(needs_no_message));
        let mut answers = vec![None; specs.len()];
        for (run, is_moving) in self.launch(enqueued).into_iter().zip(are_moving) {
            if let Some(place) = specs.iter().position(|spec| spec.id == run.id) {
                answers[place] = Some((self.runs.with_links(run), is_moving));
            }
        }
        Ok(answers)
    }

    /// Does what [`enqueue`] does, and also gives a lease and a job to each run that may start now.
    /// The caller must not change the runs afterwards, and should commit soon: the statement may
    /// hold the dispatch lock.
    pub async fn enqueue_and_start(&self, conn: &mut Conn, runs: &[RunSpec]) -> Result<Enqueued> {
        let claimed_at = self.supervisors.leases.claim_time();
        let inserted = queue::enqueue(conn, runs, self.starts(runs).as_ref()).await?;
        Ok(Enqueued { inserted, claimed_at })
    }

    /// One statement starts the runs of one runtime, which is that of the first run.
    fn starts(&self, runs: &[RunSpec]) -> Option<Starts> {
        let Supervisors { registry, tasks, .. } = &*self.supervisors;
        let id = &runs.iter().find(|run| run.has_agent())?.runtime;
        let runtime = registry.runtime(id).filter(|_| !tasks.is_shutting_down())?;
        let capacity = registry.capacity_of(runtime)?;
        let runs = runs.iter().filter(|run| run.runtime == *id);
        let jobs = runs.filter_map(|run| jobs::first(registry, runtime, run)).collect();
        Some(Starts { capacity, jobs })
    }

    /// Gives a supervisor to each run that was started. Returns all the runs that were stored.
    pub fn launch(&self, Enqueued { inserted, claimed_at }: Enqueued) -> Vec<Run> {
        let claim = self.supervisors.claim(claimed_at, inserted.context);
        let launch = |stored: queue::StoredRun| {
            if let Some((run, job)) = stored.started {
                self.supervisors.supervise(Assignment { run, job, inherited: false }, &claim);
            }
            stored.run
        };
        inserted.runs.into_iter().map(launch).collect()
    }
}
