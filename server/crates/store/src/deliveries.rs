//! Results, alerts and briefs on their way to destinations. The trigger `followRunEnd` stores the
//! deliveries of a run's result.

use crate::{Conn, Result, Rows, cuid, rows::RawRow};
use contract::{DeliveryStatus, RunId, Time};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::{query, query_scalar, types::Json};
use std::time::Duration;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DueDelivery {
    pub id: String,
    /// With none, it goes to `FORGE_ALERT_URL`.
    pub destination: Option<String>,
    /// The run whose result it carries. With none, it carries `alert`.
    pub run_id: Option<RunId>,
    pub alert: Value,
    pub parts_sent: usize,
    /// The tries of its present part, with the one that is about to be made.
    pub attempts: u32,
    pub failing_since: Option<Time>,
}

/// Who gets a message that is no run's result.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    Alerts { has_alert_url: bool },
    Brief,
}

pub async fn add(conn: &mut Conn, to: Audience, alert: &(impl Serialize + Sync)) -> Result<()> {
    let query = query!(
        r#"INSERT INTO "Delivery" ("id", "destination", "alert")
        SELECT 'dlv_' || left(md5(concat($1::text, name)), 24), name, $2 FROM (
            SELECT "name" FROM "Destination"
            WHERE "deletedAt" IS NULL AND CASE WHEN $3 THEN "brief" ELSE "alerts" END
            UNION ALL SELECT NULL WHERE $4) AS each (name)"#,
        cuid(),
        Json(alert) as _,
        to == Audience::Brief,
        to == Audience::Alerts { has_alert_url: true }
    );
    query.execute(conn).await.map(drop)
}

/// Claims each destination's next delivery, if it is due. No other process can claim it for `span`.
pub async fn claim(
    conn: &mut Conn,
    has_alert_url: bool,
    span: Duration,
) -> Result<Rows<DueDelivery>> {
    let query = query_scalar!(
        r#"UPDATE "Delivery" d
        SET "attempts" = "attempts" + 1, "notBefore" = now() + $2, "inFlight" = true,
            "updatedAt" = now()
        WHERE "notBefore" <= now() AND "status" = 'pending'
            AND "id" IN (SELECT "id" FROM "NextDelivery" WHERE "destination" IS NOT NULL OR $1)
        RETURNING to_jsonb(d) AS "row!: RawRow""#,
        has_alert_url,
        crate::interval(span) as _
    );
    query.fetch_all(conn).await.map(Rows::new)
}

/// Returns how long it is until a delivery can be claimed, or None if none waits.
pub async fn until_next(conn: &mut Conn, has_alert_url: bool) -> Result<Option<Duration>> {
    let query = query_scalar!(
        r#"SELECT extract(epoch FROM min("notBefore") - now())::float8 FROM "NextDelivery"
        WHERE "destination" IS NOT NULL OR $1"#,
        has_alert_url
    );
    Ok(query.fetch_one(conn).await?.map(|seconds| Duration::from_secs_f64(seconds.max(0.0))))
}

/// Records a try that failed.
pub async fn postpone(conn: &mut Conn, id: &str, error: &str, span: Duration) -> Result<()> {
    let query = query!(
        r#"UPDATE "Delivery" SET "notBefore" = now() + $3, "error" = $2, "inFlight" = false,
            "failingSince" = coalesce("failingSince", now())
        WHERE "id" = $1 AND "status" = 'pending'"#,
        id,
        error,
        crate::interval(span) as _
    );
    query.execute(conn).await.map(drop)
}

/// Records that a part has arrived. The destination's next message waits for `pace`.
pub async fn advance(tx: &mut Conn, delivery: &DueDelivery, pace: Duration) -> Result<()> {
    let query = query!(
        r#"WITH others AS (
            UPDATE "Delivery" SET "notBefore" = greatest("notBefore", now() + $4) WHERE "id" = (
                SELECT "id" FROM "Delivery"
                WHERE "destination" IS NOT DISTINCT FROM $2 AND "status" = 'pending' AND "id" <> $1
                ORDER BY "createdAt", "id" LIMIT 1))
        UPDATE "Delivery" SET "partsSent" = $3, "attempts" = 0, "error" = NULL,
            "failingSince" = NULL, "notBefore" = now() + $4, "inFlight" = false
        WHERE "id" = $1 AND "partsSent" < $3"#,
        delivery.id,
        delivery.destination,
        delivery.parts_sent as i32 + 1,
        crate::interval(pace) as _
    );
    query.execute(tx).await.map(drop)
}

/// Ends a delivery. One that carries no run's result is deleted, unless it can be sent again, and
/// then it is kept for 30 days.
pub async fn finish(
    tx: &mut Conn,
    id: &str,
    status: DeliveryStatus,
    error: Option<&str>,
) -> Result<()> {
    let query = query!(
        r#"WITH alerts AS (
            DELETE FROM "Delivery" WHERE "runId" IS NULL AND (
                "id" = $1 AND ($2 <> 'failed' OR "destination" IS NULL)
                OR "endedAt" < now() - interval '30 days'))
        UPDATE "Delivery" SET "status" = $2, "error" = $3, "endedAt" = now(), "updatedAt" = now()
        WHERE "id" = $1 AND ("runId" IS NOT NULL OR $2 = 'failed' AND "destination" IS NOT NULL)"#,
        id,
        <&str>::from(status),
        error
    );
    query.execute(tx).await.map(drop)
}

/// Queues again the messages that were given up, and that this inbox item is about. Returns how
/// many there are.
pub async fn send_again(tx: &mut Conn, item: &contract::InboxId) -> Result<u64> {
    let query = query!(
        r#"UPDATE "Delivery" d SET "status" = 'pending', "attempts" = 0, "notBefore" = now(),
            "failingSince" = NULL, "endedAt" = NULL, "updatedAt" = now()
        FROM "InboxItem" i
        WHERE i."id" = $1 AND d."destination" = i."subject" AND d."status" = 'failed'
            AND d."endedAt" >= i."createdAt" - interval '1 minute'"#,
        item.as_str()
    );
    Ok(query.execute(tx).await?.rows_affected())
}

/// Counts the deliveries that wait for `FORGE_ALERT_URL`, and those that wait at all.
pub async fn count(conn: &mut Conn) -> Result<(u32, u32)> {
    let query = query!(
        r#"SELECT (count(*) FILTER (WHERE "destination" IS NULL))::int AS "alerts!",
            count(*)::int AS "all!"
        FROM "Delivery" WHERE "status" = 'pending'"#
    );
    query.fetch_one(conn).await.map(|row| (row.alerts.cast_unsigned(), row.all.cast_unsigned()))
}
