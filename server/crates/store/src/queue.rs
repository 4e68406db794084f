//! Taking runs from the queue, and taking over those whose process is gone.

use crate::{
    Conn, Result,
    agents::Defined,
    jobs::Turn,
    leases::{LEASE, Lease},
    unwrap_json,
};
use contract::{Check, Limits, Mode, Origin, ProjectId, Reason, RunId, TodoId};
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
    pub origin: Origin,
    pub todo_id: Option<TodoId>,
    pub project_id: Option<ProjectId>,
    pub phase: Option<String>,
    /// Its agent, if a file defines it.
    pub defined: Option<Defined>,
    pub continues: Option<Turn>,
    pub spent: Spent,
    pub hand_off: Option<String>,
    pub abort_reason: Option<Reason>,
    pub job_count: u32,
}

impl Claimed {
    /// What the runtime calls its agent.
    pub fn remote_agent(&self) -> &str {
        self.defined.as_ref().and_then(|it| it.remote_id.as_deref()).unwrap_or(&self.agent)
    }
}

macro_rules! leasing {
    ($also:literal, $which:literal) => {
        concat!(
            r#"UPDATE "Run" r SET "leaseToken" = $1, "leaseExpiresAt" = clock_timestamp() + $2,
                "updatedAt" = now()"#,
            $also,
            r#" WHERE r."id" = ANY(ARRAY("#,
            $which,
            r#" FOR NO KEY UPDATE SKIP LOCKED)) RETURNING to_jsonb(r) || jsonb_build_object(
                'jobCount', (SELECT count(*) FROM "AgentJob" WHERE "runId" = r."id"),
                'defined', (SELECT to_jsonb(a) FROM "agentCalled"(r."agent") a))"#
        )
    };
}

/// Starts the next queued run, if one fits under `capacity`. The caller holds the dispatch lock,
/// which is what makes the counts right across processes. Children go first, since their parents
/// wait. A run keeps its lock between attempts. While it waits for children it lends it to any
/// run's child, or two parents could each hold what the other's child needs.
pub async fn claim(
    tx: &mut Conn,
    capacity: u32,
    per_agent: Option<u32>,
) -> Result<Option<Claimed>> {
    let sql = leasing!(
        r#", "status" = 'running', "message" = NULL, "startedAt" = coalesce("startedAt", now())"#,
        r#"SELECT "id" FROM "Run" q
        WHERE "status" = 'queued' AND "notBefore" <= now() AND "review" IS NULL AND "runner" IS NULL
            AND $3 > (SELECT count(*) FROM "Stray")
                + (SELECT count(*) FROM "Run" WHERE "status" IN ('running', 'waiting'))
            AND ($4::int8 IS NULL OR $4 > (
                SELECT count(*) FROM "Run" WHERE "status" IN ('running', 'waiting') AND "agent" = q."agent"))
            AND NOT EXISTS (SELECT FROM "agentCalled"(q."agent") WHERE "sync" = 'pending')
            AND NOT EXISTS (SELECT FROM "Run" WHERE "parentId" = q."id" AND "completedAt" IS NULL)
            AND NOT EXISTS (
                SELECT FROM "Stray" WHERE "lane" = q."lane" OR "runId" = q."followsId" OR "lock" = q."lock")
            AND NOT EXISTS (
                SELECT FROM "Run" ahead
                WHERE ahead."lane" = q."lane" AND ahead."status" IN ('queued', 'running', 'waiting')
                    AND (ahead."status" <> 'queued'
                        OR (ahead."listedAt", ahead."id") < (q."listedAt", q."id")))
            AND NOT EXISTS (
                SELECT FROM "Run" holder
                WHERE holder."lock" = q."lock" AND holder."completedAt" IS NULL AND (
                    holder."status" <> 'queued'
                    OR (holder."startedAt" IS NOT NULL AND q."startedAt" IS NULL AND (
                        q."parentId" IS NULL OR NOT EXISTS (
                            SELECT FROM "Run" WHERE "parentId" = holder."id" AND "completedAt" IS NULL)))))
        ORDER BY "parentId" IS NULL, "listedAt", "id" LIMIT 1"#
    );
    let query = sqlx::query_scalar(sql).bind(crate::cuid()).bind(LEASE).bind(i64::from(capacity));
    Ok(unwrap_json(query.bind(per_agent.map(i64::from)).fetch_all(tx).await?).pop())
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
    pub lock_is_held: bool,
}

/// What stands between a queued run and its start.
pub async fn place(conn: &mut Conn, id: &RunId) -> Result<Place> {
    let sql = r#"
        SELECT jsonb_build_object(
            'ahead', count(*), 'aheadInLane', count(*) FILTER (WHERE ahead."lane" = q."lane"),
            'behindStray', EXISTS (SELECT FROM "Stray"),
            'lockIsHeld', count(*) FILTER (WHERE ahead."lock" = q."lock") > 0,
            'liveOfAgent', count(*) FILTER (WHERE ahead."agent" = q."agent" AND ahead."status" <> 'queued'))
        FROM "Run" q JOIN "Run" ahead ON ahead."status" IN ('running', 'waiting')
            OR (ahead."status" = 'queued' AND (ahead."listedAt", ahead."id") < (q."listedAt", q."id")
                AND (ahead."lane" = q."lane" OR (ahead."notBefore" <= now() AND ahead."review" IS NULL
                    AND ahead."runner" IS NULL)))
        WHERE q."id" = $1"#;
    let place: Json<Place> = sqlx::query_scalar(sql).bind(id.as_str()).fetch_one(conn).await?;
    Ok(place.0)
}
