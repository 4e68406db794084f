//! A minimal LibreChat client.

use harness::librechat::{EMAIL, LibreChat, Options, PASSWORD};
use reqwest::{Method, RequestBuilder, Response};
use serde_json::{Value, json};

pub const BROWSER: &str = "Forge/0.1 Chrome/124.0.0.0";

pub struct Client {
    http: reqwest::Client,
    url: String,
    pub token: String,
    pub cookie: String,
}

/// A simulator, and a client that is logged in to it.
pub async fn connect(options: Options) -> (LibreChat, Client) {
    let librechat = LibreChat::start(options).await.unwrap();
    let mut client = Client::new(&librechat);
    client.log_in().await;
    (librechat, client)
}

impl Client {
    pub fn new(librechat: &LibreChat) -> Self {
        let builder = reqwest::Client::builder().no_proxy().tls_built_in_root_certs(false);
        let http = builder.timeout(std::time::Duration::from_secs(30)).build().unwrap();
        Self { http, url: librechat.url(), token: String::new(), cookie: String::new() }
    }

    pub async fn log_in(&mut self) {
        let credentials = json!({"email": EMAIL, "password": PASSWORD});
        let response = self.post("/api/auth/login", credentials).await.unwrap();
        self.cookie = cookie_value(response.headers()["set-cookie"].to_str().unwrap()).to_owned();
        self.token = response.json::<Value>().await.unwrap()["token"].as_str().unwrap().to_owned();
    }

    /// Without any header.
    pub fn bare(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url))
    }

    pub async fn get(&self, path: &str) -> Response {
        self.signed(Method::GET, path).send().await.unwrap()
    }

    pub async fn get_json(&self, path: &str) -> Value {
        self.get(path).await.json().await.unwrap()
    }

    pub async fn post(&self, path: &str, body: Value) -> reqwest::Result<Response> {
        self.signed(Method::POST, path).json(&body).send().await
    }

    pub async fn send_json(&self, method: Method, path: &str, body: Value) -> Value {
        self.signed(method, path).json(&body).send().await.unwrap().json().await.unwrap()
    }

    pub async fn start(&self, agent: &str, id: &str, text: &str) -> reqwest::Result<Response> {
        let body =
            json!({"endpoint": "agents", "agent_id": agent, "conversationId": id, "text": text});
        self.post("/api/agents/chat/agents", body).await
    }

    pub async fn abort(&self, id: &str) -> Value {
        let response = self.post("/api/agents/chat/abort", json!({"conversationId": id})).await;
        response.unwrap().json().await.unwrap()
    }

    pub async fn stream(&self, id: &str) -> Response {
        self.get(&format!("/api/agents/chat/stream/{id}")).await
    }

    pub async fn status(&self, id: &str) -> Value {
        self.get_json(&format!("/api/agents/chat/status/{id}")).await
    }

    pub async fn last_message(&self, id: &str) -> Value {
        let messages = self.get_json(&format!("/api/messages/{id}")).await;
        messages.as_array().unwrap().last().unwrap().clone()
    }

    fn signed(&self, method: Method, path: &str) -> RequestBuilder {
        self.bare(method, path).header("user-agent", BROWSER).bearer_auth(&self.token)
    }
}

pub fn cookie_value(set_cookie: &str) -> &str {
    set_cookie.split(['=', ';']).nth(1).unwrap()
}

/// Each server-sent event as `{event, data}`.
pub fn frames(body: &str) -> Vec<Value> {
    let parse = |frame: &str| {
        let (event, data) = frame.strip_prefix("event: ")?.split_once("\ndata: ")?;
        Some(json!({"event": event, "data": serde_json::from_str::<Value>(data).ok()?}))
    };
    let frames = body.split_terminator("\n\n");
    frames.map(|frame| parse(frame).unwrap_or_else(|| panic!("bad frame: {frame}"))).collect()
}
