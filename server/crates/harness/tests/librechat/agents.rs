//! Writing and sharing agents, beyond what the recordings show.

use harness::librechat::{AGENT, FRIEND, Fault, MODEL, Options, PROVIDER};
use reqwest::Method;
use serde_json::{Value, json};

use crate::client::{Client, connect};
use crate::controls::FIRST;

fn poet(tools: &[&str]) -> Value {
    json!({"name": "Poet", "provider": PROVIDER, "model": MODEL, "tools": tools})
}

async fn create(client: &Client, fields: Value) -> Value {
    client.send_json(Method::POST, "/api/agents", fields).await
}

#[tokio::test]
async fn a_created_agent_runs_until_a_person_deletes_it() {
    let (librechat, client) = connect(Options::default()).await;
    let agent = create(&client, poet(&[])).await;
    let id = agent["id"].as_str().unwrap();
    assert_eq!(client.get_json("/api/agents").await["first_id"], id);

    let edges = json!([{"from": id, "to": AGENT, "edgeType": "handoff"}]);
    librechat.edit_agent(id, json!({"name": "Bard", "edges": edges}));
    assert_eq!(librechat.agent_named("Poet"), None);
    assert_eq!(librechat.agent_named("Bard").unwrap()["edges"], edges);
    client.start(id, FIRST, "hello").await.unwrap();
    assert_eq!(client.last_message(FIRST).await["sender"], "Bard");

    librechat.delete_agent(id);
    assert_eq!(client.start(id, FIRST, "hello").await.unwrap().status(), 404);
    assert_eq!(librechat.stats().agent_writes, 1);
}

#[tokio::test]
async fn an_update_checks_fewer_tools_than_a_creation() {
    let (librechat, client) = connect(Options::default()).await;
    librechat.offer_tools("files", &["read"]);
    let built_in = client.get_json("/api/agents/tools").await;
    assert!(built_in.as_array().unwrap().iter().any(|tool| tool["pluginKey"] == "calculator"));
    let tools = ["calculator", "web_search", "raed_mcp_files", "nonsense", "read_mcp_nowhere"];

    let agent = create(&client, poet(&tools)).await;
    assert_eq!(agent["tools"], json!(tools[..3]));

    let path = format!("/api/agents/{}", agent["id"].as_str().unwrap());
    for _ in 0..2 {
        let agent = client.send_json(Method::PATCH, &path, poet(&tools)).await;
        assert_eq!((&agent["tools"], &agent["version"]), (&json!(tools[..4]), &json!(2)));
    }
}

#[tokio::test]
async fn an_agent_whose_reply_is_lost_exists() {
    let (librechat, client) = connect(Options::default()).await;
    librechat.fault_next(Fault::LoseAgentReply);
    assert_eq!(client.start(AGENT, FIRST, "hello").await.unwrap().status(), 200);

    assert!(client.post("/api/agents", poet(&[])).await.is_err());

    assert!(librechat.agent_named("Poet").is_some());
    assert_eq!(client.post("/api/agents", poet(&[])).await.unwrap().status(), 201);
}

#[tokio::test]
async fn an_agent_is_shared_with_a_user_found_by_address() {
    let (librechat, client) = connect(Options::default()).await;
    let agent = create(&client, poet(&[])).await;
    let path = format!("/api/permissions/agent/{}", agent["_id"].as_str().unwrap());
    let search = "/api/permissions/search-principals?types=user&q=";
    assert_eq!(client.get_json(&format!("{search}nobody@example.com")).await["count"], 0);
    let found = client.get_json(&format!("{search}{FRIEND}")).await;
    let friend =
        json!({"type": "user", "id": found["results"][0]["id"], "accessRoleId": "agent_viewer"});

    client.send_json(Method::PUT, &path, json!({"updated": [friend], "removed": []})).await;
    assert_eq!(librechat.agent_named("Poet").unwrap()["sharedWith"], json!([FRIEND]));
    let principals = client.get_json(&path).await["principals"].take();
    assert_eq!(principals[0]["accessRoleId"], "agent_owner");
    assert_eq!(principals[1]["email"], FRIEND);

    client.send_json(Method::PUT, &path, json!({"updated": [], "removed": [friend]})).await;
    assert_eq!(librechat.agent_named("Poet").unwrap()["sharedWith"], json!([]));
    assert_eq!(librechat.stats().agent_writes, 3);
}
