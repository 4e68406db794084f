//! Sends a form, and takes in the answer. All of this runs only in the browser.

use super::{
    FormState, controls,
    draft::{self, Draft, MESSAGE},
    requests::{load_stored, submit},
};
use crate::{
    commands::{Commands, fresh_key},
    edits::{Values, value},
    fault::Fault,
    live::on_change,
    outcome::ActionOutcome,
    view::*,
    work_form::WorkForm,
};
use leptos::task::spawn_local;

#[derive(Clone, Copy)]
pub struct Sender {
    pub state: FormState,
    pub commands: Commands,
    /// The form has been accepted, and the page that it leads to is on its way.
    pub is_leaving: RwSignal<bool>,
    pub on_accepted: Option<Callback<ActionOutcome>>,
}

impl Sender {
    /// Keeps a form that edits something up to date with what is stored.
    pub fn follow_stored(self) {
        let state = self.state;
        on_change(move || {
            let (kind, subject) = state.form.with_value(|form| (form.kind, form.subject.clone()));
            let answers = state.answers.get_value();
            async move {
                let stored = load_stored(kind, subject).await;
                let is_current = state.answers.try_get_value() == Some(answers);
                if let Ok(stored) = stored
                    && is_current
                    && !untrack(|| state.is_sending())
                {
                    state.follow(stored);
                }
            }
        });
    }

    pub fn send(self, form: WorkForm) {
        let state = self.state;
        let is_busy = untrack(|| state.is_sending() || self.is_leaving.get());
        if is_busy && (!form.takes_several() || form.prompt.trim().is_empty()) {
            return;
        }
        let (typed, form) = (form.values(), form.settled());
        if form.is_edit() {
            state.opened.set(form.opened_values());
        }
        let mut rewritten = form.clone().opened_with(&typed).changes();
        rewritten.extend(form.is_message().then(|| (MESSAGE.to_owned(), String::new())));
        state.outbox.write().push_back(form);
        state.rewrite(&rewritten);
        if !is_busy {
            self.send_next();
        }
    }

    fn send_next(self) {
        let state = self.state;
        let (mut waiting, key) = (state.outbox.get_untracked(), state.draft_key.get_value());
        let changes = state.changes.get_untracked();
        spawn_local(async move {
            while let Some(form) = waiting.pop_front() {
                let own_key = state.idempotency_key.try_get_untracked();
                let mut request =
                    WorkForm { key: own_key.unwrap_or_else(fresh_key), ..form.clone() };
                if request.is_edit() && request.overwrite.is_none() {
                    request = request.narrowed_to(&changes);
                }
                let answer = submit(request).await;
                // The page may have been left by now, and then only the draft remains.
                let is_shown = state.answers.try_update_value(|count| *count += 1).is_some();
                match answer {
                    Ok(outcome) => {
                        self.accepted(&form, &key, &outcome, is_shown);
                        self.commands.report(&Ok(outcome));
                    }
                    Err(fault) if is_shown => return self.refused(fault),
                    Err(fault) => return self.commands.report(&Err(fault)),
                }
                waiting = state.outbox.try_get_untracked().unwrap_or(waiting);
            }
        });
    }

    fn accepted(self, form: &WorkForm, key: &str, outcome: &ActionOutcome, is_shown: bool) {
        let (state, sent) = (self.state, form.values());
        let rest = Draft::read(key).unwrap_or_default().without(&sent, form.is_message());
        // What was typed after a message follows it to the thread or the run that it has begun.
        let next = outcome
            .go_to
            .as_ref()
            .filter(|_| form.is_message())
            .and_then(|it| it.rsplit('/').next());
        let next_key = next
            .filter(|it| !it.contains('?'))
            .map_or(key.to_owned(), |it| draft::key(form.kind, it, ""));
        Draft::default().keep(key);
        rest.keep(&next_key);
        let Some(element) = state.element.try_get_untracked().flatten().filter(|_| is_shown) else {
            return;
        };

        state.idempotency_key.set(fresh_key());
        state.draft_key.set_value(next_key);
        state.outbox.write().pop_front();
        state.fault.set(None);
        state.is_restored.set(false);
        self.is_leaving.set(outcome.go_to.is_some());
        let (mut shown, saved) =
            (controls::read(&element), outcome.stored.as_ref().unwrap_or(&sent));
        let mut news = Values::new();
        shown.retain(|name, _| !(form.is_message() && name == MESSAGE));
        for (name, text) in shown {
            let saved = value(saved, &name).to_owned();
            if text == value(&sent, &name) && text != saved {
                news.insert(name.clone(), saved.clone());
            }
            state.present.write().insert(name.clone(), saved.clone());
            state.opened.write().insert(name, saved);
        }
        state.rewrite(&news);
        self.on_accepted.inspect(|callback| callback.run(outcome.clone()));
    }

    /// A refused message goes back in its field, before whatever has been typed meanwhile.
    fn refused(self, fault: Fault) {
        let state = self.state;
        let Some(element) = state.element.get_untracked() else { return };
        let unsent = match state.form.read_value().is_message() {
            true => state.unanswered_text(value(&controls::read(&element), MESSAGE)),
            false => Values::new(),
        };
        state.outbox.write().clear();
        state.rewrite(&unsent);
        state.fault.set(Some(fault));
        self.commands.refresh();
        request_animation_frame(move || _ = controls::focus_first_error(&element));
    }
}
