//! What happened since the operator last looked.

use crate::{Engine, Result, commons};
use chrono::TimeDelta;
use contract::{Run, Time, Today};
use store::{
    settings,
    summaries::{self, Section},
};

const SEEN_AT: &str = "seenAt";
const DEFAULT_SPAN: TimeDelta = TimeDelta::hours(24);
const RUNS_PER_SECTION: u32 = 20;
const COMING_FIRES: u32 = 5;
/// A fire that is this overdue shows that no scheduler is at work.
const SILENT_AFTER: TimeDelta = TimeDelta::seconds(30);

impl Engine {
    pub async fn today(&self) -> Result<Today> {
        let conn = &mut *self.db.conn().await?;
        let now = store::now(conn).await?;
        let since = settings::get(conn, SEEN_AT).await?.unwrap_or(now - DEFAULT_SPAN);
        let up_next = summaries::coming_fires(conn, COMING_FIRES).await?;
        let (needs_you, needs_you_count) = self.section(conn, Section::NeedsYou(since)).await?;
        let (unfinished, unfinished_count) = self.section(conn, Section::Unfinished).await?;
        Ok(Today {
            as_of: now,
            since,
            counts: summaries::ended_counts(conn, since).await?,
            needs_you,
            needs_you_count,
            unfinished,
            unfinished_count,
            finished: self.section(conn, Section::Finished(since)).await?.0,
            silent_since: up_next.first().map(|fire| fire.at).filter(|at| now - *at > SILENT_AFTER),
            up_next,
            connection: self.connection(),
            hold: commons::hold(conn, now).await?.map(|hold| hold.message),
            is_first_use: summaries::is_first_use(conn).await?,
        })
    }

    /// `as_of` is the time of the page that the operator read: what ended later stays unseen.
    pub async fn mark_seen(&self, as_of: Time) -> Result<()> {
        let mut conn = self.db.conn().await?;
        let seen_at = as_of.min(store::now(&mut conn).await?);
        Ok(settings::set(&mut conn, SEEN_AT, &seen_at).await?)
    }

    async fn section(&self, conn: &mut store::Conn, section: Section) -> Result<(Vec<Run>, u32)> {
        let (runs, count) = summaries::section(conn, section, RUNS_PER_SECTION).await?;
        Ok((runs.into_iter().map(Run::abridged).collect(), count))
    }
}
