//! The options that most schedules leave alone, each folded under its present value.

use crate::{
    ui::{Field, TextArea, TextInput},
    work_form::Filling,
};
use contract::{Limit, VariantArray};
use leptos::prelude::*;

/// The value, its name and its effect. The first is the default.
type Choice = (&'static str, &'static str, &'static str);

const OVERLAP: [Choice; 4] = [
    ("skip", "Skip", "The new fire is recorded as skipped."),
    ("queue", "Queue", "It waits, and starts when the earlier run has ended."),
    ("replace", "Replace", "The earlier run is aborted, and then the new one starts."),
    ("allow", "Allow", "Both run at once."),
];
const MISSED: [Choice; 3] = [
    ("latest", "Run the latest", "One run catches up, and the rest are recorded as skipped."),
    ("skip", "Skip them", "All are recorded as skipped."),
    ("all", "Run them all", "They run one after another, up to 100."),
];

/// It opens by itself when a field in it has an error.
fn fold(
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
    .into_any()
}

#[component]
pub fn DoneCheck(filling: Filling) -> impl IntoView {
    let (value, error) = (filling.form.get_value().markers, filling.error("doneWhen"));
    let markers = RwSignal::new(value.clone());
    let summary = Signal::derive(move || {
        match markers.read().split_whitespace().collect::<Vec<_>>().join(" ") {
            none if none.is_empty() => "Any clean reply".to_owned(),
            markers => format!("The reply has {markers}"),
        }
    });
    let hint = "Forge tells the agent to write this on a line by itself when all is done. A reply without it, \
        such as “Shall I proceed?”, starts another attempt. Leave it empty to accept any clean reply.";
    let body = view! {
        <Field id="markers" label="Marker" hint error>
            <TextArea id="markers" name="form[markers]" value rows=1 error on:input=move |edit| markers.set(event_target_value(&edit)) />
        </Field>
    };
    fold("Done when", summary, vec![error], body.into_any())
}

#[component]
pub fn Policies(filling: Filling) -> impl IntoView {
    let form = filling.form.get_value();
    [
        choose("If a run is still going", "form[overlap]", &OVERLAP, &form.overlap),
        choose("If fires were missed", "form[missed]", &MISSED, &form.missed),
    ]
}

fn choose(
    title: &'static str,
    name: &'static str,
    choices: &'static [Choice],
    value: &str,
) -> AnyView {
    let first = choices.iter().find(|choice| choice.0 == value).unwrap_or(&choices[0]);
    let chosen = RwSignal::new(first.1.to_owned());
    let radio = |&(value, label, effect): &Choice| {
        view! {
            <label class="flex min-h-11 items-center gap-3 md:min-h-8">
                <input type="radio" name=name value=value checked=value == first.0 class="size-4 shrink-0 accent-accent" on:change=move |_| chosen.set(label.to_owned()) />
                <span><span class="font-medium">{label}". "</span><span class="text-muted">{effect}</span></span>
            </label>
        }
    };
    let body = view! { <div role="radiogroup" aria-label=title>{choices.iter().map(radio).collect_view()}</div> };
    fold(title, chosen.into(), Vec::new(), body.into_any())
}

#[component]
pub fn LimitFields(filling: Filling) -> impl IntoView {
    let typed = RwSignal::new(filling.form.get_value().limits);
    let summary = Signal::derive(move || {
        match typed.read().values().filter(|value| !value.is_empty()).count() {
            0 => "The defaults".to_owned(),
            count => format!("{count} set"),
        }
    });
    let error = |limit: &Limit| filling.error(format!("limits.{}", limit.name()));
    let field = |limit: &Limit| {
        let (name, (label, hint), error) = (limit.name(), describe(*limit), error(limit));
        let value = typed.read_untracked().get(name).cloned().unwrap_or_default();
        let placeholder = limit.default_value().to_string();
        let note = move |edit| _ = typed.write().insert(name.to_owned(), event_target_value(&edit));
        view! {
            <Field id=name label hint error>
                <TextInput id=name name=format!("form[limits][{name}]") value error attr:inputmode="numeric" attr:placeholder=placeholder on:input=note />
            </Field>
        }
    };
    let body = view! { <div class="grid gap-4 md:grid-cols-2">{Limit::VARIANTS.iter().map(field).collect_view()}</div> };
    fold("Limits", summary, Limit::VARIANTS.iter().map(error).collect(), body.into_any())
}

fn describe(limit: Limit) -> (&'static str, &'static str) {
    match limit {
        Limit::StallSeconds => (
            "Silence, in seconds",
            "An agent that is silent for longer is stopped and started again.",
        ),
        Limit::ToolStallSeconds => {
            ("One tool call, in seconds", "So is one whose tool takes longer.")
        }
        Limit::TimeoutSeconds => {
            ("The whole run, in seconds", "Working time over all attempts. Then the run fails.")
        }
        Limit::MaxAttempts => {
            ("Attempts", "Each is a fresh conversation that is told how the last one ended.")
        }
        Limit::RetryDelaySeconds => {
            ("Pause before a new attempt, in seconds", "It doubles each time.")
        }
        Limit::MaxToolCalls => ("Tool calls", "Over all attempts. One more fails the run."),
    }
}
