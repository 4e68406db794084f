//! Writes the morning brief, and stores it for its destinations once a day.

use super::report::report;
use crate::{alerts::Alerts, inbox::Inbox};
use boxed_macro::boxed;
use chrono::TimeDelta;
use contract::{Brief, Time};
use kernel::{Calendar, Error, Kernel, Loop, NextPass, Result, settings::preferences};
use std::sync::Arc;
use store::{
    Db, destinations,
    locks::{self, Lock},
    notices::Notice,
    settings,
};

/// The setting that says up to when the last brief has told.
const SENT_AT: &str = "briefSentAt";

pub struct Briefs {
    db: Db,
    calendar: Arc<Calendar>,
    alerts: Arc<Alerts>,
    inbox: Arc<Inbox>,
}

#[boxed]
impl Briefs {
    pub fn new(kernel: &Kernel, alerts: &Arc<Alerts>, inbox: &Arc<Inbox>) -> Arc<Self> {
        Arc::new(Self {
            db: kernel.db.clone(),
            calendar: kernel.calendar.clone(),
            alerts: alerts.clone(),
            inbox: inbox.clone(),
        })
    }

    /// With no `since`, it covers the time since the last brief was sent.
    pub async fn get(&self, since: Option<&str>) -> Result<Brief> {
        let zone = self.calendar.zone();
        let since = match since {
            Some(written) => Some(
                rules::zones::parse_time(written, zone, chrono::NaiveTime::MIN)
                    .map_err(|why| Error::invalid("since", why))?,
            ),
            None => settings::get(&mut *self.db.conn().await?, SENT_AT).await?,
        };
        let report = report(&self.db, &self.inbox, since).await?;
        Ok(Brief { text: rules::brief::markdown(&report, zone), report })
    }

    pub fn start(self: &Arc<Self>, kernel: &Kernel) {
        let wake = kernel.bus.wake_on(|notice| *notice == Notice::Settings);
        kernel.tasks.repeat(Loop::named("brief").woken_by(wake), self, Self::pass);
    }

    /// A brief that fell due while no Forge was running is sent late, and covers all that time.
    async fn pass(self: Arc<Self>) -> Result<NextPass> {
        let mut conn = self.db.conn().await?;
        let readers = destinations::all(&mut conn).await?.into_iter().map(|it| it.destination);
        let Some(first_reader) = readers.filter(|it| it.brief).map(|it| it.created_at).min() else {
            return Ok(None);
        };
        let (preferences, now) = (preferences(&mut conn).await?, store::now(&mut conn).await?);
        let last: Option<Time> = settings::get(&mut conn, SENT_AT).await?;
        drop(conn);
        let at = rules::zones::time_of_day(&preferences.brief_at).map_err(Error::Internal)?;
        let Some((due, next)) = rules::brief::due_times(at, self.calendar.zone(), now) else {
            return Ok(None);
        };
        if last < Some(due) && first_reader < due + TimeDelta::minutes(1) {
            let Brief { text, report } = self.get(None).await?;
            let mut tx = self.db.begin().await?;
            locks::take(&mut tx, Lock::Brief).await?;
            // Another process may have sent it meanwhile.
            if settings::get(&mut tx, SENT_AT).await? == last {
                self.alerts.enqueue_brief(&mut tx, text).await?;
                settings::set(&mut tx, SENT_AT, &report.as_of).await?;
            }
            tx.commit().await?;
        }
        Ok((next - now).to_std().ok())
    }
}
