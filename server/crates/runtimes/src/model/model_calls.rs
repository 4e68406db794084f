//! Makes one call to the model: waits for its turn, and stores or recovers from what comes back.

use super::{
    agent_loop::AgentLoop,
    attempt::ModelAttempt,
    interruption::Interruption,
    queue::{QueueGuard, QueueStatus},
    step_context::StepContext,
};
use clients::model::{Completion, DraftCall, ModelError};
use contract::{AuditId, EventBody, Origin, Reason, text};
use rules::{
    attempt::{Update, Wait},
    models::{
        compaction,
        history::{CallEcho, ChatMessage, Echo, HistoryEntry, ModelReply, Reasoning, ToolCall},
        queue::ModelCall,
    },
    secrets::Mask,
    supervision::{Ending, Signal},
};
use std::{
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};
use tokio::time::sleep;

/// How many unusable replies in a row the loop tries to recover from.
const MAX_UNUSABLE_REPLIES: u32 = 3;
/// How often one call is made again after its reply has broken off.
const MAX_BREAKS: u32 = 2;
const MONEY_POLL: Duration = Duration::from_millis(500);
const WAITS_FOR_MONEY: &str = "It waits for the work in flight, which may use up a limit on cost.";
const NAME_CHARS: usize = 200;
const CUT_SHORT: &str = "The reply was cut off at the model's limit on length or context";

impl AgentLoop {
    pub async fn ask_model(&mut self) -> Result<(), Interruption> {
        let step = self.load_step().await?;
        if Box::pin(self.deliver_reports(&step)).await? {
            return Ok(());
        } else if self.history.steps >= step.policy.agent.max_steps() {
            return Err(Interruption::Ended(Ending::StepLimit));
        }
        if let Some(messages) = step.window(self.observed).compact(&self.history.messages) {
            self.compact(messages).await?;
        }
        let answer = match &step.choice {
            Ok(_) => match Box::pin(self.call_model(&step)).await? {
                Some(answer) => answer,
                None => return Ok(()),
            },
            // Only the server can name its model, so the next step asks it again.
            Err(it @ (ModelError::Transient { .. } | ModelError::TimedOut(_))) => {
                self.checkpoint().await;
                return self.wait_for_server(&step, it).await;
            }
            Err(failure) => {
                self.resume_clocks().await;
                Err(failure.clone())
            }
        };
        self.first_refused = None;
        let reported = answer.as_ref().ok().and_then(|it| it.usage);
        if reported.is_some_and(|usage| usage.cost_usd > Some(0.0)) {
            self.attempt.services.paid_servers.lock().insert(step.server.settings.name.clone());
        }
        let counted = reported.map(|it| (self.request_bytes(&step), it.all_input_tokens()));
        self.observed.last_count = counted.or(self.observed.last_count);
        // A final reply is already paid for, so its usage is reported only after it is stored.
        // That way it stands even if its cost is past a limit.
        if !answer.as_ref().is_ok_and(|it| it.calls.is_empty() && !it.has_unread_call(&step.tools))
        {
            self.report_usage(reported).await;
        }
        let stored = match answer {
            Ok(answer) => self.store_reply(&step, answer).await,
            Err(failure) => self.recover(&step, failure).await,
        };
        self.report_usage(reported).await;
        stored
    }

    /// Calls the model once there is a slot and money for it, and again while its server is away.
    /// Returns None if the operator has changed what the step was loaded from during a wait.
    async fn call_model(
        &mut self,
        step: &StepContext,
    ) -> Result<Option<Result<Completion, ModelError>>, Interruption> {
        let (mut breaks, mut is_repeat) = (0, false);
        loop {
            self.checkpoint().await;
            let (slot, has_waited) = self.wait_for_slot_and_money(step).await?;
            if (has_waited || is_repeat) && !step.is_current(&self.attempt).await? {
                return Ok(None);
            }
            let began = Instant::now();
            (self.call_price, is_repeat) = (step.price, true);
            let answer = self.stream_reply(step).await;
            drop(slot);
            let reported = answer.as_ref().ok().and_then(|it| it.usage);
            self.record_metrics(step, began.elapsed(), self.usage(reported));
            let has_written = self.call_in_flight.is_some_and(|(_, written)| written > 0);
            breaks += u32::from(has_written);
            let failure = match &answer {
                Err(it @ ModelError::Transient { .. }) if breaks <= MAX_BREAKS => it,
                Err(it @ ModelError::TimedOut(_)) => it,
                _ => {
                    self.resume_clocks().await;
                    return Ok(Some(answer));
                }
            };
            let message = step.policy.mask.quote(&failure.explain(&step.server.settings.name));
            self.report_usage(None).await;
            if has_written {
                self.note(format!("{message} The model is asked again.")).await;
            }
            self.wait_for_server(step, failure).await?;
        }
    }

    /// The slot is given back while the call waits for money, since the work in flight may need it.
    /// It also returns whether there was a wait.
    async fn wait_for_slot_and_money(
        &self,
        step: &StepContext,
    ) -> Result<(QueueGuard, bool), Interruption> {
        let mut has_waited = self.attempt.job.waiting_since.is_some();
        let mut wait_for = async |why: String| {
            if !self.is_in_outage {
                self.send(Update::Waits(Wait::Idle(why))).await;
                // Recording a wait frees the job's money, so that must be over before it asks.
                self.checkpoint().await;
            }
            has_waited = true;
        };
        let slot = loop {
            let mut slot = self.join_queue(step);
            if slot.changed_from(QueueStatus::Unknown).await == QueueStatus::Waiting {
                let name = &step.server.settings.name;
                wait_for(format!("It waits for its turn at the model server {name}.")).await;
                slot.changed_from(QueueStatus::Waiting).await;
            }
            if self.reserve_call(step).await? {
                break slot;
            }
            drop(slot);
            wait_for(WAITS_FOR_MONEY.to_owned()).await;
            sleep(MONEY_POLL).await;
        };
        if has_waited && !self.is_in_outage {
            self.send(Update::Signal(Signal::Progress)).await;
        }
        Ok((slot, has_waited))
    }

    fn join_queue(&self, step: &StepContext) -> QueueGuard {
        let StepContext { server, membership, .. } = step;
        let ModelAttempt { services, run, model, .. } = &self.attempt;
        *model.lock() = Some(step.model().to_owned());
        services.queue.join(ModelCall {
            id: format!("mcl_{}", store::cuid()),
            run_id: run.id.to_string(),
            lease_token: run.lease().token,
            server: server.settings.name.clone(),
            model: step.model().to_owned(),
            is_chat: run.origin == Origin::Reply
                || membership.as_ref().is_some_and(|it| it.is_chat),
            is_local: server.settings.local,
            slots: server.settings.max_concurrent,
            ..ModelCall::default()
        })
    }

    async fn store_reply(
        &mut self,
        step: &StepContext,
        answer: Completion,
    ) -> Result<(), Interruption> {
        let mask = &step.policy.mask;
        let text = mask.text(&answer.text);
        let follows_success =
            matches!(self.history.messages.last(), Some(ChatMessage::Result { failed: false, .. }));
        if answer.has_unread_call(&step.tools) {
            return self.ask_to_repeat_call(text, "It was written into the text.").await;
        } else if answer.is_cut_short && answer.calls.is_empty() {
            return Err(self.fail(CUT_SHORT.to_owned()).await);
        } else if answer.calls.is_empty() && text.trim().is_empty() && !follows_success {
            return Err(Interruption::Ended(Ending::Empty));
        }
        let echo = (!answer.calls.is_empty()).then(|| echo_of(step, &answer));
        let call = |DraftCall { name, arguments, .. }| {
            let masked = masked_arguments(mask, &arguments);
            let (id, name) =
                (AuditId::from_cuid(&store::cuid()), text::shorten(&mask.text(&name), NAME_CHARS));
            ToolCall { id, name, had_secret: masked != arguments, arguments: masked }
        };
        let mut calls = Vec::from_iter(answer.calls.into_iter().map(call));
        // A call that was cut off before its arguments would pass for one that takes none, so it is
        // given arguments that do not parse.
        if let Some(last) =
            calls.last_mut().filter(|it| answer.is_cut_short && it.arguments.trim().is_empty())
        {
            last.arguments = "{".to_owned();
        }
        let reasoning = answer.reasoning.filter(|_| !calls.is_empty());
        let reasoning = reasoning.map(|it| Reasoning { text: mask.text(&it.text), ..it });
        self.unusable_replies = 0;
        self.checkpoint().await;
        let reply = |calls| {
            HistoryEntry::Add(ChatMessage::Reply(ModelReply { text, calls, reasoning, echo }))
        };
        if calls.is_empty() {
            return self.append(reply(calls)).await;
        }
        self.attempt.may_have_calls.store(true, Relaxed);
        let mut tx = self.lock().await?;
        store::calls::add(&mut tx, &self.attempt.job, &calls).await?;
        self.commit(tx, [reply(calls)]).await
    }

    async fn recover(
        &mut self,
        step: &StepContext,
        failure: ModelError,
    ) -> Result<(), Interruption> {
        let message = step.policy.mask.quote(&failure.explain(&step.server.settings.name));
        let ending = match failure {
            ModelError::Garbled(_) => {
                return self.ask_to_repeat_call("(a tool call)".to_owned(), &message).await;
            }
            ModelError::Overflow { context_tokens, .. } => {
                return self.recover_from_overflow(step, context_tokens, &message).await;
            }
            ModelError::Loading | ModelError::Error(_) => return Err(self.fail(message).await),
            ModelError::Transient { .. } | ModelError::TimedOut(_) => {
                Ending::Transient { message: message.clone() }
            }
            ModelError::Oversized(limit) => Ending::oversized(limit),
            ModelError::Unauthorised(_) | ModelError::Permanent(_) => {
                Ending::Refused { reason: Reason::AgentError, message: message.clone() }
            }
        };
        self.send(Update::Event(EventBody::Error { message })).await;
        Err(Interruption::Ended(ending))
    }

    async fn fail(&self, message: String) -> Interruption {
        self.send(Update::Event(EventBody::Error { message: message.clone() })).await;
        Interruption::Ended(Ending::Error { message })
    }

    /// Asks the model to repeat a tool call that the server could not read. The request is a
    /// notice, since there is no call to attach a result to.
    async fn ask_to_repeat_call(&mut self, text: String, why: &str) -> Result<(), Interruption> {
        self.unusable_replies += 1;
        if self.unusable_replies > MAX_UNUSABLE_REPLIES {
            let message = "The model keeps writing tool calls that its server cannot read";
            return Err(self.fail(message.to_owned()).await);
        }
        let note = "The server could not read a tool call, so the model is asked again.";
        self.note(format!("{note} {why}")).await;
        let notice = format!(
            "Error: Your tool call could not be read, and was not made. {why} \
             Make it again, with valid JSON."
        );
        self.checkpoint().await;
        let tx = self.lock().await?;
        let reply = ChatMessage::Reply(ModelReply { text, ..ModelReply::default() });
        self.commit(tx, [reply, ChatMessage::Notice { text: notice }].map(HistoryEntry::Add)).await
    }

    /// Halves the history after the server has refused it as too long.
    async fn recover_from_overflow(
        &mut self,
        step: &StepContext,
        context_tokens: Option<u32>,
        server_message: &str,
    ) -> Result<(), Interruption> {
        let (messages, window) = (&self.history.messages, step.window(self.observed));
        let size = compaction::size(messages);
        self.observed.context_tokens = Some(context_tokens.unwrap_or(window.tokens_in(size)));
        self.unusable_replies += 1;
        let may_retry = self.unusable_replies <= MAX_UNUSABLE_REPLIES;
        match compaction::shrink(messages, size / 2).filter(|_| may_retry) {
            Some(messages) => self.compact(messages).await,
            None => {
                let message = format!(
                    "It does not fit the model's context: “{}”. Give the model a larger context, \
                     or the agent a shorter prompt and fewer tools.",
                    server_message.trim_end_matches('.')
                );
                Err(Interruption::refused(Reason::Limit, message))
            }
        }
    }

    async fn compact(&mut self, messages: Vec<ChatMessage>) -> Result<(), Interruption> {
        let [before, after] = [&self.history.messages, &messages].map(|it| compaction::size(it));
        self.append(HistoryEntry::Reset(messages)).await?;
        self.note(format!(
            "The history was compacted from {before} to {after} bytes, to fit the model's context."
        ))
        .await;
        Ok(())
    }
}

/// A secret is masked here too, though the provider may then refuse the reply's signature.
fn echo_of(step: &StepContext, answer: &Completion) -> Echo {
    let mask = &step.policy.mask;
    let masked = |mut value| {
        mask.json(&mut value);
        value
    };
    let call = |it: &DraftCall| CallEcho {
        id: mask.text(&it.id),
        extra_content: it.extra_content.clone().map(masked),
    };
    Echo {
        model: step.model().to_owned(),
        fields: answer.echo.iter().map(|(name, it)| (name.clone(), masked(it.clone()))).collect(),
        calls: answer.calls.iter().map(call).collect(),
    }
}

/// Masks secrets in the arguments. JSON can escape a secret in many ways, so the arguments are also
/// searched in their normalised form.
fn masked_arguments(mask: &Mask, written: &str) -> String {
    let plain = serde_json::from_str::<serde_json::Value>(written).unwrap_or_default().to_string();
    Some(mask.text(&plain)).filter(|masked| *masked != plain).unwrap_or_else(|| mask.text(written))
}
