//! Aborting runs.

use crate::{Conn, Result};
use contract::{Reason, RunId, ScheduleId, TodoId};
use rules::supervision::RunEnd;

pub enum AbortTarget<'a> {
    All,
    Run(&'a RunId),
    OfTodo(&'a TodoId),
    UnfinishedOf(&'a ScheduleId),
    UnbegunOf(&'a ScheduleId),
    UnbegunFiresOf(&'a ScheduleId),
}

macro_rules! aborting {
    ($end:expr, $which:literal) => {
        sqlx::query_scalar::<_, String>(concat!(
            r#"UPDATE "Run" r SET "abortReason" = $1, "abortRequestedAt" = now(), "updatedAt" = now(),
                "status" = CASE "status" WHEN 'queued' THEN $2 ELSE "status" END,
                "reason" = CASE "status" WHEN 'queued' THEN $1 END,
                "message" = CASE "status" WHEN 'queued' THEN $3 ELSE "message" END,
                "completedAt" = CASE "status" WHEN 'queued' THEN now() END,
                "output" = "review"->>'reply', "review" = NULL
            WHERE "status" IN ('queued', 'running', 'waiting') AND "abortReason" IS NULL AND "#,
            $which,
            r#" RETURNING "id""#
        ))
        .bind($end.reason.map(<&str>::from))
        .bind(<&str>::from($end.status))
        .bind(&$end.message)
    };
}

/// Ends a queued run at once. A live one only gets the request: its supervisor ends it once the
/// agent has stopped. Children follow their parents. Returns how many runs, children aside, it reached.
pub async fn abort(tx: &mut Conn, target: AbortTarget<'_>, end: &RunEnd) -> Result<u64> {
    let query = match target {
        AbortTarget::All => aborting!(
            end,
            r#"NOT EXISTS (SELECT FROM "Run" WHERE "id" = r."parentId" AND "completedAt" IS NULL)"#
        ),
        AbortTarget::Run(id) => aborting!(end, r#""id" = $4"#).bind(id.as_str()),
        AbortTarget::OfTodo(id) => aborting!(end, r#""todoId" = $4"#).bind(id.as_str()),
        AbortTarget::UnfinishedOf(id) => {
            aborting!(end, r#""scheduleId" = $4 AND "continues" IS NULL"#).bind(id.as_str())
        }
        AbortTarget::UnbegunFiresOf(id) => {
            aborting!(end, r#""scheduleId" = $4 AND "startedAt" IS NULL AND "dueAt" IS NOT NULL"#)
                .bind(id.as_str())
        }
        AbortTarget::UnbegunOf(id) => {
            aborting!(end, r#""scheduleId" = $4 AND "startedAt" IS NULL"#).bind(id.as_str())
        }
    };
    let mut reached = query.fetch_all(&mut *tx).await?;
    let count = reached.len() as u64;
    // Children may outlive a parent that has completed.
    if let AbortTarget::Run(id) = target {
        reached = vec![id.to_string()];
    }
    abort_descendants(tx, &reached).await?;
    Ok(count)
}

/// Ends the steps of a plan that still wait for their first start, and returns their runs.
pub async fn withdraw_steps(tx: &mut Conn, plan: &RunId, end: &RunEnd) -> Result<Vec<String>> {
    let query = aborting!(
        end,
        r#""startedAt" IS NULL AND "id" = ANY(ARRAY(SELECT "runId" FROM "Step"
            WHERE "planRunId" = $4 AND "stage" = 'live' AND "firstRunId" IS NULL AND "name" <> $5))"#
    );
    query.bind(plan.as_str()).bind(rules::plans::PLANNER).fetch_all(tx).await
}

/// It goes round again for a child that was started while it waited for that child's parent.
pub async fn abort_descendants(tx: &mut Conn, runs: &[String]) -> Result<()> {
    let (end, mut may_be_more) = (RunEnd::aborted(Reason::Parent), !runs.is_empty());
    while may_be_more {
        let query = aborting!(
            end,
            r#""id" = ANY(ARRAY(WITH RECURSIVE below (run) AS (
                    SELECT "id" FROM "Run" WHERE "parentId" = ANY($4)
                    UNION SELECT child."id" FROM "Run" child JOIN below ON child."parentId" = below.run)
                SELECT "id" FROM "Run" WHERE "id" IN (TABLE below) AND "completedAt" IS NULL
                ORDER BY "id" COLLATE "C" FOR NO KEY UPDATE))"#
        );
        may_be_more = !query.bind(runs).fetch_all(&mut *tx).await?.is_empty();
    }
    Ok(())
}
