//! Stores what the runtime reports, and passes it to the state machine.

use super::{Driver, Halt};
use contract::{Check, EventBody, text};
use futures::{StreamExt, stream::BoxStream};
use rules::supervision::{Effect, Input, Supervisor};
use runtimes::Update;
use std::time::Duration;
use store::events;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until},
};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

/// Tokens that come faster than this are stored, and sent to watchers, together.
const BATCH_EVERY: Duration = Duration::from_millis(40);
const LARGEST_BATCH: usize = 2_000;
/// The runtime keeps the whole of a longer tool call.
const TOOL_TEXT_CHARS: usize = 100_000;

/// Reads in a task of its own, so that a slow write does not hold up the connection.
pub struct Feed {
    updates: mpsc::Receiver<Update>,
    next_at: Instant,
    _reader: AbortOnDropHandle<()>,
}

impl Feed {
    pub fn new(mut stream: BoxStream<'static, Update>) -> Self {
        let (sender, updates) = mpsc::channel(LARGEST_BATCH);
        let read = async move {
            while let Some(update) = stream.next().await
                && sender.send(update).await.is_ok()
            {}
        };
        let _reader = AbortOnDropHandle::new(tokio::spawn(read.in_current_span()));
        Self { updates, next_at: Instant::now(), _reader }
    }

    /// Empty once the stream has ended. Nothing is lost if this is cancelled.
    pub async fn next_batch(&mut self) -> Vec<Update> {
        sleep_until(self.next_at).await;
        let mut batch = Vec::new();
        self.updates.recv_many(&mut batch, LARGEST_BATCH).await;
        // A signal alone costs no write, and must not delay the first words.
        if batch.iter().any(|update| matches!(update, Update::Event(_))) {
            self.next_at = Instant::now() + BATCH_EVERY;
        }
        batch
    }
}

impl Driver {
    pub(super) async fn take_updates(
        &mut self,
        supervisor: &mut Supervisor,
        updates: Vec<Update>,
    ) -> Result<Vec<Effect>, Halt> {
        if updates.is_empty() {
            return Err(Halt::FeedEnded);
        }
        self.store_events(&updates).await?;
        let mut effects = Vec::new();
        for update in updates {
            let input = match &update {
                Update::Event(event) => Input::Events(std::slice::from_ref(event)),
                Update::Signal(signal) => Input::Signal(*signal),
                Update::Ended(ending, usage) => {
                    self.feed = None;
                    let hit_by_mistake = self.was_hit_by_mistake(ending).await?;
                    if self.run.done_when.iter().any(Check::is_outside)
                        && self.grip.borrow().abort.is_none()
                    {
                        let findings = self
                            .engine
                            .shutdown
                            .run_until_cancelled(self.engine.findings(&self.run))
                            .await;
                        let findings = findings.ok_or(Halt::ShuttingDown)??;

                        supervisor.note_findings(findings);
                    }
                    Input::Ended { ending: ending.clone(), usage: *usage, hit_by_mistake }
                }
            };
            effects.extend(supervisor.step(input, self.clock.now()));
        }
        Ok(effects)
    }

    async fn store_events(&self, updates: &[Update]) -> Result<(), Halt> {
        let mut events = Vec::new();
        for update in updates {
            if let Update::Event(event) = update {
                compact(event.clone()).append_to(&mut events);
            }
        }
        if events.is_empty() {
            return Ok(());
        }
        let mut conn = self.engine.db.conn().await?;
        let is_held = events::append(&mut conn, &self.run.lease, &self.job.id, &events).await?;
        if is_held { Ok(()) } else { Err(Halt::LeaseLost) }
    }
}

fn compact(mut event: EventBody) -> EventBody {
    let cut = |whole: &mut String| *whole = text::shorten(whole, TOOL_TEXT_CHARS);
    match &mut event {
        EventBody::ToolArguments { arguments, .. } => cut(arguments),
        EventBody::ToolResult { arguments, output, .. } => {
            cut(arguments);
            cut(output);
        }
        _ => {}
    }
    event
}
