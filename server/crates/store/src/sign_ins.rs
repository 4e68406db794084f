//! Sign-in attempts and sessions.

use crate::{Conn, Result, new_id};
use std::time::Duration;

pub struct Recent {
    pub from_address: u32,
    pub from_anywhere: u32,
}

pub async fn recent(conn: &mut Conn, address: &str, window: Duration) -> Result<Recent> {
    let sql = r#"SELECT count(*) FILTER (WHERE "address" = $1)::int, count(*)::int
        FROM "SignInAttempt" WHERE "createdAt" > now() - $2"#;
    let (own, all): (i32, i32) =
        sqlx::query_as(sql).bind(address).bind(window).fetch_one(conn).await?;
    Ok(Recent { from_address: own.cast_unsigned(), from_anywhere: all.cast_unsigned() })
}

pub async fn record(conn: &mut Conn, address: &str) -> Result<()> {
    let sql = r#"INSERT INTO "SignInAttempt" ("id", "address") VALUES ($1, $2)"#;
    sqlx::query(sql).bind(new_id("sia")).bind(address).execute(conn).await.map(drop)
}

pub async fn forget(conn: &mut Conn, address: &str) -> Result<()> {
    let sql = r#"DELETE FROM "SignInAttempt" WHERE "address" = $1"#;
    sqlx::query(sql).bind(address).execute(conn).await.map(drop)
}

pub async fn end_all_sessions(conn: &mut Conn) -> Result<()> {
    sqlx::query(r#"DELETE FROM "Session""#).execute(conn).await.map(drop)
}

pub async fn delete_expired(conn: &mut Conn, window: Duration) -> Result<()> {
    let sql = r#"
        WITH sessions AS (DELETE FROM "Session" WHERE "expiry_date" < now())
        DELETE FROM "SignInAttempt" WHERE "createdAt" < now() - $1"#;
    sqlx::query(sql).bind(window).execute(conn).await.map(drop)
}
