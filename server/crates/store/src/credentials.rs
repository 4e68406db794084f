//! Every token and session that is valid, for telling strangers apart without a query for each.

use crate::{Conn, Result};

/// The tokens' hashes, and the sessions' ids.
pub async fn all(conn: &mut Conn) -> Result<(Vec<String>, Vec<String>)> {
    let sql = r#"SELECT ARRAY(SELECT "hash" FROM "Token" WHERE "revokedAt" IS NULL),
        ARRAY(SELECT "id" FROM "Session" WHERE "expiry_date" > now())"#;
    sqlx::query_as(sql).fetch_one(conn).await
}
