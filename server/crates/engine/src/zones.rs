//! The zone that pages show times in.

use crate::Engine;
use chrono::{NaiveDate, NaiveTime, TimeDelta, Utc};
use contract::{DisplayZone, Time};

impl Engine {
    pub fn display_zone(&self) -> DisplayZone {
        rules::zones::for_display(self.zone, Utc::now())
    }

    pub fn zone_names(&self) -> Vec<String> {
        rules::zones::names().map(str::to_owned).collect()
    }

    pub fn start_of_day(&self, day: NaiveDate) -> Option<Time> {
        // Where the clocks skip midnight, the day begins an hour later.
        let start = |hour| {
            let local = day.and_time(NaiveTime::MIN + TimeDelta::hours(hour));
            local.and_local_timezone(self.zone).earliest()
        };
        start(0).or_else(|| start(1)).map(|start| start.to_utc())
    }
}
