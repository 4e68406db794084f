//! The messages that each job on the model runtime has exchanged with its model.

use crate::{
    Conn, Result,
    jobs::{ConversationTurn, LiveJob},
    leases::{HeldLease, Lease},
    new_id, unwrap_json,
};
use rules::models::history::{History, HistoryEntry};
use sqlx::{query, query_scalar, types::Json};

/// The history is empty for a turn that never began, or whose transcript has expired.
pub async fn of_turn(conn: &mut Conn, turn: &ConversationTurn) -> Result<History> {
    let query = query_scalar!(
        r#"SELECT h."body" AS "body: Json<_>"
        FROM "AgentJob" j JOIN "HistoryEntry" h ON h."jobId" = j."id"
        WHERE j."conversationId" = $1 AND j."turnId" = $2 ORDER BY h."position""#,
        turn.conversation_id,
        turn.turn_id
    );
    query.fetch_all(conn).await.map(unwrap_json).map(History::of)
}

/// Reads the history of the run's latest earlier job that has one.
pub async fn of_previous_job(conn: &mut Conn, job: &LiveJob) -> Result<History> {
    let query = query_scalar!(
        r#"SELECT "body" AS "body: Json<_>" FROM "HistoryEntry" WHERE "jobId" = (
            SELECT "id" FROM "AgentJob" j WHERE "runId" = $1 AND "id" <> $2
                AND EXISTS (SELECT FROM "HistoryEntry" WHERE "jobId" = j."id")
            ORDER BY "position" DESC LIMIT 1)
        ORDER BY "position""#,
        job.run_id.as_str(),
        job.id.as_str()
    );
    query.fetch_all(conn).await.map(unwrap_json).map(History::of)
}

/// The caller has locked the run's lease.
pub async fn add(tx: &mut Conn, job: &LiveJob, position: u32, entry: &HistoryEntry) -> Result<()> {
    let query = query!(
        r#"INSERT INTO "HistoryEntry" ("id", "jobId", "position", "body") VALUES ($1, $2, $3, $4)"#,
        new_id("hst"),
        job.id.as_str(),
        position.cast_signed(),
        Json(entry) as _
    );
    query.execute(tx).await.map(drop)
}

/// Locks the run by itself. Returns None if the lease is lost.
pub async fn add_unless_aborted(
    conn: &mut Conn,
    (lease, job): (&Lease, &LiveJob),
    position: u32,
    entry: &HistoryEntry,
) -> Result<Option<HeldLease>> {
    let query = query_scalar!(
        r#"WITH held AS MATERIALIZED (
            SELECT "id", "leaseToken", "abortReason", coalesce("steers", '[]') AS "steers"
            FROM "Run" WHERE "id" = $5 AND "leaseToken" = $6 FOR NO KEY UPDATE
        ), added AS (
            INSERT INTO "HistoryEntry" ("id", "jobId", "position", "body")
            SELECT $1, $2, $3, $4 FROM held WHERE "abortReason" IS NULL)
        SELECT to_json(held) AS "held!: Json<_>" FROM held"#,
        new_id("hst"),
        job.id.as_str(),
        position.cast_signed(),
        Json(entry) as _,
        lease.run.as_str(),
        lease.token,
    );
    Ok(query.fetch_optional(conn).await?.map(|held| held.0))
}
