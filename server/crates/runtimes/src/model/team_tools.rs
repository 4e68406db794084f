//! Carries out the tools with which an agent delegates work, messages a teammate or asks the
//! operator.

use super::{attempt::ModelAttempt, step_context::StepContext};
use contract::{
    AuditId, Limits, NewArtifact, NewRun, Origin, Reason, RuntimeKind, TeamMessage, text,
};
use features::{
    agents::spec_of,
    caller::Caller,
    children::{add_child, delegated_by},
    threads,
    tools::{ToolSpec, teamwork::TeamTool},
};
use kernel::{Error, Result};
use rules::{
    definitions::TeamSpec,
    teams::{self, TeamPosition, cascade_results::PublicResults, dispatch},
    threads::TITLE_CHARS,
    validation,
};
use serde_json::{Map, Value};
use store::{
    calls, leases,
    memberships::{self, ThreadMembership},
    runs::RunSpec,
    team_messages,
};

const STARTED: &str =
    "Started. Forge gives you the result once all that you have started has ended.";
const MOST_MESSAGES: u32 = 10;
const MESSAGE_CHARS: usize = 2_000;

/// One call to a team tool. These tools act on the caller's own run and thread.
pub struct TeamToolCall<'a> {
    pub attempt: &'a ModelAttempt,
    pub step: &'a StepContext,
    pub id: &'a AuditId,
    pub most_bytes: usize,
}

impl TeamToolCall<'_> {
    pub async fn call(
        &self,
        spec: &ToolSpec,
        arguments: Map<String, Value>,
    ) -> std::result::Result<String, String> {
        let result = match spec.parse(arguments)? {
            TeamTool::DelegateToTeam { team, task } => self.delegate_to_team(&team, task).await,
            TeamTool::DelegateToAgent { agent, task } => self.delegate_to_agent(&agent, task).await,
            TeamTool::Dispatch { subtasks } => self.dispatch(&subtasks).await,
            TeamTool::SendMessageTo { agent, message } => self.send_message(&agent, message).await,
            TeamTool::AskOperator { .. } => self.read_answer().await,
            TeamTool::SaveArtifact { name, content, kind } => {
                self.save_artifact(NewArtifact { name, kind, content }).await
            }
            TeamTool::ReadArtifact { name, offset } => self.read_artifact(name, offset).await,
            TeamTool::SaveNote { text, audience } => self.save_note(text, audience).await,
            TeamTool::RecallNotes { query } => self.recall_notes(query).await,
        };
        result.map_err(|error| spec.explain(error))
    }

    async fn delegate_to_team(&self, name: &str, task: String) -> Result<String> {
        let directory = &self.step.directory;
        let team = directory.definitions.team(name.trim_start_matches('@')).ok_or_else(|| {
            let known =
                Vec::from_iter(directory.enabled_teams().into_iter().map(|it| it.id)).join(", ");
            Error::Conflict(format!("There is no such team. There are: {known}."))
        })?;
        self.delegate(team.lead(), Some(team), task).await
    }

    async fn delegate_to_agent(&self, name: &str, task: String) -> Result<String> {
        let name = name.trim_start_matches('@');
        match &self.step.position {
            TeamPosition::Lead(team) => {
                let specialist = dispatch::specialist(team, name).map_err(Error::Conflict)?;
                self.delegate(&specialist.spec.name, Some(team), task).await
            }
            _ if name == self.attempt.run.agent => {
                Err(Error::conflict("That is you. Do this work yourself."))
            }
            _ => self.delegate(name, self.step.directory.team_with(name), task).await,
        }
    }

    async fn delegate(&self, agent: &str, team: Option<&TeamSpec>, task: String) -> Result<String> {
        let StepContext { directory, position, .. } = self.step;
        directory.check_enabled(team.filter(|_| *position == TeamPosition::Supervisor))?;
        validation::prompt("task", &task).map_or(Ok(()), Err)?;
        let specialist = team
            .and_then(|team| Some((team, team.specialists().find(|it| it.spec.name == agent)?)));
        let cascade = match specialist {
            Some((team, _)) => {
                self.attempt.cascade(team, &self.membership().await?, &self.step.policy).await?
            }
            None => PublicResults::default(),
        };
        let brief = specialist.map(|(_, member)| member.brief.clone()).unwrap_or_default();
        let prompt = cascade.brief(&task, &brief);
        let timeout_seconds = specialist.and_then(|(team, member)| team.timeout_of_type(member));
        let limits = Limits { timeout_seconds, ..Limits::default() };
        let request = NewRun { agent: agent.to_owned(), prompt, limits, ..NewRun::default() };
        let work = self.attempt.services.run_requests.validate(request).await?;
        let first_paragraph = work.prompt.split("\n\n").next().unwrap_or_default();
        let name = text::headline(first_paragraph, TITLE_CHARS);
        self.start_child(RunSpec::new(name, Origin::Delegation, work), team, &cascade).await
    }

    async fn dispatch(&self, subtasks: &[dispatch::Subtask]) -> Result<String> {
        let ModelAttempt { services, job, .. } = self.attempt;
        let membership = self.membership().await?;
        let team = self.step.position.team().ok_or(Error::NotFound("team"))?;
        let team = &self.step.directory.with_own_limits(team);
        if self.attempt.dispatches_left(team).await? == 0 {
            return Err(Error::Conflict(format!(
                "You may not dispatch again. Answer, or put the trade-off to the operator with {}.",
                teams::ASK_OPERATOR
            )));
        }
        let cascade = self.attempt.cascade(team, &membership, &self.step.policy).await?;
        let mut conn = services.db.conn().await?;
        let round = delegated_by(&mut conn, &job.run_id).await?.len() as u32 + 1;
        let plan = dispatch::plan(team, subtasks, &cascade, round).map_err(Error::Conflict)?;
        let spec = services.plan_checker.run_for_agent(&mut conn, &plan.to_string()).await?;
        drop(conn);
        self.start_child(spec, Some(team), &cascade).await
    }

    /// Enqueues a child run. A call that is repeated after a restart does not enqueue a second one.
    async fn start_child(
        &self,
        spec: RunSpec,
        team: Option<&TeamSpec>,
        cascade: &PublicResults,
    ) -> Result<String> {
        let membership =
            ThreadMembership { team: team.map(|it| it.name.clone()), ..self.membership().await? };
        let mut tx = self.attempt.services.db.begin().await?;
        leases::lock(&mut tx, &self.attempt.run.lease()).await?.ok_or(Error::LeaseLost)?;
        if !memberships::has_call(&mut tx, self.id).await? {
            let child = add_child(&mut tx, &self.attempt.run.id, spec).await?;
            memberships::add(&mut tx, &child, &membership, Some(self.id)).await?;
        }
        tx.commit().await?;
        Ok(Vec::from_iter([STARTED.to_owned()].into_iter().chain(cascade.failures.clone()))
            .join("\n"))
    }

    async fn send_message(&self, name: &str, text: String) -> Result<String> {
        let ModelAttempt { services, run, .. } = self.attempt;
        let membership = self.membership().await?;
        let teammate =
            self.step.position.team().and_then(|team| team.member(name.trim_start_matches('@')));
        let recipient = teammate
            .map(|it| it.spec.name.clone())
            .filter(|it| *it != run.agent)
            .ok_or(Error::NotFound("teammate"))?;
        validation::text("message", "A message", &text, MESSAGE_CHARS).map_or(Ok(()), Err)?;
        let conn = &mut *services.db.conn().await?;
        if spec_of(conn, &recipient).await?.runtime() != RuntimeKind::Model {
            return Err(Error::Conflict(format!(
                "{recipient} can take no messages. Put it in your result."
            )));
        }
        let message = TeamMessage { sender: run.agent.clone(), recipient, text, is_read: false };
        let runs = (&membership.turn_run_id, &run.id);
        match team_messages::send(conn, runs, &message, MOST_MESSAGES).await? {
            true => {
                Ok("Sent. It is read if that teammate takes another step in this turn.".to_owned())
            }
            false => Err(Error::Conflict(format!(
                "You may send at most {MOST_MESSAGES} messages. Put the rest in your result."
            ))),
        }
    }

    /// Reads the operator's answer, which was stored with the call while the call waited.
    async fn read_answer(&self) -> Result<String> {
        let state = calls::state(&mut *self.attempt.services.db.conn().await?, self.id).await?;
        Ok(format!("The operator answers: {}", state.note.ok_or(Error::NotFound("question"))?))
    }

    pub async fn caller(&self) -> Result<Caller> {
        Caller::of_conversation(&self.attempt.services.db, &self.attempt.job.turn.conversation_id)
            .await
    }

    pub async fn membership(&self) -> Result<ThreadMembership> {
        self.attempt.ensure_membership(self.step).await
    }
}

impl ModelAttempt {
    /// Returns the run's membership of its thread. A run that is in no thread begins one.
    pub async fn ensure_membership(&self, step: &StepContext) -> Result<ThreadMembership> {
        if let Some(membership) = &step.membership {
            return Ok(membership.clone());
        }
        let mut tx = self.services.db.begin().await?;
        leases::lock(&mut tx, &self.run.lease()).await?.ok_or(Error::LeaseLost)?;
        let team = step.position.team().map(|it| it.name.clone());
        let membership = threads::adopt(&mut tx, &self.run, team).await?;
        tx.commit().await?;
        Ok(membership)
    }

    /// Returns how many more times the lead may dispatch, which is zero once the operator has
    /// aborted a dispatch. An answer from the operator starts the count afresh.
    pub async fn dispatches_left(&self, team: &TeamSpec) -> store::Result<u32> {
        let (mut conn, run) = (self.services.db.conn().await?, &self.job.run_id);
        let made = calls::count_since(&mut conn, run, teams::DISPATCH, teams::ASK_OPERATOR).await?;
        let mut counted = delegated_by(&mut conn, run).await?.into_iter().rev().take(made as usize);
        let was_stopped = counted.any(|it| it.reason == Some(Reason::Operator));
        Ok(if was_stopped { 0 } else { (1 + team.max_replans()).saturating_sub(made) })
    }
}
