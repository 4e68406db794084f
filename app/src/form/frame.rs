//! The element around a form's fields, with its button and what it says of its draft.

use super::{FormState, draft::Draft, requests::Submit, sending::Sender, verdict::verdict};
use crate::{commands::commands, outcome::ActionOutcome, view::*, work_form::FormKind};
use leptos::{ev::SubmitEvent, server_fn::ServerFn};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum FormLook {
    #[default]
    Primary,
    Secondary,
    /// It stands in a row of a list, and shows its button only when something is amiss.
    Inline,
}

#[component]
pub fn WorkFormFrame(
    form_state: FormState,
    #[prop(into)] label: Signal<String>,
    #[prop(optional)] look: FormLook,
    /// The browser posts the form to this page, whose answer may show a secret.
    #[prop(optional)]
    posts_to: Option<&'static str>,
    #[prop(optional)] on_accepted: Option<Callback<ActionOutcome>>,
    /// More buttons, which stand beside the first.
    #[prop(optional)]
    buttons: Option<AnyView>,
    children: Children,
) -> AnyView {
    let (state, commands, form) = (form_state, commands(), form_state.form.get_value());
    let sender = Sender { state, commands, is_leaving: RwSignal::new(false), on_accepted };
    let (kind, is_edit, is_message) = (form.kind, form.is_edit(), form.is_message());
    Effect::new(move || _ = state.element.get().map(|_| untrack(|| state.restore())));
    if is_edit {
        sender.follow_stored();
    }
    let submit = move |event: SubmitEvent| {
        if posts_to.is_some() {
            return Draft::default().keep(&state.draft_key.read_value());
        }
        event.prevent_default();
        if let Ok(Submit { form }) = Submit::from_event(&event) {
            sender.send(form);
        }
    };
    let opened = move || is_edit.then(|| serde_json::json!(*state.opened.read()).to_string());
    let is_busy = move || state.is_sending() || sender.is_leaving.get();
    let is_amiss = Memo::new(move |_| state.needs_attention());
    let is_unsaved = Memo::new(move |_| {
        let is_evident = (is_message || look == FormLook::Inline)
            && !state.is_restored.get()
            && (is_message || !is_amiss.get());
        !state.changes.read().is_empty() && !is_evident && !is_busy()
    });
    // A draft that has been brought back says so before the fields, since a form can be long.
    let is_on_top = move || state.is_restored.get() && !is_message && look != FormLook::Inline;
    let unsaved = move || {
        let words = match (is_message, state.is_restored.get()) {
            (true, _) => "Not sent",
            (false, true) => "Not saved. This is a draft from earlier.",
            (false, false) => "Not saved",
        };
        view! {
            <p class="flex flex-wrap items-center gap-x-3" data-unsaved>
                <span class="font-medium text-amber">{words}</span>
                <button type="button" class="button quiet" on:click=move |_| state.discard()>
                    "Discard"
                </button>
            </p>
        }
    };
    let label = move || match kind == FormKind::Message && state.fault.read().is_some() {
        true => "Send again".to_owned(),
        false => label.get(),
    };
    view! {
        <form
            node_ref=state.element
            method="post"
            action=posts_to.unwrap_or(Submit::url())
            class=if look == FormLook::Inline || is_message { "space-y-2" } else { "space-y-6" }
            data-form=kind.to_string()
            on:input=move |_| _ = state.note_edit()
            on:submit=submit
        >
            // Enter presses a form's first button, which must not be one that only previews.
            <button class="sr-only" tabindex="-1" aria-hidden="true" />
            <input type="hidden" name="form[kind]" value=kind.to_string() />
            <input type="hidden" name="form[subject]" value=form.subject />
            <input type="hidden" name="form[base]" value=state.base />
            <input type="hidden" name="form[opened]" value=opened />
            <input type="hidden" name="form[key]" value=state.idempotency_key />
            <Show when=move || is_unsaved.get() && is_on_top()>
                <div class="rounded-card bg-amber-tint px-4 py-1">{unsaved}</div>
            </Show>
            {children()}
            <div role="alert" class="empty:hidden">{move || verdict(state)}</div>
            <div
                class="flex flex-wrap items-center gap-2"
                class:hidden=move || look == FormLook::Inline && !is_unsaved.get()
            >
                <button
                    class="button"
                    class:primary=look == FormLook::Primary
                    aria-busy=move || is_busy().then_some("true")
                >
                    {label}
                </button>
                {buttons}
                <Show when=move || is_unsaved.get() && !is_on_top()>{unsaved}</Show>
            </div>
        </form>
    }
}
