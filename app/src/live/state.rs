//! What the page knows of its connection, and which run or thread it watches over it.

use super::socket;
use crate::{time::Clock, view::*};
use contract::{ClientFrame, PartialReply, RunId, ServerFrame, ThreadId, Time, Watch};
use std::collections::HashMap;

#[derive(Clone, Copy)]
pub struct Live {
    pub clock: Clock,
    /// It goes up each time that the page's data should be fetched again.
    pub changes: RwSignal<u32>,
    /// What `changes` was when the present page began to load.
    pub changes_at_load: StoredValue<u32>,
    pub connection: RwSignal<ConnectionState>,
    /// If the latest refresh has failed, the time of the last one that worked.
    pub stale_since: RwSignal<Option<Time>>,
    fresh_at: StoredValue<Time>,
    /// The server runs another build than the one that this page came from.
    pub is_outdated: RwSignal<bool>,
    watcher: StoredValue<Option<RunWatcher>>,
    thread: StoredValue<Option<(ThreadId, PartialReplies)>>,
}

/// The text that each run has written so far.
pub type PartialReplies = RwSignal<HashMap<RunId, String>>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ConnectionState {
    /// The socket is not open yet, or it dropped only a moment ago.
    Opening,
    Open,
    /// The socket is open again, after the banner said that it was down.
    Recovered,
    Down,
    SignedOut,
}

#[derive(Clone)]
struct RunWatcher {
    watch: Watch,
    /// It is a field so that only a page that watches a run has the code that reads one.
    read: fn(&str, &mut Watch) -> Option<ServerFrame>,
    on_frame: Callback<ServerFrame>,
}

pub fn live() -> Live {
    expect_context()
}

impl Live {
    pub(super) fn new(clock: Clock) -> Self {
        Self {
            clock,
            changes: RwSignal::new(0),
            changes_at_load: StoredValue::new(0),
            connection: RwSignal::new(ConnectionState::Opening),
            stale_since: RwSignal::new(None),
            fresh_at: StoredValue::new(clock.now.get_untracked()),
            is_outdated: RwSignal::new(false),
            watcher: StoredValue::new(None),
            thread: StoredValue::new(None),
        }
    }

    /// Gives `on_frame` the run and each later event once, for as long as the caller is shown.
    pub fn watch(self, watch: Watch, on_frame: impl Fn(ServerFrame) + Send + Sync + 'static) {
        let watcher = RunWatcher { watch, read: read_news, on_frame: Callback::new(on_frame) };
        Effect::new(move || {
            self.thread.set_value(None);
            self.watcher.set_value(Some(watcher.clone()));
            self.announce_watch();
        });
    }

    /// Follows the replies of a thread's runs, for as long as the calling component is shown.
    pub fn watch_thread(self, thread: ThreadId) -> PartialReplies {
        let replies = PartialReplies::default();
        Effect::new(move || {
            self.watcher.set_value(None);
            self.thread.set_value(Some((thread.clone(), replies)));
            self.announce_watch();
        });
        replies
    }

    pub(super) fn deliver_partial_reply(self, PartialReply { run_id, text }: PartialReply) {
        let Some((_, replies)) = self.thread.get_value() else { return };
        if replies.try_update(|all| all.insert(run_id, text)).is_none() {
            self.thread.set_value(None);
            self.announce_watch();
        }
    }

    /// Tells the server which run or thread the page watches now.
    pub(super) fn announce_watch(self) {
        socket::send(&match self.thread.get_value() {
            Some((thread, _)) => ClientFrame::WatchThread(thread),
            None => ClientFrame::Watch(self.watcher.get_value().map(|watcher| watcher.watch)),
        });
    }

    pub fn refresh(self) {
        self.changes.update(|changes| *changes = changes.wrapping_add(1));
    }

    pub fn note_refresh(self, worked: bool) {
        if worked {
            self.fresh_at.set_value(self.clock.now.get_untracked());
        }
        self.stale_since.set((!worked).then(|| self.fresh_at.get_value()));
    }

    pub fn is_offline(self) -> bool {
        matches!(self.connection.get(), ConnectionState::Down | ConnectionState::SignedOut)
    }

    pub(super) fn deliver(self, frame: &str) {
        let Some(mut watcher) = self.watcher.get_value() else { return };
        let Some(frame) = (watcher.read)(frame, &mut watcher.watch) else { return };
        let is_shown = watcher.on_frame.try_run(frame).is_some();
        self.watcher.set_value(is_shown.then_some(watcher));
        if !is_shown {
            self.announce_watch();
        }
    }
}

/// Returns what the frame says of the watched run that is new, and moves the watch on. A newer
/// server may send a kind of frame that this page does not know.
fn read_news(frame: &str, watch: &mut Watch) -> Option<ServerFrame> {
    match serde_json::from_str(frame).ok()? {
        ServerFrame::Events { run, mut events } if run == watch.run => {
            events.retain(|event| event.seq > watch.after);
            // Events that come after a gap belong to an earlier watch. The right ones will follow.
            watch.after = events.last().filter(|_| events[0].seq == watch.after + 1)?.seq;
            Some(ServerFrame::Events { run, events })
        }
        ServerFrame::Run { run } if run.id == watch.run => Some(ServerFrame::Run { run }),
        _ => None,
    }
}
