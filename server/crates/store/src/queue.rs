//! Taking runs from the queue, and taking over those whose process is gone.

use crate::{
    Conn, Result,
    jobs::Turn,
    leases::{LEASE, Lease},
    unwrap_json,
};
use contract::{Check, Limits, Mode, Reason, RunId};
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
    pub mode: Mode,
    pub parent_id: Option<RunId>,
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
/// is what makes the count right across processes. With a cap for each agent it starts only one, so
/// that the next call counts it.
pub async fn claim(tx: &mut Conn, capacity: u32, per_agent: Option<u32>) -> Result<Vec<Claimed>> {
    let sql = leasing!(
        r#", "status" = 'running', "message" = NULL, "startedAt" = coalesce("startedAt", now())"#,
        r#"SELECT "id" FROM "Run" q
        WHERE "status" = 'queued' AND "notBefore" <= now() AND "review" IS NULL
        AND ($4::int8 IS NULL OR $4 > (
            SELECT count(*) FROM "Run" WHERE "status" IN ('running', 'waiting') AND "agent" = q."agent"))
        AND NOT EXISTS (SELECT FROM "Stray" WHERE "lane" = q."lane" OR "runId" = q."followsId")
        AND NOT EXISTS (
            SELECT FROM "Run" ahead
            WHERE ahead."lane" = q."lane" AND ahead."status" IN ('queued', 'running', 'waiting')
                AND (ahead."status" <> 'queued'
                    OR (ahead."listedAt", ahead."id") < (q."listedAt", q."id")))
        ORDER BY "listedAt", "id"
        LIMIT least(CASE WHEN $4 IS NOT NULL THEN 1 END,
            greatest(0, $3 - (SELECT count(*) FROM "Stray")
                - (SELECT count(*) FROM "Run" WHERE "status" IN ('running', 'waiting'))))"#
    );
    let query = sqlx::query_scalar(sql).bind(crate::cuid()).bind(LEASE).bind(i64::from(capacity));
    query.bind(per_agent.map(i64::from)).fetch_all(tx).await.map(unwrap_json)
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
    pub live_of_agent: u32,
    pub behind_stray: bool,
}

/// What stands between a queued run and its start.
pub async fn place(conn: &mut Conn, id: &RunId) -> Result<Place> {
    let sql = r#"
        SELECT jsonb_build_object(
            'ahead', count(*), 'aheadInLane', count(*) FILTER (WHERE ahead."lane" = q."lane"),
            'behindStray', EXISTS (SELECT FROM "Stray"),
            'liveOfAgent', count(*) FILTER (WHERE ahead."agent" = q."agent" AND ahead."status" <> 'queued'))
        FROM "Run" q JOIN "Run" ahead ON ahead."status" IN ('running', 'waiting')
            OR (ahead."status" = 'queued' AND (ahead."listedAt", ahead."id") < (q."listedAt", q."id")
                AND (ahead."lane" = q."lane" OR (ahead."notBefore" <= now() AND ahead."review" IS NULL)))
        WHERE q."id" = $1"#;
    let place: Json<Place> = sqlx::query_scalar(sql).bind(id.as_str()).fetch_one(conn).await?;
    Ok(place.0)
}
