//! The messages that have been sent to a live run.

use crate::{Conn, Result};
use contract::RunId;
use rules::steering::{MAX_PER_RUN, Steer};
use serde_json::json;
use sqlx::{query, types::Json};

/// Adds a message, and tells the run's supervisor. Returns false if the run is not at work, is
/// being aborted, has this message already, or has had all the messages that a run may have.
pub async fn add(tx: &mut Conn, run: &RunId, steer: &Steer) -> Result<bool> {
    let query = query!(
        r#"WITH steered AS (
            UPDATE "Run" SET "steers" = coalesce("steers", '[]') || $2::jsonb
            WHERE "id" = $1 AND "status" = 'running' AND "abortReason" IS NULL
                AND coalesce(jsonb_array_length("steers"), 0) < $3
                AND ("steers" @> $4) IS NOT TRUE
            RETURNING "id")
        SELECT pg_notify('forge', 'abort') FROM steered"#,
        run.as_str(),
        Json([steer]) as _,
        MAX_PER_RUN as i32,
        json!([{"id": steer.id}]),
    );
    Ok(query.execute(tx).await?.rows_affected() > 0)
}

pub async fn has(conn: &mut Conn, run: &RunId, steer_id: &str) -> Result<bool> {
    let query = query!(
        r#"SELECT 1 AS "one" FROM "Run" WHERE "id" = $1 AND "steers" @> $2"#,
        run.as_str(),
        json!([{"id": steer_id}]),
    );
    Ok(query.fetch_optional(conn).await?.is_some())
}

/// Has the supervisors look for messages that were saved without telling them.
pub async fn announce(conn: &mut Conn) -> Result<()> {
    query!("SELECT pg_notify('forge', 'abort')").execute(conn).await.map(drop)
}

/// Replaces the messages of a run that the caller has locked.
pub async fn save(tx: &mut Conn, run: &RunId, steers: &[Steer]) -> Result<()> {
    query!(r#"UPDATE "Run" SET "steers" = $2 WHERE "id" = $1"#, run.as_str(), Json(steers) as _)
        .execute(tx)
        .await
        .map(drop)
}
