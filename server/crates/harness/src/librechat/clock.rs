//! The simulator's time, which a test can freeze and skip.

use std::ops::Add;
use std::time::{Duration, Instant};

use chrono::{DateTime, SecondsFormat, Utc};
use serde::Serialize;

pub struct Clock {
    /// The time of the start, plus everything skipped.
    base: Time,
    /// `None` when frozen.
    running_since: Option<Instant>,
}

impl Clock {
    pub fn new(frozen: bool) -> Self {
        let base = Time(Utc::now().timestamp_millis().unsigned_abs());
        Self { base, running_since: (!frozen).then(Instant::now) }
    }

    pub fn now(&self) -> Time {
        self.base + self.running_since.map_or(Duration::ZERO, |start| start.elapsed())
    }

    pub fn skip(&mut self, duration: Duration) {
        self.base = self.base + duration;
    }

    /// How long to sleep until `time`, or `None` if sleeping would not get there.
    pub fn sleep_needed(&self, time: Time) -> Option<Duration> {
        self.running_since.map(|_| time.since(self.now()))
    }
}

/// Milliseconds since 1970, which is also its JSON form.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Time(u64);

impl Time {
    pub fn since(self, earlier: Time) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }

    pub fn seconds(self) -> u64 {
        self.0 / 1000
    }

    pub fn iso(self) -> String {
        self.date_time().to_rfc3339_opts(SecondsFormat::Millis, true)
    }

    pub fn http_date(self) -> String {
        self.date_time().format("%a, %d %b %Y %H:%M:%S GMT").to_string()
    }

    fn date_time(self) -> DateTime<Utc> {
        let millis = i64::try_from(self.0).ok();
        millis.and_then(DateTime::from_timestamp_millis).unwrap_or(DateTime::<Utc>::MAX_UTC)
    }
}

impl Add<Duration> for Time {
    type Output = Time;

    /// Saturates, so that a script can pause for `Duration::MAX`.
    fn add(self, duration: Duration) -> Time {
        Time(self.0.saturating_add(duration.as_millis().try_into().unwrap_or(u64::MAX)))
    }
}
