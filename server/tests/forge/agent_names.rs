//! The names by which an agent is called, and what is checked of an agent before it runs.

use crate::support::{models::*, *};
use harness::librechat::{AGENT, Agent, Options, Step};
use reqwest::Method;
use serde_json::json;

fn with_agents(more: impl IntoIterator<Item = Agent>) -> Options {
    let mut options = Options::default();
    options.agents.extend(more);
    options
}

#[tokio::test]
async fn a_librechat_name_works_wherever_an_agent_is_named() {
    const NAME: &str = "Ann's Researcher (v2)";
    let world = World::new(with_agents([Agent::new("agent_ann", NAME)])).await;
    let workspace = Workspace::folder(&world);
    workspace.write(
        ".forge/forge.yaml",
        &json!({"phases": [{"name": "Requirements"}, {"name": "Spec", "agent": NAME}]}).to_string(),
    );
    let forge = workspace.forge(&world).await;
    let ran = async |run: &str| {
        let run = forge.run_once(run, |run| !run["completedAt"].is_null()).await;
        assert_eq!(
            (&run["agent"], jobs(&run, "status").is_empty()),
            (&json!("agent_ann"), false),
            "{run}"
        );
    };
    ran(&forge.run(json!({"agent": NAME.to_lowercase()})).await).await;
    ran(&forge.run_now(&forge.schedule(json!({"agent": NAME})).await).await).await;

    let step =
        json!({"id": "a", "assigned_agent_name": NAME, "inputs": {"request_fragment": "Go."}});
    let plan = json!({"plan_id": "p", "summary": "One step.", "required_agents": [{"name": NAME}],
        "step_graph": {"nodes": [step], "edges": []}});
    let plan = forge.submit(plan).await;
    forge.ends(&plan, "completed").await;
    let reviewed =
        forge.run(json!({"doneWhen": [{"reviewer": NAME}], "limits": {"maxAttempts": 1}})).await;
    for parent in [plan, reviewed] {
        let children = forge
            .once(&format!("/api/runs?parentId={parent}"), |it| it["items"][0].is_object())
            .await;
        ran(id(&children["items"][0])).await;
    }
    forge.opt_in().await;
    assert_eq!(forge.tick("projects").await[0]["agent"], "agent_ann");
}

#[tokio::test]
async fn a_name_that_means_no_agent_or_several_is_refused_when_it_is_saved() {
    let (_world, forge) =
        start_with(with_agents(["agent_a", "agent_b"].map(|id| Agent::new(id, "Twin")))).await;
    for (name, words) in
        [("Wroker", "No agent is called Wroker"), ("twin", "one of: agent_a, agent_b")]
    {
        let schedule = json!({"name": "S", "cron": "0 0 * * *", "timezone": "UTC",
            "agent": name, "prompt": "Go."});
        has(forge.send(Method::POST, "/api/schedules", schedule).await.expect(422), words);
        has(
            forge
                .send(Method::POST, "/api/todos", json!({"title": "T", "agent": name}))
                .await
                .expect(422),
            words,
        );
    }
    let own_review = json!({"agent": AGENT, "prompt": "Go.", "doneWhen": [{"reviewer": "Worker"}]});
    has(forge.send(Method::POST, "/api/runs", own_review).await.expect(422), "its own work");
}

#[tokio::test]
async fn a_missing_tool_is_named_before_the_first_attempt() {
    let bare = Agent { tools: Vec::new(), ..Agent::new("agent_bare", "Bare") };
    let lab = Lab::with(with_agents([bare]), "tools: [get_item]").await;
    let forge = lab.forge().await;
    for agent in ["agent_bare", "scribe"] {
        forge.todo(json!({"title": agent, "agent": agent})).await;
    }
    for run in forge.tick("tasks").await {
        let ended = forge.ends(id(&run), "failed agent_error").await;
        has(&ended["message"], "lacks the tool update_item");
    }
    assert_eq!([lab.world.librechat.stats().starts.len(), lab.model.asked().len()], [0, 0]);

    let work = json!({"agent": "agent_bare", "doneWhen": [{"file": "Report.md"}],
        "limits": {"maxAttempts": 1}});
    let run = forge.run(work).await;
    forge.ends(&run, "failed not_done").await;
    has(&forge.events(&run).await[0], "no tool that writes files");
}

#[tokio::test]
async fn a_librechat_agent_leads_a_team_through_mcp() {
    let lab = Lab::new("").await;
    let team = "{timeouts: {baker: 70}, agents: [{agent: Worker, role: team_lead},
        {name: ann, type: baker, description: Bakes.}]}";
    lab.workspace.write(".forge/teams/crew.yaml", team);
    let forge = lab.forge().await;
    forge.once("/api/teams", |teams| teams["items"][0]["problems"] == json!([])).await;
    lab.world.librechat.script_next(vec![Step::gate("lead"), Step::text("All baked.")]);
    let (thread, run) = &forge.begin("@crew Bake.").await;
    let lead = forge.full_agent().await.of(run).await;
    lab.world.librechat.wait_until("it has begun", |stats| stats.starts.len() == 1).await;
    has(&lab.world.librechat.stats().starts[0].text, "- ann: Bakes.");

    let child = lead.call("start_run", json!({"agent": "baker", "prompt": "Rye."})).await;
    let ended = forge.ends(id(&child), "completed").await;
    assert_eq!((&ended["agent"], &ended["limits"]["timeoutSeconds"]), (&json!("ann"), &json!(70)));
    has(lab.asked_of("ann")[0].said_by("system")[0], "a specialist in the team crew");
    lab.world.librechat.open_gate("lead");
    forge.ends(run, "completed").await;
    assert_eq!(forge.delegations(thread).await, "ann completed");
}

#[tokio::test]
async fn a_filter_takes_any_of_an_agent_s_names() {
    let (_world, forge) = start_with(with_agents([Agent::new("agent_ann", "Ann")])).await;
    for agent in ["ann", "agent_ann", AGENT] {
        forge.run(json!({"agent": agent})).await;
        forge.todo(json!({"title": "Bake", "agent": agent})).await;
    }
    for list in ["runs", "todos"] {
        for (name, count) in [("agent_ann", 2), ("Ann", 2), ("ANN", 2), (AGENT, 1), ("Bob", 0)] {
            let found = forge.get(&format!("/api/{list}?agent={name}")).await.expect(200);
            assert_eq!(found["items"].as_array().unwrap().len(), count, "{list} of {name}");
        }
    }
}
