//! The keyboard shortcuts. A shortcut that acts on the page clicks the control whose `data-key`
//! names its key. So it does just what that control does, and nothing on a page that has none.

mod help;
mod menu;
mod page;

pub use help::{ShortcutSettings, ShortcutsDialog, keys};
pub use menu::CommandMenu;

use crate::{commands::commands, navigation::GO_TO_KEYS, ui::leave_menu, view::*};
use leptos::{
    ev::{self, KeyboardEvent},
    html::Dialog,
};
use leptos_router::hooks::use_navigate;
use std::cell::Cell;
use wasm_bindgen::JsCast;
use web_sys::HtmlElement;

const CHORD_MILLIS: f64 = 2_000.0;

/// A dialog whose contents are drawn only while it is open.
#[derive(Clone, Copy, Default)]
pub struct Overlay {
    dialog: NodeRef<Dialog>,
    is_open: RwSignal<bool>,
}

impl Overlay {
    pub fn open(self) {
        leave_menu();
        self.is_open.set(true);
        self.dialog.get_untracked().map(|dialog| dialog.show_modal());
    }

    fn close(self) {
        self.dialog.get_untracked().inspect(|dialog| dialog.close());
    }

    /// The `close` event comes a moment late, when the dialog may be open again.
    fn on_close(self) {
        self.is_open.set(self.is_showing());
    }

    fn is_showing(self) -> bool {
        self.dialog.get_untracked().is_some_and(|dialog| dialog.open())
    }

    /// Only a click on the backdrop has the dialog itself as its target.
    fn on_click(self, click: ev::MouseEvent) {
        if click.target() == click.current_target() {
            self.close();
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Overlays {
    pub menu: Overlay,
    pub help: Overlay,
}

pub fn overlays() -> Overlays {
    expect_context()
}

pub fn provide() {
    let (overlays, single_keys) = (Overlays::default(), commands().single_keys);
    provide_context(overlays);
    let navigate = use_navigate();
    Effect::new(move || {
        let navigate = navigate.clone();
        let keys = KeyHandler {
            overlays,
            single_keys,
            rows: page::ListRows::default(),
            g_pressed_at: Cell::default(),
            go_to: Box::new(move |path| navigate(path, Default::default())),
        };
        window_event_listener(ev::keydown, move |event| {
            if !event.default_prevented() && keys.handle(&event).is_some() {
                event.prevent_default();
            }
        });
    });
}

struct KeyHandler {
    overlays: Overlays,
    single_keys: RwSignal<bool>,
    rows: page::ListRows,
    g_pressed_at: Cell<Option<f64>>,
    go_to: Box<dyn Fn(&str)>,
}

impl KeyHandler {
    /// Returns `None` to leave the key to the browser.
    fn handle(&self, event: &KeyboardEvent) -> Option<()> {
        let (key, menu) = (name(event).filter(|_| !event.is_composing())?, self.overlays.menu);
        let is_command = event.meta_key() || (event.ctrl_key() && !event.alt_key());
        match (key.as_str(), is_command, field(event)) {
            ("k", true, _) if menu.is_showing() => menu.close(),
            _ if page::find("dialog[open]").is_some() => return None,
            ("k", true, _) => menu.open(),
            ("Enter", true, Some(field)) => page::submit(&field)?,
            ("Escape", _, Some(field)) => field.blur().ok()?,
            ("Escape", ..) if page::close_menu().is_some() => {}
            // Many layouts type brackets with Alt or AltGr, so only Alt with a letter is left to
            // the browser.
            _ if event.alt_key() && key.chars().all(char::is_alphabetic) => return None,
            // A key that is held down must not approve one document after another.
            ("A", ..) if event.repeat() => return None,
            (_, false, None) if self.single_keys.get_untracked() => {
                self.single(&key, event.time_stamp())?
            }
            _ => return None,
        }
        Some(())
    }

    fn single(&self, key: &str, at: f64) -> Option<()> {
        if self.g_pressed_at.take().is_some_and(|began| at - began < CHORD_MILLIS) {
            return GO_TO_KEYS
                .iter()
                .find(|place| place.0 == key)
                .map(|place| (self.go_to)(place.1));
        }
        match key {
            "g" => self.g_pressed_at.set(Some(at)),
            "?" => self.overlays.help.open(),
            "/" => page::search().unwrap_or_else(|| self.overlays.menu.open()),
            "j" | "k" => self.rows.step(key == "j")?,
            "e" => {
                let in_row = self.rows.current().and_then(|row| page::press(&row, key));
                in_row.or_else(|| page::press(&page::find("main article")?, key))?
            }
            "c" | "[" | "]" | "f" | "s" | "A" | "Escape" => page::press(&page::main()?, key)?,
            _ => return None,
        }
        Some(())
    }
}

/// The key's name. A letter is a capital only with Shift, whatever the state of Caps Lock. Returns
/// `None` for the events that autofill sends, which have no key.
fn name(event: &KeyboardEvent) -> Option<String> {
    let key = event.dyn_ref::<KeyboardEvent>()?.key();
    Some(match (key.len(), event.shift_key()) {
        (1, true) => key.to_ascii_uppercase(),
        (1, false) => key.to_ascii_lowercase(),
        _ => key,
    })
}

/// The field that the key was pressed in. One in a closed dialog does not count, since it keeps the
/// focus for a moment after the dialog has closed.
fn field(event: &KeyboardEvent) -> Option<HtmlElement> {
    let target: HtmlElement = event.target()?.dyn_into().ok()?;
    target.matches(":is(input, textarea, select):not(dialog:not([open]) *)").ok()?.then_some(target)
}
