//! MCP over streamable HTTP, for servers that reply with plain JSON.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use reqwest::Response;
use reqwest::header::{ACCEPT, HeaderMap};
use serde_json::{Value, json};

use crate::librechat::json::Document;

const PROTOCOL_VERSION: &str = "2025-11-25";
const SESSION_HEADER: &str = "mcp-session-id";
/// Real time, so that skipping the simulator's clock does not fail a call in flight.
const TIMEOUT: Duration = Duration::from_mins(2);

#[derive(Clone)]
pub struct Endpoint {
    http: reqwest::Client,
    url: String,
    token: String,
}

#[derive(Clone)]
pub struct Session {
    endpoint: Endpoint,
    /// What `initialize` settled: the protocol version, and the session's id if there is one.
    headers: HeaderMap,
    next_id: Arc<AtomicU64>,
}

pub enum Failure {
    Unreachable,
    TimedOut,
    Refused { body: String },
    Rpc { code: i64, message: String },
}

impl Endpoint {
    pub fn new(url: &str, token: &str) -> Self {
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_built_in_root_certs(false)
            // A pooled connection to a server that has restarted would fail a call at random.
            .pool_max_idle_per_host(0)
            .timeout(TIMEOUT)
            .build()
            .expect("a client without certificates can be built");
        Self { http, url: url.to_owned(), token: token.to_owned() }
    }

    pub(super) async fn initialize(&self, conversation_id: &str) -> Result<Session, Failure> {
        let mut session =
            Session { endpoint: self.clone(), headers: HeaderMap::new(), next_id: Arc::default() };
        let params = json!({
            "protocolVersion": PROTOCOL_VERSION, "capabilities": {},
            "clientInfo": {"name": "@librechat/api-client", "version": "1.2.3"},
        });
        let message = session.numbered("initialize", Some(params));
        let response = session.post(message, conversation_id).await?;
        if let Some(id) = response.headers().get(SESSION_HEADER) {
            session.headers.insert(SESSION_HEADER, id.clone());
        }
        let result = result_of(response).await?;
        if let Some(Ok(version)) = result["protocolVersion"].as_str().map(str::parse) {
            session.headers.insert("mcp-protocol-version", version);
        }
        session.post(json!({"method": "notifications/initialized"}), conversation_id).await?;
        Ok(session)
    }
}

impl Session {
    pub async fn request(
        &self,
        method: &str,
        params: Option<Value>,
        conversation_id: &str,
    ) -> Result<Value, Failure> {
        result_of(self.post(self.numbered(method, params), conversation_id).await?).await
    }

    fn numbered(&self, method: &str, params: Option<Value>) -> Value {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        json!({"method": method, "id": id}).with_some("params", params)
    }

    async fn post(&self, message: Value, conversation_id: &str) -> Result<Response, Failure> {
        let Endpoint { http, url, token } = &self.endpoint;
        let request = (http.post(url).bearer_auth(token).headers(self.headers.clone()))
            .header(ACCEPT, "application/json, text/event-stream")
            .header("x-conversation-id", conversation_id)
            .json(&message.with(json!({"jsonrpc": "2.0"})));
        let response = request.send().await?;
        if !response.status().is_success() {
            return Err(Failure::Refused { body: response.text().await? });
        }
        Ok(response)
    }
}

async fn result_of(response: Response) -> Result<Value, Failure> {
    let mut reply: Value = response.json().await?;
    match reply.get("error") {
        None => Ok(reply.get_mut("result").map(Value::take).unwrap_or_default()),
        Some(error) => Err(Failure::Rpc {
            code: error["code"].as_i64().unwrap_or_default(),
            message: error["message"].as_str().unwrap_or_default().to_owned(),
        }),
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        if error.is_timeout() { Self::TimedOut } else { Self::Unreachable }
    }
}
