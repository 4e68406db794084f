//! The options for what a schedule remembers, when it has nothing to do, and where results go.

use super::options::fold;
use crate::{
    form::FormState,
    ui::{Field, TextArea, checkbox},
    view::*,
    work_form::{DELIVER, named_field},
};
use contract::text;

/// `names` are those of all the destinations.
pub fn deliver(form_state: FormState, names: Vec<String>) -> AnyView {
    let (ticked, error) = (form_state.form.read_value().deliver(), form_state.error("deliver"));
    let summary = Signal::derive(move || {
        text::non_blank(&form_state.typed.read().deliver().join(", "))
            .unwrap_or("Nowhere".to_owned())
    });
    let choice = |name: String| {
        checkbox(
            format!("form[fields][{}]", named_field(DELIVER, &name)),
            "yes".to_owned(),
            ticked.contains(&name),
            name,
        )
    };
    let body = view! {
        <div role="group" aria-label="Destinations">
            {names.into_iter().map(choice).collect_view()}
        </div>
        <p class="text-red">{error}</p>
        <p class="text-xs text-muted">
            "A reply of only NOTHING TO REPORT is not sent. "
            <a class="link" href="/settings/add-destination">"Add a destination"</a>
        </p>
    };
    fold("Send the result to", summary, vec![error], body.into_any())
}

pub fn only_if(form_state: FormState) -> AnyView {
    let [url_error, error] = ["onlyIf.url", "onlyIf.paths"].map(|field| form_state.error(field));
    let summary = Signal::derive(move || {
        let is_set = |field| {
            form_state
                .typed
                .read()
                .fields
                .get(field)
                .is_some_and(|it: &String| !it.trim().is_empty())
        };
        match (is_set("onlyIf.url"), is_set("onlyIf.paths")) {
            (true, _) => "A page has changed",
            (_, true) => "Files have changed",
            _ => "Always",
        }
        .to_owned()
    });
    let hint = "If it is as it was for the last completed run, the fire is skipped at no cost.";
    let body = view! {
        <div class="space-y-4">
            {form_state.text_field("onlyIf.url", "This page has changed", hint)}
            <Field
                id="onlyIf.paths"
                label="Or these files have"
                hint="Paths in the workspace, one to a line, such as Reports/*.md."
                error
            >
                <TextArea
                    id="onlyIf.paths"
                    name="form[fields][onlyIf.paths]"
                    value=form_state.value("onlyIf.paths")
                    rows=1
                    error
                />
            </Field>
        </div>
    };
    fold("Run only if", summary, vec![url_error, error], body.into_any())
}

pub fn notes(form_state: FormState) -> AnyView {
    let (value, error) = (form_state.value("notes"), form_state.error("notes"));
    let summary = Signal::derive(move || {
        let typed = form_state.typed.read().fields.get("notes").map(|it| text::headline(it, 60));
        typed.filter(|it| !it.is_empty()).unwrap_or("None".to_owned())
    });
    let body = view! {
        <Field
            id="notes"
            label="What it remembers"
            hint="Write {{notes}} in the prompt to give the agent this text. An agent with the \
                tool set_schedule_notes can rewrite it."
            error
        >
            <TextArea id="notes" name="form[fields][notes]" value rows=5 error />
        </Field>
    };
    fold("Notes", summary, vec![error], body.into_any())
}
