//! What a form holds, how that differs from what is stored, and the draft that keeps it.

use super::{
    controls,
    draft::{self, Draft, MESSAGE},
};
use crate::{
    commands::commands,
    edits::{self, Values, value},
    fault::Fault,
    page_context::page_context,
    ui::{Choices, Field, TextInput, options},
    url_params::query,
    view::*,
    words::plain,
    work_form::{FormDraft, FormKind, WorkForm},
};
use contract::FieldProblem;
use leptos::html::Form;
use std::collections::VecDeque;

#[derive(Clone, Copy)]
pub struct FormState {
    /// The values that its controls are drawn with.
    pub form: StoredValue<WorkForm>,
    /// What was wrong when it was last sent.
    pub fault: RwSignal<Option<Fault>>,
    /// What the controls hold now, and those of their values that are not saved.
    pub typed: RwSignal<WorkForm>,
    pub changes: RwSignal<Values>,
    /// It is sent as the form's `base`.
    pub base: RwSignal<String>,
    /// Fires when the controls have been given values that nobody has just typed.
    pub rewritten: Trigger,
    /// The values that the changes were made to, and the values that are stored now.
    pub(super) opened: RwSignal<Values>,
    pub(super) present: RwSignal<Values>,
    /// The changes were made before this page was opened.
    pub is_restored: RwSignal<bool>,
    /// What has been submitted and not answered. Only the first is on its way.
    pub(super) outbox: RwSignal<VecDeque<WorkForm>>,
    /// Counts the answers, so that a reading from before one is not taken for a newer value.
    pub(super) answers: StoredValue<u32>,
    /// It changes only when this form is accepted, so the same text does nothing twice.
    pub(super) idempotency_key: RwSignal<String>,
    pub(super) draft_key: StoredValue<String>,
    pub(super) element: NodeRef<Form>,
}

impl FormState {
    /// Starts from `fresh`, unless the server has sent this form back.
    pub fn new(fresh: WorkForm) -> Self {
        let page_context = page_context();
        let is_same = |draft: &FormDraft| {
            (draft.form.kind, &draft.form.subject) == (fresh.kind, &fresh.subject)
        };
        let sent_back = page_context.read_value().flash.draft.clone().filter(is_same);
        Effect::new(move || page_context.update_value(|page| page.flash.draft = None));
        Self::with_draft(fresh, sent_back)
    }

    /// Shows `sent_back` as unsaved changes to `fresh`.
    pub fn with_draft(fresh: WorkForm, sent_back: Option<FormDraft>) -> Self {
        let path = leptos_router::hooks::use_location().pathname.get_untracked();
        let source = ["copy", "agent"].map(|name| query(name).get_untracked()).concat();
        let draft_key = draft::key(fresh.kind, &fresh.subject, &format!("{path} {source}"));

        let present = if fresh.is_edit() { fresh.opened_values() } else { fresh.values() };
        let base = fresh.base.clone();
        let FormDraft { form, fault } = sent_back.unwrap_or(FormDraft { form: fresh, fault: None });
        let opened = if form.is_edit() { form.opened_values() } else { present.clone() };
        Self {
            base: RwSignal::new(if form.kind == FormKind::File { form.base.clone() } else { base }),
            changes: RwSignal::new(form.clone().opened_with(&opened).changes()),
            typed: RwSignal::new(form.clone()),
            form: StoredValue::new(form),
            fault: RwSignal::new(fault),
            rewritten: Trigger::new(),
            opened: RwSignal::new(opened),
            present: RwSignal::new(present),
            is_restored: RwSignal::new(false),
            outbox: RwSignal::default(),
            answers: StoredValue::new(0),
            idempotency_key: RwSignal::new(untrack(|| commands().key())),
            draft_key: StoredValue::new(draft_key),
            element: NodeRef::new(),
        }
    }

    /// The first value of one of the form's `fields`.
    pub fn value(self, field: &str) -> String {
        self.form.read_value().fields.get(field).cloned().unwrap_or_default()
    }

    /// Draws a line of text that is one of the form's `fields`.
    pub fn text_field(
        self,
        field: &'static str,
        label: &'static str,
        hint: &'static str,
    ) -> AnyView {
        self.typed_field(field, "text", [label, hint])
    }

    /// Draws an input of a type such as `time` that is one of the form's `fields`.
    pub fn typed_field(
        self,
        field: &'static str,
        kind: &'static str,
        [label, hint]: [&'static str; 2],
    ) -> AnyView {
        let (error, name) = (self.error(field), format!("form[fields][{field}]"));
        view! {
            <Field id=field label hint error>
                <TextInput id=field name value=self.value(field) error attr:r#type=kind />
            </Field>
        }
    }

    /// Draws a menu that is one of the form's `fields`.
    pub fn menu_field(self, field: &'static str, label: &'static str, choices: Choices) -> AnyView {
        view! {
            <Field id=field label error=self.error(field)>
                <select
                    id=field
                    name=format!("form[fields][{field}]")
                    class="control"
                    aria-describedby=format!("{field}-note")
                >
                    {options(None, choices, &self.value(field))}
                </select>
            </Field>
        }
    }

    pub fn error(self, field: impl Into<String>) -> Signal<Option<String>> {
        let field = field.into();
        Signal::derive(move || message_for(&self.fault.read().as_ref()?.0.errors, &field))
    }

    /// The present value of each change that someone else has changed too.
    pub(super) fn clashes(self) -> Values {
        edits::clashes(&self.opened.read(), &self.changes.read(), &self.present.read())
    }

    /// Whether it has been refused, or would be.
    pub fn needs_attention(self) -> bool {
        self.fault.read().is_some() || !self.clashes().is_empty()
    }

    pub fn is_sending(self) -> bool {
        !self.outbox.read().is_empty()
    }

    /// Reads the controls and keeps the draft. Typing calls it, and so must code that sets a value.
    pub fn note_edit(self) -> Option<()> {
        let element = self.element.try_get_untracked()??;
        let (shown, mut opened) = (controls::read(&element), self.opened.get_untracked());
        self.typed.update(|typed| shown.iter().for_each(|(name, text)| typed.set(name, text)));
        let mut changes = edits::changes(&opened, shown);
        controls::mark(&element, &changes);
        let had_changes = !self.changes.read_untracked().is_empty();
        self.changes.set(changes.clone());
        if changes.is_empty() {
            self.is_restored.set(false);
        }
        if self.form.read_value().is_message() {
            changes.extend(self.unanswered_text(value(&changes, MESSAGE)));
        }
        opened.retain(|name, _| changes.contains_key(name));
        // An idle form must not remove the draft of another tab.
        if had_changes || !changes.is_empty() {
            let idempotency_key = Some(self.idempotency_key.get_untracked());
            Draft { changes, opened, base: self.base.get_untracked(), idempotency_key }
                .keep(&self.draft_key.read_value());
        }
        Some(())
    }

    /// The messages in the outbox, and then `typed`, as the value of the message's field.
    pub(super) fn unanswered_text(self, typed: &str) -> Values {
        let sent = Vec::from_iter(self.outbox.read_untracked().iter().map(WorkForm::values));
        let texts = sent.iter().map(|it| value(it, MESSAGE)).chain([typed]);
        let all = Vec::from_iter(texts.filter(|it| !it.is_empty())).join("\n");
        Values::from_iter((!all.is_empty()).then(|| (MESSAGE.to_owned(), all)))
    }

    pub(super) fn rewrite(self, values: &Values) -> Option<()> {
        controls::write(&self.element.try_get_untracked()??, values);
        self.note_edit();
        (!values.is_empty()).then(|| self.rewritten.notify())
    }

    /// Brings the draft back, apart from what has been typed since the page arrived.
    pub(super) fn restore(self) -> Option<()> {
        let shown = controls::read(&self.element.get_untracked()?);
        let Draft { mut changes, opened, base, idempotency_key } =
            Draft::read(&self.draft_key.read_value()).unwrap_or_default();
        let (drawn, is_edit) = self.form.with_value(|form| (form.values(), form.is_edit()));
        changes.retain(|name, text| {
            let is_stored = value(&self.present.read_untracked(), name) == text.trim();
            shown.get(name).is_some_and(|now| now == value(&drawn, name)) && !is_stored
        });
        if is_edit {
            let before = changes.keys().map(|name| (name.clone(), value(&opened, name).to_owned()));
            self.opened.write().extend(before);
        }
        if !changes.is_empty() && self.form.read_value().kind == FormKind::File {
            self.base.set(base);
        }
        if let Some(key) = idempotency_key.filter(|_| !changes.is_empty()) {
            self.idempotency_key.set(key);
        }
        self.is_restored.set(!changes.is_empty());
        Draft::default().keep(&self.draft_key.read_value());
        self.rewrite(&changes)
    }

    /// Takes in what is stored now. A control that the operator has changed stays as it is.
    pub(super) fn follow(self, present: Values) -> Option<()> {
        let mut news = Values::new();
        for (name, shown) in controls::read(&self.element.try_get_untracked()??) {
            let stored = value(&present, &name).to_owned();
            if shown == stored || shown == value(&self.opened.read_untracked(), &name) {
                news.extend((shown != stored).then(|| (name.clone(), stored.clone())));
                self.opened.write().insert(name, stored);
            }
        }
        self.present.set(present);
        self.rewrite(&news)
    }

    /// Throws the changes away.
    pub fn discard(self) {
        self.note_edit();
        let present = self.present.get_untracked();
        let stored = |name: String| (name.clone(), value(&present, &name).to_owned());
        let values = Values::from_iter(self.changes.get_untracked().into_keys().map(stored));
        self.opened.write().extend(values.clone());
        self.fault.set(None);
        if self.form.read_value().kind == FormKind::File {
            self.base.set(self.form.read_value().base.clone());
        }
        self.rewrite(&values);
    }

    pub fn submit(self) {
        self.element.get_untracked().map(|element| element.request_submit());
    }
}

pub fn message_for(problems: &[FieldProblem], field: &str) -> Option<String> {
    Some(plain(&problems.iter().find(|problem| problem.field == field)?.message))
}
