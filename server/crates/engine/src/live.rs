//! Feeds watchers. Each reads from the database at its own pace, from its own place, so one that
//! is slow or reconnects misses nothing and delays nobody.

use crate::{Engine, Error, PAUSE_AFTER_ERROR, Result, SAFETY_POLL};
use contract::{Run, ServerFrame, Watch};
use futures::{Stream, StreamExt, stream};
use std::time::Duration;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

/// Its cost grows with its events and is not announced, so a busy run is read again this often.
const COST_PACE: Duration = Duration::from_secs(2);
const EVENTS_PER_FRAME: u32 = 500;
/// However busy Forge is, a page is told no more often than this that its lists are stale.
const LIST_PACE: Duration = Duration::from_millis(300);

impl Engine {
    /// The run's events after `watch.after`, and the run itself at first and when it changes. The
    /// frame that says a run has ended comes after its last event.
    pub fn watch_run(&self, watch: Watch) -> impl Stream<Item = ServerFrame> + use<> {
        let changes = self.bus.watch_run(&watch.run);
        let watcher = Watcher {
            engine: self.clone(),
            watch,
            changes,
            read_at: None,
            sent: None,
            behind: true,
        };
        let batches = stream::unfold(watcher, async |mut watcher| {
            let frames = watcher.next_frames().await?;
            Some((stream::iter(frames), watcher))
        });
        batches.flatten()
    }

    pub fn watch_lists(&self) -> impl Stream<Item = ServerFrame> + use<> {
        stream::unfold(
            (self.bus.lists.subscribe(), Duration::ZERO),
            async |(mut changes, pause)| {
                sleep(pause).await;
                changes.changed().await.ok()?;
                Some((ServerFrame::Changed { changed: true }, (changes, LIST_PACE)))
            },
        )
    }
}

struct Watcher {
    engine: Engine,
    watch: Watch,
    changes: watch::Receiver<u64>,
    /// When the run was last read, and the count of state changes then.
    read_at: Option<(Instant, u64)>,
    sent: Option<Run>,
    behind: bool,
}

impl Watcher {
    /// None if there is no such run.
    async fn next_frames(&mut self) -> Option<Vec<ServerFrame>> {
        if !self.behind && timeout(SAFETY_POLL, self.changes.changed()).await.is_err() {
            self.read_at = None;
        }
        match self.read().await {
            Ok(frames) => Some(frames),
            Err(Error::NotFound(_)) => None,
            Err(_) => {
                self.behind = true;
                sleep(PAUSE_AFTER_ERROR).await;
                Some(Vec::new())
            }
        }
    }

    async fn read(&mut self) -> Result<Vec<ServerFrame>> {
        let (engine, Watch { run: id, after }) = (&self.engine, &self.watch);
        let changes = *self.changes.borrow_and_update();
        let is_fresh =
            self.read_at.is_some_and(|(at, seen)| seen == changes && at.elapsed() < COST_PACE);
        // Read before the events, so that none of an ended run's can be missing.
        let run = if is_fresh { None } else { Some(engine.run(id).await?) };
        let mut conn = engine.db.conn().await?;
        let events = store::events::after(&mut conn, id, *after, EVENTS_PER_FRAME).await?;
        self.behind = events.len() == EVENTS_PER_FRAME as usize;

        let mut frames = Vec::new();
        if let Some(last) = events.last() {
            self.watch.after = last.seq;
            frames.push(ServerFrame::Events { run: self.watch.run.clone(), events });
        }
        if let Some(run) = run.filter(|_| !self.behind) {
            self.read_at = Some((Instant::now(), changes));
            if self.sent.replace(run.clone()).as_ref() != Some(&run) {
                frames.push(ServerFrame::Run { run: Box::new(run) });
            }
        }
        Ok(frames)
    }
}
