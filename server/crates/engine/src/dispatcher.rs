//! Takes runs from the queue and from processes that are gone, and gives each a supervisor.

use crate::{
    Engine, commons,
    supervisor::{Assignment, Clock},
};
use contract::{JobId, Time};
use rules::prompts;
use runtimes::Runtime;
use std::{sync::Arc, time::Duration};
use store::{
    jobs::{self, LiveJob, Turn},
    locks::{self, Lock},
    queue::{self, Claimed},
};
use tokio::time::Instant;
use uuid::Uuid;

impl Engine {
    /// A pass is never cut off: a run that it has claimed gets a supervisor, if only to hand it on.
    pub(crate) async fn dispatch(self, runtime: Arc<dyn Runtime>) {
        while !self.shutdown.is_cancelled() {
            let pass = self.dispatch_once(&runtime).await;
            let rest = self.rest("start queued runs", pass, &self.bus.queue);
            self.shutdown.run_until_cancelled(rest).await;
        }
    }

    async fn dispatch_once(&self, runtime: &Arc<dyn Runtime>) -> store::Result<Option<Duration>> {
        let mut tx = self.db.begin().await?;
        locks::take(&mut tx, Lock::Dispatch).await?;
        let leased_at = Instant::now();
        let now = store::now(&mut tx).await?;
        let clock = Clock::reading(now);

        let mut assignments = Vec::new();
        for run in queue::take_over_expired(&mut tx).await? {
            let job = jobs::live(&mut tx, &run.lease.run).await?;
            assignments.push(Assignment { run, job, inherited: true });
        }
        let hold = commons::hold(&mut tx, now).await?;
        if hold.is_none() {
            let capacity = commons::capacity(&mut tx, runtime.max_concurrent()).await?;
            let claimed = queue::claim(&mut tx, capacity).await?;
            let new_jobs: Vec<LiveJob> = claimed.iter().map(|run| next_job(run, now)).collect();
            if !new_jobs.is_empty() {
                jobs::insert(&mut tx, &new_jobs).await?;
            }
            let pairs = claimed.into_iter().zip(new_jobs);
            assignments.extend(pairs.map(|(run, job)| Assignment { run, job, inherited: false }));
        }
        let next_change = queue::next_change(&mut tx).await?;
        tx.commit().await?;

        for assignment in assignments {
            self.supervise(runtime.clone(), assignment, clock, leased_at);
            // An abort may have been announced before this process knew that it held the lease.
            self.bus.leases.notify_one();
        }
        let hold_ends = hold.and_then(|hold| (hold.until - now).to_std().ok());
        Ok(next_change.into_iter().chain(hold_ends).min())
    }
}

/// The ids follow from the run and the job's place in it. So a job that was withdrawn comes back
/// with the same ones, and a runtime that honours them cannot start it twice.
fn next_job(run: &Claimed, now: Time) -> LiveJob {
    let position = run.job_count + 1;
    let id_of = |what: &str| {
        let name = format!("{what} {} {position}", run.lease.run);
        Uuid::new_v5(&Uuid::NAMESPACE_OID, name.as_bytes()).to_string()
    };
    let continued = run.continues.as_ref().map(|turn| turn.conversation_id.clone());
    let conversation_id = continued.unwrap_or_else(|| id_of("conversation"));
    LiveJob {
        id: JobId::from_cuid(&store::cuid()),
        run_id: run.lease.run.clone(),
        position,
        turn: Turn { conversation_id, turn_id: id_of("turn") },
        agent_id: run.agent.clone(),
        task_prompt: prompts::for_attempt(&run.prompt, run.hand_off.as_deref(), &run.done_when),
        retry_count: run.spent.attempts,
        started_at: now,
        accepted_at: None,
        waiting_since: None,
        waited_ms: 0,
        stop_cause: None,
    }
}
