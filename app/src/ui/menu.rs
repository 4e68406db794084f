//! A button that opens a menu.

use crate::view::*;
use leptos::{ev, html::Details};
use wasm_bindgen::JsCast;

/// The menu opens without scripts. With them, it also closes on Escape, on a choice and on a click
/// elsewhere.
#[component]
pub fn Menu(
    class: &'static str,
    label: AnyView,
    #[prop(optional)] opens_up: bool,
    children: Children,
) -> AnyView {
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
    let place =
        if opens_up { "menu bottom-full m-2 max-h-[80dvh] overflow-y-auto" } else { "menu mt-1" };
    view! {
        <details node_ref=menu class="relative">
            <summary class=format!("list-none {class}")>{label}</summary>
            <div class=place>
                {children()}
            </div>
        </details>
    }
}

/// Moves the focus from an item of a menu to its button, which is still there once it has closed.
pub fn leave_menu() -> Option<()> {
    let menu = document().active_element()?.closest(".menu").ok()??;
    menu.previous_element_sibling()?.dyn_into::<web_sys::HtmlElement>().ok()?.focus().ok()
}
