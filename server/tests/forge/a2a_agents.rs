//! Calling A2A agents.

use crate::support::{plans::*, *};
use harness::a2a::{Agent, Move, Options, Received, Version};
use nix::sys::signal::Signal;
use reqwest::Method;
use serde_json::{Value, json};
use std::{
    fs,
    sync::atomic::{AtomicU32, Ordering::SeqCst},
};

const PASSWORD_OF_THE_SHOP: &str = "hunter2-\"quoted\"";
const TOKEN: &str = "token-of-the-agent";

fn every_kind() -> impl Iterator<Item = Options> {
    let kinds = [
        (Version::V1, true, true),
        (Version::V1, false, true),
        (Version::V03, true, true),
        (Version::V03, false, true),
        (Version::V03, false, false),
    ];
    kinds.into_iter().map(|(version, streams, has_card)| Options { version, streams, has_card })
}

async fn first_step(forge: &Forge, run: &str) -> Value {
    forge
        .get(&format!("/api/runs/{}", forge.plan(run).await["steps"][0]["runId"].as_str().unwrap()))
        .await
        .json
}

#[tokio::test]
async fn each_kind_of_agent_is_followed_across_a_restart_asked_and_cancelled() {
    for options in every_kind() {
        let (stage, forge) = stage_with(options, as_told).await;
        let asking = step("B", json!([{"ask": "Which flour?"}]));
        let steps = [gated("A"), asking, step("C", json!([{"message": "At once."}])), gated("D")];
        let run = forge.submit(stage.plan(steps, "A>D B>D C>D")).await;
        let first = forge.at_gate(&run, 0).await;
        let item = forge.inbox_once(&["question"]).await.remove(0);
        assert_eq!(item["message"], "The agent asks: Which flour?");
        forge.steps_become(&run, "A running, B waiting, C completed, D queued").await;
        forge.stop(Signal::SIGTERM).await;

        let forge = stage.forge().await;
        forge.answer(&item, json!({"approve": true, "text": "Rye."})).await.expect(200);
        stage.agent.open_gate("A");
        forge.at_gate(&run, 3).await;
        let upstream = json!({
            "A": {"text": "Before. After."},
            "B": {"text": "Rye."},
            "C": {"text": "At once."},
        });
        assert_eq!(
            (stage.sent().len(), &stage.agent.received()[3].data["upstream"]),
            (4, &upstream),
            "{options:?}"
        );
        assert_eq!(forge.text(&first).await, "Before. After.");
        forge.abort(&run).await;
        forge.ends(&run, "aborted operator").await;
        assert_eq!(stage.agent.count("canceled"), 1, "{options:?}");
        forge.inbox_once(&[]).await;
    }
}

#[tokio::test]
async fn only_a_passing_fault_is_tried_again() {
    let calls = AtomicU32::new(0);
    let busy_once = move |asked: &Received| match asked.data["step_id"] == "busy"
        && calls.fetch_add(1, SeqCst) == 0
    {
        true => vec![Move::Refuse {
            status: 429,
            headers: vec![("retry-after".to_owned(), "2".to_owned())],
        }],
        false => as_told(asked),
    };
    let (stage, forge) = stage_with(Options::default(), busy_once).await;
    let refusing = |status| step("A", json!([{"refuse": {"status": status, "headers": []}}]));
    let ending = |state| step("A", json!([{"end": [state, "No."]}]));
    let cases = [
        (quick("busy"), "completed", 1),
        (refusing(503), "failed unreachable", 1),
        (refusing(504), "failed unreachable", 2),
        (refusing(500), "failed agent_error", 1),
        (ending("rejected"), "failed agent_error", 1),
        (ending("auth-required"), "failed agent_error", 1),
        (gated("slow"), "failed timeout", 2),
    ];
    let check = async |(step, ending, attempts): (Value, &str, usize)| {
        let is_endless = step["id"] == "slow" || step.to_string().contains("503");
        let seconds = if is_endless { 2 } else { 60 };
        let policy = json!({"max_retries": 1, "timeout_seconds": seconds});
        let run = forge.submit(stage.plan([with(step, "execution_policy", policy)], "")).await;
        forge.ends(&run, ending).await;
        let step = first_step(&forge, &run).await;
        assert_eq!(jobs(&step, "status").len(), attempts, "{step:#}");
        step
    };
    let steps = futures::future::join_all(cases.map(check)).await;
    let time = |at: &Value| at.as_str().unwrap().parse::<contract::Time>().unwrap();
    assert!(
        (time(&steps[0]["jobs"][0]["startedAt"]) - time(&steps[0]["createdAt"])).num_milliseconds()
            > 1_500,
        "Retry-After was not obeyed"
    );
    assert_eq!(stage.agent.count("working"), 0, "a task that timed out was left at work");
}

#[tokio::test]
async fn an_agent_that_has_forgotten_its_task_is_asked_again() {
    let (stage, forge) = stage().await;
    let run = forge.submit(stage.plan([gated("A")], "")).await;
    forge.at_gate(&run, 0).await;
    stage.agent.forget_tasks();
    stage.agent.open_gate("A");
    assert_eq!(forge.ends(&run, "completed").await["output"], "Before. After.");
    assert_eq!(jobs(&first_step(&forge, &run).await, "status"), ["failed", "completed"]);
}

#[tokio::test]
async fn a_task_whose_id_was_never_stored_is_found_by_its_message() {
    let (stage, forge) = stage().await;
    let run = forge.submit(stage.plan([gated("A")], "")).await;
    forge.at_gate(&run, 0).await;
    forge.stop(Signal::SIGTERM).await;
    stage
        .world
        .sql(r#"UPDATE "AgentJob" SET "metadata" = "metadata" - 'task', "acceptedAt" = NULL"#)
        .await;
    stage.agent.open_gate("A");
    stage.forge().await.ends(&run, "completed").await;
    assert_eq!(stage.sent(), ["A"]);
}

#[tokio::test]
async fn secrets_reach_the_agent_and_nothing_that_forge_writes() {
    let echo = |asked: &Received| {
        let Some(password) = asked.data["secrets"]["password"].as_str() else {
            return as_told(asked);
        };
        let (token, (start, rest)) =
            (asked.headers["authorization"].to_str().unwrap(), password.split_at(4));
        let say = |text: &str| Move::Say(text.to_owned());
        vec![
            Move::Remark(token.to_owned()),
            say(start),
            say(rest),
            Move::Data(json!({"seen": asked.data["secrets"]})),
        ]
    };
    let stage = Stage::new(Options::default(), echo).await;
    let folder = stage.world.folder.path().join("trajectories");
    let mut command = stage.command();
    command.envs([
        ("SECRET_SHOP_PASSWORD", PASSWORD_OF_THE_SHOP),
        ("SECRET_SHOP_AGENT_TOKEN", TOKEN),
        ("RUST_LOG", "debug"),
    ]);
    let tied = ["PASSWORD", "AGENT_TOKEN", "UNSET"]
        .map(|name| format!("SECRET_SHOP_{name}={}", stage.agent.host()));
    command.env("FORGE_SECRET_HOSTS", tied.join(","));
    let forge = Forge::start(command.env("TRAJECTORY_DIR", &folder)).await;
    let using = |id, reference| {
        with(
            quick(id),
            "inputs",
            json!({"request_fragment": "Sign in.", "secret_refs": {"password": reference}}),
        )
    };
    let mut plan = stage.plan(
        [with(using("..", "shop/password"), "outputs", ["seen"]), using("B", "shop/unset")],
        "..>B",
    );
    plan["required_agents"][0]["auth"] =
        json!({"type": "bearer", "secret_ref": "shop-agent/token"});
    let run = forge.submit(plan).await;

    let ended = forge.ends(&run, "failed agent_error").await;
    assert!(
        ended["message"].as_str().unwrap().contains("MISSING_SECRET: SECRET_SHOP_UNSET is not set"),
        "{ended}"
    );
    let [sent] = &stage.agent.received()[..] else { panic!("{:?}", stage.sent()) };
    assert_eq!(sent.data["secrets"]["password"], PASSWORD_OF_THE_SHOP);
    assert_eq!(sent.headers["authorization"], format!("Bearer {TOKEN}"));
    let files = ["resolved_inputs", "agent_request", "agent_response", "step_result"];
    let files = files.map(|name| {
        fs::read_to_string(folder.join(&run).join(format!("step_../{name}.json"))).unwrap()
    });
    let mut result: Value = serde_json::from_str(&files[3]).unwrap();
    assert!(result["duration_ms"].take().is_u64());
    let outputs = json!({"seen": {"password": "[redacted]"}});
    assert_eq!(
        result,
        json!({
            "status": "completed", "outputs": outputs, "error": null, "duration_ms": null,
            "agent": "remote", "attempts": 1,
        })
    );
    let everything = "SELECT query_to_xml(format('TABLE %I', tablename), false, false, '')::text \
        FROM pg_tables WHERE schemaname = 'public'";
    for written in
        stage.world.sql(everything).await.into_iter().chain(files).chain([forge.output()])
    {
        assert!(["hunt", "er2-", TOKEN].iter().all(|piece| !written.contains(piece)), "{written}");
    }
}

#[tokio::test]
async fn a_plan_reaches_no_other_host_not_even_by_a_redirect() {
    let (stage, forge) = stage().await;
    let other = Agent::start(Options::default(), as_told).await.unwrap();
    let mut plan = stage.plan([quick("A")], "");
    plan["required_agents"][0]["url"] = other.url().into();
    let refusal = forge.send(Method::POST, "/api/plans", plan).await.expect(422);
    assert!(refusal["detail"].as_str().unwrap().contains("HOST_NOT_ALLOWED"), "{refusal}");

    let redirecting =
        step("A", json!([{"refuse": {"status": 307, "headers": [["location", other.url()]]}}]));
    let ended =
        forge.ends(&forge.submit(stage.plan([redirecting], "")).await, "failed agent_error").await;
    assert!(ended["message"].as_str().unwrap().contains("HOST_NOT_ALLOWED"), "{ended}");
    assert!(other.received().is_empty());
}

#[tokio::test]
async fn an_agent_in_a_file_can_be_run_alone_and_its_host_by_a_plan() {
    let stage = Stage::new(Options::default(), as_told).await;
    let workspace = Workspace::folder(&stage.world);
    workspace.write(
        ".forge/agents/shop.yaml",
        &format!("name: shop\nruntime: a2a\nurl: {}\n", stage.agent.url()),
    );
    let forge = workspace.forge(&stage.world).await;
    let alone = forge.ends(&forge.run(json!({"agent": "shop"})).await, "completed").await;
    assert_eq!((&alone["output"], &alone["runtime"]), (&json!("Hello."), &json!("a2a")));
    forge
        .send(Method::POST, &format!("/api/runs/{}/reply", id(&alone)), json!({"text": "More"}))
        .await
        .expect(409);

    let mut plan = stage.plan([with(quick("A"), "assigned_agent_name", "shop"), quick("B")], "A>B");
    plan["required_agents"][1] = json!({"name": "shop"});
    forge.ends(&forge.submit(plan).await, "completed").await;
    assert_eq!(stage.agent.received()[2].data["upstream"], json!({"A": {"text": "A"}}));
    assert!(stage.world.librechat.stats().starts.is_empty());
}

#[tokio::test]
async fn a_reply_that_has_no_task_and_comes_during_a_shutdown_is_kept() {
    let (stage, forge) = stage().await;
    let late = step("A", json!([{"gate": "A"}, {"message": "Just in time."}]));
    let run = forge.submit(stage.plan([late], "")).await;
    eventually(async || stage.sent().pop().ok_or("nothing was sent".to_owned())).await;
    // Forge is frozen meanwhile, so that it finds the signal and the reply together.
    forge.signal(Signal::SIGSTOP);
    forge.signal(Signal::SIGTERM);
    stage.agent.open_gate("A");
    // The agent shares this thread, so it has replied by the time that it answers this.
    forge.http.get(stage.agent.url()).send().await.unwrap();
    forge.stop(Signal::SIGCONT).await;

    let ended = stage.forge().await.ends(&run, "completed").await;
    assert_eq!((&ended["output"], stage.sent().len()), (&json!("Just in time."), 1));
}
