//! Group commit: whatever arrives while one write is under way goes into the next, together. An
//! idle Forge adds no delay, and a busy one pays for one statement and one commit for many runs.

use crate::{Error, Result, Tasks};
use futures::FutureExt;
use parking_lot::Mutex;
use std::{panic::AssertUnwindSafe, sync::Arc};
use tokio::sync::oneshot;

/// It is None for an item that was not stored, and that its owner should write by itself.
type Outcome<Out> = Result<Option<Out>>;

pub struct GroupCommit<In, Out> {
    tasks: Tasks,
    shared: Arc<Shared<In, Out>>,
}

struct Shared<In, Out> {
    waiting: Mutex<Vec<(In, oneshot::Sender<Outcome<Out>>)>>,
    writing: tokio::sync::Mutex<()>,
}

impl<In: Send + 'static, Out: Send + 'static> GroupCommit<In, Out> {
    pub fn new(tasks: &Tasks) -> Self {
        let shared = Shared { waiting: Mutex::default(), writing: Default::default() };
        Self { tasks: tasks.clone(), shared: Arc::new(shared) }
    }

    /// `write` answers for each item, in order. It runs in a task of its own, so it is finished
    /// even if the caller is cancelled. Every caller must pass the same function.
    pub async fn submit<F>(
        &self,
        item: In,
        write: impl Fn(Vec<In>) -> F + Send + 'static,
    ) -> Outcome<Out>
    where
        F: Future<Output = Result<Vec<Option<Out>>>> + Send,
    {
        let (sender, outcome) = oneshot::channel();
        let is_first = {
            let mut waiting = self.shared.waiting.lock();
            waiting.push((item, sender));
            waiting.len() == 1
        };
        if is_first {
            let shared = self.shared.clone();
            self.tasks.spawn(async move {
                let _writing = shared.writing.lock().await;
                let mut waiting = std::mem::take(&mut *shared.waiting.lock()).into_iter();
                while waiting.len() > 0 {
                    let (items, senders) =
                        waiting.by_ref().take(store::events::MAX_BATCHES).unzip();
                    let written = AssertUnwindSafe(write(items)).catch_unwind().await;
                    answer_all(senders, written.unwrap_or_else(|it| Err(Error::from_panic(it))));
                }
            });
        }
        outcome.await.map_err(|_| Error::Internal("a shared write was cut off".to_owned()))?
    }
}

fn answer_all<Out>(senders: Vec<oneshot::Sender<Outcome<Out>>>, written: Result<Vec<Option<Out>>>) {
    let mut written = match written {
        // One item may be at fault, and must not take the others with it.
        Err(Error::Database(cause)) if store::is_refusal(&cause) => Ok(Vec::new().into_iter()),
        Err(error) if error.is_caused_by_data() => Ok(Vec::new().into_iter()),
        written => written.map(Vec::into_iter),
    };
    for sender in senders {
        let outcome = written.as_mut().map(|outcomes| outcomes.next().flatten());
        sender.send(outcome.map_err(|error| error.clone())).ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_fault_of_one_item_leaves_each_to_be_written_by_itself() {
        let faults: [fn() -> Error; 3] = [
            || store::Error::RowNotFound.into(),
            || Error::conflict("A hook refuses it."),
            || panic!("a hook has a bug"),
        ];
        let group = GroupCommit::<u8, ()>::new(&Tasks::default());
        for fault in faults {
            let write = move |_| async move { Err(fault()) };
            let outcomes = tokio::join!(group.submit(1, write), group.submit(2, write));
            assert!(matches!(outcomes, (Ok(None), Ok(None))), "{outcomes:?}");
        }
    }
}
