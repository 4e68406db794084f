//! A todo's title, edited in its row.

use crate::{
    form::{FormLook, FormState, WorkFormFrame, has_draft},
    ui::TextInput,
    view::*,
    work_form::{FormKind, WorkForm},
};
use contract::{Todo, TodoId, TodoState};
use leptos::ev::{KeyboardEvent, MouseEvent};
use wasm_bindgen::JsCast;

/// The titles that are being edited.
#[derive(Clone, Copy, Default)]
pub struct TitleEdits {
    /// These rows stay where they are.
    pub open: RwSignal<Vec<TodoId>>,
    /// No row moves while the operator types, unless the title has been refused.
    pub is_typing: RwSignal<bool>,
}

#[component]
pub fn TodoTitle(todo: Memo<Todo>, edits: TitleEdits) -> AnyView {
    let id = StoredValue::new(todo.read_untracked().id.clone());
    let is_open = Memo::new(move |_| edits.open.read().contains(&id.read_value()));
    let was_clicked = StoredValue::new(false);
    let open = move || {
        if !is_open.get_untracked() {
            edits.open.write().push(id.get_value());
        }
    };
    Effect::new(move |_| has_draft(FormKind::TodoTitle, id.read_value().as_str()).then(open));
    // A title that has just been saved is shown until the list has caught up.
    let (stored, saved) = (Memo::new(move |_| todo.read().title.clone()), RwSignal::new(None));
    Effect::new(move |_| (stored.track(), saved.set(None)));
    let title = move || saved.get().unwrap_or(stored.get());
    let edit = move |click: MouseEvent| {
        click.prevent_default();
        was_clicked.set_value(true);
        open();
    };
    let close = Callback::new(move |new: Option<String>| {
        saved.update(|saved| *saved = new.or(saved.take()));
        edits.open.write().retain(|it| *it != *id.read_value());
        edits.is_typing.set(false);
    });
    let closed = move || {
        view! {
            <a
                href=format!("/todos/{}", id.read_value())
                on:click=edit
                data-key="e"
                class="flex min-h-11 cursor-text items-center rounded-control px-2 font-medium \
                    hover:bg-inset md:min-h-8"
                class:text-muted=move || todo.read().state == TodoState::Completed
            >
                {title}
            </a>
        }
    };
    let editor = move || editor(id.get_value(), title(), was_clicked.get_value(), edits, close);
    view! { <Show when=move || is_open.get() fallback=closed>{untrack(editor)}</Show> }
}

/// `close` gets the new title, if there is one.
fn editor(
    id: TodoId,
    title: String,
    takes_focus: bool,
    edits: TitleEdits,
    close: Callback<Option<String>>,
) -> AnyView {
    let fields = [("title".to_owned(), title.clone())].into();
    let form = WorkForm {
        kind: FormKind::TodoTitle,
        subject: id.to_string(),
        fields,
        ..WorkForm::default()
    };
    let form_state = FormState::new(form.clone().opened_with(&form.values()));
    let (field, error) = (StoredValue::new(format!("title-{id}")), form_state.error("title"));
    let has_focus = RwSignal::new(false);
    let is_changed = move || !form_state.changes.read_untracked().is_empty();
    let input = move || {
        document()
            .get_element_by_id(&field.try_read_value()?)?
            .dyn_into::<web_sys::HtmlInputElement>()
            .ok()
    };
    request_animation_frame(move || {
        // The draft that opened it may have been saved after its page had closed.
        if form_state.changes.try_read_untracked().is_some_and(|it| it.is_empty()) && !takes_focus {
            close.run(None);
        }
    });
    Effect::new(move |_| {
        let input = input().filter(|_| takes_focus)?;
        input.focus().ok()?;
        input.set_selection_range(u32::MAX, u32::MAX).ok()
    });
    // This can run once more after the editor has closed.
    Effect::new(move || {
        let is_open = edits.open.read_untracked().contains(&id);
        edits.is_typing.set(has_focus.get() && form_state.fault.read().is_none() && is_open);
    });
    let on_key = move |key: KeyboardEvent| {
        if key.key() == "Escape" && !key.is_composing() {
            form_state.discard();
            close.run(None);
        }
    };
    // Removing the field blurs it too, and by then the form is gone.
    let on_blur = move |_| {
        if has_focus.try_set(false).is_some() {
            return;
        }
        if !is_changed() && !untrack(|| form_state.is_sending()) {
            close.run(None);
        } else if !untrack(|| form_state.needs_attention() || form_state.is_restored.get()) {
            form_state.submit();
        }
    };
    let on_accepted = Callback::new(move |outcome: crate::outcome::ActionOutcome| {
        if !is_changed() {
            close.run(outcome.stored.and_then(|mut it| it.remove("form[fields][title]")));
        }
    });
    view! {
        <WorkFormFrame form_state label="Save title" look=FormLook::Inline on_accepted>
            <TextInput
                id=field.get_value()
                name="form[fields][title]"
                value=title
                error
                attr:aria-label="Title"
                on:keydown=on_key
                on:focus=move |_| has_focus.set(true)
                on:blur=on_blur
            />
            <p id=format!("{}-note", field.read_value()) class="px-2 text-red">{error}</p>
        </WorkFormFrame>
    }
}
