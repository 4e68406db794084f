//! Aborts runs. A queued run ends at once. A live one only gets the request, and its supervisor
//! ends it once the agent has stopped.

use crate::{Conn, Result};
use contract::{Reason, RunId, ScheduleId, TodoId};
use rules::supervision::RunEnd;
use sqlx::query_scalar;

pub enum AbortTarget<'a> {
    /// Every run that is not the child of an unfinished one.
    All,
    Run(&'a RunId),
    OfTodo(&'a TodoId),
    /// A schedule's runs, but for the operator's replies to them.
    UnfinishedOf(&'a ScheduleId),
    UnbegunOf(&'a ScheduleId),
    UnbegunFiresOf(&'a ScheduleId),
    /// The runs that a schedule's ticks have started.
    WorkOfTicks(&'a ScheduleId),
    UnbegunWorkOfTicks(&'a ScheduleId),
}

/// Aborts the target's runs and all below them. Returns how many runs it reached, children aside.
pub async fn abort(tx: &mut Conn, target: AbortTarget<'_>, end: &RunEnd) -> Result<u64> {
    let (ids, unbegun_only) = match target {
        AbortTarget::Run(id) => (vec![id.to_string()], false),
        AbortTarget::All => (unfinished_roots(tx).await?, false),
        AbortTarget::OfTodo(todo) => (unfinished_of_todo(tx, todo).await?, false),
        AbortTarget::UnfinishedOf(id) => (unfinished_of(tx, id, false, false).await?, false),
        AbortTarget::UnbegunOf(id) => (unfinished_of(tx, id, true, false).await?, true),
        AbortTarget::UnbegunFiresOf(id) => (unfinished_of(tx, id, true, true).await?, true),
        AbortTarget::WorkOfTicks(id) => (work_of_ticks(tx, id, false).await?, false),
        AbortTarget::UnbegunWorkOfTicks(id) => (work_of_ticks(tx, id, false).await?, true),
    };
    let reached = request_abort(tx, &ids, unbegun_only, end).await?;
    // Children may outlive a parent that has completed, and an abort of that parent reaches them.
    let parents = if matches!(target, AbortTarget::Run(_)) { &ids } else { &reached };
    abort_descendants(tx, parents).await?;
    Ok(reached.len() as u64)
}

/// Ends the steps of a plan that still wait for their first start, and returns their runs.
pub async fn withdraw_steps(tx: &mut Conn, plan: &RunId, end: &RunEnd) -> Result<Vec<String>> {
    let query = query_scalar!(
        r#"SELECT "runId" FROM "Step"
        WHERE "planRunId" = $1 AND "stage" = 'live' AND "firstRunId" IS NULL AND "name" <> $2"#,
        plan.as_str(),
        rules::plans::PLANNER,
    );
    let ids = query.fetch_all(&mut *tx).await?;
    request_abort(tx, &ids, true, end).await
}

/// It goes round again for a child that was started while it waited for that child's parent.
pub async fn abort_descendants(tx: &mut Conn, runs: &[String]) -> Result<()> {
    let (end, mut may_be_more) = (RunEnd::aborted(Reason::Parent), !runs.is_empty());
    while may_be_more {
        let query = query_scalar!(
            r#"SELECT run AS "id!" FROM "runsFrom"($1) AS run
            WHERE run <> ALL($1) OR (SELECT "parentId" FROM "Run" WHERE "id" = run) = ANY($1)"#,
            runs
        );
        let ids = query.fetch_all(&mut *tx).await?;
        may_be_more = !request_abort(tx, &ids, false, &end).await?.is_empty();
    }
    Ok(())
}

/// Returns the runs that it reached. It locks them in the order in which leases are renewed.
async fn request_abort(
    tx: &mut Conn,
    ids: &[String],
    unbegun_only: bool,
    end: &RunEnd,
) -> Result<Vec<String>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let query = query_scalar!(
        r#"UPDATE "Run" SET "abortReason" = $1::text, "abortRequestedAt" = now(),
            "status" = CASE "status" WHEN 'queued' THEN $2 ELSE "status" END,
            "reason" = CASE "status" WHEN 'queued' THEN $1 END,
            "message" = CASE "status" WHEN 'queued' THEN $3 ELSE "message" END,
            "completedAt" = CASE "status" WHEN 'queued' THEN now() END,
            "output" = "review"->>'reply', "review" = NULL, "updatedAt" = now()
        WHERE "id" = ANY(ARRAY(
            SELECT "id" FROM "Run"
            WHERE "id" = ANY($4) AND "completedAt" IS NULL AND "abortReason" IS NULL
                AND NOT ($5 AND "startedAt" IS NOT NULL)
            ORDER BY "id" COLLATE "C" FOR NO KEY UPDATE))
        RETURNING "id""#,
        end.reason.map(<&str>::from),
        <&str>::from(end.status),
        end.message,
        ids,
        unbegun_only,
    );
    query.fetch_all(tx).await
}

async fn unfinished_roots(conn: &mut Conn) -> Result<Vec<String>> {
    let query = query_scalar!(
        r#"SELECT "id" FROM "Run" r WHERE "status" IN ('queued', 'running', 'waiting')
            AND NOT EXISTS (SELECT FROM "Run" WHERE "id" = r."parentId" AND "completedAt" IS NULL)"#
    );
    query.fetch_all(conn).await
}

async fn unfinished_of_todo(conn: &mut Conn, todo: &TodoId) -> Result<Vec<String>> {
    let query = query_scalar!(
        r#"SELECT "id" FROM "Run" WHERE "todoId" = $1 AND "completedAt" IS NULL"#,
        todo.as_str()
    );
    query.fetch_all(conn).await
}

async fn unfinished_of(
    conn: &mut Conn,
    schedule: &ScheduleId,
    with_replies: bool,
    fires_only: bool,
) -> Result<Vec<String>> {
    let query = query_scalar!(
        r#"SELECT "id" FROM "Run"
        WHERE "scheduleId" = $1 AND "status" IN ('queued', 'running', 'waiting')
            AND ($2 OR "continues" IS NULL) AND NOT ($3 AND "dueAt" IS NULL)"#,
        schedule.as_str(),
        with_replies,
        fires_only,
    );
    query.fetch_all(conn).await
}

/// Lists the unfinished runs that a schedule's ticks have started.
pub async fn work_of_ticks(
    conn: &mut Conn,
    schedule: &ScheduleId,
    begun_only: bool,
) -> Result<Vec<String>> {
    let query = query_scalar!(
        r#"SELECT "id" FROM "Run" r WHERE "status" IN ('queued', 'running', 'waiting')
            AND "tickId" IS NOT NULL AND NOT ($2 AND "startedAt" IS NULL)
            AND (SELECT "scheduleId" FROM "Run" WHERE "id" = r."tickId") = $1"#,
        schedule.as_str(),
        begun_only,
    );
    query.fetch_all(conn).await
}
