//! Bearer tokens, and the last calls that the MCP servers received.

use crate::{Conn, Result, new_id, unwrap_json};
use contract::{McpCall, NewToken, RunId, Scope, Token, TokenId};
use sqlx::types::Json;

/// None if the name is taken.
pub async fn create(conn: &mut Conn, token: &NewToken, hash: &str) -> Result<Option<Token>> {
    let sql = r#"INSERT INTO "Token" AS t ("id", "name", "scopes", "hash") VALUES ($1, $2, $3, $4)
        ON CONFLICT DO NOTHING RETURNING to_jsonb(t)"#;
    let query =
        sqlx::query_scalar(sql).bind(new_id("tkn")).bind(&token.name).bind(Json(&token.scopes));
    Ok(unwrap_json(query.bind(hash).fetch_all(conn).await?).pop())
}

pub async fn list(conn: &mut Conn) -> Result<Vec<Token>> {
    let sql = r#"SELECT to_jsonb(t) FROM "Token" t WHERE "revokedAt" IS NULL ORDER BY "createdAt""#;
    sqlx::query_scalar(sql).fetch_all(conn).await.map(unwrap_json)
}

pub async fn revoke(conn: &mut Conn, id: &TokenId) -> Result<Option<Token>> {
    let sql = r#"UPDATE "Token" t SET "revokedAt" = coalesce("revokedAt", now()), "updatedAt" = now()
        WHERE "id" = $1 RETURNING to_jsonb(t)"#;
    Ok(unwrap_json(sqlx::query_scalar(sql).bind(id.as_str()).fetch_all(conn).await?).pop())
}

/// Notes its use, though at most once a minute, so that most requests write nothing.
pub async fn present(conn: &mut Conn, hash: &str) -> Result<Option<Token>> {
    let sql = r#"
        WITH used AS (UPDATE "Token" SET "lastUsedAt" = now() WHERE "hash" = $1 AND "revokedAt" IS NULL
            AND ("lastUsedAt" IS NULL OR "lastUsedAt" < now() - interval '1 minute'))
        SELECT to_jsonb(t) FROM "Token" t WHERE "hash" = $1 AND "revokedAt" IS NULL"#;
    Ok(unwrap_json(sqlx::query_scalar(sql).bind(hash).fetch_all(conn).await?).pop())
}

pub async fn record_call(
    conn: &mut Conn,
    server: Scope,
    tool: Option<&str>,
    caller: &str,
    run: Option<&RunId>,
) -> Result<()> {
    let sql = r#"
        INSERT INTO "McpCall" ("id", "server", "tool", "caller", "runId") VALUES ($1, $2, $3, $4, $5)
        ON CONFLICT ("server", ("tool" IS NULL))
        DO UPDATE SET ("tool", "caller", "runId", "updatedAt") = ($3, $4, $5, now())"#;
    let query = sqlx::query(sql).bind(new_id("mcp")).bind(<&str>::from(server)).bind(tool);
    query.bind(caller).bind(run.map(RunId::as_str)).execute(conn).await.map(drop)
}

/// Calls of tools come first.
pub async fn last_calls(conn: &mut Conn) -> Result<Vec<McpCall>> {
    let sql = r#"SELECT to_jsonb(c) FROM "McpCall" c ORDER BY "tool" IS NULL"#;
    sqlx::query_scalar(sql).fetch_all(conn).await.map(unwrap_json)
}
