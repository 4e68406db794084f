//! Ends a run or puts it back in the queue. One statement does that, gives up the lease, and stores
//! the end of the run's job with its last events.

use crate::{Conn, Result, events::EventBatch, fallbacks, new_id};
use contract::RunId;
use rules::supervision::{JobEnd, Next, Requeue, Spent};
use serde_json::{Value, json};
use sqlx::query_scalar;

/// Where a run goes as it lets go of its lease.
pub struct Release<'a> {
    pub run: &'a RunId,
    pub next: &'a Next,
    pub spent: Spent,
    /// Its end needs no following up.
    pub reported: bool,
    /// How its job has ended, and what of that job is not stored yet.
    pub job: Option<(&'a JobEnd, &'a EventBatch)>,
}

/// For a run that has no live job. The caller has locked it.
pub async fn finish(tx: &mut Conn, run: &RunId, next: &Next, spent: Spent) -> Result<()> {
    finish_locked(tx, &[Release { run, next, spent, reported: false, job: None }]).await
}

pub async fn finish_locked(tx: &mut Conn, releases: &[Release<'_>]) -> Result<()> {
    store(tx, releases, true).await?;
    for Release { run, next, .. } in releases {
        if let Next::Requeue(Requeue { fallback: Some(fallback), .. }) = next {
            fallbacks::hand_over(tx, run, fallback).await?;
        }
    }
    Ok(())
}

/// Ends runs that the caller has not locked, and returns those that it has ended. It leaves out a
/// run whose lease is lost or whose row is in use, and one whose end an abort, a message or a child
/// might change.
pub async fn finish_undisturbed(conn: &mut Conn, releases: &[Release<'_>]) -> Result<Vec<String>> {
    store(conn, releases, false).await
}

async fn store(conn: &mut Conn, releases: &[Release<'_>], is_locked: bool) -> Result<Vec<String>> {
    let query = query_scalar!(
        r#"WITH e AS MATERIALIZED (
            SELECT e.* FROM jsonb_to_recordset($1) AS e (
                id text, status text, reason text, message text, output text, outputs jsonb,
                confirmed bool, review jsonb, spent jsonb, reported bool, "overBudget" bool,
                "notBefore" timestamptz, "handOff" text, breach jsonb, "followUp" text,
                outage jsonb, token text, "lastSeq" int, job jsonb),
            LATERAL (
                SELECT FROM "Run" WHERE "id" = e.id AND ($2 OR ("leaseToken" = token
                    AND "abortReason" IS NULL AND "steers" IS NULL AND NOT "delegates"))
                FOR NO KEY UPDATE SKIP LOCKED) AS free
        ), ended AS MATERIALIZED (
            SELECT e.id AS run, j.* FROM e, jsonb_to_record(job) AS j (
                id text, status text, message text, usage jsonb, "mayBeLive" bool, charged float8,
                "textId" text, "busyUntil" timestamptz, accepted bool, metadata jsonb,
                events jsonb)
            WHERE job IS NOT NULL
        ), events AS (
            INSERT INTO "Event" ("id", "runId", "jobId", "seq", "body")
            SELECT new.id, run, ended.id, seq, body
            FROM ended, jsonb_to_recordset(events) AS new (id text, seq int, body jsonb)
        ), jobs AS (
            UPDATE "AgentJob" j SET "status" = ended.status, "message" = ended.message,
                "usage" = ended.usage, "mayBeLive" = ended."mayBeLive", "chargedUsd" = charged,
                "completedAt" = now(), "busyUntil" = ended."busyUntil", "updatedAt" = now(),
                "acceptedAt" = CASE WHEN accepted THEN now() ELSE "acceptedAt" END,
                "metadata" = j."metadata" || coalesce(ended.metadata, '{}')
            FROM ended WHERE j."id" = ended.id
        ), texts AS (
            INSERT INTO "SearchText" ("id", "jobId", "text")
            SELECT "textId", id, concat("textOfJob"(run, id), (
                SELECT lower(string_agg("textOfEvent"(event->'body'), ''))
                FROM jsonb_array_elements(events) AS event))
            FROM ended)
        UPDATE "Run" r SET "leaseToken" = NULL, "leasedUntil" = NULL, "updatedAt" = now(),
            "answer" = NULL, "waitingFor" = NULL, "status" = e.status, "reason" = e.reason,
            "message" = e.message, "output" = e.output, "outputs" = e.outputs,
            "confirmed" = e.confirmed, "review" = e.review, "spent" = e.spent,
            "reported" = e.reported, "overBudget" = e."overBudget" IS TRUE, "breach" = e.breach,
            "followUp" = e."followUp", "outage" = e.outage,
            "completedAt" = CASE WHEN e.status <> 'queued' THEN now() END,
            "notBefore" = coalesce(e."notBefore", r."notBefore"),
            "handOff" = coalesce(e."handOff", r."handOff"),
            "startedAt" = (SELECT "startedAt" FROM "AgentJob" WHERE "runId" = r."id"
                ORDER BY "position" LIMIT 1),
            "lastSeq" = coalesce(e."lastSeq", (
                SELECT "seq" FROM "Event" WHERE "runId" = r."id" ORDER BY "seq" DESC LIMIT 1), 0)
        FROM e WHERE r."id" = e.id RETURNING r."id""#,
        Value::from_iter(releases.iter().map(row)),
        is_locked,
    );
    query.fetch_all(conn).await
}

fn row(&Release { run, next, spent, reported, job }: &Release) -> Value {
    let mut row = match next {
        Next::End(end) => json!({
            "status": end.status, "reason": end.reason, "message": end.message,
            "output": end.output, "outputs": end.outputs, "confirmed": end.confirmed,
            "overBudget": end.is_over_budget(), "breach": end.breach,
        }),
        Next::Review(review) => {
            let message = match review.reviewers.is_empty() {
                true => "Its agent has replied. It waits for the runs that it started.",
                false => "Its reply is with the reviewer.",
            };
            json!({"status": "queued", "message": message, "review": review})
        }
        Next::Requeue(next) => {
            let mut row = json!(next);
            row["status"] = "queued".into();
            row
        }
    };
    (row["id"], row["spent"], row["reported"]) = (json!(run), json!(spent), json!(reported));
    if let Some((end, last)) = job {
        let event = |(body, seq)| json!({"id": new_id("evn"), "seq": seq, "body": body});
        let events = Value::from_iter(last.events.iter().zip(last.after + 1..).map(event));
        row["token"] = json!(last.lease.token);
        row["lastSeq"] = json!(last.after as usize + last.events.len());
        row["job"] = json!({
            "id": last.job, "status": end.status, "message": end.message,
            "mayBeLive": end.may_be_live, "busyUntil": end.busy_until, "textId": new_id("stx"),
            "usage": end.bill.map(|charge| charge.usage),
            "charged": end.bill.map_or(0.0, |charge| charge.charged_usd),
            "accepted": last.accepted, "metadata": last.metadata, "events": events,
        });
    }
    row
}
