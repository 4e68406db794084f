//! Keeps the second half of a double click from pressing anything. It would otherwise hit whatever
//! has taken the place of the first button, such as the next item's.

use crate::view::*;
use leptos::ev;
use std::time::Duration;
use wasm_bindgen::{JsCast, closure::Closure};
use web_sys::{Element, HtmlElement, MouseEvent};

const DOUBLE_CLICK: Duration = Duration::from_millis(500);
const SUBMITS: &str = "form button:not([type=button])";

pub fn guard() {
    // It listens as the click comes down, so that no other listener has acted on it yet.
    let drop_repeat = Closure::<dyn Fn(MouseEvent)>::new(|click: MouseEvent| {
        if click.detail() > 1 && is_on(&click, SUBMITS) {
            click.prevent_default();
            click.stop_propagation();
        }
    });
    _ = window().add_event_listener_with_callback_and_bool(
        "click",
        drop_repeat.as_ref().unchecked_ref(),
        true,
    );
    drop_repeat.forget();
    window_event_listener(ev::click, |click| {
        if click.detail() > 0 && is_on(&click, SUBMITS) {
            cover(&click);
        }
    });
}

fn is_on(click: &MouseEvent, selector: &str) -> bool {
    let target = click.target().and_then(|it| it.dyn_into::<Element>().ok());
    target.is_some_and(|it| it.closest(selector).is_ok_and(|found| found.is_some()))
}

/// Covers the place of a click for a moment, since a browser does not count every quick second
/// click or tap as a repeat.
fn cover(click: &MouseEvent) -> Option<()> {
    let cover: HtmlElement = document().create_element("div").ok()?.dyn_into().ok()?;
    cover.set_class_name("click-cover");
    for (side, at) in [("left", click.client_x()), ("top", click.client_y())] {
        HtmlElement::style(&cover).set_property(side, &format!("{at}px")).ok()?;
    }
    document().body()?.append_child(&cover).ok()?;
    set_timeout(move || cover.remove(), DOUBLE_CLICK);
    Some(())
}
