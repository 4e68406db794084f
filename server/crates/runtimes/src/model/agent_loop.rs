//! The state of an agent's loop, and the ways in which it reports and stores its progress.

use super::{
    attempt::ModelAttempt,
    interruption::Interruption,
    step_context::{ObservedContext, StepContext},
};
use contract::{EventBody, Price};
use kernel::Error;
use rules::{
    attempt::Update,
    models::history::{History, HistoryEntry, ToolCall},
    supervision::Signal,
};
use std::{collections::HashSet, future::pending, sync::atomic::Ordering::Relaxed, time::Instant};
use store::{
    Tx, history,
    leases::{self, HeldLease},
};
use tokio::sync::mpsc;

/// The loop of one job, for as long as this process follows it.
pub struct AgentLoop {
    pub attempt: ModelAttempt,
    pub history: History,
    pub observed: ObservedContext,
    /// How many model calls in a row have given no usable reply.
    pub unusable_replies: u32,
    /// The ids of the calls in the transcript that have no result yet.
    pub open_calls: HashSet<String>,
    /// A call that the transcript shows, and that has changed nothing if the job stops now.
    pub cancellable_call: Option<ToolCall>,
    /// The notes that [`Self::note_once`] will not repeat.
    pub sent_notes: HashSet<String>,
    /// The bytes that the call in flight has sent and received, until its usage is reported.
    pub call_in_flight: Option<(usize, usize)>,
    pub call_number: u32,
    /// The price of the latest call, whose server may be another than the job began on.
    pub call_price: Option<Price>,
    /// What the last call was charged.
    pub last_call_usd: Option<f64>,
    /// The job is recorded as waiting for its server.
    pub is_in_outage: bool,
    /// When the server first refused the call that is still to be made.
    pub first_refused: Option<Instant>,
    /// A context that has just been loaded, and that the next step can use.
    pub next_step: Option<Box<StepContext>>,
    updates: mpsc::Sender<Update>,
}

impl AgentLoop {
    pub fn new(attempt: ModelAttempt, updates: mpsc::Sender<Update>) -> Self {
        Self {
            call_price: attempt.job.stored_price().unwrap_or(attempt.price),
            attempt,
            history: History::default(),
            observed: ObservedContext::default(),
            unusable_replies: 0,
            open_calls: HashSet::new(),
            cancellable_call: None,
            sent_notes: HashSet::new(),
            call_in_flight: None,
            call_number: 0,
            last_call_usd: None,
            is_in_outage: false,
            first_refused: None,
            next_step: None,
            updates,
        }
    }

    /// Loads the context for the next step. The time that this takes does not count as a stall,
    /// since an MCP server may be slow to start.
    pub async fn load_step(&mut self) -> Result<StepContext, Interruption> {
        if let Some(step) = self.next_step.take() {
            return Ok(*step);
        }
        self.send(Update::Signal(Signal::Blind)).await;
        let step = StepContext::load(&self.attempt).await?;
        self.send(Update::Signal(Signal::Attached)).await;
        for message in step.notes() {
            self.note_once(message).await;
        }
        Ok(step)
    }

    /// Adds a note to the transcript, unless this job has already added the same one.
    pub async fn note_once(&mut self, message: String) {
        if self.sent_notes.insert(message.clone()) {
            self.note(message).await;
        }
    }

    pub async fn note(&self, message: impl Into<String>) {
        self.send(Update::Event(EventBody::note(message))).await;
    }

    /// Sends an update to the supervisor. A failure can be ignored, since the loop is dropped
    /// together with the receiver.
    pub async fn send(&self, update: Update) {
        self.updates.send(update).await.ok();
    }

    /// Waits until the supervisor has handled every update so far. It never returns if the
    /// supervisor is stopping the job.
    pub async fn checkpoint(&self) {
        self.send(Update::Checkpoint).await;
        self.attempt.checkpoint.notified().await;
    }

    /// Begins a transaction that holds the run's lease. It never returns once an abort is stored,
    /// since the supervisor is about to see the abort and stop the job.
    pub async fn lock(&self) -> Result<Tx, Interruption> {
        let (tx, held) = self.lock_even_if_aborted().await?;
        if held.abort_reason.is_some() {
            drop(tx);
            return pending().await;
        }
        Ok(tx)
    }

    /// Begins a transaction that holds the run's lease. Every step ends with one, so the loop
    /// learns here of any message that was sent before that.
    pub async fn lock_even_if_aborted(&self) -> Result<(Tx, HeldLease), Interruption> {
        let mut tx = self.attempt.services.db.begin().await?;
        let lease =
            leases::lock(&mut tx, &self.attempt.run.lease()).await?.ok_or(Error::LeaseLost)?;
        self.note_steers(&lease);
        Ok((tx, lease))
    }

    fn note_steers(&self, held: &HeldLease) {
        let has_steers = held.steers.iter().any(|it| it.is_for_live_job());
        self.attempt.has_steers.fetch_or(has_steers, Relaxed);
    }

    /// Does what [`Self::lock`] and [`Self::commit`] do for one entry, in one statement.
    pub async fn append(&mut self, entry: HistoryEntry) -> Result<(), Interruption> {
        let ModelAttempt { services, run, job, .. } = &self.attempt;
        let mut conn = services.db.conn().await?;
        let held = history::add_unless_aborted(
            &mut conn,
            (&run.lease(), job),
            self.history.entries,
            &entry,
        )
        .await?;
        drop(conn);
        let held = held.ok_or(Error::LeaseLost)?;
        if held.abort_reason.is_some() {
            return pending().await;
        }
        self.note_steers(&held);
        self.history.apply(entry);
        Ok(())
    }

    /// Appends entries to the history, both in memory and in `tx`, and commits.
    pub async fn commit(
        &mut self,
        mut tx: Tx,
        entries: impl IntoIterator<Item = HistoryEntry, IntoIter: Send> + Send,
    ) -> Result<(), Interruption> {
        for entry in entries {
            history::add(&mut tx, &self.attempt.job, self.history.entries, &entry).await?;
            self.history.apply(entry);
        }
        Ok(tx.commit().await?)
    }
}
