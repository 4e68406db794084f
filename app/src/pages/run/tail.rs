//! Keeps the end of a live transcript in view. When the operator scrolls away from the end, it
//! keeps that place instead.

use crate::view::*;
use leptos::ev;
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlElement};

const NEAR_THE_END: f64 = 48.0;
/// After a scroll to the end, sheets take their true heights, and the browser scrolls with them.
/// That time is counted in frames, since on a slow device one frame can outlast any timer.
const SETTLING_FRAMES: u32 = 20;

#[derive(Clone, Copy)]
pub struct Tail {
    pub is_possible: bool,
    following: RwSignal<bool>,
    pub unseen: RwSignal<usize>,
    /// Frames until the last scroll to the end has settled.
    settling: StoredValue<u32>,
    /// The operator has done something that may scroll up.
    may_scroll_up: StoredValue<bool>,
}

impl Tail {
    /// `shows_the_end` says that the end of the page is the end of the transcript.
    pub fn new(is_possible: bool, follow: bool, shows_the_end: Signal<bool>) -> Self {
        let tail = Self {
            is_possible,
            following: RwSignal::new(follow),
            unseen: RwSignal::new(0),
            settling: StoredValue::default(),
            may_scroll_up: StoredValue::default(),
        };
        Effect::new(move || {
            let last_top = StoredValue::new(top());
            let listener = window_event_listener(ev::scroll, move |_| {
                let moved = top()
                    - last_top
                        .try_update_value(|last| std::mem::replace(last, top()))
                        .unwrap_or_default();
                // Text that arrives also moves the end away, so only a move upwards stops it.
                match (height() - top() - viewport() <= NEAR_THE_END, moved) {
                    (true, 1.0..) if shows_the_end.get_untracked() => tail.resume(),
                    (false, ..0.0)
                        if tail.settling.get_value() > 0 && !tail.may_scroll_up.get_value() =>
                    {
                        tail.keep_up()
                    }
                    (false, ..0.0) => tail.stop(),
                    _ => {}
                }
            });
            let listeners = [
                listener,
                window_event_listener(ev::wheel, move |it| {
                    tail.may_scroll_up.set_value(it.delta_y() < 0.0)
                }),
                window_event_listener(ev::keydown, move |it| {
                    tail.may_scroll_up.set_value(may_lead_up(&it))
                }),
                window_event_listener(ev::pointerdown, move |it| {
                    tail.may_scroll_up.set_value(may_drag(&it))
                }),
                window_event_listener(ev::click, move |_| tail.may_scroll_up.set_value(false)),
            ];
            on_cleanup(|| listeners.into_iter().for_each(WindowListenerHandle::remove));
            tail.keep_up();
        });
        tail
    }

    pub fn is_following(self) -> bool {
        self.is_possible && self.following.try_get() == Some(true)
    }

    /// Opens the page at this place before any script has run.
    pub fn landing(self) -> AnyView {
        let is_awaited = RwSignal::new(untrack(|| self.is_following()));
        Effect::new(move || is_awaited.set(false));
        view! {
            <div class="[scroll-initial-target:nearest]" class:hidden=move || !is_awaited.get() />
        }
    }

    pub fn stop(self) {
        self.following.try_set(false);
    }

    fn resume(self) {
        self.following.try_set(true);
        self.unseen.try_set(0);
        request_animation_frame(move || _ = self.may_scroll_up.try_set_value(false));
    }

    /// Follows the end again. It clears the selection, which would stop it at the next event.
    pub fn follow(self) {
        window().get_selection().ok().flatten().map(|selection| selection.remove_all_ranges());
        self.resume();
    }

    pub fn grew(self, new_blocks: usize) {
        let selection = window().get_selection().ok().flatten();
        if selection.is_some_and(|selection| !selection.is_collapsed()) {
            self.stop();
        }
        if !untrack(|| self.is_following()) {
            self.unseen.update(|unseen| *unseen += new_blocks);
        }
    }

    /// Scrolls to the end in the next frame, if it is followed then.
    pub fn keep_up(self) {
        request_animation_frame(move || {
            if untrack(|| self.is_following()) {
                window().scroll_to_with_x_and_y(0.0, height());
                if std::mem::replace(&mut *self.settling.write_value(), SETTLING_FRAMES) == 0 {
                    self.count_down();
                }
            }
        });
    }

    fn count_down(self) {
        request_animation_frame(move || {
            self.settling.try_update_value(|left| *left -= 1);
            if self.settling.try_get_value().is_some_and(|left| left > 0) {
                self.count_down();
            }
        });
    }
}

/// Whether a key may scroll up. The keys that search count too, whether the page or the browser
/// searches.
fn may_lead_up(key: &ev::KeyboardEvent) -> bool {
    matches!(key.key().as_str(), "ArrowUp" | "PageUp" | "Home" | " " | "Tab" | "F3" | "/")
        || key.ctrl_key()
        || key.meta_key()
}

/// Whether a press may drag the page: a finger, the middle button, or a press on the scroll bar,
/// whose target is the root element.
fn may_drag(press: &ev::PointerEvent) -> bool {
    let root = document().document_element().map(Into::into);
    press.pointer_type() != "mouse" || press.button() == 1 || press.target() == root
}

fn block(seq: u32) -> Option<Element> {
    document().get_element_by_id(&format!("event-{seq}"))
}

/// Scrolls a block into view and focuses it, so that the keyboard goes on from there.
pub fn reveal(seq: u32) {
    request_animation_frame(move || {
        let Some(block) = block(seq) else { return };
        block.dyn_ref::<HtmlElement>().map(HtmlElement::focus);
        block.scroll_into_view();
    });
}

/// Call it before blocks come or go above the block `seq`, to keep that where it is on the screen.
pub fn hold_in_place(seq: u32) -> Option<()> {
    let visible = move || {
        let block = block(seq)?;
        Some(block.closest("details:not([open])").ok()?.unwrap_or(block))
    };
    let before = visible()?.get_bounding_client_rect().top();
    request_animation_frame(move || {
        let Some(block) = visible() else { return };
        let moved = || block.get_bounding_client_rect().top() - before;
        // Beside another attempt, a transcript scrolls in a box of its own.
        if let Ok(Some(own_box)) = block.closest("[data-scrolls]") {
            own_box.scroll_by_with_x_and_y(0.0, moved());
        }
        window().scroll_by_with_x_and_y(0.0, moved());
    });
    Some(())
}

fn top() -> f64 {
    window().scroll_y().unwrap_or_default()
}

fn height() -> f64 {
    document().document_element().map_or(0, |root| root.scroll_height()).into()
}

fn viewport() -> f64 {
    window().inner_height().ok().and_then(|height| height.as_f64()).unwrap_or_default()
}
