//! Running a plan: its order, its outputs, its failures and its recovery.

use crate::support::{plans::*, *};
use harness::librechat::Step;
use nix::sys::signal::Signal;
use reqwest::Method;
use serde_json::{Value, json};

#[tokio::test]
async fn outputs_flow_through_agents_of_both_runtimes() {
    let (stage, forge) = stage().await;
    stage.world.librechat.script_next(vec![Step::Listener, Step::text("Flour costs 12.\nDONE")]);
    let price =
        with(step("price", json!([{"data": {"price": 12.0, "unasked": 1}}])), "outputs", ["price"]);
    let report =
        with(with(quick("report"), "assigned_agent_name", "agent_worker"), "outputs", ["report"]);
    let run =
        forge.submit(stage.plan([quick("end"), price, report], "price>report report>end")).await;

    let ended = forge.ends(&run, "completed").await;
    assert_eq!(
        (&ended["output"], &ended["confirmed"], &ended["name"]),
        (&json!("end"), &json!(true), &json!("The plan"))
    );
    let last = stage.agent.received().pop().unwrap();
    let upstream = json!({"price": {"price": 12}, "report": {"report": "Flour costs 12."}});
    let data = json!({
        "run_id": run, "step_id": "end", "context": {"moves": null}, "upstream": upstream,
        "secrets": {}, "expected_outputs": [],
    });
    assert_eq!((last.text.as_str(), last.data), ("Do end.", data));
    let prompt = &stage.world.librechat.stats().starts[0].text;
    assert!(
        prompt.starts_with("Do report.")
            && prompt.contains("\"price\": 12")
            && !prompt.contains("secrets"),
        "{prompt}"
    );
    assert_eq!(forge.items(&format!("/api/runs?parentId={run}")).await.len(), 3);
}

#[tokio::test]
async fn steps_start_in_order_under_the_limit_as_soon_as_their_inputs_are_ready() {
    let (stage, forge) = stage().await;
    let plan = stage.plan(["A", "B", "C", "D"].map(gated), "A>C");
    let run = forge.submit(with(plan, "execution_handoff", json!({"max_parallel": 2}))).await;
    let plan = forge.steps_become(&run, "A running, B running, C queued, D queued").await;
    assert_eq!(plan["steps"][2]["message"], "It waits for A.");
    assert_eq!(plan["steps"][3]["message"], "It waits its turn: the plan runs 2 steps at once.");
    stage.agent.open_gate("A");
    forge.steps_become(&run, "A completed, B running, C running, D queued").await;
    ["B", "C", "D"].into_iter().for_each(|gate| stage.agent.open_gate(gate));
    forge.ends(&run, "completed").await;
    assert_eq!(forge.plan(&run).await["costUsd"], 1.0);
}

#[tokio::test]
async fn a_failure_stops_the_rest_and_a_retry_goes_on_from_it() {
    let (stage, forge) = stage().await;
    stage.world.librechat.script_next(vec![Step::gate("fail"), Step::text("No JSON.")]);
    let unsure =
        with(with(quick("B"), "assigned_agent_name", "agent_worker"), "outputs", ["x", "y"]);
    let run =
        forge.submit(stage.plan([quick("A"), unsure, gated("C"), quick("D")], "A>B A>C B>D")).await;
    forge.at_gate(&run, 2).await;
    stage.world.librechat.open_gate("fail");

    let ended = forge.ends(&run, "failed not_done").await;
    assert!(
        ended["message"].as_str().unwrap().starts_with("Step B failed. MISSING_OUTPUT"),
        "{ended}"
    );
    let plan = forge.plan(&run).await;
    assert_eq!(
        (states(&plan).as_str(), stage.agent.count("canceled")),
        ("A completed, B failed, C aborted, D skipped", 1)
    );
    assert_eq!(forge.inbox_once(&["failure"]).await[0]["runId"], run);
    forge
        .post(&format!("/api/runs/{}/retry", plan["steps"][1]["runId"].as_str().unwrap()))
        .await
        .expect(409);

    stage.world.librechat.script_next(vec![Step::text(r#"{"x": 1, "y": 2}"#)]);
    stage.agent.open_gate("C");
    let retry = forge.post(&format!("/api/runs/{run}/retry")).await.expect(201);
    forge.ends(id(&retry), "completed").await;
    forge.inbox_once(&[]).await;
    assert_eq!(stage.sent().iter().filter(|step| *step == "A").count(), 1);
    let last = stage.agent.received().into_iter().find(|it| it.data["step_id"] == "D").unwrap();
    assert_eq!(last.data["upstream"], json!({"A": {"text": "A"}, "B": {"x": 1, "y": 2}}));
}

#[tokio::test]
async fn a_fallback_comes_before_the_policy_and_a_skipped_failure_is_told() {
    let (stage, forge) = stage().await;
    let steps = [
        failing("A", json!({"fallback_agent_name": "agent_worker"})),
        failing("B", json!({"on_failure": "skip"})),
        quick("C"),
    ];
    let run = forge.submit(stage.plan(steps, "A>C B>C")).await;
    let ended = forge.ends(&run, "completed").await;
    assert_eq!(ended["message"], "1 step failed, and the plan says to go on without: B.");
    let plan = forge.plan(&run).await;
    assert_eq!(states(&plan), "A completed, B failed, C completed");
    assert_eq!(
        (&plan["steps"][0]["agent"], &plan["steps"][0]["attempts"], &plan["steps"][1]["attempts"]),
        (&json!("agent_worker"), &json!(2), &json!(1))
    );
    let upstream = stage.agent.received().pop().unwrap().data["upstream"].take();
    assert_eq!(Vec::from_iter(upstream.as_object().unwrap().keys()), ["A"]);
}

#[tokio::test]
async fn an_abort_cancels_the_remote_tasks() {
    let (stage, forge) = stage().await;
    let run = forge.submit(stage.plan([gated("A"), gated("B"), quick("C")], "A>C")).await;
    forge.at_gate(&run, 0).await;
    forge.at_gate(&run, 1).await;
    forge.abort(&run).await;
    forge.ends(&run, "aborted operator").await;
    assert_eq!(
        (states(&forge.plan(&run).await).as_str(), stage.agent.count("canceled")),
        ("A aborted, B aborted, C skipped", 2)
    );
}

#[tokio::test]
async fn no_step_is_sent_twice_though_forge_is_killed_again_and_again() {
    let (stage, mut forge) = stage().await;
    let ids = Vec::from_iter((0..12).map(|number| format!("S{number:02}")));
    let edges = Vec::from_iter(ids.iter().zip(&ids[2..]).map(|(from, to)| format!("{from}>{to}")))
        .join(" ");
    let run = forge.submit(stage.plan(ids.iter().map(|id| gated(id)), &edges)).await;
    for (place, gates) in (0..).step_by(4).zip(ids.chunks(4)) {
        forge.at_gate(&run, place).await;
        forge.at_gate(&run, place + 1).await;
        forge.stop(Signal::SIGKILL).await;
        // One of the two live steps ends while no Forge is there.
        stage.agent.open_gate(&gates[0]);
        stage
            .world
            .sql(r#"UPDATE "Run" SET "leasedUntil" = now() WHERE "leasedUntil" IS NOT NULL"#)
            .await;
        forge = stage.forge().await;
        forge.at_gate(&run, place + 2).await;
        gates.iter().for_each(|gate| stage.agent.open_gate(gate));
    }
    forge.ends(&run, "completed").await;
    let mut sent = stage.sent();
    sent.sort();
    assert_eq!(sent, ids);
    for step in forge.plan(&run).await["steps"].as_array().unwrap() {
        assert_eq!(step["outputs"], json!({"text": "Before. After."}));
        assert_eq!(forge.text(step["runId"].as_str().unwrap()).await, "Before. After.");
    }
}

#[tokio::test]
async fn two_forges_share_a_wide_plan_and_send_each_step_once() {
    let (stage, forge) = stage().await;
    let _other = stage.forge().await;
    forge.change_settings(json!({"limits": {"maxCostUsd": 30}})).await;
    let ids = Vec::from_iter((0..120).map(|number| format!("S{number:03}")));
    let plan = with(
        stage.plan(ids.iter().map(|id| quick(id)), ""),
        "execution_handoff",
        json!({"max_parallel": 10}),
    );
    forge.ends(&forge.submit(plan).await, "completed").await;
    let mut sent = stage.sent();
    sent.sort();
    assert_eq!(sent, ids);
}

#[tokio::test]
async fn a_schedule_runs_its_plan_one_at_a_time_and_within_its_cost() {
    let (stage, forge) = stage().await;
    let plan = stage.plan([gated("A"), quick("B")], "A>B");
    let fields =
        |plan: &Value| json!({"agent": "", "prompt": "", "plan": plan, "overlap": "queue"});
    let schedule = forge.schedule(fields(&plan)).await;
    let cycle = fields(&stage.plan([quick("A")], "A>A"));
    let refusal =
        forge.send(Method::PATCH, &format!("/api/schedules/{schedule}"), cycle).await.expect(422);
    assert!(
        refusal["errors"][0]["message"].as_str().unwrap().starts_with("CYCLE_DETECTED"),
        "{refusal}"
    );

    let (first, second) = (forge.run_now(&schedule).await, forge.run_now(&schedule).await);
    forge.at_gate(&first, 0).await;
    assert_eq!(
        forge.get(&format!("/api/runs/{second}")).await.json["message"],
        "Queued behind 1 run of the same work."
    );
    stage.agent.open_gate("A");
    forge.ends(&second, "completed").await;
    assert_eq!(stage.sent(), ["A", "B", "A", "B"]);

    forge.change_schedule(&schedule, json!({"limits": {"maxCostUsd": 0.4}})).await;
    let dear = forge.run_now(&schedule).await;
    forge.ends(&dear, "failed limit").await;
    assert_eq!(states(&forge.plan(&dear).await), "A completed, B failed");
    forge
        .change_schedule(&schedule, json!({"limits": null, "budget": {"maxCostUsdPerDay": 1}}))
        .await;
    forge.ends(&forge.run_now(&schedule).await, "failed limit").await;
    assert_eq!(stage.sent().len(), 5);
    forge.inbox_once(&["budget", "budget"]).await;
}

#[tokio::test]
async fn a_plan_needs_no_librechat_and_waits_while_everything_is_paused() {
    let stage = Stage::new(Default::default(), as_told).await;
    let mut command = stage.command();
    command
        .env_remove("LIBRECHAT_URL")
        .env_remove("LIBRECHAT_EMAIL")
        .env_remove("LIBRECHAT_PASSWORD");
    let forge = Forge::start(&mut command).await;
    forge.change_settings(json!({"paused": true})).await;
    let run = forge.submit(stage.plan([quick("A")], "")).await;
    assert_eq!(
        forge.get(&format!("/api/runs/{run}")).await.json["message"],
        "Everything is paused. It starts when you resume."
    );
    forge.change_settings(json!({"paused": false})).await;
    assert_eq!(forge.ends(&run, "completed").await["output"], "A");
    let export = forge.get(&format!("/api/runs/{run}/export?format=markdown")).await.text;
    assert!(
        export.contains("Do A.") && export.ends_with("### Result\n\n```text\nA\n```\n"),
        "{export}"
    );
}

/// The statements that start runs are planned once, perhaps while the tables are empty.
#[tokio::test]
async fn starting_a_run_reads_no_more_once_there_are_many() {
    const MANY: u32 = 5_000;
    let (stage, forge) = stage().await;
    let work = async || {
        let steps =
            [quick("A"), with(quick("B"), "assigned_agent_name", "agent_worker"), quick("C")];
        forge.ends(&forge.submit(stage.plan(steps, "A>B B>C")).await, "completed").await;
    };
    work().await;
    let history = format!(
        r#"INSERT INTO "Run" ("id", "name", "agent", "prompt", "origin", "status", "startedAt",
                "completedAt", "reported")
            SELECT 'run_' || n, 'Old', 'agent_worker', 'Go', 'one_off', 'completed', now(), now(),
                true
            FROM generate_series(1, {MANY}) AS n"#
    );
    stage.world.sql(&history).await;
    work().await;
    forge.stop(nix::sys::signal::Signal::SIGTERM).await;

    // Postgres publishes a connection's statistics once it has closed.
    let read =
        "SELECT idx_tup_read::text FROM pg_stat_user_indexes WHERE indexrelname = 'Run_pkey'";
    let open = "SELECT pid::text FROM pg_stat_activity WHERE datname = current_database() AND \
        application_name = 'forge'";
    eventually(async || stage.world.sql(open).await.pop().map_or(Ok(()), Err)).await;
    let read: u32 = stage.world.sql(read).await[0].parse().unwrap();
    assert!((1..MANY).contains(&read), "{read}");
}

#[tokio::test]
async fn one_commit_ends_a_step_and_starts_the_next() {
    let (stage, forge) = stage().await;
    let run = forge.submit(stage.plan([quick("A"), gated("B")], "A>B")).await;
    eventually(async || stage.sent().get(1).cloned().ok_or("B is not sent".to_owned())).await;
    let writers = r#"SELECT xmin::text FROM "AgentJob" WHERE "status" = 'completed'
        UNION SELECT xmin::text FROM "Step""#;
    assert_eq!(stage.world.sql(writers).await.len(), 1);
    stage.agent.open_gate("B");
    forge.ends(&run, "completed").await;
}

#[tokio::test]
async fn a_step_gets_its_nearest_hundred_ancestors_and_all_that_it_names() {
    let (stage, forge) = stage().await;
    let (limits, budget) = (json!({"maxCostUsd": 100}), json!({"maxCostUsdPerDay": 100}));
    forge.change_settings(json!({"limits": limits, "budget": budget})).await;
    let steps = (0..104).map(|number| quick(&format!("S{number}")));
    let chain = Vec::from_iter((1..104).map(|number| format!("S{}>S{number}", number - 1)));
    let run = forge.submit(stage.plan(steps, &format!("{} S0>S103", chain.join(" ")))).await;
    forge.ends(&run, "completed").await;
    let received = stage.agent.received();
    let given = |step: usize| {
        let data = &received[step].data;
        let upstream = data["upstream"].as_object().unwrap();
        (upstream.len(), upstream.contains_key("S0"), data["upstream_omitted"].as_u64())
    };
    assert_eq!(given(100), (100, true, None));
    assert_eq!(given(102), (100, false, Some(2)));
    assert_eq!(given(103), (100, true, Some(3)));
}

#[tokio::test]
async fn the_largest_and_the_smallest_number_pass_through_the_queue_and_the_outputs() {
    let (stage, forge) = stage().await;
    let numbers = json!({"most": f64::MAX, "least": f64::MIN_POSITIVE, "below": f64::MIN});
    let gives = |id| step(id, json!([{"gate": id}, {"data": numbers}]));
    let [first, second] =
        ["A", "B"].map(|id| with(gives(id), "outputs", ["most", "least", "below"]));
    let run = forge.submit(stage.plan([first, second], "A>B")).await;
    forge.steps_become(&run, "A running, B queued").await;
    forge.change_settings(json!({"paused": true})).await;
    stage.agent.open_gate("A");
    forge.steps_become(&run, "A completed, B queued").await;
    forge.change_settings(json!({"paused": false})).await;
    stage.agent.open_gate("B");
    forge.ends(&run, "completed").await;
    assert_eq!(forge.plan(&run).await["steps"][1]["outputs"], numbers);
}

#[tokio::test]
async fn a_plan_follows_a_change_of_the_default_limit_on_cost() {
    for (before, after, ending) in [(10.0, 0.6, "failed limit"), (0.6, 10.0, "completed")] {
        let (stage, forge) = stage().await;
        forge.change_settings(json!({"limits": {"maxCostUsd": before}})).await;
        let run = forge.submit(stage.plan([gated("A"), quick("B"), quick("C")], "A>B B>C")).await;
        forge.at_gate(&run, 0).await;
        forge.change_settings(json!({"limits": {"maxCostUsd": after}})).await;
        stage.agent.open_gate("A");
        forge.ends(&run, ending).await;
    }
}
