//! Tallies make spending quicker to sum, and never change a sum.

use chrono::TimeDelta;
use contract::{SpendingGroup, Time};
use store::spending::{sums, tally};
use test_database::TestDatabase;

/// A job ends every seven minutes for three days. Each run has two, and some have no price.
const JOBS: &str = r#"
    INSERT INTO "Run" ("id", "name", "agent", "prompt", "origin", "status")
    SELECT 'run_' || lpad(n::text, 24, 'a'), 'Report', 'agent', 'Write it', 'one_off', 'queued'
    FROM generate_series(0, 299) AS n;
    INSERT INTO "AgentJob" ("id", "runId", "position", "conversationId", "turnId", "agentId",
        "taskPrompt", "status", "usage", "chargedUsd", "metadata", "acceptedAt", "completedAt")
    SELECT 'agt_' || lpad(n::text, 24, 'a'), 'run_' || lpad((n / 2)::text, 24, 'a'), 1 + n % 2,
        '', '', 'agent_' || n % 3, 'Write it', 'completed',
        jsonb_build_object('inputTokens', n, 'outputTokens', 7,
            'estimated', n % 97 = 0, 'costUsd', CASE WHEN n % 5 > 1 THEN 0.25 END),
        0.25, jsonb_build_object('model', 'model-' || n % 4), at, at
    FROM generate_series(0, 599) AS n,
        LATERAL (SELECT '2020-01-01Z'::timestamptz + n * interval '7 minutes' AS at) AS spread"#;

#[tokio::test]
async fn sums_are_the_same_before_during_and_after_tallying() {
    let database = TestDatabase::start().await;
    for statement in JOBS.split(';') {
        database.sql(statement).await;
    }
    let start: Time = "2020-01-01T00:00:00Z".parse().unwrap();
    let at = |minutes| start + TimeDelta::minutes(minutes);
    let all_sums = async || {
        let (mut conn, mut all) = (database.conn().await, Vec::new());
        for (from, to) in
            [(0, 5_000), (1, 14), (8, 22), (15, 30), (100, 3_001), (1_500, 1_530), (2_000, 2_900)]
        {
            use SpendingGroup::{Agent, Day, Model, Project, Schedule};
            for by in [None, Some(Agent), Some(Model), Some(Schedule), Some(Project), Some(Day)] {
                let days = [at(0), at(1_440), at(2_880)];
                let mut rows = sums(&mut conn, (at(from), at(to)), by, &days).await.unwrap();
                rows.sort_by(|one, other| one.key.cmp(&other.key));
                all.push(rows);
            }
        }
        all
    };
    let untallied = all_sums().await;
    let whole = &untallied[0][0];
    assert_eq!((whole.cost_usd, whole.assumed_usd), (Some(90.0), 60.0));
    assert_eq!((whole.output_tokens, whole.unpriced_runs), (4_200, 180));

    let mut passes = 0;
    while tally(&mut *database.conn().await, at(4_000)).await.unwrap() {
        assert_eq!(all_sums().await, untallied);
        passes += 1;
    }
    assert_eq!(passes, 3);
}

#[tokio::test]
async fn compacting_the_ledger_changes_no_sum_of_today_or_this_month_in_any_zone() {
    let database = TestDatabase::start().await;
    let fill = r#"INSERT INTO "Ledger" ("id", "account", "startsAt", "usd", "lacksPrice")
        SELECT "ledgerRowId"('all', at, 7), 'all', at, 1, false FROM generate_series(0, 6000) AS n,
            date_bin('15 minutes', now() - n * interval '15 minutes', 'epoch') AS at"#;
    database.sql(fill).await;
    // On the first of a month both spans begin together, so each is listed by itself.
    let starts = "SELECT start::text FROM (
        SELECT DISTINCT span, date_trunc(span, now(), name) AS start
        FROM pg_timezone_names, unnest('{day, month}'::text[]) AS span) AS each";
    let starts = database.sql(starts).await;
    assert!(starts.len() > 50, "{starts:?}");
    let sums = async || {
        let mut sums = Vec::new();
        for start in &starts {
            let sum =
                format!(r#"SELECT sum("usd")::text FROM "Ledger" WHERE "startsAt" >= '{start}'"#);
            sums.extend(database.sql(&sum).await);
        }
        sums
    };
    let before = sums().await;
    store::ledger::compact(&mut *database.conn().await).await.unwrap();
    assert_eq!(sums().await, before);
    let all = r#"SELECT concat(sum("usd"), ' ', count(*) < 330) FROM "Ledger""#;
    assert_eq!(database.sql(all).await, ["6001 t"]);
}
