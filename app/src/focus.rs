//! Keeps the focus in a list when the item that had it leaves.

use crate::view::*;
use leptos::ev;
use std::time::Duration;
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlElement};

const LOOK_EVERY: Duration = Duration::from_millis(100);

/// A control in a row that had the focus, and the places to go instead, the best first.
struct Place {
    control: Element,
    others: [Option<Element>; 3],
    page: Option<String>,
}

fn page() -> Option<String> {
    location().pathname().ok()
}

pub fn keep() {
    let last = StoredValue::new_local(None::<Place>);
    window_event_listener(ev::focusin, move |event| {
        let Some(control) = event.target().and_then(|it| it.dyn_into::<Element>().ok()) else {
            return;
        };
        // A dialog gives the focus back as it closes.
        if control.matches("dialog *") != Ok(true) {
            let row = control.closest("main li").ok().flatten();
            last.set_value(row.map(|row| Place {
                control,
                others: [
                    Some(row.clone()),
                    row.next_element_sibling(),
                    row.previous_element_sibling(),
                ],
                page: page(),
            }));
        }
    });
    let restore = move || {
        let Place { others, page: was, .. } =
            last.write_value().take_if(|it| !it.control.is_connected())?;
        let is_lost = document().active_element().is_none_or(|it| it.tag_name() == "BODY");
        (is_lost && was == page()).then_some(())?;
        // A link gets it before a button, so that a second Enter changes nothing.
        let first_in = |row: Element| {
            ["a[href]:not(.menu *)", "button"].iter().find_map(|it| row.query_selector(it).ok()?)
        };
        let next = others.into_iter().flatten().filter(|it| it.is_connected()).find_map(first_in);
        let next: HtmlElement =
            next.or(document().get_element_by_id("content"))?.dyn_into().ok()?;
        let (left, top) = (window().scroll_x().ok()?, window().scroll_y().ok()?);
        next.focus().ok()?;
        window().scroll_to_with_x_and_y(left, top);
        Some(())
    };
    set_interval(move || _ = restore(), LOOK_EVERY);
}
