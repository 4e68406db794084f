//! Takes runs from the queue and from processes that are gone, and gives each a supervisor.

use crate::{
    Engine, agents,
    conditions::Conditions,
    delegation, reviews, runners,
    supervisor::{Assignment, Clock},
};
use contract::{Budget, JobId, Origin, Preferences, Reason, RunId, RunStatus, Time};
use rules::{
    prompts,
    supervision::{Next, RunEnd},
};
use runtimes::Runtime;
use std::{
    mem::replace,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};
use store::{
    Conn,
    jobs::{self, LiveJob, Turn},
    leases,
    locks::{self, Lock},
    queue::{self, Candidate, Claimed, Outlook},
};

use uuid::Uuid;

/// Their prompts are in memory together.
const CANDIDATES_AT_ONCE: u32 = 100;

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
        // Most wake-ups find nothing to do, which takes no lock to see.
        let (outlook, conditions) =
            self.look_ahead(&mut *self.reserved.conn().await?, runtime).await?;
        let has_expired =
            |outlook: &Outlook| outlook.first_expiry.is_some_and(|at| at <= outlook.now);
        if !has_expired(&outlook) && !outlook.has_reviews && conditions.room(&outlook) == 0 {
            return Ok(Some(conditions.next_change(&outlook)));
        }

        let mut tx = self.reserved.begin().await?;
        locks::take(&mut tx, Lock::Dispatch).await?;
        let leasing = self.leasing();
        let (outlook, conditions) = self.look_ahead(&mut tx, runtime).await?;
        let (clock, preferences) = (Clock::reading(outlook.now), &conditions.preferences);
        let mut assignments = Vec::new();
        if has_expired(&outlook) {
            for run in queue::take_over_expired(&mut tx).await? {
                let job = jobs::live(&mut tx, &run.lease.run).await?;
                assignments.push(Assignment::new(run, job, true, preferences));
            }
        }
        if outlook.has_reviews {
            reviews::advance(&mut tx, preferences, outlook.now).await?;
        }
        let admitted =
            self.admit(&mut tx, conditions.room(&outlook), preferences, outlook.now).await?;
        assignments.extend(
            admitted.into_iter().map(|(run, job)| Assignment::new(run, job, false, preferences)),
        );
        tx.commit().await?;

        for assignment in assignments {
            self.supervise(runtime.clone(), assignment, clock, leasing);
        }
        Ok(Some(conditions.next_change(&outlook)))
    }

    async fn look_ahead(
        &self,
        conn: &mut Conn,
        runtime: &Arc<dyn Runtime>,
    ) -> store::Result<(Outlook, Arc<Conditions>)> {
        let outlook = queue::outlook(conn).await?;
        let conditions = Arc::new(Conditions::read(&outlook, runtime.max_concurrent())?);
        self.intake.adopt(conditions.clone());
        self.has_strays.store(outlook.has_strays, Relaxed);
        Ok((outlook, conditions))
    }

    /// Gives up to `room` queued runs their jobs.
    async fn admit(
        &self,
        tx: &mut Conn,
        room: u32,
        preferences: &Preferences,
        now: Time,
    ) -> store::Result<Vec<(Claimed, LiveJob)>> {
        let per_agent = preferences.max_concurrent_per_agent;
        let (mut admitted, mut stored) = (Vec::<(Claimed, LiveJob)>::new(), 0);
        while admitted.len() < room as usize {
            let wanted = (room - admitted.len() as u32).min(CANDIDATES_AT_ONCE);
            let candidates = queue::candidates(tx, wanted, per_agent).await?;
            let (before, found) = (admitted.len(), candidates.len());
            for Candidate { run, live_of_agent, has_budget } in candidates {
                let others = || admitted[before..].iter().map(|(other, _)| other);
                let of_agent = others().filter(|other| other.agent == run.agent).count() as u32;
                if per_agent.zip(live_of_agent).is_some_and(|(most, live)| live + of_agent >= most)
                    || (run.lock.is_some() && others().any(|other| other.lock == run.lock))
                {
                    continue;
                }
                let mut end = needless_or_unusable(tx, &run).await?;
                if end.is_none() && (has_budget || preferences.budget != Budget::default()) {
                    // Each counts against the next one's budget.
                    queue::start(tx, &admitted[replace(&mut stored, admitted.len())..]).await?;
                    end = self.barred_by_budget(tx, &run, preferences, now).await?;
                }
                match end {
                    Some(end) => {
                        leases::finish(tx, &run.lease.run, &Next::End(end), run.spent).await?
                    }
                    None => {
                        let job = self.next_job(tx, &run, now).await?;
                        admitted.push((run, job));
                    }
                }
            }
            queue::start(tx, &admitted[replace(&mut stored, admitted.len())..]).await?;
            // A run that ends here wakes the next pass, which finds whatever was behind it.
            if found < wanted as usize {
                break;
            }
        }
        Ok(admitted)
    }

    async fn next_job(&self, tx: &mut Conn, run: &Claimed, now: Time) -> store::Result<LiveJob> {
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
        let mut job = new_job(&run.lease.run, run.job_count + 1, run.remote_agent(), prompt, now);
        job.retry_count = run.spent.attempts;
        if let Some(turn) = &run.continues {
            job.turn.conversation_id = turn.conversation_id.clone();
        }
        Ok(job)
    }

    async fn barred_by_budget(
        &self,
        tx: &mut Conn,
        run: &Claimed,
        preferences: &Preferences,
        now: Time,
    ) -> store::Result<Option<RunEnd>> {
        let (id, is_new) = (&run.lease.run, run.job_count == 0 && run.origin != Origin::Review);
        let mut over_budget =
            self.over_budget(tx, &[id.as_str()], preferences.budget, is_new, now).await?;
        Ok(over_budget.remove(id).map(RunEnd::over_budget))
    }
}

/// How a run ends that should get no further attempt.
async fn needless_or_unusable(tx: &mut Conn, run: &Claimed) -> store::Result<Option<RunEnd>> {
    let failed = |message| RunEnd::unfinished(RunStatus::Failed, Reason::AgentError, message);
    let unusable = || agents::unusable(&run.agent, run.defined.as_ref()).map(failed);
    Ok(runners::overtaken(tx, run).await?.or_else(unusable))
}

/// The ids follow from the run and the job's place in it. So a job that was withdrawn comes back
/// with the same ones, and a runtime that honours them cannot start it twice.
pub(crate) fn new_job(
    run: &RunId,
    position: u32,
    agent: &str,
    prompt: String,
    now: Time,
) -> LiveJob {
    let id_of = |what: &str| {
        let name = format!("{what} {run} {position}");
        Uuid::new_v5(&Uuid::NAMESPACE_OID, name.as_bytes()).to_string()
    };
    LiveJob {
        id: JobId::from_cuid(&store::cuid()),
        run_id: run.clone(),
        position,
        turn: Turn { conversation_id: id_of("conversation"), turn_id: id_of("turn") },
        agent_id: agent.to_owned(),
        task_prompt: prompt,
        retry_count: 0,
        started_at: now,
        accepted_at: None,
        waiting_since: None,
        waited_ms: 0,
        stop_cause: None,
    }
}
