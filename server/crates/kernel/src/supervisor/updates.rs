//! Stores what the runtime reports, and passes it to the state machine.

use super::driver::{CHARGE_EVERY, Driver, Exit, Unjudged};
use crate::Error;
use contract::{Check, EventBody};
use rules::{
    attempt::{Update, Wait},
    supervision::{Effect, Ending, Input, Signal, Supervisor},
};
use std::{mem::replace, time::Duration};

impl Driver {
    pub async fn take_updates(
        &mut self,
        supervisor: &mut Supervisor,
        mut updates: Vec<Update>,
    ) -> Result<Vec<Effect>, Exit> {
        if updates.is_empty() {
            let why = "the runtime's updates ended before the job did";
            return Err(Error::Outside(why.to_owned()).into());
        }
        let mask = self.shared.registry.mask();
        updates.iter_mut().for_each(|update| update.mask(&mask));
        self.note_events(&updates).await?;
        let (mut effects, mut is_between_calls) = (Vec::new(), false);
        for update in updates {
            let input = match &update {
                Update::Event(event) => {
                    is_between_calls |=
                        matches!(event, EventBody::ToolCall { .. } | EventBody::ToolResult { .. });
                    Input::Events(std::slice::from_ref(event))
                }
                Update::Signal(signal) => Input::Signal(*signal),
                Update::Waits(wait) => {
                    let outage = if let Wait::Outage(outage) = wait { Some(outage) } else { None };
                    // A wait of another kind is recorded only if the outage is seen to end first.
                    if replace(&mut self.is_in_outage, outage.is_some()) && outage.is_none() {
                        let over = Input::Signal(Signal::Progress);
                        effects.extend(supervisor.step(over, self.clock.now()));
                    }
                    self.wait = Some(wait.clone());
                    outage.map_or(Input::Signal(Signal::Paused), Input::Outage)
                }
                Update::Checkpoint => {
                    self.is_at_checkpoint = true;
                    Input::Tick
                }
                Update::Data(data) => {
                    supervisor.set_reply_data(data.clone());
                    continue;
                }
                Update::Ended(..) => {
                    let Update::Ended(ending, usage) = update else { continue };
                    self.feed = None;
                    // The last events go with the end, unless it may take a while to judge.
                    let is_plain = matches!(ending, Ending::Replied { seen: true, .. });
                    if !is_plain || self.live.run.done_when.iter().any(Check::is_outside) {
                        self.flush().await?;
                    }
                    let hit_by_mistake = Box::pin(self.was_hit_by_mistake(&ending)).await?;
                    let ended = Unjudged { ending, usage, hit_by_mistake };
                    effects.extend(Box::pin(self.judge(supervisor, ended)).await?);
                    return Ok(effects);
                }
            };
            effects.extend(supervisor.step(input, self.clock.now()));
        }
        // The ledger must know of each call before the next one is made.
        let must_ask = is_between_calls && supervisor.spends_unasked();
        if must_ask || self.is_at_checkpoint {
            self.note_charge(supervisor, Duration::ZERO);
        } else if !self.unstored.is_empty() {
            self.note_charge(supervisor, CHARGE_EVERY);
        }
        if must_ask {
            self.flush().await?;
            let breach = self.shared.ledger.breach(&self.live.run, supervisor.limits()).await?;
            if let Some(breach) = breach {
                effects.extend(supervisor.step(Input::OverLimit(breach), self.clock.now()));
            }
        }
        Ok(effects)
    }

    async fn note_events(&mut self, updates: &[Update]) -> Result<(), Error> {
        let mut joined = Vec::new();
        for update in updates {
            if let Update::Event(event) = update {
                event.clone().append_to(&mut joined);
            }
        }
        Box::pin(self.mark_steers_applied(&joined)).await?;
        let events = self.quota.fit(joined);
        events.into_iter().for_each(|event| event.append_to(&mut self.unstored.events));
        Ok(())
    }
}
