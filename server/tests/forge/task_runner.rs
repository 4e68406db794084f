//! The Task Runner.

use crate::support::*;
use harness::librechat::{AGENT, Start, Step, UNLISTED_AGENT};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

/// Changes the todo that the prompt names.
fn update(start: &Start, mut fields: Value) -> Step {
    let at = start.text.find("tdo_").unwrap();
    fields["id"] = json!(start.text[at..at + 28]);
    Step::mcp("forge-todo", "update_item", fields)
}

fn completes(start: &Start) -> Vec<Step> {
    vec![update(start, json!({"state": "completed"})), Step::text("Done.")]
}

#[tokio::test]
async fn ready_todos_go_to_their_agents_and_a_slow_one_holds_up_no_other() {
    let world = World::new(Default::default()).await;
    let workspace = Workspace::folder(&world);
    workspace.write(
        "Ops/Skills/reorder-supplies/SKILL.md",
        "---\ndescription: Orders flour and boxes.\n---",
    );
    let forge = workspace.forge(&world).await;
    world.connect_mcp(&forge.full_agent().await).await;
    world.librechat.direct(|start, _| {
        Some(if start.text.contains("Slow") { vec![Step::gate("never")] } else { completes(start) })
    });
    forge.change_settings(json!({"listAgents": {"Shop": UNLISTED_AGENT}})).await;
    let slow = forge.todo(json!({"title": "Slow boxes", "agent": AGENT})).await;
    let first = forge
        .todo(json!({"title": "Reordering the supplies", "list": "Shop", "note": "Ask twice."}))
        .await;
    let second = forge.todo(json!({"title": "Unpack", "agent": AGENT, "dependsOn": [first]})).await;
    let mine = forge.todo(json!({"title": "Mine"})).await;

    let intended = forge.items("/api/runners/tasks/dry-run").await;
    assert_eq!(
        Value::from_iter(intended.iter().map(|it| json!([it["todoId"], it["agent"]]))),
        json!([[slow, AGENT], [first, UNLISTED_AGENT]])
    );
    let prompts = [0, 1].map(|index| intended[index]["prompt"].as_str().unwrap());
    assert!(
        prompts[1].contains("Ops/Skills/reorder-supplies/SKILL.md")
            && prompts[1].contains("> Ask twice.")
            && !prompts[0].contains("skill")
    );
    assert_eq!(forge.items("/api/runs").await.len(), 0);

    forge
        .schedule(json!({"runner": "tasks", "agent": null, "prompt": null, "cron": "* * * * * *"}))
        .await;
    let done = forge.todo_in(&second, "completed").await;
    forge.ends(done["runId"].as_str().unwrap(), "completed").await;
    assert_eq!(forge.todo_in(&slow, "started").await["why"], "Its run is running.");
    assert_eq!(forge.todo_in(&mine, "empty").await["why"], json!(null));

    let idle = forge
        .once("/api/runs?status=skipped", |page| page["items"][1]["reason"] == "no_work")
        .await;
    assert!(forge.items("/api/runs").await.iter().all(|run| run["reason"] != "no_work"));
    assert_eq!(world.librechat.stats().starts.len(), 3);
    world
        .sql(
            r#"UPDATE "Run" SET "completedAt" = now() - interval '25 h'
                WHERE "reason" = 'no_work' RETURNING "id""#,
        )
        .await;
    // A change to the settings has the housekeeping done at once.
    forge.change_settings(json!({"retentionDays": 30})).await;
    let pruned = format!("/api/runs/{}", id(&idle["items"][1]));
    eventually(async || {
        Some(forge.get(&pruned).await)
            .filter(|it| it.status != 404)
            .map_or(Ok(()), |it| Err(it.text))
    })
    .await;
}

#[tokio::test]
async fn a_todo_whose_attempts_are_spent_is_blocked_until_someone_changes_it() {
    let (world, forge) = start().await;
    world.connect_mcp(&forge.full_agent().await).await;
    forge.change_settings(json!({"limits": {"maxAttempts": 2, "retryDelaySeconds": 0}})).await;
    world.librechat.direct(|start, _| {
        Some(if start.text.contains("Use rye") {
            completes(start)
        } else {
            vec![Step::text("All done!")]
        })
    });
    let todo = forge.todo(json!({"title": "Bake", "agent": AGENT})).await;
    let run = forge.ends(id(&forge.tick("tasks").await[0]), "failed not_done").await;
    assert_eq!(
        (&forge.todo_in(&todo, "blocked").await["reason"], jobs(&run, "status").len()),
        (&run["message"], 2)
    );
    assert_eq!(forge.inbox_once(&["failure"]).await[0]["title"], "The todo “Bake” is blocked");
    assert_eq!(forge.tick("tasks").await.len(), 0);

    forge.change_todo(&todo, json!({"description": "Use rye"})).await.expect(200);
    forge.inbox_once(&[]).await;
    forge.ends(id(&forge.tick("tasks").await[0]), "completed").await;
    assert!(
        forge.post(&format!("/api/runs/{}/retry", id(&run))).await.expect(409)["detail"]
            .to_string()
            .contains("is completed")
    );
}

#[tokio::test]
async fn the_operators_hand_wins_over_the_runner() {
    let (world, forge) = start().await;
    world.librechat.direct(|_, _| Some(vec![Step::gate("never")]));
    let (todo, stranger) =
        (forge.todo(json!({"title": "Bake", "agent": AGENT})).await, forge.full_agent().await);
    let first = forge.tick("tasks").await.remove(0);
    let agent = stranger.of(id(&first)).await;
    let answer = forge.change_todo(&todo, json!({"note": "No hurry", "list": "Later"})).await;
    assert_eq!(answer.expect(200)["state"], "started");
    assert_eq!(
        forge.change_todo(&todo, json!({"title": "Bake rye"})).await.expect(200)["state"],
        "empty"
    );
    agent.is_refused("update_item", json!({"id": todo, "state": "completed"}), "aborted").await;
    forge.ends(id(&first), "aborted edited").await;

    let second = forge.tick("tasks").await.remove(0);
    assert_eq!(second["name"], "Bake rye");
    forge.abort(id(&second)).await;
    forge.todo_in(&todo, "blocked").await;
    assert_eq!(forge.tick("tasks").await.len(), 0);

    let third = forge.post(&format!("/api/runs/{}/retry", id(&second))).await.expect(201);
    forge.post(&format!("/api/runs/{}/retry", id(&second))).await.expect(409);
    forge.change_todo(&todo, json!({"state": "completed"})).await.expect(200);
    forge.ends(id(&third), "aborted edited").await;
    assert_eq!(
        (
            forge.todo_in(&todo, "completed").await["updatedBy"].take(),
            world.librechat.stats().active.len()
        ),
        (json!("Operator"), 0)
    );
}

#[tokio::test]
async fn what_an_agent_says_in_its_todo_is_not_asked_for_again() {
    let (world, forge) = start().await;
    world.connect_mcp(&forge.full_agent().await).await;
    world.librechat.direct(|start, _| {
        let fields = if start.text.contains("Buy") {
            json!({"state": "blocked", "reason": "The card has expired"})
        } else {
            json!({"state": "completed"})
        };
        Some(vec![update(start, fields), Step::ErrorPart("500".to_owned())])
    });
    for title in ["Buy", "Deploy"] {
        forge.todo(json!({"title": title, "agent": AGENT})).await;
    }
    let runs = forge.tick("tasks").await;
    assert!(
        forge.ends(id(&runs[0]), "failed blocked").await["message"]
            .to_string()
            .contains("The card has expired")
    );
    assert!(
        forge.ends(id(&runs[1]), "completed").await["message"]
            .to_string()
            .contains("reported an error")
    );
    assert_eq!(world.librechat.stats().starts.len(), 2);
}

#[tokio::test]
async fn a_routing_agent_hands_a_todo_on_and_a_crash_loses_nothing() {
    let (world, forge) = start().await;
    world.connect_mcp(&forge.full_agent().await).await;
    forge.change_settings(json!({"routingAgent": UNLISTED_AGENT})).await;
    forge.once("/api/agents", |page| page["items"][0].is_object()).await;
    world.librechat.direct(|start, name| {
        Some(match name {
            "Worker" => [vec![Step::gate("restarted")], completes(start)].concat(),
            _ => vec![update(start, json!({"agent": AGENT})), Step::text("Routed.")],
        })
    });
    let todo = forge.todo(json!({"title": "Bake"})).await;
    let routing = forge.ends(id(&forge.tick("tasks").await[0]), "completed").await;
    assert!(routing["prompt"].to_string().contains("- agent_worker: Worker"));
    assert_eq!(forge.todo_in(&todo, "empty").await["agent"], AGENT);

    let run = forge.tick("tasks").await.remove(0);
    world.librechat.wait_until("it is at work", |stats| stats.starts.len() == 2).await;
    forge.stop(Signal::SIGKILL).await;
    let forge = world.forge().await;
    world.connect_mcp(&forge.agent(&["todo"]).await).await;
    assert_eq!(forge.tick("tasks").await.len(), 0);
    world.librechat.open_gate("restarted");
    forge.ends(id(&run), "completed").await;
    assert_eq!(world.librechat.stats().starts.len(), 2);
}

#[tokio::test]
async fn a_runners_schedule_lends_its_lock_and_budget_to_what_it_starts() {
    let (world, forge) = start().await;
    world.connect_mcp(&forge.full_agent().await).await;
    world.librechat.direct(|start, _| Some([vec![Step::gate("go")], completes(start)].concat()));
    for title in ["One", "Two", "Three"] {
        forge.todo(json!({"title": title, "agent": AGENT})).await;
    }
    let fields = json!({
        "runner": "tasks", "agent": null, "prompt": null, "lock": "checkout",
        "budget": {"maxRunsPerDay": 2},
    });
    let schedule = forge.schedule(fields).await;
    let tick = forge.run_now(&schedule).await;
    forge.ends(&tick, "completed").await;
    world.librechat.wait_until("one is at work", |stats| stats.starts.len() == 1).await;
    let queued = forge.items("/api/runs?status=queued").await;
    assert!(
        forge.run_once(id(&queued[1]), |_| true).await["message"]
            .to_string()
            .contains("lock checkout")
    );
    world.librechat.open_gate("go");
    forge.inbox_once(&["budget"]).await;
    forge.once("/api/todos?state=empty", |page| page["items"][0].is_object()).await;
    forge.ends(&forge.run_now(&schedule).await, "failed limit").await;
    let stats = world.librechat.stats();
    assert_eq!((stats.starts.len(), stats.peak_active), (2, 1));
}

#[tokio::test]
async fn a_run_that_leaves_some_of_its_todos_open_names_them() {
    let (_world, forge) = start().await;
    let mut checks = Vec::new();
    for (title, state) in [("Mix", "completed"), ("Prove", "empty"), ("Bake", "empty")] {
        checks.push(json!({"todo": forge.todo(json!({"title": title, "state": state})).await}));
    }
    let run = forge.run(json!({"doneWhen": checks, "limits": {"maxAttempts": 1}})).await;
    let message = forge.ends(&run, "failed not_done").await["message"].to_string();
    assert_eq!(["Mix", "Prove", "Bake"].map(|title| message.contains(title)), [false, true, true]);
}

#[tokio::test]
async fn no_agent_undoes_the_operators_block_or_gets_a_held_todo_run_twice() {
    let (world, forge) = start().await;
    world.librechat.direct(|_, _| Some(vec![Step::gate("never")]));
    let stranger = forge.full_agent().await;
    let holder = stranger.of(&forge.run(json!({})).await).await;
    let todo = forge.todo(json!({"title": "Bake", "agent": AGENT})).await;
    holder.call("update_item", json!({"id": todo, "state": "started"})).await;
    stranger.is_refused("update_item", json!({"id": todo, "state": "empty"}), "holds this").await;
    assert_eq!(forge.tick("tasks").await.len(), 0);

    forge.change_todo(&todo, json!({"state": "blocked", "reason": "Not yet"})).await.expect(200);
    for state in ["empty", "started", "completed"] {
        let change = json!({"id": todo, "state": state});
        holder.is_refused("update_item", change, "only the operator").await;
    }
    holder.call("update_item", json!({"id": todo, "note": "Understood."})).await;
    assert_eq!(forge.todo_in(&todo, "blocked").await["reason"], "Not yet");
}

#[tokio::test]
async fn a_chain_of_todos_that_agents_make_ends_with_the_operator() {
    let (world, forge) = start().await;
    world.connect_mcp(&forge.full_agent().await).await;
    let next = json!({"title": "Again", "agent": AGENT});
    forge.todo(next.clone()).await;
    world.librechat.direct(move |start, _| {
        Some(
            [vec![Step::mcp("forge-todo", "create_item", next.clone())], completes(start)].concat(),
        )
    });
    for _ in 0..4 {
        forge.ends(id(&forge.tick("tasks").await[0]), "completed").await;
    }
    let left = forge.items("/api/todos?state=blocked").await;
    assert!(left[0]["reason"].to_string().contains("3 todos in a row"));
    assert_eq!(forge.tick("tasks").await.len(), 0);
}
