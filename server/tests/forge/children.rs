//! Runs that agents start.

use crate::support::*;
use harness::librechat::{AGENT, Step, UNLISTED_AGENT};
use serde_json::{Value, json};

fn task(prompt: &str) -> Value {
    json!({"agent": AGENT, "prompt": prompt})
}

/// A supervisor starts a child and then never lets go, unless it is told how that child ended.
async fn supervise(world: &World, forge: &Forge, fields: &[Value]) {
    world.connect_mcp(&forge.full_agent().await).await;
    world.librechat.direct(|start, _| {
        let name = start.text.lines().next()?;
        Some(match name.starts_with("Supervise") && !start.text.contains("> Result.") {
            true => vec![
                Step::gate("all live"),
                Step::mcp("forge-runs", "start_run", task(&format!("Help {name}"))),
                Step::gate("never"),
            ],
            false => vec![Step::text("Result.")],
        })
    });
    let mut parents = Vec::new();
    for fields in fields {
        parents.push(forge.run(fields.clone()).await);
    }
    world.librechat.wait_until("all are live", |stats| stats.active.len() == fields.len()).await;
    world.librechat.open_gate("all live");
    for parent in &parents {
        let children = forge
            .once(&format!("/api/runs?parentId={parent}"), |page| {
                page["items"][0]["status"] == "completed"
            })
            .await;
        assert_eq!(children["items"].as_array().unwrap().len(), 1);
    }
    let resumed = forge
        .once("/api/runs?status=completed", |page| {
            page["items"].as_array().unwrap().iter().any(|run| run["parentId"].is_null())
        })
        .await;
    let resumed =
        resumed["items"].as_array().unwrap().iter().find(|run| run["parentId"].is_null()).unwrap();
    assert!(
        jobs(resumed, "taskPrompt")[1].contains("It has ended: completed")
            && resumed["jobs"][1]["retryCount"] == 0
    );
    assert_eq!(world.librechat.stats().violations, 0);
}

#[tokio::test]
async fn two_parents_do_not_hold_both_slots() {
    let (world, forge) = start().await;
    let parents = ["Supervise A", "Supervise B"]
        .map(|prompt| json!({"prompt": prompt, "limits": {"maxAttempts": 1}}));
    supervise(&world, &forge, &parents).await;
    assert_eq!(world.librechat.stats().peak_active, 2);
}

#[tokio::test]
async fn a_parent_makes_room_under_its_agents_own_limit() {
    let (world, forge) = start().await;
    forge.change_settings(json!({"maxConcurrentPerAgent": 1})).await;
    supervise(&world, &forge, &[json!({"prompt": "Supervise"})]).await;
}

#[tokio::test]
async fn a_parent_that_waits_for_its_child_keeps_its_lock_from_strangers() {
    let (world, forge) = start().await;
    forge.change_settings(json!({"maxConcurrentPerAgent": 1})).await;
    world.librechat.direct(|start, _| {
        let gate = ["Top", "Child"]
            .into_iter()
            .find(|gate| start.task() == *gate && !start.text.contains("already started"));
        Some(gate.map(Step::gate).into_iter().chain([Step::text("Result.")]).collect())
    });
    let top = forge.run(json!({"prompt": "Top", "lock": "oven"})).await;
    forge.full_agent().await.of(&top).await.call("start_run", task("Child")).await;
    let other = json!({"agent": UNLISTED_AGENT, "prompt": "Other", "lock": "oven"});
    let other = forge.run(other).await;
    world.librechat.wait_until("the child is at work", |stats| stats.starts.len() > 1).await;
    world.librechat.open_gate("Child");
    forge.ends(&other, "completed").await;
    let starts = world.librechat.stats().starts;
    assert_eq!(starts.iter().position(|start| start.task() == "Other"), Some(3));
}

#[tokio::test]
async fn depth_and_fan_out_are_capped_and_an_abort_reaches_all_children() {
    let (world, forge) = start().await;
    forge.change_settings(json!({"maxChildDepth": 1, "maxChildren": 2})).await;
    world.librechat.direct(|start, _| Some(vec![Step::gate(start.task()), Step::text("Result.")]));
    let (top, stranger) = (forge.run(json!({"prompt": "Top"})).await, forge.full_agent().await);
    let parent = stranger.of(&top).await;
    let first = parent.call("start_run", task("First")).await;
    assert_eq!(parent.call("start_run", task("First")).await["id"], first["id"]);
    let second = parent.call("start_run", task("Second")).await;
    parent.is_refused("start_run", task("Third"), "at most 2 runs").await;

    let child = stranger.of(id(&first)).await;
    child.is_refused("start_run", task("Deeper"), "only 1 deep").await;
    child.is_refused("abort_run", json!({"id": top}), "that you started").await;
    child.is_refused("get_run", json!({"id": second["id"]}), "that you started").await;
    let waiting = parent.call("get_run", json!({"id": first["id"], "wait_seconds": 50}));
    let (ended, ()) = tokio::join!(waiting, async { world.librechat.open_gate("First") });
    assert_eq!(ended["status"], "failed");
    models::has(
        &ended["output"],
        r"Result.\n\nForge got no result from:\n- agent_worker, for “Deeper”",
    );
    assert_eq!(parent.call("list_runs", json!({})).await["items"][1]["id"], first["id"]);
    assert_eq!(
        world
            .sql(
                r#"SELECT DISTINCT p."runId" FROM "AgentJob" j
                JOIN "AgentJob" p ON p."id" = j."parentJobId""#
            )
            .await,
        [top.as_str()]
    );

    forge.abort(&top).await;
    parent.is_refused("start_run", task("Late"), "aborted").await;
    forge.ends(id(&second), "aborted parent").await;
}

#[tokio::test]
async fn a_child_gets_the_smaller_of_its_own_cost_limit_and_its_parents() {
    let world = World::new(Default::default()).await;
    let workspace = Workspace::folder(&world);
    workspace.write(".forge/agents/cheap.yaml", "limits: {maxCostUsd: 0.5}");
    workspace.write(".forge/agents/dear.yaml", "limits: {maxCostUsd: 50}");
    let forge = workspace.forge(&world).await;
    world.librechat.direct(|_, _| Some(vec![Step::gate("never")]));
    let top = forge.run(json!({"limits": {"maxCostUsd": 5}})).await;
    let parent = forge.full_agent().await.of(&top).await;
    for (agent, limit) in [("cheap", 0.5), ("dear", 5.0)] {
        let child = parent.call("start_run", json!({"agent": agent, "prompt": "Help"})).await;
        assert_eq!(forge.run_once(id(&child), |_| true).await["limits"]["maxCostUsd"], limit);
    }
}

#[tokio::test]
async fn a_nul_in_a_refused_delegation_does_not_cost_the_run_its_ending() {
    use harness::model::Move;
    let (lab, forge) = models::lab("tools: start_run").await;
    let call = Move::call("start_run", json!({"agent": "a\0b", "prompt": "Bake\0"}));
    lab.model.script([vec![call], vec![Move::say("DONE")]]);
    forge.ends(&forge.ask("Go").await, "failed not_done").await;
}
