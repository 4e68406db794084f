//! The Task Runner and the Project Runner. A tick finds work, queues a run for each piece and
//! ends, all in one transaction. It calls no model.

use crate::{
    agents::Agents,
    alerts::Alerts,
    assignments::{phase_run, todo_run},
    audit::enqueue_audited,
    schedules::end_failure_streak,
    todos::hold,
    workspace::{WorkspaceMirror, config},
};
use boxed_macro::boxed;
use contract::{
    InboxKind, Origin, PlannedRun, ProjectFilter, ProjectId, Reason, Run, RunId, RunStatus, Runner,
    SpendingLimit, TodoId, text,
};
use kernel::{
    Error, Idempotency, Kernel, Ledger, Loop, NextPass, Result, Runs, SAFETY_POLL, enqueue,
    isolation::{Batch, fail_run, isolate},
    settings::preferences,
};
use rules::{
    alerts::NewInboxItem,
    phases,
    supervision::{Next, RunEnd, Spent},
};
use serde::de::DeserializeOwned;
use std::sync::Arc;
use store::{
    Conn, Db, Rows,
    notices::Notice,
    runs::RunSpec,
    ticks::{self, Tick},
    todos::StoredTodo,
};

/// A tick starts at most this many todos. Any more wait for the next tick.
const TODOS_PER_TICK: u32 = 100;

/// A run to be started, and the todo that it takes.
type FoundWork = (RunSpec, Option<StoredTodo>);

pub struct Runners {
    db: Db,
    ledger: Arc<Ledger>,
    runs: Arc<Runs>,
    alerts: Arc<Alerts>,
    agents: Arc<Agents>,
    workspace: Arc<WorkspaceMirror>,
}

#[boxed]
impl Runners {
    pub fn new(
        kernel: &Kernel,
        alerts: &Arc<Alerts>,
        agents: &Arc<Agents>,
        workspace: &Arc<WorkspaceMirror>,
    ) -> Arc<Self> {
        Arc::new(Self {
            db: kernel.db.clone(),
            ledger: kernel.ledger.clone(),
            runs: kernel.runs.clone(),
            alerts: alerts.clone(),
            agents: agents.clone(),
            workspace: workspace.clone(),
        })
    }

    pub async fn run_now(&self, runner: Runner, key: Option<&str>) -> Result<Run> {
        let idempotency = Idempotency::new(key, ("tick", runner))?;
        let mut tx = self.db.begin().await?;
        let id = enqueue_audited(
            &mut tx,
            &idempotency,
            "runner.run_now",
            RunSpec::tick(runner, Origin::RunNow),
        )
        .await?;
        tx.commit().await?;
        self.runs.get(&id).await
    }

    /// Lists what a tick would start now.
    pub async fn dry_run(&self, runner: Runner) -> Result<Vec<PlannedRun>> {
        self.prepare(runner).await?;
        let found = self.find_work(&mut *self.db.conn().await?, runner, None, false).await?;
        Ok(found.into_iter().map(|(spec, _)| planned(spec)).collect())
    }

    /// Does a dry run from the last reading of the workspace. A todo's prompt takes a search of the
    /// skills, so only the prompt of `opened` is written, and the others are empty.
    pub async fn preview(
        &self,
        runner: Runner,
        opened: Option<&TodoId>,
    ) -> Result<Vec<PlannedRun>> {
        if runner == Runner::Projects {
            self.workspace.source()?;
            self.workspace.state().await?.problem.map_or(Ok(()), |it| Err(Error::Outside(it)))?;
            let found = self.find_work(&mut *self.db.conn().await?, runner, None, false).await?;
            return Ok(found.into_iter().map(|(spec, _)| planned(spec)).collect());
        }
        let conn = &mut *self.db.conn().await?;
        let (preferences, mut all) = (preferences(conn).await?, Vec::new());
        let ready = store::todos::ready(conn, &preferences, TODOS_PER_TICK).await?;
        for StoredTodo { todo, .. } in ready.decode_each().flatten() {
            if Some(&todo.id) == opened {
                all.extend(
                    todo_run(conn, &self.agents, &todo, &preferences, None).await?.map(planned),
                );
            } else if let Some((agent, _)) = rules::todos::assigned_agent(&todo, &preferences) {
                all.push(PlannedRun {
                    name: text::shorten(&todo.title, crate::assignments::NAME_CHARS),
                    agent: agent.to_owned(),
                    prompt: String::new(),
                    todo_id: Some(todo.id),
                    project_id: todo.project_id,
                });
            }
        }
        Ok(all)
    }

    pub async fn is_scheduled(&self, runner: Runner) -> Result<bool> {
        Ok(ticks::is_scheduled(&mut *self.db.conn().await?, runner).await?)
    }

    pub fn start(self: &Arc<Self>, kernel: &Kernel) {
        let wake = kernel
            .bus
            .wake_on(|it| matches!(it, Notice::Ticks | Notice::Settings | Notice::Workspace));
        kernel.tasks.repeat(Loop::named("runners").vital().woken_by(wake), self, Self::pass);
    }

    async fn pass(self: Arc<Self>) -> Result<NextPass> {
        let queued = ticks::queued(&mut *self.db.conn().await?).await?;
        let (mut next, set_aside) = (None, |id, cause| fail_run(&self.db, id, cause));
        for id in &queued {
            let is_blocked = kernel::is_blocked(&mut *self.db.conn().await?, id).await?;
            if is_blocked || !isolate(1, |batch| self.carry_out(id, batch), set_aside).await? {
                next = Some(SAFETY_POLL);
            }
        }
        Ok(next)
    }

    /// Returns false if the tick must wait, because the workspace is away.
    async fn carry_out(&self, id: &RunId, batch: Batch) -> Result<bool> {
        let found = ticks::get_queued(&mut *self.db.conn().await?, id).await?;
        let Some(tick) = batch.take(found)?.pop() else { return Ok(true) };
        let problem = match self.prepare(tick.runner).await {
            Err(error @ Error::Database(_)) => return Err(error),
            Err(Error::Outside(_)) => return Ok(false),
            prepared => prepared.err(),
        };
        let mut tx = self.db.begin().await?;
        if ticks::lock(&mut tx, &tick.id).await? {
            let end = match problem {
                Some(problem) => {
                    RunEnd::unfinished(RunStatus::Failed, Reason::Unreachable, problem.to_string())
                }
                None => self.dispatch_work(&mut tx, &tick).await?,
            };
            store::endings::finish(&mut tx, &tick.id, &Next::End(end), Spent::default()).await?;
        }
        tx.commit().await?;
        Ok(true)
    }

    /// Reads the workspace afresh before a tick. A todo needs it only for its skill, so the Task
    /// Runner makes do with the last copy if that fails.
    async fn prepare(&self, runner: Runner) -> Result<()> {
        if runner == Runner::Projects {
            self.workspace.source()?;
            return self.workspace.refresh().await;
        } else if self.workspace.source().is_err() {
            return Ok(());
        }
        let preferences = preferences(&mut *self.db.conn().await?).await?;
        let ready = store::todos::ready(&mut *self.db.conn().await?, &preferences, 1).await?;
        if !ready.ids().is_empty() {
            self.workspace.refresh().await.ok();
        }
        Ok(())
    }

    async fn dispatch_work(&self, tx: &mut Conn, tick: &Tick) -> store::Result<RunEnd> {
        let breach = self.ledger.breaches(tx, &[tick.id.as_str()], true).await?.pop();
        let breach = breach.map(|(_, breach)| breach);
        let found = self.find_work(tx, tick.runner, Some(tick), breach.is_some()).await?;
        let has_work = !found.is_empty();
        let mut started = Vec::new();
        for (spec, todo) in found {
            let spec = RunSpec { deliver: tick.deliver.clone(), ..spec };
            // Work that costs nothing goes on under a used-up budget, so each piece is tried once.
            let is_held_back = match (&breach, &spec.follows_id) {
                (Some(breach), _) if breach.limit == SpendingLimit::MaxRunsPerDay => true,
                (Some(_), Some(last)) => store::ledger::was_over_budget(tx, last).await?,
                _ => false,
            };
            if !is_held_back && !enqueue(tx, std::slice::from_ref(&spec)).await?.is_empty() {
                if let Some(todo) = todo {
                    hold(tx, &todo, &spec.id).await?;
                }
                started.push(spec.id);
            }
        }
        if !started.is_empty() {
            return Ok(RunEnd::completed(
                format!("Started {}.", text::count(started.len() as u64, "run")),
                true,
            ));
        }
        if let Some(breach) = breach.filter(|_| has_work) {
            return Ok(RunEnd::over_limit(breach));
        }
        if let Some(schedule) = &tick.schedule_id {
            end_failure_streak(tx, &self.alerts, schedule, &tick.name, None).await?;
        }
        Ok(RunEnd::unfinished(
            RunStatus::Skipped,
            Reason::NoWork,
            "There was nothing to start.".to_owned(),
        ))
    }

    /// Leaves out the rows that cannot be decoded. A tick names each of them in the inbox.
    async fn readable<T: DeserializeOwned>(
        &self,
        conn: &mut Conn,
        rows: Rows<T>,
        tick: Option<&Tick>,
    ) -> store::Result<Vec<T>> {
        let mut readable = Vec::new();
        for (id, row) in rows.decode_by_id() {
            match row {
                Ok(row) => readable.push(row),
                Err(_) if tick.is_none() => {}
                Err(cause) => {
                    let title = "A runner passed over some work".to_owned();
                    let message = format!("Forge could not read {id} ({cause}). Report this.");
                    let item = NewInboxItem::new(InboxKind::Failure, id, title, message);
                    self.alerts.raise(conn, item).await?;
                }
            }
        }
        Ok(readable)
    }

    /// Finds the runs to start. For a tick, what it finds stays locked until the transaction ends.
    async fn find_work(
        &self,
        conn: &mut Conn,
        runner: Runner,
        tick: Option<&Tick>,
        is_over_budget: bool,
    ) -> store::Result<Vec<FoundWork>> {
        let mut found = Vec::new();
        if runner == Runner::Tasks {
            let preferences = preferences(conn).await?;
            let rows = match tick {
                Some(_) => {
                    store::todos::claim_ready(conn, &preferences, TODOS_PER_TICK, is_over_budget)
                        .await?
                }
                None => store::todos::ready(conn, &preferences, TODOS_PER_TICK).await?,
            };
            for ready in self.readable(conn, rows, tick).await? {
                let spec = todo_run(conn, &self.agents, &ready.todo, &preferences, tick).await?;
                found.extend(spec.map(|spec| (spec, Some(ready))));
            }
            return Ok(found);
        }
        let phases = match tick {
            Some(_) => store::workspace::lock(conn).await?.definitions.config().phases(),
            None => config(conn).await?.phases(),
        };
        let only: Option<&ProjectId> = tick.and_then(|tick| tick.project_id.as_ref());
        let filter = ProjectFilter { only_opted_in: true, ..ProjectFilter::default() };
        let rows = store::projects::list(conn, &filter, None, u32::MAX).await?;
        for project in self.readable(conn, rows, tick).await? {
            if let Ok(phase) = phases::next_start(&project, &phases)
                && only.is_none_or(|only| *only == project.id)
            {
                found.push((
                    phase_run(conn, self.workspace.is_git(), &project, phase, None, tick).await?,
                    None,
                ));
            }
        }
        Ok(found)
    }
}

fn planned(RunSpec { name, agent, prompt, todo_id, project_id, .. }: RunSpec) -> PlannedRun {
    PlannedRun { name, agent, prompt, todo_id, project_id }
}
