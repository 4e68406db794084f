//! Keeps the data of an open page up to date.

use super::state::live;
use crate::{fault::Fault, view::*};
use leptos::task::spawn_local;
use std::pin::Pin;

/// Does `work` whenever the server says that lists have changed, one call at a time. A change that
/// was made while the page loaded counts too.
pub fn on_change<F: Future<Output = ()> + 'static>(work: impl Fn() -> F + 'static) {
    // Nothing changes while the server renders a page.
    if cfg!(not(feature = "ssr")) {
        follow_changes(Box::new(move || Box::pin(work())));
    }
}

type Work = Pin<Box<dyn Future<Output = ()>>>;

fn follow_changes(work: Box<dyn Fn() -> Work>) {
    let (live, busy) = (live(), RwSignal::new(false));
    let seen = StoredValue::new(live.changes_at_load.get_value());
    Effect::new(move || {
        let changes = live.changes.get();
        if busy.get() || seen.get_value() == changes {
            return;
        }
        seen.set_value(changes);
        busy.set(true);
        let work = untrack(&work);
        spawn_local(async move {
            work.await;
            busy.try_set(false);
        });
    });
}

/// Fetches the data again on each change.
pub fn keep_fresh<T, F>(initial: T, fetch: impl Fn(&T) -> F + 'static) -> Memo<T>
where
    T: Clone + PartialEq + Send + Sync + 'static,
    F: Future<Output = Result<T, Fault>> + 'static,
{
    let (live, data) = (live(), RwSignal::new(initial));
    on_change(move || {
        let request = data.with_untracked(&fetch);
        async move {
            let answer = request.await;
            live.note_refresh(answer.is_ok());
            if let Ok(fresh) = answer {
                data.try_set(fresh);
            }
        }
    });
    Memo::new(move |_| data.get())
}
