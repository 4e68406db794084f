//! Writing and sharing agents, beyond what the recordings show.

use harness::librechat::{AGENT, FRIEND, Fault, MODEL, Options, PRIVATE_AGENT, PROVIDER, Version};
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
async fn only_v088_stores_a_new_order_of_tools() {
    let (old, new) = (["calculator", "web_search"], ["web_search", "calculator"]);
    for (version, expected) in [(Version::V085, old), (Version::V088, new)] {
        let (librechat, _client) = connect(Options { version, ..Options::default() }).await;
        librechat.edit_agent(AGENT, json!({"tools": old}));
        librechat.edit_agent(AGENT, json!({"tools": new}));
        let agent = librechat.agent_named("Worker").unwrap();
        assert_eq!((&agent["tools"], &agent["version"]), (&json!(expected), &json!(2)));
    }
}

#[tokio::test]
async fn edges_are_checked_and_go_with_their_target() {
    for version in [Version::V085, Version::V088] {
        let is_v085 = version == Version::V085;
        let (librechat, client) = connect(Options { version, ..Options::default() }).await;
        let handing_to = |to: &str, description: Value| {
            let mut fields = poet(&[]);
            fields["edges"] = json!([{"from": "", "to": to, "description": description, "x": 1}]);
            fields
        };
        for (fields, status) in [
            (handing_to(PRIVATE_AGENT, json!("Go")), 403),
            (handing_to("agent_missing", json!("Go")), if is_v085 { 201 } else { 400 }),
            (handing_to(AGENT, Value::Null), 400),
        ] {
            assert_eq!(client.post("/api/agents", fields).await.unwrap().status(), status);
        }

        let agent = create(&client, handing_to(AGENT, json!(""))).await;
        let from = if is_v085 { "" } else { agent["id"].as_str().unwrap() };
        assert_eq!(agent["edges"], json!([{"from": from, "to": AGENT, "description": null}]));

        librechat.delete_agent(AGENT);
        assert_eq!(librechat.agent_named("Poet").unwrap()["edges"], json!([]));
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
