//! Taking runs from the queue, and taking over those whose process is gone.

use crate::{
    Conn, Result,
    jobs::Turn,
    leases::{LEASE, Lease},
    unwrap_json,
};
use contract::{Check, Limits, Reason, RunId};
use rules::supervision::Spent;
use serde::Deserialize;
use sqlx::types::Json;
use std::time::Duration;

/// A run whose lease this process has just taken.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Claimed {
    #[serde(flatten)]
    pub lease: Lease,
    pub name: String,
    pub agent: String,
    pub prompt: String,
    pub limits: Limits,
    pub done_when: Vec<Check>,
    pub continues: Option<Turn>,
    pub spent: Spent,
    pub hand_off: Option<String>,
    pub abort_reason: Option<Reason>,
    pub job_count: u32,
}

macro_rules! leasing {
    ($also:literal, $which:literal) => {
        concat!(
            r#"UPDATE "Run" r SET "leaseToken" = $1, "leaseExpiresAt" = clock_timestamp() + $2,
                "updatedAt" = now()"#,
            $also,
            r#" WHERE r."id" = ANY(ARRAY("#,
            $which,
            r#" FOR UPDATE SKIP LOCKED)) RETURNING to_jsonb(r) || jsonb_build_object('jobCount',
                (SELECT count(*) FROM "AgentJob" WHERE "runId" = r."id"))"#
        )
    };
}

/// Starts as many queued runs as fit under `capacity`. The caller holds the dispatch lock, which
/// is what makes the count right across processes.
pub async fn claim(tx: &mut Conn, capacity: u32) -> Result<Vec<Claimed>> {
    let sql = leasing!(
        r#", "status" = 'running', "message" = NULL, "startedAt" = coalesce("startedAt", now())"#,
        r#"SELECT "id" FROM "Run" q
        WHERE "status" = 'queued' AND "notBefore" <= statement_timestamp() AND NOT EXISTS (
            SELECT FROM "Run" ahead
            WHERE ahead."lane" = q."lane" AND ahead."status" IN ('queued', 'running', 'waiting')
                AND (ahead."status" <> 'queued'
                    OR (ahead."listedAt", ahead."id") < (q."listedAt", q."id")))
        ORDER BY "listedAt", "id"
        LIMIT greatest(0, $3 - (SELECT count(*) FROM "Run" WHERE "status" IN ('running', 'waiting')))"#
    );
    let query = sqlx::query_scalar(sql).bind(crate::cuid()).bind(LEASE).bind(i64::from(capacity));
    query.fetch_all(tx).await.map(unwrap_json)
}

pub async fn take_over_expired(tx: &mut Conn) -> Result<Vec<Claimed>> {
    let sql = leasing!(
        "",
        r#"SELECT "id" FROM "Run"
        WHERE "status" IN ('running', 'waiting') AND "leaseExpiresAt" <= statement_timestamp()"#
    );
    sqlx::query_scalar(sql).bind(crate::cuid()).bind(LEASE).fetch_all(tx).await.map(unwrap_json)
}

/// How long until a retry falls due or a lease runs out.
pub async fn next_change(tx: &mut Conn) -> Result<Option<Duration>> {
    let sql = r#"
        SELECT extract(epoch FROM least(
            (SELECT min("notBefore") FROM "Run" WHERE "status" = 'queued' AND "notBefore" > now()),
            (SELECT min("leaseExpiresAt") FROM "Run" WHERE "status" IN ('running', 'waiting'))
        ) - clock_timestamp())::float8"#;
    let seconds: Option<f64> = sqlx::query_scalar(sql).fetch_one(tx).await?;
    Ok(seconds.map(|seconds| Duration::from_secs_f64(seconds.max(0.0))))
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Place {
    pub ahead: u32,
    pub ahead_in_lane: u32,
}

/// What stands between a queued run and its start.
pub async fn place(conn: &mut Conn, id: &RunId) -> Result<Place> {
    let sql = r#"
        SELECT jsonb_build_object(
            'ahead', count(*), 'aheadInLane', count(*) FILTER (WHERE ahead."lane" = q."lane"))
        FROM "Run" q JOIN "Run" ahead ON ahead."status" IN ('running', 'waiting')
            OR (ahead."status" = 'queued' AND (ahead."listedAt", ahead."id") < (q."listedAt", q."id"))
        WHERE q."id" = $1"#;
    let place: Json<Place> = sqlx::query_scalar(sql).bind(id.as_str()).fetch_one(conn).await?;
    Ok(place.0)
}
