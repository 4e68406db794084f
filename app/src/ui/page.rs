//! The headers, sections and messages that pages are laid out with.

use super::{Icon, Tone, escaped, shapes};
use crate::{global_status::global_status, view::*};

#[component]
pub fn TabTitle(text: String) -> AnyView {
    // leptos_meta does not escape the title that it renders on the server.
    let text = if cfg!(feature = "ssr") { escaped(&text) } else { text };
    let global_status = global_status();
    let title = move || match global_status.read().open_items {
        0 => format!("{text} · Forge"),
        count => format!("({count}) {text} · Forge"),
    };
    view! { <Title text=title /> }
}

#[component]
pub fn PageHeader(
    #[prop(into)] title: String,
    /// The address and name of the list above this page.
    #[prop(optional)]
    parent: Option<(&'static str, &'static str)>,
    #[prop(optional)] children: Option<Children>,
) -> AnyView {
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
}

#[component]
pub fn Crumb(href: &'static str, name: &'static str) -> AnyView {
    view! {
        <a
            href=href
            data-key="Escape"
            class="-ml-1 inline-flex items-center text-muted hover:text-text max-md:-my-3 \
                max-md:h-11"
        >
            <Icon shape=shapes::BACK />
            {name}
        </a>
    }
}

#[component]
pub fn Section(title: &'static str, children: Children) -> AnyView {
    view! {
        <section class="mt-8" aria-label=title>
            <h2 class="mb-3 text-xl font-semibold">{title}</h2>
            {children()}
        </section>
    }
}

#[component]
pub fn Callout(tone: Tone, children: Children) -> AnyView {
    view! { <div class=format!("space-y-2 rounded-card p-4 {}", tone.tinted())>{children()}</div> }
}

#[component]
pub fn Empty(children: Children) -> AnyView {
    view! {
        <div class="card flex flex-col items-center gap-4 px-4 py-12 text-center text-muted">
            {children()}
        </div>
    }
}

/// Links to the first page of a list and to the next. `address` has the list's filters, and ends in
/// `?` or `&`.
pub fn pager(address: &str, cursor: &str, next: Option<String>) -> AnyView {
    let link = |cursor: String, label: &'static str| {
        view! { <a class="button" href=format!("{address}cursor={cursor}")>{label}</a> }
    };
    let (newest, older) = (
        (!cursor.is_empty()).then(|| link(String::new(), "Newest")),
        next.map(|it| link(it, "Older")),
    );
    view! { <p class="mt-4 flex gap-2 empty:hidden">{newest}{older}</p> }
}

#[component]
pub fn DemoBanner() -> AnyView {
    view! {
        <aside aria-label="Demo" class="bg-amber-tint px-4 py-2 text-center text-amber">
            <strong class="font-semibold">"Demo. "</strong>
            "LibreChat, its agents and the models are simulated."
        </aside>
    }
}
