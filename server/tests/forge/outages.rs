//! While a service is away, work waits and one item says so. A lasting error is not waited for.

use crate::support::{models::*, plans::*, *};
use harness::{
    a2a,
    librechat::{AGENT, Step},
    model::{Move, Verbatim},
};
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use std::fs;

fn refusal(status: u16, message: &str) -> Vec<Move> {
    let body = json!({"error": {"message": message}}).to_string();
    vec![Move::Verbatim(Verbatim { status, content_type: "application/json".to_owned(), body })]
}

fn plan_of(agent: &str) -> Value {
    json!({
        "plan_id": "p1", "summary": "The plan", "required_agents": [{"name": agent}],
        "step_graph": {"nodes": [with(quick("A"), "assigned_agent_name", agent)], "edges": []},
    })
}

#[tokio::test]
async fn todos_a_schedule_and_a_plan_wait_for_the_model_server_with_one_alert() {
    let (lab, receiver) = (Lab::new("tools: update_item").await, Receiver::start().await);
    let mut server = Proxy::to(lab.model.url());
    server.set_down(true);
    let settings = [("OPENAI_API_BASE", &server.url), ("FORGE_ALERT_URL", &receiver.url)];
    let forge = Lab::start(lab.command().envs(settings)).await;
    forge.change_settings(json!({"limits": {"maxAttempts": 1, "stallSeconds": 8}})).await;
    lab.model.direct(|asked| {
        match asked.last().find("tdo_").filter(|_| asked.said_by("tool").is_empty()) {
            Some(at) => {
                let change = json!({"id": asked.last()[at..at + 28], "state": "completed"});
                vec![Move::call("update_item", change)]
            }
            None => vec![Move::say("Baked.\nDONE")],
        }
    });
    for number in 0..8 {
        forge.todo(json!({"title": format!("Loaf {number}"), "agent": "scribe"})).await;
    }
    let mut runs = Vec::from_iter(forge.tick("tasks").await.iter().map(|run| id(run).to_owned()));
    let schedule = forge.schedule(json!({"agent": "scribe"})).await;
    runs.extend([forge.run_now(&schedule).await, forge.submit(plan_of("scribe")).await]);

    has(&forge.inbox_once(&["outage"]).await[0]["title"], "the model server default");
    has(&forge.run_once(&runs[0], |_| true).await["message"], "uses no attempt");
    forge.get("/health").await.expect(200);
    server.set_down(false);
    for run in &runs {
        forge.ends(run, "completed").await;
    }
    forge.inbox_once(&[]).await;
    assert_eq!(receiver.alerts(2).await, ["alert outage", "recovery outage"]);
}

#[tokio::test]
async fn a_rate_limit_uses_no_attempt_and_a_lasting_error_is_not_tried_again() {
    let (lab, forge) = lab("").await;
    let limited = |attempts| json!({"maxAttempts": attempts, "retryDelaySeconds": 0});
    let mut tries = 0;
    for (status, ending, attempts, calls, advice) in [
        (429, "completed", 1, 2, ""),
        (503, "completed", 1, 2, ""),
        (402, "failed agent_error", 3, 1, "Add credit"),
        (403, "failed agent_error", 3, 1, "key"),
        (404, "failed agent_error", 3, 1, "model's name"),
    ] {
        lab.model.script([refusal(status, "No.")]);
        let error = format!("An error occurred while processing the request: {status} No.");
        lab.world.librechat.script_next(vec![Step::ErrorPart(error)]);
        for agent in ["scribe", AGENT] {
            let run = forge.run(json!({"agent": agent, "limits": limited(attempts)})).await;
            has(&forge.ends(&run, ending).await["message"], advice);
        }
        tries += calls;
        let made = [lab.model.asked().len(), lab.world.librechat.stats().starts.len()];
        assert_eq!(made, [tries, tries], "{status}");
    }
}

#[tokio::test]
async fn a_step_waits_for_its_agent_until_its_fallback_takes_over() {
    let (stage, forge) = stage().await;
    let away = step("A", json!([{"refuse": {"status": 503, "headers": []}}]));
    let policy = json!({"max_retries": 0,  "fallback_agent_name": AGENT});
    let run = forge.submit(stage.plan([with(away, "execution_policy", policy)], "")).await;
    forge.ends(&run, "completed").await;
    assert!(stage.sent().len() > 1);
    assert_eq!(stage.world.librechat.stats().starts.len(), 1);
}

#[tokio::test]
async fn a_schedule_that_has_paused_itself_tries_again_and_resumes() {
    let (world, forge) = start().await;
    world.librechat.direct(|_, _| Some(vec![Step::ErrorPart("It broke.".to_owned())]));
    let fields = json!({"cron": "* * * * * *", "limits": {"maxAttempts": 1}});
    let path = format!("/api/schedules/{}", forge.schedule(fields).await);
    forge.once(&path, |it| it["enabled"] == false && it["trials"].as_u64() > Some(1)).await;
    forge.inbox_once(&["paused"]).await;
    world.librechat.direct(|_, _| None);
    forge.once(&path, |it| it["enabled"] == true && it["trialAt"].is_null()).await;
    forge.inbox_once(&[]).await;
}

#[tokio::test]
async fn with_no_librechat_a_run_of_a_renamed_agent_fails_at_once() {
    let lab = Lab::new("").await;
    let unset = ["LIBRECHAT_URL", "LIBRECHAT_EMAIL", "LIBRECHAT_PASSWORD"].map(|name| (name, ""));
    let forge = Lab::start(lab.command().envs(unset)).await;
    let schedule = forge.schedule(json!({"agent": "scribe"})).await;
    let agents = lab.workspace.folder.join(".forge/agents");
    fs::rename(agents.join("scribe.yaml"), agents.join("writer.yaml")).unwrap();
    forge.post("/api/workspace/refresh").await.expect(200);
    let run = forge.run_now(&schedule).await;
    has(&forge.ends(&run, "failed agent_error").await["message"], "the agent scribe");
    forge.once("/api/inbox", |inbox| inbox.to_string().contains("“Digest” failed")).await;
}

#[tokio::test]
async fn a_workspace_that_is_empty_for_a_moment_changes_nothing() {
    let (lab, forge) = lab("tools: list_items").await;
    lab.model.script([vec![Move::gate("back"), Move::call("list_items", json!({}))]]);
    let run = forge.ask("Go").await;
    lab.replying(1).await;
    let before = forge.get("/api/projects").await.json;

    let (folder, aside) = (&lab.workspace.folder, lab.world.folder.path().join("aside"));
    fs::rename(folder, &aside).unwrap();
    fs::create_dir_all(folder.join(".obsidian")).unwrap();
    has(forge.post("/api/workspace/refresh").await.text, "is empty");
    lab.model.open_gate("back");
    forge.ends(&run, "completed").await;
    fs::remove_dir(folder.join(".obsidian")).unwrap();
    fs::rename(&aside, folder).unwrap();
    forge.post("/api/workspace/refresh").await.expect(200);
    assert_eq!(forge.get("/api/projects").await.json, before);
    forge.inbox_once(&[]).await;
}

#[tokio::test]
async fn a_remote_that_refuses_every_fetch_raises_one_alert_and_its_runs_wait() {
    let (world, receiver) = (World::new(Default::default()).await, Receiver::start().await);
    let workspace = Workspace::remote(&world);
    let settings = [("FORGE_WORKSPACE", &workspace.source), ("FORGE_ALERT_URL", &receiver.url)];
    let forge = Lab::start(world.command().envs(settings)).await;
    let [remote, aside] = ["remote.git", "aside"].map(|name| world.folder.path().join(name));
    fs::rename(&remote, &aside).unwrap();
    world.librechat.script_next(vec![Step::gate("pushed"), Step::text("Written.")]);
    let fields = json!({"doneWhen": [{"file": "Note.md"}], "limits": {"maxAttempts": 1}});
    let run = forge.run(fields).await;

    has(&forge.inbox_once(&["outage"]).await[0]["title"], "the workspace");
    forge.get("/health").await.expect(200);
    fs::rename(&aside, &remote).unwrap();
    world.librechat.wait_until("it starts", |stats| stats.starts.len() == 1).await;
    workspace.write("Note.md", "Text.");
    workspace.push();
    world.librechat.open_gate("pushed");
    forge.ends(&run, "completed").await;
    assert_eq!(receiver.alerts(2).await, ["alert outage", "recovery outage"]);
}

#[tokio::test]
async fn a_blocking_agent_is_not_sent_its_task_again_after_a_restart_or_a_timeout() {
    let options = a2a::Options { version: a2a::Version::V03, streams: false, has_card: false };
    let (stage, forge) = stage_with(options, |_| vec![a2a::Move::Hang]).await;
    let plan = |seconds: u32| {
        let policy = json!({"max_retries": 2, "timeout_seconds": seconds});
        stage.plan([with(quick("A"), "execution_policy", policy)], "")
    };
    let run = forge.submit(plan(2)).await;
    has(&forge.ends(&run, "failed timeout").await["message"], "does not send the task again");
    assert_eq!(stage.sent().len(), 1);

    let run = forge.submit(plan(600)).await;
    eventually(async || (stage.sent().len() == 2).then_some(()).ok_or("not sent".to_owned())).await;
    forge.stop(Signal::SIGTERM).await;
    let forge = stage.forge().await;
    has(&forge.ends(&run, "failed blocked").await["message"], "Look at the agent");
    assert_eq!(stage.sent().len(), 2);
}

#[tokio::test]
async fn work_with_one_attempt_that_has_called_a_tool_is_not_repeated_after_an_outage() {
    let (world, forge) = start().await;
    let send = Step::tool("send_email", "{}", "sent", Step::Pause(Default::default()));
    let error = "[GoogleGenerativeAI Error]: Error fetching: [503 Service Unavailable] Busy.";
    world.librechat.script_next(vec![send, Step::ErrorPart(error.to_owned())]);
    let run = forge.run(json!({"limits": {"maxAttempts": 1}})).await;
    has(&forge.ends(&run, "failed unreachable").await["message"], "already called tools");
    assert_eq!(world.librechat.stats().starts.len(), 1);
}

#[tokio::test]
async fn a_typed_error_from_librechat_costs_one_attempt_and_is_put_in_words() {
    let (world, forge) = start().await;
    let upstream = |status| {
        let typed = json!({"type": "upstream_model_error", "status": status, "message": "No."});
        format!("The model provider could not complete this request.\n{typed}")
    };
    let cases = [
        (json!({"type": "model_not_found", "info": "gpt-1"}).to_string(), "model not found: gpt-1"),
        (upstream(402), "Add credit"),
        (upstream(403), "provider's key"),
        (
            r#"An error occurred: 402 {"error":{"message":"No credit."}}"#.to_owned(),
            "402 No credit",
        ),
    ];
    for (error, words) in cases {
        world.librechat.script_next(vec![harness::librechat::Step::ErrorPart(error)]);
        let ended = forge.ends(&forge.run(json!({})).await, "failed agent_error").await;
        let message = ended["message"].as_str().unwrap();
        assert!(message.contains(words) && !message.contains('{'), "{message}");
        assert_eq!(jobs(&ended, "status").len(), 1);
    }
}

#[tokio::test]
async fn an_outage_is_over_once_a_new_try_has_written_something_and_lasted_a_while() {
    let (world, forge) = start().await;
    world.hold_next_at("never");
    forge.says(&forge.run(json!({})).await, "Before. ").await;
    let job_began = async |ago: &str| {
        world.sql(&format!(r#"UPDATE "AgentJob" SET "startedAt" = now() - interval '{ago}'"#)).await
    };
    job_began("-1 hour").await;
    let outage =
        json!({"service": "a provider", "message": "Away.", "since": "2026-01-01T00:00:00Z"});
    world.sql(&format!(r#"UPDATE "Run" SET "outage" = '{outage}'"#)).await;
    forge.inbox_once(&["outage"]).await;
    job_began("21 seconds").await;
    forge.inbox_once(&[]).await;
}
