//! The list of shortcuts, and the switch for single keys.

use super::overlays;
use crate::{
    commands::{CommandButton, commands},
    navigation::GO_TO_KEYS,
    outcome::Verb,
    ui::{Icon, Section, shapes},
    view::*,
};

/// What a shortcut does, and its keys with spaces between them.
type Shortcut = (&'static str, &'static str);

const ANYWHERE: &[Shortcut] = &[
    ("Command menu", "Ctrl/⌘ K"),
    ("Search this page", "/"),
    ("List shortcuts", "?"),
    ("Submit a form", "Ctrl/⌘ Enter"),
    ("Close, or go back to the list", "Esc"),
];
const IN_A_LIST: &[Shortcut] = &[
    ("Next row", "j"),
    ("Previous row", "k"),
    ("Open the row", "Enter"),
    ("Add to the list", "c"),
    ("Edit the row", "e"),
];
const ON_A_RUN: &[Shortcut] = &[
    ("Previous attempt", "["),
    ("Next attempt", "]"),
    ("Follow the end", "f"),
    ("Abort, after a confirmation", "Shift A"),
];

const IN_REVIEW: &[Shortcut] = &[
    ("Approve the document", "Shift A"),
    ("Say what should change", "s"),
    ("Edit the document", "e"),
    ("Skip to the next", "]"),
];

pub fn keys(keys: &str) -> AnyView {
    let keys = keys.split(' ').map(|key| view! { <kbd>{key.to_owned()}</kbd> }).collect_view();
    view! { <span class="ml-auto flex shrink-0 gap-1">{keys}</span> }
}

fn group(title: &'static str, shortcuts: Vec<(&'static str, AnyView)>) -> AnyView {
    let row = |(action, keys): (&'static str, AnyView)| {
        view! {
            <div class="flex items-center justify-between gap-4 py-1">
                <dt>{action}</dt>
                <dd>{keys}</dd>
            </div>
        }
    };
    view! {
        <div>
            <h3 class="mb-1 font-medium text-muted">{title}</h3>
            <dl>{shortcuts.into_iter().map(row).collect_view()}</dl>
        </div>
    }
}

fn groups() -> [AnyView; 5] {
    let drawn = |all: &[Shortcut]| all.iter().map(|(action, it)| (*action, keys(it))).collect();
    [
        group("Anywhere", drawn(ANYWHERE)),
        group("Go to", GO_TO_KEYS.map(|(key, _, name)| (name, keys(&format!("g {key}")))).into()),
        group("In a list", drawn(IN_A_LIST)),
        group("On a run", drawn(ON_A_RUN)),
        group("In review", drawn(IN_REVIEW)),
    ]
}

#[component]
pub fn ShortcutsDialog() -> AnyView {
    let (help, single_keys) = (overlays().help, commands().single_keys);
    let contents = move || {
        let note = match single_keys.get() {
            true => "Single keys do nothing in a field. Settings can turn them off.",
            false => "Single keys are off. Settings can turn them on.",
        };
        view! {
            <div class="mt-2 grid gap-x-10 gap-y-4 md:grid-cols-2">{groups()}</div>
            <p class="mt-4 text-muted">{note}</p>
        }
    };
    view! {
        <dialog
            node_ref=help.dialog
            aria-labelledby="shortcuts"
            class="dialog md:max-w-2xl"
            on:close=move |_: leptos::ev::Event| help.on_close()
            on:click=move |click| help.on_click(click)
        >
            <div class="p-6">
                <div class="flex items-center justify-between">
                    <h2 id="shortcuts" class="text-xl font-semibold">"Keyboard shortcuts"</h2>
                    <button
                        class="button quiet px-0!"
                        aria-label="Close"
                        on:click=move |_| help.close()
                    >
                        <Icon shape=shapes::CLOSE />
                    </button>
                </div>
                {move || help.is_open.get().then(contents)}
            </div>
        </dialog>
    }
}

#[component]
pub fn ShortcutSettings() -> AnyView {
    let (help, single_keys) = (overlays().help, commands().single_keys);
    let other = Memo::new(move |_| if single_keys.get() { "off" } else { "on" }.to_owned());
    view! {
        <Section title="Keyboard">
            <div class="card items-center gap-6 p-4 md:flex">
                <p class="flex-1 text-muted">
                    "Shortcuts of a single key can get in the way of speech input and screen \
                     readers. The choice holds for this browser."
                </p>
                <div
                    class="flex flex-wrap gap-2 max-md:mt-3"
                    on:submit=move |_| single_keys.update(|on| *on = !*on)
                >
                    <CommandButton verb=Verb::SetSingleKeys subject=other>
                        {move || format!("Turn single keys {}", other.get())}
                    </CommandButton>
                    <button class="button once-hydrated" on:click=move |_| help.open()>
                        "List shortcuts"
                    </button>
                </div>
            </div>
        </Section>
    }
}
