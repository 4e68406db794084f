//! One thread: its turns as they are written, and under each the work that was delegated.

use super::{
    composer,
    data::{ThreadPageData, load_chat},
    load_mentionable,
    sidebar::sidebar,
    title_of,
};
use crate::{
    commands::CommandButton,
    fault::Fault,
    live::{PartialReplies, keep_fresh, live},
    loading::loaded,
    markdown::Markdown,
    outcome::Verb,
    reactive::{part, rows},
    time::clock,
    ui::{Callout, Crumb, StatusBadge, StatusIcon, TabTitle, Tone, humanise, pager},
    url_params::{path_id, query},
    view::*,
    widgets::{InboxList, retry_button},
    words::{agent_name, plain},
};
use contract::{Delegation, InboxItem, RunId, TeamMessage, ThreadStatus, Turn};

async fn load(
    (id, cursor): (String, String),
) -> Result<(ThreadPageData, Vec<contract::Agent>, String), Fault> {
    Ok((load_chat(id, cursor.clone()).await?, load_mentionable().await?, cursor))
}

#[component]
pub fn ThreadPage() -> AnyView {
    let (id, cursor) = (path_id(), query("cursor"));
    loaded(move || (id.get(), cursor.get()), load, show)
}

fn show((first, names, cursor): (ThreadPageData, Vec<contract::Agent>, String)) -> AnyView {
    let (id, place) = (first.thread.id.clone(), cursor.clone());
    let (replies, address) = (live().watch_thread(id.clone()), format!("/threads/{id}?"));
    if first.turns.items.len() > 2 && cursor.is_empty() {
        let to_the_end = || {
            _ = document()
                .get_element_by_id(super::composer::ID)
                .inspect(|it| it.scroll_into_view())
        };
        Effect::new(move || request_animation_frame(to_the_end));
    }
    let chat = keep_fresh(first, move |it| load_chat(it.thread.id.to_string(), place.clone()));
    let (title, status) =
        (part(chat, |it| title_of(&it.thread)), part(chat, |it| it.thread.spec.status));
    let (earlier, questions) = (
        part(chat, |it| it.turns.next_cursor.clone()),
        part(chat, |it| it.surroundings.questions.clone()),
    );
    let section = move |label: &'static str, are_open: bool| {
        let items = part(questions, move |all| {
            Vec::from_iter(all.iter().filter(|it| it.resolved_at.is_none() == are_open).cloned())
        });
        view! {
            <Show when=move || !items.read().is_empty()>
                <section aria-label=label><InboxList items /></section>
            </Show>
        }
    };
    view! {
        {move || view! { <TabTitle text=title.get() /> }}
        <header class="mb-6">
            <Crumb href="/threads" name="Threads" />
            <h1 class="text-title font-semibold">{title}</h1>
            <p class="text-muted">
                {move || humanise(status.get())}
                {move || {
                    (status.get() == ThreadStatus::Paused)
                        .then_some(". Messages wait until you make it active, under Details.")
                }}
            </p>
        </header>
        <div class="gap-10 lg:flex">
            <div class="min-w-0 flex-1 space-y-6">
                {move || pager(&address, &cursor, earlier.get())}
                <ol aria-label="Turns" class="space-y-8">
                    {rows(
                        move || chat.read().turns.items.clone(),
                        |it| it.run_id.clone(),
                        move |it| turn(it, replies, questions),
                    )}
                </ol>
                {section("Answered questions", false)}
                {section("Open questions", true)}
                {composer(Some(id), None, names)}
            </div>
            <aside aria-label="Beside the chat" class="max-lg:mt-8 lg:w-72 lg:shrink-0">
                {sidebar(chat)}
            </aside>
        </div>
    }
}

/// A run's result or, until it has one, the text that it has written so far.
fn reply_text(run: RunId, result: Memo<Option<String>>, replies: PartialReplies) -> Memo<String> {
    Memo::new(move |_| {
        result.get().or_else(|| replies.read().get(&run).cloned()).unwrap_or_default()
    })
}

fn turn(turn: Memo<Turn>, replies: PartialReplies, questions: Memo<Vec<InboxItem>>) -> AnyView {
    let (clock, Turn { run_id, text, agent, created_at, .. }) = (clock(), turn.get_untracked());
    let agent = agent_name(&agent);
    let (status, delegations, said) = (
        part(turn, |it| it.status),
        part(turn, |it| it.delegations.clone()),
        part(turn, |it| it.team_messages.clone()),
    );
    // A question has its own place below the turns.
    let is_asked = move |message: &String| questions.read().iter().any(|it| it.message == *message);
    let (reply, problem) = (
        reply_text(run_id.clone(), part(turn, |it| it.output.clone()), replies),
        part(turn, move |it| {
            let is_in_reply =
                |message: &String| it.output.as_ref().is_some_and(|it| it.ends_with(message));
            it.message.clone().filter(|message| !is_in_reply(message) && !is_asked(message))
        }),
    );
    let subject = run_id.to_string();
    let (id, retry) = (run_id.clone(), part(turn, |it| it.retry));
    let action = move || match status.get() {
        status if status.has_ended() => retry_button(&id, status, retry.get(), "Send again"),
        _ => Some(view! {
            <CommandButton verb=Verb::Abort subject=subject.clone() class="button danger">
                "Stop reply"
            </CommandButton>
        }),
    };
    let remark = |TeamMessage { sender, recipient, text, is_read }| {
        view! {
            <p class="text-muted">
                <span class="font-medium">
                    {format!(
                        "{} to {}{}: ",
                        agent_name(&sender),
                        agent_name(&recipient),
                        if is_read { "" } else { " (not read)" }
                    )}
                </span>
                {text}
            </p>
        }
    };
    view! {
        <li class="space-y-3">
            <div class="ml-auto w-fit max-w-[85%] rounded-card bg-inset px-4 py-3">
                <p class="text-base whitespace-pre-wrap">{text}</p>
                <p class="mt-1 text-right text-xs text-muted">
                    {move || clock.day_and_time(created_at)}
                </p>
            </div>
            <div class="flex min-h-8 flex-wrap items-center gap-x-3 gap-y-1">
                <a class="link font-medium" href=format!("/runs/{run_id}")>{agent}</a>
                {move || view! { <StatusBadge status=status.get() /> }}
                <span class="ml-auto">{action}</span>
            </div>
            <Show when=move || !delegations.read().is_empty()>
                <ul aria-label="Delegations" class="card divide-y">
                    {rows(
                        move || delegations.get(),
                        |it| it.run_id.clone(),
                        move |it| delegation(it, replies),
                    )}
                </ul>
            </Show>
            {move || said.get().into_iter().map(remark).collect_view()}
            <div class="text-base">{move || view! { <Markdown text=reply.get() /> }}</div>
            {move || {
                problem.get().map(|message| {
                    view! {
                        <Callout tone=Tone::of(status.get())><p>{plain(&message)}</p></Callout>
                    }
                })
            }}
        </li>
    }
}

fn delegation(work: Memo<Delegation>, replies: PartialReplies) -> AnyView {
    let Delegation { run_id, agent, name, .. } = work.get_untracked();
    let agent = agent_name(&agent);
    let (status, brief, message) = (
        part(work, |it| it.status),
        part(work, |it| it.brief.clone()),
        part(work, |it| it.message.as_deref().map(plain)),
    );
    let reply = reply_text(run_id.clone(), part(work, |it| it.output.clone()), replies);
    view! {
        <li class="px-3 py-2" aria-label=agent.clone()>
            <p class="flex items-center gap-2">
                {move || view! { <StatusIcon status=status.get() /> }}
                <a class="link min-w-0 font-medium" href=format!("/runs/{run_id}")>
                    {agent.clone()}
                </a>
                <span class="min-w-0 flex-1 truncate text-muted">{name}</span>
                <span class="shrink-0 text-xs text-muted">{move || humanise(status.get())}</span>
            </p>
            <div class="pl-6">
                <p class="text-muted">{message}</p>
                <div
                    class="mt-1 max-h-48 overflow-y-auto"
                    tabindex="0"
                    role="group"
                    aria-label=format!("What {agent} wrote")
                    class:hidden=move || reply.read().is_empty()
                >
                    {move || view! { <Markdown text=reply.get() /> }}
                </div>
                <details class="fold">
                    <summary class="text-muted">"Brief"</summary>
                    <div class="output mb-1 whitespace-pre-wrap">{brief}</div>
                </details>
            </div>
        </li>
    }
}
