//! Keeps the tallies that Today and Spending read close to the present. Falling behind only makes
//! those pages slower.

use chrono::{Days, TimeDelta};
use contract::Time;
use kernel::{Calendar, Kernel, Loop, NextPass, Result};
use std::{sync::Arc, time::Duration};
use store::{
    Db,
    tallies::{self, Day},
};

pub const COST_DAYS: i64 = 30;
const EVERY: Duration = Duration::from_secs(60);

pub struct Tallies {
    db: Db,
    calendar: Arc<Calendar>,
}

impl Tallies {
    pub fn new(kernel: &Kernel) -> Arc<Self> {
        Arc::new(Self { db: kernel.db.clone(), calendar: kernel.calendar.clone() })
    }

    pub fn start(self: &Arc<Self>, kernel: &Kernel) {
        kernel.tasks.repeat(Loop::named("tallies"), self, Self::pass);
    }

    async fn pass(self: Arc<Self>) -> Result<NextPass> {
        let mut tx = self.db.begin_slow().await?;
        let settled = tallies::settled_until(&mut tx).await?;
        tallies::tally_days(&mut tx, &whole_days(&self.calendar, settled, COST_DAYS), settled)
            .await?;
        tallies::tally_hours(&mut tx, settled).await?;
        let may_be_behind = store::spending::tally(&mut tx, settled).await?;
        tx.commit().await?;
        Ok(Some(if may_be_behind { Duration::ZERO } else { EVERY }))
    }
}

/// Returns the last `count` days, ending with that of `now`.
pub fn whole_days(calendar: &Calendar, now: Time, count: i64) -> Vec<Day> {
    let day = |back| {
        let date = calendar.date(now) + TimeDelta::days(back);
        // A zone that crosses the date line leaves out a day.
        let ends_at = (1..=2).find_map(|ahead| calendar.start_of_day(date + Days::new(ahead)))?;
        Some(Day { date, starts_at: calendar.start_of_day(date)?, ends_at })
    };
    (1 - count..=0).filter_map(day).collect()
}
