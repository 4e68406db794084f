//! Passes messages on to a live job, and records which of them it has read.

use super::driver::Driver;
use crate::Result;
use contract::EventBody;
use rules::{
    steering::{self, Steer, SteerState},
    supervision::Input,
};
use store::steers;
use tokio_util::task::AbortOnDropHandle;

impl Driver {
    /// A message is sent only after the commit that shows it, so that no takeover sends it twice.
    /// If it is lost between the two, it opens the run's next job.
    pub async fn pass_on_steers(&mut self) -> Result<Input<'static>> {
        let mut new = Vec::new();
        self.change_steers(|steer| {
            let shown = steer.show();
            new.extend(shown.as_ref().map(|_| steer.clone()));
            Vec::from_iter(shown)
        })
        .await?;
        if new.iter().any(|steer| steer.interrupts) {
            return Ok(Input::Interrupt);
        }
        let (earlier, live) = (self.steering.take(), self.live.clone());
        self.steering = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            // The agent must read the messages in the order in which they were sent.
            if let Some(earlier) = earlier {
                earlier.await.ok();
            }
            for steer in &new {
                live.attempt.steer(steer).await;
            }
        })));
        Ok(Input::Tick)
    }

    /// Records that the job has begun with the messages in its prompt.
    pub async fn apply_prompted_steers(&mut self) -> Result<()> {
        let is_prompted = |steer: &Steer| steer.state == SteerState::InPrompt;
        if !self.live.run.steers.iter().any(Steer::is_unread) {
            return Ok(());
        }
        self.change_steers(|steer| if is_prompted(steer) { steer.apply() } else { Vec::new() })
            .await
    }

    /// Records the messages that these events say the agent has read. It comes before the events
    /// are stored, since a runtime reports again only what the transcript lacks.
    pub async fn mark_steers_applied(&mut self, events: &[EventBody]) -> Result<()> {
        let applied = Vec::from_iter(events.iter().filter_map(|event| match event {
            EventBody::SteerApplied { steer_id, text } => Some((steer_id, text)),
            _ => None,
        }));
        if applied.is_empty() {
            return Ok(());
        }
        let (mut tx, mut held) = self.lock().await?;
        applied.into_iter().for_each(|(id, text)| steering::mark_read(&mut held.steers, id, text));
        steers::save(&mut tx, &self.live.run.id, &held.steers).await?;
        Ok(tx.commit().await?)
    }

    /// `change` returns what the transcript should say of a message.
    async fn change_steers(
        &mut self,
        change: impl FnMut(&mut Steer) -> Vec<EventBody>,
    ) -> Result<()> {
        let (mut tx, mut held) = self.lock().await?;
        let events = held.steers.iter_mut().flat_map(change).collect();
        steers::save(&mut tx, &self.live.run.id, &held.steers).await?;
        self.commit_with_notes(tx, events).await
    }
}
