//! Runs whose replies are with reviewers.

use crate::{Conn, Result, Rows, queue::ClaimedRun, rows::RawRow};
use contract::RunId;
use rules::supervision::{Review, ReviewerOutcome, Spent};
use serde::Deserialize;
use sqlx::{query, query_scalar};

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UnderReview {
    #[serde(flatten)]
    pub run: ClaimedRun,
    pub review: Review,
    /// It is None if the next reviewer has yet to be asked.
    pub reviewer: Option<EndedReviewer>,
}

#[derive(Debug, Deserialize)]
pub struct EndedReviewer {
    #[serde(flatten)]
    pub outcome: ReviewerOutcome,
    pub spent: Spent,
}

/// Locks up to `limit` of the runs that wait for no reviewer and no child.
pub async fn lock_idle(tx: &mut Conn, limit: u32) -> Result<Rows<UnderReview>> {
    let query = query_scalar!(
        r#"SELECT (SELECT to_jsonb(c) FROM "ClaimedRun" c WHERE c."id" = r."id")
            || jsonb_build_object('review', r."review", 'spent', r."spent",
                'reviewer', to_jsonb(asked)) AS "run!: RawRow"
        FROM "Run" r LEFT JOIN "Run" asked ON asked."id" = r."review"->>'asked'
        WHERE r."review" IS NOT NULL AND r."status" = 'queued'
            AND (r."review"->>'asked' IS NULL OR asked."completedAt" IS NOT NULL)
            AND (r."review"->'reviewers' <> '[]' OR NOT EXISTS (
                SELECT FROM "Run" WHERE "parentId" = r."id" AND "completedAt" IS NULL OFFSET 0))
        ORDER BY r."id" LIMIT $1 FOR NO KEY UPDATE OF r SKIP LOCKED"#,
        i64::from(limit)
    );
    query.fetch_all(tx).await.map(Rows::new)
}

/// Fails the job that had counted as completed until its reply was reviewed.
pub async fn fail_last_job(tx: &mut Conn, run: &RunId, message: &str) -> Result<()> {
    let query = query!(
        r#"UPDATE "AgentJob" SET "status" = 'failed', "message" = $2, "updatedAt" = now()
        WHERE "id" = (
            SELECT "id" FROM "AgentJob" WHERE "runId" = $1 ORDER BY "position" DESC LIMIT 1)"#,
        run.as_str(),
        message,
    );
    query.execute(tx).await.map(drop)
}
