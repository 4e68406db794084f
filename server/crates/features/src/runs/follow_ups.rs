//! Retries a run that has ended, or replies to it. Each makes a new run.

use crate::{
    agents::Agents,
    assignments::{phase_run, todo_run},
    audit::enqueue_audited,
    projects::phase_with_agent,
    retries,
    threads::Threads,
    todos::hold,
    workspace::config,
};
use boxed_macro::boxed;
use contract::{Check, Limits, Mode, NewRun, Origin, Run, RunId, RunStatus, RuntimeKind, TodoId};
use kernel::{Error, Idempotency, Kernel, Registry, Result, Runs, settings::preferences};
use rules::validation;
use std::sync::Arc;
use store::{
    Conn, Db, jobs,
    runs::{self, RunSpec},
};

pub struct FollowUps {
    db: Db,
    registry: Arc<Registry>,
    runs: Arc<Runs>,
    agents: Arc<Agents>,
    threads: Arc<Threads>,
}

#[boxed]
impl FollowUps {
    pub fn new(kernel: &Kernel, agents: &Arc<Agents>, threads: &Arc<Threads>) -> Arc<Self> {
        Arc::new(Self {
            db: kernel.db.clone(),
            registry: kernel.registry.clone(),
            runs: kernel.runs.clone(),
            agents: agents.clone(),
            threads: threads.clone(),
        })
    }

    /// Starts a new run of the same work, as its schedule, its todo or its project now has it. A
    /// plan that did not complete keeps the steps that did.
    pub async fn retry(&self, id: &RunId, key: Option<&str>) -> Result<Run> {
        self.retry_within(id, None, key).await
    }

    /// Retries a run, with a new limit on cost if one is given.
    pub async fn retry_within(
        &self,
        id: &RunId,
        max_cost_usd: Option<f64>,
        key: Option<&str>,
    ) -> Result<Run> {
        let idempotency = Idempotency::new(key, ("retry", id))?;
        let mut earlier = self.ended_run(id, "retried").await?;
        earlier.agent = earlier.first_agent().to_owned();
        earlier.limits.max_cost_usd = max_cost_usd.or(earlier.limits.max_cost_usd);
        if matches!(earlier.origin, Origin::Message | Origin::Delegation)
            && let Some(turn) =
                self.threads.follow_turn(&earlier, &earlier.prompt, &idempotency).await?
        {
            return Ok(turn);
        }
        let has_completed = earlier.status == RunStatus::Completed;
        let mut spec = follow_up(earlier.clone(), Origin::Retry);
        if let Some(todo) = spec.todo_id.clone() {
            return self
                .runs
                .get(&self.retry_todo((id, &todo), spec, max_cost_usd, idempotency).await?)
                .await;
        }
        let mut tx = self.db.begin().await?;
        let mut is_plan = earlier.is_plan();
        let present = crate::schedules::drafts::present_work(&mut tx, &earlier).await?;
        let has_new_text = store::schedules::has_new_text(&mut tx, id).await?;
        if let Some(present) = present {
            let limits = Limits { max_cost_usd, ..Limits::default() }.or(present.limits);
            let (follows_id, origin) = (spec.follows_id, spec.origin);
            spec = RunSpec { limits, follows_id, origin, due_at: None, preflight: None, ..present };
            is_plan &= !has_new_text;
        }
        if spec.phase.is_some() && runs::continues(&mut tx, id).await?.is_none() {
            spec = present_phase(&mut tx, spec, max_cost_usd).await?;
        }
        if is_plan {
            spec.prompt = store::plans::text(&mut tx, id).await?;
        }
        let run = enqueue_retry(&mut tx, &idempotency, spec, id, is_plan && !has_completed).await?;
        tx.commit().await?;
        self.runs.get(&run).await
    }

    /// The todo may have changed since, so the prompt is written afresh.
    async fn retry_todo(
        &self,
        (run, id): (&RunId, &TodoId),
        earlier: RunSpec,
        max_cost_usd: Option<f64>,
        idempotency: Idempotency,
    ) -> Result<RunId> {
        let mut tx = self.db.begin().await?;
        let todo = store::todos::lock(&mut tx, id).await?.filter(|it| it.deleted_at.is_none());
        if let Some(run) = idempotency.earlier_run(&mut tx).await? {
            return Ok(run);
        }
        retries::check(&mut tx, run, &idempotency).await?;
        let refusal = |why: &str| Error::Conflict(format!("Its todo {why}."));
        let todo = todo.ok_or_else(|| refusal("has been deleted"))?;

        if todo.open_run.is_some() {
            return Err(refusal("has a run that has not ended"));
        }
        let preferences = preferences(&mut tx).await?;
        let fresh = todo_run(&mut tx, &self.agents, &todo.todo, &preferences, None).await?;
        let fresh = fresh.ok_or_else(|| refusal("has no agent"))?;
        let raised = Limits { max_cost_usd, ..Limits::default() };
        let (limits, lock) =
            (raised.or(fresh.limits).or(earlier.limits), fresh.lock.clone().or(earlier.lock));
        let run = enqueue_audited(
            &mut tx,
            &idempotency,
            "run.retry",
            RunSpec { origin: Origin::Retry, limits, lock, deliver: earlier.deliver, ..fresh },
        )
        .await?;
        hold(&mut tx, &todo, &run).await?;
        tx.commit().await?;
        Ok(run)
    }

    /// Starts a new run that goes on with the conversation.
    pub async fn reply(&self, id: &RunId, text: String, key: Option<&str>) -> Result<Run> {
        validation::prompt("text", &text).map_or(Ok(()), Err)?;
        let idempotency = Idempotency::new(key, ("reply", id, &text))?;
        let earlier = self.ended_run(id, "replied to").await?;
        if let Some(turn) = self.threads.follow_turn(&earlier, &text, &idempotency).await? {
            return Ok(turn);
        } else if !self.can_continue(&earlier) {
            return Err(Error::conflict(
                "Only a conversation in LibreChat or on the model runtime can be continued.",
            ));
        }
        let spec = follow_up(earlier, Origin::Reply);
        if spec.mode == Mode::Sync {
            return Err(Error::conflict("A synchronous run leaves no conversation to continue."));
        }
        let mut tx = self.db.begin().await?;
        let turn = jobs::last_turn(&mut tx, id).await?.ok_or_else(|| {
            Error::conflict("This run never began a conversation. Retry it instead.")
        })?;
        let lane = Some(turn.conversation_id.clone());
        // The checks are dropped, since they were about the first request. An answer to a question
        // would fail them, and be asked for again at a cost.
        let spec = RunSpec {
            prompt: text,
            done_when: spec
                .done_when
                .iter()
                .filter(|it| matches!(it, Check::AnyReply(_)))
                .cloned()
                .collect(),
            todo_id: None,
            deliver: Vec::new(),
            continues: Some(turn),
            lane,
            ..spec
        };
        let id = enqueue_audited(&mut tx, &idempotency, "run.reply", spec).await?;
        tx.commit().await?;
        self.runs.get(&id).await
    }

    fn can_continue(&self, run: &Run) -> bool {
        self.registry.runtime(&run.runtime.into()).is_some_and(|it| it.capabilities().can_continue)
    }

    async fn ended_run(&self, id: &RunId, action: &str) -> Result<Run> {
        let run = self.runs.get(id).await?;
        let too_soon = || Error::Conflict(format!("A run can be {action} once it has ended."));
        Some(run).filter(|run| run.status.has_ended()).ok_or_else(too_soon)
    }
}

/// The project may have been renamed or given another agent since, so the run is written afresh.
async fn present_phase(
    tx: &mut Conn,
    retry: RunSpec,
    max_cost_usd: Option<f64>,
) -> Result<RunSpec> {
    let (Some(id), Some(name)) = (&retry.project_id, &retry.phase) else { return Ok(retry) };
    let project = store::projects::get(tx, id).await?;
    let project = project.ok_or_else(|| Error::conflict("Its project has been removed."))?;
    let least_far = project.documents_of(name).map(|it| it.status).min();
    if project.status.has_passed() || least_far.is_some_and(|it| it.has_passed()) {
        return Err(Error::Conflict(format!("Its project has no {name} work left to do.")));
    }
    let phases = config(tx).await?.phases();
    let phase = phase_with_agent(&project, &phases, Some(name))?;
    let RunSpec { name, agent, prompt, limits, lock, .. } =
        phase_run(tx, false, &project, phase, None, None).await?;
    let limits = Limits { max_cost_usd, ..Limits::default() }.or(limits).or(retry.limits);
    Ok(RunSpec { name, agent, prompt, limits, lock: lock.or(retry.lock), ..retry })
}

/// `keeps_steps` gives a plan the steps that the earlier one has completed.
pub async fn enqueue_retry(
    tx: &mut Conn,
    idempotency: &Idempotency,
    mut spec: RunSpec,
    earlier: &RunId,
    keeps_steps: bool,
) -> Result<RunId> {
    retries::check(tx, earlier, idempotency).await?;
    spec.continues = runs::continues(tx, earlier).await?;
    let schedule = match &spec.schedule_id {
        Some(schedule) => store::schedules::get(tx, schedule).await?,
        None => None,
    };
    spec.lane = spec.continues.as_ref().map(|turn| turn.conversation_id.clone());
    if let Some(schedule) = schedule.filter(|_| spec.continues.is_none()) {
        (spec.lane, spec.deliver) = (crate::schedules::lane_of(&schedule), schedule.spec.deliver);
    }
    let (new, run) = (spec.id.clone(), enqueue_audited(tx, idempotency, "run.retry", spec).await?);
    if run == new {
        store::preflights::inherit(tx, &run, earlier).await?;
    }
    if keeps_steps && run == new {
        store::steps::inherit(tx, &run, earlier).await?;
    }
    Ok(run)
}

pub fn follow_up(earlier: Run, origin: Origin) -> RunSpec {
    // The runtime is looked up again, since the agent's file may have changed it.
    let runtime = if earlier.is_plan() { RuntimeKind::Plan } else { RuntimeKind::default() };
    let Run { agent, prompt, limits, done_when, mode, lock, deliver, .. } = earlier;
    let Run { id, name, schedule_id, runner, todo_id, project_id, phase, .. } = earlier;
    let work = NewRun { agent, prompt, limits, done_when, mode, lock, deliver };
    RunSpec {
        follows_id: Some(id),
        runtime: runtime.into(),
        schedule_id,
        runner,
        todo_id,
        project_id,
        phase,
        ..RunSpec::new(name, origin, work)
    }
}
