//! Reads LibreChat's responses, whose status says little: a ban or a rate limit arrives as 200.

use super::wire;
use crate::{ServiceError, sse};
use contract::text;
use futures::{FutureExt, StreamExt, stream};
use reqwest::{Response, StatusCode, header::HeaderMap};
use rules::size_limits::{self, ANSWER_BYTES};
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::time::Duration;

pub const OUTAGE_PAUSE: Duration = Duration::from_secs(3);
const BAN_PAUSE: Duration = Duration::from_secs(300);
const LONGEST_PAUSE: Duration = Duration::from_secs(3_600);

pub fn oversized() -> ServiceError {
    ServiceError::Permanent(size_limits::oversized(ANSWER_BYTES))
}

pub struct ApiResponse {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// It is empty if it is over the limit.
    pub body: String,
    pub is_oversized: bool,
}

impl ApiResponse {
    pub async fn read(mut response: Response) -> Result<Self, reqwest::Error> {
        let (status, headers) = (response.status(), response.headers().clone());
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > ANSWER_BYTES {
                return Ok(Self { status, headers, body: String::new(), is_oversized: true });
            }
        }
        Ok(Self { status, headers, body: text::from_bytes(&bytes), is_oversized: false })
    }

    pub fn json<T: DeserializeOwned>(&self) -> Option<T> {
        wire::parse(&self.body)
    }

    pub fn expect_json<T: DeserializeOwned>(&self) -> Result<T, ServiceError> {
        self.json().filter(|_| self.status.is_success()).ok_or_else(|| self.to_error())
    }

    /// A proxy's error page has the same statuses as LibreChat's own errors, but is not JSON with
    /// an `error` in it.
    pub fn is_json_with(&self, status: StatusCode) -> bool {
        self.status == status && self.json::<Value>().is_some_and(|body| body["error"].is_string())
    }

    pub fn number(&self, header: &str) -> Option<u64> {
        self.headers.get(header)?.to_str().ok()?.parse().ok()
    }

    pub fn retry_after(&self) -> Option<Duration> {
        self.number("retry-after").map(|seconds| Duration::from_secs(seconds).min(LONGEST_PAUSE))
    }

    /// Returns the type or text of a refusal that came as an error event under status 200.
    pub fn denial(&self) -> Option<String> {
        if self.status != StatusCode::OK || !self.body.contains("event:") {
            return None;
        }
        let body = stream::iter([Ok(format!("{}\n\n", self.body))]);
        let events: Vec<_> = sse::events(body, usize::MAX, || ()).collect().now_or_never()?;
        let error = events.into_iter().flatten().find(|event| event.event == "error")?;
        let frame: Value = wire::parse(&error.data)?;
        let text = ["text", "message", "error"].iter().find_map(|key| frame[key].as_str())?;
        Some(wire::error_type(text).unwrap_or_else(|| text.to_owned()))
    }

    /// Returns the error message in the body.
    pub fn message(&self) -> Option<String> {
        let body: Value = self.json()?;
        let message = body["message"].as_str().or(body["error"].as_str())?;
        Some(text::shorten(message.trim_end_matches('.'), 200))
    }

    pub fn is_ban(&self) -> bool {
        let banned = |message: String| message.contains("banned");
        matches!(self.denial().as_deref(), Some("ban" | "Illegal request"))
            || (self.status == StatusCode::FORBIDDEN && self.message().is_some_and(banned))
    }

    /// Explains an unexpected response, and says when to try again.
    pub fn to_error(&self) -> ServiceError {
        if self.is_oversized {
            return oversized();
        }
        let (status, pause) = (self.status, self.retry_after().unwrap_or(OUTAGE_PAUSE));
        let said = self.denial().or_else(|| self.message());
        let said = said.map(|words| format!(" ({words})")).unwrap_or_default();
        let (message, retry_after) = if self.is_ban() {
            let message = "LibreChat has banned the service account or its address, by default \
                for two hours. Check that nothing else uses the account.";
            (message.to_owned(), BAN_PAUSE)
        } else if status == StatusCode::TOO_MANY_REQUESTS {
            (format!("LibreChat asks Forge to slow down{said}."), pause)
        } else if status.is_server_error() {
            (format!("LibreChat answered {status}{said}. Look in its log."), pause)
        } else {
            let message = format!(
                "LibreChat's address gave an unexpected answer: {status}{said}. Check that \
                 LIBRECHAT_URL is LibreChat's own address, with the right scheme."
            );
            (message, pause)
        };
        ServiceError::Transient { message, retry_after }
    }
}
