//! Agents' long-term notes. One with a team is that team's, and any other its agent's.

use crate::{Conn, Cursor, Result, new_id, unwrap_json};
use contract::{Note, NoteId, RunId};

/// False if its owner has `most` already. The same note is stored once.
pub async fn save(
    conn: &mut Conn,
    (agent, team): (&str, Option<&str>),
    text: &str,
    run: &RunId,
    most: u32,
) -> Result<bool> {
    let sql = r#"
        WITH kept AS (SELECT count(*) < $6 AS has_room, bool_or("text" = $4) IS TRUE AS is_there
                FROM "Note" WHERE "team" = $3 OR ($3 IS NULL AND "team" IS NULL AND "agent" = $2)),
            new AS (INSERT INTO "Note" ("id", "agent", "team", "text", "runId")
                SELECT $1, $2, $3, $4, $5 FROM kept WHERE has_room AND NOT is_there)
        SELECT has_room OR is_there FROM kept"#;
    let query = sqlx::query_scalar(sql).bind(new_id("nte")).bind(agent).bind(team).bind(text);
    query.bind(run.as_str()).bind(i64::from(most)).fetch_one(conn).await
}

/// The agent's own and its team's: first those that share most words with `sought`, and then the newest.
pub async fn recall(
    conn: &mut Conn,
    (agent, team): (&str, Option<&str>),
    sought: Option<&str>,
    limit: u32,
) -> Result<Vec<Note>> {
    let sql = r#"
        SELECT to_jsonb(n) FROM "Note" n, LATERAL (
            SELECT count(*) AS shared FROM unnest("stemsOf"($3)) AS stem WHERE stem = ANY("stemsOf"(n."text"))) AS words
        WHERE ("team" = $2 OR ("team" IS NULL AND "agent" = $1))
            AND ($3 IS NULL OR shared > 0 OR strpos(lower("text"), lower($3)) > 0)
        ORDER BY shared DESC, "createdAt" DESC LIMIT $4"#;
    sqlx::query_scalar(sql)
        .bind(agent)
        .bind(team)
        .bind(sought)
        .bind(i64::from(limit))
        .fetch_all(conn)
        .await
        .map(unwrap_json)
}

/// Newest first. `owner` is an agent or a team.
pub async fn list(
    conn: &mut Conn,
    owner: Option<&str>,
    after: Option<&Cursor>,
    limit: u32,
) -> Result<Vec<Note>> {
    let sql = r#"SELECT to_jsonb(n) FROM "Note" n WHERE ($1::text IS NULL OR $1 IN ("agent", "team"))
            AND ("createdAt", "id") < (coalesce($2::timestamptz, 'infinity'), coalesce($3, ''))
        ORDER BY "createdAt" DESC, "id" DESC LIMIT $4"#;
    let query = sqlx::query_scalar(sql)
        .bind(owner)
        .bind(after.map(|it| it.at))
        .bind(after.map(|it| &it.id));
    query.bind(i64::from(limit)).fetch_all(conn).await.map(unwrap_json)
}

pub async fn remove(tx: &mut Conn, id: &NoteId) -> Result<Option<Note>> {
    let sql = r#"DELETE FROM "Note" n WHERE "id" = $1 RETURNING to_jsonb(n)"#;
    Ok(unwrap_json(sqlx::query_scalar(sql).bind(id.as_str()).fetch_all(tx).await?).pop())
}
