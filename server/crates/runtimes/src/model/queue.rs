//! Queues calls for model servers. The queue is a table in Postgres, so its limits hold across
//! processes. One loop in each process copies that process's calls into the table, and starts those
//! whose turn has come.

use kernel::{Kernel, Loop, NextPass, Result, Tasks, Wake};
use parking_lot::Mutex;
use rules::models::queue::{self, ModelCall};
use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};
use store::{
    Db,
    model_queue::{self, QueueState},
    notices::Notice,
};
use tokio::sync::watch;

/// How often the table is read while calls wait, since a process that dies with a slot sends no
/// notice that the slot is free.
const POLL_INTERVAL: Duration = Duration::from_secs(2);

/// A change is made again if another process has moved the queue meanwhile, but only so often in
/// one pass. A call whose run has lost its lease is refused each time.
const TRIES_A_PASS: u32 = 4;

pub struct ModelQueue {
    db: Db,
    process_id: String,
    /// The calls of this process, in the order of arrival.
    calls: Mutex<Vec<(ModelCall, watch::Sender<QueueStatus>)>>,
    /// The table as it last was, and when it was read. It is None if that is in doubt.
    seen: tokio::sync::Mutex<Option<(QueueState, Instant)>>,
    wake: Wake,
}

#[derive(Clone, Copy, PartialEq)]
pub enum QueueStatus {
    /// The call has not reached the table yet.
    Unknown,
    Waiting,
    Started,
}

/// Holds a call's place in the queue, and later its slot at the server. Dropping it gives up
/// either.
pub struct QueueGuard {
    queue: Arc<ModelQueue>,
    id: String,
    status: watch::Receiver<QueueStatus>,
}

impl QueueGuard {
    /// Waits until the status is no longer `old`, and returns the new one.
    pub async fn changed_from(&mut self, old: QueueStatus) -> QueueStatus {
        self.status.wait_for(|status| *status != old).await.map_or(old, |status| *status)
    }
}

impl Drop for QueueGuard {
    fn drop(&mut self) {
        self.queue.calls.lock().retain(|(call, _)| call.id != self.id);
        self.queue.wake.notify_one();
    }
}

impl ModelQueue {
    pub fn join(self: &Arc<Self>, call: ModelCall) -> QueueGuard {
        let call = ModelCall { process: self.process_id.clone(), ..call };
        let ((sender, status), id) = (watch::channel(QueueStatus::Unknown), call.id.clone());
        self.calls.lock().push((call, sender));
        self.wake.notify_one();
        QueueGuard { queue: self.clone(), id, status }
    }

    pub fn new(kernel: &Kernel) -> Arc<Self> {
        Arc::new(Self {
            db: kernel.reserved.clone(),
            process_id: kernel.bus.process_id.clone(),
            calls: Mutex::default(),
            seen: Some((QueueState::default(), Instant::now())).into(),
            wake: kernel.bus.wake_on(|notice| matches!(notice, Notice::ModelQueue(_))),
        })
    }

    pub fn start(self: &Arc<Self>, tasks: &Tasks) {
        tasks.repeat(Loop::named("model_queue").woken_by(self.wake.clone()), self, Self::pass);
    }

    async fn pass(self: Arc<Self>) -> Result<NextPass> {
        let mut seen = self.seen.lock().await;
        let is_own = |call: &ModelCall| call.process == self.process_id && call.ended_at.is_none();
        let has_rows = seen.as_ref().is_none_or(|(state, _)| state.calls.iter().any(is_own));
        if self.calls.lock().is_empty() && !has_rows {
            return Ok(None);
        }
        let (mut state, mut read_at) =
            seen.take().unwrap_or((QueueState::default(), Instant::now()));
        let mut next = Some(POLL_INTERVAL);
        for number in 0..TRIES_A_PASS {
            let mut own = Vec::from_iter(self.calls.lock().iter().map(|(call, _)| call.clone()));
            // A call that the table has ended has lost its lease, and must not take a slot again.
            for ended in state.calls.iter().filter(|it| number > 0 && it.ended_at.is_some()) {
                own.retain(|call| call.id != ended.id);
            }
            let now = state.now + read_at.elapsed();
            let (wanted, due) = queue::next_state(&state.calls, &self.process_id, &own, now);
            if number > 0 && wanted == state.calls {
                let until_due =
                    due.map_or(POLL_INTERVAL, |due| (due - now).to_std().unwrap_or_default());
                next = own.iter().any(ModelCall::is_waiting).then_some(until_due);
                break;
            }
            let conn = &mut *self.db.conn().await?;
            state = model_queue::exchange(conn, &self.process_id, &state, &wanted).await?;
            read_at = Instant::now();
            self.announce(&state.calls);
        }
        *seen = Some((state, read_at));
        Ok(next)
    }

    /// Tells each call of this process what the table says of it.
    fn announce(&self, stored: &[ModelCall]) {
        let stored = HashMap::<_, _>::from_iter(stored.iter().map(|call| (&call.id, call)));
        for (call, status) in self.calls.lock().iter_mut() {
            let Some(stored) = stored.get(&call.id).filter(|it| it.ended_at.is_none()) else {
                continue;
            };
            call.started_at = stored.started_at;
            let new = if call.is_waiting() { QueueStatus::Waiting } else { QueueStatus::Started };
            status.send_if_modified(|status| std::mem::replace(status, new) != new);
        }
    }
}
