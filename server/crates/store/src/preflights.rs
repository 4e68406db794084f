//! The queued runs that wait for their preflight, and what earlier pre-checks have seen.

use crate::{Conn, Result, Rows, rows::RawRow};
use contract::{RunId, ScheduleId};
use rules::preflight::{Preflight, Seen};
use serde::Deserialize;
use sqlx::{query, query_scalar, types::Json};
use std::collections::BTreeMap;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DuePreflight {
    pub id: RunId,
    pub name: String,
    pub schedule_id: ScheduleId,
    pub preflight: Preflight,
}

/// Lists the runs whose turn has come, oldest first, except those in `under_way`.
pub async fn due(conn: &mut Conn, under_way: &[String], limit: u32) -> Result<Rows<DuePreflight>> {
    let query = query_scalar!(
        r#"SELECT jsonb_build_object(
            'id', "id", 'name', "name", 'scheduleId', "scheduleId", 'preflight', "preflight"
        ) AS "row!: RawRow"
        FROM "Run" r WHERE "preflight" IS NOT NULL AND "status" = 'queued' AND "id" <> ALL($1)
            AND NOT EXISTS (
                SELECT FROM "Run" ahead
                WHERE ahead."lane" = r."lane" AND ahead."status" IN ('queued', 'running', 'waiting')
                    AND (ahead."status" <> 'queued'
                        OR (ahead."listedAt", ahead."id") < (r."listedAt", r."id")))
        ORDER BY "listedAt" LIMIT $2"#,
        under_way,
        i64::from(limit)
    );
    query.fetch_all(conn).await.map(Rows::new)
}

/// Returns what the run has yet to check.
pub async fn get(conn: &mut Conn, run: &RunId) -> Result<Option<Preflight>> {
    let query = query_scalar!(
        r#"SELECT "preflight" AS "preflight: Json<Preflight>" FROM "Run" WHERE "id" = $1"#,
        run.as_str()
    );
    Ok(query.fetch_optional(conn).await?.flatten().map(|it| it.0))
}

/// Lets the run go on, and locks it. Returns false if it was aborted, or another process was first.
pub async fn clear(
    tx: &mut Conn,
    run: &RunId,
    prompt: Option<&str>,
    seen: Option<&Seen>,
) -> Result<bool> {
    // Naming "status" has the run announced, which wakes whatever starts it.
    let query = query!(
        r#"UPDATE "Run" SET "preflight" = NULL, "prompt" = coalesce($2, "prompt"),
            "seen" = coalesce($3, "seen"), "status" = 'queued', "updatedAt" = now()
        WHERE "id" = $1 AND "status" = 'queued' AND "preflight" IS NOT NULL"#,
        run.as_str(),
        prompt,
        seen.map(Json) as _
    );
    Ok(query.execute(tx).await?.rows_affected() == 1)
}

/// What the schedule's latest run that has completed, or that is still under way, was started for.
/// The flag says that it is under way.
pub async fn last_seen(conn: &mut Conn, schedule: &ScheduleId) -> Result<Option<(Seen, bool)>> {
    let query = query!(
        r#"SELECT "seen" AS "seen!: Json<Seen>", "completedAt" IS NULL AS "is_live!" FROM "Run"
        WHERE "scheduleId" = $1 AND "seen" IS NOT NULL
            AND ("status" = 'completed' OR "completedAt" IS NULL)
        ORDER BY "listedAt" DESC LIMIT 1"#,
        schedule.as_str()
    );
    Ok(query.fetch_optional(conn).await?.map(|row| (row.seen.0, row.is_live)))
}

/// Has the schedule's next pre-check pass, as its first did.
pub async fn forget_seen(tx: &mut Conn, schedule: &ScheduleId) -> Result<()> {
    let query = query!(
        r#"UPDATE "Run" SET "seen" = NULL WHERE "scheduleId" = $1 AND "seen" IS NOT NULL"#,
        schedule.as_str()
    );
    query.execute(tx).await.map(drop)
}

/// A retry has the same schedules behind it as the earlier run. It works on the same change too,
/// unless a later run has dealt with a newer one.
pub async fn inherit(tx: &mut Conn, retry: &RunId, earlier: &RunId) -> Result<()> {
    let query = query!(
        r#"UPDATE "Run" r SET "upstream" = e."upstream", "seen" = CASE WHEN NOT EXISTS (
            SELECT FROM "Run" WHERE "scheduleId" = e."scheduleId" AND "seen" IS NOT NULL
                AND "listedAt" > e."listedAt" AND ("status" = 'completed' OR "completedAt" IS NULL)
        ) THEN e."seen" END
        FROM "Run" e
        WHERE r."id" = $1 AND e."id" = $2 AND (e."seen" IS NOT NULL OR e."upstream" <> '{}')"#,
        retry.as_str(),
        earlier.as_str()
    );
    query.execute(tx).await.map(drop)
}

/// Returns the number of the workspace's latest change, and the paths that have changed after the
/// change `after`. Each path comes with whether all its changes are known to be the schedule's own.
pub async fn changed_paths(
    conn: &mut Conn,
    schedule: &ScheduleId,
    after: Option<i64>,
) -> Result<(i64, BTreeMap<String, bool>)> {
    let query = query!(
        r#"SELECT (SELECT coalesce(max("seq"), $2, 0) FROM "FileChange") AS "seq!",
            coalesce(jsonb_object_agg("path", is_own), '{}')
                AS "paths!: Json<BTreeMap<String, bool>>"
        FROM (
            SELECT "path", bool_and("writer" = 'run' AND EXISTS (
                SELECT FROM "Run" WHERE "id" = ANY(c."runIds") AND "chargedTo" = $1)) AS is_own
            FROM "FileChange" c WHERE "seq" > $2 GROUP BY "path") AS changed"#,
        schedule.as_str(),
        after
    );
    query.fetch_one(conn).await.map(|row| (row.seq, row.paths.0))
}
