//! Narrows a search for text to the rows that have all its trigrams. A rare text is found quickest
//! this way, and a common one by reading the list in its order until the page is full.

use crate::{Conn, Result};

/// A text that more rows than these may have is a common one.
const MOST_TODOS: u16 = 1_000;
const MOST_SKILLS: u16 = 100;
const MOST_SCHEDULES: u16 = 200;

/// The ids of the todos that may have `text`, or None if any may.
pub(crate) async fn todos(conn: &mut Conn, text: Option<&str>) -> Result<Option<Vec<String>>> {
    let sql = r#"SELECT "id" FROM "Todo"
        WHERE "trigramsOf"("title" || ' ' || "description") @> "trigramsOf"($1) LIMIT $2"#;
    candidates(conn, sql, text, MOST_TODOS).await
}

/// The paths of the skills that may have `text` or its stems, or None if any may.
pub(crate) async fn skills(conn: &mut Conn, text: Option<&str>) -> Result<Option<Vec<String>>> {
    let sql = r#"SELECT "path" FROM "Skill" WHERE "stems" @> nullif("stemsOf"($1), '{}')
        OR "trigramsOf"("path" || ' ' || "name" || coalesce(' ' || "description", '')
            || coalesce(' ' || "whenToUse", '')) @> "trigramsOf"($1) LIMIT $2"#;
    candidates(conn, sql, text, MOST_SKILLS).await
}

/// The ids of the schedules whose names may have `text`, or None if any may.
pub(crate) async fn schedules(conn: &mut Conn, text: Option<&str>) -> Result<Option<Vec<String>>> {
    let sql = r#"SELECT "id" FROM "Schedule"
        WHERE "deletedAt" IS NULL AND "trigramsOf"("name") @> "trigramsOf"($1) LIMIT $2"#;
    candidates(conn, sql, text, MOST_SCHEDULES).await
}

async fn candidates(
    conn: &mut Conn,
    sql: &'static str,
    text: Option<&str>,
    most: u16,
) -> Result<Option<Vec<String>>> {
    let Some(text) = text.filter(|text| text.chars().count() >= 3) else { return Ok(None) };
    let query = sqlx::query_scalar(sql).bind(text).bind(i64::from(most) + 1);
    let found: Vec<String> = query.fetch_all(conn).await?;
    Ok(Some(found).filter(|found| found.len() <= most.into()))
}
