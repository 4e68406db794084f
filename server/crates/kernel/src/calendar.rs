//! The zone whose days budgets follow, and the one that pages show times in.

use crate::{Bus, Loop, NextPass, Result, Tasks, settings};
use boxed_macro::boxed;
use chrono::{Datelike, NaiveDate, NaiveTime, Utc};
use chrono_tz::Tz;
use contract::{Budget, Preferences, Time};
use parking_lot::Mutex;
use rules::supervision::Billing;
use std::sync::Arc;
use store::{Db, ledger::SpendingTerms, notices::Notice};

/// Pages need the zone without waiting, so each process keeps a copy of it.
pub struct Calendar {
    db: Db,
    server_zone: Tz,
    chosen_zone: Mutex<Option<Tz>>,
}

#[boxed]
impl Calendar {
    pub(crate) async fn load(db: Db, server_zone: Tz) -> Result<Self> {
        let calendar = Self { db, server_zone, chosen_zone: Mutex::default() };
        calendar.reload().await?;
        Ok(calendar)
    }

    pub(crate) fn start(self: &Arc<Self>, tasks: &Tasks, bus: &Bus) {
        let wake = bus.wake_on(|notice| *notice == Notice::Settings);
        let how = Loop::named("display_zone").woken_by(wake);
        tasks.repeat(how, self, |calendar| async move { calendar.reload().await });
    }

    async fn reload(&self) -> Result<NextPass> {
        self.adopt(&settings::preferences(&mut *self.db.conn().await?).await?);
        Ok(None)
    }

    /// Takes up a change at once, without waiting for its notification.
    pub fn adopt(&self, preferences: &Preferences) {
        let chosen = preferences.display_zone.as_ref().and_then(|name| name.parse().ok());
        *self.chosen_zone.lock() = chosen;
    }

    /// The database's clock, which every process shares.
    pub async fn now(&self) -> Result<Time> {
        Ok(store::now(&mut *self.db.conn().await?).await?)
    }

    pub fn zone(&self) -> Tz {
        self.chosen_zone.lock().unwrap_or(self.server_zone)
    }

    /// The zone that a page shows times in. It is the browser's, unless Settings names one.
    pub fn zone_for(&self, browser: Option<&str>) -> Tz {
        let browser = browser.and_then(|name| rules::zones::parse(name).ok());
        self.chosen_zone.lock().or(browser).unwrap_or(self.server_zone)
    }

    pub fn zone_names(&self) -> Vec<String> {
        rules::zones::names().map(str::to_owned).collect()
    }

    pub fn date(&self, at: Time) -> NaiveDate {
        at.with_timezone(&self.zone()).date_naive()
    }

    /// When the present day and month began, with the other things that the ledger must be told.
    pub(crate) fn terms(&self, billing: Billing) -> SpendingTerms {
        let now = Utc::now();
        let today = self.date(now);
        let start_of =
            |day: Option<NaiveDate>| day.and_then(|day| self.start_of_day(day)).unwrap_or(now);
        SpendingTerms {
            billing,
            day_start: start_of(Some(today)),
            month_start: start_of(today.with_day(1)),
            default_budget: Budget::DEFAULT,
            assumed_usd: rules::cost::ASSUMED_USD,
        }
    }

    pub fn start_of_day(&self, day: NaiveDate) -> Option<Time> {
        rules::zones::on_the_clock(day.and_time(NaiveTime::MIN), self.zone())
    }
}
