//! The simulator as an MCP client.

use harness::librechat::{AGENT, LibreChat, Options, Step, Version};
use serde_json::{Value, json};

use crate::client::{Client, connect};
use crate::controls::FIRST;
use harness::mcp::{McpServer, TOKEN};

const HANDSHAKE: [&str; 3] = ["initialize", "notifications/initialized", "tools/list"];

async fn connected(version: Version) -> (LibreChat, Client, McpServer) {
    let (librechat, client) = connect(Options { version, ..Options::default() }).await;
    let server = McpServer::start().await;
    librechat.connect_mcp("forge", &server.url, TOKEN).await;
    (librechat, client, server)
}

async fn call(librechat: &LibreChat, client: &Client, server: &str, tool: &str) -> Value {
    librechat.script_next(vec![Step::mcp(server, tool, json!({"text": "ping"}))]);
    client.start(AGENT, FIRST, "hello").await.unwrap();
    librechat.wait_until("the run ends", |stats| stats.active.is_empty()).await;
    client.last_message(FIRST).await["content"][0]["tool_call"].take()
}

#[tokio::test]
async fn a_call_names_its_conversation_and_shows_the_answer() {
    for (version, greeted_as) in
        [(Version::V085, "{{LIBRECHAT_BODY_CONVERSATIONID}}"), (Version::V088, FIRST)]
    {
        let (librechat, client, server) = connected(version).await;
        assert_eq!(server.log().is_empty(), version == Version::V088);

        let call = call(&librechat, &client, "forge", "echo").await;

        assert_eq!(call["name"], "echo_mcp_forge");
        assert_eq!(call["args"], r#"{"text":"ping"}"#);
        assert_eq!(call["output"], "echo: ping");
        assert_eq!(server.log()[..3], HANDSHAKE.map(|method| format!("{method} {greeted_as}")));
        assert_eq!(server.log()[3..], [format!("tools/call {FIRST}")]);
    }
}

#[tokio::test]
async fn v088_lists_no_tools_of_a_connected_server() {
    let (librechat, client, _server) = connected(Version::V088).await;
    librechat.offer_tools("files", &["read"]);
    call(&librechat, &client, "forge", "echo").await;
    let servers = client.get_json("/api/mcp/tools").await["servers"].take();
    assert_eq!(servers["forge"]["tools"], json!([]));
    assert_eq!(servers["files"]["tools"][0]["pluginKey"], "read_mcp_files");
}

#[tokio::test]
async fn a_failure_is_only_an_output() {
    let (librechat, client, server) = connected(Version::V085).await;
    librechat.connect_mcp("locked", &server.url, "wrong").await;
    librechat.offer_tools("hollow", &["echo"]);
    assert_eq!(call(&librechat, &client, "forge", "fail").await["output"], "it broke");
    for (server, tool, reason) in [
        ("forge", "nope", "MCP error -32602: Unknown tool"),
        ("hollow", "echo", "fetch failed"),
        ("locked", "echo", "Streamable HTTP error: Error POSTing to endpoint: wrong token"),
    ] {
        let expected = format!(
            "Error: [MCP][{server}][{tool}] tool call failed: {reason}\n Please fix your mistakes."
        );
        assert_eq!(call(&librechat, &client, server, tool).await["output"], expected);
    }
}

#[tokio::test]
async fn an_abort_leaves_the_call_going() {
    let (librechat, client, server) = connected(Version::V085).await;
    librechat.script_next(vec![Step::mcp("forge", "wait", json!({})), Step::text("late")]);
    client.start(AGENT, FIRST, "hello").await.unwrap();
    server.until_logged(&format!("tools/call {FIRST}")).await;

    assert_eq!(client.abort(FIRST).await["aborted"], FIRST);
    let stored = client.last_message(FIRST).await;
    server.release.cancel();

    server.until_logged("waited").await;
    assert_eq!(client.last_message(FIRST).await, stored);
}
