//! Tells the model what comes from other agents: its team's context, the results of the work that
//! it has delegated, and its teammates' messages. A report is stored in the transaction that marks
//! it as delivered.

use super::{
    agent_loop::AgentLoop, attempt::ModelAttempt, interruption::Interruption,
    step_context::StepContext,
};
use contract::Reason;
use kernel::SAFETY_POLL;
use rules::{
    attempt::{Update, Wait},
    models::{
        compaction::ContextWindow,
        history::{ChatMessage, HistoryEntry},
    },
    supervision::Signal,
    teams::{TeamPosition, reports},
};
use std::{mem, time::Duration};
use store::{
    memberships::{self, DelegatedWork, ThreadMembership},
    team_messages, turns,
};
use tokio::time::{sleep, timeout};

const WAITS_FOR_CHILDREN: &str = "It waits for the work that it has delegated.";
/// The shortest pause between two checks, however often runs change.
const MIN_PAUSE: Duration = Duration::from_millis(100);

impl AgentLoop {
    /// Puts an agent that delegates into a thread when its job begins. For a lead, returns the
    /// team's context, which goes with the request.
    pub async fn join_team(&mut self) -> Result<Option<String>, Interruption> {
        let step = self.load_step().await?;
        let is_already_in_team = step.membership.as_ref().is_some_and(|membership| {
            membership.team.as_ref() == step.position.team().map(|it| &it.name)
        });
        let is_new_work = self.attempt.run.job_count == 0 && !is_already_in_team;
        if let Err(why) = step.directory.check_enabled(step.position.team().filter(|_| is_new_work))
        {
            return Err(Interruption::refused(Reason::AgentError, why.to_string()));
        } else if !step.position.delegates() {
            self.next_step = Some(Box::new(step));
            return Ok(None);
        }
        let membership = self.attempt.ensure_membership(&step).await?;
        self.attempt.open_thread(&membership, false).await?;
        let TeamPosition::Lead(team) = &step.position else { return Ok(None) };
        self.send(Update::Signal(Signal::Blind)).await;
        let cascade = self.attempt.cascade(team, &membership, &step.policy).await?;
        self.send(Update::Signal(Signal::Attached)).await;
        for failure in cascade.failures.iter().chain(&cascade.warnings) {
            self.note(failure).await;
        }
        Ok(cascade.for_lead().map(|text| step.window(self.observed).cut_result(text)))
    }

    /// Waits for all delegated work, and adds its results and any unread messages to the history.
    /// Returns whether there was anything to add.
    pub async fn deliver_reports(&mut self, step: &StepContext) -> Result<bool, Interruption> {
        let Some(membership) = &step.membership else { return Ok(false) };
        // An agent that may no longer delegate may have done so before its team was changed.
        let ended = self.await_delegated(step).await?;
        let replans_left = match &step.position {
            TeamPosition::Lead(team) if team.plan_first && !ended.is_empty() => {
                Some(self.attempt.dispatches_left(team).await?)
            }
            _ => None,
        };
        let mut tx = self.lock().await?;
        let messages =
            team_messages::take_unread(&mut tx, &membership.turn_run_id, &self.attempt.run.agent)
                .await?;
        if ended.is_empty() && messages.is_empty() {
            return Ok(false);
        }
        let run_ids = Vec::from_iter(ended.iter().map(|it| it.run_id.as_str()));
        memberships::mark_heard(&mut tx, &run_ids, membership.rounds_heard + 1).await?;
        let parts = Vec::from_iter(ended.into_iter().flat_map(|it| it.parts));
        let window = step.window(self.observed);
        // One result may fill a quarter of the context, and all of them together half.
        let share = ContextWindow {
            context_tokens: window.context_tokens / (parts.len() as u32).div_ceil(2).max(1),
            ..window
        };
        let sections = [
            reports::messages(&messages),
            reports::results(&parts, replans_left, |it| share.cut_result(it)),
        ];
        let text = step.policy.mask.text(sections.join("\n\n").trim());
        self.commit(tx, [HistoryEntry::Add(ChatMessage::Notice { text })]).await?;
        for message in messages {
            self.note(format!("{} says: {}", message.sender, message.text)).await;
        }
        Ok(true)
    }

    async fn await_delegated(
        &mut self,
        step: &StepContext,
    ) -> Result<Vec<DelegatedWork>, Interruption> {
        let ModelAttempt { services, job, .. } = self.attempt.clone();
        let (mut changes, mut has_waited) = (services.list_changes.subscribe(), false);
        loop {
            let all =
                memberships::delegated(&mut *services.db.conn().await?, &job.run_id, false).await?;
            for part in all.iter().flat_map(|it| &it.parts).filter(|it| it.status.has_ended()) {
                self.note_once(step.policy.mask.text(&reports::arrival_note(part))).await;
            }
            if all.iter().all(|it| it.has_ended) {
                if !all.is_empty() {
                    self.send(Update::Signal(Signal::Progress)).await;
                }
                return Ok(all);
            } else if !mem::replace(&mut has_waited, true) {
                self.send(Update::Waits(Wait::Idle(WAITS_FOR_CHILDREN.to_owned()))).await;
            }
            sleep(MIN_PAUSE).await;
            timeout(SAFETY_POLL, changes.changed()).await.ok();
        }
    }
}

impl ModelAttempt {
    /// Gives the thread an entry in the cascade cache.
    pub async fn open_thread(
        &self,
        membership: &ThreadMembership,
        is_resumed: bool,
    ) -> store::Result<()> {
        let mut conn = self.services.db.conn().await?;
        let ThreadMembership { thread_id, turn_run_id, .. } = membership;
        let earlier = turns::list(&mut conn, thread_id, Some(turn_run_id), 1, true).await?;
        self.services.cache.open(thread_id, is_resumed || !earlier.is_empty());
        Ok(())
    }
}
