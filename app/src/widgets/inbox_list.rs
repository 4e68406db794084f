//! Inbox items in a list, each with what can be done about it.

use super::changes::{diff_view, file_change};
use crate::{
    commands::CommandButton,
    confirm::AbortButton,
    form::{FormState, WorkFormFrame},
    markdown::Markdown,
    navigation::with_query,
    outcome::Verb,
    reactive::rows,
    time::clock,
    ui::{Field, Icon, StatusIcon, TextInput, shapes},
    view::*,
    words::plain,
    work_form::{FormKind, WorkForm},
};
use contract::{AwaitedCall, InboxItem, InboxKind, RunStatus, SpendingLimit, TodoState, text};

#[component]
pub fn InboxList(#[prop(into)] items: Signal<Vec<InboxItem>>) -> AnyView {
    let row = |item: Memo<InboxItem>| {
        let kind = item.read_untracked().kind.to_string();
        view! {
            <li class="@container flex gap-3 p-4" data-kind=kind>{move || body(item.get())}</li>
        }
    };
    view! {
        <ul class="card divide-y">{rows(move || items.get(), |item| item.id.clone(), row)}</ul>
    }
}

/// Says how many documents wait, and leads to the first.
#[component]
pub fn ReviewLink(count: Memo<u32>) -> AnyView {
    let label = move || format!("Review {}", text::count(count.get(), "document"));
    view! {
        <Show when=move || { count.get() > 0 }>
            <a class="button primary" href="/review">{label}</a>
        </Show>
    }
}

fn body(item: InboxItem) -> AnyView {
    let (clock, at) = (clock(), item.created_at);
    let is_open = item.dismissed_at.is_none() && item.resolved_at.is_none();
    let icon = match item.kind {
        _ if !is_open => view! { <Icon shape=shapes::TICK class="text-muted" /> },
        InboxKind::Waiting
        | InboxKind::Paused
        | InboxKind::Approval
        | InboxKind::Change
        | InboxKind::Question
        | InboxKind::ToolCall
        | InboxKind::Edit
        | InboxKind::Proposal
        | InboxKind::Replan => view! { <StatusIcon status=RunStatus::Waiting /> },
        InboxKind::Failure | InboxKind::Budget | InboxKind::Outage | InboxKind::Delivery => {
            view! { <StatusIcon status=RunStatus::Failed /> }
        }
    };
    let page = page(&item);
    // What an agent asks is Markdown, and must be read whole.
    let message = match item.kind {
        _ if item.kind == InboxKind::Question || item.can_reply => {
            view! { <Markdown text=item.message.clone() /> }
        }
        InboxKind::Proposal => {
            view! { <p class="whitespace-pre-wrap text-muted">{item.message.clone()}</p> }
        }
        kind => {
            let is_clamped =
                item.todo_id.is_none() && !matches!(kind, InboxKind::Change | InboxKind::Replan);
            let words = plain(&item.message);
            view! { <p class="text-muted" class=("line-clamp-4", is_clamped)>{words}</p> }
        }
    };
    let form = is_open.then(|| untrack(|| answer_form(&item)));
    let more_files = (item.count as usize).saturating_sub(item.changes.len()) as u64;
    let more_files = (!item.changes.is_empty() && more_files > 0).then(|| {
        let words = format!("And {}", text::count(more_files, "more file"));
        view! { <p><a class="link" href=page.clone()>{words}</a></p> }
    });
    let change = |change| view! { <div class="py-2">{file_change(change, None)}</div> };
    let changes = item.changes.iter().cloned().map(change).collect_view();
    let has_runs = item.kind != InboxKind::Edit && item.run_id.is_some();
    let repeats = (item.count > 1 && has_runs).then(|| {
        view! {
            " · "
            <a class="link" href="/runs?status=failed">{format!("{} runs in all", item.count)}</a>
        }
    });
    let foot = match is_open {
        true => view! {
            <div class="flex shrink-0 flex-wrap gap-2 @max-2xl:mt-2">{actions(&item)}</div>
        },
        false => view! {
            <p class="shrink-0 whitespace-pre-wrap text-muted @2xl:max-w-80">
                {item.resolution.clone().unwrap_or("You dismissed it.".to_owned())}
            </p>
        },
    };
    view! {
        <span class="pt-0.5">{icon}</span>
        <div class="min-w-0 flex-1 items-start gap-6 @2xl:flex">
            <div class="min-w-0 flex-1 space-y-0.5">
                <p><a class="font-medium hover:underline" href=page>{plain(&item.title)}</a></p>
                {message}
                {item.call.filter(|_| is_open).map(|call| view! { <CallToApprove call /> })}
                {changes}
                {more_files}
                {form}
                <p class="text-xs text-muted">{move || clock.ago(at)}{repeats}</p>
            </div>
            {foot}
        </div>
    }
}

/// The field for an item that is ended by typing something.
fn answer_form(item: &InboxItem) -> Option<AnyView> {
    let id = item.id.to_string();
    let (kind, subject, label, button) = match (&item.breach, &item.run_id) {
        (Some(breach), _) => {
            let counts_runs = breach.limit == SpendingLimit::MaxRunsPerDay;
            let label = if counts_runs { "New limit, in runs" } else { "New limit, in dollars" };
            (FormKind::NewLimit, id.clone(), label, "Raise and go on")
        }
        _ if item.kind == InboxKind::Question => {
            (FormKind::InboxAnswer, id.clone(), "Your answer", "Send answer")
        }
        (_, Some(run)) if item.can_reply => {
            (FormKind::Reply, run.to_string(), "Your reply", "Reply")
        }
        _ => return None,
    };
    let form_state = FormState::new(WorkForm { kind, subject, ..WorkForm::default() });
    let (value, error) = (form_state.form.get_value().prompt, form_state.error("text"));
    let form = view! {
        <div class="py-2 *:space-y-2">
            <WorkFormFrame form_state label=button>
                <Field id=id.clone() label error>
                    <TextInput id name="form[prompt]" value error />
                </Field>
            </WorkFormFrame>
        </div>
    };
    Some(form.into_any())
}

#[component]
fn CallToApprove(call: AwaitedCall) -> AnyView {
    let (clock, label) = (clock(), format!("Arguments to {}", call.tool));
    let arguments = view! {
        <pre
            class="output my-2! max-h-80 overflow-y-auto wrap-anywhere whitespace-pre-wrap"
            tabindex="0"
            role="group"
            aria-label=label
        >
            {call.arguments}
        </pre>
    };
    let shown = match call.edit {
        None => arguments.into_any(),
        Some(edit) => view! {
            <p class="py-1 font-mono text-code">{edit.path}</p>
            {diff_view(edit.diff)}
            <details class="fold">
                <summary class="text-muted">"Arguments"</summary>
                {arguments}
            </details>
        },
    };
    view! {
        {shown}
        <p class="text-muted">
            {move || format!("It expires {}.", clock.upcoming(call.expires_at))}
        </p>
    }
}

fn page(item: &InboxItem) -> String {
    match (&item.run_id, &item.project_id, &item.path) {
        (Some(run), ..) if item.kind == InboxKind::Edit => format!("/runs/{run}/changes"),
        (Some(run), ..) => format!("/runs/{run}"),
        (_, Some(_), Some(path)) => with_query("/review", "path", path),
        (.., Some(_)) => "/agents".to_owned(),
        _ if let Some(todo) = &item.todo_id => format!("/todos/{todo}"),
        _ => item
            .schedule_id
            .as_ref()
            .map_or("/settings".to_owned(), |id| format!("/schedules/{id}")),
    }
}

fn actions(item: &InboxItem) -> Vec<AnyView> {
    let command = |verb, subject: String, label: &'static str| {
        view! { <CommandButton verb subject>{label}</CommandButton> }
    };
    let (digest, path) =
        (item.digest.clone().unwrap_or_default(), item.path.clone().unwrap_or_default());
    let own = match item.kind {
        InboxKind::Approval => {
            let read = view! { <a class="button primary" href=page(item)>"Read and decide"</a> };
            let approve = item
                .project_id
                .as_ref()
                .map(|id| command(Verb::Approve, format!("{digest} {id} {path}"), "Approve"));
            return [read].into_iter().chain(approve).collect();
        }
        InboxKind::Edit => {
            let id = item.id.to_string();
            return vec![
                command(Verb::AnswerNo, id.clone(), "Revert"),
                command(Verb::AnswerYes, id, "Keep"),
            ];
        }
        InboxKind::Proposal => {
            let id = item.id.to_string();
            return vec![
                command(Verb::AnswerYes, id.clone(), "Accept"),
                command(Verb::AnswerNo, id, "Reject"),
            ];
        }
        InboxKind::Delivery => item
            .run_id
            .is_some()
            .then(|| command(Verb::AnswerYes, item.id.to_string(), "Send again")),
        InboxKind::Change => {
            Some(command(Verb::Accept, format!("{digest} {path}"), "Accept change"))
        }
        InboxKind::ToolCall => {
            let other = view! {
                <a class="button" href=format!("{}/approval", page(item))>"Edit or deny"</a>
            };
            return vec![
                command(Verb::ApproveCall, item.id.to_string(), "Approve"),
                other.into_any(),
            ];
        }
        InboxKind::Replan => {
            let subject =
                item.run_id.as_ref().map(|run| format!("{run} {digest}")).unwrap_or_default();
            return vec![
                command(Verb::ApprovePlan, subject.clone(), "Approve"),
                command(Verb::RejectPlan, subject, "Reject"),
            ];
        }
        InboxKind::Waiting | InboxKind::Question => {
            let in_librechat = item.conversation_url.clone().map(|url| {
                view! {
                    <a class="button primary" href=url target="_blank" rel="noopener">
                        "Answer in LibreChat"
                    </a>
                }
            });
            let name = item.run_name.clone().unwrap_or_default();
            let abort = item
                .run_id
                .clone()
                .map(|run| view! { <AbortButton run name is_requested=false /> });
            return in_librechat.into_iter().chain(abort).collect();
        }
        InboxKind::Failure => match (&item.run_id, &item.todo_id) {
            (Some(run), _) if item.can_retry => {
                Some(command(Verb::Retry, run.to_string(), "Retry"))
            }
            (None, Some(todo)) => {
                Some(command(Verb::Todo, format!("{todo} {}", TodoState::Empty), "Unblock"))
            }
            _ => None,
        },
        InboxKind::Paused => {
            item.schedule_id.as_ref().map(|id| command(Verb::Resume, id.to_string(), "Resume"))
        }
        // Forge checks any other service again by itself.
        InboxKind::Outage => item
            .title
            .ends_with("LibreChat")
            .then(|| command(Verb::CheckConnection, item.id.to_string(), "Check again")),
        InboxKind::Budget => None,
    };
    own.into_iter().chain([command(Verb::Dismiss, item.id.to_string(), "Dismiss")]).collect()
}
