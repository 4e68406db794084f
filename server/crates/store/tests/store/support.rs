//! Rows that several tests need.

use contract::{JobId, RunId};
use store::{cuid, events::EventBatch, leases::Lease};
use test_database::TestDatabase;

pub async fn add_queued_run(database: &TestDatabase) -> RunId {
    let id = RunId::from_cuid(&cuid());
    let insert = format!(
        r#"INSERT INTO "Run" ("id", "name", "agent", "prompt", "origin", "status")
        VALUES ('{id}', 'Report', 'agent_worker', 'Write it', 'one_off', 'queued')"#
    );
    database.sql(&insert).await;
    id
}

/// Adds a running run with its first job, and returns an empty batch of events under its lease.
pub async fn add_live_run(database: &TestDatabase) -> EventBatch {
    let (run, job) = (add_queued_run(database).await, JobId::from_cuid(&cuid()));
    database.sql(&insert_job(&run, &job, 1)).await;
    let lease = take_lease(database, &run).await;
    EventBatch::new(lease, job, 0)
}

/// Gives the run a new lease, as a process does that claims it or takes it over.
pub async fn take_lease(database: &TestDatabase, run: &RunId) -> Lease {
    let token = cuid();
    let update = format!(
        r#"UPDATE "Run" SET "status" = 'running', "leaseToken" = '{token}',
            "leasedUntil" = now() + interval '1 hour'
        WHERE "id" = '{run}'"#
    );
    database.sql(&update).await;
    Lease { run: run.clone(), token }
}

pub fn insert_job(run: &RunId, job: &JobId, position: u32) -> String {
    format!(
        r#"INSERT INTO "AgentJob" ("id", "runId", "position", "conversationId", "turnId", "agentId",
            "taskPrompt", "status")
        VALUES ('{job}', '{run}', {position}, '', '', 'agent_worker', 'Write it', 'running')"#
    )
}
