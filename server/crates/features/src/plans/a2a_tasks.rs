//! What an A2A sender does with plans, which it knows as tasks.

use super::{PlanChecker, PlanCommand, PlanDriver, Plans};
use crate::{audit::enqueue_audited, caller::Caller, cursors::read_cursor, runs::RunRequests};
use boxed_macro::boxed;
use contract::{Origin, Page, PlanOutline, PlanStep, RunId, RunStatus, ServerFrame, Watch};
use futures::{Stream, StreamExt};
use kernel::{Error, Idempotency, Kernel, Result, RunStreams, Tasks};
use rules::plans::PlanMessage;
use serde_json::{Map, Value, json};
use std::sync::Arc;
use store::{
    Cursor, Db,
    a2a_tasks::{self, A2aMessage, A2aTask, A2aTaskFilter},
};
use uuid::Uuid;

pub struct IncomingMessage {
    pub message_id: String,
    pub task_id: Option<String>,
    pub context_id: Option<String>,
    pub text: String,
}

pub struct A2aTasks {
    db: Db,
    tasks: Tasks,
    streams: Arc<RunStreams>,
    run_requests: Arc<RunRequests>,
    plan_checker: Arc<PlanChecker>,
    plan_driver: Arc<PlanDriver>,
    plans: Arc<Plans>,
}

#[boxed]
impl A2aTasks {
    pub fn new(
        kernel: &Kernel,
        run_requests: &Arc<RunRequests>,
        plan_checker: &Arc<PlanChecker>,
        plan_driver: &Arc<PlanDriver>,
        plans: &Arc<Plans>,
    ) -> Arc<Self> {
        Arc::new(Self {
            db: kernel.db.clone(),
            tasks: kernel.tasks.clone(),
            streams: kernel.streams.clone(),
            run_requests: run_requests.clone(),
            plan_checker: plan_checker.clone(),
            plan_driver: plan_driver.clone(),
            plans: plans.clone(),
        })
    }

    /// Returns the task's id, and whether the message has had an effect that can be waited for.
    /// A new plan that is repeated with the same `key` gets the first one's task.
    pub async fn send(
        &self,
        IncomingMessage { message_id, task_id, context_id, text }: IncomingMessage,
        key: Option<&str>,
    ) -> Result<(String, bool)> {
        let message = A2aMessage { message_id, is_from_sender: true, text };
        let Some(id) = task_id else {
            return Ok((self.create_task(context_id, message, key).await?, true));
        };
        let task = self.get(&id, 0).await?;
        if context_id.is_some_and(|given| given != task.context_id) {
            return Err(Error::invalid("contextId", "This is not the context of that task."));
        }
        let run = run_of(&task).filter(|_| !task.status.has_ended());
        let run = run.ok_or_else(|| Error::conflict("This task has ended."))?;
        let command = PlanMessage::read(&message.text);
        let (order, meant_as_plan) = match command.clone() {
            PlanMessage::Pause => (PlanCommand::Pause, None),
            PlanMessage::Resume => (PlanCommand::Resume, None),
            PlanMessage::Approve => (PlanCommand::Decide { approve: true, replan: None }, None),
            PlanMessage::Reject => (PlanCommand::Decide { approve: false, replan: None }, None),
            PlanMessage::Amend(text) => {
                (PlanCommand::Amend { text: text.clone(), resumes: true }, Some(text))
            }
            PlanMessage::Other(text) => (PlanCommand::Resume, Some(text)),
        };
        let refused = match self.plan_driver.command(&Caller::operator(), &run, order).await {
            Ok(was_paused) => {
                meant_as_plan.filter(|_| matches!(command, PlanMessage::Other(_)) && !was_paused)
            }
            Err(Error::Invalid(_)) => meant_as_plan,
            Err(error) => return Err(error),
        };
        let conn = &mut *self.db.conn().await?;
        a2a_tasks::add_message(conn, &id, &message).await?;
        if let Some(text) = &refused {
            let text =
                json!(self.plan_checker.check(conn, text, false).await?.1.verdict).to_string();
            a2a_tasks::add_message(
                conn,
                &id,
                &A2aMessage { message_id: Uuid::new_v4().to_string(), is_from_sender: false, text },
            )
            .await?;
        }
        Ok((id, refused.is_none()))
    }

    async fn create_task(
        &self,
        context: Option<String>,
        message: A2aMessage,
        key: Option<&str>,
    ) -> Result<String> {
        let idempotency = Idempotency::new(key, ("task", &context, &message.text))?;
        let mut tx = self.db.begin().await?;
        let (plan, PlanOutline { verdict, .. }) =
            self.plan_checker.check(&mut tx, &message.text, false).await?;
        let (id, verdict) = if verdict.valid && !plan.is_plan_only {
            let spec = super::checking::run_of_plan(plan, Origin::OneOff);
            let new = spec.id.clone();
            let run = enqueue_audited(&mut tx, &idempotency, "plan.submit", spec).await?;
            if run != new {
                return Ok(run.to_string());
            }
            (run.to_string(), None)
        } else {
            (format!("tsk_{}", store::cuid()), Some(verdict))
        };
        a2a_tasks::create(
            &mut tx,
            &id,
            &context.unwrap_or_else(|| Uuid::new_v4().to_string()),
            verdict.as_ref(),
        )
        .await?;
        a2a_tasks::add_message(&mut tx, &id, &message).await?;
        tx.commit().await?;
        Ok(id)
    }

    /// Reads a task with its last `messages` messages.
    pub async fn get(&self, id: &str, messages: u32) -> Result<A2aTask> {
        a2a_tasks::get(&mut *self.db.conn().await?, id, messages)
            .await?
            .ok_or(Error::NotFound("task"))
    }

    /// Lists tasks with the latest change first, and counts how many match in all.
    pub async fn list(
        &self,
        filter: &A2aTaskFilter,
        cursor: Option<&str>,
        limit: u32,
        messages: u32,
    ) -> Result<(Page<A2aTask>, u32)> {
        let after = read_cursor(cursor)?;
        let (rows, total) = a2a_tasks::list(
            &mut *self.db.conn().await?,
            filter,
            after.as_ref(),
            limit + 1,
            messages,
        )
        .await?;
        Ok((
            Page::from_overfetch(rows, limit, |last| Cursor::write(last.updated_at, &last.id)),
            total,
        ))
    }

    pub async fn cancel(&self, task: &A2aTask) -> Result<()> {
        match run_of(task).filter(|_| !task.status.has_ended()) {
            Some(run) => self.run_requests.abort(&run).await.map(drop),
            None => Err(Error::conflict("This task has ended.")),
        }
    }

    /// Yields once at first, and then whenever the task may have changed. It ends when Forge stops.
    pub fn watch(&self, task: &A2aTask) -> impl Stream<Item = ()> + use<> {
        let frames = run_of(task).map(|run| self.streams.watch(Watch { run, after: 0 }));
        let changes = futures::stream::iter(frames)
            .flatten()
            .filter_map(async |frame| matches!(frame, ServerFrame::Run { .. }).then_some(()));
        changes.take_until(self.tasks.shutdown_signal())
    }

    /// Returns what the task's artifact holds.
    pub async fn result(&self, task: &A2aTask) -> Result<Value> {
        let Some(run) = run_of(task) else { return Ok(json!(task.verdict)) };
        let status =
            if task.status == RunStatus::Queued { RunStatus::Running } else { task.status };
        let mut result = json!({"run_id": run, "status": status});
        if status.has_ended() {
            let plan = self.plans.state(&run, true).await?;
            let error = |status: RunStatus, message: &Option<String>| {
                message.clone().filter(|_| status != RunStatus::Completed)
            };
            let exits = plan.steps.iter().filter(|step| step.is_exit);
            result["outputs"] = Map::from_iter(
                exits.filter_map(|step| Some((step.id.clone(), step.outputs.clone()?.into()))),
            )
            .into();
            result["error"] = error(status, &plan.message).into();
            let step = |PlanStep { id, status, agent, attempts, outputs, message, .. }| {
                json!({
                    "id": id, "status": status, "agent": agent, "attempts": attempts,
                    "outputs": outputs, "error": error(status, &message),
                })
            };
            result["steps"] = plan.steps.into_iter().map(step).collect();
        }
        Ok(result)
    }
}

fn run_of(task: &A2aTask) -> Option<RunId> {
    task.id.parse().ok()
}
