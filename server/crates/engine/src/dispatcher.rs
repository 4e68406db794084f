//! Takes runs from the queue and from processes that are gone, and gives each a supervisor.

use crate::{
    Engine, agents, commons, delegation, preferences, reviews, runners,
    supervisor::{Assignment, Clock},
};
use contract::{JobId, Origin, Preferences, Reason, RunStatus, Time};
use rules::{
    prompts,
    supervision::{Next, RunEnd},
};
use runtimes::Runtime;
use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};
use store::{
    Conn,
    jobs::{self, LiveJob, Turn},
    leases,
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
            self.cannot_dispatch.store(pass.is_err(), Relaxed);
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
        let preferences = preferences::read(&mut tx).await?;

        let mut assignments = Vec::new();
        for run in queue::take_over_expired(&mut tx).await? {
            let job = jobs::live(&mut tx, &run.lease.run).await?;
            assignments.push(Assignment::new(run, job, true, &preferences));
        }
        reviews::advance(&mut tx, &preferences, now).await?;
        let hold = commons::hold(&mut tx, now).await?;
        if hold.is_none() && !preferences.paused {
            let capacity =
                commons::capacity(&mut tx, runtime.max_concurrent(), &preferences).await?;
            assignments.extend(self.admit(&mut tx, capacity, &preferences, now).await?);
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

    /// Gives queued runs their jobs, one by one, so that each counts against the next one's budget.
    async fn admit(
        &self,
        tx: &mut Conn,
        capacity: u32,
        preferences: &Preferences,
        now: Time,
    ) -> store::Result<Vec<Assignment>> {
        let mut admitted = Vec::new();
        while let Some(run) =
            queue::claim(tx, capacity, preferences.max_concurrent_per_agent).await?
        {
            if let Some(end) = self.needless_or_barred(tx, &run, preferences, now).await? {
                leases::finish(tx, &run.lease.run, &Next::End(end), run.spent).await?;
                continue;
            }
            let children = match run.job_count {
                0 => Vec::new(),
                _ => delegation::delegated_by(tx, &run.lease.run).await?,
            };
            let prompt = prompts::for_attempt(prompts::Attempt {
                prompt: &run.prompt,
                hand_off: run.hand_off.as_deref(),
                children: &children,
                checks: &run.done_when,
                must_push: self.workspace_is_git(),
            });
            let job = next_job(&run, prompt, now);
            jobs::insert(tx, &job).await?;
            admitted.push(Assignment::new(run, job, false, preferences));
        }
        Ok(admitted)
    }

    /// How a run ends that should get no further attempt.
    async fn needless_or_barred(
        &self,
        tx: &mut Conn,
        run: &Claimed,
        preferences: &Preferences,
        now: Time,
    ) -> store::Result<Option<RunEnd>> {
        if let Some(end) = runners::overtaken(tx, run).await? {
            return Ok(Some(end));
        }
        if let Some(message) = agents::unusable(&run.agent, run.defined.as_ref()) {
            return Ok(Some(RunEnd::unfinished(RunStatus::Failed, Reason::AgentError, message)));
        }
        let (id, is_new) = (&run.lease.run, run.job_count == 0 && run.origin != Origin::Review);
        let mut over_budget =
            self.over_budget(tx, &[id.as_str()], preferences.budget, is_new, now).await?;
        Ok(over_budget.remove(id).map(RunEnd::over_budget))
    }
}

/// The ids follow from the run and the job's place in it. So a job that was withdrawn comes back
/// with the same ones, and a runtime that honours them cannot start it twice.
fn next_job(run: &Claimed, task_prompt: String, now: Time) -> LiveJob {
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
        agent_id: run.remote_agent().to_owned(),
        task_prompt,
        retry_count: run.spent.attempts,
        started_at: now,
        accepted_at: None,
        waiting_since: None,
        waited_ms: 0,
        stop_cause: None,
    }
}
