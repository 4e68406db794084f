//! Passes the database's notifications on to whatever in this process waits for them. A wake-up
//! carries no data and several merge into one, so a slow listener holds up nobody.

use crate::{Engine, PAUSE_AFTER_ERROR, locked};
use contract::RunId;
use std::{collections::HashMap, sync::Mutex};
use store::notices::{Listener, Notice};
use tokio::sync::{Notify, watch};

#[derive(Default)]
pub struct Bus {
    pub queue: Notify,
    pub schedules: Notify,
    pub leases: Notify,
    pub reports: Notify,
    pub deliveries: Notify,
    pub preferences: Notify,
    pub survey: Notify,
    pub ticks: Notify,
    pub agents: Notify,
    pub workspace: Notify,
    /// Something that a list shows has changed.
    pub lists: watch::Sender<()>,
    /// Each watched run, and how often its state has changed.
    runs: Mutex<HashMap<RunId, watch::Sender<u64>>>,
}

impl Bus {
    pub fn watch_run(&self, id: &RunId) -> watch::Receiver<u64> {
        let mut runs = locked(&self.runs);
        runs.retain(|_, sender| !sender.is_closed());
        runs.entry(id.clone()).or_default().subscribe()
    }

    fn deliver(&self, notice: Notice) {
        match notice {
            Notice::Events(id) => self.wake_watchers(&id, 0),
            Notice::Run(id) => {
                self.wake_watchers(&id, 1);
                self.reports.notify_one();
                self.lists.send_replace(());
            }
            Notice::Queue => [&self.queue, &self.ticks].into_iter().for_each(Notify::notify_one),
            Notice::Lists => self.lists.send_replace(()),
            Notice::Workspace => {
                self.reports.notify_one();
                self.lists.send_replace(());
            }
            Notice::Agents => {
                [&self.agents, &self.queue].into_iter().for_each(Notify::notify_one);
                self.lists.send_replace(());
            }
            Notice::Abort => self.leases.notify_one(),
            Notice::Schedules => {
                self.schedules.notify_one();
                self.lists.send_replace(());
            }
            Notice::Inbox => {
                self.deliveries.notify_one();
                self.lists.send_replace(());
            }
            Notice::Settings => {
                // A hold on starts is the first sign of an outage.
                [&self.queue, &self.ticks, &self.preferences, &self.survey]
                    .into_iter()
                    .for_each(Notify::notify_one);
                self.lists.send_replace(());
            }
            Notice::Gap => {
                locked(&self.runs)
                    .values()
                    .for_each(|run| run.send_modify(|changes| *changes += 1));
                self.reports.notify_one();
                for notice in [
                    Notice::Abort,
                    Notice::Schedules,
                    Notice::Settings,
                    Notice::Inbox,
                    Notice::Agents,
                ] {
                    self.deliver(notice);
                }
            }
        }
    }

    fn wake_watchers(&self, id: &RunId, state_changes: u64) {
        if let Some(run) = locked(&self.runs).get(id) {
            run.send_modify(|changes| *changes += state_changes);
        }
    }
}

impl Engine {
    pub(crate) async fn relay_notices(self) {
        loop {
            let Err(error) = self.listen().await;
            tracing::warn!(%error, "Lost the database's notifications");
            tokio::time::sleep(PAUSE_AFTER_ERROR).await;
        }
    }

    async fn listen(&self) -> store::Result<std::convert::Infallible> {
        let mut listener = Listener::connect(&self.db).await?;
        self.bus.deliver(Notice::Gap);
        loop {
            self.bus.deliver(listener.next().await?);
        }
    }
}
