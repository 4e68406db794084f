//! Asks for confirmation before an abort, a deletion, a revocation or a repeat. It asks in a
//! dialog, or on a page of its own if scripts are off.

use crate::{
    commands::{CommandButton, commands},
    fault::Fault,
    loading::loaded,
    outcome::Verb,
    ui::{Icon, PageHeader, shapes},
    url_params::path_id,
    view::*,
};
use contract::{RESTORABLE_DAYS, RunId, text};
use leptos::{ev::SubmitEvent, html::Dialog, task::spawn_local};
use serde::{Deserialize, Serialize};
use std::time::Duration;
use web_sys::HtmlDialogElement;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Confirmation {
    verb: Verb,
    subject: String,
    name: String,
    /// A run of the schedule that is to be deleted has not ended.
    has_live_run: bool,
    /// Where to go afterwards, if the present page will be gone.
    back: Option<String>,
}

/// What a confirmation says.
struct Wording {
    /// The label of the button that asks, and of the one that confirms.
    labels: [&'static str; 2],
    consequence: &'static str,
}

impl Confirmation {
    fn new(verb: Verb, subject: impl ToString, name: String) -> Self {
        let asked =
            Self { verb, subject: subject.to_string(), name, has_live_run: false, back: None };
        Self { back: asked.deletes().then(|| asked.place().0.to_owned()), ..asked }
    }

    fn deletes(&self) -> bool {
        !matches!(self.verb, Verb::Abort | Verb::AbortAll | Verb::Retry | Verb::Revoke)
    }

    /// The list that its subject is in, and the page that asks if scripts are off.
    fn place(&self) -> (&'static str, String) {
        let (list, folder, action) = match self.verb {
            Verb::AbortAll => return ("/", "/runs/abort".to_owned()),
            Verb::Abort => ("/runs", "", "abort"),
            Verb::Retry => ("/runs", "", "retry"),
            Verb::Revoke => ("/settings", "/tokens", "revoke"),
            Verb::Remove => ("/settings", "/model-servers", "remove"),
            Verb::RemoveDestination => ("/settings", "/destinations", "remove"),
            Verb::DeleteThread => ("/threads", "", "delete"),
            Verb::DeleteWorkItem => ("/work-items", "", "delete"),
            _ => ("/schedules", "", "delete"),
        };
        (list, format!("{list}{folder}/{}/{action}", self.subject))
    }

    fn wording(&self) -> Wording {
        let (labels, consequence) = match self.verb {
            Verb::AbortAll => (
                ["Abort everything", "Abort every run"],
                "Every agent stops, and every queued run is dropped. Schedules go on firing, \
                 unless you pause everything.",
            ),
            Verb::Abort => (
                ["Abort", "Abort run"],
                "The agent and any runs that it started stop, and its transcript so far is kept. A \
                 tool that is at work may still finish.",
            ),
            Verb::Retry => (
                ["Retry", "Run it again"],
                "This work has been done. All of it is done once more, and paid for again.",
            ),
            Verb::Revoke => (
                ["Revoke", "Revoke token"],
                "Whatever uses it is refused from now on. This cannot be undone.",
            ),
            Verb::Remove => {
                (["Remove", "Remove server"], "Agents that use it fail from their next turn on.")
            }
            Verb::RemoveDestination => {
                (["Remove", "Remove destination"], "Messages that wait for it are not sent.")
            }
            Verb::DeleteThread => {
                (["Delete", "Delete thread"], "Its runs and its work item are kept.")
            }
            Verb::DeleteWorkItem => (
                ["Delete", "Delete work item"],
                "Its artifacts go with it, and its threads are kept.",
            ),
            _ if self.has_live_run => (
                ["Delete", "Delete, and let the run go on"],
                "It will not fire again. One of its runs has not ended. Should that be aborted?",
            ),
            _ => (["Delete", "Delete schedule"], "It will not fire again. Its past runs are kept."),
        };
        Wording { labels, consequence }
    }

    fn title(&self) -> String {
        match self.verb {
            Verb::AbortAll => "Abort every run?".to_owned(),
            _ => format!("{} “{}”?", self.wording().labels[0], text::shorten(&self.name, 80)),
        }
    }

    fn body(self, cancel: AnyView) -> AnyView {
        let Wording { labels: [_, label], consequence } = self.wording();
        let restorable =
            self.deletes().then(|| format!(" You can restore it for {RESTORABLE_DAYS} days."));
        let choice = |verb, class, label: &'static str| {
            let (subject, back) = (self.subject.clone(), self.back.clone());
            view! { <CommandButton verb subject back class>{label}</CommandButton> }
        };
        let is_mild = self.has_live_run || self.verb == Verb::Retry;
        let class = if is_mild { "button" } else { "button primary danger" };
        let abort = self.has_live_run.then(|| {
            choice(Verb::DeleteAndAbort, "button primary danger", "Delete, and abort the run")
        });
        view! {
            <p class="text-muted">{consequence}{restorable}</p>
            <div class="mt-6 flex flex-wrap justify-end gap-2">
                {cancel}
                {choice(self.verb, class, label)}
                {abort}
            </div>
        }
    }
}

#[derive(Clone, Copy)]
struct PendingConfirmation(RwSignal<Option<Confirmation>>);

pub fn provide() {
    provide_context(PendingConfirmation(RwSignal::new(None)));
}

#[component]
pub fn ConfirmDialog() -> AnyView {
    let (PendingConfirmation(pending), dialog) = (expect_context(), NodeRef::<Dialog>::new());
    let close = move || dialog.get_untracked().inspect(|dialog| dialog.close());
    let show = move |confirmation: Confirmation| {
        let cancel =
            view! { <button class="button" on:click=move |_| _ = close()>"Cancel"</button> };
        request_animation_frame(move || _ = dialog.get_untracked().map(paint_then_open));
        view! {
            <h2 id="question" class="mb-2 text-xl font-semibold">{confirmation.title()}</h2>
            {confirmation.body(cancel.into_any())}
        }
    };
    view! {
        <dialog
            node_ref=dialog
            aria-labelledby="question"
            on:submit=move |_| _ = close()
            class="dialog p-6 md:max-w-md"
        >
            {move || pending.get().map(show)}
        </dialog>
    }
}

/// Opening a modal dialog restyles the whole page, which is slow beside a long transcript. So the
/// dialog is first painted where it will open, which the stylesheet does while it is inert.
fn paint_then_open(dialog: HtmlDialogElement) {
    dialog.set_inert(!dialog.open());
    let open = move || {
        dialog.set_inert(false);
        _ = dialog.show_modal();
    };
    // A timer that is set in a frame fires once that frame is painted.
    set_timeout(open, Duration::ZERO);
}

/// Draws a button that asks before it acts.
fn ask(confirmation: Signal<Confirmation>, button: AnyView) -> AnyView {
    let PendingConfirmation(pending) = expect_context();
    let open_dialog = move |submit: SubmitEvent| {
        submit.prevent_default();
        let asked = confirmation.get_untracked();
        if asked.verb != Verb::Delete {
            return pending.set(Some(asked));
        }
        // Only the server knows whether a run of the schedule is under way.
        spawn_local(async move {
            let known = load_confirmation(asked.subject.clone(), String::new()).await;
            pending.set(Some(known.unwrap_or(asked)));
        });
    };
    let (_, page) = confirmation.read_untracked().place();
    view! { <form action=page on:submit=open_dialog>{button}</form> }
}

/// A button for any verb that has a [`Wording`].
#[component]
pub fn ConfirmButton(
    verb: Verb,
    #[prop(into)] subject: String,
    #[prop(into)] name: Signal<String>,
) -> AnyView {
    let confirmation = Signal::derive(move || Confirmation::new(verb, &subject, name.get()));
    let (commands, [label, _]) = (commands(), confirmation.read_untracked().wording().labels);
    let is_busy = move || commands.is_sending(verb, &confirmation.read().subject).then_some("true");
    let class = if verb == Verb::Retry { "button" } else { "button danger" };
    ask(confirmation, view! { <button class=class aria-busy=is_busy>{label}</button> })
}

/// The button reads "Aborting…" until the server says that the run has ended.
#[component]
pub fn AbortButton(
    run: RunId,
    #[prop(into)] name: Signal<String>,
    #[prop(into)] is_requested: Signal<bool>,
    #[prop(default = "button danger")] class: &'static str,
) -> AnyView {
    let (commands, id) = (commands(), StoredValue::new(run.to_string()));
    let is_aborting =
        move || is_requested.get() || commands.is_sending(Verb::Abort, &id.read_value());
    let button = view! {
        <button class=class disabled=is_aborting>
            <Icon shape=shapes::STOP />
            {move || if is_aborting() { "Aborting…" } else { "Abort" }}
        </button>
    };
    ask(Signal::derive(move || Confirmation::new(Verb::Abort, &run, name.get())), button.into_any())
}

fn abort_all() -> Confirmation {
    Confirmation::new(Verb::AbortAll, "all", String::new())
}

pub fn abort_all_prompt() -> impl Fn() + Send + Sync + 'static {
    let PendingConfirmation(pending) = expect_context();
    move || pending.set(Some(abort_all()))
}

#[component]
pub fn AbortAllButton() -> AnyView {
    let button = view! {
        <button class="button danger"><Icon shape=shapes::STOP />"Abort everything"</button>
    };
    ask(Signal::stored(abort_all()), button.into_any())
}

#[component]
pub fn ConfirmPage() -> AnyView {
    let (id, path) = (path_id(), leptos_router::hooks::use_location().pathname);
    let show = |confirmation: Confirmation| {
        let cancel = view! { <a class="button" href=confirmation.back.clone()>"Cancel"</a> };
        view! {
            <PageHeader title=confirmation.title() />
            <div class="card max-w-md p-4">{confirmation.body(cancel.into_any())}</div>
        }
    };
    loaded(move || (id.get(), path.get_untracked()), |(id, path)| load_confirmation(id, path), show)
}

#[server(prefix = "/ui", endpoint = "question")]
async fn load_confirmation(subject: String, page: String) -> Result<Confirmation, Fault> {
    use kernel::Error::NotFound;
    let (engine, mut has_live_run) = (crate::server::engine(), false);
    let (verb, name) = match subject.split_once('_').map_or("", |(prefix, _)| prefix) {
        _ if subject.is_empty() => (Verb::AbortAll, String::new()),
        _ if page.starts_with("/settings/model-servers/") => {
            let servers = engine.model_servers.list().await?;
            let server = servers.into_iter().find(|it| it.stored && it.name == subject);
            (Verb::Remove, server.ok_or(NotFound("model server in Settings"))?.name)
        }
        "dst" => (Verb::RemoveDestination, engine.destinations.get(&subject).await?.name),
        "thr" => (Verb::DeleteThread, engine.threads.get(&subject.parse()?).await?.spec.title),
        "wrk" => (Verb::DeleteWorkItem, engine.work_items.get(&subject.parse()?).await?.spec.title),
        "sch" => {
            has_live_run = engine.schedules.has_begun_run(&subject.parse()?).await?;
            (Verb::Delete, engine.schedules.get(&subject.parse()?).await?.spec.name)
        }
        "tkn" => {
            let token =
                engine.tokens.list().await?.into_iter().find(|it| it.id.as_str() == subject);
            (Verb::Revoke, token.ok_or(NotFound("token"))?.name)
        }
        _ => {
            let verb = if page.ends_with("/retry") { Verb::Retry } else { Verb::Abort };
            (verb, engine.runs.get(&subject.parse()?).await?.name)
        }
    };
    let back = match verb {
        Verb::Abort | Verb::Retry => format!("/runs/{subject}"),
        _ => Confirmation::new(verb, &subject, String::new()).place().0.to_owned(),
    };
    let subject = if verb == Verb::AbortAll { abort_all().subject } else { subject };
    Ok(Confirmation { verb, subject, name, has_live_run, back: Some(back) })
}
