//! Transcripts. Only the holder of a run's lease adds to one, with the run's row locked, so the
//! numbers have no gap and commit in order.

use crate::{Conn, Result, leases::Lease, new_id, unwrap_json};
use contract::{Event, EventBody, JobId, RunId, Time};
use rules::cost::Bill;
use sqlx::types::Json;

/// A notification has room for about 270 ids.
pub const MOST_ENTRIES: usize = 200;

/// What there is to record of a live job.
#[derive(Clone, Debug)]
pub struct Entry {
    pub lease: Lease,
    pub job: JobId,
    pub events: Vec<EventBody>,
    /// The runtime has just been found to have the start.
    pub accepted: bool,
    pub bill: Option<Bill>,
}

#[derive(Clone, Copy, Debug)]
pub struct Appended {
    /// The number of the event before the entry's first.
    pub after: u32,
    pub at: Time,
}

/// Stores the entries of different runs in one statement, and answers for each. It waits for no
/// run's lock: None, with nothing stored, means that the lease is lost or that the row is in use.
/// `writer` tags the notification, so that a process can tell its own.
pub async fn append(
    conn: &mut Conn,
    entries: &[&Entry],
    writer: &str,
) -> Result<Vec<Option<Appended>>> {
    let sql = r#"
        WITH held AS MATERIALIZED (
            SELECT entry.*, coalesce((
                SELECT "seq" FROM "Event" WHERE "runId" = entry.run ORDER BY "seq" DESC LIMIT 1), 0) AS after
            FROM unnest($1::text[], $2::text[], $3::text[], $4::bool[], $5::jsonb[], $6::float8[], $7::jsonb[], $8::int[])
                WITH ORDINALITY AS entry (run, token, job, accepted, usage, charged, events, earlier, n),
            LATERAL (SELECT FROM "Run" WHERE "id" = entry.run AND "leaseToken" = entry.token
                FOR NO KEY UPDATE SKIP LOCKED) AS lease
        ), added AS (
            INSERT INTO "Event" ("id", "runId", "jobId", "seq", "body")
            SELECT ($9::text[])[earlier + event.n], run, job, after + event.n, body
            FROM held, jsonb_array_elements(events) WITH ORDINALITY AS event (body, n)
        ), job AS (
            UPDATE "AgentJob" j SET "updatedAt" = now(),
                "acceptedAt" = CASE WHEN accepted THEN now() ELSE "acceptedAt" END,
                "usage" = coalesce(held.usage, j."usage"), "chargedUsd" = coalesce(charged, "chargedUsd")
            FROM held WHERE j."id" = held.job AND (accepted OR charged IS NOT NULL)
        )
        SELECT n, after, now(), (
            SELECT pg_notify('forge', 'events ' || $10 || ' ' || string_agg(run, ' '))::text
            FROM held WHERE events <> '[]' HAVING count(*) > 0)
        FROM held"#;
    let (mut ids, mut earlier) = (Vec::new(), Vec::new());
    for entry in entries {
        earlier.push(ids.len() as i32);
        ids.extend(entry.events.iter().map(|_| new_id("evn")));
    }
    let rows: Vec<(i64, i32, Time)> = sqlx::query_as(sql)
        .bind(Vec::from_iter(entries.iter().map(|it| it.lease.run.as_str())))
        .bind(Vec::from_iter(entries.iter().map(|it| it.lease.token.as_str())))
        .bind(Vec::from_iter(entries.iter().map(|it| it.job.as_str())))
        .bind(Vec::from_iter(entries.iter().map(|it| it.accepted)))
        .bind(Vec::from_iter(entries.iter().map(|it| it.bill.map(|bill| Json(bill.usage)))))
        .bind(Vec::from_iter(entries.iter().map(|it| it.bill.map(|bill| bill.charged_usd))))
        .bind(Vec::from_iter(entries.iter().map(|it| Json(&it.events))))
        .bind(earlier)
        .bind(ids)
        .bind(writer)
        .fetch_all(conn)
        .await?;
    let mut answers = vec![None; entries.len()];
    for (n, after, at) in rows {
        answers[n as usize - 1] = Some(Appended { after: after.cast_unsigned(), at });
    }
    Ok(answers)
}

macro_rules! select {
    ($rest:literal) => {
        sqlx::query_scalar(concat!(
            r#"SELECT "body" || jsonb_build_object('seq', "seq", 'jobId', "jobId", 'at', "createdAt")
            FROM "Event" WHERE "runId" = $1 "#,
            $rest
        ))
    };
}

pub async fn after(conn: &mut Conn, run: &RunId, seq: u32, limit: u32) -> Result<Vec<Event>> {
    let query = select!(r#"AND "seq" > $2 ORDER BY "seq" LIMIT $3"#).bind(run.as_str());
    query.bind(i64::from(seq)).bind(i64::from(limit)).fetch_all(conn).await.map(unwrap_json)
}

pub async fn of_job(conn: &mut Conn, run: &RunId, job: &JobId) -> Result<Vec<Event>> {
    let query = select!(r#"AND "jobId" = $2 ORDER BY "seq""#).bind(run.as_str());
    query.bind(job.as_str()).fetch_all(conn).await.map(unwrap_json)
}

pub async fn last_seq(conn: &mut Conn, run: &RunId) -> Result<Option<u32>> {
    // The run's own figure is set as each job ends, and outlasts the transcript.
    let sql = r#"SELECT greatest("lastSeq", (SELECT max("seq") FROM "Event" WHERE "runId" = $1))
        FROM "Run" WHERE "id" = $1"#;
    let seq = sqlx::query_scalar(sql).bind(run.as_str()).fetch_optional(conn).await?;
    Ok(seq.map(i32::cast_unsigned))
}
