//! Keeps what was typed in the browser's storage until the server has it.

use crate::{
    edits::{Values, value},
    work_form::FormKind,
};
use leptos::prelude::window;
use serde::{Deserialize, Serialize};

pub const MESSAGE: &str = "form[prompt]";

#[derive(Default, Serialize, Deserialize)]
pub struct Draft {
    pub changes: Values,
    /// What each of the changed values was before, so that a clash is still seen after a reload.
    pub opened: Values,
    pub base: String,
    /// The form's idempotency key, since Forge may have a draft whose answer never arrived.
    pub idempotency_key: Option<String>,
}

/// `place` tells apart the forms of one kind that have no subject.
pub fn key(kind: FormKind, subject: &str, place: &str) -> String {
    // A run's way of taking a message can change while that is being typed.
    let is_to_a_run = matches!(kind, FormKind::Interrupt | FormKind::Reply);
    let kind = if is_to_a_run { FormKind::Steer } else { kind };
    format!("draft {kind} {}", if subject.is_empty() { place } else { subject })
}

pub fn has_draft(kind: FormKind, subject: &str) -> bool {
    Draft::read(&key(kind, subject, "")).is_some()
}

impl Draft {
    pub fn read(key: &str) -> Option<Self> {
        serde_json::from_str(&window().local_storage().ok()??.get_item(key).ok()??).ok()
    }

    /// A draft with no changes is removed.
    pub fn keep(&self, key: &str) {
        window().local_storage().ok().flatten().map(|storage| match self.changes.is_empty() {
            true => storage.remove_item(key),
            false => storage.set_item(key, &serde_json::json!(self).to_string()),
        });
    }

    /// Leaves out what the server has accepted, and keeps what was typed after that was sent.
    pub fn without(mut self, sent: &Values, is_message: bool) -> Self {
        if is_message && let Some(text) = self.changes.get_mut(MESSAGE) {
            let rest = text.strip_prefix(value(sent, MESSAGE));
            *text = rest.map_or(&**text, |rest| rest.trim_start_matches('\n')).to_owned();
        }
        self.changes
            .retain(|name, text| text != value(sent, name) && !(is_message && text.is_empty()));
        Self { idempotency_key: None, ..self }
    }
}
