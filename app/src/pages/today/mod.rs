//! The Today page: what needs the operator, what is running, and what has happened since the last
//! visit.

mod costs;
mod first_steps;
mod report;
mod timeline;

use crate::{
    commands::CommandButton,
    confirm::AbortAllButton,
    fault::Fault,
    live::keep_fresh,
    loading::loaded,
    outcome::Verb,
    reactive::part,
    time::{Clock, clock},
    ui::{Callout, Icon, Section, TabTitle, Tone, shapes},
    view::*,
    widgets::{InboxList, ReviewLink, RunList},
};
use contract::{InboxKind, LibreChatHealth, Run, Today, UpcomingFire, text};
use first_steps::{FirstSteps, WhatToSet};

#[server(prefix = "/ui", endpoint = "today")]
async fn load_today() -> Result<Today, Fault> {
    let engine = crate::server::engine();
    let mut today = engine.today.get().await?;
    engine.runs.explain_queued(&mut today.unfinished).await?;
    Ok(today)
}

#[component]
pub fn TodayPage() -> AnyView {
    loaded(|| (), |()| load_today(), |today| show(keep_fresh(today, |_| load_today())))
}

fn show(today: Memo<Today>) -> AnyView {
    let clock = clock();
    let is_first_use = part(today, |today| today.is_first_use);
    let has_ended_runs = part(today, |today| {
        today.report.counts != Default::default() || today.report.changed_count > 0
    });
    let as_of = part(today, |today| today.report.as_of.to_rfc3339());
    let report = part(today, |today| today.report.clone());
    let cost = part(today, |today| (today.report.since, today.report.cost.cost_in_words()));
    let up_next = part(today, |today| today.up_next.clone());
    let needs_you = part(today, |today| today.report.needs_you.clone());
    let has_more_items =
        part(today, |today| today.report.needs_you_count as usize > today.report.needs_you.len());
    let is_busy = part(today, |today| today.unfinished_count > 1);
    let lanes =
        part(today, |today| (today.lanes.clone(), today.has_more_lanes, today.report.as_of));
    let spent = part(today, |today| (today.costs.clone(), today.daily_budget));
    view! {
        <TabTitle text="Today".to_owned() />
        <header class="flex items-end justify-between gap-4 max-md:flex-col max-md:items-start">
            <div>
                <p class="text-muted">"Today"</p>
                <h1 class="text-title font-semibold">{move || summary(&today.read(), clock)}</h1>
            </div>
            <Show when=move || has_ended_runs.get()>
                <CommandButton verb=Verb::MarkSeen subject=as_of>"Mark as seen"</CommandButton>
            </Show>
        </header>
        <TodayWarnings today />
        <Show when=move || is_first_use.get()><FirstSteps today /></Show>
        <Show when=move || !needs_you.read().is_empty()>
            <Section title="Needs you">
                <InboxList items=needs_you />
                <p class="flex flex-wrap gap-2 *:mt-2">
                    <ReviewLink count=part(today, |today| today.in_review) />
                    <Show when=move || has_more_items.get()>
                        <a class="button" href="/inbox">"The whole inbox"</a>
                    </Show>
                </p>
            </Section>
        </Show>
        {running(part(today, |it| (it.unfinished.clone(), it.unfinished_count)))}
        <Show when=move || is_busy.get()>
            <div class="mt-2 flex justify-end"><AbortAllButton /></div>
        </Show>
        {report::problems(report)}
        {report::finished(report)}
        {report::changed(report)}
        {report::overdue(report)}
        <Show when=move || !lanes.read().0.is_empty()>
            <Section title="Timeline">
                {move || {
                    lanes.with(|(lanes, has_more, now)| {
                        timeline::timeline(lanes.clone(), *has_more, *now)
                    })
                }}
            </Section>
        </Show>
        {move || Some(up_next.get()).filter(|fires| !fires.is_empty()).map(coming_fires)}
        <Show when=move || !is_first_use.get()>
            <Section title="Cost">
                <p class="mb-2">
                    {move || {
                        let (since, cost) = cost.get();
                        format!("Since {}: {cost}. ", clock.day_and_time(since))
                    }}
                    <a class="link" href="/spending">"All spending"</a>
                </p>
                {move || spent.with(|(days, budget)| costs::costs(days.clone(), *budget))}
            </Section>
        </Show>
    }
}

/// The page's headline, such as "Since 22:00: 14 completed, 1 failed, 2 need you."
fn summary(today: &Today, clock: Clock) -> String {
    if today.is_first_use {
        return "Hand work to an agent, and walk away.".to_owned();
    }
    let parts = Vec::from_iter(today.report.figures().iter().map(|it| it.replace(' ', "\u{a0}")));
    let since = match clock.day(clock.date(today.report.since)).as_str() {
        "today" => clock.format(today.report.since, "%H:%M"),
        day => format!("{day} {}", clock.format(today.report.since, "%H:%M")),
    };
    match (parts.is_empty(), today.unfinished_count, today.up_next.first()) {
        (false, _, _) => format!("Since {since}: {}.", parts.join(", ")),
        (true, 0, None) => format!("Nothing ran since {since}, and nothing is scheduled."),
        (true, 0, Some(UpcomingFire { name, at, .. })) => {
            format!(
                "Nothing ran since {since}. Next: {} {}.",
                text::shorten(name, 40),
                clock.upcoming(*at)
            )
        }
        (true, count, _) => {
            format!("Nothing has ended since {since}. {} under way.", text::count(count, "run"))
        }
    }
}

fn running(section: Memo<(Vec<Run>, u32)>) -> AnyView {
    let (runs, more) = (
        part(section, |it| it.0.clone()),
        part(section, |it| it.1.saturating_sub(it.0.len() as u32)),
    );
    let link = move |more| {
        view! {
            <a class="button mt-2" href="/runs?status=running,waiting,queued">
                {format!("{more} more")}
            </a>
        }
    };
    view! {
        <Show when=move || !runs.read().is_empty()>
            <Section title="Running now">
                <RunList runs />
                {move || Some(more.get()).filter(|more| *more > 0).map(link)}
            </Section>
        </Show>
    }
}

fn coming_fires(fires: Vec<UpcomingFire>) -> AnyView {
    let clock = clock();
    let row = move |UpcomingFire { schedule_id, name, at }| {
        view! {
            <li class="relative flex min-h-14 items-center gap-3 px-4 md:min-h-10">
                <Icon shape=shapes::CLOCK class="text-muted" />
                <a
                    href=format!("/schedules/{schedule_id}")
                    class="flex-1 truncate font-medium after:absolute after:inset-0"
                >
                    {name}
                </a>
                <span class="whitespace-nowrap text-muted tabular-nums">
                    {move || text::capitalised(&clock.upcoming(at))}
                </span>
            </li>
        }
    };
    view! {
        <Section title="Up next">
            <ul class="card divide-y">{fires.into_iter().map(row).collect_view()}</ul>
        </Section>
    }
}

#[component]
fn TodayWarnings(today: Memo<Today>) -> AnyView {
    let clock = clock();
    let silent_since = part(today, |today| today.silent_since);
    let is_unset = part(today, |today| {
        today.connection.health == LibreChatHealth::NotConfigured
            && !today.has_model_server
            && !today.is_first_use
    });
    let problem = part(today, |today| match &today.connection.health {
        // An outage that is in the inbox is already shown under "Needs you".
        _ if today.report.needs_you.iter().any(|item| item.kind == InboxKind::Outage) => None,
        LibreChatHealth::Bad(message) => Some((Tone::Red, message.clone())),
        _ => today
            .hold
            .as_ref()
            .map(|why| (Tone::Amber, format!("New runs wait in the queue. {why}"))),
    });
    let silence = move |since| {
        let words = format!(
            "No schedule has been checked since {}. Look in Forge's log.",
            clock.day_and_time(since)
        );
        view! { <Callout tone=Tone::Red><p>{words}</p></Callout> }
    };
    let explain = |(tone, message): (Tone, String)| {
        view! {
            <Callout tone>
                <p>{message}</p>
                <CommandButton verb=Verb::CheckConnection subject="LibreChat".to_owned()>
                    "Check again"
                </CommandButton>
            </Callout>
        }
    };
    view! {
        <div class="*:mt-4">
            {move || silent_since.get().map(silence)}
            {move || problem.get().map(explain)}
            <Show when=move || is_unset.get()>
                <Callout tone=Tone::Amber>
                    <p>
                        "Neither LibreChat nor a model server is configured, so only A2A agents \
                         can run."
                    </p>
                    <WhatToSet />
                </Callout>
            </Show>
        </div>
    }
}
