//! The model servers that the operator has added in Settings.

use crate::{Conn, Result, Rows, new_id, rows::RawRow};
use contract::ModelServer;
use sqlx::{query, query_scalar, types::Json};

/// Lists the servers, oldest first, each with its encrypted key.
pub async fn all(conn: &mut Conn) -> Result<Vec<(ModelServer, Option<String>)>> {
    let query = query_scalar!(
        r#"SELECT jsonb_build_array(
            to_jsonb(s) || jsonb_build_object('hasKey', "sealedKey" IS NOT NULL, 'stored', true),
            "sealedKey") AS "row!: RawRow"
        FROM "ModelServer" s WHERE "deletedAt" IS NULL ORDER BY "createdAt", "name""#
    );
    // One damaged row must not fail the runs of every other server. Saving its name replaces it.
    Ok(Rows::new(query.fetch_all(conn).await?).decode_each().flatten().collect())
}

pub async fn save(tx: &mut Conn, server: &ModelServer, sealed_key: Option<&str>) -> Result<()> {
    let query = query!(
        r#"INSERT INTO "ModelServer"
            ("id", "sealedKey", "name", "url", "local", "maxConcurrent", "contextTokens")
        SELECT $1, $2, "name", "url", "local", "maxConcurrent", "contextTokens"
        FROM jsonb_populate_record(NULL::"ModelServer", $3)
        ON CONFLICT ("name") WHERE "deletedAt" IS NULL
        DO UPDATE SET "sealedKey" = $2, "url" = excluded."url",
            "local" = excluded."local", "maxConcurrent" = excluded."maxConcurrent",
            "contextTokens" = excluded."contextTokens", "updatedAt" = now()"#,
        new_id("mds"),
        sealed_key,
        Json(server) as _
    );
    query.execute(tx).await.map(drop)
}

/// Returns the id by which it can be restored.
pub async fn remove(tx: &mut Conn, name: &str) -> Result<String> {
    let query = query_scalar!(
        r#"UPDATE "ModelServer" SET "deletedAt" = now() WHERE "name" = $1 AND "deletedAt" IS NULL
        RETURNING "id""#,
        name
    );
    query.fetch_one(tx).await
}
