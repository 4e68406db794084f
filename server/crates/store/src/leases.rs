//! A live run belongs to whoever holds its lease. Every write to it checks the token, so a process
//! that was frozen and replaced changes nothing when it wakes.

use crate::{Conn, Result, unwrap_json};
use contract::{JobId, Reason, RunId, WaitingFor};
use rules::{outages::OngoingOutage, steering::Steer};
use serde::Deserialize;

use sqlx::{query, query_scalar, types::Json};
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
pub struct HeldLease {
    #[serde(flatten)]
    pub lease: Lease,
    pub abort_reason: Option<Reason>,
    /// What the operator has answered to the question that the run waits on.
    pub answer: Option<String>,
    /// It has started other runs, or has tried to.
    #[serde(default)]
    pub delegates: bool,
    /// A renewal does not read the messages themselves, but only whether there is a new one.
    #[serde(default)]
    pub steers: Vec<Steer>,
    #[serde(default)]
    pub has_new_steer: bool,
}

fn columns(leases: &[Lease]) -> (Vec<&str>, Vec<&str>) {
    leases.iter().map(|lease| (lease.run.as_str(), lease.token.as_str())).unzip()
}

/// Returns the leases that are still held, each with whether it was extended. It waits for no lock,
/// so a lease whose row is in use is not.
pub async fn renew(conn: &mut Conn, leases: &[Lease]) -> Result<Vec<(HeldLease, bool)>> {
    let (runs, tokens) = columns(leases);
    let query = query_scalar!(
        r#"WITH renewed AS (
            UPDATE "Run" SET "leasedUntil" = clock_timestamp() + $3::interval
            WHERE "id" = ANY(ARRAY(
                SELECT "id" FROM unnest($1::text[], $2::text[]) AS wanted (run, token), LATERAL (
                    SELECT "id" FROM "Run" WHERE "id" = run AND "leaseToken" = token
                    FOR NO KEY UPDATE SKIP LOCKED) AS free))
            RETURNING "id")
        SELECT json_build_array(held, "id" = ANY(ARRAY(TABLE renewed))) AS "held!: Json<_>"
        FROM unnest($1, $2) AS wanted (run, token), LATERAL (
            SELECT "id", "leaseToken", "abortReason", "answer",
                ("steers" @> '[{"isShown": false}]') IS TRUE AS "hasNewSteer" FROM "Run"
            WHERE "id" = run AND "leaseToken" = token OFFSET 0) AS held"#,
        &runs as _,
        &tokens as _,
        LEASE as _,
    );
    query.fetch_all(conn).await.map(unwrap_json)
}

/// Lets any process take the run over at once.
pub async fn release(conn: &mut Conn, lease: &Lease) -> Result<()> {
    let query = query!(
        r#"WITH released AS (
            UPDATE "Run" SET "leaseToken" = NULL, "leasedUntil" = now()
            WHERE "id" = $1 AND "leaseToken" = $2 RETURNING "id")
        SELECT pg_notify('forge', 'queue') FROM released"#,
        lease.run.as_str(),
        lease.token,
    );
    query.execute(conn).await.map(drop)
}

/// Locks the run until the transaction ends. Returns None if the lease is lost.
pub async fn lock(tx: &mut Conn, lease: &Lease) -> Result<Option<HeldLease>> {
    let query = query_scalar!(
        r#"SELECT to_json(held) AS "held!: Json<HeldLease>" FROM (
            SELECT "id", "leaseToken", "abortReason", "answer", "delegates",
                coalesce("steers", '[]') AS "steers" FROM "Run"
            WHERE "id" = $1 AND "leaseToken" = $2 FOR NO KEY UPDATE) AS held"#,
        lease.run.as_str(),
        lease.token,
    );
    Ok(query.fetch_optional(tx).await?.map(|held| held.0))
}

/// Locks those runs whose leases are held, and skips any whose row is in use.
pub async fn lock_available(tx: &mut Conn, leases: &[Lease]) -> Result<Vec<HeldLease>> {
    let (runs, tokens) = columns(leases);
    let query = query_scalar!(
        r#"SELECT to_json(held) AS "held!: Json<HeldLease>"
        FROM unnest($1::text[], $2::text[]) AS wanted (run, token), LATERAL (
            SELECT "id", "leaseToken", "abortReason", "delegates",
                coalesce("steers", '[]') AS "steers" FROM "Run"
            WHERE "id" = run AND "leaseToken" = token FOR NO KEY UPDATE SKIP LOCKED) AS held"#,
        &runs as _,
        &tokens as _,
    );
    query.fetch_all(tx).await.map(unwrap_json)
}

/// What a live run waits for. It is `waiting` only while it needs a person.
pub struct WaitState<'a> {
    pub waiting_for: Option<WaitingFor>,
    pub message: &'a str,
    pub outage: Option<&'a OngoingOutage>,
}

/// Records that a job has begun to wait, or has ceased to. A job that waits has no call in flight,
/// so no money stays set aside for it. Returns false if the lease is lost.
pub async fn set_wait(
    conn: &mut Conn,
    (lease, job): (&Lease, &JobId),
    wait: Option<WaitState<'_>>,
) -> Result<bool> {
    let query = query!(
        r#"WITH run AS (
            UPDATE "Run" SET "waitingFor" = $4::text, "message" = $5, "answer" = NULL,
                "outage" = $6, "status" = CASE WHEN $4 IS NULL THEN 'running' ELSE 'waiting' END,
                "updatedAt" = now()
            WHERE "id" = $1 AND "leaseToken" = $2 RETURNING "id")
        UPDATE "AgentJob" SET "updatedAt" = now(),
            "waitingSince" = CASE WHEN $5 IS NOT NULL THEN now() END,
            "reservedUsd" = CASE WHEN $5 IS NULL THEN "reservedUsd" ELSE 0 END,
            "waitedMs" = "waitedMs" + coalesce(extract(epoch FROM now() - "waitingSince") * 1000, 0)
        WHERE "id" = $3 AND EXISTS (TABLE run)"#,
        lease.run.as_str(),
        lease.token,
        job.as_str(),
        wait.as_ref().and_then(|it| it.waiting_for).map(<&str>::from),
        wait.as_ref().map(|it| it.message),
        wait.as_ref().and_then(|it| it.outage).map(Json) as _,
    );
    Ok(query.execute(conn).await?.rows_affected() > 0)
}

/// Leaves an answer for the run's supervisor. Returns false if the run does not wait for one of
/// this kind, or already has it.
pub async fn set_answer(tx: &mut Conn, run: &RunId, to: WaitingFor, answer: &str) -> Result<bool> {
    let query = query!(
        r#"WITH answered AS (
            UPDATE "Run" SET "answer" = $2
            WHERE "id" = $1 AND "waitingFor" = $3 AND "answer" IS NULL AND "abortReason" IS NULL
            RETURNING "id")
        SELECT pg_notify('forge', 'abort') FROM answered"#,
        run.as_str(),
        answer,
        <&str>::from(to),
    );
    Ok(query.execute(tx).await?.rows_affected() > 0)
}

/// Fails a run without reading it, whoever holds it. Any live job becomes a stray.
pub async fn fail_by_force(conn: &mut Conn, run: &str, message: &str) -> Result<()> {
    let query = query!(
        r#"WITH run AS (
            UPDATE "Run" SET "status" = 'failed', "reason" = 'internal', "message" = $2,
                "leaseToken" = NULL, "leasedUntil" = NULL, "review" = NULL, "waitingFor" = NULL,
                "completedAt" = now(), "updatedAt" = now()
            WHERE "id" = $1 AND "completedAt" IS NULL RETURNING "id")
        UPDATE "AgentJob" SET "status" = 'failed', "message" = $2, "mayBeLive" = true,
            "completedAt" = now(), "updatedAt" = now()
        WHERE "runId" = (TABLE run) AND "status" = 'running'"#,
        run,
        message,
    );
    query.execute(conn).await.map(drop)
}
