//! Limits on cost hold over whole trees of runs, side by side and across processes.

use crate::support::{models::*, teams::*, *};
use harness::{
    librechat::{AGENT, Options, Step, Version},
    model::Move,
};
use nix::sys::signal::Signal;
use reqwest::Method;
use serde_json::{Value, json};

/// At the price of [`ten_cents_a_reply`], these 100 tokens cost $0.10.
fn reply() -> Move {
    Move::Say("word".repeat(100))
}

fn ten_cents_a_reply() -> Value {
    json!({"default": {"input": 0, "output": 1_000}})
}

async fn spent(world: &World) -> f64 {
    let by_jobs = r#"SELECT sum("chargedUsd")::numeric(9, 4)::text FROM "AgentJob""#;
    let booked = r#"SELECT sum("usd")::numeric(9, 4)::text FROM "Ledger" WHERE "account" = 'all'"#;
    let (by_jobs, booked) = (world.sql(by_jobs).await, world.sql(booked).await);
    assert_eq!(by_jobs, booked);
    booked[0].parse().unwrap()
}

async fn until_all_have_ended(forge: &Forge) {
    forge.once("/api/runs?status=queued,running,waiting", |page| page["items"] == json!([])).await;
}

/// The supervisor hands three tasks to the lead, who hands on six of each. Each call costs $0.10.
async fn fanning_out() -> (Lab, Forge) {
    let (lab, forge) = crew(CREW).await;
    forge.change_settings(json!({"prices": ten_cents_a_reply()})).await;
    lab.model.direct(|asked| {
        let (to, count) = match (who(asked), step(asked)) {
            ("supervisor", 0) => ("boss", 3),
            ("boss", 0) => ("ann", 6),
            _ => ("", 0),
        };
        let calls = (0..count).map(|number| hand(to, &format!("Part {number}")));
        [reply()].into_iter().chain(calls).collect()
    });
    (lab, forge)
}

#[tokio::test]
async fn a_limit_covers_a_run_and_all_under_it_on_two_processes() {
    let (lab, forge) = fanning_out().await;
    let _other = lab.forge().await;
    let run = forge.run(json!({"agent": "supervisor", "limits": {"maxCostUsd": 1}})).await;
    has(&forge.ends(&run, "failed limit").await["message"], "cost limit of $1.00");
    until_all_have_ended(&forge).await;
    let spent = spent(&lab.world).await;
    assert!((1.0..1.25).contains(&spent), "{spent}");
    let item = forge.inbox_once(&["budget"]).await.remove(0);
    assert_eq!((&item["runId"], &item["breach"]["limit"]), (&json!(run), &json!("maxCostUsd")));
}

#[tokio::test]
async fn a_budget_holds_when_work_fans_out_and_can_be_raised_from_the_inbox() {
    for limit in ["maxCostUsdPerDay", "maxCostUsdPerMonth"] {
        let (lab, forge) = fanning_out().await;
        forge.change_settings(json!({"budget": {limit: 1}})).await;
        let run = forge.run(json!({"agent": "supervisor"})).await;
        forge.ends(&run, "failed limit").await;
        until_all_have_ended(&forge).await;
        let spent = spent(&lab.world).await;
        assert!((1.0..1.25).contains(&spent), "{limit}: {spent}");

        let item = forge.inbox_once(&["budget"]).await.remove(0);
        forge.answer(&item, json!({"approve": true, "text": "1"})).await.expect(422);
        forge.answer(&item, json!({"approve": true, "text": "$20"})).await.expect(200);
        assert_eq!(forge.get("/api/settings").await.json["budget"][limit], 20.0);
        let retry = forge.items("/api/runs?agent=supervisor").await.remove(0);
        assert_eq!(forge.ends(id(&retry), "completed").await["followsId"], run);
        forge.inbox_once(&[]).await;
    }
}

#[tokio::test]
async fn fees_of_a_plan_that_fans_out_fit_the_budget() {
    let (stage, forge) = plans::stage().await;
    forge.change_settings(json!({"budget": {"maxCostUsdPerDay": 1}})).await;
    let steps = (0..12).map(|number| plans::quick(&format!("S{number}")));
    forge.ends(&forge.submit(stage.plan(steps, "")).await, "failed limit").await;
    assert_eq!(stage.sent().len(), 4);
    assert!(spent(&stage.world).await <= 1.0);
}

#[tokio::test]
async fn by_default_a_run_may_cost_ten_dollars_and_a_day_fifty_but_what_is_free_goes_on() {
    let (lab, forge) = lab("tools: list_items").await;
    lab.define("free", "");
    forge.post("/api/workspace/refresh").await.expect(200);
    forge.change_settings(json!({"prices": {"scribe": {"input": 0, "output": 50_000}}})).await;
    lab.model.direct(|asked| match asked.task() {
        "Free" => vec![reply()],
        _ => vec![reply(), Move::call("list_items", json!({}))],
    });
    for _ in 0..4 {
        has(&forge.ends(&forge.ask("Go").await, "failed limit").await["message"], "$10.00");
    }
    forge.ends(&forge.ask("Go").await, "failed limit").await;
    has(&forge.ends(&forge.ask("Go").await, "failed limit").await["message"], "$50.00 a day");
    assert_eq!(lab.model.asked().len(), 10);
    forge.ends(&forge.run(json!({"agent": "free", "prompt": "Free"})).await, "completed").await;
}

#[tokio::test]
async fn librechats_cached_tokens_and_its_own_cost_are_booked() {
    let (world, forge) = start_with(Options { version: Version::V085, ..Options::default() }).await;
    let price = json!({"input": 3, "output": 15, "cacheRead": 0.3});
    forge.change_settings(json!({"prices": {"default": price}})).await;
    let report = json!({
        "seq": 1, "provider": "anthropic", "input_tokens": 1_000_000, "output_tokens": 0,
        "input_token_details": {"cache_read": 999_000},
    });
    for (cost, expected) in [(Value::Null, 0.3027), (json!(0.16), 0.16)] {
        let data = plans::with(report.clone(), "cost", cost);
        let frame = Step::Frame(json!({"event": "on_token_usage", "data": data}));
        world.librechat.script_next(vec![Step::Listener, Step::text("Read."), frame]);
        let run = forge.run(json!({"limits": {"maxCostUsd": 0.5}})).await;
        let usage = forge.ends(&run, "completed").await["jobs"][0]["usage"].take();
        assert_eq!([&usage["inputTokens"], &usage["cacheReadTokens"]], [1_000, 999_000]);
        assert!((usage["costUsd"].as_f64().unwrap() - expected).abs() < 1e-9, "{usage}");
    }
}

#[tokio::test]
async fn a_call_that_is_cut_off_is_booked_as_an_estimate() {
    let (lab, forge) = lab("").await;
    forge.change_settings(json!({"prices": {"default": {"input": 1, "output": 1}}})).await;
    let is_estimated = |run: &Value| {
        let usage = &run["jobs"][0]["usage"];
        assert!(usage["estimated"] == true && usage["inputTokens"].as_u64() > Some(20), "{usage}");
        usage["outputTokens"].as_u64().unwrap()
    };
    lab.model.script([vec![Move::gate("never")]]);
    let stalls = json!({"agent": "scribe", "limits": {"stallSeconds": 2, "maxAttempts": 1}});
    assert_eq!(is_estimated(&forge.ends(&forge.run(stalls).await, "failed stalled").await), 0);

    let half = || vec![Move::say("Before. "), Move::gate("never")];
    lab.model.script([half()]);
    let run = forge.ask("Go").await;
    forge.says(&run, "Before. ").await;
    forge.abort(&run).await;
    assert_eq!(is_estimated(&forge.ends(&run, "aborted operator").await), 2);

    lab.model.script([half(), vec![reply()]]);
    let run = forge.ask("Go").await;
    forge.says(&run, "Before. ").await;
    forge.stop(Signal::SIGTERM).await;
    assert_eq!(is_estimated(&lab.forge().await.ends(&run, "completed").await), 102);
}

#[tokio::test]
async fn the_runs_in_one_tree_are_capped() {
    let (lab, forge) = fanning_out().await;
    forge.change_settings(json!({"maxRunsPerTree": 5})).await;
    let run = forge.run(json!({"agent": "supervisor"})).await;
    let ended = forge.run_once(&run, |run| !run["completedAt"].is_null()).await;
    has(&ended["message"], "maxRunsPerTree");
    assert_eq!(lab.world.sql(r#"SELECT "id" FROM "Run" WHERE "depth" > 0"#).await.len(), 5);
}

#[tokio::test]
async fn agents_cannot_reopen_a_todo_for_ever() {
    let (_world, forge) = start().await;
    let (todo, agent) = (forge.todo(json!({"title": "Bake"})).await, forge.full_agent().await);
    for expected in ["empty", "empty", "empty", "blocked"] {
        agent.call("update_item", json!({"id": todo, "state": "completed"})).await;
        agent.call("update_item", json!({"id": todo, "state": "empty"})).await;
        forge.todo_in(&todo, expected).await;
    }
    agent
        .is_refused("update_item", json!({"id": todo, "state": "empty"}), "only the operator")
        .await;
    has(&forge.inbox_once(&["failure"]).await[0]["message"], "reopened it 3 times");
    forge.change_todo(&todo, json!({"state": "empty"})).await.expect(200);
    forge.inbox_once(&[]).await;
}

#[tokio::test]
async fn a_token_that_names_no_run_is_capped() {
    let (_world, forge) = start().await;
    forge.send(Method::PATCH, "/api/settings", json!({"maxStartsPerToken": 2})).await.expect(200);
    let agent = forge.full_agent().await;
    let todo = || json!({"title": "Again", "agent": AGENT});
    for _ in 0..2 {
        agent.call("create_item", todo()).await;
    }
    for _ in 0..2 {
        agent.is_refused("create_item", todo(), "maxStartsPerToken").await;
    }
    has(&forge.inbox_once(&["failure"]).await[0]["title"], "has reached its cap");
}

#[tokio::test]
async fn a_budget_stops_a_local_gateway_that_reports_its_costs() {
    let (lab, forge) = lab("").await;
    forge.change_settings(json!({"budget": {"maxCostUsdPerDay": 1}})).await;
    let mut paid = harness::recordings::of_model("vllm/text");
    paid.body = paid.body.replace("\"prompt_tokens\"", "\"cost\": 0.6, \"prompt_tokens\"");
    lab.model.direct(move |_| vec![Move::Verbatim(paid.clone())]);
    for ending in ["completed", "completed", "failed limit"] {
        forge.ends(&forge.ask("Go").await, ending).await;
    }
}

#[tokio::test]
async fn a_parent_whose_children_have_used_up_its_limit_is_not_started_again() {
    let (world, forge) = start().await;
    let prices = json!({"default": {"input": 0, "output": 1_000}});
    forge.change_settings(json!({"prices": prices, "maxConcurrent": 1})).await;
    world.connect_mcp(&forge.full_agent().await).await;
    let child = json!({"agent": AGENT, "prompt": "Help"});
    world
        .librechat
        .script_next(vec![Step::mcp("forge-runs", "start_run", child), Step::gate("never")]);
    world.librechat.script_next(vec![Step::text("word".repeat(990))]);
    let run = forge.run(json!({"limits": {"maxCostUsd": 1}})).await;
    has(&forge.ends(&run, "failed limit").await["message"], "$1.00");
    assert_eq!(world.librechat.stats().starts.len(), 2);
}

#[tokio::test]
async fn a_takeover_puts_no_new_price_on_what_was_spent() {
    let (lab, forge) = lab("tools: list_items").await;
    let priced_at = |usd: u32| json!({"prices": {"default": {"input": usd, "output": usd}}});
    forge.change_settings(priced_at(100)).await;
    lab.world.hold_next_at("end");
    let waits = vec![Move::say("Before. "), Move::gate("never")];
    lab.model.script([vec![Move::call("list_items", json!({}))], waits]);
    let runs = [forge.run(json!({})).await, forge.ask("Go").await];
    for run in &runs {
        forge.says(run, "Before. ").await;
    }
    forge.change_settings(priced_at(0)).await;
    forge.stop(Signal::SIGTERM).await;

    let forge = lab.forge().await;
    lab.world.librechat.open_gate("end");
    for run in &runs {
        let ended = forge.ends(run, "completed").await;
        assert!(ended["jobs"][0]["usage"]["costUsd"].as_f64() > Some(0.0), "{ended}");
    }
}
