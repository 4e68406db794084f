//! What the Today page reads. The view `TodayRun` says which runs it counts.

use crate::{Conn, Result, unwrap_json};
use contract::{Check, Outcome, OverdueTodo, Run, RunStatus, Time, UpcomingFire};
use sqlx::{query_scalar, types::Json};

/// Older runs than the latest this many make no entry of their own.
const RUNS_READ: i64 = 20_000;
/// The latest this many are enough, if every entry can be filled from another schedule among them.
const RUNS_READ_FIRST: i64 = 200;
const OUTPUT_CHARS: i32 = 2_000;

pub async fn unfinished_counts(conn: &mut Conn) -> Result<Vec<(RunStatus, u32)>> {
    let query = query_scalar!(
        r#"SELECT jsonb_build_array("status", count(*)) AS "count!: Json<(RunStatus, u32)>"
        FROM "TodayRun" WHERE "status" IN ('queued', 'running', 'waiting')
            AND "origin" NOT IN ('review', 'step') AND "runner" IS NULL
        GROUP BY "status""#
    );
    query.fetch_all(conn).await.map(unwrap_json)
}

/// The live runs come first and then the queued ones, each oldest first.
pub async fn unfinished_runs(conn: &mut Conn, limit: u32) -> Result<Vec<Run>> {
    let query = query_scalar!(
        r#"SELECT (SELECT "json" FROM "RunJson" WHERE "id" = r."id") AS "run!: Json<Run>"
        FROM "TodayRun" r WHERE "status" IN ('queued', 'running', 'waiting')
            AND "origin" NOT IN ('review', 'step') AND "runner" IS NULL
        ORDER BY "status" = 'queued', "listedAt", "id" LIMIT $1"#,
        i64::from(limit)
    );
    query.fetch_all(conn).await.map(unwrap_json)
}

/// Lists the runs that ended since then in one of these states, the latest first. A schedule's runs
/// that ended in the same way make one entry. Each schedule's latest entry is taken before any
/// schedule's second, so that a busy one does not bury the rest.
///
/// Each comes with its checks, and its `excerpt` is still the start of its output as it is stored.
pub async fn outcomes(
    conn: &mut Conn,
    since: Time,
    statuses: &[RunStatus],
    limit: u32,
) -> Result<Vec<(Outcome, Vec<Check>)>> {
    let statuses = Vec::from_iter(statuses.iter().map(<&str>::from));
    let schedules = query_scalar!(
        r#"SELECT count(DISTINCT coalesce("scheduleId", '')) AS "count!" FROM (
            SELECT "scheduleId" FROM "TodayRun"
            WHERE "isCounted" AND "completedAt" >= $1 AND "status" = ANY($2)
            ORDER BY "completedAt" DESC LIMIT $3) AS latest"#,
        since,
        &statuses as _,
        RUNS_READ_FIRST
    );
    let is_varied = schedules.persistent(false).fetch_one(&mut *conn).await? >= limit.into();
    // Where not all runs are read, an entry's runs are counted again from its schedule's own index.
    // Adding zero to a time keeps Postgres from using the index on that time.
    let query = query_scalar!(
        r#"WITH ended AS (
            SELECT * FROM "TodayRun"
            WHERE "isCounted" AND "completedAt" >= $1 AND "status" = ANY($2)
            ORDER BY "completedAt" DESC LIMIT $4
        ), alike AS (
            SELECT "scheduleId", (array_agg("id" ORDER BY "completedAt" DESC))[1] AS latest,
                max("completedAt") AS at, count(*)
            FROM ended
            GROUP BY "scheduleId", coalesce("scheduleId", "id"), "status", "reason",
                "confirmed" IS FALSE
        ), chosen AS (
            SELECT * FROM alike
            ORDER BY row_number() OVER (PARTITION BY "scheduleId" ORDER BY at DESC), at DESC
            LIMIT $3
        ), earliest AS (
            SELECT least($1 - interval '1 day',
                (SELECT min("listedAt" + '0') FROM "SkippedFire" WHERE "createdAt" >= $1),
                (SELECT min("listedAt" + '0') FROM "Run" WHERE "completedAt" >= $1
                    AND "completedAt" - "listedAt" > interval '1 hour' AND "status" <> 'skipped'))
        )
        SELECT jsonb_build_array(jsonb_build_object(
            'id', r."id", 'name', r."name", 'status', r."status", 'scheduleId', r."scheduleId",
            'unchecked', r."confirmed" IS FALSE, 'reason', r."reason", 'message', r."message",
            'excerpt', coalesce(left(r."output", $5), ''), 'endedAt', at,
            'count', greatest(count, (SELECT count(*) FROM (
                SELECT FROM "TodayRun" t
                WHERE (SELECT count(*) FROM ended) = $4 AND t."scheduleId" = r."scheduleId"
                    AND t."listedAt" >= (TABLE earliest) AND t."completedAt" + '0' >= $1
                    AND "isCounted" AND (t."status", t."reason", t."confirmed" IS FALSE)
                        IS NOT DISTINCT FROM (r."status", r."reason", r."confirmed" IS FALSE)
                LIMIT $6) AS own)),
            'changedFiles', coalesce((SELECT "files" FROM "ChangeCount" WHERE "runId" = r."id"), 0),
            'retry', "retryState"(r."id"),
            'childCount', (SELECT count(*) FROM "Run" WHERE "parentId" = r."id"),
            'failedChildCount',
                (SELECT count(*) FROM "Run" WHERE "parentId" = r."id" AND "status" = 'failed'),
            'children', ARRAY(
                SELECT jsonb_build_object(
                    'id', "id", 'name', "name", 'status', "status",
                    'unchecked', "confirmed" IS FALSE)
                FROM "Run" WHERE "parentId" = r."id" ORDER BY "createdAt" LIMIT $3)
        ), r."doneWhen") AS "row!: Json<_>"
        FROM chosen, LATERAL (SELECT * FROM "ListedRun" WHERE "id" = latest OFFSET 0) AS r
        ORDER BY at DESC, latest"#,
        since,
        statuses as _,
        i64::from(limit),
        if is_varied { RUNS_READ_FIRST } else { RUNS_READ },
        OUTPUT_CHARS,
        RUNS_READ
    );
    query.persistent(false).fetch_all(conn).await.map(unwrap_json)
}

/// Returns the todos that have been overdue the longest, and how many are overdue.
pub async fn overdue_todos(conn: &mut Conn, limit: u32) -> Result<(Vec<OverdueTodo>, u32)> {
    let query = query_scalar!(
        r#"WITH overdue AS (
            SELECT "id", "title", "dueAt" FROM "Todo"
            WHERE "dueAt" < now() AND "state" <> 'completed' AND "deletedAt" IS NULL)
        SELECT jsonb_build_array(
            ARRAY(SELECT to_jsonb(o) FROM overdue o ORDER BY "dueAt", "id" LIMIT $1),
            (SELECT count(*) FROM overdue)) AS "row!: Json<_>""#,
        i64::from(limit)
    );
    Ok(query.fetch_one(conn).await?.0)
}

pub async fn coming_fires(conn: &mut Conn, limit: u32) -> Result<Vec<UpcomingFire>> {
    let query = query_scalar!(
        r#"SELECT jsonb_build_object('scheduleId', "id", 'name', "name", 'at', "nextFireAt")
            AS "fire!: Json<UpcomingFire>"
        FROM "Schedule" WHERE "nextFireAt" IS NOT NULL ORDER BY "nextFireAt", "id" LIMIT $1"#,
        i64::from(limit)
    );
    query.fetch_all(conn).await.map(unwrap_json)
}

pub async fn is_first_use(conn: &mut Conn) -> Result<bool> {
    let query = query_scalar!(
        r#"SELECT NOT EXISTS (SELECT FROM "Schedule" WHERE "deletedAt" IS NULL)
            AND NOT EXISTS (SELECT FROM "ListedRun")
            AND NOT EXISTS (SELECT FROM "InboxItem" WHERE "kind" <> 'outage') AS "isFirstUse!""#
    );
    query.fetch_one(conn).await
}
