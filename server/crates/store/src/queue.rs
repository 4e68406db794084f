//! Puts runs in the queue, gives them leases, and takes over those whose process is gone.

use crate::{
    Conn, Error, Result, Rows,
    agents::DefinedAgent,
    jobs::LiveJob,
    leases::{LEASE, Lease},
    ledger::SpendingTerms,
    locks::{Lock, NAMESPACE},
    rows::RawRow,
    runs::{RunSpec, RuntimeId},
};
use contract::{Preferences, Reason, Run, RunId, Time};
use rules::{outages::OngoingOutage, steering::Steer, supervision::Spent};
use serde::Deserialize;
use serde_json::{Value, json};
use sqlx::{query, query_scalar, types::Json};
use std::{collections::HashMap, ops::Deref};

/// A stored run, with what its earlier jobs have left behind.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClaimedRun {
    #[serde(flatten)]
    pub spec: RunSpec,
    /// It is empty for a run that was only read, so that any write under its lease is refused.
    #[serde(default)]
    lease_token: String,
    /// Its agent, if a file defines it.
    pub defined: Option<DefinedAgent>,
    pub spent: Spent,
    pub hand_off: Option<String>,
    /// The reply that ended in a question, if its next job is the follow-up to that.
    pub follow_up: Option<String>,
    pub outage: Option<OngoingOutage>,
    pub abort_reason: Option<Reason>,
    #[serde(default)]
    pub steers: Vec<Steer>,
    pub job_count: u32,
    /// The number of its last event, as of the end of its last job.
    pub last_seq: u32,
}

impl Deref for ClaimedRun {
    type Target = RunSpec;

    fn deref(&self) -> &RunSpec {
        &self.spec
    }
}

impl ClaimedRun {
    pub fn lease(&self) -> Lease {
        Lease { run: self.id.clone(), token: self.lease_token.clone() }
    }

    /// What the runtime calls the run's agent.
    pub fn agent_id(&self) -> &str {
        self.defined.as_ref().and_then(DefinedAgent::synced_id).unwrap_or(&self.agent)
    }
}

/// The time and the preferences, as of the statement that claimed some runs.
pub struct ClaimContext {
    pub now: Time,
    pub preferences: Preferences,
}

impl ClaimContext {
    pub(crate) fn new(now: Time, preferences: Option<Json<Preferences>>) -> Self {
        Self { now, preferences: preferences.map(|it| it.0).unwrap_or_default() }
    }
}

/// How many runs of one runtime this process is set up to allow at once, across all processes.
#[derive(Clone, Debug)]
pub struct Capacity {
    pub runtime: RuntimeId,
    pub configured: u32,
    pub terms: SpendingTerms,
}

impl Capacity {
    pub(crate) fn columns(all: &[Self]) -> (Vec<&str>, Vec<i32>) {
        all.iter().map(|it| (it.runtime.as_str(), it.configured.cast_signed())).unzip()
    }
}

/// The first job of each new run that may skip the queue, if admission lets it.
pub struct Starts {
    pub capacity: Capacity,
    pub jobs: Vec<LiveJob>,
}

pub struct Inserted {
    pub context: ClaimContext,
    pub runs: Vec<StoredRun>,
}

pub struct StoredRun {
    pub run: Run,
    pub started: Option<(ClaimedRun, LiveJob)>,
    /// It is known to wait for nothing but its turn.
    pub waits_its_turn: bool,
}

/// Stores runs, and returns those that were stored. A run is left out if its fire, its idempotency
/// key, its todo or its phase already has one. An agent's file decides its runtime and default
/// lock. Steps are stored a microsecond apart, which keeps them in their plan's order, and a
/// runner's runs keep the order in which it stores them.
pub async fn enqueue(
    conn: &mut Conn,
    runs: &[RunSpec],
    starts: Option<&Starts>,
) -> Result<Inserted> {
    let jobs = starts.iter().flat_map(|starts| &starts.jobs);
    let jobs = HashMap::<_, _>::from_iter(jobs.map(|job| (job.run_id.as_str(), job)));
    let query = query!(
        r#"WITH new AS MATERIALIZED (
            SELECT asked.*, "ownAgent", place, defined."sync", to_jsonb(defined) AS "defined",
                coalesce(defined."spec"->>'runtime', asked."runtime") AS "ownRuntime",
                coalesce(asked."lock", defined."spec"->>'lock') AS "ownLock",
                CASE WHEN asked."origin" = 'runner' THEN clock_timestamp() ELSE now() END
                    + CASE WHEN asked."origin" = 'step' THEN place ELSE 0 END
                    * interval '1 microsecond' AS "createdAt",
                coalesce(asked."scheduleId", "inheritedCharge"(
                    coalesce(asked."parentId", asked."tickId", asked."followsId"),
                    CASE WHEN asked."phase" IS NULL THEN asked."runner" ELSE 'projects' END)
                ) AS "chargedTo"
            FROM jsonb_array_elements($1) WITH ORDINALITY AS each (fields, place),
                jsonb_to_record(fields) AS asked (
                    "id" text, "name" text, "agent" text, "prompt" text, "limits" jsonb,
                    "doneWhen" jsonb, "mode" text, "origin" text, "depth" int, "scheduleId" text,
                    "parentId" text, "followsId" text, "continues" jsonb, "lane" text,
                    "dueAt" timestamptz, "runner" text, "tickId" text, "todoId" text,
                    "projectId" text, "phase" text, "step" jsonb, "idempotencyKey" text,
                    "requestDigest" text, "runtime" text, "lock" text, "caps" jsonb,
                    "deliver" text[], "preflight" jsonb, "upstream" text[])
                CROSS JOIN LATERAL "agentKey"(asked."agent") AS "ownAgent"
                LEFT JOIN LATERAL "agentCalled"("ownAgent") AS defined ON true
        ), admitted AS MATERIALIZED (
            SELECT "admitNew"($3, $4, $9, ARRAY(
                SELECT ROW("id", "ownRuntime", "ownAgent", "lane", "ownLock", "parentId",
                    "followsId", "chargedTo", coalesce("dueAt", "createdAt"), NULL,
                    CASE WHEN "preflight" IS NOT NULL THEN 'preflight'
                        WHEN "sync" = 'pending' THEN 'agentSync' END,
                    "origin", "caps", "step"->'price')::"QueuedRun"
                FROM new WHERE "ownRuntime" = $3 AND $2::jsonb ? "id"), $5, $6) AS blockers
        ), run AS (
            INSERT INTO "Run" (
                "id", "name", "agent", "prompt", "limits", "doneWhen", "mode", "origin", "depth",
                "scheduleId", "parentId", "followsId", "continues", "lane", "dueAt", "runner",
                "tickId", "todoId", "projectId", "phase", "step", "idempotencyKey", "requestDigest",
                "runtime", "lock", "chargedTo", "createdAt", "caps",
                "status", "startedAt", "leaseToken", "leasedUntil",
                "deliver", "preflight", "upstream")
            SELECT "id", "name", "ownAgent", "prompt", "limits", "doneWhen", "mode", "origin",
                "depth", "scheduleId", "parentId", "followsId", "continues", "lane", "dueAt",
                "runner",
                "tickId", "todoId", "projectId", "phase", "step", "idempotencyKey", "requestDigest",
                "ownRuntime", "ownLock", "chargedTo", "createdAt", "caps",
                CASE WHEN starts THEN 'running' ELSE 'queued' END, CASE WHEN starts THEN now() END,
                CASE WHEN starts THEN $7::text END,
                CASE WHEN starts THEN clock_timestamp() + $8::interval END,
                "deliver", "preflight", "upstream"
            FROM new, LATERAL (
                SELECT jsonb_typeof((TABLE admitted)->"id") = 'number') AS may (starts)
            ON CONFLICT DO NOTHING
            RETURNING "id", "runtime", "lock", "status", "startedAt", "leaseToken", "createdAt",
                "agent", "transcriptExpired", "spent", "lastSeq", 0 AS "jobCount"
        ), job AS (
            INSERT INTO "AgentJob" ("id", "runId", "position", "conversationId", "turnId",
                "agentId", "taskPrompt", "metadata", "status", "accounts", "reservedUsd")
            SELECT job->>'id', "id", 1, job->>'conversationId', job->>'turnId',
                coalesce(CASE "ownRuntime" WHEN 'librechat' THEN "defined"->>'remoteId' END,
                    "ownAgent"),
                job->>'taskPrompt', job->'metadata',
                'running', "accountsOf"("chargedTo", "caps"), ((TABLE admitted)->"id")::float8
            FROM new, LATERAL (SELECT $2->"id") AS first (job)
            WHERE "id" = ANY(ARRAY(SELECT "id" FROM run WHERE "status" = 'running'))
        )
        SELECT clock_timestamp() AS "now!",
            (SELECT "value" FROM "Setting" WHERE "name" = 'preferences' AND $3 IS NOT NULL)
                AS "preferences: Json<Preferences>",
            (TABLE admitted) AS "blockers",
            ARRAY(SELECT "defined" FROM new ORDER BY place) AS "agents!: Vec<Option<Value>>",
            ARRAY(SELECT to_json(run) FROM run) AS "runs!""#,
        Json(runs) as _,
        Json(&jobs) as _,
        starts.map(|starts| starts.capacity.runtime.as_str()),
        starts.map(|starts| starts.capacity.configured.cast_signed()),
        NAMESPACE,
        Lock::Dispatch as i32,
        crate::cuid(),
        LEASE as _,
        starts.map(|starts| Json(starts.capacity.terms)) as _,
    );
    let row = query.fetch_one(conn).await?;
    let stored = HashMap::<_, _>::from_iter(row.runs.iter().map(|it| (it["id"].as_str(), it)));
    let read = |(spec, agent): (&RunSpec, _)| {
        let (id, mut fields) = (spec.id.as_str(), json!(spec));
        // The statement returns only what it has decided, so that no prompt travels twice.
        for (name, value) in stored.get(&Some(id))?.as_object()? {
            fields[name] = value.clone();
        }
        (fields["defined"], fields["jobs"]) = (json!(agent), json!([]));
        let waits_its_turn = row.blockers.as_ref().is_some_and(|all| all[id] == "noSlot");
        Some(stored_run(&fields, jobs.get(id).copied(), waits_its_turn).map_err(Error::decode))
    };
    let runs = runs.iter().zip(&row.agents).filter_map(read).collect::<Result<_>>()?;
    Ok(Inserted { context: ClaimContext::new(row.now, row.preferences), runs })
}

fn stored_run(
    fields: &Value,
    job: Option<&LiveJob>,
    waits_its_turn: bool,
) -> serde_json::Result<StoredRun> {
    let (mut run, mut started) = (Run::deserialize(fields)?, None);
    if let Some((started_at, job)) = run.started_at.zip(job) {
        let claimed = ClaimedRun::deserialize(fields)?;
        let job = LiveJob { agent_id: claimed.agent_id().to_owned(), started_at, ..job.clone() };
        run.jobs.push(job.as_shown());
        started = Some((claimed, job));
    }
    Ok(StoredRun { run, started, waits_its_turn })
}

/// What the dispatcher needs to tell whether it has anything to do, and when it next may.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct QueueSnapshot {
    pub now: Time,
    /// The runtimes that have queued runs and a free slot.
    pub startable: Vec<RuntimeId>,
    pub is_empty: bool,
    pub has_expired_lease: bool,
    pub has_reviews: bool,
    /// Some queued runs are of a runtime that is not among the capacities.
    pub has_stranded: bool,
    /// This also counts the agents that may never have begun.
    pub has_strays: bool,
    /// When a retry falls due, a lease runs out, or a hold or the wait for a tool ends.
    pub next_change: Option<Time>,
}

pub async fn snapshot(
    conn: &mut Conn,
    capacities: &[Capacity],
    unusable: &[&str],
) -> Result<QueueSnapshot> {
    let (runtimes, configured) = Capacity::columns(capacities);
    let query = query_scalar!(
        r#"SELECT json_build_object(
            'now', clock_timestamp(),
            'startable', ARRAY(
                SELECT kind FROM unnest($1::text[], $2::int[]) AS known (kind, configured)
                WHERE CASE WHEN EXISTS (
                    SELECT FROM "QueuedRun"
                    WHERE "runtime" = kind AND "agent" <> '' AND "delay" IS NULL OFFSET 0)
                THEN (
                    SELECT "blocker" IS NULL AND "free" > 0 FROM "capacityOf"(kind, configured)
                ) END),
            'isEmpty', NOT EXISTS (SELECT FROM "Run" WHERE "status" = 'queued' OFFSET 0),
            'hasExpiredLease', (first_expiry <= clock_timestamp()) IS TRUE,
            'hasReviews', (
                SELECT "id" FROM "Run" WHERE "review" IS NOT NULL AND "status" = 'queued'
                ORDER BY "id" LIMIT 1) IS NOT NULL,
            'hasStranded', EXISTS (
                SELECT FROM "Run" WHERE "status" = 'queued' AND "runtime" = ANY($3) OFFSET 0),
            'hasStrays', ((SELECT max("completedAt") FROM "AgentJob" WHERE "mayBeLive")
                > now() - interval '1 day') IS TRUE,
            'nextChange', least(first_expiry,
                (SELECT min("busyUntil") FROM "AgentJob" WHERE "busyUntil" > now()),
                (SELECT min("heldUntil") FROM "RuntimeState"
                    WHERE "runtime" = ANY($1) AND "heldUntil" > now()),
                (SELECT "notBefore" FROM "Run"
                    WHERE "status" = 'queued' AND "notBefore" > "createdAt" AND "notBefore" > now()
                    ORDER BY "notBefore" LIMIT 1))
        ) AS "snapshot!: Json<QueueSnapshot>"
        FROM (
            SELECT min("leasedUntil") AS first_expiry FROM "LeasedRun" WHERE "runtime" = ANY($1)
        ) AS live"#,
        &runtimes as _,
        &configured,
        unusable as _,
    );
    Ok(query.fetch_one(conn).await?.0)
}

/// Locks the oldest queued run of each agent on these runtimes.
pub async fn lock_one_of_each_agent(
    tx: &mut Conn,
    runtimes: &[&str],
    limit: u32,
) -> Result<Rows<ClaimedRun>> {
    let query = query_scalar!(
        r#"SELECT "id" FROM "Run" WHERE "status" = 'queued' AND "id" = ANY(ARRAY(
            SELECT DISTINCT ON ("agent") "id" FROM "QueuedRun"
            WHERE "runtime" = ANY($1) AND "agent" <> '' AND "delay" IS NULL
            ORDER BY "agent", "listedAt"))
        ORDER BY "id" LIMIT $2 FOR NO KEY UPDATE SKIP LOCKED"#,
        runtimes as _,
        i64::from(limit),
    );
    let ids = query.fetch_all(&mut *tx).await?;
    Ok(read_locked(tx, &ids, "").await?.1)
}

/// Gives admitted runs their leases and their jobs.
pub async fn start(tx: &mut Conn, starts: &[(ClaimedRun, LiveJob)]) -> Result<()> {
    if starts.is_empty() {
        return Ok(());
    }
    let (tokens, jobs): (Vec<_>, Vec<_>) =
        starts.iter().map(|(run, job)| (run.lease_token.as_str(), Json(job))).unzip();
    let query = query!(
        r#"WITH run AS (
            UPDATE "Run" SET "status" = 'running', "message" = NULL, "updatedAt" = now(),
                "startedAt" = coalesce("startedAt", now()), "leaseToken" = token,
                "leasedUntil" = clock_timestamp() + $3::interval
            FROM unnest($1::text[], $2::jsonb[]) AS wanted (token, job) WHERE "id" = job->>'runId'
            RETURNING "parentId", "createdAt", job, "accountsOf"("chargedTo", "caps") AS payers)
        INSERT INTO "AgentJob" ("id", "runId", "position", "conversationId", "turnId", "agentId",
            "taskPrompt", "retryCount", "startedAt", "metadata", "status", "reservedUsd",
            "accounts", "parentJobId")
        SELECT new."id", "runId", "position", "conversationId", "turnId", "agentId",
            "taskPrompt", "retryCount", "startedAt", "metadata", 'running', "reservedUsd", payers,
            CASE WHEN run."parentId" IS NOT NULL THEN (
                SELECT "id" FROM "AgentJob"
                WHERE "runId" = run."parentId" AND "startedAt" <= run."createdAt"
                ORDER BY "position" DESC LIMIT 1) END
        FROM run, jsonb_populate_record(NULL::"AgentJob", job) AS new"#,
        &tokens as _,
        &jobs as _,
        LEASE as _,
    );
    query.execute(tx).await.map(drop)
}

/// Takes the leases of up to `limit` runs whose own have run out.
pub async fn take_over_expired(
    tx: &mut Conn,
    capacities: &[Capacity],
    limit: u32,
) -> Result<(ClaimContext, Rows<ClaimedRun>)> {
    let ((runtimes, _), token) = (Capacity::columns(capacities), crate::cuid());
    let take = query_scalar!(
        r#"UPDATE "Run" SET "leaseToken" = $1, "leasedUntil" = clock_timestamp() + $2::interval,
            "held" = false, "updatedAt" = now()
        WHERE "id" = ANY(ARRAY(
            SELECT "id" FROM "LeasedRun"
            WHERE "runtime" = ANY($3) AND "leasedUntil" <= statement_timestamp()
            ORDER BY "leasedUntil", "id" LIMIT $4 FOR NO KEY UPDATE SKIP LOCKED))
        RETURNING "id""#,
        token,
        LEASE as _,
        &runtimes as _,
        i64::from(limit),
    );
    let taken = take.fetch_all(&mut *tx).await?;
    read_locked(tx, &taken, &token).await
}

/// Reads runs that an earlier statement has locked, in the order of the queue. Being a statement of
/// its own, it sees all that was committed before they were locked.
pub(crate) async fn read_locked(
    tx: &mut Conn,
    ids: &[String],
    token: &str,
) -> Result<(ClaimContext, Rows<ClaimedRun>)> {
    let read = query!(
        r#"SELECT clock_timestamp() AS "now!",
            (SELECT "value" FROM "Setting" WHERE "name" = 'preferences')
                AS "preferences: Json<Preferences>",
            ARRAY(SELECT to_json(run) FROM unnest($1::text[]) AS wanted, LATERAL (
                SELECT *, $2::text AS "leaseToken" FROM "ClaimedRun" WHERE "id" = wanted OFFSET 0
            ) AS run ORDER BY "parentId" IS NULL, "listedAt", "id") AS "runs!: Vec<RawRow>""#,
        ids,
        token,
    );
    let row = read.fetch_one(tx).await?;
    Ok((ClaimContext::new(row.now, row.preferences), Rows::new(row.runs)))
}

/// Reads what it takes to stop a run's agent. It leaves out every JSON column, so that a run which
/// was set aside as unreadable can still be stopped.
pub async fn read_to_stop(conn: &mut Conn, id: &RunId) -> Result<ClaimedRun> {
    let query = query_scalar!(
        r#"SELECT to_jsonb(r) - '{defined, step, continues, outage, steers}'::text[]
            || '{"limits": {}, "doneWhen": [], "spent": {}, "caps": []}' AS "run!: Json<_>"
        FROM "ClaimedRun" r WHERE "id" = $1"#,
        id.as_str()
    );
    Ok(query.fetch_one(conn).await?.0)
}

/// Reads a run without taking its lease.
pub async fn read(conn: &mut Conn, id: &RunId) -> Result<ClaimedRun> {
    let query = query_scalar!(
        r#"SELECT to_json(r) AS "run!: Json<ClaimedRun>" FROM "ClaimedRun" r WHERE "id" = $1"#,
        id.as_str()
    );
    Ok(query.fetch_one(conn).await?.0)
}
