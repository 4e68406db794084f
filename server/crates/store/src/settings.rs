//! Named values that all processes share.

use crate::{Conn, Result, new_id};
use serde::{Serialize, de::DeserializeOwned};
use sqlx::types::Json;
use std::time::Duration;

pub async fn get<T>(conn: &mut Conn, name: &str) -> Result<Option<T>>
where
    T: DeserializeOwned + Send + Unpin + 'static,
{
    let sql = r#"SELECT "value" FROM "Setting" WHERE "name" = $1"#;
    let value = sqlx::query_scalar(sql).bind(name).fetch_optional(conn).await?;
    Ok(value.and_then(|value: Json<Option<T>>| value.0))
}

pub async fn set(conn: &mut Conn, name: &str, value: &(impl Serialize + Sync)) -> Result<()> {
    let sql = r#"
        INSERT INTO "Setting" ("id", "name", "value") VALUES ($1, $2, $3)
        ON CONFLICT ("name") DO UPDATE SET "value" = $3, "updatedAt" = now()"#;
    sqlx::query(sql).bind(new_id("cfg")).bind(name).bind(Json(value)).execute(conn).await.map(drop)
}

pub async fn remove(conn: &mut Conn, name: &str) -> Result<()> {
    let sql = r#"DELETE FROM "Setting" WHERE "name" = $1"#;
    sqlx::query(sql).bind(name).execute(conn).await.map(drop)
}

/// Takes the value's lock for at most `span`, unless someone has it. Unlike a row lock it needs no
/// open transaction, so it can be held across a call to another service.
pub async fn try_lock(conn: &mut Conn, name: &str, span: Duration) -> Result<bool> {
    let sql = r#"
        INSERT INTO "Setting" AS s ("id", "name", "value", "lockedUntil")
        VALUES ($1, $2, 'null', now() + $3)
        ON CONFLICT ("name") DO UPDATE SET "lockedUntil" = now() + $3
        WHERE s."lockedUntil" IS NULL OR s."lockedUntil" < now()"#;
    let query = sqlx::query(sql).bind(new_id("cfg")).bind(name).bind(span);
    Ok(query.execute(conn).await?.rows_affected() == 1)
}

pub async fn unlock(conn: &mut Conn, name: &str) -> Result<()> {
    let sql = r#"UPDATE "Setting" SET "lockedUntil" = NULL WHERE "name" = $1"#;
    sqlx::query(sql).bind(name).execute(conn).await.map(drop)
}

pub async fn extend_lock(conn: &mut Conn, name: &str, span: Duration) -> Result<()> {
    let sql = r#"UPDATE "Setting" SET "lockedUntil" = now() + $2 WHERE "name" = $1"#;
    sqlx::query(sql).bind(name).bind(span).execute(conn).await.map(drop)
}
