//! Plans from the command line, and from agents.

use crate::support::{plans::*, *};
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tokio::process::Command;

fn plan_command(stage: &Stage, arguments: &[&str], plan: &Value) -> Command {
    let file = stage.world.folder.path().join("plan.json");
    std::fs::write(&file, format!("\u{feff}{plan:#}").replace('\n', "\r\n")).unwrap();
    let mut command = stage.command();
    command.arg("plan").args(arguments).arg(file);
    command
}

#[tokio::test]
async fn the_command_line_shows_progress_and_exits_with_the_outcome() {
    let stage = Stage::new(Default::default(), as_told).await;
    let run = async |arguments: &[&str], plan: &Value| {
        Program::run(&mut plan_command(&stage, arguments, plan)).await
    };
    let (good, cyclic) =
        (stage.plan([quick("A"), quick("B")], "A>B"), stage.plan([quick("A")], "A>A"));
    run(&["validate", "--offline"], &good).await.expect(0, "The plan is valid.");
    let forge = stage.forge().await;
    for command in ["validate", "run"] {
        let refused = run(&[command], &cyclic).await.expect(6, "not valid");
        assert!(
            refused.out.starts_with("error: CYCLE_DETECTED at step_graph.edges"),
            "{refused:?}"
        );
    }
    assert!(forge.items("/api/runs").await.is_empty());

    assert_eq!(run(&["run"], &good).await.expect(0, "2 of 2 steps completed.").out, "B\n");
    assert_eq!(
        run(&["run", "--json"], &good).await.json()["steps"][1]["outputs"],
        json!({"text": "B"})
    );
    run(&["run"], &stage.plan([failing("A", json!({}))], ""))
        .await
        .expect(1, "A (remote): failed. The agent reported an error");
    let slow = Program::start(&mut plan_command(&stage, &["run"], &stage.plan([gated("A")], "")));
    slow.prints("A (remote): running.").await;
    slow.signal(Signal::SIGINT);
    slow.end().await.expect(130, "aborted (operator)");
}

#[tokio::test]
async fn an_agent_steers_only_its_own_plan_and_within_its_limits() {
    let (stage, forge) = stage().await;
    stage.world.hold_next_at("parent");
    let (stranger, parent) = (forge.full_agent().await, forge.run(json!({})).await);
    let (agent, plan) = (stranger.of(&parent).await, stage.plan([gated("A")], ""));
    let cyclic = stage.plan([quick("A")], "A>A").to_string();
    assert_eq!(
        agent.call("validate_plan", json!({"plan": cyclic})).await["errors"][0]["code"],
        "CYCLE_DETECTED"
    );
    agent.is_refused("run_plan", json!({"task": cyclic}), "CYCLE_DETECTED").await;
    stranger.is_refused("run_plan", json!({"task": plan}), "X-Conversation-Id").await;
    forge.change_settings(json!({"maxChildren": 2})).await;
    agent
        .is_refused(
            "run_plan",
            json!({"task": stage.plan(["A", "B", "C"].map(quick), "")}),
            "at most 2 steps",
        )
        .await;

    let started = agent.call("run_plan", json!({"task": plan})).await;
    let own = json!({"id": started["id"]});
    assert_eq!(agent.call("run_plan", json!({"task": plan})).await["id"], own["id"]);
    forge.at_gate(id(&own), 0).await;
    assert_eq!(agent.call("pause_plan", own.clone()).await["paused"], true);
    agent
        .call("amend_plan", with(own.clone(), "plan", stage.plan([quick("A"), quick("B")], "A>B")))
        .await;
    assert_eq!(agent.call("resume_plan", own.clone()).await["paused"], false);
    forge.post(&format!("/api/plans/{}/pause", id(&own))).await.expect(200);
    agent.is_refused("resume_plan", own.clone(), "only the operator").await;
    forge.post(&format!("/api/plans/{}/resume", id(&own))).await.expect(200);
    stage.agent.open_gate("A");
    let ended = agent.call("get_plan", with(own, "wait_seconds", 50)).await;
    assert_eq!(
        (&ended["progress"], &ended["output"]),
        (&json!("2 of 2 steps completed"), &json!("B"))
    );

    let others = forge.submit(stage.plan([gated("Z")], "")).await;
    agent.is_refused("pause_plan", json!({"id": others}), "among those that you started").await;
}
