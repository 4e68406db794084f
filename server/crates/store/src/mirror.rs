//! The database's copy of the workspace's projects, documents and skills, which each reading of the
//! workspace updates. The caller holds the lock on the workspace's row.

use crate::{Conn, Result, Rows, new_id, rows::RawRow, unwrap_json};
use contract::{Document, DocumentStatus, ProjectId, SkillDetails, Time};
use rules::changes::steps::Transition;
use rules::trust::DocumentTrust;
use serde::{Deserialize, Serialize};
use sqlx::{query, query_scalar, types::Json};
use std::collections::{BTreeMap, HashMap};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProjectRow {
    pub id: ProjectId,
    pub department: String,
    pub project_name: String,
    pub path: String,
    pub phase: String,
    pub status: DocumentStatus,
    pub trust: DocumentTrust,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KnownProject {
    #[serde(flatten)]
    pub row: ProjectRow,
    pub opted_in: bool,
    pub removed_at: Option<Time>,
    pub document_phases: BTreeMap<String, String>,
    /// The phase of each of its runs that has been live since the last reading began.
    pub at_work: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KnownDocument {
    #[serde(flatten)]
    pub document: Document,
    pub approved_digest: Option<String>,
    pub passed_digest: Option<String>,
    pub is_sent_back: bool,
}

pub async fn projects(tx: &mut Conn) -> Result<Rows<KnownProject>> {
    let query = query_scalar!(
        r#"WITH recent AS MATERIALIZED (
            SELECT "projectId", "phase", "runner", "startedAt" FROM "Run"
            WHERE "status" IN ('queued', 'running', 'waiting')
            UNION ALL SELECT "projectId", "phase", "runner", "startedAt" FROM "Run"
            WHERE "completedAt" BETWEEN (SELECT "readAt" FROM "Workspace") AND 'infinity'
                AND "status" <> 'skipped')
        SELECT to_jsonb(p) || jsonb_build_object('atWork', ARRAY(
            SELECT coalesce(r."phase", p."phase") FROM recent r
            WHERE r."projectId" = p."id" AND r."runner" IS NULL AND r."startedAt" IS NOT NULL
        )) AS "row!: RawRow" FROM "Project" p"#
    );
    query.fetch_all(tx).await.map(Rows::new)
}

pub async fn documents(tx: &mut Conn) -> Result<Vec<KnownDocument>> {
    let query = query_scalar!(
        r#"SELECT to_jsonb(d) AS "row!: Json<_>" FROM (
            SELECT "path", "phase", "status", "selfApproved", "owner", "approver", "digest",
                "changedSinceApproval", "approvedDigest", "passedDigest", "warnings",
                "sentBackDigest" IS NOT NULL AS "isSentBack"
            FROM "Document") d"#
    );
    query.fetch_all(tx).await.map(unwrap_json)
}

/// Takes back the approval that a document has kept through this change.
pub async fn withdraw_approval(tx: &mut Conn, change: &Transition) -> Result<()> {
    let query = query!(
        r#"UPDATE "Document" SET "changedSinceApproval" = true, "passedDigest" = $2
        WHERE "path" = $1 AND "passedDigest" = $3 AND $2::text IS NOT NULL"#,
        change.path,
        change.before,
        change.after
    );
    query.execute(tx).await.map(drop)
}

/// Counts the documents and the skills.
pub async fn count_files(conn: &mut Conn) -> Result<usize> {
    let query = query_scalar!(
        r#"SELECT (SELECT count(*) FROM "Document") + (SELECT count(*) FROM "Skill") AS "count!""#
    );
    query.fetch_one(conn).await.map(|count| count as usize)
}

pub async fn save_project(tx: &mut Conn, project: &ProjectRow) -> Result<()> {
    let query = query!(
        r#"INSERT INTO "Project"
            ("id", "department", "projectName", "path", "phase", "status", "trust")
        SELECT "id", "department", "projectName", "path", "phase", "status", "trust"
        FROM jsonb_populate_record(NULL::"Project", $1)
        ON CONFLICT ("id") DO UPDATE
        SET ("path", "phase", "status", "trust", "removedAt", "updatedAt") =
            (excluded."path", excluded."phase", excluded."status", excluded."trust", NULL, now())"#,
        Json(project) as _
    );
    query.execute(tx).await.map(drop)
}

pub async fn save_document(
    tx: &mut Conn,
    project: &ProjectId,
    document: &Document,
    text: &str,
) -> Result<()> {
    let query = query!(
        r#"INSERT INTO "Document" AS d ("id", "projectId", "text", "path", "phase", "status",
            "selfApproved", "owner", "approver", "digest", "warnings", "changedSinceApproval",
            "passedDigest")
        SELECT $1, $2, $3, "path", "phase", "status", "selfApproved", "owner", "approver", "digest",
            "warnings", "changedSinceApproval", CASE WHEN $5 THEN "digest" END
        FROM jsonb_populate_record(NULL::"Document", $4)
        ON CONFLICT ("path") DO UPDATE SET "text" = $3, "phase" = excluded."phase",
            "status" = excluded."status", "selfApproved" = excluded."selfApproved",
            "owner" = excluded."owner", "approver" = excluded."approver",
            "digest" = excluded."digest", "warnings" = excluded."warnings", "updatedAt" = now(),
            "changedSinceApproval" = excluded."changedSinceApproval",
            "approvedDigest" = nullif(d."approvedDigest", excluded."passedDigest"),
            "passedDigest" = CASE WHEN excluded."changedSinceApproval" THEN d."passedDigest"
                ELSE excluded."passedDigest" END,
            "sentBackDigest" = CASE WHEN NOT $5 THEN d."sentBackDigest" END,
            "sentBackWith" = CASE WHEN NOT $5 THEN d."sentBackWith" END"#,
        new_id("doc"),
        project.as_str(),
        text,
        Json(document) as _,
        document.status.has_passed()
    );
    query.execute(tx).await.map(drop)
}

/// Gives each project whose rename has come about its new name, and moves its documents and their
/// changes along.
/// `folders` are those of all projects that the reading has found.
pub async fn finish_moves(tx: &mut Conn, folders: &[&str]) -> Result<()> {
    let query = query!(
        r#"SELECT "id", "path", "movesTo" AS "to!" FROM "Project"
        WHERE "movesTo" = ANY($1) AND "path" <> ALL($1)"#,
        folders as _
    );
    for moved in query.fetch_all(&mut *tx).await? {
        // A project that was removed long ago may still hold the name.
        let free_name = query!(
            r#"UPDATE "Project" SET "projectName" = "projectName" || ' (' || "id" || ')'
            WHERE "department" = split_part($1, '/', 1) AND "projectName" = split_part($1, '/', 3)
                AND "id" <> $2"#,
            moved.to,
            moved.id
        );
        free_name.execute(&mut *tx).await?;
        let rename = query!(
            r#"WITH documents AS (
                UPDATE "Document" SET "path" = $1 || substr("path", length($3) + 1)
                WHERE "projectId" = $2
            ), changes AS (
                UPDATE "FileChange" SET "path" = $1 || substr("path", length($3) + 1)
                WHERE starts_with("path", $3 || '/')
            )
            UPDATE "Project" SET "path" = $1, "department" = split_part($1, '/', 1),
                "projectName" = split_part($1, '/', 3), "movesTo" = NULL, "updatedAt" = now()
            WHERE "id" = $2"#,
            moved.to,
            moved.id,
            moved.path
        );
        rename.execute(&mut *tx).await?;
    }
    Ok(())
}

/// Returns each skill's digest by its path.
pub async fn skills(tx: &mut Conn) -> Result<HashMap<String, String>> {
    let rows = query!(r#"SELECT "path", "digest" FROM "Skill""#).fetch_all(tx).await?;
    Ok(rows.into_iter().map(|row| (row.path, row.digest)).collect())
}

pub async fn save_skill(tx: &mut Conn, skill: &SkillDetails, digest: &str) -> Result<()> {
    let query = query!(
        r#"INSERT INTO "Skill" ("id", "digest", "path", "department", "name", "description",
            "whenToUse", "prerequisites", "allowedTools", "warnings", "text", "nameStems", "stems")
        SELECT $1, $2, "path", "department", "name", "description", "whenToUse",
            "prerequisites", "allowedTools", "warnings", "text", "stemsOf"("name"),
            "stemsOf"(concat_ws(' ', "name", "description", "whenToUse"))
        FROM jsonb_populate_record(NULL::"Skill", $3)
        ON CONFLICT ("path") DO UPDATE SET "digest" = $2, "name" = excluded."name",
            "description" = excluded."description", "whenToUse" = excluded."whenToUse",
            "prerequisites" = excluded."prerequisites", "allowedTools" = excluded."allowedTools",
            "warnings" = excluded."warnings", "text" = excluded."text",
            "nameStems" = excluded."nameStems", "stems" = excluded."stems", "updatedAt" = now()"#,
        new_id("skl"),
        digest,
        Json(skill) as _
    );
    query.execute(tx).await.map(drop)
}

/// Removes what the reading did not find. Projects are given by id, and files by path.
pub async fn remove(tx: &mut Conn, projects: &[String], files: &[String]) -> Result<()> {
    let query = query!(
        r#"WITH documents AS (DELETE FROM "Document" WHERE "path" = ANY($2)),
            skills AS (DELETE FROM "Skill" WHERE "path" = ANY($2))
        UPDATE "Project" SET "removedAt" = now(), "updatedAt" = now()
        WHERE "id" = ANY($1) AND "removedAt" IS NULL"#,
        projects,
        files
    );
    query.execute(tx).await.map(drop)
}
