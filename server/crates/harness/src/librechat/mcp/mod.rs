//! The MCP servers that LibreChat knows, and the tool calls that scripts make to them.

mod client;

use std::collections::BTreeMap;

use serde_json::{Value, json};

pub use self::client::Endpoint;
use self::client::{Failure, Session};
use super::Version;
use super::world::Shared;

/// Stands between the tool and the server in a tool's name.
pub const DELIMITER: &str = "_mcp_";
/// At start-up there is no conversation to put in its place.
const PLACEHOLDER: &str = "{{LIBRECHAT_BODY_CONVERSATIONID}}";

#[derive(Default)]
pub struct Mcp {
    pub servers: BTreeMap<String, Server>,
    /// Calls that runs wait for and that have yet to be sent, each with its ticket.
    pub outbox: Vec<(String, Call)>,
}

#[derive(Clone, Default)]
pub struct Server {
    /// As `tools/list` gives them.
    pub tools: Vec<Value>,
    endpoint: Option<Endpoint>,
    /// Only v0.8.5 keeps one.
    session: Option<Session>,
}

pub struct Call {
    pub server: String,
    pub tool: String,
    pub arguments: Value,
    pub conversation_id: String,
}

pub fn tool_name(server: &str, tool: &str) -> String {
    format!("{tool}{DELIMITER}{server}")
}

impl Server {
    pub fn offering(tools: &[&str]) -> Self {
        let tools = tools.iter().map(|name| json!({"name": name})).collect();
        Self { tools, ..Self::default() }
    }
}

impl Shared {
    pub async fn connect_mcp(&self, name: &str, endpoint: Endpoint) {
        let server = Server { endpoint: Some(endpoint.clone()), ..Server::default() };
        self.update(|world| world.mcp.servers.insert(name.to_owned(), server));
        // v0.8.8 leaves a server with a `BODY` placeholder alone until a run needs it.
        if self.read(|world| world.options.version) == Version::V085 {
            _ = self.open_session(name, &endpoint, PLACEHOLDER).await;
        }
    }

    /// Sends the runs' calls, until the simulator stops. A call outlives its run.
    pub async fn send_calls(self) {
        let has_calls = || self.until_world(|world| !world.mcp.outbox.is_empty());
        while self.shutdown.run_until_cancelled(has_calls()).await.is_some() {
            for (ticket, call) in self.update(|world| std::mem::take(&mut world.mcp.outbox)) {
                let shared = self.clone();
                tokio::spawn(self.shutdown.clone().run_until_cancelled_owned(async move {
                    let output = shared.call_tool(&call).await;
                    shared.update(|world| world.answer_call(&ticket, output));
                }));
            }
        }
    }

    /// The output that the model and the transcript get, whether or not the call worked.
    pub async fn call_tool(&self, call: &Call) -> String {
        let Call { server: name, tool, .. } = call;
        let problem = match self.read(|world| world.mcp.servers.get(name).cloned()) {
            None => format!("Tool \"{}\" not found.", tool_name(name, tool)),
            Some(server) => match self.try_call(server, call).await {
                Ok(result) => return text_of(&result),
                Err(failure) => format!("[MCP][{name}][{tool}] {}", explain(&failure)),
            },
        };
        format!("Error: {problem}\n Please fix your mistakes.")
    }

    async fn try_call(&self, server: Server, call: &Call) -> Result<Value, Failure> {
        let endpoint = server.endpoint.ok_or(Failure::Unreachable)?;
        let session = match server.session {
            Some(session) => session,
            None => self.open_session(&call.server, &endpoint, &call.conversation_id).await?,
        };
        let params = json!({"name": call.tool, "arguments": call.arguments});
        let result = session.request("tools/call", Some(params), &call.conversation_id).await;
        // A restarted server that rejects the session costs one call.
        if matches!(result, Err(Failure::Refused { .. })) {
            self.change_server(&call.server, |server| server.session = None);
        }
        result
    }

    async fn open_session(
        &self,
        name: &str,
        endpoint: &Endpoint,
        conversation_id: &str,
    ) -> Result<Session, Failure> {
        let session = endpoint.initialize(conversation_id).await?;
        let listed = session.request("tools/list", None, conversation_id).await?;
        if self.read(|world| world.options.version) == Version::V085 {
            self.change_server(name, |server| {
                server.tools = listed["tools"].as_array().cloned().unwrap_or_default();
                server.session = Some(session.clone());
            });
        }
        Ok(session)
    }

    fn change_server(&self, name: &str, change: impl FnOnce(&mut Server)) {
        self.update(|world| world.mcp.servers.get_mut(name).map(change));
    }
}

/// LibreChat ignores `isError`.
fn text_of(result: &Value) -> String {
    let parts = result["content"].as_array().into_iter().flatten();
    let text = Vec::from_iter(parts.filter_map(|part| part["text"].as_str())).join("\n\n");
    if text.is_empty() { "(No response)".into() } else { text }
}

fn explain(failure: &Failure) -> String {
    let reason = match failure {
        Failure::Unreachable => "fetch failed".into(),
        Failure::TimedOut => "MCP error -32001: Request timed out".into(),
        Failure::Refused { body } => {
            format!("Streamable HTTP error: Error POSTing to endpoint: {body}")
        }
        Failure::Rpc { code, message } => format!("MCP error {code}: {message}"),
    };
    // LibreChat goes by the words, wherever they came from.
    if ["401", "OAuth", "authentication"].iter().any(|word| reason.contains(word)) {
        "OAuth authentication required. Please check the server logs for the authentication URL."
            .into()
    } else {
        format!("tool call failed: {reason}")
    }
}
