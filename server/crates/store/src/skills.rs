//! Finding skills.

use crate::{Conn, Result, trigrams, unwrap_json};
use contract::{Skill, SkillDetails};

macro_rules! listed {
    ($rest:literal) => {
        sqlx::query_scalar(concat!(
            r#"SELECT jsonb_build_object('name', "name", 'description', "description", 'path', "path",
                'department', "department", 'warnings', "warnings") FROM "Skill" "#,
            $rest
        ))
    };
}

/// By path. `text` matches as it is, or by the stems of all its words.
pub async fn list(
    conn: &mut Conn,
    text: Option<&str>,
    department: Option<&str>,
    after: Option<&str>,
    limit: u32,
) -> Result<Vec<Skill>> {
    let candidates = trigrams::skills(conn, text).await?;
    let query = listed!(
        r#"WHERE "path" > coalesce($1, '')
        AND ($2::text IS NULL OR lower("department") BETWEEN lower($2) AND lower($2))
        AND ($5::text[] IS NULL OR "path" = ANY($5)) AND ($3::text IS NULL
            OR strpos(lower(concat_ws(' ', "path", "name", "description", "whenToUse")), lower($3)) > 0
            OR "stems" @> nullif("stemsOf"($3), '{}'))
        ORDER BY CASE WHEN $2 IS NOT NULL THEN lower("department") END, "path" LIMIT $4"#
    );
    // It is planned each time, so that the filters that are not given fall away. A department
    // is asked for as a range, so that no index but its own gives the order.
    query
        .persistent(false)
        .bind(after)
        .bind(department)
        .bind(text)
        .bind(i64::from(limit))
        .bind(candidates)
        .fetch_all(conn)
        .await
        .map(unwrap_json)
}

/// Those that `name` can mean: by path, folder or name, in any letter case. One whose path it is
/// comes first.
pub async fn called(conn: &mut Conn, name: &str) -> Result<Vec<SkillDetails>> {
    let sql = r#"
        SELECT to_jsonb(s) FROM "Skill" s WHERE "namesOfSkill"("path", "name") @> ARRAY[md5(lower($1))]
        ORDER BY "path" <> $1, "path" LIMIT 10"#;
    sqlx::query_scalar(sql).bind(name).fetch_all(conn).await.map(unwrap_json)
}

/// The skill that best fits `work`. It must have its whole name in it, or share three words with
/// it, where a word of its name counts twice.
pub async fn matching(conn: &mut Conn, work: &str) -> Result<Option<Skill>> {
    let query = listed!(
        r#", "stemsOf"($1) AS wanted, LATERAL (
            SELECT count(*) + count(*) FILTER (WHERE stem = ANY("nameStems")) AS score
            FROM unnest("stems") AS stem WHERE stem = ANY(wanted)) AS shared,
            LATERAL (SELECT "nameStems" <> '{}' AND "nameStems" <@ wanted AS is_named) AS naming
        WHERE "stems" && wanted AND (is_named OR score >= 3)
        ORDER BY is_named DESC, score DESC, "path" LIMIT 1"#
    );
    Ok(unwrap_json(query.bind(work).fetch_all(conn).await?).pop())
}
