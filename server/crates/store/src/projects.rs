//! Reads projects and their documents, and stores what the operator has opted in or approved.

use crate::{Conn, Result, Rows, rows::RawRow, unwrap_json};
use contract::{Project, ProjectFilter, ProjectId, ProjectPatch, QueuedDocument};
use sqlx::{query, query_scalar, types::Json};

pub async fn get(conn: &mut Conn, id: &ProjectId) -> Result<Option<Project>> {
    let query = query_scalar!(
        r#"SELECT "json" AS "row!: Json<_>" FROM "ProjectDetails" WHERE "id" = $1"#,
        id.as_str()
    );
    Ok(query.fetch_optional(conn).await?.map(|row| row.0))
}

/// Finds the projects whose id, `Department/Name`, folder or name is `name`, in any letter case.
/// A project with exactly that `Department/Name` comes first.
pub async fn find_by_name(conn: &mut Conn, name: &str) -> Result<Vec<Project>> {
    let query = query_scalar!(
        r#"SELECT "json" AS "row!: Json<_>" FROM "ProjectDetails" WHERE lower($1) IN (
            "id", lower("department" || '/' || "projectName"), lower("path"), lower("projectName"))
        ORDER BY $1 <> "department" || '/' || "projectName", "department" LIMIT 10"#,
        name
    );
    query.fetch_all(conn).await.map(unwrap_json)
}

/// Lists projects by department and name, starting after the project `after`.
pub async fn list(
    conn: &mut Conn,
    filter: &ProjectFilter,
    after: Option<&ProjectId>,
    limit: u32,
) -> Result<Rows<Project>> {
    let query = query_scalar!(
        r#"SELECT "json" AS "row!: RawRow" FROM "ProjectDetails"
        WHERE ($1::text IS NULL OR ("department", "projectName") > (
                SELECT "department", "projectName" FROM "Project" WHERE "id" = $1))
            AND ($2::text IS NULL OR lower("department") = lower($2))
            AND ($3::text IS NULL OR lower("phase") = lower($3))
            AND ($4::text IS NULL OR "status" = $4)
            AND ($5::text IS NULL OR strpos(lower("projectName"), lower($5)) > 0)
            AND ("optedIn" OR NOT $6)
        ORDER BY "department", "projectName" LIMIT $7"#,
        after.map(ProjectId::as_str),
        filter.department,
        filter.phase,
        filter.status.map(<&str>::from),
        filter.text,
        filter.only_opted_in,
        i64::from(limit)
    );
    query.fetch_all(conn).await.map(Rows::new)
}

pub async fn set_opted_in(conn: &mut Conn, id: &ProjectId, opted_in: bool) -> Result<()> {
    let query = query!(
        r#"UPDATE "Project" SET "optedIn" = $2, "updatedAt" = now() WHERE "id" = $1"#,
        id.as_str(),
        opted_in
    );
    query.execute(conn).await.map(drop)
}

/// Reads the Markdown after a document's frontmatter, if the document still has this digest.
pub async fn text_of(conn: &mut Conn, path: &str, digest: &str) -> Result<Option<String>> {
    query_scalar!(
        r#"SELECT "text" FROM "Document" WHERE "path" = $1 AND "digest" = $2"#,
        path,
        digest
    )
    .fetch_optional(conn)
    .await
}

/// Records the digest that a document will have once Forge has written the operator's approval.
pub async fn expect_approval(conn: &mut Conn, path: &str, digest: &str) -> Result<()> {
    query!(r#"UPDATE "Document" SET "approvedDigest" = $2 WHERE "path" = $1"#, path, digest)
        .execute(conn)
        .await
        .map(drop)
}

/// Records the folder that the project is about to get, so that a reading knows it there.
pub async fn expect_move(conn: &mut Conn, id: &ProjectId, folder: &str) -> Result<()> {
    let query = query!(
        r#"UPDATE "Project" SET "movesTo" = CASE WHEN "id" = $1 THEN $2 END
        WHERE "id" = $1 OR "movesTo" = $2"#,
        id.as_str(),
        folder
    );
    query.execute(conn).await.map(drop)
}

/// Adds the patch's picks of agents and of documents' phases. A null removes a pick.
pub async fn pick(conn: &mut Conn, id: &ProjectId, patch: &ProjectPatch) -> Result<()> {
    let query = query!(
        r#"UPDATE "Project" SET "phaseAgents" = jsonb_strip_nulls("phaseAgents" || $2),
            "documentPhases" = jsonb_strip_nulls("documentPhases" || $3), "updatedAt" = now()
        WHERE "id" = $1"#,
        id.as_str(),
        Json(&patch.phase_agents) as _,
        Json(&patch.document_phases) as _
    );
    query.execute(conn).await.map(drop)
}

pub async fn has_unfinished_run(conn: &mut Conn, id: &ProjectId) -> Result<bool> {
    let query = query_scalar!(
        r#"SELECT EXISTS (
            SELECT FROM "Run" WHERE "projectId" = $1 AND "runner" IS NULL
                AND "status" IN ('queued', 'running', 'waiting')) AS "exists!""#,
        id.as_str()
    );
    query.fetch_one(conn).await
}

/// Finds the project that has this document.
pub async fn of_document(conn: &mut Conn, path: &str) -> Result<Option<ProjectId>> {
    let query = query_scalar!(r#"SELECT "projectId" FROM "Document" WHERE "path" = $1"#, path);
    Ok(query.fetch_optional(conn).await?.and_then(|id| id.parse().ok()))
}

pub async fn record_send_back(tx: &mut Conn, path: &str, comment: &str) -> Result<()> {
    let query = query!(
        r#"UPDATE "Document" SET "sentBackDigest" = "digest", "sentBackWith" = $2
        WHERE "path" = $1"#,
        path,
        comment
    );
    query.execute(tx).await.map(drop)
}

/// Returns the digest of the version that the operator last decided on, and the comment if that was
/// to send it back.
pub async fn last_decision(
    conn: &mut Conn,
    path: &str,
) -> Result<Option<(String, Option<String>)>> {
    let query = query!(
        r#"SELECT coalesce("sentBackDigest", "passedDigest") AS "digest",
            "sentBackWith" AS "comment"
        FROM "Document" WHERE "path" = $1"#,
        path
    );
    Ok(query.fetch_optional(conn).await?.and_then(|row| Some((row.digest?, row.comment))))
}

/// Lists the review queue by path, from the first path after `after`.
pub async fn review_queue(conn: &mut Conn, after: &str, limit: u32) -> Result<Vec<QueuedDocument>> {
    let query = query_scalar!(
        r#"SELECT to_jsonb(d) AS "row!: Json<_>" FROM "AwaitedDocument" d WHERE "path" > $1
        ORDER BY "path" LIMIT $2"#,
        after,
        i64::from(limit)
    );
    query.fetch_all(conn).await.map(unwrap_json)
}

pub async fn count_in_review(conn: &mut Conn) -> Result<u32> {
    let query = query_scalar!(r#"SELECT count(*)::int AS "count!" FROM "AwaitedDocument""#);
    query.fetch_one(conn).await.map(i32::cast_unsigned)
}

/// Lists the documents of the review queue that have no inbox item yet.
pub async fn newly_in_review(conn: &mut Conn, limit: u32) -> Result<Vec<QueuedDocument>> {
    let query = query_scalar!(
        r#"SELECT to_jsonb(d) AS "row!: Json<_>" FROM "AwaitedDocument" d WHERE NOT EXISTS (
            SELECT FROM "InboxItem" WHERE "kind" = 'approval' AND "resolvedAt" IS NULL
                AND "subject" = d."digest" || ' ' || d."path")
        ORDER BY d."path" LIMIT $1"#,
        i64::from(limit)
    );
    query.fetch_all(conn).await.map(unwrap_json)
}
