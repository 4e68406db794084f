//! What has been spent, and whether more may be. Each change of a job's charge is booked by a
//! trigger, and the rule itself is the database function `spendingVerdict`.

use crate::{
    Conn, Result,
    locks::{Lock, NAMESPACE},
    runs::Cap,
    unwrap_json,
};
use contract::{Breach, Budget, JobId, RunId, Time};
use rules::supervision::Billing;
use serde::{Deserialize, Serialize};
use sqlx::{query, query_scalar, types::Json};

/// What the ledger's functions need that only the calling process knows.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SpendingTerms {
    pub billing: Billing,
    pub day_start: Time,
    pub month_start: Time,
    pub default_budget: Budget,
    pub assumed_usd: f64,
}

/// Why some work may not begin.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
pub enum Refusal {
    /// It must wait, for the reason with this name.
    Wait(String),
    OverLimit(Breach),
}

/// Returns those of `runs` that a used-up limit covers. `caps` replaces the runs' own. `are_new`
/// says that they would also add to the day's count of runs.
pub async fn breaches(
    conn: &mut Conn,
    runs: &[&str],
    caps: Option<&[Cap]>,
    terms: &SpendingTerms,
    are_new: bool,
) -> Result<Vec<(RunId, Breach)>> {
    let query = query_scalar!(
        r#"SELECT jsonb_build_array(unnest(ids), verdict) AS "row!: Json<(RunId, Breach)>" FROM (
            SELECT array_agg("id") AS ids, "spendingVerdict"("limitsOver"(
                "chargedTo", coalesce($2, "caps"),
                (SELECT "value" FROM "Setting" WHERE "name" = 'preferences'), $3
            ), '{}', 0, false, $4) AS verdict
            FROM (
                SELECT "id", "chargedTo", "capsOver"("id", "delegates", "caps") AS "caps"
                FROM "Run" WHERE "id" = ANY($1)) AS run
            GROUP BY "chargedTo", "caps" OFFSET 0) AS judged
        WHERE jsonb_typeof(verdict) = 'object'"#,
        runs as _,
        caps.map(Json) as _,
        Json(terms) as _,
        are_new,
    );
    query.fetch_all(conn).await.map(unwrap_json)
}

/// Sets aside the money for a job's next call, unless that is refused.
pub async fn reserve_call(
    conn: &mut Conn,
    (job, caps): (&JobId, &[Cap]),
    (at_least_usd, is_first): (f64, bool),
    terms: &SpendingTerms,
) -> Result<Option<Refusal>> {
    let query = query_scalar!(
        r#"SELECT "reserveCall"($1, $2, $3, $4, $5, $6, $7) AS "refusal: Json<Refusal>""#,
        job.as_str(),
        Json(caps) as _,
        at_least_usd,
        is_first,
        Json(terms) as _,
        NAMESPACE,
        Lock::Dispatch as i32,
    );
    Ok(query.fetch_one(conn).await?.map(|refusal| refusal.0))
}

/// Frees the money that is set aside for a job.
pub async fn release(conn: &mut Conn, job: &JobId) -> Result<()> {
    let query = query!(r#"UPDATE "AgentJob" SET "reservedUsd" = 0 WHERE "id" = $1"#, job.as_str());
    query.execute(conn).await.map(drop)
}

/// Merges the rows that nobody adds to any more, and drops the accounts of runs that ended long
/// ago. The display zone may change, so no row crosses a time at which today or this month begins
/// in any zone. Zones lie between 14 hours ahead of UTC and 12 hours behind it.
pub async fn compact(tx: &mut Conn) -> Result<()> {
    let query = query!(
        r#"WITH old AS (
            SELECT "id", "account", CASE
                    WHEN "startsAt" >= now() - interval '26 hours' THEN "startsAt"
                    WHEN "startsAt" < now() - interval '33 days' THEN 'epoch'
                    ELSE least("startsAt",
                        date_trunc('month', "startsAt" + interval '14 hours') + interval '12 hours')
                END AS target,
                starts_with("account", 'run_') AND EXISTS (SELECT FROM "Run" WHERE "id" = "account"
                    AND "completedAt" < now() - interval '1 day' OFFSET 0) AS is_closed
            FROM "Ledger" WHERE "startsAt" < now() - interval '20 minutes'
        ), moved AS (
            DELETE FROM "Ledger" l USING old
            WHERE l."id" = old."id"
                AND (is_closed OR l."id" <> "ledgerRowId"(old."account", target, 0))
            RETURNING l."account", target, is_closed, "usd", "lacksPrice")
        INSERT INTO "Ledger" AS booked ("id", "account", "startsAt", "usd", "lacksPrice")
        SELECT "ledgerRowId"("account", target, 0), "account", target, sum("usd"),
            bool_or("lacksPrice")
        FROM moved WHERE NOT is_closed GROUP BY "account", target
        ON CONFLICT ("id") DO UPDATE SET "usd" = booked."usd" + excluded."usd",
            "lacksPrice" = booked."lacksPrice" OR excluded."lacksPrice", "updatedAt" = now()"#
    );
    query.execute(tx).await.map(drop)
}

/// Lists the top runs that this budget has ended since then, and that nobody has followed up. Of a
/// schedule's runs it lists only the latest.
pub async fn stopped_by(
    conn: &mut Conn,
    breach: &Breach,
    since: Time,
    limit: u32,
) -> Result<Vec<RunId>> {
    let query = query_scalar!(
        r#"SELECT to_jsonb("id") AS "id!: Json<RunId>" FROM (
            SELECT DISTINCT ON (coalesce("scheduleId", "id")) "id", "completedAt" FROM "Run"
            WHERE "completedAt" >= $3 AND "parentId" IS NULL
                AND "breach"->>'account' = $1 AND "breach"->>'limit' = $2
            ORDER BY coalesce("scheduleId", "id"), "completedAt" DESC) AS stopped
        WHERE NOT EXISTS (SELECT FROM "Run" WHERE "followsId" = stopped."id")
        ORDER BY "completedAt" LIMIT $4"#,
        breach.account,
        breach.limit.to_string(),
        since,
        i64::from(limit),
    );
    query.fetch_all(conn).await.map(unwrap_json)
}

/// Whether a budget ended this run.
pub async fn was_over_budget(conn: &mut Conn, run: &RunId) -> Result<bool> {
    let query = query_scalar!(r#"SELECT "overBudget" FROM "Run" WHERE "id" = $1"#, run.as_str());
    Ok(query.fetch_optional(conn).await? == Some(true))
}

/// Sums up all that has been booked since the present day or month began.
pub async fn booked_since(conn: &mut Conn, start: Time) -> Result<f64> {
    let query = query_scalar!(
        r#"SELECT coalesce(sum("usd"), 0) AS "usd!" FROM "Ledger"
        WHERE "account" = 'all' AND "startsAt" >= $1"#,
        start
    );
    query.fetch_one(conn).await
}
