//! Each run's place in a thread and a team, and the work that it has delegated there.

use crate::{Conn, Result, new_id, unwrap_json};
use contract::{AuditId, Delegation, RunId, TeammateRun, ThreadId};
use serde::{Deserialize, Serialize};
use sqlx::{query, query_scalar, types::Json};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ThreadMembership {
    pub thread_id: ThreadId,
    pub turn_run_id: RunId,
    pub team: Option<String>,
    /// The turn answers a message, so a person is waiting for it.
    pub is_chat: bool,
    /// The number of times that the run has been told the results of the work that it delegated.
    pub rounds_heard: u32,
}

impl ThreadMembership {
    pub fn of_turn(thread_id: ThreadId, turn_run_id: RunId, team: Option<String>) -> Self {
        Self { thread_id, turn_run_id, team, is_chat: false, rounds_heard: 0 }
    }
}

pub async fn add(
    tx: &mut Conn,
    run: &RunId,
    membership: &ThreadMembership,
    call: Option<&AuditId>,
) -> Result<()> {
    let query = query!(
        r#"INSERT INTO "Seat" ("id", "runId", "callId", "threadId", "turnRunId", "team")
        VALUES ($1, $2, $3, $4, $5, $6)"#,
        new_id("sea"),
        run.as_str(),
        call.map(AuditId::as_str),
        membership.thread_id.as_str(),
        membership.turn_run_id.as_str(),
        membership.team
    );
    query.execute(tx).await.map(drop)
}

/// Finds the run's own membership, or else that of its nearest ancestor.
pub async fn of_run(conn: &mut Conn, run: &RunId) -> Result<Option<ThreadMembership>> {
    let query = query_scalar!(r#"SELECT "membershipOf"($1) AS "row: Json<_>""#, run.as_str());
    Ok(query.fetch_one(conn).await?.map(|row| row.0))
}

/// Whether this tool call has already delegated its work.
pub async fn has_call(conn: &mut Conn, call: &AuditId) -> Result<bool> {
    let query = query_scalar!(
        r#"SELECT EXISTS (SELECT FROM "Seat" WHERE "callId" = $1) AS "exists!""#,
        call.as_str()
    );
    query.fetch_one(conn).await
}

/// The work that one tool call delegated, which is a run or the steps of a plan.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DelegatedWork {
    pub run_id: RunId,
    pub has_ended: bool,
    pub heard_in_round: Option<u32>,
    pub parts: Vec<Delegation>,
}

/// Lists the work whose result the parent has been told, or else the rest, oldest first. A plan
/// that did not complete is listed among its own parts, since some of its steps may have no run.
pub async fn delegated(
    conn: &mut Conn,
    parent: &RunId,
    were_reported: bool,
) -> Result<Vec<DelegatedWork>> {
    let query = query_scalar!(
        r#"SELECT jsonb_build_object('runId', r."id", 'hasEnded', r."completedAt" IS NOT NULL,
            'heardInRound', s."heardInRound", 'parts', ARRAY(
                SELECT d."json" || jsonb_build_object('output', left(d."output", 32000)) ||
                    CASE d."runtime" WHEN 'plan' THEN '{"agent": "the plan"}' ELSE '{}' END::jsonb
                FROM "Delegation" d
                WHERE (d."id" = r."id" AND (r."runtime" <> 'plan' OR r."reason" IS NOT NULL))
                    OR (d."parentId" = r."id" AND r."runtime" = 'plan')
                ORDER BY d."createdAt")) AS "row!: Json<_>"
        FROM "Run" r JOIN "Seat" s ON s."runId" = r."id"
        WHERE r."parentId" = $1 AND s."callId" IS NOT NULL AND (s."heardInRound" IS NOT NULL) = $2
        ORDER BY s."createdAt""#,
        parent.as_str(),
        were_reported
    );
    query.fetch_all(conn).await.map(unwrap_json)
}

/// Records that the parent has been told how these runs ended.
pub async fn mark_heard(tx: &mut Conn, runs: &[&str], round: u32) -> Result<()> {
    let query = query!(
        r#"UPDATE "Seat" SET "heardInRound" = $2, "updatedAt" = now() WHERE "runId" = ANY($1)"#,
        runs as _,
        round.cast_signed()
    );
    query.execute(tx).await.map(drop)
}

/// Lists the unfinished runs of these agents, oldest first, each with its agent.
pub async fn unfinished_runs_of(
    conn: &mut Conn,
    agents: &[&str],
    limit: u32,
) -> Result<Vec<(String, TeammateRun)>> {
    let query = query_scalar!(
        r#"SELECT jsonb_build_array("agent",
            jsonb_build_object('runId', "id", 'name', "name", 'status', "status")
        ) AS "row!: Json<_>"
        FROM (SELECT * FROM "Run" WHERE "status" IN ('running', 'waiting')
            UNION ALL SELECT * FROM "Run" WHERE "status" = 'queued' OFFSET 0) AS r
        WHERE "agent" = ANY($1) ORDER BY "listedAt" LIMIT $2"#,
        agents as _,
        i64::from(limit)
    );
    query.fetch_all(conn).await.map(unwrap_json)
}
