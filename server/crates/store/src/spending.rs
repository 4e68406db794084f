//! Sums up what jobs have been charged, which is what the ledger has booked. Whole quarters of an
//! hour come from tallies, and the rest from the jobs themselves.

use crate::{Conn, Result, unwrap_json};
use contract::{SpendingGroup, SpendingRow, Time, VariantArray};
use sqlx::{query_scalar, types::Json};

/// Sums the jobs that ended in this span, and the live ones if the span holds the present. With no
/// `by` there is one row, unless nothing was used. Days are those that begin at `day_starts`, and a
/// day's key is its number there.
pub async fn sums(
    conn: &mut Conn,
    (from, to): (Time, Time),
    by: Option<SpendingGroup>,
    day_starts: &[Time],
) -> Result<Vec<SpendingRow>> {
    let query = query_scalar!(
        r#"WITH RECURSIVE whole AS MATERIALIZED (
            SELECT since, greatest(since, least(
                date_bin('15 minutes', $2::timestamptz, 'epoch'), (TABLE "SpendingTallyEnd")
            )) AS until FROM least($2,
                date_bin('15 minutes', $1::timestamptz + '15 minutes -1 microsecond', 'epoch')
            ) AS since
        ), series (name) AS (
            (SELECT "series" FROM "SpendingTally" WHERE "grouping" = $3 ORDER BY 1 LIMIT 1)
            UNION ALL
            SELECT (SELECT "series" FROM "SpendingTally" WHERE "grouping" = $3 AND "series" > name
                ORDER BY 1 LIMIT 1)
            FROM series WHERE name IS NOT NULL
        ), span AS MATERIALIZED (
            SELECT opens, lead(opens) OVER (ORDER BY opens) AS closes FROM (
                SELECT unnest(ARRAY[since, until]) FROM whole
                UNION SELECT day FROM whole, unnest($4::timestamptz[]) AS day
                WHERE day > since AND day < until AND day > (
                    SELECT min("startsAt") FROM "SpendingTally"
                    WHERE "grouping" = 'all' AND "series" = "seriesOf"(NULL))) AS edge (opens)
        ), quarter ("startsAt", "key", "pricedUsd", "assumedUsd", "input", "output", "estimated",
                "unpricedRuns", "unpricedTokens") AS (
            SELECT late."startsAt", late."key",
                CASE WHEN late."pricedAt" >= opens
                    THEN late."pricedUsd" - coalesce(early."pricedUsd", 0) END::float8,
                CASE WHEN late."assumedAt" >= opens
                    THEN late."assumedUsd" - coalesce(early."assumedUsd", 0) END::float8,
                late."input" - coalesce(early."input", 0),
                late."output" - coalesce(early."output", 0), (late."estimatedAt" >= opens) IS TRUE,
                late."unpricedRuns" - coalesce(early."unpricedRuns", 0),
                late."unpricedTokens" - coalesce(early."unpricedTokens", 0)
            FROM span, series, "tallyBefore"($3, name, closes) AS late
                LEFT JOIN LATERAL "tallyBefore"($3, late."series", opens) AS early ON true
            WHERE late."startsAt" >= opens
            UNION ALL
            SELECT part.* FROM whole, "spendingOfJobs"($3, $1, since, false) AS part
            UNION ALL
            SELECT part.*
            FROM whole, "spendingOfJobs"($3, until, $2, now() >= $1 AND now() < $2) AS part
        ), summed AS (
            SELECT CASE WHEN $5 THEN width_bucket("startsAt", $4::timestamptz[])::text
                    ELSE "key" END AS stored,
                sum("pricedUsd") AS priced, sum("assumedUsd") AS assumed, sum("input") AS input,
                sum("output") AS output, bool_or("estimated") AS estimated,
                sum("unpricedRuns") AS runs, sum("unpricedTokens") AS tokens
            FROM quarter GROUP BY 1)
        SELECT jsonb_build_object('key', key,
            'name', coalesce(
                (SELECT "name" FROM "Schedule" WHERE "id" = key),
                (SELECT "department" || '/' || "projectName" FROM "Project" WHERE "id" = key),
                key, ''),
            'costUsd', sum(priced),
            'inputTokens', least(sum(input), 1e18)::int8,
            'outputTokens', least(sum(output), 1e18)::int8,
            'estimated', bool_or(estimated),
            'unpricedRuns', greatest(sum(runs), (count(assumed) > 0)::int),
            'unpricedTokens', least(sum(tokens), 1e18)::int8,
            'assumedUsd', coalesce(sum(assumed), 0)
        ) AS "row!: Json<_>"
        FROM summed, LATERAL (SELECT coalesce(
            (SELECT "name" FROM "agentCalled"(stored) WHERE $3 = 'agent' LIMIT 1), stored)
        ) AS named (key)
        GROUP BY key ORDER BY coalesce(sum(priced), 0) + coalesce(sum(assumed), 0) DESC, key"#,
        from,
        to,
        grouping(by),
        day_starts,
        by == Some(SpendingGroup::Day),
    );
    query.persistent(false).fetch_all(conn).await.map(unwrap_json)
}

/// Nothing used is a known cost of zero.
pub async fn total(conn: &mut Conn, span: (Time, Time)) -> Result<SpendingRow> {
    let nothing = SpendingRow { cost_usd: Some(0.0), ..SpendingRow::default() };
    Ok(sums(conn, span, None, &[]).await?.pop().unwrap_or(nothing))
}

/// Days are summed from the tallies of everything.
fn grouping(by: Option<SpendingGroup>) -> &'static str {
    by.filter(|by| *by != SpendingGroup::Day).map_or("all", <&str>::from)
}

/// Tallies up to a day of whole quarters before `settled`. Returns whether it found any. Any
/// process may call it, since all would write the same.
pub async fn tally(conn: &mut Conn, settled: Time) -> Result<bool> {
    let groupings = Vec::from_iter(SpendingGroup::VARIANTS.iter().map(|by| grouping(Some(*by))));
    let query = sqlx::query!(
        r#"WITH span AS MATERIALIZED (
            SELECT date_bin('15 minutes', min("completedAt"), 'epoch') AS since FROM "AgentJob"
            WHERE "completedAt" >= (TABLE "SpendingTallyEnd")
                AND ("acceptedAt" IS NOT NULL OR "chargedUsd" > 0))
        INSERT INTO "SpendingTally" ("id", "grouping", "series", "startsAt", "key", "pricedUsd",
            "assumedUsd", "input", "output", "unpricedRuns", "unpricedTokens", "pricedAt",
            "assumedAt", "estimatedAt")
        SELECT 'spt_' || left(md5(concat(by, name, extract(epoch FROM new."startsAt"))), 24),
            by, name, new."startsAt", new."key",
            coalesce(old."pricedUsd", 0) + coalesce(sum(new."pricedUsd"::numeric) OVER so_far, 0),
            coalesce(old."assumedUsd", 0) + coalesce(sum(new."assumedUsd"::numeric) OVER so_far, 0),
            coalesce(old."input", 0) + sum(new."input") OVER so_far,
            coalesce(old."output", 0) + sum(new."output") OVER so_far,
            coalesce(old."unpricedRuns", 0) + sum(new."unpricedRuns") OVER so_far,
            coalesce(old."unpricedTokens", 0) + sum(new."unpricedTokens") OVER so_far,
            greatest(old."pricedAt",
                max(new."startsAt") FILTER (WHERE new."pricedUsd" IS NOT NULL) OVER so_far),
            greatest(old."assumedAt",
                max(new."startsAt") FILTER (WHERE new."assumedUsd" IS NOT NULL) OVER so_far),
            greatest(old."estimatedAt",
                max(new."startsAt") FILTER (WHERE new."estimated") OVER so_far)
        FROM span CROSS JOIN unnest($2::text[]) AS by
            CROSS JOIN LATERAL "spendingOfJobs"(by, since, least(
                since + interval '1 day', date_bin('15 minutes', $1::timestamptz, 'epoch')), false
            ) AS new
            CROSS JOIN LATERAL "seriesOf"(new."key") AS name
            LEFT JOIN LATERAL "tallyBefore"(by, name, since) AS old ON true
        WINDOW so_far AS (PARTITION BY by, name ORDER BY new."startsAt")
        ORDER BY by, name, new."startsAt" ON CONFLICT DO NOTHING"#,
        settled,
        groupings as _,
    );
    Ok(query.execute(conn).await?.rows_affected() > 0)
}
