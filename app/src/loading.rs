//! Loads a page's data: on the server for the first response, in the browser after that.

use crate::{
    fault::Fault,
    live::{keep_fresh, live},
    ui::{Callout, PageHeader, Tone},
    view::*,
};
use leptos_router::hooks::use_location;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned};
use serde_json::value::{RawValue, to_raw_value};
use std::{
    any::Any,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

/// Fetches a page's data and draws it with `show`. It does both again whenever `key` or the
/// zone changes.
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
    let key = Memo::new(move |_| key());
    let request = move || {
        let key = key.get();
        Request(Arc::new(move || {
            let answer = fetch(key.clone());
            Box::pin(async move { answer.await.map(Data::of) })
        }))
    };
    load(Box::new(request), Box::new(move |data| data.read().map(&show)))
}

type Fetching = Pin<Box<dyn Future<Output = Result<Data, Fault>> + Send>>;

#[derive(Clone)]
struct Request(Arc<dyn Fn() -> Fetching + Send + Sync>);

/// A request is made only when something has changed, so each is a new one.
impl PartialEq for Request {
    fn eq(&self, _: &Self) -> bool {
        false
    }
}

/// The data of any page, so that the code that loads it is compiled once. The server has both
/// forms. The browser has JSON for the first page, and the value for a later one.
#[derive(Clone)]
struct Data {
    value: Option<Arc<dyn Any + Send + Sync>>,
    json: Option<Arc<RawValue>>,
}

impl Data {
    fn of<T: Serialize + Send + Sync + 'static>(value: T) -> Self {
        let json = if cfg!(feature = "ssr") { to_raw_value(&value).ok() } else { None };
        Self { value: Some(Arc::new(value)), json: json.map(Arc::from) }
    }

    fn read<T: Clone + DeserializeOwned + 'static>(self) -> Result<T, Fault> {
        let value = match (self.value, self.json) {
            (Some(value), _) => value.downcast_ref().cloned(),
            // A server function's answer is read from bytes too, so both share one parser.
            (_, Some(json)) if cfg!(not(feature = "ssr")) => {
                serde_json::from_slice(json.get().as_bytes()).ok()
            }
            _ => None,
        };
        value.ok_or_else(|| Fault::new(500, "The page's data could not be read."))
    }
}

impl Serialize for Data {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.as_deref().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Data {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self { value: None, json: Some(Box::<RawValue>::deserialize(deserializer)?.into()) })
    }
}

type Draw = Box<dyn Fn(Data) -> Result<AnyView, Fault> + Send + Sync>;

fn load(request: Box<dyn Fn() -> Request + Send + Sync>, show: Draw) -> AnyView {
    let live = live();
    let fetch = move |(request, _): (Request, _)| {
        live.changes_at_load.set_value(live.changes.get_untracked());
        request.0()
    };
    let zone = Memo::new(move |_| live.clock.zone_name());
    let resource = Resource::new(move || (request(), zone.get()), fetch);
    let (flip, show) = (AtomicBool::new(false), Arc::new(show));
    let page = move || {
        let (loaded, show, side) =
            (resource.get()?, show.clone(), flip.fetch_not(Ordering::Relaxed));
        Some(drawn_once(Box::new(move || {
            let view = loaded.and_then(|data| untrack(|| show(data)));
            // The old elements are discarded, and with them what was typed in their fields.
            either(side, view.unwrap_or_else(|fault| view! { <FaultPage fault /> }))
        })))
    };
    view! { <Transition>{page}</Transition> }
}

/// As [`loaded`], for a page that has no state of its own. It is drawn anew when its data changes.
pub fn redrawn<K, T, F>(
    key: impl Fn() -> K + Copy + Send + Sync + 'static,
    fetch: fn(K) -> F,
    show: fn(T) -> AnyView,
) -> AnyView
where
    K: Clone + PartialEq + Send + Sync + 'static,
    T: Clone + PartialEq + Serialize + DeserializeOwned + Send + Sync + 'static,
    F: Future<Output = Result<T, Fault>> + Send + 'static,
{
    loaded(key, fetch, move |first| {
        let key = key();
        let data = keep_fresh(first, move |_| fetch(key.clone()));
        (move || {
            let data = data.get();
            untrack(|| show(data))
        })
        .into_any()
    })
}

/// Takes the place of a page that could not be loaded.
#[component]
pub fn FaultPage(fault: Fault) -> AnyView {
    #[cfg(feature = "ssr")]
    crate::server::set_status(fault.0.status);
    let location = use_location();
    let path = location.pathname.get_untracked();
    let (list, name) = match path.split('/').nth(1) {
        Some("runs") => ("/runs", "All runs"),
        Some("schedules") => ("/schedules", "All schedules"),
        Some("todos") => ("/todos", "All todos"),
        Some("projects") => ("/projects", "All projects"),
        Some("skills") => ("/skills", "All skills"),
        _ => ("/", "Today"),
    };
    let is_missing = fault.0.status == 404;
    let title = if is_missing { "Not found" } else { "This page could not be loaded" };
    let again = format!("{path}?{}", location.search.get_untracked().trim_start_matches('?'));
    view! {
        <PageHeader title />
        <Callout tone=if is_missing { Tone::Grey } else { Tone::Red }>
            <p>{fault.sentence()}</p>
            {fault.0.request_id.map(|id| view! { <p class="font-mono text-xs">{id}</p> })}
        </Callout>
        <p class="mt-4 flex gap-2">
            {(!is_missing)
                .then(|| view! { <a class="button" rel="external" href=again>"Try again"</a> })}
            <a class="button" href=list>{name}</a>
        </p>
    }
}
