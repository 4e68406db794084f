//! What the Today page reads.

use crate::{Conn, Result, runs, unwrap_json};
use contract::{ComingFire, Run, RunStatus, Time};
use sqlx::QueryBuilder;

pub async fn ended_counts(conn: &mut Conn, since: Time) -> Result<Vec<(RunStatus, u32)>> {
    let sql = r#"SELECT jsonb_build_array("status", count(*)) FROM "Run"
        WHERE "completedAt" >= $1 GROUP BY "status""#;
    sqlx::query_scalar(sql).bind(since).fetch_all(conn).await.map(unwrap_json)
}

#[derive(Clone, Copy)]
pub enum Section {
    /// Waiting for a person, or failed since then and not followed up.
    NeedsYou(Time),
    Unfinished,
    /// Skips are only counted: a busy schedule's would bury the results.
    Finished(Time),
}

/// The first `limit` runs of a section, and how many it has in all.
pub async fn section(conn: &mut Conn, section: Section, limit: u32) -> Result<(Vec<Run>, u32)> {
    let build = |select: &'static str| {
        let mut query = QueryBuilder::new(select);
        match section {
            Section::NeedsYou(since) => query
                .push(r#"WHERE "status" = 'waiting' OR ("status" = 'failed' AND "completedAt" >= "#)
                .push_bind(since)
                .push(r#" AND NOT EXISTS (SELECT FROM "Run" f WHERE f."followsId" = r."id"))"#),
            Section::Unfinished => query.push(r#"WHERE "status" IN ('queued', 'running')"#),
            Section::Finished(since) => {
                query.push(r#"WHERE "status" <> 'skipped' AND "completedAt" >= "#).push_bind(since)
            }
        };
        query
    };
    let mut counting = build(r#"SELECT count(*)::int FROM "Run" r "#);
    let total: i32 = counting.build_query_scalar().fetch_one(&mut *conn).await?;
    let mut listing = build(runs::SELECT);
    listing.push(match section {
        Section::Unfinished => r#" ORDER BY "status" = 'queued', "listedAt", "id""#,
        Section::NeedsYou(_) | Section::Finished(_) => r#" ORDER BY "completedAt" DESC, "id""#,
    });
    listing.push(" LIMIT ").push_bind(i64::from(limit));
    Ok((runs::fetch(conn, listing).await?, total.cast_unsigned()))
}

pub async fn coming_fires(conn: &mut Conn, limit: u32) -> Result<Vec<ComingFire>> {
    let sql = r#"SELECT jsonb_build_object('scheduleId', "id", 'name', "name", 'at', "nextFireAt")
        FROM "Schedule" WHERE "nextFireAt" IS NOT NULL ORDER BY "nextFireAt", "id" LIMIT $1"#;
    sqlx::query_scalar(sql).bind(i64::from(limit)).fetch_all(conn).await.map(unwrap_json)
}

pub async fn is_first_use(conn: &mut Conn) -> Result<bool> {
    let sql = r#"SELECT NOT EXISTS (SELECT FROM "Schedule" WHERE "deletedAt" IS NULL)
        AND NOT EXISTS (SELECT FROM "Run")"#;
    sqlx::query_scalar(sql).fetch_one(conn).await
}
