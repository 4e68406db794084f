//! Sends every request to an A2A agent. It follows redirects itself, so that no request reaches a
//! host that is not allowed.

use super::wire::TASK_NOT_FOUND;
use crate::{cause_of, sse};
use contract::{Reason, text};
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use reqwest::{
    Client, Response, StatusCode,
    header::{self, HeaderMap, HeaderName, HeaderValue},
    redirect,
};
use rules::{
    hosts::{Hosts, SecretHosts},
    outages::Outage,
    plans::Auth,
    secrets::{Mask, Secrets},
    size_limits::{REPLY_BYTES, oversized},
    supervision::Ending,
};
use serde_json::Value;
use std::time::Duration;
use url::Url;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Uvicorn and Node close an idle connection after 5 s. A message sent just then would look lost.
const IDLE_TIMEOUT: Duration = Duration::from_secs(3);
const MOST_REDIRECTS: usize = 5;
const QUOTED_CHARS: usize = 300;

pub fn client() -> reqwest::Result<Client> {
    let builder = Client::builder()
        .user_agent(concat!("Forge/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none());
    builder.connect_timeout(CONNECT_TIMEOUT).pool_idle_timeout(IDLE_TIMEOUT).build()
}

/// Says why a request failed, in whole sentences with any secret masked.
#[derive(Clone, Debug, thiserror::Error)]
pub enum RequestError {
    /// The agent is away or busy, and has not taken the request.
    #[error("{}", .0.message)]
    Unavailable(Outage),
    /// No whole answer came, so the agent may have taken the request.
    #[error("{0}")]
    Transient(String),
    #[error("{}", oversized(REPLY_BYTES))]
    Oversized,
    #[error("{message}")]
    Rpc { code: i64, message: String },
    /// The agent gave an HTTP error that will not pass, or a response that Forge cannot read.
    #[error("{0}")]
    BadResponse(String),
    /// Forge's own rules or limits forbid the request or its response.
    #[error("{0}")]
    Forbidden(String),
}

impl RequestError {
    pub fn transient(message: impl Into<String>) -> Self {
        Self::Transient(message.into())
    }

    /// Returns the outage that this error shows, if the agent may answer later.
    pub fn outage(&self, service: &str) -> Option<Outage> {
        match self {
            Self::Unavailable(outage) => Some(outage.clone()),
            Self::Transient(message) => Some(Outage::new(service, message)),
            _ => None,
        }
    }

    pub fn is_unknown_task(&self) -> bool {
        matches!(self, Self::Rpc { code: TASK_NOT_FOUND, .. })
    }
}

impl From<RequestError> for Ending {
    fn from(error: RequestError) -> Self {
        match error {
            RequestError::Unavailable(outage) => Self::Outage(outage),
            RequestError::Transient(message) => Self::Unknown { message },
            RequestError::Oversized => Self::oversized(REPLY_BYTES),
            other => Self::Refused { reason: Reason::AgentError, message: other.to_string() },
        }
    }
}

/// Each item is a whole JSON-RPC response.
pub type Responses = BoxStream<'static, Result<Value, RequestError>>;

/// Holds what every request to one agent needs.
pub struct Transport {
    pub http: Client,
    /// What the agent is called in the notice of an outage.
    pub service: String,
    pub hosts: Hosts,
    /// The secrets that its requests hold, and the hosts that each may be sent to.
    pub secrets: (Vec<String>, SecretHosts),
    pub mask: Mask,
    pub credential: Result<HeaderMap, RequestError>,
}

pub fn credential(auth: &Auth, secrets: &Secrets) -> Result<HeaderMap, RequestError> {
    let (name, scheme, reference) = match auth {
        Auth::None => return Ok(HeaderMap::new()),
        Auth::Bearer { secret_ref } => ("authorization", "Bearer ", secret_ref),
        Auth::ApiKey { secret_ref, header } => {
            (header.as_deref().unwrap_or("x-api-key"), "", secret_ref)
        }
    };
    let secret = secrets
        .resolve(reference)
        .map_err(|why| RequestError::Forbidden(format!("MISSING_SECRET: {why}")))?;
    let header = HeaderName::try_from(name)
        .ok()
        .zip(HeaderValue::try_from(format!("{scheme}{secret}")).ok());
    let variable = rules::secrets::variable(reference);
    let (name, mut value) = header.ok_or(RequestError::Forbidden(format!(
        "{variable} cannot be sent in the header {name}."
    )))?;
    value.set_sensitive(true);
    Ok(HeaderMap::from_iter([(name, value)]))
}

impl Transport {
    /// Sends a POST if there is a body, and a GET if not.
    pub async fn request(
        &self,
        url: &Url,
        headers: HeaderMap,
        body: Option<&Value>,
    ) -> Result<Responses, RequestError> {
        let mut url = url.clone();
        for _ in 0..=MOST_REDIRECTS {
            let forbidden = |why: String| {
                RequestError::Forbidden(format!("HOST_NOT_ALLOWED: {}", self.mask.text(&why)))
            };
            self.hosts.check(&url).map_err(forbidden)?;
            let (sent, tied) = &self.secrets;
            sent.iter().try_for_each(|secret| tied.check(secret, &url)).map_err(forbidden)?;
            let request = body.map_or_else(
                || self.http.get(url.clone()),
                |body| self.http.post(url.clone()).json(body),
            );
            let sent =
                request.headers(self.credential.clone()?).headers(headers.clone()).send().await;
            let origin = self.mask.text(&url.origin().ascii_serialization());
            let response = sent.map_err(|error| {
                let message =
                    format!("The agent at {origin} did not answer ({}).", cause_of(&error));
                match error.is_connect() {
                    true => RequestError::Unavailable(Outage::new(&self.service, message)),
                    false => RequestError::Transient(message),
                }
            })?;
            let location = response
                .headers()
                .get(header::LOCATION)
                .filter(|_| response.status().is_redirection());
            match location.and_then(|it| url.join(it.to_str().ok()?).ok()) {
                Some(next) if url.scheme() == "https" && next.scheme() != "https" => {
                    return Err(RequestError::Forbidden(format!(
                        "The agent at {origin} redirects from https to http."
                    )));
                }
                Some(next) => url = next,
                None => return self.read(response, &origin).await,
            }
        }
        Err(RequestError::Forbidden(format!(
            "The agent redirects over {MOST_REDIRECTS} times. Check its address."
        )))
    }

    async fn read(&self, response: Response, origin: &str) -> Result<Responses, RequestError> {
        let status = response.status();
        let header =
            |name| response.headers().get(name).and_then(|it: &HeaderValue| it.to_str().ok());
        let answered = format!("The agent at {origin} answered HTTP {status}");
        // A proxy's error does not say whether the agent got the request.
        if matches!(status.as_u16(), 502 | 504) {
            return Err(RequestError::Transient(format!("{answered}.")));
        } else if matches!(status.as_u16(), 429 | 503) {
            let retry_after = header(header::RETRY_AFTER).and_then(parse_retry_after);
            let outage = Outage::new(&self.service, format!("{answered}."));
            return Err(RequestError::Unavailable(Outage { retry_after, ..outage }));
        }
        let is_stream = sse::is_event_stream(&response);
        let broken = |error| {
            RequestError::transient(format!("The agent's answer broke off ({}).", cause_of(&error)))
        };
        let mut chunks = response.bytes_stream().map_err(broken);
        if is_stream && status.is_success() {
            let events = sse::events(chunks, REPLY_BYTES, || RequestError::Oversized);
            let events = events.filter_map(async |event| match event {
                Ok(event) => (!event.data.trim().is_empty()).then(|| parse(event.data.as_bytes())),
                Err(error) => Some(Err(error)),
            });
            return Ok(events.boxed());
        }
        let mut body = Vec::new();
        while let Some(chunk) = chunks.next().await {
            body.extend(chunk?);
            if body.len() > REPLY_BYTES {
                return Err(RequestError::Oversized);
            }
        }
        let parsed = parse(&body);
        if status.is_success()
            || parsed
                .as_ref()
                .is_ok_and(|it| it["error"]["code"].as_i64().is_some_and(|code| code < 0))
        {
            return Ok(stream::iter([parsed]).boxed());
        }
        let said = text::headline(&self.mask.text(&text::from_bytes(&body)), QUOTED_CHARS);
        let said = if said.is_empty() { said } else { format!(": “{said}”") };
        let advice = match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => "Check its auth.",
            _ => "Check its address and its log.",
        };
        Err(RequestError::BadResponse(format!("{answered}{said}. {advice}")))
    }

    /// Returns the result in a JSON-RPC response, or its error.
    pub fn result_of(&self, mut response: Value) -> Result<Value, RequestError> {
        let error = &response["error"];
        if error.is_null() {
            let result = response.get_mut("result").map(Value::take);
            return result.ok_or(RequestError::BadResponse(
                "The agent's answer is not JSON-RPC. Check its address.".to_owned(),
            ));
        }
        let (code, said) = (
            error["code"].as_i64().unwrap_or_default(),
            self.mask.text(error["message"].as_str().unwrap_or_default()),
        );
        let message = format!(
            "The agent answered with the error {code}: “{}”. Look in its log.",
            text::shorten(&said, QUOTED_CHARS)
        );
        Err(RequestError::Rpc { code, message })
    }
}

fn parse(json: &[u8]) -> Result<Value, RequestError> {
    let value: Option<Value> = crate::json::parse(&String::from_utf8_lossy(json));
    let value = value.ok_or(RequestError::BadResponse(
        "The agent's answer is not JSON. Check its address.".to_owned(),
    ))?;
    match rules::json::nesting(&value) > rules::json::MAX_DEPTH {
        true => Err(RequestError::Forbidden(format!(
            "The agent's answer is nested over {} deep.",
            rules::json::MAX_DEPTH
        ))),
        false => Ok(value),
    }
}

/// `Retry-After` holds either seconds or a date.
fn parse_retry_after(header: &str) -> Option<Duration> {
    let date = || {
        (chrono::DateTime::parse_from_rfc2822(header).ok()?.to_utc() - chrono::Utc::now())
            .to_std()
            .ok()
    };
    header.trim().parse().ok().map(Duration::from_secs).or_else(date)
}
