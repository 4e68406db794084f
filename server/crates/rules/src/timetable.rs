//! Finds when a schedule that goes by the clock fires.

use crate::{cron_forms, zones};
use chrono::{TimeDelta, Timelike};
use chrono_tz::Tz;
use contract::{FieldProblem, ScheduleSpec, Time, Trigger, text};
use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule, Year},
};

pub(crate) const MAX_LENGTH: usize = 200;
const NICKNAMES: &str = "@hourly, @daily, @midnight, @weekly, @monthly, @yearly or @annually";

/// Each field's name and what it takes, with seconds first.
const FIELDS: [(&str, &str); 6] = [
    ("Second", "0 to 59"),
    ("Minute", "0 to 59"),
    ("Hour", "0 to 23"),
    ("Day of month", "1 to 31, or L for the last"),
    ("Month", "1 to 12, or JAN to DEC"),
    ("Day of week", "0 to 7, or SUN to SAT"),
];

#[derive(Clone, Debug)]
pub struct Timetable {
    times: Times,
    zone: Tz,
}

#[derive(Clone, Debug)]
enum Times {
    /// The expression, and its fields as they were written, with seconds first.
    Cron(Box<Cron>, Vec<String>),
    Once(Time),
    Every {
        seconds: u32,
        from: Time,
    },
}

impl Timetable {
    /// Reports the problems of both fields, and refuses an expression with no fire after `now`.
    pub fn parse(cron: &str, zone: &str, now: Time) -> Result<Self, Vec<FieldProblem>> {
        let zone = zones::parse(zone).map_err(|message| FieldProblem::new("timezone", message));
        let cron = parse_cron(cron, zone.as_ref().ok().copied());
        let cron = cron.map_err(|message| FieldProblem::new("cron", message));
        let timetable = match (cron, zone) {
            (Ok(times), Ok(zone)) => Self { times, zone },
            (cron, zone) => return Err(cron.err().into_iter().chain(zone.err()).collect()),
        };
        if timetable.next_after(now).is_none() {
            let message = "This never fires: no date matches its day and month.";
            return Err(vec![FieldProblem::new("cron", message)]);
        }
        Ok(timetable)
    }

    /// Returns None for a schedule that starts on an event.
    pub fn of(
        spec: &ScheduleSpec,
        created_at: Time,
        now: Time,
    ) -> Result<Option<Self>, Vec<FieldProblem>> {
        let zone =
            || zones::parse(&spec.timezone).map_err(|it| vec![FieldProblem::new("timezone", it)]);
        Ok(match spec.trigger() {
            Some(Trigger::Cron(cron)) => Some(Self::parse(cron, &spec.timezone, now)?),
            Some(Trigger::At(at)) => Some(Self { times: Times::Once(at), zone: zone()? }),
            Some(Trigger::Every(seconds)) => Some(Self::every(seconds, created_at, zone()?)),
            Some(Trigger::Webhook | Trigger::After(_) | Trigger::OnChange(_)) | None => {
                zone().map(|_| None)?
            }
        })
    }

    /// The fires stay on one grid from `from`, so neither an edit nor an outage shifts them.
    pub fn every(seconds: u32, from: Time, zone: Tz) -> Self {
        let from = from.with_nanosecond(0).unwrap_or(from);
        Self { times: Times::Every { seconds: seconds.max(1), from }, zone }
    }

    pub fn zone(&self) -> Tz {
        self.zone
    }

    pub fn next_after(&self, after: Time) -> Option<Time> {
        match &self.times {
            Times::Cron(cron, _) => {
                // A fire is a whole second, so that every process computes the same one.
                let after = after.with_nanosecond(0)?.with_timezone(&self.zone);
                cron.find_next_occurrence(&after, false).ok().map(|fire| fire.to_utc())
            }
            Times::Once(at) => (*at > after).then_some(*at),
            Times::Every { seconds, from } => {
                let seconds = i64::from(*seconds);
                let passed = (after - *from).num_seconds().max(0) / seconds;
                from.checked_add_signed(TimeDelta::try_seconds((passed + 1) * seconds)?)
            }
        }
    }

    pub fn fires_after(&self, after: Time) -> impl Iterator<Item = Time> {
        std::iter::successors(self.next_after(after), |fire| self.next_after(*fire))
    }

    /// Describes it in words, such as "At 02:30 every day".
    pub fn describe(&self) -> String {
        let words = match &self.times {
            Times::Cron(cron, _) => cron.describe(),
            Times::Once(at) => return format!("Once, on {}", zones::moment(*at, self.zone)),
            Times::Every { seconds, .. } => {
                return format!("Every {}", text::interval(*seconds).trim_start_matches("1 "));
            }
        };
        let words = words.trim_end_matches('.').replacen("At every ", "Every ", 1);
        let is_one_time = words.starts_with("At ") && words.contains(':') && !words.contains(',');
        if is_one_time { format!("{words} every day") } else { words }
    }

    /// The description, with the zone if the fires depend on it.
    pub fn describe_with_zone(&self) -> String {
        match self.times {
            Times::Every { .. } => self.describe(),
            _ => format!("{}, {}", self.describe(), self.zone.name()),
        }
    }

    pub(crate) fn cron(&self) -> Option<&Cron> {
        if let Times::Cron(cron, _) = &self.times { Some(cron) } else { None }
    }

    /// The fields of its cron expression with seconds first, or none if it has no expression.
    pub(crate) fn fields(&self) -> &[String] {
        if let Times::Cron(_, fields) = &self.times { fields } else { &[] }
    }

    pub(crate) fn interval(&self) -> Option<u32> {
        if let Times::Every { seconds, .. } = self.times { Some(seconds) } else { None }
    }
}

fn parser() -> CronParser {
    CronParser::builder()
        .year(Year::Disallowed)
        // Accepts `0/15`, as most other schedulers do.
        .sloppy_ranges(true)
        // Makes `30 2,14 * * *` a fixed time too: neither skipped nor doubled by a clock change.
        .fixed_time_rule(FixedTimeRule::NoWildcard)
        .build()
}

fn parse_cron(text: &str, zone: Option<Tz>) -> Result<Times, String> {
    if text.len() > MAX_LENGTH {
        return Err(format!("A cron expression has at most {MAX_LENGTH} characters."));
    }
    let plain = cron_forms::read(text)?;
    if let Some((named, zone)) = plain.zone.zip(zone).filter(|(named, zone)| named != zone) {
        return Err(format!(
            "The text names the zone {named}, as CRON_TZ= does, but the schedule's time zone is \
             {zone}. Make them the same."
        ));
    }
    let fields: Vec<&str> = plain.expression.split_whitespace().collect();
    let fields = match fields[..] {
        [name] if name.starts_with('@') => expand_nickname(name)?.split(' ').collect(),
        _ => fields,
    };
    if !matches!(fields.len(), 5 | 6) {
        return Err(format!(
            "Write five fields (minute, hour, day of month, month, day of week), or six with \
             seconds first; you wrote {}.",
            fields.len()
        ));
    }
    let cron = parser().parse(&fields.join(" ")).map_err(|error| {
        name_the_bad_field(&fields).unwrap_or_else(|| format!("This is not valid cron: {error}"))
    })?;
    let seconds = (fields.len() == 5).then_some("0");
    Ok(Times::Cron(Box::new(cron), seconds.into_iter().chain(fields).map(str::to_owned).collect()))
}

fn expand_nickname(name: &str) -> Result<&'static str, String> {
    match name.to_ascii_lowercase().as_str() {
        "@hourly" => Ok("0 * * * *"),
        "@daily" | "@midnight" => Ok("0 0 * * *"),
        "@weekly" => Ok("0 0 * * 0"),
        "@monthly" => Ok("0 0 1 * *"),
        "@yearly" | "@annually" => Ok("0 0 1 1 *"),
        _ => Err(format!("Use {NICKNAMES}; you wrote {name}.")),
    }
}

/// croner's errors do not say where the fault is, so try each field among wildcards.
fn name_the_bad_field(fields: &[&str]) -> Option<String> {
    let skipped = FIELDS.len() - fields.len();
    fields.iter().enumerate().find_map(|(index, field)| {
        let mut alone = ["*"; FIELDS.len()];
        alone[skipped + index] = field;
        parser().parse(&alone.join(" ")).err()?;
        let (name, range) = FIELDS[skipped + index];
        let hint = if field.contains(['-', '/']) {
            " A range goes from low to high, and a step is 1 or more."
        } else {
            ""
        };
        Some(format!("{name} must be {range}; you wrote {field}.{hint}"))
    })
}

/// Returns the zone that cron text names itself, as `CRON_TZ=` does.
pub fn zone_in(cron: &str) -> Option<Tz> {
    cron_forms::read(cron).ok()?.zone
}
