//! The zone that pages show times in, and whose days budgets follow.

use crate::{Engine, locked};
use chrono::{NaiveDate, NaiveTime, TimeDelta, Utc};
use chrono_tz::Tz;
use contract::{DisplayZone, Time};

impl Engine {
    pub fn zone(&self) -> Tz {
        locked(&self.chosen_zone).unwrap_or(self.server_zone)
    }

    pub fn display_zone(&self) -> DisplayZone {
        rules::zones::for_display(self.zone(), Utc::now())
    }

    pub fn zone_names(&self) -> Vec<String> {
        rules::zones::names().map(str::to_owned).collect()
    }

    pub fn start_of_day(&self, day: NaiveDate) -> Option<Time> {
        // Where the clocks skip midnight, the day begins an hour later.
        let start = |hour| {
            let local = day.and_time(NaiveTime::MIN + TimeDelta::hours(hour));
            local.and_local_timezone(self.zone()).earliest()
        };
        start(0).or_else(|| start(1)).map(|start| start.to_utc())
    }

    pub(crate) fn date(&self, at: Time) -> NaiveDate {
        at.with_timezone(&self.zone()).date_naive()
    }

    /// The start and date of each, ending with today.
    pub(crate) fn last_days(&self, now: Time, count: i64) -> Vec<(Time, NaiveDate)> {
        let days = (1 - count..=0).map(|back| self.date(now) + TimeDelta::days(back));
        days.filter_map(|day| Some((self.start_of_day(day)?, day))).collect()
    }
}
