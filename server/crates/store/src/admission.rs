//! Calls the database function `admission`, which decides whether a queued run may start.

use crate::{
    Conn, Result, Rows,
    queue::{Capacity, ClaimContext, ClaimedRun, read_locked},
    runs::RuntimeId,
    unwrap_json,
};
use contract::{Breach, RunId};
use serde::Deserialize;
use sqlx::{query_scalar, types::Json};
use std::collections::HashMap;

/// What keeps a queued run from starting.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Blocker {
    /// This process cannot use the run's runtime.
    NoRuntime,
    Paused,
    Outage {
        message: String,
    },
    AgentSync,
    Held,
    /// Its pre-check has not been made, or its prompt is not final yet.
    Preflight,
    Review,
    RetryDelay,
    /// It goes on once its children have ended.
    Children,
    Lane {
        ahead: u32,
    },
    Lock {
        lock: String,
    },
    AgentLimit {
        most: u32,
    },
    /// An earlier agent at the same work may still be live.
    Stray,
    /// A tool call of an earlier run of the same work may still be at work.
    ToolCall,
    /// What is left of a limit is set aside for work in flight.
    Spending,
    NoSlot {
        ahead: u32,
    },
}

pub struct Admitted {
    pub context: ClaimContext,
    pub runs: Rows<ClaimedRun>,
    pub answers: HashMap<String, Answer>,
}

/// What admission says of a run that nothing blocks.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
pub enum Answer {
    /// It may start, with this many dollars set aside for it.
    Starts(f64),
    OverLimit(Breach),
}

/// Locks the next `limit` runs that may start together. The caller holds the dispatch lock, which
/// is what makes the counts right across processes.
pub async fn lock_next(tx: &mut Conn, capacity: &Capacity, limit: u32) -> Result<Admitted> {
    let query = query_scalar!(
        r#"SELECT "admission"($1, $2, $3, NULL, $4) AS "all!: Json<HashMap<String, Answer>>""#,
        capacity.runtime.as_str(),
        capacity.configured.cast_signed(),
        Json(capacity.terms) as _,
        limit.cast_signed(),
    );
    let Json(answers) = query.fetch_one(&mut *tx).await?;
    let ids = Vec::from_iter(answers.keys().cloned());
    let (context, runs) = read_locked(tx, &ids, &crate::cuid()).await?;
    Ok(Admitted { context, runs, answers })
}

/// Lets a run that has waited for a person go on, unless another has taken its lock meanwhile. The
/// caller holds the dispatch lock.
pub async fn take_lock_back(tx: &mut Conn, id: &RunId) -> Result<bool> {
    let query = query_scalar!(
        r#"UPDATE "Run" r SET "status" = 'running' WHERE "id" = $1 AND NOT EXISTS (
            SELECT FROM "Run" WHERE "lock" = r."lock" AND "completedAt" IS NULL
                AND "status" = 'running' AND "id" <> $1)
        RETURNING "id""#,
        id.as_str(),
    );
    Ok(query.fetch_optional(tx).await?.is_some())
}

/// Returns the runtime of each of these runs that is queued, and its blocker if it has one. Each
/// is judged as if it were the next to start.
pub async fn blockers(
    conn: &mut Conn,
    ids: &[&RunId],
    capacities: &[Capacity],
) -> Result<Vec<(RunId, RuntimeId, Option<Blocker>)>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let (runtimes, configured) = Capacity::columns(capacities);
    let query = query_scalar!(
        r#"SELECT jsonb_build_array(q."id", q."runtime", CASE WHEN jsonb_typeof(answer) = 'string'
            THEN jsonb_build_object(
                'kind', "blockedBy",
                'lock', q."lock",
                'message', (SELECT "holdMessage" FROM "RuntimeState" WHERE "runtime" = q."runtime"),
                'most', (SELECT "value"->'maxConcurrentPerAgent' FROM "Setting"
                    WHERE "name" = 'preferences'),
                'ahead', CASE "blockedBy"
                    WHEN 'lane' THEN (
                        SELECT count(*) FROM "Run"
                        WHERE "lane" = q."lane" AND "status" IN ('queued', 'running', 'waiting')
                            AND ("status" <> 'queued'
                                OR ("listedAt", "id") < (q."listedAt", q."id")))
                    WHEN 'noSlot' THEN (
                        SELECT count(*) FROM "Run"
                        WHERE "status" = 'running' AND "runtime" = q."runtime") + (
                        SELECT count(*) FROM "QueuedRun"
                        WHERE "runtime" = q."runtime" AND "agent" <> '' AND "delay" IS NULL
                            AND ("parentId" IS NULL, "listedAt", "id")
                                < (q."parentId" IS NULL, q."listedAt", q."id"))
                END)
            END) AS "row!: Json<_>"
        FROM unnest($1::text[]) WITH ORDINALITY AS wanted,
            LATERAL (SELECT * FROM "QueuedRun" WHERE "id" = wanted.wanted OFFSET 0) AS q,
            array_position($2::text[], q."runtime") AS place,
            jsonb_each("admission"(q."runtime", ($3::int[])[place], $4::jsonb->(place - 1),
                ARRAY[q::"QueuedRun"], NULL)
            ) AS each (run, answer), LATERAL (SELECT answer->>0) AS named ("blockedBy")
        ORDER BY wanted.ordinality"#,
        Vec::from_iter(ids.iter().map(|id| id.as_str())) as _,
        &runtimes as _,
        &configured,
        Json(Vec::from_iter(capacities.iter().map(|it| it.terms))) as _,
    );
    query.fetch_all(conn).await.map(unwrap_json)
}
