//! The Run page's side column.

use crate::{
    time::clock,
    ui::StatusBadge,
    view::*,
    widgets::job_cost,
    words::{agent_name, field_label},
};
use contract::{Check, Job, Limit, Origin, Run, RuntimeKind, VariantArray, text};

const ANY_REPLY: &str = "The agent gives a clean reply.";

pub fn details(run: Run, listed_name: Option<String>) -> AnyView {
    let clock = clock();
    let link = |href: String, words: &'static str| {
        view! { <a class="link" href=href>{words}</a> }
    };
    let earlier = |words| run.follows_id.as_ref().map(|id| link(format!("/runs/{id}"), words));
    let origin = match run.origin {
        Origin::Schedule => Some("Its schedule".into_any()),
        Origin::RunNow => Some("Run now".into_any()),
        Origin::OneOff => Some("A request for one run".into_any()),
        Origin::Review => {
            run.parent_id.as_ref().map(|id| link(format!("/runs/{id}"), "The run that it reviews"))
        }
        Origin::Runner => {
            run.tick_id.as_ref().map(|id| link(format!("/runs/{id}"), "A runner's tick"))
        }
        Origin::Delegation => run
            .parent_id
            .as_ref()
            .map(|id| link(format!("/runs/{id}"), "The run that delegated it")),
        Origin::Step => run.parent_id.as_ref().map(|id| link(format!("/runs/{id}"), "Its plan")),
        Origin::Message => Some("Your message in a thread".into_any()),
        Origin::Approval => Some("Your approval".into_any()),
        Origin::SentBack => Some("Your comment on its document".into_any()),
        Origin::Retry => earlier("A retry of an earlier run"),
        Origin::Reply => earlier("A reply to an earlier run"),
    };
    let time = |at: Option<_>| at.map(|at| clock.exact(at).into_any());
    let checks = run.done_when.iter().map(|check| match check {
        Check::Marker(marker) => format!("The reply has {marker} on a line by itself."),
        Check::AnyReply(_) => ANY_REPLY.to_owned(),
        Check::Reviewer(agent) => format!("{} approves.", agent_name(agent)),
        Check::Todo(id) if run.todo_id.as_ref() == Some(id) => "Its todo is completed.".to_owned(),
        Check::Todo(_) => "The todo that it was given is completed.".to_owned(),
        Check::Routed(_) => "Its todo has an agent, or is completed.".to_owned(),
        Check::File(path) => format!("{path} has changed."),
        Check::Phase(phase) => format!("The {phase} document is ready for review."),
    });
    let checks = Some(checks.collect::<Vec<_>>().join(" ")).filter(|checks| !checks.is_empty());
    let limit = |limit: &Limit| {
        Some(format!("{}: {}.", field_label(limit.name()), run.limits.get(*limit)?))
    };
    let cost = run.limits.max_cost_usd.map(|most| format!("Cost: {}.", text::dollars(most)));
    let limits =
        Some(Limit::VARIANTS.iter().filter_map(limit).chain(cost).collect::<Vec<_>>().join(" "));
    let export = |format, label: &'static str| {
        view! {
            <a
                class="link mr-3"
                download
                href=format!("/api/runs/{}/export?format={format}", run.id)
            >
                {label}
            </a>
        }
    };
    let stands_in = run.fallback_for.as_ref().map(|first| {
        view! { <p class="text-muted">{format!("In place of {}", agent_name(first))}</p> }
    });
    let name = listed_name.filter(|_| run.fallback_for.is_none()).unwrap_or(agent_name(&run.agent));
    let agent = view! { <p>{name}</p>{stands_in} };
    let has_agent = run.runner.is_none() && !run.is_plan();
    let done_when = match run.origin {
        Origin::Step => "The agent gives the step's outputs.",
        Origin::Message | Origin::Review => ANY_REPLY,
        _ if run.runtime == RuntimeKind::A2a => "The agent completes its task.",
        _ => "The agent ends its reply with DONE.",
    };
    let facts = [
        ("Agent", has_agent.then(|| agent.into_any())),
        ("Runner", run.runner.map(|runner| link(format!("/runners/{runner}"), runner.title()))),
        ("Todo", run.todo_id.as_ref().map(|id| link(format!("/todos/{id}"), "Its todo"))),
        (
            "Project",
            run.project_id.as_ref().map(|id| link(format!("/projects/{id}"), "Its project")),
        ),
        ("Lock", run.lock.clone().map(IntoAny::into_any)),
        ("Delivers to", text::non_blank(&run.deliver.join(", ")).map(IntoAny::into_any)),
        ("Started by", origin),
        (
            "Schedule",
            run.schedule_id
                .as_ref()
                .map(|id| link(format!("/runs?schedule={id}"), "All of its runs")),
        ),
        (if run.due_at.is_some() { "Due" } else { "Asked for" }, time(Some(run.listed_at()))),
        ("Began", time(run.started_at)),
        ("Ended", time(run.completed_at)),
        ("Done when", has_agent.then(|| checks.unwrap_or(done_when.to_owned()).into_any())),
        ("Limits", limits.filter(|limits| !limits.is_empty()).map(IntoAny::into_any)),
        (
            "Plan",
            run.is_plan().then(|| {
                view! {
                    <a class="link" rel="external" href=format!("/api/plans/{}/versions", run.id)>
                        "Every version, as JSON"
                    </a>
                }
            }),
        ),
        (
            "Audit",
            (run.runtime == RuntimeKind::Model)
                .then(|| link(format!("/audit?run={}", run.id), "Its tool calls")),
        ),
        ("Export", Some([export("markdown", "Markdown"), export("json", "JSON")].into_any())),
    ];
    let fact = |(name, value): (&'static str, Option<AnyView>)| {
        value.map(
            |value| view! { <dt class="text-muted">{name}</dt><dd class="min-w-0">{value}</dd> },
        )
    };
    view! {
        <dl class="grid grid-cols-[5rem_1fr] gap-x-3 gap-y-2 tabular-nums">{facts.map(fact)}</dl>
        <ol class="*:mt-4 *:border-t *:pt-4">{(1..).zip(run.jobs).map(attempt).collect_view()}</ol>
        <details class="fold mt-4 border-t pt-2" class:hidden=!has_agent>
            <summary class="text-muted">"The run's prompt"</summary>
            <p class="whitespace-pre-wrap">{has_agent.then_some(run.prompt)}</p>
        </details>
    }
}

fn attempt((number, job): (u32, Job)) -> AnyView {
    let tokens = job.usage.map(|it| {
        let (about, cost) =
            (if it.estimated { "An estimated " } else { "" }, job_cost(std::slice::from_ref(&job)));
        view! {
            <p class="text-muted">
                {format!(
                    "{about}{} tokens in and {} out. Cost {cost}.",
                    it.all_input_tokens(),
                    it.output_tokens
                )}
            </p>
        }
    });
    let link = |url: String| {
        view! {
            <a
                class="link inline-block content-center max-md:min-h-11"
                href=url
                target="_blank"
                rel="noopener"
            >
                "Its conversation in LibreChat"
            </a>
        }
    };
    view! {
        <li class="space-y-1">
            <p class="flex justify-between font-medium">
                {format!("Attempt {number}")}
                <StatusBadge status=job.status.into() />
            </p>
            {tokens}
            {job.conversation_url.map(link)}
        </li>
    }
}
