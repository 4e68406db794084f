//! What the Today page reads. Reviews are left out, since the reviewed runs speak for them, and so
//! are ticks that went well, since the runs that they started do.

use crate::{Conn, Result, runs, unwrap_json};
use contract::{Bar, ComingFire, Run, RunStatus, ScheduleId, Time};
use serde::Deserialize;
use sqlx::QueryBuilder;

/// An hour of a lane with more runs than this is drawn as one bar.
const BARS_PER_HOUR: i64 = 3;

pub async fn ended_counts(conn: &mut Conn, since: Time) -> Result<Vec<(RunStatus, u32)>> {
    let sql = r#"SELECT jsonb_build_array("status", count(*)) FROM "Run"
        WHERE "completedAt" >= $1 AND "origin" <> 'review'
            AND ("runner" IS NULL OR "status" IN ('failed', 'aborted')) GROUP BY "status""#;
    sqlx::query_scalar(sql).bind(since).fetch_all(conn).await.map(unwrap_json)
}

pub async fn unfinished_counts(conn: &mut Conn) -> Result<Vec<(RunStatus, u32)>> {
    let sql = r#"SELECT jsonb_build_array("status", count(*)) FROM "Run"
        WHERE "status" IN ('queued', 'running', 'waiting') AND "origin" <> 'review'
            AND ("runner" IS NULL OR "status" IN ('failed', 'aborted')) GROUP BY "status""#;
    sqlx::query_scalar(sql).fetch_all(conn).await.map(unwrap_json)
}

pub async fn unfinished(conn: &mut Conn, limit: u32) -> Result<Vec<Run>> {
    let mut query = QueryBuilder::new(runs::SELECT);
    query.push(
        r#"WHERE "status" IN ('queued', 'running', 'waiting') AND "origin" <> 'review'
            AND ("runner" IS NULL OR "status" IN ('failed', 'aborted'))
        ORDER BY "status" = 'queued', "listedAt", "id" LIMIT "#,
    );
    query.push_bind(i64::from(limit));
    runs::fetch(conn, query).await
}

/// The latest results, with each schedule's latest before any schedule's second. Skips are left
/// out. Otherwise a busy schedule would bury the rest.
pub async fn finished(conn: &mut Conn, since: Time, limit: u32) -> Result<Vec<Run>> {
    let mut query = QueryBuilder::new(runs::SELECT);
    query.push(
        r#"WHERE r."id" IN (SELECT "id" FROM "Run"
        WHERE "status" <> 'skipped' AND "origin" <> 'review'
            AND ("runner" IS NULL OR "status" IN ('failed', 'aborted')) AND "completedAt" >= "#,
    );
    query.push_bind(since).push(
        r#" ORDER BY row_number() OVER (PARTITION BY "scheduleId" ORDER BY "completedAt" DESC),
            "completedAt" DESC LIMIT "#,
    );
    query.push_bind(i64::from(limit)).push(r#") ORDER BY "completedAt" DESC, "id""#);
    runs::fetch(conn, query).await
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LaneRow {
    pub schedule_id: Option<ScheduleId>,
    pub name: Option<String>,
    pub cron: Option<String>,
    pub timezone: Option<String>,
    pub next_fire_at: Option<Time>,
    pub bars: Vec<Bar>,
}

/// Each schedule with a run since `from` or a fire before `until`, those with failures first.
pub async fn lanes(conn: &mut Conn, from: Time, until: Time, limit: u32) -> Result<Vec<LaneRow>> {
    let sql = r#"
        WITH shown AS (
            SELECT r."id", r."status", r."listedAt", r."startedAt", r."completedAt",
                coalesce(r."scheduleId", '') AS lane, date_trunc('hour', r."listedAt") AS hour,
                count(*) OVER (PARTITION BY r."scheduleId", date_trunc('hour', r."listedAt")) > $4 AS crowded
            FROM "Run" r
            WHERE r."origin" <> 'review' AND (r."runner" IS NULL OR r."reason" IS DISTINCT FROM 'no_work')
                AND (r."listedAt" >= $1 OR r."status" IN ('queued', 'running', 'waiting')
                OR (r."completedAt" >= $1 AND r."status" <> 'skipped'))
        ), bars AS (
            SELECT lane, count(*) AS count, count(*) FILTER (WHERE "status" = 'failed') AS failed,
                min("listedAt") AS "queuedAt", min("startedAt") AS "startedAt",
                CASE WHEN every("completedAt" IS NOT NULL) THEN max(
                    CASE WHEN "status" = 'skipped' THEN "listedAt" ELSE "completedAt" END) END AS "endedAt",
                (array_agg("id" ORDER BY rank))[1] AS run, (array_agg("status" ORDER BY rank))[1] AS status
            FROM shown, array_position(
                '{failed,waiting,aborted,running,queued,completed,skipped}'::text[], "status") AS rank
            GROUP BY lane, hour, CASE WHEN NOT crowded THEN "id" END
        ), lanes AS (
            SELECT lane FROM bars UNION SELECT "id" FROM "Schedule" WHERE "nextFireAt" <= $2
        )
        SELECT jsonb_build_object('scheduleId', s."id", 'name', s."name", 'cron', s."cron",
            'timezone', s."timezone", 'nextFireAt', s."nextFireAt",
            'bars', coalesce(jsonb_agg(bars ORDER BY "queuedAt") FILTER (WHERE bars.lane IS NOT NULL), '[]'))
        FROM lanes LEFT JOIN "Schedule" s ON s."id" = lanes.lane LEFT JOIN bars USING (lane)
        GROUP BY lanes.lane, s."id" ORDER BY sum(failed) DESC NULLS LAST, lanes.lane LIMIT $3"#;
    let query = sqlx::query_scalar(sql).bind(from).bind(until).bind(i64::from(limit));
    query.bind(BARS_PER_HOUR).fetch_all(conn).await.map(unwrap_json)
}

pub async fn coming_fires(conn: &mut Conn, limit: u32) -> Result<Vec<ComingFire>> {
    let sql = r#"SELECT jsonb_build_object('scheduleId', "id", 'name', "name", 'at', "nextFireAt")
        FROM "Schedule" WHERE "nextFireAt" IS NOT NULL ORDER BY "nextFireAt", "id" LIMIT $1"#;
    sqlx::query_scalar(sql).bind(i64::from(limit)).fetch_all(conn).await.map(unwrap_json)
}

pub async fn is_first_use(conn: &mut Conn) -> Result<bool> {
    let sql = r#"SELECT NOT EXISTS (SELECT FROM "Schedule" WHERE "deletedAt" IS NULL)
        AND NOT EXISTS (SELECT FROM "Run") AND NOT EXISTS (SELECT FROM "InboxItem" WHERE "kind" <> 'outage')"#;
    sqlx::query_scalar(sql).fetch_one(conn).await
}
