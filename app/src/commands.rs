//! Commands are the changes that take one press. This has the button, its server function, and the
//! notice that follows.

use crate::{
    fault::Fault,
    live::{Live, live},
    outcome::{ActionOutcome, PageNotice, Verb},
    page_context::page_context,
    ui::Tone,
    view::*,
    words::plain,
};
use leptos::{ev::SubmitEvent, server_fn::ServerFn, task::spawn_local};
use leptos_router::hooks::use_navigate;
use std::time::Duration;

const NOTICE_STAYS: Duration = Duration::from_secs(8);

/// `subject` is an id, or the value to set. `back` is the page to show afterwards, if that is not
/// the present one.
#[server(prefix = "/ui", endpoint = "command")]
pub async fn command(
    verb: Verb,
    subject: String,
    key: String,
    back: Option<String>,
) -> Result<ActionOutcome, Fault> {
    use crate::server::{commands::execute, respond};
    let done = execute(verb, &subject, &key).await;
    let back = back.filter(|path| crate::server::is_own_path(path));
    respond(done.map(|done| ActionOutcome { go_to: done.go_to.or(back), ..done }), None).await
}

/// The state that all command buttons share, since a button has often left the page by the time
/// that its answer comes.
#[derive(Clone, Copy)]
pub struct Commands {
    /// The commands that are on their way.
    sending: RwSignal<Vec<(Verb, String)>>,
    live: Live,
    outcome: RwSignal<Option<ActionOutcome>>,
    notice: RwSignal<Option<PageNotice>>,
    /// The idempotency key. It changes only after a success, so a second press does nothing twice.
    key: RwSignal<String>,
    pub theme: RwSignal<Option<String>>,
    /// Whether shortcuts of a single key work.
    pub single_keys: RwSignal<bool>,
}

pub fn commands() -> Commands {
    expect_context()
}

/// Makes an idempotency key. It runs only in the browser.
pub fn fresh_key() -> String {
    format!("{}{}", js_sys::Date::now(), js_sys::Math::random())
}

pub fn provide() {
    let (page, live, navigate) = (page_context().get_value(), live(), use_navigate());
    let commands = Commands {
        sending: RwSignal::default(),
        live,
        outcome: RwSignal::new(None),
        notice: RwSignal::new(page.flash.notice),
        key: RwSignal::new(page.key),
        theme: RwSignal::new(page.theme),
        single_keys: RwSignal::new(!page.single_keys_off),
    };
    provide_context(commands);

    Effect::new(move |_| {
        let ActionOutcome { notice, go_to, .. } = commands.outcome.get()?;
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
    pub fn refresh(self) {
        self.live.refresh();
    }

    pub fn key(self) -> String {
        self.key.get()
    }

    pub fn report(self, answer: &Result<ActionOutcome, Fault>) {
        match answer {
            Ok(outcome) => {
                self.key.set(fresh_key());
                self.outcome.set(Some(outcome.clone()));
            }
            Err(fault) => {
                self.notice.set(Some(fault.into()));
                self.refresh();
            }
        }
    }

    pub fn send(self, verb: Verb, subject: String) {
        self.dispatch(Command { verb, subject, key: self.key.get_untracked(), back: None });
    }

    /// A command that is on its way already is not sent again.
    fn dispatch(self, Command { verb, subject, key, back }: Command) {
        if untrack(|| self.is_sending(verb, &subject)) {
            return;
        }
        let sent = (verb, subject.clone());
        self.sending.write().push(sent.clone());
        spawn_local(async move {
            let answer = command(verb, subject, key, back).await;
            self.sending.write().retain(|it| *it != sent);
            self.report(&answer);
        });
    }

    /// Applies `light`, `dark` or `system` at once, before the server has stored the choice.
    pub fn show_theme(self, theme: &str) {
        document().document_element().map(|root| root.set_attribute("data-theme", theme));
        self.theme.set((theme != "system").then(|| theme.to_owned()));
    }

    pub fn is_sending(self, verb: Verb, subject: &str) -> bool {
        self.sending.read().iter().any(|sent| sent.0 == verb && sent.1 == subject)
    }
}

#[component]
pub fn CommandButton(
    verb: Verb,
    #[prop(into)] subject: Signal<String>,
    #[prop(default = "button")] class: &'static str,
    #[prop(optional_no_strip)] back: Option<String>,
    children: Children,
) -> AnyView {
    let commands = commands();
    let is_busy = move || commands.is_sending(verb, &subject.read()).then_some("true");
    view! {
        <CommandChoices verb>
            <input type="hidden" name="subject" value=subject />
            {back.map(|back| view! { <input type="hidden" name="back" value=back /> })}
            <button class=class aria-busy=is_busy>{children()}</button>
        </CommandChoices>
    }
}

/// One form for several buttons, each of which sends its own `subject`.
#[component]
pub fn CommandChoices(verb: Verb, children: Children) -> AnyView {
    let commands = commands();
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        _ = Command::from_event(&event).map(|command| commands.dispatch(command));
    };
    view! {
        <form method="post" action=Command::url() on:submit=submit>
            <input type="hidden" name="verb" value=verb.to_string() />
            <input type="hidden" name="key" value=move || commands.key() />
            {children()}
        </form>
    }
}

#[component]
pub fn Notices() -> AnyView {
    let commands = commands();
    // Some buttons leave the page as they are pressed, so a slow answer is announced here too.
    let is_waiting = move || !commands.sending.read().is_empty();
    let show = move |PageNotice { text, is_error, undo }| {
        let colours = if is_error { Tone::Red.tinted() } else { "bg-card" };
        view! {
            <div
                class=format!(
                    "pointer-events-auto flex items-center gap-2 rounded-card border py-1 pr-1 \
                    pl-3 shadow-lg {colours}"
                )
            >
                <p class="py-1.5">{plain(&text)}</p>
                {undo.map(|(verb, subject)| {
                    view! {
                        <CommandButton verb subject class="button quiet">"Undo"</CommandButton>
                    }
                })}
                <button
                    class="button quiet"
                    aria-label="Dismiss"
                    on:click=move |_| commands.notice.set(None)
                >
                    <crate::ui::Icon shape=crate::ui::shapes::CLOSE />
                </button>
            </div>
        }
    };
    view! {
        <Show when=is_waiting>
            <p class="show-late card px-3 py-2 text-muted shadow-lg" aria-hidden="true">
                "Working…"
            </p>
        </Show>
        <div role="status" aria-label="Notice">{move || commands.notice.get().map(show)}</div>
    }
}
