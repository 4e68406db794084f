//! The turns of a thread.

use crate::{Conn, Result, unwrap_json};
use contract::{RunId, ThreadId, Turn};

const HELD: &str = "Its thread is paused. It starts when you make that active.";

/// Selects the run `d` as a delegation, with its output cut at `$chars`.
macro_rules! delegation {
    ($chars:literal) => {
        concat!(
            r#"jsonb_build_object('runId', d."id", 'agent', d."agent", 'name', d."name", 'status', d."status", 'message', d."message",
            'brief', left(coalesce((SELECT "taskPrompt" FROM "AgentJob" WHERE "runId" = d."id" ORDER BY "position" LIMIT 1), d."prompt"), 8000),
            'output', left(d."output", "#, $chars, "))"
        )
    };
}
pub(crate) use delegation;

/// Newest first. With `is_brief`, they come without what was delegated and said in them.
pub async fn list(
    conn: &mut Conn,
    thread: &ThreadId,
    before: Option<&RunId>,
    limit: u32,
    is_brief: bool,
) -> Result<Vec<Turn>> {
    let sql = concat!(
        r#"SELECT jsonb_build_object('runId', r."id", 'text', r."prompt", 'agent', r."agent", 'status', r."status",
            'reason', r."reason", 'message', r."message", 'output', r."output", 'createdAt', r."createdAt",
            'delegations', ARRAY(SELECT "#,
        delegation!("8000"),
        r#" FROM "runsFrom"(ARRAY[r."id"]) AS run, LATERAL (SELECT * FROM "Run" WHERE "id" = run OFFSET 0) AS d
                WHERE NOT $4 AND d."id" <> r."id" AND d."runtime" <> 'plan' ORDER BY d."createdAt", d."id"),
            'teamMessages', ARRAY(SELECT to_jsonb(m) FROM "TeamMessage" m WHERE NOT $4 AND "turnRunId" = r."id" ORDER BY "createdAt"))
        FROM "Seat" s JOIN "Run" r ON r."id" = s."runId"
        WHERE s."threadId" = $1 AND s."runId" = s."turnRunId"
            AND s."createdAt" < coalesce((SELECT "createdAt" FROM "Seat" WHERE "runId" = $2), 'infinity')
        ORDER BY s."createdAt" DESC LIMIT $3"#
    );
    let query = sqlx::query_scalar(sql).bind(thread.as_str()).bind(before.map(RunId::as_str));
    query.bind(i64::from(limit)).bind(is_brief).fetch_all(conn).await.map(unwrap_json)
}

/// The turns that have not ended, each with its lane.
pub async fn unfinished(
    conn: &mut Conn,
    thread: &ThreadId,
) -> Result<Vec<(RunId, Option<String>)>> {
    let sql = r#"SELECT jsonb_build_array(r."id", r."lane") FROM "Seat" s JOIN "Run" r ON r."id" = s."runId"
        WHERE s."threadId" = $1 AND s."runId" = s."turnRunId" AND r."completedAt" IS NULL"#;
    sqlx::query_scalar(sql).bind(thread.as_str()).fetch_all(conn).await.map(unwrap_json)
}

/// The runs of the thread, at any depth, whose agents are at work.
pub async fn live_runs(conn: &mut Conn, thread: &ThreadId) -> Result<Vec<RunId>> {
    let turns =
        Vec::from_iter(unfinished(conn, thread).await?.into_iter().map(|(id, _)| id.to_string()));
    let sql = r#"SELECT to_jsonb(run) FROM "runsFrom"($1) AS run
        WHERE (SELECT "leaseExpiresAt" IS NOT NULL FROM "Run" WHERE "id" = run)"#;
    sqlx::query_scalar(sql).bind(turns).fetch_all(conn).await.map(unwrap_json)
}

/// A lane goes by this time, and a transaction's own may be from before it had the thread's lock.
pub async fn put_last(tx: &mut Conn, turn: &RunId) -> Result<()> {
    let sql = r#"UPDATE "Run" SET "createdAt" = clock_timestamp() WHERE "id" = $1"#;
    sqlx::query(sql).bind(turn.as_str()).execute(tx).await.map(drop)
}

/// Makes later messages wait for a run that did not begin in a thread.
pub async fn give_lane(tx: &mut Conn, run: &RunId, thread: &ThreadId) -> Result<()> {
    let sql = r#"UPDATE "Run" SET "lane" = $2 WHERE "id" = $1 AND "lane" IS NULL"#;
    sqlx::query(sql).bind(run.as_str()).bind(thread.as_str()).execute(tx).await.map(drop)
}

/// Keeps the turns that have not begun from starting, or lets them start again. While they are held they
/// leave a schedule's lane, where they would hold up its fires.
pub async fn hold(tx: &mut Conn, thread: &ThreadId, is_held: bool) -> Result<()> {
    let sql = r#"
        WITH held AS (
            UPDATE "Run" SET "notBefore" = CASE WHEN $2 THEN '9999-01-01' ELSE now() END, "message" = CASE WHEN $2 THEN $3 END,
                "lane" = coalesce((SELECT live."lane" FROM "Seat" s JOIN "Run" live ON live."id" = s."runId"
                    WHERE NOT $2 AND s."threadId" = $1 AND s."runId" = s."turnRunId"
                        AND live."startedAt" IS NOT NULL AND live."completedAt" IS NULL LIMIT 1), $1)
            WHERE "status" = 'queued' AND "startedAt" IS NULL
                AND "id" = ANY(ARRAY(SELECT "runId" FROM "Seat" WHERE "threadId" = $1 AND "runId" = "turnRunId"))
            RETURNING "id")
        SELECT pg_notify('forge', 'queue') FROM held"#;
    sqlx::query(sql).bind(thread.as_str()).bind(is_held).bind(HELD).execute(tx).await.map(drop)
}

/// Once the turn that a schedule began has ended, the others must not hold up that schedule's fires.
pub async fn take_own_lane(tx: &mut Conn, thread: &ThreadId) -> Result<()> {
    let sql = r#"UPDATE "Run" SET "lane" = $1 WHERE "id" = ANY(ARRAY(
        SELECT r."id" FROM "Seat" s JOIN "Run" r ON r."id" = s."runId"
        WHERE s."threadId" = $1 AND r."origin" = 'message' AND r."completedAt" IS NULL AND r."lane" <> $1
        FOR NO KEY UPDATE OF r SKIP LOCKED))"#;
    sqlx::query(sql).bind(thread.as_str()).execute(tx).await.map(drop)
}
