//! Keeps the end of a live transcript in view, until the operator wants to read something else.

use crate::ui::{Icon, shapes};
use leptos::{ev, prelude::*};

const NEAR_THE_END: f64 = 48.0;

#[derive(Clone, Copy)]
pub struct Tail {
    is_possible: bool,
    following: RwSignal<bool>,
    unseen: RwSignal<usize>,
}

impl Tail {
    pub fn new(is_possible: bool, follow: bool) -> Self {
        let tail = Self { is_possible, following: RwSignal::new(follow), unseen: RwSignal::new(0) };
        Effect::new(move || {
            let last_top = StoredValue::new(top());
            let listener = window_event_listener(ev::scroll, move |_| {
                let moved = top()
                    - last_top
                        .try_update_value(|last| std::mem::replace(last, top()))
                        .unwrap_or_default();
                // Text that arrives also moves the end away, so only a move upwards stops it.
                match (height() - top() - viewport() <= NEAR_THE_END, moved) {
                    (true, 1.0..) => tail.resume(),
                    (false, ..0.0) => tail.stop(),
                    _ => {}
                }
            });
            on_cleanup(|| listener.remove());
            tail.grew(0);
        });
        tail
    }

    pub fn is_following(self) -> bool {
        self.is_possible && self.following.try_get_untracked() == Some(true)
    }

    pub fn stop(self) {
        self.following.try_set(false);
    }

    fn resume(self) {
        self.following.try_set(true);
        self.unseen.try_set(0);
    }

    pub fn grew(self, new_blocks: usize) {
        let selection = window().get_selection().ok().flatten();
        if selection.is_some_and(|selection| !selection.is_collapsed()) {
            self.stop();
        }
        if !self.is_following() {
            return self.unseen.update(|unseen| *unseen += new_blocks);
        }
        request_animation_frame(move || {
            if self.is_following() {
                window().scroll_to_with_x_and_y(0.0, height());
            }
        });
    }

    /// Call it before blocks are added above, to keep what is on the screen where it is.
    pub fn hold_position(self) {
        self.stop();
        let from_the_end = height() - top();
        request_animation_frame(move || {
            window().scroll_to_with_x_and_y(0.0, height() - from_the_end)
        });
    }

    pub fn button(self, is_live: Memo<bool>) -> AnyView {
        let jump = move |_| {
            window().get_selection().ok().flatten().map(|selection| selection.remove_all_ranges());
            self.resume();
            self.grew(0);
        };
        let label = move || match self.unseen.get() {
            0 => "Jump to latest".to_owned(),
            unseen => format!("Jump to latest, {unseen} new"),
        };
        view! {
            <Show when=move || self.is_possible && is_live.get() && !self.following.get()>
                <div class="pointer-events-none sticky bottom-20 flex justify-center md:bottom-4">
                    <button class="button pointer-events-auto rounded-full!" on:click=jump><Icon shape=shapes::DOWN />{label}</button>
                </div>
            </Show>
        }
        .into_any()
    }
}

pub fn reveal(seq: u32) {
    document().get_element_by_id(&format!("event-{seq}")).inspect(|block| block.scroll_into_view());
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
