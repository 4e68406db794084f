//! Feeds watchers. One that keeps up is handed each event as it is committed. Any other reads the
//! database from its own place, so one that is slow or reconnects misses nothing and delays nobody.

use crate::{Engine, Error, PAUSE_AFTER_ERROR, Result, SAFETY_POLL, bus::News};
use contract::{Event, Run, ServerFrame, Watch};
use futures::{Stream, StreamExt, stream};
use std::time::Duration;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

/// Its cost grows with its events and is not announced, so a busy run is sent again this often.
const COST_PACE: Duration = Duration::from_secs(3);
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
            appends_read: 0,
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
    changes: watch::Receiver<News>,
    /// When the run was last brought up to date, and the count of state changes then.
    read_at: Option<(Instant, u64)>,
    /// The count of other processes' appends when the events were last read.
    appends_read: u64,
    sent: Option<Box<Run>>,
    behind: bool,
}

impl Watcher {
    /// None if there is no such run.
    async fn next_frames(&mut self) -> Option<Vec<ServerFrame>> {
        if !self.behind {
            if timeout(SAFETY_POLL, self.changes.changed()).await.is_err() {
                self.read_at = None;
            } else if let Some(events) = self.handed_events() {
                return Some(self.frame_of(events).into_iter().chain(self.handed_cost()).collect());
            }
        }
        // Boxed, since this future is made anew for each event.
        match Box::pin(self.read()).await {
            Ok(frames) => Some(frames),
            Err(Error::NotFound(_)) => None,
            Err(_) => {
                self.behind = true;
                sleep(PAUSE_AFTER_ERROR).await;
                Some(Vec::new())
            }
        }
    }

    /// None if there is more to tell than this process has in memory.
    fn handed_events(&mut self) -> Option<Vec<Event>> {
        let news = self.changes.borrow_and_update();
        let count = news.latest.iter().rev().take_while(|it| it.seq > self.watch.after).count();
        let new = Vec::from_iter(news.latest.range(news.latest.len() - count..).cloned());
        let is_all = self.read_at.is_some_and(|(_, seen)| seen == news.state_changes)
            && self.appends_read == news.remote_appends
            && new.iter().zip(1..).all(|(event, nth)| event.seq - self.watch.after == nth);
        is_all.then_some(new)
    }

    fn handed_cost(&mut self) -> Option<ServerFrame> {
        let (at, _) = self.read_at.as_mut().filter(|(at, _)| at.elapsed() >= COST_PACE)?;
        let (run, (job, usage)) = (self.sent.as_mut()?, self.changes.borrow().usage.clone()?);
        let live = run.jobs.iter_mut().find(|it| it.id == job && it.completed_at.is_none())?;
        (live.usage.replace(usage) != Some(usage)).then(|| {
            *at = Instant::now();
            ServerFrame::Run { run: run.clone() }
        })
    }

    fn frame_of(&mut self, events: Vec<Event>) -> Option<ServerFrame> {
        self.watch.after = events.last()?.seq;
        Some(ServerFrame::Events { run: self.watch.run.clone(), events })
    }

    async fn read(&mut self) -> Result<Vec<ServerFrame>> {
        let (engine, Watch { run: id, after }) = (&self.engine, &self.watch);
        let changes;
        (changes, self.appends_read) = {
            let news = self.changes.borrow_and_update();
            (news.state_changes, news.remote_appends)
        };
        let is_fresh =
            self.read_at.is_some_and(|(at, seen)| seen == changes && at.elapsed() < COST_PACE);
        // Read before the events, so that none of an ended run's can be missing.
        let run = if is_fresh { None } else { Some(Box::new(engine.run(id).await?)) };
        let mut conn = engine.db.conn().await?;
        let events = store::events::after(&mut conn, id, *after, EVENTS_PER_FRAME).await?;
        self.behind = events.len() == EVENTS_PER_FRAME as usize;

        let mut frames = Vec::from_iter(self.frame_of(events));
        if let Some(run) = run.filter(|_| !self.behind) {
            self.read_at = Some((Instant::now(), changes));
            if self.sent.replace(run.clone()).as_ref() != Some(&run) {
                frames.push(ServerFrame::Run { run });
            }
        }
        Ok(frames)
    }
}
