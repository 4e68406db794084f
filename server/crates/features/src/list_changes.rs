//! Tells open pages, and loops that wait for other runs, that something a list shows has changed.

use contract::{PageFrame, ServerFrame};
use futures::{Stream, stream};
use kernel::Kernel;
use std::{sync::Arc, time::Duration};
use store::notices::Notice;
use tokio::{sync::watch, time::sleep};

/// However busy Forge is, a page is told no more often than this that its lists are stale.
const PACE: Duration = Duration::from_millis(300);

pub struct ListChanges(watch::Sender<()>);

impl ListChanges {
    pub fn new(kernel: &Kernel) -> Arc<Self> {
        let changes = watch::Sender::new(());
        let sender = changes.clone();
        kernel.bus.subscribe(move |notice| match notice {
            Notice::Run(_)
            | Notice::Lists
            | Notice::Workspace
            | Notice::Agents
            | Notice::Schedules
            | Notice::Inbox
            | Notice::Settings
            | Notice::Gap => sender.send_replace(()),
            Notice::Events(..)
            | Notice::Queue
            | Notice::Ticks
            | Notice::Preflights
            | Notice::Credentials
            | Notice::Room
            | Notice::ModelQueue(_)
            | Notice::Plan(_)
            | Notice::Abort => {}
        });
        Arc::new(Self(changes))
    }

    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.0.subscribe()
    }

    pub fn watch(&self) -> impl Stream<Item = ServerFrame> + use<> {
        stream::unfold((self.subscribe(), Duration::ZERO), async |(mut changes, pause)| {
            sleep(pause).await;
            changes.changed().await.ok()?;
            Some((ServerFrame::Page(PageFrame::Changed(true)), (changes, PACE)))
        })
    }
}
