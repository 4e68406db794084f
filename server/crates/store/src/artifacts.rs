//! Artifacts and their versions. A version is never changed.

use crate::{Conn, Result, new_id, unwrap_json};
use contract::{Artifact, ArtifactId, ArtifactKind, RunId, WorkItemId};

macro_rules! select {
    ($rest:literal) => {
        sqlx::query_scalar(concat!(
            r#"SELECT to_jsonb(a) || jsonb_build_object('versions', ARRAY(
                SELECT jsonb_build_object('version', "version", 'author', "author", 'runId', "runId", 'createdAt', "createdAt")
                FROM "ArtifactVersion" WHERE "artifactId" = a."id" ORDER BY "version"))
            FROM "Artifact" a WHERE "#,
            $rest
        ))
    };
}

pub async fn get(conn: &mut Conn, id: &ArtifactId) -> Result<Option<Artifact>> {
    Ok(unwrap_json(select!(r#""id" = $1"#).bind(id.as_str()).fetch_all(conn).await?).pop())
}

/// By name.
pub async fn of(conn: &mut Conn, item: &WorkItemId) -> Result<Vec<Artifact>> {
    select!(r#""workItemId" = $1 ORDER BY "name""#)
        .bind(item.as_str())
        .fetch_all(conn)
        .await
        .map(unwrap_json)
}

pub async fn content(conn: &mut Conn, id: &ArtifactId, version: u32) -> Result<Option<String>> {
    let sql =
        r#"SELECT "content" FROM "ArtifactVersion" WHERE "artifactId" = $1 AND "version" = $2"#;
    sqlx::query_scalar(sql).bind(id.as_str()).bind(i64::from(version)).fetch_optional(conn).await
}

pub struct NewVersion<'a> {
    pub name: &'a str,
    pub kind: ArtifactKind,
    pub version: u32,
    pub content: &'a str,
    pub author: &'a str,
    pub run: Option<&'a RunId>,
}

/// The caller has locked the work item.
pub async fn add_version(
    tx: &mut Conn,
    (item, id): (&WorkItemId, &ArtifactId),
    new: NewVersion<'_>,
) -> Result<()> {
    let sql = r#"
        WITH item AS (UPDATE "WorkItem" SET "updatedAt" = now() WHERE "id" = $1),
            artifact AS (INSERT INTO "Artifact" ("id", "workItemId", "name", "type") VALUES ($2, $1, $3, $4)
                ON CONFLICT ("id") DO UPDATE SET "updatedAt" = now())
        INSERT INTO "ArtifactVersion" ("id", "artifactId", "version", "content", "author", "runId") VALUES ($5, $2, $6, $7, $8, $9)"#;
    let query = sqlx::query(sql)
        .bind(item.as_str())
        .bind(id.as_str())
        .bind(new.name)
        .bind(<&str>::from(new.kind));
    let query = query
        .bind(new_id("arv"))
        .bind(new.version.cast_signed())
        .bind(new.content)
        .bind(new.author);
    query.bind(new.run.map(RunId::as_str)).execute(tx).await.map(drop)
}
