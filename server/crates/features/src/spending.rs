//! Says what has been spent, and on what.

use crate::librechat::LibreChatMonitor;
use boxed_macro::boxed;
use chrono::{Datelike, Days, Months, NaiveDate, NaiveTime, TimeDelta};
use contract::{SpendingGroup, SpendingReport, SpendingRow, Time};
use kernel::{Calendar, Error, Kernel, Result, settings::preferences};
use std::sync::Arc;
use store::{Db, spending};

pub struct Spending {
    db: Db,
    calendar: Arc<Calendar>,
    librechat: Arc<LibreChatMonitor>,
}

#[boxed]
impl Spending {
    pub fn new(kernel: &Kernel, librechat: &Arc<LibreChatMonitor>) -> Arc<Self> {
        Arc::new(Self {
            db: kernel.db.clone(),
            calendar: kernel.calendar.clone(),
            librechat: librechat.clone(),
        })
    }

    /// `from` and `to` are times or dates, and both dates are included. The default is the present
    /// month. Days come in order, and other groups with the most costly first.
    pub async fn report(
        &self,
        (from, to): (Option<&str>, Option<&str>),
        by: SpendingGroup,
    ) -> Result<SpendingReport> {
        let conn = &mut *self.db.conn().await?;
        let now = store::now(conn).await?;
        let (today, start_of) =
            (self.calendar.date(now), |day| self.calendar.start_of_day(day).unwrap_or(now));
        let first = today.with_day(1).unwrap_or(today);
        let month = (start_of(first), start_of(first + Months::new(1)));
        let last_moment = NaiveTime::MIN - TimeDelta::microseconds(1);
        let to = self
            .time("to", to, last_moment)?
            .unwrap_or(start_of(today + Days::new(1)) - TimeDelta::microseconds(1));
        let own_month = self.calendar.date(to.min(now)).with_day(1).unwrap_or(first);
        let from = self.time("from", from, NaiveTime::MIN)?.unwrap_or(start_of(own_month));
        if to < from {
            return Err(Error::invalid("to", "It must not be earlier than the start."));
        }
        let last_day = self.calendar.date(to).min(today + Days::new(1));
        let days = self
            .calendar
            .date(from)
            .iter_days()
            .take_while(|day| by == SpendingGroup::Day && *day <= last_day);
        let (days, starts): (Vec<_>, Vec<_>) =
            days.filter_map(|day| Some((day, self.calendar.start_of_day(day)?))).unzip();
        let span = (from, to + TimeDelta::microseconds(1));
        let mut items = spending::sums(conn, span, Some(by), &starts).await?;
        items.iter_mut().for_each(|row| self.name(row, by, &days));
        if by == SpendingGroup::Day {
            items.sort_by(|one, other| one.key.cmp(&other.key));
        }
        let budget = preferences(conn).await?.budget.max_cost_usd_per_month;
        let spent = store::ledger::booked_since(conn, month.0).await?;
        let total = spending::total(conn, span).await?;
        let assumed = match from == month.0 && to > now {
            true => total.assumed_usd,
            false => spending::total(conn, month).await?.assumed_usd,
        };
        let month = rules::spending::forecast((spent, assumed.min(spent)), month, now, budget);
        Ok(SpendingReport { items, next_cursor: None, total, from, to, month })
    }

    fn time(
        &self,
        field: &str,
        written: Option<&str>,
        on_a_date: NaiveTime,
    ) -> Result<Option<Time>> {
        let parse = |written| rules::zones::parse_time(written, self.calendar.zone(), on_a_date);
        written.map(parse).transpose().map_err(|why| Error::invalid(field, why))
    }

    fn name(&self, row: &mut SpendingRow, by: SpendingGroup, days: &[NaiveDate]) {
        let name = match (by, &row.key) {
            (SpendingGroup::Day, Some(number)) => {
                let day = number.parse::<usize>().ok().and_then(|it| days.get(it.checked_sub(1)?));
                row.key = day.map(NaiveDate::to_string);
                row.key.clone()
            }
            (SpendingGroup::Agent, Some(key)) => self.librechat.agent_name(key),
            (SpendingGroup::Model, None) => Some("Model not known".to_owned()),
            (_, None) => Some(format!("No {by}")),
            (_, Some(_)) => None,
        };
        if let Some(name) = name {
            row.name = name;
        }
    }
}
