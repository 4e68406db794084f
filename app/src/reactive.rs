//! Derives signals and views from a page's data, so that only what has changed is drawn again.

use crate::view::*;
use leptos::task::spawn_local;
use std::{
    hash::Hash,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

const TYPING_PAUSE: Duration = Duration::from_millis(250);

/// Selects a part of `data`. The result notifies its readers only when that part changes.
pub fn part<T, P>(data: Memo<T>, select: impl Fn(&T) -> P + Send + Sync + 'static) -> Memo<P>
where
    T: Send + Sync + 'static,
    P: PartialEq + Send + Sync + 'static,
{
    Memo::new(move |_| data.with(&select))
}

/// Draws one view for each item. A view stays in place and follows its item as the list changes.
pub fn rows<T, K>(
    items: impl Fn() -> Vec<T> + Send + Sync + 'static,
    key: fn(&T) -> K,
    show: impl Fn(Memo<T>) -> AnyView + Clone + Send + Sync + 'static,
) -> AnyView
where
    T: Clone + PartialEq + Send + Sync + 'static,
    K: Clone + Eq + Hash + Send + Sync + 'static,
{
    let items = Memo::new(move |_| items());
    let row = move |first: T| {
        let id = key(&first);
        show(Memo::new(move |last: Option<&T>| {
            let found = items.with(|items| items.iter().find(|item| key(item) == id).cloned());
            found.unwrap_or_else(|| last.unwrap_or(&first).clone())
        }))
    };
    view! { <For each=move || items.get() key children=row /> }
}

/// Draws a view with new elements each time. Leptos would otherwise keep the old ones, and with
/// them what was typed in their fields.
pub fn anew(draw: impl Fn() -> AnyView + Send + Sync + 'static) -> AnyView {
    let flip = AtomicBool::new(false);
    (move || either(flip.fetch_not(Ordering::Relaxed), draw())).into_any()
}

/// Returns a callback for each edit. Once the typing pauses it fetches, and shows the answer unless
/// there has been another edit since.
pub fn after_typing<T, F: Future<Output = T> + 'static>(
    fetch: impl Fn() -> F + Copy + Send + Sync + 'static,
    show: impl Fn(T) + Copy + Send + Sync + 'static,
) -> Callback<()> {
    let edits = StoredValue::new(0_u32);
    Callback::new(move |()| {
        *edits.write_value() += 1;
        let this_edit = edits.get_value();
        let is_latest = move || edits.try_get_value() == Some(this_edit);
        let ask = move || {
            let answer = fetch();
            spawn_local(async move {
                let answer = answer.await;
                is_latest().then(|| show(answer));
            })
        };
        set_timeout(move || _ = is_latest().then(ask), TYPING_PAUSE);
    })
}
