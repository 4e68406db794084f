//! Records that a job has begun or ceased to wait, for a person or for something that needs nobody.

use super::driver::Driver;
use crate::{Error, Result, may_resume};
use contract::{EventBody, WaitingFor, text};
use rules::{
    attempt::Wait,
    outages::OngoingOutage,
    supervision::{Input, Signal},
};
use store::leases::{self, WaitState};

const QUESTION_CHARS: usize = 4_000;

impl Driver {
    /// The last renewal may be older than the last answer that was taken, so the row decides.
    pub async fn look_for_answer(&mut self) -> Result<Input<'static>> {
        let (mut tx, held) = self.lock().await?;
        let needs_lock = held.answer.is_some() && self.live.run.lock.is_some();
        if !needs_lock || may_resume(&mut tx, &self.live.run.id).await? {
            tx.commit().await?;
            self.answer = held.answer;
        }
        Ok(if self.answer.is_some() { Input::Signal(Signal::Progress) } else { Input::Tick })
    }

    pub async fn begin_waiting(&mut self) -> Result<()> {
        let wait = self.wait.take();
        let (waiting_for, message) = describe(wait.as_ref());
        let since = self.live.run.outage.as_ref().map_or(self.clock.now(), |it| it.since);
        let outage = match &wait {
            Some(Wait::Outage(outage)) => Some(OngoingOutage { outage: outage.clone(), since }),
            _ => None,
        };
        let state = Some(WaitState { waiting_for, message: &message, outage: outage.as_ref() });
        self.is_idle = matches!(wait, Some(Wait::Idle(_)));
        if self.is_idle {
            return self.set_wait_alone(state).await;
        }
        let (mut tx, held) = self.lock().await?;
        leases::set_wait(&mut tx, (&held.lease, &self.live.job.id), state).await?;
        let note = match &wait {
            None => "Paused for a person.".to_owned(),
            Some(wait) => {
                for hooks in self.shared.registry.hooks() {
                    hooks.on_wait(&mut tx, &self.live, wait, &message).await?;
                }
                message
            }
        };
        self.commit_with_notes(tx, vec![EventBody::note(note)]).await
    }

    /// The runtime gets an answer only after the commit that takes it. If the process dies between
    /// the two, the agent asks again.
    pub async fn end_waiting(&mut self) -> Result<()> {
        let answer = self.answer.take();
        self.is_in_outage &= self.wait.is_some();
        if std::mem::take(&mut self.is_idle) && answer.is_none() {
            return self.set_wait_alone(None).await;
        }
        let (mut tx, held) = self.lock().await?;
        leases::set_wait(&mut tx, (&held.lease, &self.live.job.id), None).await?;
        for hooks in self.shared.registry.hooks() {
            hooks.on_resume(&mut tx, &self.live, self.is_stopping).await?;
        }
        let note = answer.as_deref().and_then(|answer| self.live.attempt.note_of_answer(answer));
        self.commit_with_notes(tx, Vec::from_iter(note)).await?;
        self.live.attempt.resume(answer);
        Ok(())
    }

    /// A wait that needs nobody has no note and no inbox item, so it takes one statement.
    async fn set_wait_alone(&mut self, state: Option<WaitState<'_>>) -> Result<()> {
        self.flush().await?;
        let (conn, lease) = (&mut *self.shared.db.conn().await?, self.live.run.lease());
        let is_held = leases::set_wait(conn, (&lease, &self.live.job.id), state).await?;
        is_held.then_some(()).ok_or(Error::LeaseLost)
    }
}

/// Returns what the run needs of a person, if anything, and its message. With no `wait`, the
/// runtime has paused the job and has not said why.
fn describe(wait: Option<&Wait>) -> (Option<WaitingFor>, String) {
    match wait {
        Some(Wait::Idle(message)) => (None, message.clone()),
        Some(Wait::Outage(outage)) => (None, outage.waiting_message()),
        Some(Wait::Answer(question)) => {
            let message = match text::non_blank(question) {
                Some(it) => format!("The agent asks: {}", text::shorten(&it, QUESTION_CHARS)),
                None => "The agent needs more input, and does not say what.".to_owned(),
            };
            (Some(WaitingFor::Answer), message)
        }
        Some(Wait::Approval { tool, why, .. }) => {
            let message = format!("The agent waits for your approval to call {tool}. {why}");
            (Some(WaitingFor::Approval), message)
        }
        None => {
            let message = "The agent waits for a person. Open its conversation to answer.";
            (Some(WaitingFor::Conversation), message.to_owned())
        }
    }
}
