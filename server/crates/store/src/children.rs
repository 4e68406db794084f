//! Runs that agents start, and the runs that make tool calls.

use crate::{Conn, Result, queue::Capacity, unwrap_json};
use contract::{Reason, RunId, RunStatus, text};
use rules::{supervision::parts::HandedWork, teams};
use serde::Deserialize;
use serde_json::Value;
use sqlx::{query, query_scalar, types::Json};
use std::time::Duration;

/// The run that a conversation belongs to.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CallingRun {
    pub id: RunId,
    pub agent: String,
    pub status: RunStatus,
    pub abort_reason: Option<Reason>,
}

pub async fn calling_run(conn: &mut Conn, conversation: &str) -> Result<Option<CallingRun>> {
    let query = query_scalar!(
        r#"SELECT jsonb_build_object('id', r."id", 'agent', r."agent", 'status', r."status",
            'abortReason', r."abortReason") AS "run!: Json<CallingRun>"
        FROM "AgentJob" j JOIN "Run" r ON r."id" = j."runId"
        WHERE j."conversationId" = $1 ORDER BY j."startedAt" DESC LIMIT 1"#,
        conversation
    );
    Ok(query.fetch_optional(conn).await?.map(|run| run.0))
}

/// Holds off an abort, and any other start of a child. Returns false if the run may start none. It
/// also records that the run hands work on, and frees the money set aside for it, which its
/// children could otherwise wait for while it waits for them.
pub async fn lock_parent(tx: &mut Conn, id: &RunId) -> Result<bool> {
    let query = query_scalar!(
        r#"WITH parent AS (
            UPDATE "Run" SET "delegates" = true
            WHERE "id" = $1 AND "completedAt" IS NULL AND "abortReason" IS NULL RETURNING "id"
        ), job AS (
            UPDATE "AgentJob" SET "reservedUsd" = 0
            WHERE "runId" = (TABLE parent) AND "status" = 'running')
        SELECT "id" FROM parent"#,
        id.as_str()
    );
    Ok(query.fetch_optional(tx).await?.is_some())
}

/// Lists each call with which the run has handed work on, or has tried to. A plan is listed by its
/// steps, and also as a whole if it did not complete, since some of its steps may have no run.
pub async fn handed_work(conn: &mut Conn, parent: &RunId) -> Result<Vec<HandedWork>> {
    let query = query_scalar!(
        r#"SELECT jsonb_build_object('status', r."status", 'confirmed', r."confirmed",
            'endedAt', r."completedAt",
            'breach', CASE WHEN r."breach"->>'account' <> r."id" THEN r."breach" END,
            'parts', ARRAY(
                SELECT jsonb_build_object('agent', "agent", 'task', "name", 'status', "status",
                    'request', left("prompt", 8000), 'message', left("message", 8000),
                    'beganAt', "createdAt")
                FROM "Run" WHERE "id" = ANY(ARRAY(
                    SELECT "runId" FROM "Step" WHERE "planRunId" = r."id"
                    UNION ALL SELECT r."id" WHERE r."runtime" <> 'plan' OR r."reason" IS NOT NULL))
                ORDER BY "createdAt")) AS "work!: Json<HandedWork>"
        FROM "Run" r WHERE "parentId" = $1 AND "origin" = 'delegation' ORDER BY "createdAt""#,
        parent.as_str(),
    );
    let mut all = query.fetch_all(&mut *conn).await.map(unwrap_json)?;
    let query = sqlx::query!(
        r#"SELECT "arguments", "result", "createdAt" AS at FROM "AuditEntry"
        WHERE "runId" = $1 AND "action" = ANY($2) AND "outcome" IN ('failed', 'refused', 'denied')
        ORDER BY "createdAt" LIMIT 100"#,
        parent.as_str(),
        teams::HANDING_ON as _,
    );
    let refusal = query.map(|call| {
        let sent: Value =
            serde_json::from_str(&call.arguments.unwrap_or_default()).unwrap_or_default();
        let first_of = |keys: [&str; 2]| {
            text::storable(keys.iter().find_map(|key| sent[key].as_str()).unwrap_or_default())
        };
        let agent = text::headline(&first_of(["agent", "team"]), 200);
        let task = first_of(["task", "prompt"]);
        HandedWork::refused(agent, task, call.result.unwrap_or_default(), call.at)
    });
    all.extend(refusal.fetch_all(conn).await?);
    Ok(all)
}

/// Whether the operator has aborted one of these runs, or a run under one of them.
pub async fn has_operators_abort(conn: &mut Conn, runs: &[&str]) -> Result<bool> {
    let query = query_scalar!(
        r#"WITH RECURSIVE tree AS (
            SELECT "id", "reason" FROM "Run" WHERE "id" = ANY($1)
            UNION ALL SELECT below.* FROM tree, LATERAL (
                SELECT "id", "reason" FROM "Run" WHERE "parentId" = tree."id" OFFSET 0) AS below)
        SELECT EXISTS (SELECT FROM tree WHERE "reason" = 'operator') AS "has!""#,
        runs as _
    );
    query.fetch_one(conn).await
}

/// Counts the runs that agents have started under this one, at any depth. It locks the tree until
/// the transaction ends, or two parents in it could both take the last place.
pub async fn count_in_tree(tx: &mut Conn, top: &RunId) -> Result<u32> {
    let lock = query!("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", top.as_str());
    lock.execute(&mut *tx).await?;
    let query = query_scalar!(
        r#"SELECT count(*)::int AS "count!" FROM "runsFrom"(ARRAY[$1]) AS run
        WHERE (SELECT "depth" FROM "Run" WHERE "id" = run) > 0"#,
        top.as_str()
    );
    query.fetch_one(tx).await.map(i32::cast_unsigned)
}

pub async fn descends_from(conn: &mut Conn, run: &RunId, ancestor: &RunId) -> Result<bool> {
    let query = query_scalar!(
        r#"WITH RECURSIVE above (id) AS (
            SELECT "parentId" FROM "Run" WHERE "id" = $1 AND "origin" IN ('delegation', 'step')
            UNION SELECT r."parentId" FROM "Run" r JOIN above ON r."id" = above.id)
        SELECT EXISTS (SELECT FROM above WHERE id = $2) AS "descends!""#,
        run.as_str(),
        ancestor.as_str(),
    );
    query.fetch_one(conn).await
}

/// Finds a live parent that keeps a child from ever starting: parents hold every slot, or all that
/// an agent may have, or the child's lock. A parent is given `grace` from its last child's
/// creation.
pub async fn parent_in_the_way(
    conn: &mut Conn,
    capacities: &[Capacity],
    per_agent: Option<u32>,
    grace: Duration,
) -> Result<Option<RunId>> {
    let (runtimes, configured) = Capacity::columns(capacities);
    let query = query_scalar!(
        r#"WITH parents AS (
            SELECT r."id", r."agent", r."lock", r."runtime", max(child."createdAt") AS since
            FROM "Run" r
                JOIN "Run" child ON child."parentId" = r."id" AND child."completedAt" IS NULL
            WHERE r."status" = 'running' AND r."agent" <> '' GROUP BY r."id")
        SELECT to_jsonb(p."id") AS "id!: Json<RunId>" FROM parents p
        WHERE since < now() - $4::interval AND p."runtime" = ANY($1) AND EXISTS (
            SELECT FROM "QueuedRun" q
            WHERE q."parentId" IS NOT NULL AND q."delay" IS NULL
                AND NOT EXISTS (
                    SELECT FROM "Run" WHERE "parentId" = q."id" AND "completedAt" IS NULL)
                AND (q."lock" = p."lock"
                    OR (q."agent" = p."agent"
                        AND (SELECT count(*) FROM parents WHERE "agent" = q."agent") >= $3)
                    OR (q."runtime" = p."runtime"
                        AND (SELECT count(*) FROM parents WHERE "runtime" = p."runtime")
                            + (SELECT count(*) FROM "Stray" WHERE "runtime" = p."runtime")
                        >= (SELECT "slots" FROM "capacityOf"(
                            p."runtime", ($2::int[])[array_position($1::text[], p."runtime")])))))
        ORDER BY since, p."id" LIMIT 1"#,
        &runtimes as _,
        &configured,
        per_agent.map(i64::from),
        crate::interval(grace) as _,
    );
    Ok(query.fetch_optional(conn).await?.map(|id| id.0))
}
