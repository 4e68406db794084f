//! Finds on the page what a shortcut acts on. All of this runs only in the browser.

use crate::view::*;
use std::cell::RefCell;
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlElement, HtmlFormElement, HtmlInputElement};

const ROW: &str = "main ul.card > li";
const FOLDED_ROW: &str = "details:not([open]) li";

pub fn find(selector: &str) -> Option<Element> {
    document().query_selector(selector).ok()?
}

pub fn main() -> Option<Element> {
    find("main")
}

fn inside(scope: &Element, selector: &str) -> Option<HtmlElement> {
    scope.query_selector(selector).ok()??.dyn_into().ok()
}

/// Clicks the control whose `data-key` is `key`, or the control inside that element. A text area
/// gets the focus instead.
pub fn press(scope: &Element, key: &str) -> Option<()> {
    let marked = inside(scope, &format!("[data-key='{key}']"))?;
    let control = inside(&marked, "button, textarea").unwrap_or(marked);
    if control.tag_name() == "TEXTAREA" {
        return control.focus().ok();
    }
    control.click();
    Some(())
}

/// Focuses the page's search field. Returns `None` if the page shows none.
pub fn search() -> Option<()> {
    let field: HtmlInputElement = find("main input[type=search]")?.dyn_into().ok()?;
    field.closest("details").ok()?.map(|fold| fold.set_attribute("open", ""));
    field.focus().ok()?;
    field.select();
    field.matches(":focus").ok()?.then_some(())
}

pub fn submit(field: &Element) -> Option<()> {
    field.closest("form").ok()??.dyn_into::<HtmlFormElement>().ok()?.request_submit().ok()
}

pub fn close_menu() -> Option<()> {
    let menu = find("details[open] > .menu")?.parent_element()?;
    crate::ui::leave_menu();
    menu.remove_attribute("open").ok()
}

/// The rows of the page's lists. The current one is the one with the focus.
#[derive(Default)]
pub struct ListRows {
    /// It stands in for the current row when the focus is lost, as when an editor in the row
    /// closes.
    last_visited: RefCell<Option<Element>>,
}

impl ListRows {
    pub fn current(&self) -> Option<Element> {
        let focused = document().active_element().and_then(|it| it.closest(ROW).ok()?);
        focused.or(self.last_visited.borrow().clone().filter(|row| row.is_connected()))
    }

    /// Focuses the link of the next row, or of the one before, so that Enter opens it.
    pub fn step(&self, forwards: bool) -> Option<()> {
        let items = main()?.get_elements_by_tag_name("li");
        let is_row =
            |it: &Element| it.matches(ROW) == Ok(true) && it.matches(FOLDED_ROW) == Ok(false);
        let mut rows: Vec<_> =
            (0..items.length()).filter_map(|at| items.item(at)).filter(is_row).collect();
        if !forwards {
            rows.reverse();
        }
        let current = self.current();
        let next = rows.iter().position(|row| Some(row) == current.as_ref()).map_or(0, |at| at + 1);
        // A row that is hidden does not take the focus.
        let reached = rows.into_iter().skip(next).find(|row| {
            inside(row, "a[href]:not(.menu *)")
                .is_some_and(|link| link.focus().is_ok() && link.matches(":focus") == Ok(true))
        })?;
        self.last_visited.replace(Some(reached));
        Some(())
    }
}
