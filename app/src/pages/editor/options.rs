//! The options that most schedules leave alone. Each is folded, and shows its present value.

use super::numbers::{self, NumberField};
use crate::{
    form::FormState,
    ui::{Field, TextArea, TextInput, options},
    view::*,
    work_form::WorkForm,
};
use contract::Agent;

/// A radio button's value, label and effect. The first of a group is the default.
type RadioOption = (&'static str, &'static str, &'static str);

const OVERLAP: [RadioOption; 4] = [
    ("skip", "Skip", "The new fire is recorded as skipped."),
    ("queue", "Queue", "It waits, and starts when the earlier run has ended."),
    ("replace", "Replace", "The earlier run is aborted, and then the new one starts."),
    ("allow", "Allow", "Both run at once."),
];
const MODE: [RadioOption; 2] = [
    ("stream", "Live", "Forge watches the agent, and can stop it and start it again."),
    (
        "sync",
        "Synchronous",
        "One call of at most 4 minutes, with LIBRECHAT_API_KEY. It has no live transcript, and \
         cannot be stopped.",
    ),
];
const MISSED: [RadioOption; 3] = [
    ("latest", "Run the latest", "One run catches up, and the rest are recorded as skipped."),
    ("skip", "Skip them", "All are recorded as skipped."),
    ("all", "Run them all", "Each gets a run, up to 100."),
];

/// A folded section, which opens by itself when a field in it has an error.
pub(super) fn fold(
    title: &'static str,
    value: Signal<String>,
    errors: Vec<Signal<Option<String>>>,
    body: AnyView,
) -> AnyView {
    let is_open = Memo::new(move |was_open| {
        was_open == Some(&true) || errors.iter().any(|error| error.read().is_some())
    });
    view! {
        <details class="fold px-4 py-1" open=is_open>
            <summary>
                <span class="shrink-0 font-medium">{title}</span>
                <span class="ml-auto truncate text-muted">{value}</span>
            </summary>
            <div class="pt-2 pb-3">{body}</div>
        </details>
    }
}

#[component]
pub fn DoneChecks(form_state: FormState, agents: Vec<Agent>) -> AnyView {
    let (WorkForm { markers, any_reply, reviewers, files, todos, .. }, error) =
        (form_state.form.get_value(), form_state.error("doneWhen"));
    let summary = Signal::derive(move || {
        let typed = form_state.typed.read();
        let markers = contract::text::one_line(&typed.markers);
        let checks = [
            (!markers.is_empty()).then(|| format!("the reply has {markers}")),
            (!typed.files.trim().is_empty()).then(|| "its files have changed".to_owned()),
            (!typed.todos.is_empty()).then(|| "its todos are completed".to_owned()),
            (!typed.reviewers.is_empty()).then(|| "a reviewer approves".to_owned()),
        ];
        let checks = checks.into_iter().flatten().collect::<Vec<_>>().join(", and ");
        let otherwise =
            if typed.any_reply == "yes" { "any clean reply" } else { "the agent says so" };
        contract::text::capitalised(if checks.is_empty() { otherwise } else { &checks })
    });
    let options =
        options(Some("None"), agents.into_iter().map(|it| (it.id, it.name)).collect(), &reviewers);
    let hint = "Forge tells the agent to write this on a line by itself when all is done. A reply \
        without it, such as “Shall I proceed?”, starts another attempt. With no check, the agent \
        is still asked to end with DONE, and a reply without it shows as unchecked.";
    let body = view! {
        <div class="space-y-4">
            <Field id="markers" label="Marker" hint error>
                <TextArea id="markers" name="form[markers]" value=markers rows=1 error />
            </Field>
            <Field
                id="reviewers"
                label="Reviewer"
                hint="Another agent reads the task and the final reply. If it rejects them, its \
                    reasons go to the next attempt."
            >
                <select
                    id="reviewers"
                    name="form[reviewers]"
                    class="control"
                    aria-describedby="reviewers-note"
                >
                    {options}
                </select>
            </Field>
            <Field
                id="files"
                label="Files"
                hint="Paths in the workspace, one to a line. Each must have changed since the run \
                    began."
            >
                <TextArea
                    id="files"
                    name="form[files]"
                    value=files
                    rows=1
                    error=Signal::stored(None::<String>)
                />
            </Field>
            <label class="flex min-h-11 items-center gap-3 md:min-h-8">
                <input
                    type="checkbox"
                    name="form[any_reply]"
                    value="yes"
                    checked=any_reply == "yes"
                    class="size-4 shrink-0 accent-accent"
                />
                "With none of these set, send the prompt untouched and take any clean reply"
            </label>
            <input type="hidden" name="form[todos]" value=todos />
        </div>
    };
    for_an_agent(fold("Done when", summary, vec![error], body.into_any()))
}

/// Hides `part` while a runner or a plan is chosen.
fn for_an_agent(part: AnyView) -> AnyView {
    view! { <div class="for-an-agent">{part}</div> }
}

#[component]
pub fn LockField(form_state: FormState) -> AnyView {
    let (error, value) = (form_state.error("lock"), form_state.form.get_value().lock);
    let summary = Signal::derive(move || {
        contract::text::non_blank(&form_state.typed.read().lock).unwrap_or("None".to_owned())
    });
    let body = view! {
        <Field
            id="lock"
            label="Name of the lock"
            hint="Runs that share a lock, such as all that write to one checkout, go one at a time."
            error
        >
            <TextInput id="lock" name="form[lock]" value error verbatim=true />
        </Field>
    };
    view! {
        <div class="not-for-a-plan">{fold("Lock", summary, vec![error], body.into_any())}</div>
    }
}

#[component]
pub fn ModeChoice(form_state: FormState) -> AnyView {
    for_an_agent(choose(form_state, "How it runs", "mode", &MODE))
}

#[component]
pub fn Policies(form_state: FormState) -> AnyView {
    [
        choose(form_state, "If a run is still going", "overlap", &OVERLAP),
        choose(form_state, "If fires were missed", "missed", &MISSED),
    ]
    .into_any()
}

fn choose(
    form_state: FormState,
    title: &'static str,
    field: &'static str,
    choices: &'static [RadioOption],
) -> AnyView {
    let (name, error) = (format!("form[{field}]"), form_state.error(field));
    let chosen_in = move |form: &WorkForm| {
        let value = form.values().remove(&format!("form[{field}]"));
        choices.iter().find(|choice| Some(choice.0) == value.as_deref()).unwrap_or(&choices[0])
    };
    let first = chosen_in(&form_state.form.read_value());
    let chosen = Signal::derive(move || chosen_in(&form_state.typed.read()).1.to_owned());
    let radio = |&(value, label, effect): &RadioOption| {
        view! {
            <label class="flex min-h-11 items-center gap-3 md:min-h-8">
                <input
                    type="radio"
                    name=name.clone()
                    value=value
                    checked=value == first.0
                    class="size-4 shrink-0 accent-accent"
                />
                <span>
                    <span class="font-medium">{label}". "</span>
                    <span class="text-muted">{effect}</span>
                </span>
            </label>
        }
    };
    let body = view! {
        <div role="radiogroup" aria-label=title>{choices.iter().map(radio).collect_view()}</div>
        <p class="text-red">{error}</p>
    };
    fold(title, chosen, vec![error], body.into_any())
}

/// `unset` says what holds while every field is empty.
#[component]
pub fn NumberOptions(
    form_state: FormState,
    title: &'static str,
    unset: &'static str,
    fields: Vec<NumberField>,
) -> AnyView {
    let paths: Vec<String> = fields.iter().map(|field| field.path.clone()).collect();
    let errors = paths.iter().map(|path| form_state.error(path)).collect();
    let summary = Signal::derive(move || {
        let typed = form_state.typed.read();
        match paths
            .iter()
            .filter(|path| typed.numbers.get(*path).is_some_and(|it| !it.is_empty()))
            .count()
        {
            0 => unset.to_owned(),
            count => format!("{count} set"),
        }
    });
    fold(title, summary, errors, numbers::grid(form_state, fields))
}
