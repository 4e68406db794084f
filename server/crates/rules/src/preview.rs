//! Explains a timetable before it is saved.

use crate::{timetable::Timetable, zones};
use chrono::TimeDelta;
use contract::{Preview, Time};
use croner::JobType;

pub fn preview(timetable: &Timetable, after: Time, count: usize) -> Preview {
    let zone = timetable.zone();
    let fires: Vec<Time> = timetable.fires_after(after).take(count).collect();
    let has_seconds = fires.iter().any(|fire| fire.timestamp() % 60 != 0);
    let format =
        if has_seconds { "%a %-d %b %Y, %H:%M:%S UTC%:z" } else { "%a %-d %b %Y, %H:%M UTC%:z" };
    let local = |fire: &Time| fire.with_timezone(&zone).format(format).to_string();
    let warnings = both_day_fields(timetable)
        .into_iter()
        .chain(many_a_day(timetable))
        .chain(clock_changes(timetable, after));
    Preview {
        description: format!("{}, {}", timetable.describe(), zone.name()),
        local_fires: fires.iter().map(local).collect(),
        warnings: warnings.collect(),
        fires,
    }
}

fn both_day_fields(timetable: &Timetable) -> Option<String> {
    let pattern = &timetable.cron().pattern;
    let either =
        !pattern.is_dom_wildcard() && !pattern.is_dow_wildcard() && !pattern.matches_dom_and_dow();
    either.then(|| {
        "Day of month and day of week are both set. It fires on days that match either.".to_owned()
    })
}

fn many_a_day(timetable: &Timetable) -> Option<String> {
    let pattern = &timetable.cron().pattern;
    let seconds = (0..60).filter(|n| pattern.second_match(*n).unwrap_or(false)).count();
    let minutes = (0..60).filter(|n| pattern.minute_match(*n).unwrap_or(false)).count();
    let hours = (0..24).filter(|n| pattern.hour_match(*n).unwrap_or(false)).count();
    let fires = seconds * minutes * hours;
    (fires > 24)
        .then(|| format!("It fires {fires} times a day, and each run of an agent uses tokens."))
}

/// Says what happens to a fixed time that a clock change of the coming year skips or repeats.
fn clock_changes(timetable: &Timetable, after: Time) -> impl Iterator<Item = String> {
    let (zone, cron) = (timetable.zone(), timetable.cron());
    let is_fixed = cron.determine_job_type() == JobType::FixedTime;
    let changes = zones::clock_changes(zone, after, after + TimeDelta::days(366));
    changes.filter(move |_| is_fixed).filter_map(move |change| {
        let old = zones::offset_seconds(zone, change - TimeDelta::seconds(1));
        let new = zones::offset_seconds(zone, change);
        // Wall-clock times, written as if they were UTC.
        let wall = |offset: i32| change + TimeDelta::seconds(offset.into());
        let fire = cron.find_next_occurrence(&wall(old.min(new)), true).ok()?;
        let (day, time) = (fire.format("%-d %B %Y"), fire.format("%H:%M"));
        (fire < wall(old.max(new))).then(|| match new > old {
            true => format!(
                "On {day} the clocks skip {time}. It fires at {} instead.",
                wall(new).format("%H:%M")
            ),
            false => format!("On {day} {time} comes twice. It fires once, the first time."),
        })
    })
}
