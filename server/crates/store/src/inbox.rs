//! Inbox items, and the runs that give rise to them.

use crate::{Conn, Cursor, Result, Rows, new_id, rows::RawRow, unwrap_json};
use contract::{InboxId, InboxItem, InboxKind, RunId, ScheduleId};
use rules::alerts::{EndedRun, NewInboxItem};
use sqlx::{query, query_scalar, types::Json};

/// An item follows at most this many of its failed runs, which are the latest.
const MAX_FAILED_RUNS: i32 = 100;

/// Takes the runs that have completed or failed since the last call, oldest first. Reviews are left
/// out, since the reviewed run reports their outcome.
pub async fn take_ended(tx: &mut Conn, limit: u32) -> Result<Rows<EndedRun>> {
    let query = query_scalar!(
        r#"WITH taken AS (
            UPDATE "Run" SET "reported" = true WHERE "id" = ANY(ARRAY(
                SELECT "id" FROM "Run" WHERE NOT "reported" AND "status" IN ('completed', 'failed')
                ORDER BY "completedAt" LIMIT $1))
            RETURNING "id", "name", "agent", "runtime", "origin", "scheduleId", "runner",
                "todoId", "phase", "reason", "message", "completedAt", "overBudget", "breach",
                EXISTS (SELECT FROM "Run" earlier
                    WHERE "id" = "Run"."followsId" AND "status" = 'failed') AS "followsFailure")
        SELECT to_jsonb(taken) AS "row!: RawRow" FROM taken
        WHERE "origin" <> 'review' ORDER BY "completedAt""#,
        i64::from(limit)
    );
    query.fetch_all(tx).await.map(Rows::new)
}

/// Keeps later passes from taking this run as ended, or this todo as one whose run has ended.
pub async fn give_up_reporting(tx: &mut Conn, id: &str) -> Result<()> {
    let query = query!(
        r#"WITH run AS (UPDATE "Run" SET "reported" = true WHERE "id" = $1)
        UPDATE "Todo" SET "held" = false WHERE "id" = $1"#,
        id
    );
    query.execute(tx).await.map(drop)
}

/// Lists the id, name and message of each run that waits for a person in its conversation and has
/// no item.
pub async fn newly_waiting(conn: &mut Conn) -> Result<Vec<(RunId, String, String)>> {
    let query = query_scalar!(
        r#"SELECT jsonb_build_array("id", "name", coalesce("message", '')) AS "row!: Json<_>"
        FROM "Run" r WHERE "status" = 'waiting' AND "waitingFor" = 'conversation' AND NOT EXISTS (
            SELECT FROM "InboxItem"
            WHERE "kind" = 'waiting' AND "subject" = r."id" AND "resolvedAt" IS NULL)"#
    );
    query.fetch_all(conn).await.map(unwrap_json)
}

/// Adds an item and returns its id. If an unresolved item has the same kind and subject, that one
/// is updated instead, and the result is None.
pub async fn raise(conn: &mut Conn, item: &NewInboxItem) -> Result<Option<InboxId>> {
    let id = new_id("inb");
    // clock_timestamp() keeps the items of one transaction in the order in which they were raised.
    let query = query_scalar!(
        r#"INSERT INTO "InboxItem" AS i ("id", "kind", "subject", "title", "message", "runId",
            "scheduleId", "projectId", "path", "digest", "breach", "todoId", "failedRunIds",
            "createdAt")
        SELECT $1, "kind", "subject", "title", "message", "runId", "scheduleId", "projectId",
            "path", "digest", "breach", "todoId", "failedRunIds", clock_timestamp()
        FROM jsonb_populate_record(NULL::"InboxItem", $2)
        ON CONFLICT ("kind", "subject") WHERE "resolvedAt" IS NULL DO UPDATE
        SET "count" = i."count" + (excluded."runId" IS NOT NULL)::int, "title" = excluded."title",
            "message" = excluded."message", "runId" = excluded."runId",
            "scheduleId" = excluded."scheduleId",
            "failedRunIds" = (i."failedRunIds" || excluded."failedRunIds")[
                greatest(cardinality(i."failedRunIds") - $3 + 2, 1):],
            "updatedAt" = now()
        WHERE (excluded."runId", excluded."message") IS DISTINCT FROM (i."runId", i."message")
            OR NOT excluded."failedRunIds" <@ i."failedRunIds"
        RETURNING "id" = $1 AS "is_new!""#,
        id,
        Json(item) as _,
        MAX_FAILED_RUNS
    );
    let is_new = query.fetch_optional(conn).await? == Some(true);
    Ok(id.parse().ok().filter(|_| is_new))
}

/// Whether an item like this one has been resolved within the last minute.
pub async fn was_just_resolved(conn: &mut Conn, item: &NewInboxItem) -> Result<bool> {
    let query = query_scalar!(
        r#"SELECT EXISTS (SELECT FROM "InboxItem" WHERE "kind" = $1 AND "subject" = $2
            AND "resolvedAt" > now() - interval '1 minute') AS "exists!""#,
        item.kind.to_string(),
        item.subject,
    );
    query.fetch_one(conn).await
}

/// Says which unresolved items [`resolve`] closes.
#[derive(Clone, Copy)]
pub enum ItemSelector<'a> {
    /// The item of this kind that has exactly this subject.
    About(InboxKind, &'a str),
    /// The item about a schedule that has paused itself.
    SchedulePause(&'a ScheduleId),
    /// The item about this schedule's failures. One that asks the operator something is left.
    ScheduleFailures(&'a ScheduleId),
    /// The items of this kind in which this run asks something of the operator.
    AskedBy(InboxKind, &'a RunId),
    /// The items of this kind whose runs are no longer waiting.
    StaleWaits(InboxKind),
}

pub async fn resolve(
    conn: &mut Conn,
    which: ItemSelector<'_>,
    resolution: &str,
) -> Result<Vec<InboxItem>> {
    let (kind, subject) = match which {
        ItemSelector::About(kind, subject) => (kind, Some(subject)),
        ItemSelector::SchedulePause(id) => (InboxKind::Paused, Some(id.as_str())),
        ItemSelector::ScheduleFailures(id) => (InboxKind::Failure, Some(id.as_str())),
        ItemSelector::AskedBy(kind, run) => (kind, Some(run.as_str())),
        ItemSelector::StaleWaits(kind) => (kind, None),
    };
    let query = query_scalar!(
        r#"UPDATE "InboxItem" i SET "resolvedAt" = now(), "resolution" = $3, "updatedAt" = now()
        WHERE "resolvedAt" IS NULL AND "kind" = $1 AND (
            "subject" = $2 OR (NOT $4 AND starts_with("subject", $2))
            OR ($2 IS NULL
                AND NOT EXISTS (SELECT FROM "Run" WHERE "id" = i."runId" AND "status" = 'waiting')))
        RETURNING to_jsonb(i) AS "row!: Json<_>""#,
        <&str>::from(kind),
        subject,
        resolution,
        matches!(which, ItemSelector::About(..) | ItemSelector::ScheduleFailures(_)),
    );
    query.fetch_all(conn).await.map(unwrap_json)
}

pub async fn resolve_one(conn: &mut Conn, id: &InboxId, resolution: &str) -> Result<()> {
    let query = query!(
        r#"UPDATE "InboxItem" SET "resolvedAt" = now(), "resolution" = $2, "updatedAt" = now()
        WHERE "resolvedAt" IS NULL AND "id" = $1"#,
        id.as_str(),
        resolution
    );
    query.execute(conn).await.map(drop)
}

/// Resolves a run's question. `request` is the digest of the request that answered it, if the same
/// request may come again.
pub async fn answer_question(
    tx: &mut Conn,
    run: &RunId,
    resolution: &str,
    request: Option<&str>,
) -> Result<()> {
    let query = query!(
        r#"UPDATE "InboxItem"
        SET "resolvedAt" = now(), "resolution" = $2, "digest" = $3, "updatedAt" = now()
        WHERE "resolvedAt" IS NULL AND "kind" = 'question' AND "subject" = $1"#,
        run.as_str(),
        resolution,
        request
    );
    query.execute(tx).await.map(drop)
}

/// Resolves the item that asks about this file.
pub async fn resolve_by_path(conn: &mut Conn, path: &str, resolution: &str) -> Result<()> {
    let query = query!(
        r#"UPDATE "InboxItem" SET "resolvedAt" = now(), "resolution" = $2, "updatedAt" = now()
        WHERE "resolvedAt" IS NULL AND "path" = $1"#,
        path,
        resolution
    );
    query.execute(conn).await.map(drop)
}

pub async fn withdraw_stale_approvals(conn: &mut Conn) -> Result<()> {
    let query = query!(
        r#"UPDATE "InboxItem" i SET "resolvedAt" = now(), "updatedAt" = now(),
            "resolution" = 'The document or its project has changed.'
        WHERE "resolvedAt" IS NULL AND "kind" = 'approval' AND NOT EXISTS (
            SELECT FROM "AwaitedDocument" WHERE "path" = i."path" AND "digest" = i."digest")"#
    );
    query.execute(conn).await.map(drop)
}

/// Resolves every item about a changed definition file, except those with these subjects.
pub async fn withdraw_changes_but(conn: &mut Conn, subjects: &[&str]) -> Result<()> {
    let query = query!(
        r#"UPDATE "InboxItem" SET "resolvedAt" = now(), "updatedAt" = now(),
            "resolution" = 'The file has changed again.'
        WHERE "resolvedAt" IS NULL AND "kind" = 'change' AND "subject" <> ALL($1)"#,
        subjects as _
    );
    query.execute(conn).await.map(drop)
}

/// Hides an item. One about an event, such as a failure, is also resolved, so that the next one
/// alerts again. Any other item stays unresolved, so that the same problem raises no new one.
pub async fn dismiss(conn: &mut Conn, id: &InboxId) -> Result<()> {
    let query = query!(
        r#"UPDATE "InboxItem" SET "dismissedAt" = now(), "updatedAt" = now(),
            "resolvedAt" = CASE WHEN "kind" IN ('failure', 'edit', 'delivery', 'proposal')
                THEN now() END
        WHERE "id" = $1 AND "dismissedAt" IS NULL AND "resolvedAt" IS NULL"#,
        id.as_str()
    );
    query.execute(conn).await.map(drop)
}

/// Lists the subjects that begin with `prefix`, of the unresolved items of this kind.
pub async fn unresolved_subjects(
    conn: &mut Conn,
    kind: InboxKind,
    prefix: &str,
) -> Result<Vec<String>> {
    let query = query_scalar!(
        r#"SELECT "subject" FROM "InboxItem"
        WHERE "kind" = $2 AND "resolvedAt" IS NULL AND starts_with("subject", $1)"#,
        prefix,
        <&str>::from(kind)
    );
    query.fetch_all(conn).await
}

/// An item and, if its run waits for a person in LibreChat, the id of that conversation.
pub type ListedItem = (InboxItem, Option<String>);

pub async fn get(conn: &mut Conn, id: &InboxId) -> Result<Option<ListedItem>> {
    let query = query_scalar!(
        r#"SELECT "json" AS "row!: Json<_>" FROM "InboxItemDetails" WHERE "id" = $1"#,
        id.as_str()
    );
    Ok(query.fetch_optional(conn).await?.map(|row| row.0))
}

/// Finds the latest item that asked about one of this run's tool calls.
pub async fn last_call_of(conn: &mut Conn, run: &RunId) -> Result<Option<ListedItem>> {
    let query = query_scalar!(
        r#"SELECT "json" AS "row!: Json<_>" FROM "InboxItemDetails"
        WHERE "runId" = $1 AND "kind" = 'tool_call' ORDER BY "createdAt" DESC LIMIT 1"#,
        run.as_str()
    );
    Ok(query.fetch_optional(conn).await?.map(|row| row.0))
}

/// Finds the unresolved item of this kind and subject.
pub async fn find(conn: &mut Conn, kind: InboxKind, subject: &str) -> Result<Option<InboxId>> {
    let query = query_scalar!(
        r#"SELECT "id" FROM "InboxItem"
        WHERE "kind" = $1 AND "subject" = $2 AND "resolvedAt" IS NULL"#,
        <&str>::from(kind),
        subject
    );
    Ok(query.fetch_optional(conn).await?.and_then(|id| id.parse().ok()))
}

/// Lists the items that are neither resolved nor dismissed, oldest first. `is_approval` keeps only
/// the items about documents in review, or only the others.
pub async fn list_open(
    conn: &mut Conn,
    is_approval: Option<bool>,
    after: Option<&Cursor>,
    limit: u32,
) -> Result<Vec<ListedItem>> {
    let query = query_scalar!(
        r#"SELECT "json" AS "row!: Json<_>" FROM "InboxItemDetails"
        WHERE "resolvedAt" IS NULL AND "dismissedAt" IS NULL
            AND ("createdAt", "id") > (coalesce($1::timestamptz, '-infinity'), coalesce($2, ''))
            AND coalesce(("kind" = 'approval') = $4, true)
        ORDER BY "createdAt", "id" LIMIT $3"#,
        after.map(|cursor| cursor.at),
        after.map(|cursor| &cursor.id),
        i64::from(limit),
        is_approval
    );
    query.fetch_all(conn).await.map(unwrap_json)
}

/// Lists the items that are resolved or dismissed, newest first.
pub async fn list_closed(conn: &mut Conn, limit: u32) -> Result<Vec<ListedItem>> {
    let query = query_scalar!(
        r#"SELECT "json" AS "row!: Json<_>" FROM "InboxItemDetails"
        WHERE "resolvedAt" IS NOT NULL OR "dismissedAt" IS NOT NULL
        ORDER BY "createdAt" DESC, "id" DESC LIMIT $1"#,
        i64::from(limit)
    );
    query.fetch_all(conn).await.map(unwrap_json)
}

pub async fn count_proposals(conn: &mut Conn) -> Result<u32> {
    let query = query_scalar!(
        r#"SELECT count(*)::int AS "count!" FROM "InboxItem"
        WHERE "kind" = 'proposal' AND "resolvedAt" IS NULL"#
    );
    query.fetch_one(conn).await.map(i32::cast_unsigned)
}

pub async fn count_open(conn: &mut Conn) -> Result<u32> {
    let query = query_scalar!(
        r#"SELECT count(*)::int AS "count!" FROM "InboxItem"
        WHERE "resolvedAt" IS NULL AND "dismissedAt" IS NULL"#
    );
    query.fetch_one(conn).await.map(i32::cast_unsigned)
}
