//! The model servers that are set in Settings.

use crate::{Conn, Result, new_id, unwrap_json};
use contract::ModelServer;
use sqlx::types::Json;

/// By name, each with its encrypted key.
pub async fn all(conn: &mut Conn) -> Result<Vec<(ModelServer, Option<String>)>> {
    let sql = r#"
        SELECT jsonb_build_array(to_jsonb(s) || jsonb_build_object('hasKey', "sealedKey" IS NOT NULL, 'stored', true), "sealedKey")
        FROM "ModelServer" s ORDER BY "name""#;
    sqlx::query_scalar(sql).fetch_all(conn).await.map(unwrap_json)
}

pub async fn save(tx: &mut Conn, server: &ModelServer, sealed_key: Option<&str>) -> Result<()> {
    let sql = r#"
        INSERT INTO "ModelServer" ("id", "sealedKey", "name", "url", "local", "maxConcurrent", "contextTokens")
        SELECT $1, $2, "name", "url", "local", "maxConcurrent", "contextTokens" FROM jsonb_populate_record(NULL::"ModelServer", $3)
        ON CONFLICT ("name") DO UPDATE SET ("sealedKey", "url", "local", "maxConcurrent", "contextTokens", "updatedAt") =
            ($2, excluded."url", excluded."local", excluded."maxConcurrent", excluded."contextTokens", now())"#;
    sqlx::query(sql)
        .bind(new_id("mds"))
        .bind(sealed_key)
        .bind(Json(server))
        .execute(tx)
        .await
        .map(drop)
}

pub async fn remove(tx: &mut Conn, name: &str) -> Result<()> {
    sqlx::query(r#"DELETE FROM "ModelServer" WHERE "name" = $1"#)
        .bind(name)
        .execute(tx)
        .await
        .map(drop)
}
