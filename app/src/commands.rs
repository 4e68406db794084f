//! Changes that take one press: the button, its server function, and the notice that follows.

use crate::{fault::Fault, frame::frame, live::live, ui::Tone};
use leptos::prelude::*;
use leptos_router::hooks::use_navigate;
use serde::{Deserialize, Serialize};
use std::time::Duration;

const NOTICE_STAYS: Duration = Duration::from_secs(8);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
pub enum Verb {
    Abort,
    Retry,
    RunNow,
    Pause,
    Resume,
    Delete,
    MarkSeen,
    CheckConnection,
    Dismiss,
    PauseAll,
    ResumeAll,
    AbortAll,
    TestAlert,
    SetTheme,
    SetSingleKeys,
    Todo,
    Approve,
    OptIn,
    OptOut,
    StartPhase,
    Tick,
    Refresh,
    Accept,
    CheckAgents,
    SyncAgents,
    Revoke,
    PausePlan,
    ResumePlan,
    ApprovePlan,
    RejectPlan,
    ApproveCall,
    CheckModelServer,
    Remove,
    EnableTeam,
    DisableTeam,
    DeleteNote,
    DeleteThread,
    DeleteWorkItem,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub notice: Option<Notice>,
    pub go_to: Option<String>,
    /// The display zone, if it may have changed.
    pub zone: Option<contract::DisplayZone>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub text: String,
    pub is_error: bool,
    pub undo: Option<(Verb, String)>,
}

impl From<&Fault> for Notice {
    fn from(fault: &Fault) -> Self {
        Self { text: fault.sentence(), is_error: true, undo: None }
    }
}

/// `subject` is an id, or the value to set. `back` is the page to end on, if not the present one.
#[server(prefix = "/ui", endpoint = "command")]
pub async fn command(
    verb: Verb,
    subject: String,
    key: String,
    back: Option<String>,
) -> Result<Outcome, Fault> {
    use crate::server::{commands::carry_out, respond};
    let done = carry_out(verb, &subject, &key).await;
    let back = back.filter(|path| crate::server::is_own_path(path));
    respond(done.map(|done| Outcome { go_to: done.go_to.or(back), ..done }), None).await
}

/// One for the whole page: a button is often gone by the time that its answer comes.
#[derive(Clone, Copy)]
pub struct Commands {
    action: ServerAction<Command>,
    outcome: RwSignal<Option<Outcome>>,
    notice: RwSignal<Option<Notice>>,
    /// Stays the same until something has worked, so that a second press repeats the first.
    key: RwSignal<String>,
    pub theme: RwSignal<Option<String>>,
    /// Whether shortcuts of a single key work.
    pub single_keys: RwSignal<bool>,
}

pub fn commands() -> Commands {
    expect_context()
}

pub fn provide() {
    let (frame, live, navigate) = (frame().get_value(), live(), use_navigate());
    let commands = Commands {
        action: ServerAction::new(),
        outcome: RwSignal::new(None),
        notice: RwSignal::new(frame.flash.notice),
        key: RwSignal::new(frame.key),
        theme: RwSignal::new(frame.theme),
        single_keys: RwSignal::new(!frame.single_keys_off),
    };
    provide_context(commands);
    let clock = crate::time::clock();
    Effect::new(move |_| commands.action.value().get().map(|answer| commands.report(&answer)));
    Effect::new(move |_| {
        let Outcome { notice, go_to, zone } = commands.outcome.get()?;
        zone.inspect(|zone| clock.set_zone(zone));
        commands.notice.set(notice);
        live.refresh();
        go_to.map(|path| navigate(&path, Default::default()))
    });
    Effect::new(move |_| {
        let shown = commands.notice.get().filter(|notice| !notice.is_error)?;
        let hide =
            move || commands.notice.update(|notice| _ = notice.take_if(|notice| *notice == shown));
        set_timeout(hide, NOTICE_STAYS);
        Some(())
    });
}

impl Commands {
    pub fn key(self) -> String {
        self.key.get()
    }

    pub fn report(self, answer: &Result<Outcome, Fault>) {
        match answer {
            Ok(outcome) => {
                self.key.set(format!("{}{}", js_sys::Date::now(), js_sys::Math::random()));
                self.outcome.set(Some(outcome.clone()));
            }
            Err(fault) => self.notice.set(Some(fault.into())),
        }
    }

    pub fn send(self, verb: Verb, subject: String) {
        self.action.dispatch(Command { verb, subject, key: self.key.get_untracked(), back: None });
    }

    /// `light`, `dark` or `system`.
    pub fn show_theme(self, theme: &str) {
        document().document_element().map(|root| root.set_attribute("data-theme", theme));
        self.theme.set((theme != "system").then(|| theme.to_owned()));
    }

    pub fn is_sending(self, verb: Verb, subject: &str) -> bool {
        let input = self.action.input();
        input.read().as_ref().is_some_and(|sent| sent.verb == verb && sent.subject == subject)
    }
}

#[component]
pub fn CommandButton(
    verb: Verb,
    #[prop(into)] subject: Signal<String>,
    #[prop(default = "button")] class: &'static str,
    #[prop(optional_no_strip)] back: Option<String>,
    children: Children,
) -> impl IntoView {
    let commands = commands();
    let ignore_second_press = move |press: leptos::ev::MouseEvent| {
        if untrack(|| commands.is_sending(verb, &subject.read())) {
            press.prevent_default();
        }
    };
    view! {
        <ActionForm action=commands.action>
            <input type="hidden" name="verb" value=verb.to_string() />
            <input type="hidden" name="subject" value=subject />
            <input type="hidden" name="key" value=move || commands.key() />
            {back.map(|back| view! { <input type="hidden" name="back" value=back /> })}
            <button class=class on:click=ignore_second_press>{children()}</button>
        </ActionForm>
    }
    .into_any()
}

/// One form for several buttons, each of which sends its own `subject`.
#[component]
pub fn CommandChoices(verb: Verb, children: Children) -> impl IntoView {
    let commands = commands();
    view! {
        <ActionForm action=commands.action>
            <input type="hidden" name="verb" value=verb.to_string() />
            <input type="hidden" name="key" value=move || commands.key() />
            {children()}
        </ActionForm>
    }
    .into_any()
}

#[component]
pub fn Notices() -> impl IntoView {
    let commands = commands();
    let show = move |Notice { text, is_error, undo }| {
        let colours = if is_error { Tone::Red.tinted() } else { "bg-card" };
        view! {
            <div class=format!("pointer-events-auto flex items-center gap-2 rounded-card border py-1 pr-1 pl-3 shadow-lg {colours}")>
                <p class="py-1.5">{text}</p>
                {undo.map(|(verb, subject)| view! { <CommandButton verb subject class="button quiet">"Undo"</CommandButton> })}
                <button class="button quiet" aria-label="Dismiss" on:click=move |_| commands.notice.set(None)>
                    <crate::ui::Icon shape=crate::ui::shapes::CLOSE />
                </button>
            </div>
        }
    };
    view! { <div role="status" aria-label="Notice">{move || commands.notice.get().map(show)}</div> }
        .into_any()
}
