//! Fires that were skipped as they fell due, and so never became runs.
//!
//! The API shows them as runs. A statement that must see both reads the view `ListedRun`.

use crate::{Conn, Result, runs::RunSpec};
use contract::Reason;
use serde::Serialize;
use sqlx::{query, types::Json};

#[derive(Debug, Serialize)]
pub struct SkippedFire {
    /// The run that the fire would have made.
    #[serde(flatten)]
    pub run: RunSpec,
    pub reason: Reason,
    pub message: String,
}

/// Returns how many were stored. A fire whose due time or idempotency key is already stored, here
/// or as a run, is left out. The caller holds the row lock of each fire's schedule.
pub async fn record(tx: &mut Conn, fires: &[SkippedFire]) -> Result<u64> {
    if fires.is_empty() {
        return Ok(0);
    }
    let query = query!(
        r#"INSERT INTO "SkippedFire" (
            "id", "scheduleId", "dueAt", "reason", "message", "name", "runner", "agent", "prompt",
            "limits", "doneWhen", "mode", "idempotencyKey", "requestDigest", "lock", "runtime")
        SELECT fire."id", "scheduleId", "dueAt", "reason", "message", fire."name", "runner",
            key, "prompt", "limits", "doneWhen", "mode", "idempotencyKey", "requestDigest",
            coalesce("lock", defined."spec"->>'lock'),
            CASE WHEN "runtime" = 'librechat' AND defined."spec" ? 'runtime'
                THEN defined."spec"->>'runtime' ELSE "runtime" END
        FROM jsonb_populate_recordset(NULL::"SkippedFire", $1) AS fire
            CROSS JOIN LATERAL "agentKey"(fire."agent") AS key
            LEFT JOIN LATERAL "agentCalled"(key) AS defined ON true
        ON CONFLICT DO NOTHING"#,
        Json(fires) as _
    );
    Ok(query.execute(tx).await?.rows_affected())
}
