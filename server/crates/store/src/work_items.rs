//! Work items.

use crate::{Conn, Cursor, Result, unwrap_json};
use contract::{WorkItem, WorkItemFilter, WorkItemId, WorkItemSpec};
use sqlx::types::Json;

pub async fn get(conn: &mut Conn, id: &WorkItemId) -> Result<Option<WorkItem>> {
    let sql = r#"SELECT to_jsonb(w) FROM "WorkItem" w WHERE "id" = $1"#;
    Ok(unwrap_json(sqlx::query_scalar(sql).bind(id.as_str()).fetch_all(conn).await?).pop())
}

pub async fn lock(tx: &mut Conn, id: &WorkItemId) -> Result<Option<WorkItem>> {
    let sql = r#"SELECT to_jsonb(w) FROM "WorkItem" w WHERE "id" = $1 FOR NO KEY UPDATE"#;
    Ok(unwrap_json(sqlx::query_scalar(sql).bind(id.as_str()).fetch_all(tx).await?).pop())
}

pub async fn save(tx: &mut Conn, id: &WorkItemId, spec: &WorkItemSpec) -> Result<WorkItem> {
    let sql = r#"
        INSERT INTO "WorkItem" AS w ("id", "title", "description", "type", "status", "owner", "assignee", "metadata")
        SELECT $1, "title", "description", "type", "status", "owner", "assignee", "metadata"
        FROM jsonb_populate_record(NULL::"WorkItem", $2)
        ON CONFLICT ("id") DO UPDATE SET ("title", "description", "type", "status", "owner", "assignee", "metadata", "updatedAt") =
            (excluded."title", excluded."description", excluded."type", excluded."status", excluded."owner",
                excluded."assignee", excluded."metadata", now())
        RETURNING to_jsonb(w)"#;
    sqlx::query_scalar(sql)
        .bind(id.as_str())
        .bind(Json(spec))
        .fetch_one(tx)
        .await
        .map(|it: Json<WorkItem>| it.0)
}

pub async fn remove(tx: &mut Conn, id: &WorkItemId) -> Result<()> {
    sqlx::query(r#"DELETE FROM "WorkItem" WHERE "id" = $1"#)
        .bind(id.as_str())
        .execute(tx)
        .await
        .map(drop)
}

/// Latest change first.
pub async fn list(
    conn: &mut Conn,
    filter: &WorkItemFilter,
    after: Option<&Cursor>,
    limit: u32,
) -> Result<Vec<WorkItem>> {
    let sql = r#"
        SELECT to_jsonb(w) FROM "WorkItem" w
        WHERE (cardinality($1::text[]) = 0 OR "status" = ANY($1)) AND ($2::text IS NULL OR "type" = $2)
            AND ($3::text IS NULL OR strpos(lower(concat_ws(' ', "title", "description", "owner", "assignee")), lower($3)) > 0)
            AND ("updatedAt", "id") < (coalesce($4::timestamptz, 'infinity'), coalesce($5, ''))
        ORDER BY "updatedAt" DESC, "id" DESC LIMIT $6"#;
    let statuses = Vec::from_iter(filter.statuses.iter().map(<&str>::from));
    let query = sqlx::query_scalar(sql)
        .persistent(false)
        .bind(statuses)
        .bind(filter.kind.map(<&str>::from))
        .bind(&filter.text);
    let query = query.bind(after.map(|it| it.at)).bind(after.map(|it| &it.id));
    query.bind(i64::from(limit)).fetch_all(conn).await.map(unwrap_json)
}
