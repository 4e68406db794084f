//! A live run belongs to whoever holds its lease. Every write to it checks the token, so a
//! process that was frozen and replaced changes nothing when it wakes.

use crate::{Conn, Result, unwrap_json};
use contract::{Reason, RunId, RunStatus};
use rules::supervision::{Next, Spent};
use serde::Deserialize;
use sqlx::types::Json;
use std::time::Duration;

pub const LEASE: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
pub struct Lease {
    #[serde(rename = "id")]
    pub run: RunId,
    #[serde(rename = "leaseToken")]
    pub token: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Held {
    #[serde(flatten)]
    pub lease: Lease,
    pub abort_reason: Option<Reason>,
}

fn columns(leases: &[Lease]) -> (Vec<&str>, Vec<&str>) {
    leases.iter().map(|lease| (lease.run.as_str(), lease.token.as_str())).unzip()
}

/// Extends the leases, and returns those that are still held.
pub async fn renew(conn: &mut Conn, leases: &[Lease]) -> Result<Vec<Held>> {
    let sql = r#"
        UPDATE "Run" SET "leaseExpiresAt" = clock_timestamp() + $3
        WHERE ("id", "leaseToken") IN (SELECT * FROM unnest($1::text[], $2::text[]))
        RETURNING jsonb_build_object(
            'id', "id", 'leaseToken', "leaseToken", 'abortReason', "abortReason")"#;
    let (runs, tokens) = columns(leases);
    let query = sqlx::query_scalar(sql).bind(runs).bind(tokens).bind(LEASE);
    query.fetch_all(conn).await.map(unwrap_json)
}

/// Lets any process take the run over at once.
pub async fn release(conn: &mut Conn, lease: &Lease) -> Result<()> {
    let sql = r#"
        WITH released AS (
            UPDATE "Run" SET "leaseToken" = NULL, "leaseExpiresAt" = now()
            WHERE "id" = $1 AND "leaseToken" = $2 RETURNING "id")
        SELECT pg_notify('forge', 'queue') FROM released"#;
    sqlx::query(sql).bind(lease.run.as_str()).bind(&lease.token).execute(conn).await.map(drop)
}

/// Locks the run until the transaction ends. None if the lease is lost.
pub async fn lock(tx: &mut Conn, lease: &Lease) -> Result<Option<Held>> {
    let sql = r#"
        SELECT jsonb_build_object('id', "id", 'leaseToken', "leaseToken", 'abortReason', "abortReason")
        FROM "Run" WHERE "id" = $1 AND "leaseToken" = $2 FOR NO KEY UPDATE"#;
    let query = sqlx::query_scalar(sql).bind(lease.run.as_str()).bind(&lease.token);
    Ok(query.fetch_optional(tx).await?.map(|held: Json<Held>| held.0))
}

/// `waiting_for` is the message of a run that waits for a person, or None once it goes on.
pub async fn set_waiting(tx: &mut Conn, held: &Held, waiting_for: Option<&str>) -> Result<()> {
    let status = if waiting_for.is_some() { RunStatus::Waiting } else { RunStatus::Running };
    let sql =
        r#"UPDATE "Run" SET "status" = $2, "message" = $3, "updatedAt" = now() WHERE "id" = $1"#;
    let query = sqlx::query(sql).bind(held.lease.run.as_str()).bind(<&str>::from(status));
    query.bind(waiting_for).execute(tx).await.map(drop)
}

/// Ends the run or puts it back in the queue, and gives up any lease. The caller has locked it.
pub async fn finish(tx: &mut Conn, run: &RunId, next: &Next, spent: Spent) -> Result<()> {
    macro_rules! finishing {
        ($columns:literal) => {
            sqlx::query(concat!(
                r#"UPDATE "Run" r SET "leaseToken" = NULL, "leaseExpiresAt" = NULL, "spent" = $2,
                    "startedAt" = (SELECT min("startedAt") FROM "AgentJob" WHERE "runId" = r."id"),
                    "updatedAt" = now(), "message" = $3, "#,
                $columns,
                r#" WHERE "id" = $1"#
            ))
            .bind(run.as_str())
            .bind(Json(spent))
        };
    }
    let query = match next {
        Next::End(end) => finishing!(
            r#""status" = $4, "reason" = $5, "output" = $6, "confirmed" = $7, "completedAt" = now(),
            "overBudget" = $8, "review" = NULL"#
        )
        .bind(&end.message)
        .bind(<&str>::from(end.status))
        .bind(end.reason.map(<&str>::from))
        .bind(&end.output)
        .bind(end.confirmed)
        .bind(end.over_budget),
        Next::Review(review) => finishing!(r#""status" = 'queued', "review" = $4"#)
            .bind("Its reply is with the reviewer.")
            .bind(Json(review)),
        Next::Requeue { not_before, message, hand_off } => finishing!(
            r#""status" = 'queued', "notBefore" = $4, "handOff" = coalesce($5, "handOff"), "review" = NULL"#
        )
        .bind(message)
        .bind(not_before)
        .bind(hand_off),
    };
    query.execute(tx).await.map(drop)
}
