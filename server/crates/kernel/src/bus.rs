//! Passes the database's notifications on to whatever in this process waits for them.

use crate::{Loop, NextPass, Result, SAFETY_POLL, Tasks};
use parking_lot::RwLock;
use std::{sync::Arc, time::Duration};
use store::{
    Db,
    notices::{Listener, Notice},
};
use tokio::{
    sync::{Mutex, Notify},
    time::{Instant, timeout_at},
};

/// Wakes one loop. Several wake-ups merge into one, so a slow loop holds up nobody.
pub type Wake = Arc<Notify>;

type Handler = Box<dyn Fn(&Notice) + Send + Sync>;

pub struct Bus {
    db: Db,
    /// Tells this process's notifications and rows from those of other processes.
    pub process_id: String,
    handlers: RwLock<Vec<Handler>>,
    key_id: Option<i32>,
    listener: Mutex<Option<Listener>>,
}

impl Bus {
    pub(crate) async fn connect(db: Db, key_id: Option<i32>) -> Result<Self> {
        let listener = Mutex::new(Some(Listener::connect(&db, key_id).await?));
        Ok(Self { db, process_id: store::cuid(), handlers: RwLock::default(), key_id, listener })
    }

    /// `handler` must not block. It must take [`Notice::Gap`] to mean that it may have missed any
    /// other notice.
    pub fn subscribe(&self, handler: impl Fn(&Notice) + Send + Sync + 'static) {
        self.handlers.write().push(Box::new(handler));
    }

    /// Returns a wake-up that fires on each wanted notice, and whenever one may have been lost.
    pub fn wake_on(&self, is_wanted: fn(&Notice) -> bool) -> Wake {
        let wake = Wake::default();
        let sender = wake.clone();
        self.subscribe(move |notice| {
            if *notice == Notice::Gap || is_wanted(notice) {
                sender.notify_one();
            }
        });
        wake
    }

    /// Tells this process alone.
    pub fn announce(&self, notice: &Notice) {
        let handlers = self.handlers.read();
        handlers.iter().for_each(|handler| handler(notice));
    }

    pub(crate) fn start(self: &Arc<Self>, tasks: &Tasks) {
        tasks.repeat(Loop::named("notifications").vital(), self, Self::relay);
    }

    /// Relays for a while. After an error the connection is dropped, and the next pass makes one.
    async fn relay(self: Arc<Self>) -> Result<NextPass> {
        let mut kept = self.listener.lock().await;
        let mut listener = match kept.take() {
            Some(listener) => listener,
            None => {
                let listener = Listener::connect(&self.db, self.key_id).await?;
                self.announce(&Notice::Gap);
                listener
            }
        };
        let end_of_pass = Instant::now() + SAFETY_POLL;
        while let Ok(notice) = timeout_at(end_of_pass, listener.next()).await {
            match notice? {
                Notice::Events(writer, _) | Notice::ModelQueue(writer)
                    if writer == self.process_id => {}
                notice => self.announce(&notice),
            }
        }
        listener.check_alive().await?;
        *kept = Some(listener);
        Ok(Some(Duration::ZERO))
    }
}
