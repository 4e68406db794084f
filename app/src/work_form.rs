//! The forms that the operator types in. [`Kind`] lists them.

use crate::{
    commands::{Outcome, commands},
    fault::Fault,
    frame::frame,
    loading::query,
    ui::{Callout, Tone},
};
use contract::FieldProblem;
use leptos::prelude::*;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use wasm_bindgen::JsCast;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, strum::Display)]
pub enum Kind {
    #[default]
    NewSchedule,
    Schedule,
    Run,
    Reply,
    Settings,
    NewTodos,
    Todo,
    SendBack,
    Routing,
    /// A new one, or with a subject, an amendment.
    Plan,
    Answer,
    /// On a tool call. It is approved unless `overwrite` is `deny`.
    Decision,
    ModelServer,
    /// To the thread that is its subject, or with none, to a new one.
    Message,
    Thread,
    /// With no subject, a new one.
    WorkItem,
    /// To the question in an inbox item.
    InboxAnswer,
}

/// Marks a runner among the agents that a schedule can run.
pub const RUNNER_PREFIX: &str = "runner:";
/// Stands among them for a plan.
pub const A_PLAN: &str = "plan:";

/// Every field is text, as it was typed, so that a form that is refused can be shown again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkForm {
    pub kind: Kind,
    /// What it is about: the schedule, the run, the todo or the document.
    pub subject: String,
    /// How that stood as the form opened.
    pub base: String,
    pub key: String,
    pub name: String,
    pub agent: String,
    /// Comes before `agent`, the one that was picked from the list.
    pub typed_agent: String,
    pub prompt: String,
    pub plan: String,
    pub cron: String,
    pub timezone: String,
    /// One to a line.
    pub markers: String,
    /// With commas between.
    pub reviewers: String,
    /// Paths in the workspace and ids of todos, each one to a line.
    pub files: String,
    pub todos: String,
    pub lock: String,
    /// Those that only one kind of form has.
    pub fields: BTreeMap<String, String>,
    /// It is never shown again, nor kept with a draft.
    pub secret: String,
    pub mode: String,
    pub overlap: String,
    pub missed: String,
    /// By their paths in the API, such as `limits.stallSeconds`.
    pub numbers: BTreeMap<String, String>,
    /// Sent by the buttons that, without scripts, only ask for a preview: a preset's expression, or
    /// nothing to keep the one that was typed.
    pub preview: Option<String>,
    /// Sent by the buttons that settle a clash with someone else's change: `yes` saves over it, and for
    /// a todo, `theirs` yields where it clashes and `new` makes another.
    pub overwrite: Option<String>,
}

/// A form that comes back to be changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Draft {
    pub form: WorkForm,
    pub fault: Option<Fault>,
}

#[server(prefix = "/ui", endpoint = "submit")]
pub async fn submit(form: WorkForm) -> Result<Outcome, Fault> {
    use crate::server::{forms, respond, send_back};
    let (sent, form) = (form.clone(), WorkForm { secret: String::new(), ..form });
    if let Some(cron) = form.preview.clone() {
        let cron = if cron.is_empty() { form.cron } else { cron };
        return send_back(Draft { form: WorkForm { cron, preview: None, ..form }, fault: None })
            .await;
    }
    respond(forms::submit(&sent).await, Some(form)).await
}

/// A form's first values, and what was wrong when it was last sent.
#[derive(Clone, Copy)]
pub struct Filling {
    pub form: StoredValue<WorkForm>,
    pub fault: RwSignal<Option<Fault>>,
    /// What the fields hold now.
    pub typed: RwSignal<WorkForm>,
    address: StoredValue<String>,
}

/// What was typed and not sent, by its form and the address of its page, so that leaving the page loses nothing.
#[derive(Clone, Copy, Default)]
struct Unsent(StoredValue<BTreeMap<String, WorkForm>>);

pub fn provide_drafts() {
    provide_context(Unsent::default());
}

impl Filling {
    /// A draft of the same form that the server has sent back comes before `fresh`.
    pub fn new(fresh: WorkForm) -> Self {
        let frame = frame();
        let is_same =
            |draft: &Draft| (draft.form.kind, &draft.form.subject) == (fresh.kind, &fresh.subject);
        let draft = frame.read_value().flash.draft.clone().filter(is_same);
        Effect::new(move || frame.update_value(|frame| frame.flash.draft = None));
        let location = leptos_router::hooks::use_location();
        let address = format!(
            "{} {} {}?{}",
            fresh.kind,
            fresh.subject,
            location.pathname.get_untracked(),
            ["copy", "agent", "block"].map(|name| query(name).get_untracked()).concat()
        );
        let unsent = expect_context::<Unsent>().0.read_value().get(&address).cloned();
        let Draft { form, fault } =
            draft.unwrap_or(Draft { form: unsent.unwrap_or(fresh), fault: None });
        let (typed, address) = (RwSignal::new(form.clone()), StoredValue::new(address));
        Self { form: StoredValue::new(form), fault: RwSignal::new(fault), typed, address }
    }

    pub fn error(self, field: impl Into<String>) -> Signal<Option<String>> {
        let field = field.into();
        Signal::derive(move || message_for(&self.fault.read().as_ref()?.0.errors, &field))
    }
}

pub fn message_for(problems: &[FieldProblem], field: &str) -> Option<String> {
    Some(problems.iter().find(|problem| problem.field == field)?.message.clone())
}

#[component]
pub fn WorkFormFrame(
    filling: Filling,
    label: &'static str,
    #[prop(optional)] is_secondary: bool,
    children: Children,
) -> impl IntoView {
    let (action, commands, form) =
        (ServerAction::<Submit>::new(), commands(), filling.form.get_value());
    let (Unsent(unsent), element) = (expect_context(), NodeRef::<leptos::html::Form>::new());
    // What it asks for can take the form off the page before the answer comes.
    let (is_sent, address) = (StoredValue::new(false), filling.address.get_value());
    on_cleanup(move || {
        if is_sent.try_get_value() == Some(true) {
            unsent.try_update_value(|unsent| unsent.remove(&address));
        }
    });
    let remember = move |_| {
        is_sent.set_value(false);
        let fields =
            element.get_untracked().and_then(|form| web_sys::FormData::new_with_form(&form).ok());
        if let Some(Submit { form }) =
            fields.and_then(|fields| Submit::from_form_data(&fields).ok())
        {
            unsent.write_value().insert(filling.address.get_value(), form.clone());
            filling.typed.set(form);
        }
    };
    Effect::new(move |_| {
        let answer = action.value().get()?;
        is_sent.set_value(false);
        filling.fault.set(answer.clone().err());
        match answer {
            Ok(_) => {
                unsent.write_value().remove(&*filling.address.read_value());
                commands.report(&answer);
                if form.kind == Kind::Message {
                    element
                        .get_untracked()?
                        .query_selector("textarea")
                        .ok()??
                        .unchecked_into::<web_sys::HtmlTextAreaElement>()
                        .set_value("");
                }
            }
            Err(_) => request_animation_frame(|| _ = focus_first_error()),
        }
        Some(())
    });
    let summary = move |fault: Fault| {
        let choices: &[_] = match (form.kind, fault.0.status) {
            (Kind::Schedule, 409) => &[("yes", "Save mine anyway")],
            (Kind::Todo, 409) => &[("yes", "Keep mine"), ("theirs", "Use theirs")],
            (Kind::Todo, 404) => &[("new", "Save as new")],
            _ => &[],
        };
        let choice = |(value, label): &'static (&str, &str)| view! { <button class="button mr-2" name="form[overwrite]" value=*value>{*label}</button> };
        let words = match fault.0.errors.is_empty() {
            true => fault.sentence(),
            false => "That was not accepted. Mend what is marked above.".to_owned(),
        };
        view! {
            <Callout tone=Tone::Red>
                <p>{words}</p>
                {choices.iter().map(choice).collect_view()}
            </Callout>
        }
    };
    view! {
        <ActionForm action node_ref=element attr:class="space-y-6" on:input=remember on:submit=move |_| is_sent.set_value(true)>
            // Enter presses a form's first button, which must not be a preset.
            <button class="sr-only" tabindex="-1" aria-hidden="true" />
            <input type="hidden" name="form[kind]" value=form.kind.to_string() />
            <input type="hidden" name="form[subject]" value=form.subject />
            <input type="hidden" name="form[base]" value=form.base />
            <input type="hidden" name="form[key]" value=move || commands.key() />
            {children()}
            <div role="alert" class="empty:hidden">{move || filling.fault.get().map(summary)}</div>
            <button class="button" class:primary=!is_secondary disabled=action.pending()>{move || if form.kind == Kind::Message && filling.fault.read().is_some() { "Send again" } else { label }}</button>
            {(form.kind == Kind::Decision).then(|| view! { <button class="button danger ml-2" name="form[overwrite]" value="deny" disabled=action.pending()>"Deny"</button> })}
        </ActionForm>
    }
    .into_any()
}

fn focus_first_error() -> Option<()> {
    let field = document().query_selector("[aria-invalid]").ok()??;
    field.dyn_into::<web_sys::HtmlElement>().ok()?.focus().ok()
}
