//! Tells the operator when the page is not live.

use crate::{
    live::{ConnectionState, live, retry_now},
    ui::Tone,
    view::*,
};

/// The banner floats over the page, so that nothing moves when it appears.
#[component]
pub fn ConnectionBanner() -> AnyView {
    let live = live();
    let since = move |at| format!("Showing data from {}.", live.clock.format(at, "%H:%M:%S"));
    let banner = move || {
        let (tone, words, action) = match (live.connection.get(), live.stale_since.get()) {
            (ConnectionState::SignedOut, _) => {
                let action =
                    view! { <a class="button" href="/sign-in" target="_blank">"Sign in"</a> };
                (
                    Tone::Amber,
                    "Your sign-in has ended. What you have typed stays here.".to_owned(),
                    action.into_any(),
                )
            }
            (ConnectionState::Down, _) => {
                let action = view! {
                    <button class="button" on:click=move |_| retry_now(live)>"Retry now"</button>
                };
                (
                    Tone::Amber,
                    format!("Reconnecting. {}", since(live.clock.now.get())),
                    action.into_any(),
                )
            }
            _ if live.is_outdated.get() => {
                let reload = move |_| _ = window().location().reload();
                let action = view! { <button class="button" on:click=reload>"Reload"</button> };
                (
                    Tone::Blue,
                    "Forge has been updated. Reload when you are ready.".to_owned(),
                    action.into_any(),
                )
            }
            (ConnectionState::Recovered, _) => {
                (Tone::Green, "Up to date".to_owned(), ().into_any())
            }
            (ConnectionState::Open, Some(at)) => {
                (Tone::Amber, format!("Could not refresh. {}", since(at)), ().into_any())
            }
            (ConnectionState::Open | ConnectionState::Opening, _) => return None,
        };
        let class = format!(
            "pointer-events-auto flex min-h-10 items-center gap-3 rounded-card border px-3 py-1 {}",
            tone.tinted()
        );
        Some(view! { <p class=class>{words}{action}</p> })
    };
    view! { <div role="status" aria-label="Connection">{banner}</div> }
}

#[component]
pub fn ConnectionIndicator() -> AnyView {
    let live = live();
    let state = move || match live.connection.get() {
        ConnectionState::Open | ConnectionState::Recovered => ("bg-green", "Live"),
        ConnectionState::Opening => ("bg-control", "Not live"),
        ConnectionState::Down | ConnectionState::SignedOut => ("bg-amber", "Offline"),
    };
    view! {
        <span class="inline-flex items-center gap-1.5">
            <span class=move || format!("size-2 rounded-full {}", state().0) />
            {move || state().1}
        </span>
    }
}
