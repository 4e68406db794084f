//! Gathers a runtime's updates into batches, so that a fast model makes fewer writes than tokens.

use futures::{StreamExt, stream::BoxStream};
use rules::attempt::Update;
use std::time::Duration;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until},
};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

/// Tokens that come faster than this are stored, and sent to watchers, together.
const BATCH_EVERY: Duration = Duration::from_millis(20);
const LARGEST_BATCH: usize = 2_000;

/// It reads in a task of its own, so that a slow write does not hold up the connection.
pub struct Feed {
    updates: mpsc::Receiver<Update>,
    batch: Vec<Update>,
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
        Self { updates, batch: Vec::new(), next_at: Instant::now(), _reader }
    }

    /// Returns an empty batch once the stream has ended. Nothing is lost if this is cancelled.
    pub async fn next_batch(&mut self) -> Vec<Update> {
        loop {
            let is_ready = match self.batch.last() {
                None => false,
                Some(Update::Ended(..) | Update::Checkpoint) => true,
                Some(_) => self.batch.len() >= LARGEST_BATCH || Instant::now() >= self.next_at,
            };
            if is_ready {
                break;
            }
            let has_some = !self.batch.is_empty();
            tokio::select! {
                count = self.updates.recv_many(&mut self.batch, LARGEST_BATCH) => {
                    if count == 0 {
                        break;
                    }
                }
                () = sleep_until(self.next_at), if has_some => break,
            }
        }
        // A signal alone costs no write, and must not delay the first words.
        if self.batch.iter().any(|update| matches!(update, Update::Event(_))) {
            self.next_at = Instant::now() + BATCH_EVERY;
        }
        std::mem::take(&mut self.batch)
    }
}
