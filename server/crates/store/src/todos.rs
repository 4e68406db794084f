//! Stores todos. Whoever changes one holds its row lock from the read to the write, so that no edit
//! is lost.

use crate::{Conn, Result, Rows, agents, rows::RawRow, trigrams, unwrap_json};
use contract::{
    ListCount, Preferences, ProjectId, RunId, RunStatus, Time, Todo, TodoFilter, TodoId, TodoPlace,
    TodoState, VariantArray,
};
use serde::{Deserialize, Serialize};
use sqlx::{query, query_scalar, types::Json};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredTodo {
    #[serde(flatten)]
    pub todo: Todo,
    /// The run that it was last given to is still responsible for it.
    pub held: bool,
    /// Forge blocked it, so a change to its work makes it ready again.
    pub given_up: bool,
    /// Only the operator may unblock it.
    pub barred: bool,
    /// How often agents have reopened it in a row, and when they last did.
    pub reopenings: u32,
    pub reopened_at: Option<Time>,
    pub deleted_at: Option<Time>,
    /// The titles of its dependencies that are not completed.
    pub waits_for: Vec<String>,
    /// The status of a run that has not ended, and that holds the todo or is checked by it.
    pub open_run: Option<RunStatus>,
}

/// Reads a todo, even a deleted one.
pub async fn get(conn: &mut Conn, id: &TodoId) -> Result<Option<StoredTodo>> {
    let query = query_scalar!(
        r#"SELECT "json" AS "row!: Json<_>" FROM "TodoDetails" WHERE "id" = $1"#,
        id.as_str()
    );
    Ok(query.fetch_optional(conn).await?.map(|row| row.0))
}

pub async fn lock(tx: &mut Conn, id: &TodoId) -> Result<Option<StoredTodo>> {
    let query = query_scalar!(
        r#"SELECT "json" AS "row!: Json<_>" FROM "TodoDetails" WHERE "id" = $1
        FOR NO KEY UPDATE"#,
        id.as_str()
    );
    Ok(query.fetch_optional(tx).await?.map(|row| row.0))
}

/// Lists todos by list and in each list's order, starting after the todo `after`.
pub async fn list(
    conn: &mut Conn,
    filter: &TodoFilter,
    project: Option<&ProjectId>,
    after: Option<&TodoId>,
    limit: u32,
) -> Result<Vec<StoredTodo>> {
    let lists = match &filter.list {
        Some(name) => Some(find_lists(conn, Some(name)).await?),
        None => None,
    };
    let candidates = trigrams::todos(conn, filter.text.as_deref()).await?;
    if [&lists, &candidates].into_iter().flatten().any(Vec::is_empty) {
        return Ok(Vec::new());
    }
    let agents = agents::stored_names(conn, filter.agent.as_deref()).await?;
    let is_wanted = |state: &&TodoState| filter.states.is_empty() || filter.states.contains(state);
    let states = Vec::from_iter(TodoState::VARIANTS.iter().filter(is_wanted).map(<&str>::from));
    // An index has the todos of one state in this order, so each state is read apart and the parts
    // are merged. Without the second bound on "position", a list would be read from its top.
    let query = query_scalar!(
        r#"SELECT "json" AS "row!: Json<_>" FROM "TodoDetails" WHERE "id" = ANY(ARRAY(
            SELECT "id" FROM unnest($1::text[]) AS wanted_state,
                unnest(coalesce($2::text[], '{NULL}')) AS wanted_list,
                unnest(coalesce($4::text[], '{NULL}')) AS wanted_agent, LATERAL (
                SELECT "list", "position", "id" FROM "Todo"
                WHERE "state" = wanted_state AND "deletedAt" IS NULL
                    AND ($2 IS NULL OR "list" = wanted_list)
                    AND ($3::text IS NULL OR ("list", "position", "id") > (
                        SELECT "list", "position", "id" FROM "Todo" WHERE "id" = $3))
                    AND ($2 IS NULL OR $3 IS NULL OR "position" >= coalesce(
                        (SELECT "position" FROM "Todo" WHERE "id" = $3 AND "list" = wanted_list),
                        '-Infinity'))
                    AND ($4 IS NULL OR "agent" = wanted_agent)
                    AND ($5::text IS NULL OR "projectId" = $5)
                    AND ($6::text[] IS NULL OR "id" = ANY($6))
                    AND ($7::text IS NULL
                        OR strpos(lower("title" || ' ' || "description"), lower($7)) > 0)
                ORDER BY "list", "position", "id" LIMIT $8) AS part
            ORDER BY "list", "position", "id" LIMIT $8))
        ORDER BY "list", "position", "id""#,
        states as _,
        lists.as_deref(),
        after.map(TodoId::as_str),
        filter.agent.as_ref().map(|_| &agents[..]),
        project.map(ProjectId::as_str),
        candidates.as_deref(),
        filter.text,
        i64::from(limit)
    );
    query.persistent(false).fetch_all(conn).await.map(unwrap_json)
}

/// Counts the open and the completed todos of each list that match, whatever the filter's states.
/// `only` narrows the lists further.
pub async fn count_by_list(
    conn: &mut Conn,
    filter: &TodoFilter,
    project: Option<&ProjectId>,
    only: Option<&[&str]>,
) -> Result<Vec<ListCount>> {
    let mut lists = find_lists(conn, filter.list.as_deref()).await?;
    lists.retain(|list| only.is_none_or(|only| only.contains(&list.as_str())));
    let candidates = trigrams::todos(conn, filter.text.as_deref()).await?;
    let query = query_scalar!(
        r#"SELECT jsonb_build_object('list', wanted_list,
            'open', least(sum(count) FILTER (WHERE wanted_state <> 'completed'), $5::int8),
            'completed', sum(count) FILTER (WHERE wanted_state = 'completed')) AS "row!: Json<_>"
        FROM unnest($1::text[]) AS wanted_list,
            unnest('{empty,started,blocked,completed}'::text[]) AS wanted_state,
            LATERAL (SELECT count(*) FROM (
                SELECT FROM "Todo"
                WHERE "state" = wanted_state AND "list" = wanted_list AND "deletedAt" IS NULL
                    AND ($2::text IS NULL OR "projectId" = $2)
                    AND ($3::text[] IS NULL OR "id" = ANY($3))
                    AND ($4::text IS NULL
                        OR strpos(lower("title" || ' ' || "description"), lower($4)) > 0)
                LIMIT $5::int8) AS matches) AS counted
        GROUP BY wanted_list HAVING sum(count) > 0 ORDER BY wanted_list"#,
        &lists,
        project.map(ProjectId::as_str),
        candidates.as_deref(),
        filter.text,
        i64::from(ListCount::most(filter.text.is_some()))
    );
    query.persistent(false).fetch_all(conn).await.map(unwrap_json)
}

/// Returns the title of each todo in the order of `ids`, and None for one that has been deleted.
pub async fn titles(conn: &mut Conn, ids: &[TodoId]) -> Result<Vec<Option<String>>> {
    let query = query_scalar!(
        r#"SELECT (SELECT "title" FROM "Todo" WHERE "id" = wanted AND "deletedAt" IS NULL)
        FROM unnest($1::text[]) WITH ORDINALITY AS given (wanted, n) ORDER BY n"#,
        Vec::from_iter(ids.iter().map(TodoId::as_str)) as _
    );
    query.fetch_all(conn).await
}

/// Lists the todos that the Task Runner may take, the most pressing first.
pub async fn ready(
    conn: &mut Conn,
    preferences: &Preferences,
    limit: u32,
) -> Result<Rows<StoredTodo>> {
    let query = query_scalar!(
        r#"SELECT "json" AS "row!: RawRow" FROM "ReadyTodo"
        WHERE "agent" IS NOT NULL OR "list" = ANY($1) OR $2
        ORDER BY "rank", "dueAt", "position", "id" LIMIT $3"#,
        &Vec::from_iter(preferences.list_agents.keys().cloned()),
        preferences.routing_agent.is_some(),
        i64::from(limit)
    );
    query.fetch_all(conn).await.map(Rows::new)
}

/// Locks the todos that are [`ready`], and leaves any that someone else has locked for a later
/// tick. While a budget is used up, those that it has stopped come last, or they could fill every
/// tick and keep out work that costs nothing.
pub async fn claim_ready(
    tx: &mut Conn,
    preferences: &Preferences,
    limit: u32,
    is_over_budget: bool,
) -> Result<Rows<StoredTodo>> {
    let query = query_scalar!(
        r#"SELECT "json" AS "row!: RawRow" FROM "ReadyTodo" AS ready
        WHERE "agent" IS NOT NULL OR "list" = ANY($1) OR $2
        ORDER BY $4 AND EXISTS (
                SELECT FROM "Todo" t JOIN "Run" r ON r."id" = t."runId"
                WHERE t."id" = ready."id" AND r."overBudget" OFFSET 0),
            "rank", "dueAt", "position", "id" LIMIT $3 FOR NO KEY UPDATE SKIP LOCKED"#,
        &Vec::from_iter(preferences.list_agents.keys().cloned()),
        preferences.routing_agent.is_some(),
        i64::from(limit),
        is_over_budget
    );
    // Planned afresh, it reads the index in order unless a budget is used up.
    query.persistent(false).fetch_all(tx).await.map(Rows::new)
}

/// Locks the todos that are still held by a run that has ended.
pub async fn lock_orphans(tx: &mut Conn, limit: u32) -> Result<Rows<StoredTodo>> {
    let query = query_scalar!(
        r#"SELECT "json" AS "row!: RawRow" FROM "TodoDetails" t WHERE "held"
            AND NOT EXISTS (SELECT FROM "Run" WHERE "id" = t."runId" AND "completedAt" IS NULL)
        ORDER BY "id" LIMIT $1 FOR NO KEY UPDATE"#,
        i64::from(limit)
    );
    query.fetch_all(tx).await.map(Rows::new)
}

/// Creates or replaces a todo. A new one, or one that changes lists, goes last in its list.
pub async fn save(tx: &mut Conn, todo: &StoredTodo) -> Result<()> {
    let query = query!(
        r#"INSERT INTO "Todo" AS t ("id", "title", "description", "state", "reason", "list",
            "agent", "projectId", "dependsOn", "version", "updatedBy", "runId", "held", "givenUp",
            "barred", "deletedAt", "reopenings", "reopenedAt",
            "priority", "dueAt", "notBefore", "mine")
        SELECT "id", "title", "description", "state", "reason", "list", "agent", "projectId",
            "dependsOn", "version", "updatedBy", "runId", "held", "givenUp", "barred", "deletedAt",
            "reopenings", "reopenedAt",
            "priority", "dueAt", "notBefore", "mine"
        FROM jsonb_populate_record(NULL::"Todo", $1)
        ON CONFLICT ("id") DO UPDATE SET "title" = excluded."title",
            "description" = excluded."description", "state" = excluded."state",
            "reason" = excluded."reason", "list" = excluded."list", "agent" = excluded."agent",
            "projectId" = excluded."projectId", "dependsOn" = excluded."dependsOn",
            "version" = excluded."version", "updatedBy" = excluded."updatedBy",
            "runId" = excluded."runId", "held" = excluded."held", "givenUp" = excluded."givenUp",
            "barred" = excluded."barred", "deletedAt" = excluded."deletedAt", "updatedAt" = now(),
            "reopenings" = excluded."reopenings", "reopenedAt" = excluded."reopenedAt",
            "priority" = excluded."priority", "dueAt" = excluded."dueAt",
            "notBefore" = excluded."notBefore", "mine" = excluded."mine",
            "position" = CASE WHEN t."list" = excluded."list" THEN t."position"
                ELSE excluded."position" END"#,
        Json(todo) as _
    );
    query.execute(tx).await.map(drop)
}

/// Moves a todo to between the one that `place` names and that one's neighbour.
pub async fn move_to(tx: &mut Conn, id: &TodoId, place: &TodoPlace) -> Result<()> {
    let (TodoPlace::Before(anchor) | TodoPlace::After(anchor)) = place;
    let query = query!(
        r#"UPDATE "Todo" t SET "position" = trim_scale(0.5 * (anchor."position" + CASE WHEN $3
            THEN coalesce(
                (SELECT max("position") FROM "Todo" WHERE "list" = anchor."list"
                    AND "position" < anchor."position" AND "deletedAt" IS NULL),
                anchor."position" - 1)
            ELSE coalesce(
                (SELECT min("position") FROM "Todo" WHERE "list" = anchor."list"
                    AND "position" > anchor."position" AND "deletedAt" IS NULL),
                nextval('"Todo_position_seq"'))
            END))
        FROM "Todo" anchor WHERE t."id" = $1 AND anchor."id" = $2 AND $1 <> $2"#,
        id.as_str(),
        anchor.as_str(),
        matches!(place, TodoPlace::Before(_))
    );
    query.execute(tx).await.map(drop)
}

/// Whether `id` is among `others`, or among the todos that they depend on, directly or not.
pub async fn is_reachable(conn: &mut Conn, id: &TodoId, others: &[TodoId]) -> Result<bool> {
    let query = query_scalar!(
        r#"WITH RECURSIVE reached (id) AS (
            SELECT unnest($2::text[])
            UNION SELECT unnest(t."dependsOn") FROM "Todo" t JOIN reached ON t."id" = reached.id)
        SELECT $1 IN (TABLE reached) AS "is_reached!""#,
        id.as_str(),
        Vec::from_iter(others.iter().map(TodoId::as_str)) as _
    );
    query.fetch_one(conn).await
}

/// Lists the names of the todo lists, in order.
pub async fn list_names(conn: &mut Conn) -> Result<Vec<String>> {
    find_lists(conn, None).await
}

/// Finds the lists called `name` in any letter case, or all lists. Each costs one step of an index.
async fn find_lists(conn: &mut Conn, name: Option<&str>) -> Result<Vec<String>> {
    let query = query_scalar!(
        r#"WITH RECURSIVE lists (name) AS (
            SELECT min("list") FROM "Todo" WHERE "deletedAt" IS NULL
            UNION ALL
            SELECT (SELECT min("list") FROM "Todo" WHERE "deletedAt" IS NULL AND "list" > name)
            FROM lists WHERE name IS NOT NULL)
        SELECT name AS "name!" FROM lists WHERE lower(name) = lower(coalesce($1, name)) LIMIT 500"#,
        name
    );
    query.fetch_all(conn).await
}

/// Counts the chain of todos that leads to this run, in which each was created by an agent at work
/// on the one before.
pub async fn generation(conn: &mut Conn, run: &RunId) -> Result<u32> {
    let query = query_scalar!(
        r#"WITH RECURSIVE chain (run, made) AS (
            SELECT $1::text, false
            UNION SELECT coalesce(r."parentId", c."runId"), c."runId" IS NOT NULL
            FROM chain JOIN "Run" r ON r."id" = chain.run
                LEFT JOIN "TodoChange" c ON c."todoId" = r."todoId" AND c."action" = 'created')
        SELECT count(*)::int AS "count!" FROM chain WHERE made"#,
        run.as_str()
    );
    query.fetch_one(conn).await.map(i32::cast_unsigned)
}

/// Whether a run that was started for the todo, or that is checked by it, has not ended.
pub async fn has_own_run(conn: &mut Conn, id: &TodoId) -> Result<bool> {
    let query = query_scalar!(
        r#"SELECT EXISTS (
            SELECT FROM "Run" WHERE "status" IN ('queued', 'running', 'waiting') AND ("todoId" = $1
                OR "doneWhen" @> jsonb_build_array(jsonb_build_object('todo', $1::text)))
        ) AS "exists!""#,
        id.as_str()
    );
    query.fetch_one(conn).await
}

pub async fn count_made_by(conn: &mut Conn, run: &RunId) -> Result<u32> {
    let query = query_scalar!(
        r#"SELECT count(*)::int AS "count!" FROM "TodoChange"
        WHERE "runId" = $1 AND "action" = 'created'"#,
        run.as_str()
    );
    query.fetch_one(conn).await.map(i32::cast_unsigned)
}
