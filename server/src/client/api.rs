//! The HTTP client of Forge's API. Each of its errors says what to do next.

use super::target::{Endpoint, Target};
use crate::terminal::note;
use anyhow::{Context, Result};
use clients::cause_of;
use contract::{Page, Problem, RunId};
use reqwest::{Client, Method, RequestBuilder, Response, Upgraded, header, redirect};
use secrecy::ExposeSecret;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::{error::Error, fmt, time::Duration};
use tokio::time::{Instant, sleep};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{handshake::client::generate_key, protocol::Role},
};

const CONNECT_WITHIN: Duration = Duration::from_secs(10);
const ANSWER_WITHIN: Duration = Duration::from_secs(30);
/// Retries go on long enough to outlast a restart or a deploy.
const RETRY_FOR: Duration = Duration::from_secs(120);
pub const RETRY_PAUSE: Duration = Duration::from_millis(250);
const LARGEST_PAGE: u32 = 1_000;

pub type Socket = WebSocketStream<Upgraded>;

#[derive(Clone)]
pub struct Api {
    target: Target,
    http: Client,
}

#[derive(Debug)]
pub enum ApiError {
    /// The request did not reach Forge.
    NotSent(String),
    /// The request may or may not have had its effect.
    NoResponse(String),
    /// The address or the key is wrong, so a retry would not help.
    Permanent(String),
    /// Forge answered with an error.
    Rejected(Box<Problem>),
}

impl Api {
    pub fn new(target: Target) -> Result<Self> {
        let http = Client::builder().http1_only().redirect(redirect::Policy::none());
        let http = http.connect_timeout(CONNECT_WITHIN).read_timeout(ANSWER_WITHIN);
        let http = if target.is_on_this_machine() { http.no_proxy() } else { http };
        Ok(Self { target, http: http.build()? })
    }

    /// Starts a run, and says how to ask again if it stays unknown whether that worked.
    pub async fn start_run(
        &self,
        path: &str,
        body: &impl fmt::Display,
        key: &str,
    ) -> Result<Value, ApiError> {
        let hint = format!("The run may exist. To try again safely, add --idempotency-key {key}");
        self.post_with_key(path, body, key, &hint).await
    }

    pub async fn post_once(&self, path: &str, body: &Value) -> Result<Value, ApiError> {
        let hint = "It may have worked. Look before you try again.";
        self.post_with_key(path, body, &uuid::Uuid::new_v4().to_string(), hint).await
    }

    /// Posts again if the response is lost. The idempotency key makes it act only once.
    async fn post_with_key(
        &self,
        path: &str,
        body: &impl fmt::Display,
        key: &str,
        hint: &str,
    ) -> Result<Value, ApiError> {
        let post = || self.post(path, body, Some(key));
        match post().await {
            Err(ApiError::NoResponse(_)) => with_retries(post).await.inspect_err(|_| note(hint)),
            response => response,
        }
    }

    pub async fn get(&self, path: &str) -> Result<Value, ApiError> {
        json_of(self.send(Method::GET, path, |request| request).await?).await
    }

    /// Returns the answer as text, which may be empty. `fill` adds a query or a body.
    pub async fn text(
        &self,
        method: Method,
        path: &str,
        fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<String, ApiError> {
        self.send(method, path, fill).await?.text().await.map_err(no_response)
    }

    /// `body` must display as JSON.
    pub async fn post(
        &self,
        path: &str,
        body: &impl fmt::Display,
        idempotency_key: Option<&str>,
    ) -> Result<Value, ApiError> {
        let fill = |request: RequestBuilder| {
            let request =
                request.header(header::CONTENT_TYPE, "application/json").body(body.to_string());
            idempotency_key
                .into_iter()
                .fold(request, |request, key| request.header("idempotency-key", key))
        };
        json_of(self.send(Method::POST, path, fill).await?).await
    }

    /// Reads pages until it has `limit` items, or all of them. An empty filter is left out.
    pub async fn list(
        &self,
        path: &str,
        filters: &[(&str, String)],
        limit: Option<u32>,
    ) -> Result<Page<Value>> {
        let filters = Vec::from_iter(filters.iter().filter(|(_, value)| !value.is_empty()));
        let mut all = Page { items: Vec::new(), next_cursor: None };
        loop {
            let left = limit.unwrap_or(u32::MAX).saturating_sub(all.items.len() as u32);
            let fill = |request: RequestBuilder| {
                let request = request.query(&filters).query(&[("limit", left.min(LARGEST_PAGE))]);
                request.query(&[("cursor", &all.next_cursor)])
            };
            let page: Page<Value> =
                read(json_of(self.send(Method::GET, path, fill).await?).await?)?;
            let is_enough = page.items.len() >= left as usize;
            all.items.extend(page.items);
            all.next_cursor = page.next_cursor;
            if is_enough || all.next_cursor.is_none() {
                return Ok(all);
            }
        }
    }

    /// Opens a run's websocket through the HTTP client, so that it has the same TLS and proxy.
    pub async fn watch(&self, run: &RunId, after: u32) -> Result<Socket, ApiError> {
        let upgrade = |request: RequestBuilder| {
            request
                .header(header::CONNECTION, "upgrade")
                .header(header::UPGRADE, "websocket")
                .header(header::SEC_WEBSOCKET_VERSION, "13")
                .header(header::SEC_WEBSOCKET_KEY, generate_key())
        };
        let path = format!("/api/live?run={run}&after={after}");
        let stream =
            self.send(Method::GET, &path, upgrade).await?.upgrade().await.map_err(no_response)?;
        Ok(WebSocketStream::from_raw_socket(stream, Role::Client, None).await)
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, ApiError> {
        let Endpoint { url, key } =
            self.target.endpoint().map_err(|it| ApiError::NotSent(it.to_string()))?;
        let base = url.as_str().trim_end_matches('/');
        let request = self.http.request(method, format!("{base}{path}"));
        let response = match fill(request.bearer_auth(key.expose_secret())).send().await {
            Err(error) if error.is_connect() => {
                return Err(ApiError::NotSent(format!(
                    "no Forge answers at {base} ({}). Start it, or check FORGE_URL",
                    cause_of(&error)
                )));
            }
            Err(error) if error.is_builder() => return Err(ApiError::Permanent(cause_of(&error))),
            sent => sent.map_err(no_response)?,
        };
        match response.status().as_u16() {
            101 | 200..300 => Ok(response),
            _ => Err(self.read_error(base, response).await),
        }
    }

    async fn read_error(&self, base: &str, response: Response) -> ApiError {
        let status = response.status();
        match (status.as_u16(), response.json::<Problem>().await) {
            (401, Ok(_)) if matches!(self.target, Target::Local(_)) => {
                ApiError::NotSent("Forge has just been restarted. Try again".to_owned())
            }
            // Only a request with no valid token is ever rate-limited.
            (401 | 429, Ok(_)) => ApiError::Permanent(format!(
                "the Forge at {base} refused the token. Set API_KEY to that Forge's API_KEY, or to \
                 a token from its Settings with the scope operator"
            )),
            (426, _) => {
                ApiError::Permanent(format!("the proxy at {base} does not pass websockets on"))
            }
            (502..=504, Ok(problem)) => ApiError::NoResponse(problem.detail),
            (502..=504, Err(_)) => {
                ApiError::NoResponse(format!("the proxy at {base} answered {status}"))
            }
            (_, Ok(problem)) => ApiError::Rejected(Box::new(problem)),
            (_, Err(_)) => ApiError::Permanent(format!(
                "{base} answered {status}, and not as Forge does. Check FORGE_URL, and whether it \
                 should begin with https://"
            )),
        }
    }
}

/// Repeats a request until Forge answers. The request must be safe to repeat.
pub async fn with_retries<T, F>(request: impl Fn() -> F) -> Result<T, ApiError>
where
    F: Future<Output = Result<T, ApiError>>,
{
    let (began, mut has_warned) = (Instant::now(), false);
    loop {
        match request().await {
            Err(ApiError::NotSent(_) | ApiError::NoResponse(_)) if began.elapsed() < RETRY_FOR => {}
            response => return response,
        }
        if !std::mem::replace(&mut has_warned, true) {
            note("Forge does not answer. Trying again for two minutes.");
        }
        sleep(RETRY_PAUSE).await;
    }
}

pub fn read<T: DeserializeOwned>(response: Value) -> Result<T> {
    serde_json::from_value(response)
        .context("cannot read Forge's answer. Use the same version of forge as the server")
}

async fn json_of(response: Response) -> Result<Value, ApiError> {
    let origin = response.url().origin().ascii_serialization();
    serde_json::from_slice(&response.bytes().await.map_err(no_response)?).map_err(|_| {
        ApiError::Permanent(format!("{origin} does not answer as Forge does. Check FORGE_URL"))
    })
}

fn no_response(error: reqwest::Error) -> ApiError {
    ApiError::NoResponse(format!("Forge's answer did not arrive ({})", cause_of(&error)))
}

impl fmt::Display for ApiError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let text = match self {
            Self::NotSent(text) | Self::NoResponse(text) | Self::Permanent(text) => text,
            Self::Rejected(problem) => &problem.detail,
        };
        write!(formatter, "{}.", text.trim_end_matches('.'))
    }
}

impl Error for ApiError {}
