//! Transcripts. Numbers come from the run's row, so they have no gap and commit in order.

use crate::{Conn, Result, leases::Lease, new_id, unwrap_json};
use contract::{Event, EventBody, JobId, RunId};
use sqlx::types::Json;

/// Returns false, and stores nothing, if the lease is lost.
pub async fn append(
    conn: &mut Conn,
    lease: &Lease,
    job: &JobId,
    events: &[EventBody],
) -> Result<bool> {
    let sql = r#"
        WITH run AS (
            UPDATE "Run" SET "lastSeq" = "lastSeq" + cardinality($4::text[])
            WHERE "id" = $1 AND "leaseToken" = $2
            RETURNING "lastSeq" - cardinality($4) AS "before"
        ), added AS (
            INSERT INTO "Event" ("id", "runId", "jobId", "seq", "body")
            SELECT $4[n], $1, $3, run."before" + n, body
            FROM run, jsonb_array_elements($5) WITH ORDINALITY AS event (body, n)
        )
        SELECT pg_notify('forge', 'events ' || $1) FROM run"#;
    let ids: Vec<String> = events.iter().map(|_| new_id("evn")).collect();
    let query = sqlx::query(sql).bind(lease.run.as_str()).bind(&lease.token).bind(job.as_str());
    Ok(query.bind(ids).bind(Json(events)).fetch_optional(conn).await?.is_some())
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
    let sql = r#"SELECT "lastSeq" FROM "Run" WHERE "id" = $1"#;
    let seq = sqlx::query_scalar(sql).bind(run.as_str()).fetch_optional(conn).await?;
    Ok(seq.map(i32::cast_unsigned))
}
