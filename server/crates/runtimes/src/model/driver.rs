//! Drives one job on the model runtime: it asks the model, calls the tools, and repeats.
//!
//! - Each write checks the run's lease, so a process that has lost the run makes no further call.
//! - A reply is stored only once the transcript has it, and a tool is called only once the
//!   supervisor has counted the call against the run's limits.
//! - The loop does not recover from errors of Forge's own. It stops, and whichever process follows
//!   the job next goes on from the stored history.

use super::{
    agent_config::AgentConfig, agent_loop::AgentLoop, attempt::ModelAttempt,
    interruption::Interruption,
};
use async_trait::async_trait;
use contract::{AuditId, AuditOutcome, EventBody, Price, Reason};
use futures::{
    FutureExt, StreamExt,
    stream::{self, BoxStream},
};
use kernel::{Attempt, Error, Resume, StillWanted};
use rules::{
    attempt::{Stop, Update},
    models::history::{ChatMessage, History},
    steering::Steer,
    supervision::{Ending, Signal, StartAnswer},
};
use std::{convert::Infallible, sync::atomic::Ordering::Relaxed};
use store::{Conn, calls, history, memberships};
use tokio::sync::mpsc;
use tracing::Instrument;

/// How many updates the loop may send before it waits for the supervisor to read them.
const UPDATE_BUFFER: usize = 256;
const UNANSWERED: &str =
    "It waited for you, and the time for an answer ran out. Reply to it, or retry.";
const RESUMED: &str = "Forge was restarted, and goes on from the last turn that it stored.";

#[async_trait]
impl Attempt for ModelAttempt {
    async fn start(&self, _: StillWanted<'_>) -> StartAnswer {
        if self.first_config.lock().is_some() {
            return StartAnswer::Accepted;
        }
        match AgentConfig::find(&self.services, &self.run).await {
            Err(Interruption::Ended(Ending::Refused { reason, message })) => {
                StartAnswer::Refused { reason, message }
            }
            _ => StartAnswer::Accepted,
        }
    }

    fn follow(&self, resume: Resume) -> BoxStream<'static, Update> {
        let (sender, mut updates) = mpsc::channel(UPDATE_BUFFER);
        // The stream polls the loop, so dropping the stream stops the loop.
        let work = Box::pin(AgentLoop::new(self.clone(), sender).drive(resume).in_current_span());
        let work = work.into_stream().filter_map(async |()| None);
        stream::select(stream::poll_fn(move |context| updates.poll_recv(context)), work).boxed()
    }

    async fn stop(&self) -> Stop {
        self.stop.cancel();
        Stop::Stopped
    }

    async fn steer(&self, _: &Steer) {
        self.has_steers.store(true, Relaxed);
    }

    async fn tools(&self) -> Option<Vec<String>> {
        Some(
            AgentConfig::find(&self.services, &self.run)
                .await
                .ok()?
                .policy
                .tool_patterns()
                .collect(),
        )
    }

    fn price(&self) -> Option<Price> {
        self.price
    }

    fn model(&self) -> Option<String> {
        self.model.lock().clone()
    }

    fn proceed(&self) {
        self.checkpoint.notify_one();
    }

    /// The answer is stored with the call that waits for it, and the loop reads it there.
    fn resume(&self, _: Option<String>) {
        self.answered.notify_one();
    }

    fn needs_closing(&self) -> bool {
        self.may_have_calls.load(Relaxed)
    }

    async fn close(&self, tx: &mut Conn) -> Result<(), Error> {
        Ok(calls::abort_open(tx, &self.job.run_id, &self.job.id).await?)
    }
}

impl AgentLoop {
    /// Runs the loop until it ends or is stopped, and tells the supervisor how it ended.
    async fn drive(mut self, resume: Resume) {
        let stop = self.attempt.stop.clone();
        let ending = match stop.run_until_cancelled(self.run(resume)).await {
            Some(Err(Interruption::Ended(ending))) => ending,
            Some(Err(Interruption::Failed(Error::LeaseLost))) => return,
            // Another process would fail on the same rows, and might pay for a reply each time.
            Some(Err(Interruption::Failed(error))) if error.is_caused_by_data() => {
                let message = kernel::isolation::message(&error.cause());
                Ending::Refused { reason: Reason::Internal, message }
            }
            Some(Err(Interruption::Failed(error))) => {
                return tracing::warn!(error = error.cause(), "Could not store a turn");
            }
            None => Ending::Aborted,
        };
        self.report_usage(None).await;
        if let Some(call) = self.cancellable_call.take() {
            self.show_result(&call, "The agent was stopped first.".to_owned(), true).await;
        }
        self.send(Update::Ended(ending, None)).await;
    }

    async fn run(&mut self, resume: Resume) -> Result<Infallible, Interruption> {
        self.open_history(resume).await?;
        loop {
            if self.history.next_call().is_none() {
                Box::pin(self.read_steers()).await?;
            }
            if let Some(text) = self.history.final_reply() {
                return Err(Interruption::Ended(Ending::Replied {
                    text: text.to_owned(),
                    seen: true,
                }));
            }
            if let Some(ChatMessage::Result { call, failed: true, .. }) =
                self.history.messages.last()
                && self.has_expired(call).await?
            {
                return Err(Interruption::refused(Reason::Blocked, UNANSWERED));
            }
            match self.history.next_call().cloned() {
                Some(call) => Box::pin(self.advance_call(call)).await?,
                None => Box::pin(self.ask_model()).await?,
            }
        }
    }

    /// Returns whether the operator let the time for an answer to this call run out.
    async fn has_expired(&self, call: &AuditId) -> store::Result<bool> {
        let mut conn = self.attempt.services.db.conn().await?;
        Ok(calls::state(&mut conn, call).await?.outcome == AuditOutcome::Expired)
    }

    /// Loads the history of a job that is resumed, or stores the first entry of a new one.
    async fn open_history(&mut self, resume: Resume) -> Result<(), Interruption> {
        let ModelAttempt { services, run, job, .. } = self.attempt.clone();
        if resume.inherited {
            // An inherited job may wait long before its next step, and its rights may change.
            self.attempt.first_config.lock().take();
            self.history = history::of_turn(&mut *services.db.conn().await?, &job.turn).await?;
        }
        if self.history.entries > 0 {
            self.catch_up(resume.transcript).await;
            let membership =
                memberships::of_run(&mut *services.db.conn().await?, &job.run_id).await?;
            if let Some(membership) = membership {
                self.attempt.open_thread(&membership, true).await?;
            }
            return Ok(());
        } else if !resume.accepted {
            return Err(Interruption::Ended(Ending::NeverStarted));
        }
        // A retry inherits the previous job's history, so that it does not repeat its tool calls.
        let previous = match job.position {
            1 => History::default(),
            _ => history::of_previous_job(&mut *services.db.conn().await?, &job).await?,
        };
        let earlier = match &run.continues {
            _ if previous.has_calls() => previous,
            Some(turn) => history::of_turn(&mut *services.db.conn().await?, turn).await?,
            None => History::default(),
        };
        if run.continues.is_some() && earlier.entries == 0 {
            let message = "Its conversation is no longer kept. Start a new run.";
            return Err(Interruption::refused(Reason::AgentError, message));
        }
        let briefing = Box::pin(self.join_team()).await?.filter(|_| earlier.entries == 0);
        let request =
            Vec::from_iter([job.task_prompt.clone()].into_iter().chain(briefing)).join("\n\n");
        self.append(earlier.continued_by(request)).await
    }

    /// Brings the transcript of a resumed job up to date. A result is stored before it is shown, so
    /// a crash may have kept the last one out of the transcript.
    async fn catch_up(&mut self, transcript: Vec<EventBody>) {
        self.send(Update::Signal(Signal::Attached)).await;
        self.report_interrupted_call(&transcript).await;
        for event in transcript {
            match event {
                EventBody::ToolCall { call_id, .. } => self.open_calls.insert(call_id),
                EventBody::ToolResult { call_id, .. } => self.open_calls.remove(&call_id),
                EventBody::Note { message } => self.sent_notes.insert(message),
                _ => continue,
            };
        }
        for (call, result) in self.history.clone().last_calls() {
            if let Some(ChatMessage::Result { text, failed, .. }) = result {
                self.show_result(call, text.clone(), *failed).await;
            }
        }
        self.note(RESUMED).await;
    }
}
