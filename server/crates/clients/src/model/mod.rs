//! Talks to an OpenAI-compatible server. The agent's loop around these calls is not in this crate,
//! since it stores each turn.

mod catalogue;
mod delta;
mod dialect;
mod echo;
mod failures;
mod reading;
mod request;
mod responses;
mod thinking;

pub use catalogue::Catalogue;
pub use delta::Delta;
pub(crate) use delta::content_text;
pub use failures::ModelError;
pub use reading::{Completion, DraftCall};
pub use request::{Request, Tool};

use crate::{cause_of, sse};
use contract::ModelServer;
use dialect::{Dialect, Route};
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use parking_lot::Mutex;
use reading::ReplyReader;
use reqwest::{Method, RequestBuilder, Response, header, redirect};
use rules::size_limits::REPLY_BYTES;
use secrecy::{ExposeSecret, SecretString};
use std::{collections::HashMap, io, sync::Arc, time::Duration};
use tokio::io::AsyncReadExt;
use tokio_util::{
    codec::{FramedRead, LinesCodec, LinesCodecError},
    io::StreamReader,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Server {
    pub settings: ModelServer,
    pub key: Option<SecretString>,
}

impl PartialEq for Server {
    fn eq(&self, other: &Self) -> bool {
        let [own_key, other_key] =
            [self, other].map(|it| it.key.as_ref().map(secrecy::ExposeSecret::expose_secret));
        self.settings == other.settings && own_key == other_key
    }
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    /// The dialect that each model last accepted, by its server's address and its name.
    dialects: Arc<Mutex<HashMap<(String, String), Dialect>>>,
}

/// Streams one reply. Dropping it hangs up, which is how these servers are told to stop.
pub struct ReplyStream {
    events: BoxStream<'static, Result<sse::Event, LinesCodecError>>,
    reader: ReplyReader,
}

impl Client {
    pub fn new() -> reqwest::Result<Self> {
        // A redirect would take the conversation to a host that nobody has named. Connections are
        // not reused, because these servers often close one just as it is used again.
        let builder =
            reqwest::Client::builder().redirect(redirect::Policy::none()).pool_max_idle_per_host(0);
        Ok(Self {
            http: builder.connect_timeout(CONNECT_TIMEOUT).build()?,
            dialects: Arc::default(),
        })
    }

    pub async fn ask(
        &self,
        server: &Server,
        request: &Request<'_>,
    ) -> Result<ReplyStream, ModelError> {
        let key = (server.settings.url.clone(), request.model.to_owned());
        let mut dialect = self.dialects.lock().get(&key).copied().unwrap_or_default();
        let response = loop {
            self.dialects.lock().insert(key.clone(), dialect);
            let route =
                if dialect.route == Route::Responses { "responses" } else { "chat/completions" };
            let url = format!("{}/{route}", server.settings.url.trim_end_matches('/'));
            let failure = match self
                .send(server, Method::POST, &url, |it| it.json(&request.body(dialect)))
                .await
            {
                Ok(response) => break response,
                Err(failure) => failure,
            };
            // No dialect leads back to an earlier one, so this ends.
            match dialect.after(&failure, request.reasoning_effort.is_some()) {
                Some(next) => dialect = next,
                None => {
                    if matches!(failure, ModelError::Permanent(_)) {
                        self.dialects.lock().remove(&key);
                    }
                    return Err(failure);
                }
            }
        };
        let kind = response.headers().get(header::CONTENT_TYPE).and_then(|it| it.to_str().ok());
        // Some proxies answer a request for a stream with one whole reply.
        let events = if kind.is_some_and(|kind| kind.starts_with("application/json")) {
            let whole = sse::Event { data: body(response).await?, ..sse::Event::default() };
            futures::stream::iter([Ok(whole)]).boxed()
        } else {
            let codec = LinesCodec::new_with_max_length(REPLY_BYTES);
            let lines = FramedRead::new(reader(response), codec).map_ok(repair_line);
            sse::events(lines, REPLY_BYTES, || LinesCodecError::MaxLineLengthExceeded).boxed()
        };
        Ok(ReplyStream { events, reader: ReplyReader::new(dialect.route) })
    }

    async fn send(
        &self,
        server: &Server,
        method: Method,
        url: &str,
        finish: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, ModelError> {
        let mut request = finish(self.http.request(method, url));
        if let Some(key) = &server.key {
            request = request.bearer_auth(key.expose_secret());
        }
        let response = request
            .send()
            .await
            .map_err(|error| ModelError::cut_off("cannot be reached", &error))?;
        if response.status().is_success() {
            return Ok(response);
        }
        let retry_after = response.headers().get(header::RETRY_AFTER);
        let retry_after =
            retry_after.and_then(|it| it.to_str().ok()?.parse().ok()).map(Duration::from_secs);
        Err(ModelError::of_response(
            response.status().as_u16(),
            &body(response).await?,
            retry_after,
        ))
    }
}

impl ReplyStream {
    /// Returns the next pieces, or None once the reply has ended.
    pub async fn next(&mut self) -> Result<Option<Vec<Delta>>, ModelError> {
        if self.reader.is_done() {
            return Ok(None);
        }
        match self.events.next().await {
            None => Ok(Some(self.reader.end())),
            Some(Ok(event)) => self.reader.read(&event).map(Some),
            Some(Err(LinesCodecError::MaxLineLengthExceeded)) => {
                Err(ModelError::Oversized(REPLY_BYTES))
            }
            Some(Err(LinesCodecError::Io(error))) => {
                Err(ModelError::cut_off("broke off its reply", &error))
            }
        }
    }

    /// Counts the bytes that the model has written so far.
    pub fn bytes(&self) -> usize {
        self.reader.bytes
    }

    pub fn finish(self) -> Result<Completion, ModelError> {
        self.reader.finish()
    }
}

/// Turns a line into standard server-sent events. Model servers put each chunk on one line, and may
/// leave out the blank line after it. Some report an error in a field `error`, and Ollama writes it
/// as a bare object. A standard parser would drop all of these without a word.
fn repair_line(line: String) -> String {
    match line.strip_prefix("error:") {
        Some(error) => format!("event: error\ndata:{error}\n\n"),
        None if line.starts_with('{') => format!("data: {line}\n\n"),
        None if line.starts_with("data:") => line + "\n\n",
        None => line + "\n",
    }
}

fn reader(response: Response) -> impl tokio::io::AsyncRead + Send + Unpin {
    StreamReader::new(response.bytes_stream().map_err(|error| io::Error::other(cause_of(&error))))
}

async fn body(response: Response) -> Result<String, ModelError> {
    let mut bytes = Vec::new();
    let read = reader(response).take(REPLY_BYTES as u64 + 1).read_to_end(&mut bytes).await;
    read.map_err(|error| ModelError::cut_off("broke off its answer", &error))?;
    if bytes.len() > REPLY_BYTES {
        return Err(ModelError::Oversized(REPLY_BYTES));
    }
    Ok(contract::text::from_bytes(&bytes))
}
