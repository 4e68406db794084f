//! What the watchdog asks of the database.

use crate::{Conn, Result, new_id};
use contract::{RunId, Time};
use rules::outages::Outage;
use serde::Deserialize;
use sqlx::{query_scalar, types::Json};
use std::time::Duration;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Vitals {
    pub now: Time,
    pub next_fire_at: Option<Time>,
    /// The services that runs wait for, each with whether that has lasted for `outage_span`.
    pub outages: Vec<(Outage, bool)>,
    /// The first few runs in each runtime's queue, if they have waited there for `queue_span`.
    pub long_queued: Vec<RunId>,
    /// The subjects that begin with `prefix`, of the unresolved inbox items about outages.
    pub open_subjects: Vec<String>,
}

/// It is one statement, because even an idle Forge sends it all day. It also makes a write that
/// nobody reads, so that it fails if the database takes none.
///
/// A new try after an outage is taken to have got through once it has written something and lasted
/// a while, or once it has outlasted the two minutes for which LibreChat silently retries a
/// provider.
pub async fn vitals(
    conn: &mut Conn,
    runtimes: &[&str],
    prefix: &str,
    outage_span: Duration,
    queue_span: Duration,
) -> Result<Vitals> {
    let query = query_scalar!(
        r#"WITH written AS (
            INSERT INTO "Setting" ("id", "name", "value") VALUES ($1, 'watchdog', 'null')
            ON CONFLICT ("name") DO UPDATE SET "updatedAt" = now()
        ), outages AS (
            SELECT jsonb_build_array(jsonb_build_object(
                'service', "outage"->>'service', 'message', max("outage"->>'message')
            ), min(("outage"->>'since')::timestamptz) < now() - $4::interval)
            FROM "Run" r
            WHERE "status" IN ('queued', 'running') AND "outage" IS NOT NULL AND NOT EXISTS (
                SELECT FROM "AgentJob" j WHERE "runId" = r."id" AND "status" = 'running'
                    AND "waitingSince" IS NULL AND "startedAt" < now() - CASE
                        WHEN EXISTS (SELECT FROM "Event"
                            WHERE "runId" = r."id" AND "seq" > r."lastSeq" AND "jobId" = j."id")
                        THEN interval '20 seconds' ELSE interval '150 seconds' END)
            GROUP BY "outage"->>'service'
        ), long_queued AS (
            SELECT "id" FROM unnest($2::text[]) AS kind, LATERAL (
                SELECT "id", "listedAt" FROM "QueuedRun"
                WHERE "runtime" = kind AND "agent" <> '' AND "delay" IS NULL
                ORDER BY "parentId" IS NULL, "listedAt", "id" LIMIT 5) AS first
            WHERE "listedAt" < now() - $5::interval
        )
        SELECT jsonb_build_object('now', now(),
            'nextFireAt', (SELECT min("nextFireAt") FROM "Schedule"),
            'outages', ARRAY(TABLE outages), 'longQueued', ARRAY(TABLE long_queued),
            'openSubjects', ARRAY(SELECT "subject" FROM "InboxItem"
                WHERE "kind" = 'outage' AND "resolvedAt" IS NULL AND starts_with("subject", $3))
        ) AS "vitals!: Json<Vitals>""#,
        new_id("cfg"),
        runtimes as _,
        prefix,
        crate::interval(outage_span) as _,
        crate::interval(queue_span) as _,
    );
    Ok(query.fetch_one(conn).await?.0)
}

pub async fn is_read_only(conn: &mut Conn) -> Result<bool> {
    let query = query_scalar!(r#"SELECT current_setting('transaction_read_only')::bool AS "is!""#);
    query.fetch_one(conn).await
}
