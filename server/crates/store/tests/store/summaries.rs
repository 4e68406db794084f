//! Today's entries are the same whether few runs are read for them or many.

use chrono::TimeDelta;
use contract::{RunStatus, Time};
use store::summaries::outcomes;
use test_database::TestDatabase;

/// 30 schedules take turns, and a run ends each minute. One run fails, and one is days late.
const RUNS: &str = r#"
    INSERT INTO "Schedule" ("id", "name", "cron", "timezone", "agent", "prompt", "overlap",
        "missed", "enabled")
    SELECT 'sch_' || lpad(n::text, 24, 'a'), n, '0 0 * * *', 'UTC', 'agent', 'Write it', 'skip',
        'latest', false
    FROM generate_series(0, 29) AS n;
    INSERT INTO "Run" ("id", "name", "agent", "prompt", "origin", "scheduleId", "status", "reason",
        "createdAt", "completedAt")
    SELECT 'run_' || lpad(n::text, 24, 'a'), n % 30, 'agent', 'Write it', 'run_now',
        'sch_' || lpad((n % 30)::text, 24, 'a'),
        CASE n WHEN 300 THEN 'failed' ELSE 'completed' END, CASE n WHEN 300 THEN 'stalled' END,
        at - CASE n WHEN 100 THEN interval '3 days' ELSE '2 hours' END, at
    FROM generate_series(0, 899) AS n,
        LATERAL (SELECT '2020-01-01Z'::timestamptz + n * interval '1 minute' AS at) AS spread"#;

#[tokio::test]
async fn an_entry_counts_all_the_runs_that_ended_like_it() {
    let database = TestDatabase::start().await;
    for statement in RUNS.split(';') {
        database.sql(statement).await;
    }
    let since = "2020-01-01T00:00:00Z".parse::<Time>().unwrap() + TimeDelta::minutes(60);
    let entries = async |limit| {
        let conn = &mut *database.conn().await;
        let found = outcomes(conn, since, &[RunStatus::Completed], limit).await.unwrap();
        Vec::from_iter(found.into_iter().map(|(it, _)| (it.run.name, it.count)))
    };
    let expected = (0..30).rev().map(|n| (n.to_string(), if n == 0 { 27 } else { 28 }));
    let expected = Vec::from_iter(expected);
    assert_eq!(entries(20).await, expected[..20]);
    assert_eq!(entries(30).await, expected);
    assert_eq!(entries(31).await, expected);
}
