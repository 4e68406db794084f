//! Loads a page's data: on the server for the first response, in the browser after that.

use crate::{
    fault::{Fault, FaultPage},
    live::live,
};
use leptos::{either::Either, prelude::*, task::spawn_local};
use serde::{Serialize, de::DeserializeOwned};
use std::{
    collections::HashMap,
    hash::Hash,
    sync::atomic::{AtomicBool, Ordering},
};

/// Draws `show` afresh whenever `key` changes.
pub fn loaded<K, T, F>(
    key: impl Fn() -> K + Send + Sync + 'static,
    fetch: fn(K) -> F,
    show: impl Fn(T) -> AnyView + Send + Sync + 'static,
) -> AnyView
where
    K: Clone + PartialEq + Send + Sync + 'static,
    T: Clone + Serialize + DeserializeOwned + Send + Sync + 'static,
    F: Future<Output = Result<T, Fault>> + Send + 'static,
{
    let resource = Resource::new(key, fetch);
    let flip = AtomicBool::new(false);
    let page = move || {
        let view = resource.get()?.map_or_else(
            |fault| view! { <FaultPage fault /> }.into_any(),
            |data| untrack(|| show(data)),
        );
        // Changing sides discards the old elements, and with them what was typed in their fields.
        Some(if flip.fetch_not(Ordering::Relaxed) {
            Either::Left(view)
        } else {
            Either::Right(view)
        })
    };
    view! { <Transition>{page}</Transition> }.into_any()
}

/// Fetches the data again whenever the server says that lists have changed, one request at a time.
pub fn keep_fresh<T, F>(initial: T, fetch: impl Fn(&T) -> F + 'static) -> Memo<T>
where
    T: Clone + PartialEq + Send + Sync + 'static,
    F: Future<Output = Result<T, Fault>> + 'static,
{
    let (live, data, busy) = (live(), RwSignal::new(initial), RwSignal::new(false));
    let seen = StoredValue::new(live.changes.get_untracked());
    Effect::new(move || {
        let changes = live.changes.get();
        if busy.get() || seen.get_value() == changes {
            return;
        }
        seen.set_value(changes);
        busy.set(true);
        let request = data.with_untracked(&fetch);
        spawn_local(async move {
            let answer = request.await;
            live.note_refresh(answer.is_ok());
            if let Ok(fresh) = answer {
                data.try_set(fresh);
            }
            busy.try_set(false);
        });
    });
    Memo::new(move |_| data.get())
}

/// One view for each item, which stays in place and follows that item as the list changes.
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
    view! { <For each=move || items.get() key children=row /> }.into_any()
}

/// A part of `data` that changes only when that part does.
pub fn part<T, P>(data: Memo<T>, select: impl Fn(&T) -> P + Send + Sync + 'static) -> Memo<P>
where
    T: Send + Sync + 'static,
    P: PartialEq + Send + Sync + 'static,
{
    Memo::new(move |_| data.with(&select))
}

/// The parameters of the page's address.
/// Not from the router's own map, which decodes each value twice.
pub fn parameters() -> Memo<HashMap<String, String>> {
    part(leptos_router::hooks::use_location().search, |search| {
        serde_urlencoded::from_str(search.trim_start_matches('?')).unwrap_or_default()
    })
}

/// One parameter of the page's address, or "".
pub fn query(name: &'static str) -> Memo<String> {
    part(parameters(), move |all| all.get(name).cloned().unwrap_or_default())
}

pub fn path_id() -> Memo<String> {
    part(leptos_router::hooks::use_params_map(), |params| params.get("id").unwrap_or_default())
}
