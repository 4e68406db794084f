//! What happened since the operator last looked.

mod brief;
mod report;
mod tallies;
mod timeline;

pub use brief::Briefs;
pub use tallies::{Tallies, whole_days};

use crate::{
    agents::Agents, inbox::Inbox, librechat::LibreChatMonitor, model_servers::ModelServers,
};
use boxed_macro::boxed;
use chrono::TimeDelta;
use contract::{Budget, Run, Time, Today};
use kernel::{Calendar, Kernel, Result, Tasks, settings::preferences};
use report::{ROWS_PER_SECTION, report};
use std::sync::Arc;
use store::{Db, settings, summaries};

const SEEN_AT: &str = "seenAt";

const COMING_FIRES: u32 = 5;
/// A fire that is this overdue shows that no scheduler is at work.
const SILENT_AFTER: TimeDelta = TimeDelta::seconds(30);

pub struct TodaySummary {
    db: Db,
    tasks: Tasks,
    calendar: Arc<Calendar>,
    librechat: Arc<LibreChatMonitor>,
    agents: Arc<Agents>,
    model_servers: Arc<ModelServers>,
    inbox: Arc<Inbox>,
}

#[boxed]
impl TodaySummary {
    pub fn new(
        kernel: &Kernel,
        librechat: &Arc<LibreChatMonitor>,
        agents: &Arc<Agents>,
        model_servers: &Arc<ModelServers>,
        inbox: &Arc<Inbox>,
    ) -> Arc<Self> {
        Arc::new(Self {
            db: kernel.db.clone(),
            tasks: kernel.tasks.clone(),
            calendar: kernel.calendar.clone(),
            librechat: librechat.clone(),
            agents: agents.clone(),
            model_servers: model_servers.clone(),
            inbox: inbox.clone(),
        })
    }

    pub async fn get(&self) -> Result<Today> {
        let seen_at = settings::get(&mut *self.db.conn().await?, SEEN_AT).await?;
        // These two take nearly all of the time, so each gets a connection.
        let (report, (lanes, has_more_lanes)) =
            futures::try_join!(report(&self.db, &self.inbox, seen_at), timeline::lanes(&self.db))?;
        let conn = &mut *self.db.conn().await?;
        let now = report.as_of;
        let fault = self
            .tasks
            .is_failing(Kernel::DISPATCHER)
            .then(|| "Forge fails to start them: look in its log.".to_owned());
        let abridged = |runs: Vec<Run>| runs.into_iter().map(Run::abridged).collect();
        let up_next = summaries::coming_fires(conn, COMING_FIRES).await?;

        Ok(Today {
            report,
            in_review: store::projects::count_in_review(conn).await?,

            unfinished: abridged(summaries::unfinished_runs(conn, ROWS_PER_SECTION).await?),
            unfinished_count: summaries::unfinished_counts(conn)
                .await?
                .iter()
                .map(|(_, count)| count)
                .sum(),

            lanes,
            has_more_lanes,
            costs: store::tallies::daily_costs(
                conn,
                &whole_days(&self.calendar, now, tallies::COST_DAYS),
            )
            .await?,
            daily_budget: preferences(conn)
                .await?
                .budget
                .max_cost_usd_per_day
                .or(Budget::DEFAULT.max_cost_usd_per_day),
            silent_since: overdue(up_next.first().map(|fire| fire.at), now),
            up_next,
            connection: self.librechat.connection(),
            has_model_server: !self.model_servers.read_all(conn).await?.is_empty(),
            agent_count: self.agents.read_choices(conn).await?.len() as u32,
            hold: store::runtime_state::any_hold(conn).await?.or(fault),
            is_first_use: summaries::is_first_use(conn).await?,
        })
    }

    /// `as_of` is the time of the page that the operator read, so that whatever ended later stays
    /// unseen.
    pub async fn mark_seen(&self, as_of: Time) -> Result<()> {
        let mut conn = self.db.conn().await?;
        let seen_at = as_of.min(store::now(&mut conn).await?);
        Ok(settings::set(&mut conn, SEEN_AT, &seen_at).await?)
    }
}

/// Returns the time of the next fire if it is overdue.
pub fn overdue(next_fire_at: Option<Time>, now: Time) -> Option<Time> {
    next_fire_at.filter(|at| now - *at > SILENT_AFTER)
}
