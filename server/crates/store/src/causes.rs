//! Looks at the causes of open inbox items, so that an item ends with its cause.

use crate::{Conn, Result, rows::RawRow, unwrap_json};
use contract::{InboxItem, InboxKind, JobId, RunId, VariantArray};
use sqlx::{query, query_scalar, types::Json};

/// Takes each failed run that has been put right out of its item, and returns the items that have
/// none left, which are resolved. `about` keeps only the items of that schedule or todo.
pub async fn close_mended_failures(tx: &mut Conn, about: Option<&str>) -> Result<Vec<InboxItem>> {
    let query = query_scalar!(
        r#"WITH judged AS MATERIALIZED (
            SELECT "id", "failedRunIds" AS before,
                array_agg(run ORDER BY place) FILTER (WHERE how IS NULL) AS remaining,
                (array_agg(how ORDER BY place DESC))[1] AS resolution
            FROM "InboxItem", unnest("failedRunIds") WITH ORDINALITY AS each (run, place),
                "failureResolution"(run) AS how
            WHERE "resolvedAt" IS NULL AND ($1::text IS NULL OR $1 IN ("scheduleId", "todoId"))
            GROUP BY "id" HAVING count(how) > 0
        ), changed AS (
            UPDATE "InboxItem" i SET "failedRunIds" = coalesce(remaining, '{}'),
                "updatedAt" = now(),
                "count" = "count" - coalesce(cardinality(before) - cardinality(remaining), 0),
                "runId" = coalesce(latest."id", i."runId"),
                "message" = coalesce(latest."message", i."message"),
                "title" = CASE WHEN latest."id" <> i."runId" AND i."title" LIKE '“%” failed'
                    THEN format('“%s” failed', latest."name") ELSE i."title" END,
                "resolvedAt" = CASE WHEN remaining IS NULL THEN now() END,
                "resolution" = CASE WHEN remaining IS NULL THEN judged.resolution END
            FROM judged LEFT JOIN "Run" latest ON latest."id" = remaining[cardinality(remaining)]
            WHERE i."id" = judged."id" AND i."failedRunIds" = before AND i."resolvedAt" IS NULL
            RETURNING i.*
        ), unblocked AS (
            UPDATE "InboxItem" i SET "resolvedAt" = now(), "updatedAt" = now(),
                "resolution" = 'The todo is blocked no longer.'
            WHERE "resolvedAt" IS NULL AND "failedRunIds" = '{}'
                AND "todoId" = coalesce($1, "todoId") AND NOT EXISTS (
                    SELECT FROM "Todo"
                    WHERE "id" = i."todoId" AND "state" = 'blocked' AND "deletedAt" IS NULL))
        SELECT to_jsonb(changed) AS "row!: Json<_>" FROM changed WHERE "resolvedAt" IS NOT NULL"#,
        about
    );
    query.fetch_all(tx).await.map(unwrap_json)
}

/// Lists the unresolved items about a limit on spending.
pub async fn reached_limits(conn: &mut Conn) -> Result<Vec<InboxItem>> {
    let query = query_scalar!(
        r#"SELECT to_jsonb(i) AS "row!: RawRow" FROM "InboxItem" i
        WHERE "kind" = 'budget' AND "resolvedAt" IS NULL"#
    );
    Ok(crate::Rows::new(query.fetch_all(conn).await?).decode_each().flatten().collect())
}

/// Lists the job, the run and the run's name of each agent that Forge is still trying to stop, and
/// that has no item yet.
pub async fn new_strays(conn: &mut Conn) -> Result<Vec<(JobId, RunId, String)>> {
    let query = query_scalar!(
        r#"SELECT jsonb_build_array(j."id", r."id", r."name") AS "row!: Json<_>"
        FROM "UnstoppedJob" j JOIN "Run" r ON r."id" = j."runId"
        WHERE j."completedAt" > now() - interval '1 day' AND NOT EXISTS (
            SELECT FROM "InboxItem"
            WHERE "kind" = 'outage' AND "subject" = j."id" AND "resolvedAt" IS NULL)"#
    );
    query.fetch_all(conn).await.map(unwrap_json)
}

pub async fn close_stopped_strays(tx: &mut Conn) -> Result<()> {
    let query = query!(
        r#"UPDATE "InboxItem" i
        SET "resolvedAt" = now(), "updatedAt" = now(), "resolution" = CASE
            WHEN EXISTS (SELECT FROM "UnstoppedJob" WHERE "id" = i."subject")
            THEN 'Forge has stopped trying. Check the agent where it runs.'
            ELSE 'The agent has stopped.' END
        WHERE "resolvedAt" IS NULL AND "kind" = 'outage' AND starts_with("subject", 'agt_')
            AND NOT EXISTS (
                SELECT FROM "UnstoppedJob"
                WHERE "id" = i."subject" AND "completedAt" > now() - interval '1 day')"#
    );
    query.execute(tx).await.map(drop)
}

/// Returns the kinds of the unresolved items, and whether anything else may need following up.
pub async fn survey(conn: &mut Conn) -> Result<(Vec<InboxKind>, bool)> {
    let query = query_scalar!(
        r#"SELECT jsonb_build_array(
            ARRAY(SELECT kind FROM unnest($1::text[]) AS wanted (kind), LATERAL (
                SELECT FROM "InboxItem" i WHERE i."kind" = wanted.kind AND "resolvedAt" IS NULL
                ORDER BY "subject" LIMIT 1) AS one),
            (SELECT min("completedAt") FROM "Run"
                WHERE NOT "reported" AND "status" IN ('completed', 'failed')) IS NOT NULL
            OR (SELECT min("listedAt") FROM "Run" WHERE "status" = 'waiting') IS NOT NULL
            OR (SELECT min("id") FROM "Todo" WHERE "held") IS NOT NULL
            OR (SELECT min("projectId") FROM "Document" WHERE "status" = 'review') IS NOT NULL
            OR ((SELECT max("completedAt") FROM "AgentJob" WHERE "mayBeLive")
                > now() - interval '1 day') IS TRUE
        ) AS "row!: Json<_>""#,
        Vec::from_iter(InboxKind::VARIANTS.iter().map(<&str>::from)) as _
    );
    Ok(query.fetch_one(conn).await?.0)
}
