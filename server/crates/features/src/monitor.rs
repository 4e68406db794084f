//! Says how Forge itself is doing: on the Settings page, as gauges, and by a heartbeat.

use crate::{
    alerts::Alerts, librechat::LibreChatMonitor, settings::Settings, today::whole_days,
    watchdog::Watchdog, workspace::WorkspaceMirror,
};
use boxed_macro::boxed;
use contract::{LibreChatHealth, Mode, RunStatus, Time, WorkspaceState};
use kernel::{Calendar, Kernel, Loop, NextPass, Result, SAFETY_POLL, Tasks};
use metrics::gauge;
use std::{sync::Arc, time::Duration};
use store::{Db, deliveries, summaries};

/// One thing that Forge depends on.
pub struct Dependency {
    pub name: &'static str,
    /// The settings that govern it.
    pub settings: &'static str,
    /// It is None if the dependency is not set up.
    pub state: Option<std::result::Result<String, String>>,
}

const HEARTBEAT_EVERY: Duration = Duration::from_secs(60);

pub struct Monitor {
    db: Db,
    tasks: Tasks,
    calendar: Arc<Calendar>,
    alerts: Arc<Alerts>,
    librechat: Arc<LibreChatMonitor>,
    workspace: Arc<WorkspaceMirror>,
    settings: Arc<Settings>,
    watchdog: Arc<Watchdog>,
}

#[boxed]
impl Monitor {
    pub fn new(
        kernel: &Kernel,
        alerts: &Arc<Alerts>,
        librechat: &Arc<LibreChatMonitor>,
        workspace: &Arc<WorkspaceMirror>,
        settings: &Arc<Settings>,
        watchdog: &Arc<Watchdog>,
    ) -> Arc<Self> {
        Arc::new(Self {
            db: kernel.db.clone(),
            tasks: kernel.tasks.clone(),
            calendar: kernel.calendar.clone(),
            alerts: alerts.clone(),
            librechat: librechat.clone(),
            workspace: workspace.clone(),
            settings: settings.clone(),
            watchdog: watchdog.clone(),
        })
    }

    pub fn start(self: &Arc<Self>, kernel: &Kernel) {
        if self.alerts.channels().heartbeat.is_some() {
            kernel.tasks.repeat(Loop::named("heartbeat"), self, Self::beat);
        }
    }

    /// Tells an outside monitor that Forge is at work. Silence is the alarm, so this keeps silent
    /// whenever the watchdog finds that work stands still.
    async fn beat(self: Arc<Self>) -> Result<NextPass> {
        let Some(url) = &self.alerts.channels().heartbeat else { return Ok(None) };
        if self.tasks.is_failing(Kernel::DISPATCHER)
            || !self.watchdog.allows_heartbeat().await
            || self.silent_since().await?.is_some()
        {
            return Ok(Some(SAFETY_POLL));
        }
        if let Err(failure) = clients::destinations::ping(url).await {
            tracing::warn!("{}", failure.about("FORGE_HEARTBEAT_URL"));
        }
        Ok(Some(HEARTBEAT_EVERY))
    }

    async fn silent_since(&self) -> Result<Option<Time>> {
        let conn = &mut *self.db.conn().await?;
        let now = store::now(conn).await?;
        let next_fire = summaries::coming_fires(conn, 1).await?.pop();
        Ok(crate::today::overdue(next_fire.map(|fire| fire.at), now))
    }

    /// Names the background loops whose latest pass failed, if there are any.
    fn background_work(&self) -> std::result::Result<String, String> {
        let statuses = self.tasks.statuses();
        let failing = statuses.iter().filter(|(_, status)| status.error.is_some());
        match Vec::from_iter(failing.map(|(name, _)| name.replace('_', " "))).join(", ") {
            none if none.is_empty() => Ok(format!("All {} loops work.", statuses.len())),
            names => Err(format!(
                "These loops fail, and Forge keeps trying them: {names}. The log has the cause."
            )),
        }
    }

    pub async fn dependencies(&self) -> Result<Vec<Dependency>> {
        let WorkspaceState { source, problem, .. } = self.workspace.state().await?;
        let workspace = source.map(|source| problem.map_or(Ok(format!("Reads {source}.")), Err));
        let conn = &mut *self.db.conn().await?;
        let (version, (undelivered, _)) =
            (store::server_version(conn).await?, deliveries::count(conn).await?);
        let connection = self.librechat.connection();
        let librechat = match connection.health {
            LibreChatHealth::NotConfigured => None,
            LibreChatHealth::Unchecked => Some(Ok("Signing in.".to_owned())),
            LibreChatHealth::Good => Some(Ok(format!(
                "Signed in, and sees {}.",
                contract::text::count(connection.agents.len() as u64, "agent")
            ))),
            LibreChatHealth::Bad(message) => Some(Err(message)),
        };
        let has_key =
            self.librechat.client().is_ok_and(|runtime| runtime.lacks(Mode::Sync).is_none());
        let alerts =
            self.alerts.channels().webhook.as_ref().map(|webhook| match self.alerts.last_error() {
                Some(error) => Err(format!("{error} Waiting to be sent: {undelivered}.")),
                None => Ok(format!("Set, in the {} format.", webhook.format)),
            });
        let set = || Ok("Set.".to_owned());
        let all = [
            ("Database", "FORGE_DB_URL", Some(Ok(format!("Postgres {version} answers.")))),
            ("Background work", "", Some(self.background_work())),
            ("LibreChat", "LIBRECHAT_URL, LIBRECHAT_EMAIL, LIBRECHAT_PASSWORD", librechat),
            ("Workspace", "FORGE_WORKSPACE", workspace),
            ("Synchronous runs", "LIBRECHAT_API_KEY", has_key.then(set)),
            ("Alerts", "FORGE_ALERT_URL", alerts),
            (
                "Heartbeat",
                "FORGE_HEARTBEAT_URL",
                self.alerts.channels().heartbeat.as_ref().map(|_| set()),
            ),
        ];
        Ok(all
            .into_iter()
            .map(|(name, settings, state)| Dependency { name, settings, state })
            .collect())
    }

    /// Apart from those of the background loops, these come from the database, so every process
    /// gives the same.
    pub async fn update_gauges(&self) -> Result<()> {
        for (task, status) in self.tasks.statuses() {
            let finished = status.last_pass.map_or(f64::NAN, |at| at.timestamp() as f64);
            gauge!("forge_task_last_pass_timestamp_seconds", "task" => task).set(finished);
        }
        let (status, silent_since) = (self.settings.status().await?, self.silent_since().await?);
        let conn = &mut *self.db.conn().await?;
        let counts = summaries::unfinished_counts(conn).await?;
        for status in [RunStatus::Queued, RunStatus::Running, RunStatus::Waiting] {
            let count = counts
                .iter()
                .find(|(counted, _)| *counted == status)
                .map_or(0, |(_, count)| *count);
            gauge!("forge_runs", "status" => <&str>::from(status)).set(count);
        }
        let now = store::now(conn).await?;
        let today =
            store::tallies::daily_costs(conn, &whole_days(&self.calendar, now, 1)).await?.pop();
        gauge!("forge_cost_today_usd").set(today.and_then(|today| today.usd).unwrap_or(f64::NAN));
        gauge!("forge_inbox_open").set(status.open_items);
        gauge!("forge_alerts_undelivered").set(deliveries::count(conn).await?.1);
        gauge!("forge_paused").set(u8::from(status.paused));
        gauge!("forge_fires_overdue").set(u8::from(silent_since.is_some()));
        gauge!("forge_runtime_up")
            .set(u8::from(self.librechat.connection().health == LibreChatHealth::Good));
        Ok(())
    }
}
