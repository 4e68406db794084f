//! The last 24 hours and the next three, with a lane for each schedule.

use crate::{
    time::{Clock, clock},
    ui::Tone,
    view::*,
};
use chrono::{TimeDelta, Timelike};
use contract::{HOURS_AHEAD, HOURS_PAST, RunStatus, Time, TimelineBar, TimelineLane, text};

/// Turns times into percentages of a lane's width, so that the picture scales and its text does
/// not.
#[derive(Clone, Copy)]
struct Scale {
    now: Time,
}

impl Scale {
    fn at(self, time: Time) -> f64 {
        let hours = (time - self.now).num_seconds() as f64 / 3_600.0 + HOURS_PAST as f64;
        (100.0 * hours / (HOURS_PAST + HOURS_AHEAD) as f64).clamp(0.0, 100.0)
    }

    fn x(self, time: Time) -> String {
        format!("{:.2}%", self.at(time))
    }

    /// Every third hour of the local clock.
    fn ticks(self, clock: Clock) -> Vec<(Time, u32)> {
        let local = clock.local(self.now);
        let this_hour =
            self.now - TimeDelta::seconds((local.minute() * 60 + local.second()).into());
        let hours = (2 - HOURS_PAST..HOURS_AHEAD).map(|hours| this_hour + TimeDelta::hours(hours));
        hours
            .map(|time| (time, clock.local(time).hour()))
            .filter(|(_, hour)| hour % 3 == 0)
            .collect()
    }
}

pub fn timeline(lanes: Vec<TimelineLane>, has_more: bool, now: Time) -> AnyView {
    let (clock, scale) = (clock(), Scale { now });
    let ticks = scale.ticks(clock);
    let label = |&(time, hour): &(Time, u32)| {
        let class =
            if hour % 6 == 0 { "fill-muted text-xs" } else { "fill-muted text-xs max-md:hidden" };
        view! {
            <text x=scale.x(time) y="12" text-anchor="middle" class=class>
                {clock.format(time, "%H:%M")}
            </text>
        }
    };
    let runs = tally(lanes.iter().flat_map(|lane| &lane.bars));
    let summary = match has_more {
        false => format!("In the last 24 hours: {runs}."),
        true => format!(
            "Only {} lanes fit, and those with failures come first. In these, in the last 24 \
             hours: {runs}.",
            lanes.len()
        ),
    };
    let rows = lanes.iter().map(|it| lane(it, scale, &ticks)).collect_view();
    view! {
        <div class="card p-4">
            <p class="mb-3 text-muted">{summary}" Hollow marks are coming fires."</p>
            <div class="md:pl-48">
                <svg width="100%" height="20" aria-hidden="true" class="overflow-visible">
                    {ticks.iter().map(label).collect_view()}
                </svg>
            </div>
            <ul>{rows}</ul>
        </div>
    }
}

fn tally<'a>(bars: impl Iterator<Item = &'a TimelineBar>) -> String {
    match bars.fold((0, 0), |(runs, failed), bar| (runs + bar.count, failed + bar.failed)) {
        (0, _) => "no runs".to_owned(),
        (runs, 0) => format!("{}, none failed", text::count(runs, "run")),
        (runs, failed) => format!("{}, {failed} failed", text::count(runs, "run")),
    }
}

/// The lane's name links to a list of the same runs.
fn lane(lane: &TimelineLane, scale: Scale, ticks: &[(Time, u32)]) -> AnyView {
    let list =
        lane.schedule_id.as_ref().map_or("/runs".to_owned(), |id| format!("/runs?schedule={id}"));
    let rule = |time, class| {
        view! { <line x1=scale.x(time) x2=scale.x(time) y1="0" y2="28" class=class /> }
    };
    let coming = |fire: &Time| {
        view! { <circle cx=scale.x(*fire) cy="14" r="2.5" class="fill-card stroke-control" /> }
    };
    view! {
        <li class="relative md:flex md:items-center">
            <a
                href=list
                class="block truncate hover:underline max-md:pt-1 max-md:after:absolute \
                    max-md:after:inset-0 md:w-48 md:shrink-0 md:pr-3 md:leading-7"
            >
                {lane.name.clone()}
            </a>
            <span class="sr-only top-0 left-0">{tally(lane.bars.iter())}</span>
            <svg width="100%" height="28" class="min-w-0 overflow-visible">
                {ticks.iter().map(|(time, _)| rule(*time, "stroke-line")).collect_view()}
                {rule(scale.now, "stroke-accent")}
                {lane.coming.iter().map(coming).collect_view()}
                {lane.bars.iter().map(|it| bar(it, scale)).collect_view()}
            </svg>
        </li>
    }
}

fn bar(bar: &TimelineBar, scale: Scale) -> AnyView {
    let end = bar.ended_at.unwrap_or(scale.now);
    let start = if bar.count > 1 { bar.queued_at } else { bar.started_at.unwrap_or(end) };
    let width = format!("{:.2}%", (scale.at(end) - scale.at(start)).max(0.01));
    let middle = scale.x(start + (end - start) / 2);
    let (top, height) =
        if bar.status == RunStatus::Skipped && bar.count == 1 { (13, 1) } else { (8, 12) };
    // The outline keeps the shortest run four pixels wide.
    let class = match (bar.count, bar.status) {
        (2.., _) => "fill-current stroke-current stroke-1 [fill-opacity:0.15]",
        (_, RunStatus::Waiting) => "fill-amber-tint stroke-current stroke-2 [stroke-dasharray:2_2]",
        _ => "fill-current stroke-current stroke-4",
    };
    let shapes = view! {
        <line x1=scale.x(bar.queued_at) x2=scale.x(start) y1="14" y2="14" class="stroke-control" />
        <rect
            x=scale.x(start)
            width=width
            y=top
            height=height
            rx="1"
            stroke-linejoin="round"
            class=class
        />
        {(bar.count > 1 && end - start > TimeDelta::minutes(30)).then(|| {
            view! {
                <text
                    x=middle.clone()
                    y="18"
                    text-anchor="middle"
                    class="fill-text text-xs max-xl:hidden"
                >
                    {bar.count}
                </text>
            }
        })}
        {(bar.failed > 0).then(|| {
            view! {
                <svg x=middle.clone() class="overflow-visible">
                    <path d="M-2.5 0l5 5m0-5l-5 5" class="stroke-red" stroke-width="1.5" />
                </svg>
            }
        })}
    };
    let when = clock().format(bar.queued_at, "%H:%M");
    let label = match bar.count {
        1 => format!("{when}, {}", bar.status),
        count => format!("{count} runs from {when}, the worst {}", bar.status),
    };
    let (href, class) = (format!("/runs/{}", bar.run), Tone::of(bar.status).plain());
    view! { <svg:a href=href tabindex="-1" aria-label=label class=class>{shapes}</svg:a> }
}
