//! What starts a schedule. The stylesheet shows only the controls of the chosen trigger.

use super::preview::{TriggerPreview, fires, load_preview};
use crate::{
    fault::Fault,
    form::{FormState, message_for},
    reactive::after_typing,
    ui::{Choices, Field, TextArea, TextInput, checkbox, choices, set_value, value_of},
    view::*,
    work_form::{AS_TYPED, TriggerChoice, WEEKDAYS, interval_fields},
};
use contract::text;

const TRIGGERS: [(TriggerChoice, &str); 8] = [
    (TriggerChoice::Days, "On days of the week"),
    (TriggerChoice::Monthly, "Once a month"),
    (TriggerChoice::Interval, "At an interval"),
    (TriggerChoice::Once, "Only once"),
    (TriggerChoice::Cron, "By cron text"),
    (TriggerChoice::Webhook, "On a webhook"),
    (TriggerChoice::After, "After another schedule"),
    (TriggerChoice::Change, "When files change"),
];
const OUTCOMES: [(&str, &str); 3] =
    [("completed", "Completes"), ("failed", "Fails"), ("any", "Completes or fails")];
const EVENT: &str = "It fires on each event. Write {{payload}} in the prompt to give the agent the \
    request's body, the other run's output, or the paths that changed.";

#[component]
pub fn TriggerFields(
    form_state: FormState,
    zones: Vec<String>,
    /// The schedules that this one could come after.
    others: Choices,
    preview: Option<Result<TriggerPreview, Fault>>,
) -> AnyView {
    let (last_good, fault) = (
        RwSignal::new(preview.clone().and_then(Result::ok)),
        RwSignal::new(preview.and_then(Result::err)),
    );
    let show = move |answer: Result<TriggerPreview, Fault>| {
        let is_by_controls = value_of("trigger") != TriggerChoice::Cron.to_string();
        if let Some(cron) =
            answer.as_ref().ok().and_then(|it| it.cron.as_ref()).filter(|_| is_by_controls)
        {
            set_value("cron", cron);
            form_state.note_edit();
        }
        fault.set(answer.map(|preview| last_good.set(Some(preview))).err());
    };
    let refresh = after_typing(move || load_preview(form_state.typed.get_untracked()), show);
    let use_interval = Callback::new(move |seconds| {
        interval_fields(seconds).iter().for_each(|(id, value)| set_value(id, value));
        form_state.note_edit();
        refresh.run(());
    });
    let timezone = form_state.form.get_value().timezone;
    Effect::new(move || {
        form_state.rewritten.track();
        refresh.run(());
    });
    // A field shows the preview's complaint as it is typed, and otherwise that of the last save.
    let error = move |field: &'static str| {
        let on_save = form_state.error(field);
        Signal::derive(move || {
            fault
                .read()
                .as_ref()
                .and_then(|it| message_for(&it.0.errors, field))
                .or_else(|| on_save.get())
        })
    };
    let (zone_error, triggers) =
        (error("timezone"), TRIGGERS.map(|(choice, label)| (choice.to_string(), label.to_owned())));
    let content = move || match last_good.get()?.timetable {
        Some(preview) => Some(fires(preview, use_interval)),
        None => Some(view! { <p>{EVENT}</p> }),
    };
    view! {
        <div class="card grid gap-6 p-4 md:grid-cols-2">
            <div class="variants min-w-0 space-y-4" on:input=move |_| refresh.run(())>
                {form_state.menu_field("trigger", "Starts", triggers.into())}
                {by_the_clock(form_state, error)}
                {on_an_event(form_state, others)}
                <Field id="timezone" label="Time zone" error=zone_error>
                    <TextInput
                        id="timezone"
                        name="form[timezone]"
                        value=timezone
                        error=zone_error
                        verbatim=true
                        attr:list="zones"
                    />
                    <datalist id="zones">
                        {zones.into_iter().map(|it| view! { <option value=it /> }).collect_view()}
                    </datalist>
                </Field>
                <button class="button until-hydrated" name="form[preview]" value=AS_TYPED>
                    "Preview"
                </button>
            </div>
            <div role="status" aria-label="Preview" class="rounded-control bg-inset p-4">
                {move || match fault.get() {
                    Some(fault) => Some(view! { <p>{fault.sentence()}</p> }),
                    None => content(),
                }}
            </div>
        </div>
    }
}

fn by_the_clock(
    form_state: FormState,
    error: impl Fn(&'static str) -> Signal<Option<String>>,
) -> AnyView {
    let day = |name: &str| {
        let (is_ticked, label) =
            (!form_state.value(name).is_empty(), text::capitalised(&name.to_lowercase()));
        checkbox(format!("form[fields][{name}]"), "yes".to_owned(), is_ticked, label)
    };
    let numbered = (1..=28).map(|day: u32| (day.to_string(), day.to_string()));
    let days_of_month = numbered.chain(choices(&[("L", "The last")])).collect();
    let units = text::INTERVAL_UNITS
        .iter()
        .rev()
        .map(|(unit, _)| ((*unit).to_owned(), format!("{unit}s")))
        .collect();
    let (cron, cron_error) = (form_state.form.get_value().cron, error("cron"));
    view! {
        <div data-for="days">
            <div role="group" aria-label="Days" class="flex flex-wrap gap-x-4">
                {WEEKDAYS.map(day)}
            </div>
            <p class="text-red">{error("days")}</p>
        </div>
        <div data-for="monthly">
            {form_state.menu_field("dayOfMonth", "Day of the month", days_of_month)}
        </div>
        <div data-for="days monthly">{form_state.typed_field("time", "time", ["Time", ""])}</div>
        <div data-for="interval">
            <div class="grid grid-cols-2 gap-4">
                {form_state.text_field("everySeconds", "Every", "")}
                {form_state.menu_field("unit", "Unit", units)}
            </div>
        </div>
        <div data-for="once">
            {form_state.typed_field("at", "datetime-local", ["Date and time", ""])}
        </div>
        <div data-for="cron">
            <Field
                id="cron"
                label="Cron text"
                hint="Minute, hour, day of month, month, day of week. Seconds may come first."
                error=cron_error
            >
                <TextInput id="cron" name="form[cron]" value=cron error=cron_error verbatim=true />
            </Field>
        </div>
    }
}

fn on_an_event(form_state: FormState, mut others: Choices) -> AnyView {
    others.splice(..0, choices(&[("", "Choose a schedule")]));
    let (globs, error) = (form_state.value("onChange"), form_state.error("onChange"));
    view! {
        <p data-for="webhook" class="text-muted">
            "Once it is saved, the top of this page has its address and makes its token."
        </p>
        <div data-for="after" class="space-y-4">
            {form_state.menu_field("after", "Schedule", others)}
            {form_state.menu_field("on", "When its run", choices(&OUTCOMES))}
        </div>
        <div data-for="change">
            <Field
                id="onChange"
                label="Paths to watch"
                hint="One to a line, such as Reports/*.md. A folder stands for all that is in it."
                error
            >
                <TextArea id="onChange" name="form[fields][onChange]" value=globs rows=2 error />
            </Field>
        </div>
    }
}
