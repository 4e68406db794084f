//! One bad row stops nothing but itself. Each test damages a row, and keeps a good one behind it.

use crate::support::{models::has, plans::*, *};
use harness::librechat::{AGENT, Step, UNLISTED_AGENT};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

/// Limits are an object, so no version of Forge can read these.
const BAD_LIMITS: &str = r#""limits" = '"none"'"#;

/// `columns` is what follows SET.
async fn update(world: &World, table: &str, id: &str, columns: &str) {
    let update = format!(r#"UPDATE "{table}" SET {columns} WHERE "id" = '{id}' RETURNING "id""#);
    assert_eq!(world.sql(&update).await, [id]);
}

async fn until_rows(world: &World, query: &str, expected: &[&str]) {
    eventually(async || {
        let rows = world.sql(query).await;
        if rows == expected { Ok(()) } else { Err(format!("{query}: {rows:?}")) }
    })
    .await;
}

/// The run is read by SQL, since the API cannot decode it either.
async fn assert_set_aside(world: &World, forge: &Forge, run: &str) {
    let ending =
        format!(r#"SELECT concat_ws(' ', "status", "reason") FROM "Run" WHERE "id" = '{run}'"#);
    until_rows(world, &ending, &["failed internal"]).await;
    let item = forge.inbox_once(&["failure"]).await.remove(0);
    assert_eq!(item["runId"], run);
    has(&item["message"], "Forge could not process this run");
}

/// When the loop last finished a pass, as a monitor sees it.
async fn last_pass(forge: &Forge, task: &str) -> Option<f64> {
    let name = format!("forge_task_last_pass_timestamp_seconds{{task=\"{task}\"}} ");
    let metrics = forge.get("/metrics").await.text;
    metrics.lines().find_map(|line| line.strip_prefix(&name)?.parse().ok())
}

async fn until_pass_since(forge: &Forge, task: &str, time: f64) {
    eventually(async || {
        let last = last_pass(forge, task).await;
        if last >= Some(time) { Ok(()) } else { Err(format!("{task} last passed at {last:?}")) }
    })
    .await;
}

fn now() -> f64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64()
}

#[tokio::test]
async fn each_loop_reports_when_it_last_finished_a_pass() {
    let before_start = now();
    let (_world, forge) = start().await;
    for task in ["dispatcher", "scheduler", "leases", "reporter", "runners", "plans"] {
        until_pass_since(&forge, task, before_start.floor()).await;
        assert!(last_pass(&forge, task).await <= Some(now().ceil()), "{task}");
    }
}

#[tokio::test]
async fn a_due_schedule_that_cannot_be_read_is_paused() {
    let (world, forge) = start().await;
    let (bad, good) = (forge.schedule(json!({})).await, forge.schedule(json!({})).await);
    update(&world, "Schedule", &bad, BAD_LIMITS).await;
    let make_due = format!(
        r#"UPDATE "Schedule" SET "nextFireAt" = now() - ("id" = '{bad}')::int * interval '1 s'"#
    );
    world.sql(&make_due).await;
    forge.runs_once(&good, |runs| runs.iter().any(|run| run["status"] == "completed")).await;
    assert_eq!(forge.inbox_once(&["paused"]).await[0]["scheduleId"], bad);
    assert_eq!(world.sql(r#"SELECT "id" FROM "Schedule" WHERE NOT "enabled""#).await, [bad]);
}

#[tokio::test]
async fn a_queued_run_that_cannot_be_read_fails() {
    // The JSON parser itself refuses the second, before it comes to any field's type.
    for damage in [BAD_LIMITS, r#""limits" = '{"maxCostUsd": 1e400}'"#] {
        let (world, forge) = start().await;
        forge.change_settings(json!({"paused": true})).await;
        let (bad, good) = (forge.run(json!({})).await, forge.run(json!({})).await);
        update(&world, "Run", &bad, damage).await;
        forge.change_settings(json!({"paused": false})).await;
        forge.ends(&good, "completed").await;
        assert_set_aside(&world, &forge, &bad).await;
        assert_eq!(world.librechat.stats().starts.len(), 1);
    }
}

async fn held(world: &World, forge: &Forge, start: impl Future<Output = String>) -> String {
    world.hold_next_at("gate");
    let run = start.await;
    forge.says(&run, "Before. ").await;
    run
}

#[tokio::test]
async fn a_run_that_cannot_be_taken_over_fails() {
    let (world, forge) = start().await;
    let bad = held(&world, &forge, forge.run(json!({}))).await;
    let good = held(&world, &forge, forge.run(json!({}))).await;
    forge.stop(Signal::SIGTERM).await;
    let damage = format!(r#"{BAD_LIMITS}, "leasedUntil" = now() - interval '1 min'"#);
    update(&world, "Run", &bad, &damage).await;
    let forge = world.forge().await;
    assert_set_aside(&world, &forge, &bad).await;
    // The gate is shut, so only a stop can end the bad run's agent.
    until_rows(&world, r#"SELECT "id" FROM "AgentJob" WHERE "mayBeLive""#, &[]).await;
    world.librechat.open_gate("gate");
    assert_eq!(forge.ends(&good, "completed").await["output"], "Before. After.");
}

#[tokio::test]
async fn a_run_under_review_that_cannot_be_read_fails() {
    let (world, forge) = start().await;
    world.librechat.direct(|start, _| {
        (start.agent_id == UNLISTED_AGENT).then(|| vec![Step::gate("gate"), Step::text("APPROVED")])
    });
    let reviewed = json!({"doneWhen": [{"reviewer": UNLISTED_AGENT}]});
    let mut runs = [forge.run(reviewed.clone()).await, forge.run(reviewed).await];
    world.librechat.wait_until("both are under review", |stats| stats.starts.len() == 4).await;
    // Reviews are taken in the order of their ids.
    runs.sort();
    let [bad, good] = runs;
    update(&world, "Run", &bad, r#""review" = "review" || '{"reviewers": 7}'"#).await;
    world.librechat.open_gate("gate");
    forge.ends(&good, "completed").await;
    assert_set_aside(&world, &forge, &bad).await;
}

#[tokio::test]
async fn a_tick_that_cannot_be_read_fails() {
    let (world, forge) = start().await;
    forge.change_settings(json!({"paused": true})).await;
    let tick = async || id(&forge.post("/api/runners/tasks/run").await.expect(201)).to_owned();
    let (bad, good) = (tick().await, tick().await);
    update(&world, "Run", &bad, BAD_LIMITS).await;
    forge.change_settings(json!({"paused": false})).await;
    forge.ends(&good, "skipped no_work").await;
    assert_set_aside(&world, &forge, &bad).await;
}

#[tokio::test]
async fn a_todo_that_cannot_be_read_keeps_no_other_from_starting() {
    let (world, forge) = start().await;
    let todo = async |title| forge.todo(json!({"title": title, "agent": AGENT})).await;
    let (bad, good) = (todo("Bad").await, todo("Good").await);
    update(&world, "Todo", &bad, r#""createdAt" = 'infinity'"#).await;
    let tick = forge.post("/api/runners/tasks/run").await.json;
    assert_eq!(forge.ends(id(&tick), "completed").await["output"], "Started 1 run.");
    let started = r#"SELECT "todoId" FROM "Run" WHERE "todoId" IS NOT NULL"#;
    assert_eq!(world.sql(started).await, [good]);
    let named = format!(r#"SELECT "kind" FROM "InboxItem" WHERE "subject" = '{bad}'"#);
    assert_eq!(world.sql(&named).await, ["failure"]);
}

#[tokio::test]
async fn a_plan_that_cannot_be_read_fails() {
    let (stage, forge) = stage().await;
    let plan = stage.plan([gated("A"), quick("B")], "A>B");
    let (bad, good) = (forge.submit(plan.clone()).await, forge.submit(plan).await);
    for plan in [&bad, &good] {
        forge.at_gate(plan, 0).await;
    }
    // A process remembers the plans that it has read, so the next one meets the damage.
    forge.stop(Signal::SIGTERM).await;
    let damage = format!(r#"UPDATE "Plan" SET "control" = '"none"' WHERE "runId" = '{bad}'"#);
    stage.world.sql(&damage).await;
    stage.agent.open_gate("A");
    let forge = stage.forge().await;
    forge.ends(&good, "completed").await;
    assert_set_aside(&stage.world, &forge, &bad).await;
    assert_eq!(stage.sent(), ["A", "A", "B"]);
}

#[tokio::test]
async fn a_run_whose_end_cannot_be_followed_up_is_named_in_the_inbox() {
    let (world, forge) = start().await;
    let (bad, good) = (forge.schedule(json!({})).await, forge.schedule(json!({})).await);
    // The count of failures in a row cannot go any higher.
    update(&world, "Schedule", &bad, &format!(r#""failureStreak" = {}"#, i32::MAX)).await;
    forge.change_settings(json!({"paused": true})).await;
    let (bad, good) = (forge.run_now(&bad).await, forge.run_now(&good).await);
    let fail_both = r#"UPDATE "Run" SET "status" = 'failed', "reason" = 'agent_error',
        "message" = 'It broke.', "completedAt" = now()"#;
    world.sql(fail_both).await;
    let items = forge.inbox_once(&["failure", "failure"]).await;
    let title_of = |run: &str| &items.iter().find(|item| item["runId"] == run).unwrap()["title"];
    assert_eq!(*title_of(&bad), format!("Forge could not follow up {bad}"));
    assert_eq!(title_of(&good), "“Digest” failed");
}

#[tokio::test]
async fn an_alert_that_cannot_be_read_is_dropped() {
    let (world, receiver) = (World::new(Default::default()).await, Receiver::start().await);
    let forge = Forge::start(world.command().env("FORGE_ALERT_URL", &receiver.url)).await;
    world.sql(r#"INSERT INTO "Delivery" ("id", "alert") VALUES ('dlv_bad', '"none"')"#).await;
    forge.run(json!({"agent": "agent_gone"})).await;
    assert_eq!(receiver.alerts(1).await, ["alert failure"]);
    until_rows(&world, r#"SELECT "id" FROM "Delivery""#, &[]).await;
    forge.logs("dlv_bad").await;
}

#[tokio::test]
async fn an_agent_that_cannot_be_read_is_marked_as_failed() {
    let world = World::new(Default::default()).await;
    let workspace = Workspace::folder(&world);
    workspace.write(".forge/agents/bad.yaml", "title: Bad");
    let forge = workspace.forge(&world).await;
    let states = r#"SELECT "name" || ' ' || "sync" FROM "Agent" ORDER BY 1"#;
    until_rows(&world, states, &["bad synced"]).await;
    // Reading the files again would mend `spec`, but not what the last sync stored.
    world.sql(r#"UPDATE "Agent" SET "synced" = '"none"', "sync" = 'pending'"#).await;
    workspace.write(".forge/agents/good.yaml", "title: Good");
    forge.post("/api/workspace/refresh").await.expect(200);
    until_rows(&world, states, &["bad failed", "good synced"]).await;
    forge.ends(&forge.run(json!({"agent": "good"})).await, "completed").await;
}

const BAD_BUDGET: &str = r#""budget" = '{"maxRunsPerDay": "many"}'"#;
const UNREADABLE_BUDGET: &str = "cannot read this schedule's budget";

fn budgeted() -> Value {
    json!({"budget": {"maxRunsPerDay": 9}})
}

#[tokio::test]
async fn a_budget_that_cannot_be_read_keeps_only_its_own_runs_from_starting() {
    let (world, forge) = start().await;
    let (bad, good) = (forge.schedule(budgeted()).await, forge.schedule(budgeted()).await);
    forge.change_settings(json!({"paused": true})).await;
    let (bad_run, good_run) = (forge.run_now(&bad).await, forge.run_now(&good).await);
    update(&world, "Schedule", &bad, BAD_BUDGET).await;
    forge.change_settings(json!({"paused": false})).await;
    forge.ends(&good_run, "completed").await;
    has(&forge.ends(&bad_run, "failed limit").await["message"], UNREADABLE_BUDGET);
}

#[tokio::test]
async fn a_budget_that_cannot_be_read_stops_only_its_own_live_runs() {
    let (world, forge) = start().await;
    let (bad, good) = (forge.schedule(budgeted()).await, forge.schedule(budgeted()).await);
    let bad_run = held(&world, &forge, forge.run_now(&bad)).await;
    let good_run = held(&world, &forge, forge.run_now(&good)).await;
    update(&world, "Schedule", &bad, BAD_BUDGET).await;
    has(&forge.ends(&bad_run, "failed limit").await["message"], UNREADABLE_BUDGET);
    until_pass_since(&forge, "leases", now().ceil()).await;
    world.librechat.open_gate("gate");
    forge.ends(&good_run, "completed").await;
}
