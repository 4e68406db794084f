//! Events that wait to become fires. One transaction removes an event and stores its fire.

use crate::{Conn, Result, Rows, new_id, rows::RawRow};
use contract::{RunId, ScheduleId};
use serde::Deserialize;
use sqlx::{query, query_scalar};
use std::time::Duration;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PendingFire {
    pub id: String,
    pub schedule_id: ScheduleId,
    /// The run whose end is the event. With none, the event is a change to `paths`.
    pub run_id: Option<RunId>,
    pub paths: Vec<String>,
    pub may_be_own: bool,
    pub upstream: Vec<String>,
}

/// Changes that come within `gather` of the first join it in one event.
pub async fn add_paths(
    tx: &mut Conn,
    schedule: &ScheduleId,
    (paths, may_be_own): (&[&str], bool),
    upstream: &[&str],
    gather: Duration,
) -> Result<()> {
    let query = query!(
        r#"INSERT INTO "PendingFire" AS p
            ("id", "scheduleId", "paths", "mayBeOwn", "upstream", "notBefore")
        VALUES ($1, $2, $3, $4, $5, clock_timestamp() + $6::interval)
        ON CONFLICT ("scheduleId", "mayBeOwn") WHERE "runId" IS NULL DO UPDATE SET
            "paths" = ARRAY(SELECT DISTINCT unnest(p."paths" || $3)),
            "upstream" = ARRAY(SELECT DISTINCT unnest(p."upstream" || $5)), "updatedAt" = now()"#,
        new_id("pfr"),
        schedule.as_str(),
        paths as _,
        may_be_own,
        upstream as _,
        crate::interval(gather) as _
    );
    query.execute(tx).await.map(drop)
}

/// Removes the oldest event that is due, and locks its schedule. It passes over those that another
/// process has.
pub async fn take_due(tx: &mut Conn) -> Result<Rows<PendingFire>> {
    let query = query_scalar!(
        r#"DELETE FROM "PendingFire" taken WHERE "id" = (
            SELECT p."id" FROM "PendingFire" p JOIN "Schedule" s ON s."id" = p."scheduleId"
            WHERE p."notBefore" <= now() ORDER BY p."notBefore", p."id" LIMIT 1
            FOR NO KEY UPDATE SKIP LOCKED)
        RETURNING to_jsonb(taken) AS "row!: RawRow""#
    );
    query.fetch_all(tx).await.map(Rows::new)
}

/// Removes an event, and returns its schedule.
pub async fn remove(tx: &mut Conn, id: &str) -> Result<Option<String>> {
    let query =
        query_scalar!(r#"DELETE FROM "PendingFire" WHERE "id" = $1 RETURNING "scheduleId""#, id);
    query.fetch_optional(tx).await
}
