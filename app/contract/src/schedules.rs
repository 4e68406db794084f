//! Schedules, and the preview of when they fire.

use crate::{
    After, Budget, Check, Limits, Mode, OnlyIf, RunId, RunStatus, Runner, ScheduleId, Time, Trigger,
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct Schedule {
    pub id: ScheduleId,
    #[serde(flatten)]
    pub spec: ScheduleSpec,
    /// Why Forge paused it, if Forge did.
    pub paused_reason: Option<String>,
    /// When a schedule that has paused itself for failures makes its next trial run.
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub trial_at: Option<Time>,
    /// How many trial runs it has made since it paused itself.
    #[serde(default)]
    pub trials: u32,
    /// It is null while the schedule is paused, and if it waits for an event or has had its one
    /// fire.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub next_fire_at: Option<Time>,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub created_at: Time,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub updated_at: Time,
}

/// The part of a schedule that the operator writes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct ScheduleSpec {
    pub name: String,
    /// Five fields, six with leading seconds, or a name such as `@daily`.
    pub cron: Option<String>,
    /// In place of `cron`: fire once, at this time.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub at: Option<Time>,
    /// In place of `cron`: fire at this interval, counted from when the schedule was created.
    pub every_seconds: Option<u32>,
    /// In place of `cron`: fire on each request to `/api/hooks/{id}`.
    #[serde(default)]
    pub webhook: bool,
    pub after: Option<After>,
    /// In place of `cron`: fire when a file of the workspace that matches one of these globs
    /// changes.
    #[serde(default)]
    pub on_change: Vec<String>,
    pub only_if: Option<OnlyIf>,
    /// A short text that its runs can read and rewrite. If it is left out, it stays as it is.
    pub notes: Option<String>,
    /// The names of the destinations that get each result.
    #[serde(default)]
    pub deliver: Vec<String>,
    /// An IANA name such as `Europe/Stockholm`. Only `cron` needs one.
    #[serde(default)]
    pub timezone: String,
    /// A runner to use in place of an agent and a prompt. The runs that it starts get this
    /// schedule's limits and lock.
    pub runner: Option<Runner>,
    /// A plan to run in place of an agent and a prompt. Its steps keep within this schedule's
    /// limits.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Object>))]
    pub plan: Option<serde_json::Value>,
    #[serde(default)]
    pub agent: String,
    /// The prompt may use `{{date}}`, `{{time}}`, `{{lastRunAt}}`, `{{lastOutput}}`, `{{notes}}`
    /// and `{{payload}}`.
    #[serde(default)]
    pub prompt: String,
    /// Runs that share a lock go one at a time.
    pub lock: Option<String>,
    #[serde(default)]
    pub limits: Limits,
    #[serde(default)]
    pub done_when: Vec<Check>,
    #[serde(default)]
    pub mode: Mode,
    #[serde(default)]
    pub budget: Budget,
    #[serde(default)]
    pub overlap: Overlap,
    #[serde(default)]
    pub missed: Missed,
    #[serde(default = "enabled_by_default")]
    pub enabled: bool,
}

/// A schedule as it has just been saved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct SavedSchedule {
    #[serde(flatten)]
    pub schedule: Schedule,
    /// The token of a new webhook, which only the request that made it is given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub webhook_token: Option<String>,
    /// Things that were accepted, but may be mistakes.
    pub warnings: Vec<String>,
}

/// What an import has done with one schedule of its file, or would do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct ImportedSchedule {
    pub id: ScheduleId,
    pub name: String,
    pub result: ImportResult,
    /// The fields that differ from the stored schedule.
    pub changes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub webhook_token: Option<String>,
    pub warnings: Vec<String>,
}

word_enum! {
    pub enum ImportResult { Created, Changed, Unchanged }
}

impl ScheduleSpec {
    /// The triggers that are set. A stored schedule has exactly one.
    pub fn triggers(&self) -> impl Iterator<Item = Trigger<'_>> {
        let each = [
            self.cron.as_deref().map(Trigger::Cron),
            self.at.map(Trigger::At),
            self.every_seconds.map(Trigger::Every),
            self.webhook.then_some(Trigger::Webhook),
            self.after.as_ref().map(Trigger::After),
            (!self.on_change.is_empty()).then_some(Trigger::OnChange(&self.on_change)),
        ];
        each.into_iter().flatten()
    }

    pub fn trigger(&self) -> Option<Trigger<'_>> {
        self.triggers().next()
    }

    pub fn starts_on_event(&self) -> bool {
        self.trigger().is_some_and(Trigger::is_event)
    }

    /// The title of the runner or plan that the schedule runs, or `None` if it runs an agent.
    pub fn built_in_title(&self) -> Option<&'static str> {
        self.runner.map(Runner::title).or(self.plan.as_ref().map(|_| "A plan"))
    }
}

fn enabled_by_default() -> bool {
    true
}

word_enum! {
    /// What a fire does while an earlier run of its schedule has not ended.
    #[derive(Default)]
    pub enum Overlap { #[default] Skip, Queue, Replace, Allow }
}

word_enum! {
    /// What becomes of fires that fell due while no Forge was running.
    #[derive(Default)]
    pub enum Missed { #[default] Latest, Skip, All }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    pub description: String,
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<String>))]
    pub fires: Vec<Time>,
    /// The same fires on the zone's own clock, with weekday and UTC offset.
    pub local_fires: Vec<String>,
    /// Things that may surprise: clock changes, both day fields set, many fires a day.
    pub warnings: Vec<String>,
    /// The interval that a cron step seems to mean, if the step does not keep it.
    pub every_seconds: Option<u32>,
}

/// A schedule as its row in a list shows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScheduleOverview {
    pub schedule: Schedule,
    pub description: String,
    pub agent_name: Option<String>,
    /// Why its agent cannot be run, if that is known.
    pub agent_problem: Option<String>,
    /// Its latest runs and any that have not ended, oldest first.
    pub history: Vec<RecentRun>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RecentRun {
    pub id: RunId,
    pub status: RunStatus,
    pub at: Time,
    pub seconds: Option<f64>,
    pub aborting: bool,
}
