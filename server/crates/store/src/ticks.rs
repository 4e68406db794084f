//! The runners' ticks. A tick needs no lease, since one transaction starts its work and ends it.

use crate::{Conn, Result, Rows, rows::RawRow, unwrap_json};
use contract::{Limits, ProjectId, RunId, Runner, ScheduleId};
use serde::Deserialize;
use sqlx::{query, query_scalar, types::Json};

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tick {
    pub id: RunId,
    pub name: String,
    pub runner: Runner,
    #[serde(flatten)]
    pub settings: RunnerSettings,
    pub schedule_id: Option<ScheduleId>,
    pub deliver: Vec<String>,
    /// If this is set, the tick looks at no other project.
    pub project_id: Option<ProjectId>,
}

/// The settings that a runner's schedule gives to the runs that the runner starts.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct RunnerSettings {
    pub limits: Limits,
    pub lock: Option<String>,
}

/// Reads the settings for work that no tick starts, but the operator or an approval.
pub async fn runner_settings(conn: &mut Conn, runner: Runner) -> Result<RunnerSettings> {
    let query = query_scalar!(
        r#"SELECT to_jsonb(s) AS "row!: Json<_>" FROM "scheduleOf"($1) s"#,
        <&str>::from(runner)
    );
    Ok(query.fetch_optional(conn).await?.unwrap_or_default().0)
}

/// Lists the queued ticks, oldest first.
pub async fn queued(conn: &mut Conn) -> Result<Vec<RunId>> {
    let query = query_scalar!(
        r#"SELECT to_jsonb("id") AS "id!: Json<RunId>" FROM "Run"
        WHERE "runner" IS NOT NULL AND "status" = 'queued' ORDER BY "listedAt", "id""#
    );
    query.fetch_all(conn).await.map(unwrap_json)
}

/// Reads one tick, if it is still queued.
pub async fn get_queued(conn: &mut Conn, id: &RunId) -> Result<Rows<Tick>> {
    let query = query_scalar!(
        r#"SELECT to_jsonb(r) AS "row!: RawRow" FROM "Run" r
        WHERE "id" = $1 AND "status" = 'queued'"#,
        id.as_str()
    );
    query.fetch_all(conn).await.map(Rows::new)
}

/// Locks a queued tick. Returns false if it was aborted, or if another process has done it.
pub async fn lock(tx: &mut Conn, id: &RunId) -> Result<bool> {
    let query = query!(
        r#"SELECT FROM "Run" WHERE "id" = $1 AND "status" = 'queued' FOR NO KEY UPDATE"#,
        id.as_str()
    );
    Ok(query.fetch_optional(tx).await?.is_some())
}

pub async fn is_scheduled(conn: &mut Conn, runner: Runner) -> Result<bool> {
    let query = query_scalar!(
        r#"SELECT EXISTS (
            SELECT FROM "ActiveSchedule" WHERE "runner" = $1) AS "exists!""#,
        <&str>::from(runner)
    );
    query.fetch_one(conn).await
}
