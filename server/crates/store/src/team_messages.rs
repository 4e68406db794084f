//! What teammates tell each other within one turn.

use crate::{Conn, Result, new_id, unwrap_json};
use contract::{RunId, TeamMessage};

/// False if the run has sent `most` already. The same message is stored once.
pub async fn send(
    conn: &mut Conn,
    (turn, run): (&RunId, &RunId),
    message: &TeamMessage,
    most: u32,
) -> Result<bool> {
    let sql = r#"
        WITH sent AS (SELECT count(*) < $7 AS has_room, bool_or("recipient" = $5 AND "text" = $6) IS TRUE AS is_there
                FROM "TeamMessage" WHERE "turnRunId" = $2 AND "runId" = $3),
            new AS (INSERT INTO "TeamMessage" ("id", "turnRunId", "runId", "sender", "recipient", "text")
                SELECT $1, $2, $3, $4, $5, $6 FROM sent WHERE has_room AND NOT is_there)
        SELECT has_room OR is_there FROM sent"#;
    let query = sqlx::query_scalar(sql).bind(new_id("tms")).bind(turn.as_str()).bind(run.as_str());
    let query = query.bind(&message.sender).bind(&message.recipient).bind(&message.text);
    query.bind(i64::from(most)).fetch_one(conn).await
}

/// Marks them as read. Oldest first.
pub async fn take_unread(tx: &mut Conn, turn: &RunId, recipient: &str) -> Result<Vec<TeamMessage>> {
    let sql = r#"
        WITH taken AS (UPDATE "TeamMessage" SET "isRead" = true, "updatedAt" = now()
            WHERE "turnRunId" = $1 AND "recipient" = $2 AND NOT "isRead" RETURNING *)
        SELECT to_jsonb(taken) FROM taken ORDER BY "createdAt""#;
    sqlx::query_scalar(sql).bind(turn.as_str()).bind(recipient).fetch_all(tx).await.map(unwrap_json)
}
