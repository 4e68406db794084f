//! Asks the ledger before each call to a model that costs money, and reports what the call used.

use super::{agent_loop::AgentLoop, interruption::Interruption, step_context::StepContext};
use contract::{EventBody, Price, Usage};
use kernel::ExpectedCall;
use rules::{
    attempt::Update,
    cost::{self, Charge},
    models::compaction,
    supervision::Ending,
};
use store::ledger::Refusal;

/// What a model is expected to write in its first call.
const FIRST_REPLY_BYTES: u64 = 2_000;

impl AgentLoop {
    /// Returns false if the call must wait for the work in flight.
    pub async fn reserve_call(&self, step: &StepContext) -> Result<bool, Interruption> {
        let guess = cost::estimate(self.request_bytes(step) as u64, FIRST_REPLY_BYTES);
        let at_least_usd = self.last_call_usd.unwrap_or(Charge::of(guess, step.price).charged_usd);
        let is_paid =
            self.attempt.services.paid_servers.lock().contains(&step.server.settings.name);
        if step.price == Some(Price::FREE) && !is_paid {
            return Ok(true);
        }
        let expected = ExpectedCall { at_least_usd, is_first: self.last_call_usd.is_none() };
        let (ledger, run) = (&self.attempt.services.ledger, &self.attempt.run);
        match ledger.reserve_call((run, step.limits), &self.attempt.job.id, expected).await? {
            None => Ok(true),
            Some(Refusal::Wait(_)) => Ok(false),
            Some(Refusal::OverLimit(breach)) => Err(Interruption::Ended(Ending::OverLimit(breach))),
        }
    }

    pub fn request_bytes(&self, step: &StepContext) -> usize {
        step.window(self.observed).fixed_bytes + compaction::size(&self.history.messages)
    }

    /// Reports what the call in flight has used: what its server said, or else an estimate.
    pub async fn report_usage(&mut self, reported: Option<Usage>) {
        let Some(usage) = self.usage(reported) else { return };
        let Charge { usage, charged_usd } = Charge::of(usage, self.call_price);
        self.last_call_usd = Some(charged_usd);
        self.send(Update::Event(EventBody::Usage { call: self.call_number, usage })).await;
        self.call_in_flight = None;
    }

    /// It is None if no call is in flight.
    pub fn usage(&self, reported: Option<Usage>) -> Option<Usage> {
        let (sent, written) = self.call_in_flight?;
        Some(reported.unwrap_or(cost::estimate(sent as u64, written as u64)))
    }

    /// Books the call that the last process was in, if the transcript ends in its words.
    pub async fn report_interrupted_call(&mut self, transcript: &[EventBody]) {
        let since_last_report =
            transcript.iter().rev().take_while(|it| !matches!(it, EventBody::Usage { .. }));
        let bytes = |event: &EventBody| match event {
            EventBody::Text { text } | EventBody::Reasoning { text } => text.len(),
            _ => 0,
        };
        let written: usize = since_last_report.map(bytes).sum();
        let sent = compaction::size(&self.history.messages);
        self.call_number = self.history.steps + 1;
        self.call_in_flight = (written > 0).then_some((sent, written));
        self.report_usage(None).await;
    }
}
