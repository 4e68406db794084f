//! Schedules. Whoever makes a run from one holds its row lock, so overlap decisions cannot race.

use crate::{Conn, Cursor, Result, Rows, rows::RawRow, runs::RunSpec, trigrams, unwrap_json};
use contract::{RecentRun, Run, RunId, Schedule, ScheduleId, ScheduleSpec, Time};
use rules::fires::UnfinishedRuns;
use sqlx::{query, query_scalar, types::Json};
use std::{collections::HashMap, time::Duration};

/// Creates the schedule, or replaces what the operator wrote. Resuming a schedule clears its count
/// of failures and Forge's reason for pausing it. A schedule that was deleted comes back.
pub async fn save(
    conn: &mut Conn,
    (id, created_at): (&ScheduleId, Time),
    spec: &ScheduleSpec,
    next_fire_at: Option<Time>,
) -> Result<Schedule> {
    let query = query_scalar!(
        r#"INSERT INTO "Schedule" AS s (
            "id", "nextFireAt", "createdAt", "notes", "name", "cron", "timezone", "agent", "prompt",
            "limits", "doneWhen", "mode", "budget", "overlap", "missed", "enabled", "runner",
            "lock", "plan", "at", "everySeconds", "webhook", "after", "onChange", "onlyIf",
            "deliver")
        SELECT $1, $2, $4, coalesce("notes", ''), "name", "cron", "timezone", "agent", "prompt",
            "limits", "doneWhen", "mode", "budget", "overlap", "missed", "enabled", "runner",
            "lock", "plan", "at", "everySeconds", "webhook", "after", "onChange", "onlyIf",
            "deliver"
        FROM jsonb_populate_record(NULL::"Schedule", $3)
        ON CONFLICT ("id") DO UPDATE SET "nextFireAt" = $2, "createdAt" = $4, "updatedAt" = now(),
            "deletedAt" = NULL, "name" = excluded."name", "cron" = excluded."cron",
            "timezone" = excluded."timezone", "agent" = excluded."agent",
            "prompt" = excluded."prompt", "limits" = excluded."limits",
            "doneWhen" = excluded."doneWhen", "mode" = excluded."mode",
            "budget" = excluded."budget", "overlap" = excluded."overlap",
            "missed" = excluded."missed", "enabled" = excluded."enabled",
            "runner" = excluded."runner", "lock" = excluded."lock", "plan" = excluded."plan",
            "at" = excluded."at", "everySeconds" = excluded."everySeconds",
            "webhook" = excluded."webhook", "after" = excluded."after",
            "onChange" = excluded."onChange", "onlyIf" = excluded."onlyIf",
            "deliver" = excluded."deliver", "notes" = coalesce($3->>'notes', s."notes"),
            "sealedToken" = CASE WHEN excluded."webhook" THEN s."sealedToken" END,
            "textChangedAt" = CASE
                WHEN (s."prompt", s."plan") IS DISTINCT FROM (excluded."prompt", excluded."plan")
                THEN now() ELSE s."textChangedAt" END,
            "failureStreak" = CASE WHEN s."enabled" THEN s."failureStreak" ELSE 0 END,
            "pausedReason" = CASE WHEN NOT excluded."enabled" THEN s."pausedReason" END,
            "trialAt" = CASE WHEN NOT excluded."enabled" THEN s."trialAt" END
        RETURNING to_jsonb(s) AS "schedule!: Json<Schedule>""#,
        id.as_str(),
        next_fire_at,
        Json(spec) as _,
        created_at
    );
    Ok(query.fetch_one(conn).await?.0)
}

/// Whether the prompt or the plan of a run's schedule has been changed since the run was made.
pub async fn has_new_text(conn: &mut Conn, run: &contract::RunId) -> Result<bool> {
    let query = query_scalar!(
        r#"SELECT EXISTS (
            SELECT FROM "Run" r JOIN "Schedule" s ON s."id" = r."scheduleId"
            WHERE r."id" = $1 AND s."textChangedAt" > r."createdAt") AS "is_new!""#,
        run.as_str()
    );
    query.fetch_one(conn).await
}

/// It leaves `updatedAt` as it is, so that a run's notes do not clash with an edit of the rest.
pub async fn set_notes(tx: &mut Conn, id: &ScheduleId, notes: &str) -> Result<()> {
    let query = query!(r#"UPDATE "Schedule" SET "notes" = $2 WHERE "id" = $1"#, id.as_str(), notes);
    query.execute(tx).await.map(drop)
}

/// Finds the schedule of this run, or of the nearest run above it that has one.
pub async fn of_run(conn: &mut Conn, run: &RunId) -> Result<Option<Schedule>> {
    let query = query_scalar!(
        r#"WITH RECURSIVE line AS (
            SELECT "scheduleId", "parentId" FROM "Run" WHERE "id" = $1
            UNION ALL
            SELECT r."scheduleId", r."parentId" FROM line JOIN "Run" r ON r."id" = line."parentId"
            WHERE line."scheduleId" IS NULL)
        SELECT to_jsonb(s) AS "schedule!: Json<Schedule>"
        FROM line JOIN "Schedule" s ON s."id" = line."scheduleId" WHERE s."deletedAt" IS NULL"#,
        run.as_str()
    );
    Ok(query.fetch_optional(conn).await?.map(|row| row.0))
}

/// Finds the schedules of this name, in any letter case.
pub async fn named(conn: &mut Conn, name: &str) -> Result<Vec<ScheduleId>> {
    let query = query_scalar!(
        r#"SELECT to_jsonb("id") AS "id!: Json<ScheduleId>" FROM "Schedule"
        WHERE "deletedAt" IS NULL
            AND lower(replace("name", chr(160), ' ')) = lower(replace($1, chr(160), ' '))"#,
        name
    );
    query.fetch_all(conn).await.map(unwrap_json)
}

/// The row stays, so that the schedule's runs keep their history.
pub async fn delete(tx: &mut Conn, id: &ScheduleId) -> Result<()> {
    let query = query!(
        r#"UPDATE "Schedule" SET "deletedAt" = now(), "updatedAt" = now(), "nextFireAt" = NULL,
            "trialAt" = NULL, "pausedReason" = NULL
        WHERE "id" = $1"#,
        id.as_str()
    );
    query.execute(tx).await.map(drop)
}

pub async fn pause(tx: &mut Conn, id: &ScheduleId, reason: &str) -> Result<()> {
    let query = query!(
        r#"UPDATE "Schedule"
        SET "enabled" = false, "nextFireAt" = NULL, "pausedReason" = $2, "trialAt" = NULL,
            "updatedAt" = now()
        WHERE "id" = $1"#,
        id.as_str(),
        reason
    );
    query.execute(tx).await.map(drop)
}

/// Turns a schedule's own pause into the operator's. Returns None if it had not paused itself.
pub async fn keep_paused(tx: &mut Conn, id: &ScheduleId) -> Result<Option<Schedule>> {
    let query = query_scalar!(
        r#"UPDATE "Schedule" s SET "trialAt" = NULL, "pausedReason" = NULL, "updatedAt" = now()
        WHERE "id" = $1 AND "trialAt" IS NOT NULL RETURNING to_jsonb(s) AS "row!: Json<Schedule>""#,
        id.as_str()
    );
    Ok(query.fetch_optional(tx).await?.map(|row| row.0))
}

/// Sets when a paused schedule makes its next trial run, and how many it has made.
pub async fn set_trial(tx: &mut Conn, id: &ScheduleId, at: Option<Time>, made: u32) -> Result<()> {
    let query = query!(
        r#"UPDATE "Schedule" SET "trialAt" = $2, "trials" = $3 WHERE "id" = $1"#,
        id.as_str(),
        at,
        made.cast_signed()
    );
    query.execute(tx).await.map(drop)
}

pub async fn is_on_trial(conn: &mut Conn, id: &ScheduleId) -> Result<bool> {
    let query = query_scalar!(r#"SELECT "trialAt" FROM "Schedule" WHERE "id" = $1"#, id.as_str());
    Ok(query.fetch_optional(conn).await?.flatten().is_some())
}

pub async fn lock_due_trials(tx: &mut Conn, limit: u32) -> Result<Rows<Schedule>> {
    let query = query_scalar!(
        r#"SELECT to_jsonb(s) AS "schedule!: RawRow" FROM "Schedule" s WHERE "trialAt" <= now()
        ORDER BY "trialAt", "id" LIMIT $1 FOR NO KEY UPDATE SKIP LOCKED"#,
        i64::from(limit)
    );
    query.fetch_all(tx).await.map(Rows::new)
}

/// Returns the failures in a row, or None if the schedule is paused or deleted.
pub async fn add_to_failure_streak(tx: &mut Conn, id: &ScheduleId) -> Result<Option<u32>> {
    let query = query_scalar!(
        r#"UPDATE "Schedule" SET "failureStreak" = "failureStreak" + 1
        WHERE "id" = (SELECT "id" FROM "ActiveSchedule" WHERE "id" = $1) AND "enabled"
        RETURNING "failureStreak""#,
        id.as_str()
    );
    Ok(query.fetch_optional(tx).await?.map(i32::cast_unsigned))
}

pub async fn end_failure_streak(tx: &mut Conn, id: &ScheduleId) -> Result<()> {
    let query = query!(
        r#"UPDATE "Schedule" SET "failureStreak" = 0 WHERE "id" = $1 AND "failureStreak" > 0"#,
        id.as_str()
    );
    query.execute(tx).await.map(drop)
}

pub async fn get(conn: &mut Conn, id: &ScheduleId) -> Result<Option<Schedule>> {
    let query = query_scalar!(
        r#"SELECT to_jsonb(s) AS "schedule!: Json<Schedule>" FROM "Schedule" s
        WHERE "deletedAt" IS NULL AND "id" = $1"#,
        id.as_str()
    );
    Ok(query.fetch_optional(conn).await?.map(|row| row.0))
}

pub async fn lock(tx: &mut Conn, id: &ScheduleId) -> Result<Option<Schedule>> {
    let query = query_scalar!(
        r#"SELECT to_jsonb(s) AS "schedule!: Json<Schedule>" FROM "Schedule" s
        WHERE "deletedAt" IS NULL AND "id" = $1 FOR NO KEY UPDATE"#,
        id.as_str()
    );
    Ok(query.fetch_optional(tx).await?.map(|row| row.0))
}

/// Lists the oldest first.
pub async fn list(conn: &mut Conn, after: Option<&Cursor>, limit: u32) -> Result<Vec<Schedule>> {
    let query = query_scalar!(
        r#"SELECT to_jsonb(s) AS "schedule!: Json<Schedule>" FROM "Schedule" s
        WHERE "deletedAt" IS NULL
            AND ("createdAt", "id") > (coalesce($1::timestamptz, '-infinity'), coalesce($2, ''))
        ORDER BY "createdAt", "id" LIMIT $3"#,
        after.map(|cursor| cursor.at),
        after.map(|cursor| cursor.id.as_str()),
        i64::from(limit)
    );
    query.fetch_all(conn).await.map(unwrap_json)
}

/// The schedules that count as failing though they have no failure streak and Forge has not paused
/// them: those with one of these agents, and those with one of these ids.
pub struct FailingSchedules {
    pub agents: Vec<String>,
    pub schedules: Vec<String>,
}

/// Lists either the schedules that are failing or the others, from after the schedule `after`.
pub async fn list_by_name(
    conn: &mut Conn,
    (are_failing, failing): (bool, &FailingSchedules),
    text: Option<&str>,
    after: Option<&ScheduleId>,
    limit: u32,
) -> Result<Vec<Schedule>> {
    let candidates = trigrams::schedules(conn, text).await?;
    // It is planned with its values, so that an empty list drops out and leaves the condition of
    // the index of failing schedules.
    let query = query_scalar!(
        r#"SELECT to_jsonb(s) AS "schedule!: Json<Schedule>" FROM "Schedule" s
        WHERE "deletedAt" IS NULL
            AND $1 = ("failureStreak" > 0 OR "pausedReason" IS NOT NULL
                OR ($2::text[] <> '{}' AND "agent" = ANY($2))
                OR ($3::text[] <> '{}' AND "id" = ANY($3)))
            AND ($4::text[] IS NULL OR "id" = ANY($4))
            AND ($5::text IS NULL OR strpos(lower("name"), lower($5)) > 0)
            AND ($6::text IS NULL OR (lower("name"), "id") > (
                SELECT lower("name"), "id" FROM "Schedule" WHERE "id" = $6))
        ORDER BY lower("name"), "id" LIMIT $7"#,
        are_failing,
        &failing.agents,
        &failing.schedules,
        candidates.as_deref(),
        text,
        after.map(ScheduleId::as_str),
        i64::from(limit)
    );
    query.persistent(false).fetch_all(conn).await.map(unwrap_json)
}

/// Runners' schedules whose last tick with a result failed. They have no failure streak.
pub async fn failing_runners(conn: &mut Conn) -> Result<Vec<String>> {
    let query = query_scalar!(
        r#"SELECT "id" FROM "Schedule" s
        WHERE "runner" IS NOT NULL AND "deletedAt" IS NULL AND 'failed' = (
            SELECT "status" FROM "Run"
            WHERE "scheduleId" BETWEEN s."id" AND s."id" AND "status" IN ('completed', 'failed')
            ORDER BY "scheduleId" DESC, "listedAt" DESC LIMIT 1)"#
    );
    query.fetch_all(conn).await
}

/// The id and name of each schedule, in the order of the names.
pub async fn names(conn: &mut Conn, limit: u32) -> Result<Vec<(String, String)>> {
    let query = query!(
        r#"SELECT "id", "name" FROM "Schedule" WHERE "deletedAt" IS NULL
        ORDER BY lower("name"), "id" LIMIT $1"#,
        i64::from(limit)
    );
    query.map(|row| (row.id, row.name)).fetch_all(conn).await
}

/// Passes over the schedules that another process has locked.
pub async fn lock_due(tx: &mut Conn, limit: u32) -> Result<Rows<Schedule>> {
    let query = query_scalar!(
        r#"SELECT to_jsonb(s) AS "schedule!: RawRow" FROM "Schedule" s
        WHERE "deletedAt" IS NULL AND "nextFireAt" <= now()
        ORDER BY "nextFireAt", "id" LIMIT $1 FOR NO KEY UPDATE SKIP LOCKED"#,
        i64::from(limit)
    );
    query.fetch_all(tx).await.map(Rows::new)
}

/// A schedule with no next fire is paused, so that its row says that it will not run. One that
/// fires once stays enabled, so that a new time is all that it takes to fire again.
pub async fn set_next_fires(tx: &mut Conn, next_fires: &[(&str, Option<Time>)]) -> Result<()> {
    let (ids, times): (Vec<_>, Vec<_>) = next_fires.iter().copied().unzip();
    let query = query!(
        r#"UPDATE "Schedule" s SET "nextFireAt" = next.at, 
            "enabled" = next.at IS NOT NULL OR (s."at" IS NOT NULL AND s."enabled")
        FROM unnest($1::text[], $2::timestamptz[]) AS next (id, at) WHERE s."id" = next.id"#,
        ids as _,
        times as _
    );
    query.execute(tx).await.map(drop)
}

pub async fn until_next_fire(conn: &mut Conn) -> Result<Option<Duration>> {
    let query = query_scalar!(
        r#"SELECT extract(
            epoch FROM least(min("nextFireAt"), min("trialAt"),
                (SELECT min("notBefore") FROM "PendingFire")) - clock_timestamp())::float8
        FROM "Schedule""#
    );
    let seconds = query.fetch_one(conn).await?;
    Ok(seconds.map(|seconds| Duration::from_secs_f64(seconds.max(0.0))))
}

/// Sums up each schedule's unfinished runs. One that is being aborted counts, since its agent may
/// still be at work. A reply does not count.
pub async fn unfinished_runs(
    conn: &mut Conn,
    ids: &[&str],
) -> Result<HashMap<String, UnfinishedRuns>> {
    let query = query!(
        r#"SELECT "scheduleId" AS "id!", count(*)::int AS "count!", min("listedAt") AS "oldest",
            every("startedAt" IS NULL AND "dueAt" IS NOT NULL) AS "none_begun!"
        FROM "Run" WHERE "scheduleId" = ANY($1) AND "continues" IS NULL
            AND "status" IN ('queued', 'running', 'waiting')
        GROUP BY "scheduleId""#,
        ids as _
    );
    let query = query.map(|row| {
        let count = row.count.cast_unsigned();
        (row.id, UnfinishedRuns { count, oldest: row.oldest, none_begun: row.none_begun })
    });
    query.fetch_all(conn).await.map(HashMap::from_iter)
}

/// Reads a schedule that has been deleted.
pub async fn lock_deleted(tx: &mut Conn, id: &ScheduleId) -> Result<Option<Schedule>> {
    let query = query_scalar!(
        r#"SELECT to_jsonb(s) AS "schedule!: Json<Schedule>" FROM "Schedule" s
        WHERE "deletedAt" IS NOT NULL AND "id" = $1 FOR NO KEY UPDATE"#,
        id.as_str()
    );
    Ok(query.fetch_optional(tx).await?.map(|row| row.0))
}

/// Locks the schedule's runs that wait for their first start, apart from retries and replies.
pub async fn lock_unbegun(tx: &mut Conn, id: &ScheduleId) -> Result<Vec<Run>> {
    let query = query_scalar!(
        r#"SELECT to_jsonb(r) || '{"jobs": []}' AS "run!: Json<Run>" FROM "Run" r
        WHERE "scheduleId" = $1 AND "status" = 'queued' AND "startedAt" IS NULL
            AND "continues" IS NULL AND "followsId" IS NULL
        ORDER BY "id" COLLATE "C" FOR NO KEY UPDATE"#,
        id.as_str()
    );
    query.fetch_all(tx).await.map(unwrap_json)
}

/// Gives a locked run that has not begun the work of `new`. An agent's file decides the runtime and
/// the default lock, as it does for a new run. A pre-check that has passed is not made again.
pub async fn replace_work(tx: &mut Conn, run: &RunId, new: &RunSpec) -> Result<()> {
    // Naming "status" has the run announced, which wakes whatever starts it.
    let query = query!(
        r#"UPDATE "Run" r SET "name" = new."name", "agent" = "ownAgent", "prompt" = new."prompt",
            "limits" = new."limits", "doneWhen" = new."doneWhen", "mode" = new."mode",
            "deliver" = new."deliver", "runner" = new."runner", "fallbackFor" = NULL,
            "runtime" = coalesce(defined."spec"->>'runtime', new."runtime"),
            "lock" = coalesce(new."lock", defined."spec"->>'lock'),
            "preflight" = CASE WHEN r."seen" IS NULL THEN new."preflight"
                WHEN new."preflight"->'refill' <> 'null'
                THEN new."preflight" || '{"onlyIf": null}' END,
            "status" = 'queued', "updatedAt" = now()
        FROM jsonb_populate_record(NULL::"Run", $2) AS new
            CROSS JOIN LATERAL "agentKey"(new."agent") AS "ownAgent"
            LEFT JOIN LATERAL "agentCalled"("ownAgent") AS defined ON true
        WHERE r."id" = $1 RETURNING pg_notify('forge', 'preflights') IS NULL AS "notified""#,
        run.as_str(),
        Json(new) as _
    );
    query.fetch_optional(tx).await.map(drop)
}

/// Has the schedule's unfinished runs follow its present rule on overlap. A reply and a turn in a
/// thread keep their lanes, which others in their conversation share.
pub async fn set_lane(tx: &mut Conn, id: &ScheduleId, lane: Option<&str>) -> Result<()> {
    // Naming "status" has each run announced, which wakes whatever starts it.
    let query = query!(
        r#"UPDATE "Run" SET "lane" = $2, "status" = "status" WHERE "id" = ANY(ARRAY(
            SELECT "id" FROM "Run"
            WHERE "scheduleId" = $1 AND "status" IN ('queued', 'running', 'waiting')
                AND "continues" IS NULL AND "lane" IS DISTINCT FROM $2
                AND NOT EXISTS (SELECT FROM "Seat" WHERE "runId" = "Run"."id")
            ORDER BY "id" COLLATE "C" FOR NO KEY UPDATE))"#,
        id.as_str(),
        lane,
    );
    query.execute(tx).await.map(drop)
}

/// The schedule's last completed run, with none of its jobs. A reply does not count, and neither
/// does a tick from when the schedule had a runner, which has no start.
pub async fn last_completed(conn: &mut Conn, id: &ScheduleId) -> Result<Option<Run>> {
    let query = query_scalar!(
        r#"SELECT to_jsonb(r) || '{"jobs": [], "prompt": ""}' AS "run!: Json<Run>" FROM "Run" r
        WHERE "scheduleId" = $1 AND "status" = 'completed' AND "continues" IS NULL
            AND "startedAt" IS NOT NULL
        ORDER BY "listedAt" DESC LIMIT 1"#,
        id.as_str()
    );
    Ok(query.fetch_optional(conn).await?.map(|run| run.0))
}

/// The latest `count` runs of each schedule, and its first few that have not ended, oldest first.
/// The schedules come in the order of `ids`.
pub async fn histories(conn: &mut Conn, ids: &[&str], count: u32) -> Result<Vec<Vec<RecentRun>>> {
    // With `=` in place of BETWEEN, Postgres might read all runs by time and filter them.
    let query = query_scalar!(
        r#"WITH unfinished AS MATERIALIZED (
            SELECT "id", "scheduleId", row_number() OVER (
                PARTITION BY "scheduleId" ORDER BY "startedAt", "listedAt") AS place
            FROM "Run" WHERE "status" IN ('queued', 'running', 'waiting') AND "scheduleId" = ANY($1)
        )
        SELECT (SELECT coalesce(jsonb_agg(mark ORDER BY mark.at), '[]') FROM (
            SELECT "id", "status", "listedAt" AS at, "abortReason" IS NOT NULL AS aborting,
                extract(epoch FROM "completedAt" - "startedAt") AS seconds
            FROM (
                (SELECT "id", "status", "listedAt", "abortReason", "startedAt", "completedAt"
                FROM "ListedRun"
                WHERE "scheduleId" BETWEEN wanted.id AND wanted.id
                    AND "reason" IS DISTINCT FROM 'no_work'
                ORDER BY "scheduleId" DESC, "listedAt" DESC LIMIT $2)
                UNION SELECT "id", "status", "listedAt", "abortReason", "startedAt", "completedAt"
                FROM "Run" WHERE "id" = ANY(ARRAY(
                    SELECT "id" FROM unfinished WHERE "scheduleId" = wanted.id AND place <= 3))
            ) AS each) AS mark
        ) AS "history!: Json<Vec<RecentRun>>"
        FROM unnest($1::text[]) WITH ORDINALITY AS wanted (id, n) ORDER BY n"#,
        ids as _,
        i64::from(count)
    );
    query.fetch_all(conn).await.map(unwrap_json)
}

/// The agents and reviewers of the schedules that are not paused.
pub async fn agents_in_use(conn: &mut Conn) -> Result<Vec<String>> {
    let query = query_scalar!(
        r#"SELECT agent AS "agent!" FROM (
            SELECT DISTINCT "agent" FROM "ActiveSchedule"
            UNION SELECT jsonb_array_elements("doneWhen")->>'reviewer' FROM "ActiveSchedule"
            WHERE "doneWhen" <> '[]') AS used (agent)
        WHERE agent <> '' ORDER BY 1"#
    );
    query.fetch_all(conn).await
}
