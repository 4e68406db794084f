//! The state of each plan. Whoever changes a plan holds the row lock of its run.

use crate::{Conn, Result, new_id, steps::EndedStep, unwrap_json};
use contract::{
    Limits, Origin, PlanSource, PlanVersion, Preferences, ProjectId, Reason, RunId, RunStatus,
};
use rules::{
    plans::{PlanControl, PlanStatus, StartedStep},
    supervision::RunEnd,
};
use serde::Deserialize;
use serde_json::json;
use sqlx::{query, query_scalar, types::Json};

/// The columns of a plan's run that are needed to advance the plan.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LockedPlan {
    pub id: RunId,
    pub name: String,
    pub status: RunStatus,
    pub message: Option<String>,
    pub abort_reason: Option<Reason>,
    pub origin: Origin,
    pub limits: Limits,
    pub depth: u32,
    pub caps: Vec<crate::runs::Cap>,
    pub lock: Option<String>,
    pub project_id: Option<ProjectId>,
}

/// Locks the plan's run. Returns None if the run is not a plan.
pub async fn lock(tx: &mut Conn, id: &RunId) -> Result<Option<LockedPlan>> {
    let query = query_scalar!(
        r#"SELECT to_json(head) AS "row!: Json<_>" FROM (
            SELECT "id", "name", "status", "message", "abortReason", "origin", "limits", "depth",
                "projectId", "caps", "lock"
            FROM "Run" r WHERE "id" = $1 AND "runtime" = 'plan' FOR NO KEY UPDATE) AS head"#,
        id.as_str()
    );
    Ok(query.fetch_optional(tx).await?.map(|row| row.0))
}

/// Does the same as [`lock`], but returns None if the run's row is in use.
pub async fn try_lock(tx: &mut Conn, id: &RunId) -> Result<Option<LockedPlan>> {
    let query = query_scalar!(
        r#"SELECT to_json(head) AS "row!: Json<_>" FROM (
            SELECT "id", "name", "status", "message", "abortReason", "origin", "limits", "depth",
                "projectId", "caps", "lock"
            FROM "Run" WHERE "id" = $1 FOR NO KEY UPDATE SKIP LOCKED) AS head"#,
        id.as_str()
    );
    Ok(query.fetch_optional(tx).await?.map(|row| row.0))
}

#[derive(Debug, Deserialize)]
pub struct PlanChanges {
    /// This counts the times that the plan has been saved, from 0.
    pub revision: i64,
    pub version: u32,
    pub control: PlanControl,
    /// The steps that have ended since the last revision, the earliest first.
    pub ended: Vec<EndedStep>,
    /// The operator may have changed the default limits since then.
    pub preferences: Preferences,
}

/// This is a separate statement after [`lock`], so that it sees what the lock's last holder stored.
pub async fn changes(tx: &mut Conn, id: &RunId) -> Result<PlanChanges> {
    let query = query_scalar!(
        r#"SELECT json_build_object(
            'revision', coalesce("revision", 0), 'version', coalesce("version", 1),
            'control', coalesce("control", '{}'),
            'preferences',
                coalesce((SELECT "value" FROM "Setting" WHERE "name" = 'preferences'), '{}'),
            'ended', ARRAY(
                SELECT to_json(ended) FROM "Step" s, LATERAL (
                    SELECT s."name", "id", "status", "reason", "message", "breach", "spent",
                        "completedAt", CASE WHEN s."name" = $2 THEN "outputs"->>'plan' END AS "plan"
                    FROM "Run" WHERE "id" = s."runId" OFFSET 0) AS ended
                WHERE s."planRunId" = $1 AND s."stage" = 'live' AND "completedAt" IS NOT NULL
                ORDER BY "completedAt")) AS "row!: Json<_>"
        FROM (SELECT) AS one LEFT JOIN "Plan" ON "runId" = $1"#,
        id.as_str(),
        rules::plans::PLANNER
    );
    Ok(query.fetch_one(tx).await?.0)
}

/// Reads the text of the plan's latest version.
pub async fn text(conn: &mut Conn, id: &RunId) -> Result<String> {
    query_scalar!(r#"SELECT "text" AS "text!" FROM "PlanText" WHERE "runId" = $1"#, id.as_str())
        .fetch_one(conn)
        .await
}

/// Lists a plan's versions, oldest first. A run that is not a plan has none.
pub async fn versions(conn: &mut Conn, id: &RunId) -> Result<Vec<PlanVersion>> {
    let query = query_scalar!(
        r#"SELECT to_json(each) AS "row!: Json<_>" FROM (
            SELECT 1 AS "version", 'submitted' AS "source", "prompt" AS "text", "createdAt"
            FROM "ListedRun" WHERE "id" = $1 AND "runtime" = 'plan'
            UNION ALL SELECT "version", "source", "text", "createdAt"
            FROM "PlanVersion" WHERE "runId" = $1
            ORDER BY "version") AS each"#,
        id.as_str()
    );
    query.fetch_all(conn).await.map(unwrap_json)
}

pub async fn add_version(
    tx: &mut Conn,
    id: &RunId,
    version: u32,
    source: PlanSource,
    text: &str,
) -> Result<()> {
    let query = query!(
        r#"INSERT INTO "PlanVersion" ("id", "runId", "version", "source", "text")
        VALUES ($1, $2, $3, $4, $5)"#,
        new_id("plv"),
        id.as_str(),
        version.cast_signed(),
        <&str>::from(source),
        text
    );
    query.execute(tx).await.map(drop)
}

pub struct PlanRevision<'a> {
    pub revision: i64,
    pub version: u32,
    pub control: &'a PlanControl,
    /// Each step that has changed, with None if it is to start afresh.
    pub steps: Vec<(&'a str, Option<&'a StartedStep>)>,
}

pub async fn save_revision(tx: &mut Conn, id: &RunId, new: PlanRevision<'_>) -> Result<()> {
    let (mut reset, mut started) = (Vec::new(), Vec::new());
    for (name, step) in new.steps {
        match step {
            None => reset.push(name),
            Some(StartedStep { run_id, stage, first_run_id }) => started.push(json!({
                "id": new_id("stp"), "name": name, "runId": run_id, "firstRunId": first_run_id,
                "stage": stage,
            })),
        }
    }
    let query = query!(
        r#"WITH reset AS (
            DELETE FROM "Step" WHERE "planRunId" = $2 AND "name" = ANY($6)
        ), started AS (
            INSERT INTO "Step" ("id", "planRunId", "name", "runId", "firstRunId", "stage")
            SELECT "id", $2, "name", "runId", "firstRunId", "stage"
            FROM jsonb_populate_recordset(NULL::"Step", $7)
            ON CONFLICT ("planRunId", "name") DO UPDATE
            SET ("runId", "firstRunId", "stage", "updatedAt") =
                (excluded."runId", excluded."firstRunId", excluded."stage", now()))
        INSERT INTO "Plan" ("id", "runId", "revision", "version", "control")
        VALUES ($1, $2, $3, $4, $5)
        ON CONFLICT ("runId") DO UPDATE
        SET ("revision", "version", "control", "updatedAt") = ($3, $4, $5, now())"#,
        new_id("pln"),
        id.as_str(),
        new.revision,
        new.version.cast_signed(),
        Json(new.control) as _,
        reset as _,
        Json(started) as _
    );
    query.execute(tx).await.map(drop)
}

pub async fn set_status(tx: &mut Conn, id: &RunId, state: &PlanStatus) -> Result<()> {
    let (status, message) = state.status_and_message();
    let mut row = json!({"status": status, "message": message});
    if let PlanStatus::Ended(end @ RunEnd { reason, output, confirmed, breach, .. }) = state {
        (row["reason"], row["output"]) = (json!(reason), json!(output));
        (row["confirmed"], row["overBudget"]) = (json!(confirmed), json!(end.is_over_budget()));
        row["breach"] = json!(breach);
    }
    let query = query!(
        r#"UPDATE "Run" r SET "status" = new."status", "reason" = new."reason",
            "message" = new."message", "output" = new."output", "confirmed" = new."confirmed",
            "overBudget" = new."overBudget" IS TRUE, "breach" = new."breach",
            "startedAt" = coalesce(r."startedAt", now()), "updatedAt" = clock_timestamp(),
            "completedAt" =
                CASE WHEN new."status" NOT IN ('running', 'waiting') THEN clock_timestamp() END
        FROM jsonb_populate_record(NULL::"Run", $2) AS new WHERE r."id" = $1"#,
        id.as_str(),
        row
    );
    query.execute(tx).await.map(drop)
}

/// Lists the plans that have not ended, oldest first, each with whether it may need advancing.
pub async fn unfinished(conn: &mut Conn) -> Result<Vec<(RunId, bool)>> {
    let query = query_scalar!(
        r#"SELECT json_build_array("id", "status" = 'queued' OR "abortReason" IS NOT NULL
            OR ("status" = 'waiting' AND "lock" IS NOT NULL)
            OR EXISTS (SELECT FROM "Step" s JOIN "Run" step ON step."id" = s."runId"
                WHERE s."planRunId" = r."id" AND s."stage" = 'live'
                    AND step."completedAt" IS NOT NULL)) AS "row!: Json<_>"
        FROM "Run" r WHERE "runtime" = 'plan' AND "completedAt" IS NULL ORDER BY "listedAt", "id""#
    );
    query.fetch_all(conn).await.map(unwrap_json)
}
