//! Reading projects, and the operator's switch on each.

use crate::{Conn, Result, unwrap_json};
use contract::{Project, ProjectFilter, ProjectId};
use sqlx::types::Json;

/// A run that was skipped, or that a budget kept from starting, does not count as its phase's one start.
macro_rules! select {
    ($rest:literal) => {
        sqlx::query_scalar(concat!(
            r#"SELECT to_jsonb(p) || jsonb_build_object(
                'documents', ARRAY(SELECT to_jsonb(d) FROM (
                    SELECT "path", "phase", "status", "selfApproved", "owner", "approver", "digest", "warnings"
                    FROM "Document" WHERE "projectId" = p."id") d ORDER BY d."path"),
                'runs', ARRAY(SELECT to_jsonb(r) FROM (
                    SELECT DISTINCT ON ("phase") "id", "phase", "status", "listedAt" FROM "Run"
                    WHERE "projectId" = p."id" AND "phase" IS NOT NULL
                        AND "status" <> 'skipped' AND NOT ("overBudget" AND "startedAt" IS NULL)
                    ORDER BY "phase", "listedAt" DESC) r ORDER BY r."listedAt"))
            FROM "Project" p WHERE "removedAt" IS NULL AND "#,
            $rest
        ))
    };
}

pub async fn get(conn: &mut Conn, id: &ProjectId) -> Result<Option<Project>> {
    Ok(unwrap_json(select!(r#""id" = $1"#).bind(id.as_str()).fetch_all(conn).await?).pop())
}

/// Those that `name` can mean: by id, `Department/Name`, folder or name, in any letter case. One
/// that matches exactly comes first.
pub async fn called(conn: &mut Conn, name: &str) -> Result<Vec<Project>> {
    let query = select!(
        r#"lower($1) IN ("id", lower("department" || '/' || "projectName"), lower("path"), lower("projectName"))
        ORDER BY $1 <> "department" || '/' || "projectName", "department" LIMIT 10"#
    );
    query.bind(name).fetch_all(conn).await.map(unwrap_json)
}

/// By department and name, from after the project whose id is `after`.
pub async fn list(
    conn: &mut Conn,
    filter: &ProjectFilter,
    after: Option<&ProjectId>,
    limit: u32,
) -> Result<Vec<Project>> {
    let query = select!(
        r#"($1::text IS NULL OR ("department", "projectName") > (
            SELECT "department", "projectName" FROM "Project" WHERE "id" = $1))
        AND ($2::text IS NULL OR lower("department") = lower($2))
        AND ($3::text IS NULL OR lower("phase") = lower($3))
        AND ($4::text IS NULL OR "status" = $4)
        AND ($5::text IS NULL OR strpos(lower("projectName"), lower($5)) > 0)
        AND ("optedIn" OR NOT $6)
        ORDER BY "department", "projectName" LIMIT $7"#
    );
    let query =
        query.bind(after.map(ProjectId::as_str)).bind(&filter.department).bind(&filter.phase);
    let query = query.bind(filter.status.map(<&str>::from)).bind(&filter.text);
    query.bind(filter.only_opted_in).bind(i64::from(limit)).fetch_all(conn).await.map(unwrap_json)
}

pub async fn set_opted_in(conn: &mut Conn, id: &ProjectId, opted_in: bool) -> Result<()> {
    let sql = r#"UPDATE "Project" SET "optedIn" = $2, "updatedAt" = now() WHERE "id" = $1"#;
    sqlx::query(sql).bind(id.as_str()).bind(opted_in).execute(conn).await.map(drop)
}

/// The Markdown after its frontmatter, if the document still has this digest.
pub async fn text_of(conn: &mut Conn, path: &str, digest: &str) -> Result<Option<String>> {
    let sql = r#"SELECT "text" FROM "Document" WHERE "path" = $1 AND "digest" = $2"#;
    sqlx::query_scalar(sql).bind(path).bind(digest).fetch_optional(conn).await
}

pub async fn expect_approval(conn: &mut Conn, path: &str, digest: &str) -> Result<()> {
    let sql = r#"UPDATE "Document" SET "approvedDigest" = $2 WHERE "path" = $1"#;
    sqlx::query(sql).bind(path).bind(digest).execute(conn).await.map(drop)
}

/// Documents that wait for the operator and have no inbox item, each with its project's id and name.
pub async fn newly_in_review(
    conn: &mut Conn,
) -> Result<Vec<(ProjectId, String, contract::Document)>> {
    let sql = r#"
        SELECT jsonb_build_array(d."projectId", d."projectName", to_jsonb(d)) FROM "AwaitedDocument" d
        WHERE NOT EXISTS (SELECT FROM "InboxItem" WHERE "kind" = 'approval' AND "resolvedAt" IS NULL
            AND "subject" = d."digest" || ' ' || d."path")
        ORDER BY d."path""#;
    let rows: Vec<Json<_>> = sqlx::query_scalar(sql).fetch_all(conn).await?;
    Ok(unwrap_json(rows))
}
