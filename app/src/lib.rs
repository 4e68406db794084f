//! The dashboard. Pages are rendered on the server and work without scripts. In the browser they
//! are kept up to date over one websocket. Server functions only call the engine.
//!
//! The modules form layers, and none uses a module of a later layer:
//!
//! 1. Data that the browser and the server share: `fault`, `work_form`, `edits`, `outcome`,
//!    `time`, `page_context`, `words`. Below all of them, `view` stands in for Leptos's prelude.
//! 2. What server functions call: `server`.
//! 3. State in the browser: `reactive`, `url_params`, `live`, `global_status`, `presses`, `focus`.
//! 4. Basic components: `ui`, `markdown`, `loading`, `navigation`.
//! 5. Components that change something: `commands`, `confirm`, `form`, `keyboard`, `widgets`.
//! 6. The pages and what surrounds them: `pages`, `lazy_page`, `routes`, `layout`, [`App`].
//! 7. The routes that serve it all: `http`.

mod commands;
mod confirm;
mod edits;
mod fault;
mod focus;
mod form;
mod global_status;
#[cfg(feature = "ssr")]
pub mod http;
mod keyboard;
mod layout;
mod lazy_page;
mod live;
mod loading;
mod markdown;
mod navigation;
mod outcome;
mod page_context;
mod pages;
mod presses;
mod reactive;
mod routes;
#[cfg(feature = "ssr")]
mod server;
mod time;
mod ui;
mod url_params;
mod view;
mod widgets;
mod words;
mod work_form;

pub use routes::load_code_for;

use layout::Layout;
use leptos_router::components::Router;
use view::*;

#[component]
pub fn App() -> impl IntoView {
    leptos_meta::provide_meta_context();
    page_context::provide();
    live::provide();
    global_status::provide();
    Effect::new(|_| (presses::guard(), focus::keep()));
    let (is_routing, set_is_routing) = signal(false);
    Effect::new(|_| document().body().map(|body| body.set_attribute("data-hydrated", "")));
    let content = move || view! { <Layout is_routing>{routes::current_page()}</Layout> };
    leptos::view! { <Router set_is_routing>{content()}</Router> }
}
