//! Draws one of the [`shapes`](super::shapes).

use crate::view::*;

#[component]
pub fn Icon(shape: &'static str, #[prop(optional)] class: &'static str) -> AnyView {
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
}
