//! The events of each run's transcript. Only the holder of a run's lease adds to them, with the
//! run's row locked, so their numbers have no gap and commit in order.

use crate::{Conn, Result, leases::Lease, new_id, unwrap_json};
use contract::{Event, EventBody, JobId, RunId, Time};
use rules::cost::Charge;
use serde_json::Value;
use sqlx::{query, query_scalar, types::Json};

/// The most batches that [`append`] takes, since its notification has room for about 270 ids.
pub const MAX_BATCHES: usize = 200;

/// What a live job has to store at one time.
#[derive(Clone, Debug)]
pub struct EventBatch {
    pub lease: Lease,
    pub job: JobId,
    /// The number of the run's last event so far.
    pub after: u32,
    pub events: Vec<EventBody>,
    /// The runtime has just confirmed that it received the job.
    pub accepted: bool,
    /// Fields to add to the job's metadata. They are stored only with `accepted` or a charge.
    pub metadata: Option<Value>,
    pub charge: Option<Charge>,
}

impl EventBatch {
    pub fn new(lease: Lease, job: JobId, after: u32) -> Self {
        Self {
            lease,
            job,
            after,
            events: Vec::new(),
            accepted: false,
            metadata: None,
            charge: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.events.is_empty() && !self.accepted && self.charge.is_none()
    }
}

/// Stores the batches of different runs in one statement, and returns for each the time at which it
/// was stored. It waits for no run's lock, so None means that the lease is lost or that the row is
/// in use. `writer` tags the notification, so that a process can recognise its own. A batch
/// may be sent again if the answer was lost.
pub async fn append(
    conn: &mut Conn,
    batches: &[&EventBatch],
    writer: &str,
) -> Result<Vec<Option<Time>>> {
    let events = (1_i64..).zip(batches).flat_map(|(n, batch)| {
        (i64::from(batch.after) + 1..)
            .zip(&batch.events)
            .map(move |(seq, body)| (n, batch, seq, body))
    });
    let events = Vec::from_iter(events);
    let query = query!(
        r#"WITH held AS MATERIALIZED (
            SELECT batch.* FROM unnest($1::text[], $2::text[], $3::text[], $4::bool[], $5::jsonb[],
                    $6::float8[], $7::jsonb[])
                WITH ORDINALITY AS batch (run, token, job, accepted, usage, charged, metadata, n),
            LATERAL (SELECT FROM "Run" WHERE "id" = batch.run AND "leaseToken" = batch.token
                FOR NO KEY UPDATE SKIP LOCKED) AS lease
        ), added AS (
            INSERT INTO "Event" ("id", "runId", "jobId", "seq", "body")
            SELECT id, run, job, seq, body
            FROM unnest($8::int8[], $9::text[], $10::text[], $11::text[], $12::int8[], $13::jsonb[])
                AS event (n, id, run, job, seq, body)
            WHERE n = ANY(ARRAY(SELECT n FROM held)) ON CONFLICT DO NOTHING
        ), job AS (
            UPDATE "AgentJob" j SET "updatedAt" = now(),
                "acceptedAt" = CASE WHEN accepted THEN now() ELSE "acceptedAt" END,
                "metadata" = j."metadata" || coalesce(held.metadata, '{}'),
                "usage" = coalesce(held.usage, j."usage"),
                "chargedUsd" = coalesce(charged, "chargedUsd")
            FROM held WHERE j."id" = held.job AND (accepted OR charged IS NOT NULL))
        SELECT coalesce(array_agg(n), '{}') AS "stored!", now() AS "at!",
            CASE WHEN cardinality($8) > 0
                THEN pg_notify('forge', 'events ' || $14 || ' ' || string_agg(run, ' '))
            END::text AS notified
        FROM held"#,
        Vec::from_iter(batches.iter().map(|it| it.lease.run.as_str())) as _,
        Vec::from_iter(batches.iter().map(|it| it.lease.token.as_str())) as _,
        Vec::from_iter(batches.iter().map(|it| it.job.as_str())) as _,
        &Vec::from_iter(batches.iter().map(|it| it.accepted)),
        Vec::from_iter(batches.iter().map(|it| it.charge.map(|charge| Json(charge.usage)))) as _,
        Vec::from_iter(batches.iter().map(|it| it.charge.map(|charge| charge.charged_usd))) as _,
        Vec::from_iter(batches.iter().map(|it| it.metadata.as_ref())) as _,
        &Vec::from_iter(events.iter().map(|(n, ..)| *n)),
        &Vec::from_iter(events.iter().map(|_| new_id("evn"))),
        Vec::from_iter(events.iter().map(|(_, batch, ..)| batch.lease.run.as_str())) as _,
        Vec::from_iter(events.iter().map(|(_, batch, ..)| batch.job.as_str())) as _,
        &Vec::from_iter(events.iter().map(|(.., seq, _)| *seq)),
        Vec::from_iter(events.iter().map(|(.., body)| Json(body))) as _,
        writer
    );
    let row = query.fetch_one(conn).await?;
    Ok((1..).take(batches.len()).map(|n| row.stored.contains(&n).then_some(row.at)).collect())
}

pub async fn after(conn: &mut Conn, run: &RunId, seq: u32, limit: u32) -> Result<Vec<Event>> {
    let query = query_scalar!(
        r#"SELECT "body" || jsonb_build_object('seq', "seq", 'jobId', "jobId", 'at', "createdAt")
            AS "row!: Json<_>"
        FROM "Event" WHERE "runId" = $1 AND "seq" > $2::int8 ORDER BY "seq" LIMIT $3"#,
        run.as_str(),
        i64::from(seq),
        i64::from(limit)
    );
    query.fetch_all(conn).await.map(unwrap_json)
}

pub async fn of_job(conn: &mut Conn, run: &RunId, job: &JobId) -> Result<Vec<Event>> {
    let query = query_scalar!(
        r#"SELECT "body" || jsonb_build_object('seq', "seq", 'jobId', "jobId", 'at', "createdAt")
            AS "row!: Json<_>"
        FROM "Event" WHERE "runId" = $1 AND "jobId" = $2 ORDER BY "seq""#,
        run.as_str(),
        job.as_str()
    );
    query.fetch_all(conn).await.map(unwrap_json)
}

/// Lists the files that the run's agent has made, oldest first.
pub async fn files(conn: &mut Conn, run: &RunId) -> Result<Vec<contract::RunFile>> {
    let query = query_scalar!(
        r#"SELECT "body" AS "file!: Json<_>" FROM "Event"
        WHERE "runId" = $1 AND "body"->>'type' = 'file' ORDER BY "seq""#,
        run.as_str()
    );
    query.fetch_all(conn).await.map(unwrap_json)
}

pub async fn last_seq(conn: &mut Conn, run: &RunId) -> Result<Option<u32>> {
    // The run's own column is set only as each job ends, but it outlasts the transcript.
    let query = query_scalar!(
        r#"SELECT greatest("lastSeq", (SELECT max("seq") FROM "Event" WHERE "runId" = $1)) AS "seq!"
        FROM "ListedRun" WHERE "id" = $1"#,
        run.as_str()
    );
    Ok(query.fetch_optional(conn).await?.map(i32::cast_unsigned))
}
