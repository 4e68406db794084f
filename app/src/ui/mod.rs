//! The parts that pages are made of.

mod fields;
mod history;
mod inbox_row;
mod run_row;
pub mod shapes;
mod state;
mod workspace;

pub use fields::{Choices, Field, TextArea, TextInput, options, select, word, words};
pub use history::HistoryStrip;
pub use inbox_row::InboxList;
pub use run_row::{RunList, cost, job_cost};
pub use state::{State, StateIcon, Tone};
pub use workspace::{NothingInWorkspace, RefreshButton, Warnings, WorkspaceTrouble};

use leptos::{ev, html::Details, prelude::*};
use leptos_meta::Title;
use wasm_bindgen::JsCast;

/// For the few places where Leptos writes text into a page as it is.
pub fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

#[component]
pub fn Icon(shape: &'static str, #[prop(optional)] class: &'static str) -> impl IntoView {
    view! {
        <svg
            viewBox="0 0 16 16"
            aria-hidden="true"
            class=format!("size-4 shrink-0 fill-none stroke-current {class}")
            stroke-width="1.5"
            stroke-linecap="round"
            stroke-linejoin="round"
        >
            <path d=shape />
        </svg>
    }
    .into_any()
}

#[component]
pub fn TabTitle(text: String) -> impl IntoView {
    // leptos_meta does not escape the title that it renders on the server.
    let text = if cfg!(feature = "ssr") { escaped(&text) } else { text };
    let standing = crate::frame::standing();
    let title = move || match standing.read().open_items {
        0 => format!("{text} · Forge"),
        count => format!("({count}) {text} · Forge"),
    };
    view! { <Title text=title /> }.into_any()
}

#[component]
pub fn PageHeader(
    #[prop(into)] title: String,
    /// The address and name of the list above this page.
    #[prop(optional)]
    parent: Option<(&'static str, &'static str)>,
    #[prop(optional)] children: Option<Children>,
) -> impl IntoView {
    view! {
        <TabTitle text=title.clone() />
        <header class="mb-6">
            {parent.map(|(href, name)| view! { <Crumb href name /> })}
            <div class="flex flex-wrap items-center justify-between gap-x-4 gap-y-2">
                <h1 class="min-w-0 text-title font-semibold">{title}</h1>
                {children.map(|children| children())}
            </div>
        </header>
    }
    .into_any()
}

#[component]
pub fn Crumb(href: &'static str, name: &'static str) -> impl IntoView {
    view! {
        <a href=href data-key="Escape" class="-ml-1 inline-flex items-center text-muted hover:text-text max-md:-my-3 max-md:h-11">
            <Icon shape=shapes::BACK />
            {name}
        </a>
    }
    .into_any()
}

#[component]
pub fn Section(title: &'static str, children: Children) -> impl IntoView {
    view! {
        <section class="mt-8" aria-label=title>
            <h2 class="mb-3 text-xl font-semibold">{title}</h2>
            {children()}
        </section>
    }
    .into_any()
}

#[component]
pub fn Callout(tone: Tone, children: Children) -> impl IntoView {
    view! { <div class=format!("space-y-2 rounded-card p-4 {}", tone.tinted())>{children()}</div> }
        .into_any()
}

#[component]
pub fn Empty(children: Children) -> impl IntoView {
    view! { <div class="card flex flex-col items-center gap-4 px-4 py-12 text-center text-muted">{children()}</div> }
        .into_any()
}

/// Links to the first page of a list and to the next. `address` has the list's filters, and ends in `?` or `&`.
pub fn pager(address: &str, cursor: &str, next: Option<String>) -> AnyView {
    let link = |cursor: String, label: &'static str| view! { <a class="button" href=format!("{address}cursor={cursor}")>{label}</a> };
    let (newest, older) = (
        (!cursor.is_empty()).then(|| link(String::new(), "Newest")),
        next.map(|it| link(it, "Older")),
    );
    view! { <p class="mt-4 flex gap-2 empty:hidden">{newest}{older}</p> }.into_any()
}

#[component]
pub fn DemoBanner() -> impl IntoView {
    view! {
        <aside aria-label="Demo" class="bg-amber-tint px-4 py-2 text-center text-amber">
            <strong class="font-semibold">"Demo. "</strong>
            "LibreChat, its agents and the models are simulated."
        </aside>
    }
    .into_any()
}

/// Moves the focus from an item of a menu to its button, which is still there once it has closed.
pub fn leave_menu() -> Option<()> {
    let menu = document().active_element()?.closest(".menu").ok()??;
    menu.previous_element_sibling()?.dyn_into::<web_sys::HtmlElement>().ok()?.focus().ok()
}

/// It opens without scripts. With them, it closes on Escape, on a choice and on a click elsewhere.
#[component]
pub fn Menu(
    class: &'static str,
    label: AnyView,
    #[prop(optional)] opens_up: bool,
    children: Children,
) -> impl IntoView {
    let menu = NodeRef::<Details>::new();
    let close = move || {
        let menu = menu.try_get_untracked()?.filter(|menu| menu.open())?;
        leave_menu();
        menu.remove_attribute("open").ok()
    };
    Effect::new(move |_| {
        let summary = menu.get()?.first_element_child()?;
        let listener = window_event_listener(ev::click, move |click| {
            if !summary.contains(click.target().as_ref().and_then(|target| target.dyn_ref())) {
                close();
            }
        });
        on_cleanup(|| listener.remove());
        Some(())
    });
    view! {
        <details node_ref=menu class="relative">
            <summary class=format!("list-none {class}")>{label}</summary>
            <div class=if opens_up { "menu bottom-full m-2" } else { "menu mt-1" }>{children()}</div>
        </details>
    }
    .into_any()
}
