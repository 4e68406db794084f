//! The attempts at a run. The caller has locked the run under its lease, except where a stop is
//! concerned: that is a fact about the runtime, and is true whichever process records it.

use crate::{Conn, Result, Rows, rows::RawRow};
use contract::{Job, JobId, JobStatus, Price, RunId, Time};
use rules::supervision::StopCause;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sqlx::{query, query_as, query_scalar, types::Json};

/// One prompt and its reply within a conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ConversationTurn {
    pub conversation_id: String,
    pub turn_id: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LiveJob {
    pub id: JobId,
    pub run_id: RunId,
    pub position: u32,
    #[serde(flatten)]
    pub turn: ConversationTurn,
    pub agent_id: String,
    pub task_prompt: String,
    pub retry_count: u32,
    pub started_at: Time,
    pub accepted_at: Option<Time>,
    pub waiting_since: Option<Time>,
    pub waited_ms: i64,
    pub stop_cause: Option<StopCause>,
    /// What the ledger has set aside for it.
    pub reserved_usd: f64,
    /// What the job's runtime needs to find its conversation again, and the job's price.
    pub metadata: Map<String, Value>,
}

/// The key of the price in a job's metadata.
pub const PRICE_KEY: &str = "price";

impl LiveJob {
    /// The price that it began with, once that is stored. A takeover counts its tokens again, and
    /// must not put a newer price on them.
    pub fn stored_price(&self) -> Option<Option<Price>> {
        Option::deserialize(self.metadata.get(PRICE_KEY)?).ok()
    }

    /// The job as the API shows it when it has just begun.
    pub(crate) fn as_shown(&self) -> Job {
        Job {
            id: self.id.clone(),
            conversation_id: self.turn.conversation_id.clone(),
            conversation_url: None,
            task_prompt: self.task_prompt.clone(),
            status: JobStatus::Running,
            message: None,
            retry_count: self.retry_count,
            usage: None,
            started_at: self.started_at,
            completed_at: None,
        }
    }
}

pub async fn live(conn: &mut Conn, run: &RunId) -> Result<LiveJob> {
    let query = query_scalar!(
        r#"SELECT to_jsonb(j) AS "job!: Json<LiveJob>" FROM "AgentJob" j
        WHERE "runId" = $1 AND "status" = 'running'"#,
        run.as_str()
    );
    Ok(query.fetch_one(conn).await?.0)
}

/// Returns the last turn of a run that the runtime is known to have begun.
pub async fn last_turn(conn: &mut Conn, run: &RunId) -> Result<Option<ConversationTurn>> {
    let query = query_as!(
        ConversationTurn,
        r#"SELECT "conversationId" AS conversation_id, "turnId" AS turn_id FROM "AgentJob"
        WHERE "runId" = $1 AND "acceptedAt" IS NOT NULL ORDER BY "position" DESC LIMIT 1"#,
        run.as_str()
    );
    query.fetch_optional(conn).await
}

pub async fn set_stop_cause(tx: &mut Conn, id: &JobId, cause: &StopCause) -> Result<()> {
    let query = query!(
        r#"UPDATE "AgentJob" SET "stopCause" = $2, "updatedAt" = now() WHERE "id" = $1"#,
        id.as_str(),
        Json(cause) as _,
    );
    query.execute(tx).await.map(drop)
}

/// Removes a job whose conversation never began.
pub async fn withdraw(tx: &mut Conn, id: &JobId) -> Result<()> {
    query!(r#"DELETE FROM "AgentJob" WHERE "id" = $1"#, id.as_str()).execute(tx).await.map(drop)
}

pub async fn mark_stop_sent(conn: &mut Conn, id: &JobId) -> Result<()> {
    let query = query!(
        r#"UPDATE "AgentJob" SET "stopSentAt" = now(), "updatedAt" = now() WHERE "id" = $1"#,
        id.as_str()
    );
    query.execute(conn).await.map(drop)
}

/// `hit` is the conversation that the stop ended in place of this job's.
pub async fn mark_stop_answered(conn: &mut Conn, id: &JobId, hit: Option<&str>) -> Result<()> {
    let query = query!(
        r#"UPDATE "AgentJob" SET "updatedAt" = now(),
            "stopSentAt" = CASE WHEN "id" <> $1 THEN "stopSentAt" END,
            "hitByMistake" = "hitByMistake" OR "id" <> $1
        WHERE "id" = $1 OR ("conversationId" = $2 AND "status" = 'running')"#,
        id.as_str(),
        hit,
    );
    query.execute(conn).await.map(drop)
}

/// Whether a stop that was meant for another job has ended this one, or may have.
#[derive(Debug)]
pub struct MisdirectedStop {
    pub hit_by_mistake: bool,
    /// The latest stop of another job, sent during this one, that has had no answer.
    pub unanswered_stop_at: Option<Time>,
}

pub async fn misdirected_stop(conn: &mut Conn, id: &JobId) -> Result<MisdirectedStop> {
    let query = query_as!(
        MisdirectedStop,
        r#"SELECT "hitByMistake" AS hit_by_mistake, (
            SELECT max(other."stopSentAt") FROM "AgentJob" other
            WHERE other."id" <> $1 AND other."stopSentAt" > j."startedAt") AS unanswered_stop_at
        FROM "AgentJob" j WHERE "id" = $1"#,
        id.as_str()
    );
    query.fetch_one(conn).await
}

/// Returns the jobs of these runtimes that were given up within the last day without seeing their
/// agent stop, and that nobody has just tried to stop. One whose conversation has gone on with a
/// reply is left alone, since a stop would end that reply.
pub async fn claim_strays(conn: &mut Conn, runtimes: &[&str]) -> Result<Rows<LiveJob>> {
    let query = query_scalar!(
        r#"UPDATE "AgentJob" j SET "updatedAt" = now()
        WHERE "mayBeLive" AND "completedAt" > now() - interval '1 day'
            AND "updatedAt" < now() - interval '4 s'
            AND (SELECT "runtime" FROM "Run" WHERE "id" = j."runId") = ANY($1)
            AND NOT EXISTS (
                SELECT FROM "AgentJob" later
                WHERE later."conversationId" = j."conversationId"
                    AND later."startedAt" > j."startedAt")
        RETURNING to_jsonb(j) AS "job!: RawRow""#,
        runtimes as _,
    );
    query.fetch_all(conn).await.map(Rows::new)
}

/// Records that a stray has stopped. Its run loses the warning, and its transcript gets `gap`.
pub async fn mark_not_live(tx: &mut Conn, id: &JobId, gap: &contract::EventBody) -> Result<()> {
    let query = query!(
        r#"WITH job AS (
            UPDATE "AgentJob" SET "mayBeLive" = false, "updatedAt" = now()
            WHERE "id" = $1 AND "mayBeLive" RETURNING "runId", "acceptedAt"
        ), event AS (
            INSERT INTO "Event" ("id", "runId", "jobId", "seq", "body")
            SELECT $2, "runId", $1,
                (SELECT coalesce(max("seq"), 0) + 1 FROM "Event" WHERE "runId" = job."runId"), $3
            FROM job WHERE "acceptedAt" IS NOT NULL RETURNING "seq"
        ), run AS (
            UPDATE "Run" SET "message" = replace("message", $4, ''),
                "lastSeq" = coalesce((TABLE event), "lastSeq"), "updatedAt" = now()
            WHERE "id" = (SELECT "runId" FROM job) RETURNING "id"
        )
        SELECT pg_notify('forge', 'run ' || "id") FROM run"#,
        id.as_str(),
        crate::new_id("evn"),
        Json(gap) as _,
        rules::supervision::UNCONFIRMED_STOP
    );
    query.execute(tx).await.map(drop)
}
