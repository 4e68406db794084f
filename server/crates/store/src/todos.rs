//! Todos. Whoever changes one holds its row's lock from the read to the write, so no edit is lost.

use crate::{Conn, Result, unwrap_json};
use contract::{
    Preferences, ProjectId, RunId, RunStatus, Time, Todo, TodoFilter, TodoId, TodoPlace,
};
use serde::{Deserialize, Serialize};
use sqlx::types::Json;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stored {
    #[serde(flatten)]
    pub todo: Todo,
    /// Its run still answers for it.
    pub held: bool,
    /// Forge blocked it.
    pub given_up: bool,
    /// Only the operator may unblock it.
    pub barred: bool,
    pub deleted_at: Option<Time>,
    /// The titles of its dependencies that are not completed.
    pub waits_for: Vec<String>,
    pub open_run: Option<RunStatus>,
}

/// Runs that have not ended, and that hold the todo `t` or are checked by it.
macro_rules! open_runs {
    () => {
        r#"SELECT "status" FROM "Run" WHERE "status" IN ('queued', 'running', 'waiting')
            AND ("todoId" = t."id" OR (t."held" AND "id" = t."runId")
                OR "doneWhen" @> jsonb_build_array(jsonb_build_object('todo', t."id")))"#
    };
}

macro_rules! open_dependencies {
    () => {
        r#"SELECT "title" FROM "Todo"
            WHERE "id" = ANY(t."dependsOn") AND "state" <> 'completed' AND "deletedAt" IS NULL"#
    };
}

macro_rules! select {
    ($($rest:expr),+) => {
        sqlx::query_scalar(concat!(
            r#"SELECT to_jsonb(t) - 'position' || jsonb_build_object(
                'project', (SELECT "department" || '/' || "projectName" FROM "Project" WHERE "id" = t."projectId"),
                'waitsFor', ARRAY("#, open_dependencies!(), r#"), 'openRun', ("#, open_runs!(), r#" LIMIT 1))
            FROM "Todo" t WHERE "#,
            $($rest),+
        ))
    };
}

/// Deleted ones too.
pub async fn get(conn: &mut Conn, id: &TodoId) -> Result<Option<Stored>> {
    Ok(unwrap_json(select!(r#""id" = $1"#).bind(id.as_str()).fetch_all(conn).await?).pop())
}

pub async fn lock(tx: &mut Conn, id: &TodoId) -> Result<Option<Stored>> {
    let query = select!(r#""id" = $1 FOR NO KEY UPDATE OF t"#).bind(id.as_str());
    Ok(unwrap_json(query.fetch_all(tx).await?).pop())
}

/// By list and in each list's order, from after the todo `after`.
pub async fn list(
    conn: &mut Conn,
    filter: &TodoFilter,
    project: Option<&ProjectId>,
    after: Option<&TodoId>,
    limit: u32,
) -> Result<Vec<Stored>> {
    let query = select!(
        r#""deletedAt" IS NULL AND ($1::text IS NULL OR ("list", "position", "id") > (
            SELECT "list", "position", "id" FROM "Todo" WHERE "id" = $1))
        AND ($2::text[] = '{}' OR "state" = ANY($2))
        AND ($3::text IS NULL OR lower("list") = lower($3))
        AND ($4::text IS NULL OR "agent" = $4)
        AND ($5::text IS NULL OR "projectId" = $5)
        AND ($6::text IS NULL OR strpos(lower("title" || ' ' || "description"), lower($6)) > 0)
        ORDER BY "list", "position", "id" LIMIT $7"#
    );
    let states: Vec<&str> = filter.states.iter().map(<&str>::from).collect();
    let query =
        query.bind(after.map(TodoId::as_str)).bind(states).bind(&filter.list).bind(&filter.agent);
    let query = query.bind(project.map(ProjectId::as_str)).bind(&filter.text);
    query.bind(i64::from(limit)).fetch_all(conn).await.map(unwrap_json)
}

macro_rules! ready {
    ($locking:literal) => {
        select!(
            r#""deletedAt" IS NULL AND "state" = 'empty' AND ("agent" IS NOT NULL OR "list" = ANY($1) OR $2)
            AND NOT EXISTS ("#, open_dependencies!(), ") AND NOT EXISTS (", open_runs!(),
            r#") ORDER BY "position", "id" LIMIT $3"#, $locking
        )
    };
}

/// Those that the Task Runner may take. With `claim` they are locked, and any that someone else
/// has locked is left for a later tick.
pub async fn ready(
    conn: &mut Conn,
    preferences: &Preferences,
    limit: u32,
    claim: bool,
) -> Result<Vec<Stored>> {
    let query = if claim { ready!(" FOR NO KEY UPDATE OF t SKIP LOCKED") } else { ready!("") };
    let query = query.bind(Vec::from_iter(preferences.list_agents.keys().cloned()));
    let query = query.bind(preferences.routing_agent.is_some()).bind(i64::from(limit));
    query.fetch_all(conn).await.map(unwrap_json)
}

/// Those whose run has ended and still holds them.
pub async fn lock_orphans(tx: &mut Conn) -> Result<Vec<Stored>> {
    let query = select!(
        r#""held" AND NOT EXISTS (SELECT FROM "Run" WHERE "id" = t."runId" AND "completedAt" IS NULL)
        ORDER BY "id" FOR NO KEY UPDATE OF t"#
    );
    query.fetch_all(tx).await.map(unwrap_json)
}

/// Creates or replaces it. A new one, or one that changes lists, goes last.
pub async fn save(tx: &mut Conn, todo: &Stored) -> Result<()> {
    let sql = r#"
        INSERT INTO "Todo" AS t ("id", "title", "description", "state", "reason", "list", "agent", "projectId",
            "dependsOn", "version", "updatedBy", "runId", "held", "givenUp", "barred", "deletedAt")
        SELECT "id", "title", "description", "state", "reason", "list", "agent", "projectId",
            "dependsOn", "version", "updatedBy", "runId", "held", "givenUp", "barred", "deletedAt"
        FROM jsonb_populate_record(NULL::"Todo", $1)
        ON CONFLICT ("id") DO UPDATE SET ("title", "description", "state", "reason", "list", "agent",
            "projectId", "dependsOn", "version", "updatedBy", "runId", "held", "givenUp", "barred", "deletedAt",
            "updatedAt") = (
            excluded."title", excluded."description", excluded."state", excluded."reason", excluded."list",
            excluded."agent", excluded."projectId", excluded."dependsOn", excluded."version",
            excluded."updatedBy", excluded."runId", excluded."held", excluded."givenUp", excluded."barred",
            excluded."deletedAt", now()),
            "position" = CASE WHEN t."list" = excluded."list" THEN t."position" ELSE excluded."position" END"#;
    sqlx::query(sql).bind(Json(todo)).execute(tx).await.map(drop)
}

/// Puts it between the todo that `place` names and that one's neighbour.
pub async fn move_to(tx: &mut Conn, id: &TodoId, place: &TodoPlace) -> Result<()> {
    let sql = r#"
        UPDATE "Todo" t SET "position" = trim_scale(0.5 * (anchor."position" + CASE WHEN $3
            THEN coalesce((SELECT max("position") FROM "Todo" WHERE "list" = anchor."list"
                AND "position" < anchor."position" AND "deletedAt" IS NULL), anchor."position" - 1)
            ELSE coalesce((SELECT min("position") FROM "Todo" WHERE "list" = anchor."list"
                AND "position" > anchor."position" AND "deletedAt" IS NULL), nextval('"Todo_position_seq"'))
            END))
        FROM "Todo" anchor WHERE t."id" = $1 AND anchor."id" = $2 AND $1 <> $2"#;
    let (TodoPlace::Before(anchor) | TodoPlace::After(anchor)) = place;
    let is_before = matches!(place, TodoPlace::Before(_));
    sqlx::query(sql)
        .bind(id.as_str())
        .bind(anchor.as_str())
        .bind(is_before)
        .execute(tx)
        .await
        .map(drop)
}

/// Whether `id` is among `others`, or among what they depend on at any remove.
pub async fn is_reachable(conn: &mut Conn, id: &TodoId, others: &[TodoId]) -> Result<bool> {
    let sql = r#"
        WITH RECURSIVE reached (id) AS (
            SELECT unnest($2::text[])
            UNION SELECT unnest(t."dependsOn") FROM "Todo" t JOIN reached ON t."id" = reached.id)
        SELECT $1 IN (TABLE reached)"#;
    let others: Vec<_> = others.iter().map(TodoId::as_str).collect();
    sqlx::query_scalar(sql).bind(id.as_str()).bind(others).fetch_one(conn).await
}

pub async fn list_names(conn: &mut Conn) -> Result<Vec<String>> {
    let sql =
        r#"SELECT DISTINCT "list" FROM "Todo" WHERE "deletedAt" IS NULL ORDER BY 1 LIMIT 500"#;
    sqlx::query_scalar(sql).fetch_all(conn).await
}

/// How many todos that agents made lead to this run, each made by the run of the one before.
pub async fn generations_behind(conn: &mut Conn, run: &RunId) -> Result<u32> {
    let sql = r#"
        WITH RECURSIVE chain (run, made) AS (
            SELECT $1::text, false
            UNION SELECT coalesce(r."parentId", c."runId"), c."runId" IS NOT NULL
            FROM chain JOIN "Run" r ON r."id" = chain.run
                LEFT JOIN "TodoChange" c ON c."todoId" = r."todoId" AND c."action" = 'created')
        SELECT count(*)::int FROM chain WHERE made"#;
    sqlx::query_scalar(sql).bind(run.as_str()).fetch_one(conn).await.map(i32::cast_unsigned)
}

pub async fn count_made_by(conn: &mut Conn, run: &RunId) -> Result<u32> {
    let sql =
        r#"SELECT count(*)::int FROM "TodoChange" WHERE "runId" = $1 AND "action" = 'created'"#;
    sqlx::query_scalar(sql).bind(run.as_str()).fetch_one(conn).await.map(i32::cast_unsigned)
}
