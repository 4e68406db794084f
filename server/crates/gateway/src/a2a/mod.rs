//! Serves A2A. Each request is answered in the version that its method's name belongs to.

pub mod card;
mod errors;
mod params;
mod shapes;

use crate::{extract::IdempotencyKey, hang_ups::HangUp};
use axum::{
    Extension, Json,
    body::Bytes,
    extract::State,
    http::{HeaderMap, Uri, header::CONTENT_TYPE},
    response::{
        IntoResponse, Response, Sse,
        sse::{Event, KeepAlive},
    },
};
use clients::a2a::wire::{Method, ResultKind, Version};
use errors::{RpcError, response};
use features::plans::{A2aTasks, stored_tasks::A2aTask};
use futures::{
    Stream, StreamExt,
    stream::{self, BoxStream},
};
use serde_json::{Value, json};
use std::{convert::Infallible, pin::pin, sync::Arc, time::Duration};

/// A cancel waits this long for its task to end, which is longer than an abort waits for an agent.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(20);

type RpcResult<T = Value> = Result<T, RpcError>;

enum RpcReply {
    One(Value),
    Events(BoxStream<'static, RpcResult>),
}

pub async fn call(
    State(tasks): State<Arc<A2aTasks>>,
    Extension(hang_up): Extension<HangUp>,
    uri: Uri,
    headers: HeaderMap,
    key: IdempotencyKey,
    body: Bytes,
) -> Response {
    let request: Option<Value> = str::from_utf8(&body)
        .ok()
        .and_then(|it| clients::json::parse(it.trim_start_matches('\u{feff}')));
    let asked = asked_version(&uri, &headers);
    let field = |name| request.as_ref().map_or(&Value::Null, |request| &request[name]);
    let id = Some(field("id"))
        .filter(|id| id.is_string() || id.is_number())
        .cloned()
        .unwrap_or_default();
    let method = field("method").as_str().and_then(Method::read);
    let is_new = field("method")
        .as_str()
        .map_or(asked.is_some(), |name| name.starts_with(char::is_uppercase));
    let version = if is_new { Version::V1 } else { Version::V03 };
    let is_served = |it: &String| {
        ["0.3", "1.0"].iter().any(|served| it == served || it.starts_with(&format!("{served}.")))
    };
    let has_bad_id = !field("id").is_null() && id.is_null();
    let reply = match (field("method").as_str(), method) {
        _ if is_declared_as_text(&headers) => {
            Err(errors::CONTENT_TYPE.with("Send the request as application/json."))
        }
        _ if request.is_none() => Err(errors::BAD_JSON.with("The body is not JSON.")),
        (name, _) if name.is_none() || field("jsonrpc") != "2.0" => {
            Err(errors::BAD_REQUEST.with("Send one JSON-RPC 2.0 request, with a method."))
        }
        _ if has_bad_id => Err(errors::BAD_REQUEST.with("An id is a string, a number or null.")),
        _ if asked.is_some_and(|it| !is_served(&it)) => {
            Err(errors::VERSION.with("Forge speaks A2A 0.3 and 1.0."))
        }
        (_, Some((method, _))) => {
            let handler = RpcHandler { tasks, version, hang_up };
            handler.answer(method, field("params"), key.0.as_deref()).await
        }
        (name, None) => Err(not_offered(name.unwrap_or_default())),
    };
    // A client that subscribes reads only events, so its error is one too.
    let reply = match (reply, method) {
        (Err(error), Some((Method::Subscribe, _))) if error.is_unknown_task() => {
            Ok(RpcReply::Events(stream::iter([Err(error)]).boxed()))
        }
        (reply, _) => reply,
    };
    match reply {
        Ok(RpcReply::One(result)) => Json(response(&id, version, Ok(result))).into_response(),
        Err(error) => Json(response(&id, version, Err(error))).into_response(),
        Ok(RpcReply::Events(events)) => {
            let events = events.map(move |it| {
                Ok::<_, Infallible>(Event::default().data(response(&id, version, it).to_string()))
            });
            // Without this header, nginx would buffer the events.
            ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default()))
                .into_response()
        }
    }
}

/// A request with no type, or with the one that `curl -d` sets by itself, is read as JSON.
fn is_declared_as_text(headers: &HeaderMap) -> bool {
    let kind = headers.get(CONTENT_TYPE).and_then(|it| it.to_str().ok()).map(str::to_lowercase);
    kind.is_some_and(|it| !it.contains("json") && !it.contains("x-www-form-urlencoded"))
}

fn asked_version(uri: &Uri, headers: &HeaderMap) -> Option<String> {
    let mut pairs = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let in_query =
        pairs.find(|(name, _)| name.eq_ignore_ascii_case("a2a-version")).map(|(_, value)| value);
    contract::text::non_blank(
        headers.get("a2a-version").and_then(|it| it.to_str().ok()).or(in_query.as_deref())?,
    )
}

fn not_offered(method: &str) -> RpcError {
    let no_card = "Forge has no extended card.";
    match method {
        "agent/getAuthenticatedExtendedCard" => errors::NO_EXTENDED_CARD.with(no_card),
        "GetExtendedAgentCard" => errors::UNSUPPORTED.with(no_card),
        _ if method.contains("ushNotificationConfig") => {
            errors::NO_PUSH.with("Forge sends no push notifications. Stream or poll instead.")
        }
        _ => errors::UNKNOWN_METHOD.with("There is no such method."),
    }
}

#[derive(Clone)]
struct RpcHandler {
    tasks: Arc<A2aTasks>,
    version: Version,
    hang_up: HangUp,
}

impl RpcHandler {
    async fn answer(
        self,
        method: Method,
        params: &Value,
        key: Option<&str>,
    ) -> RpcResult<RpcReply> {
        let (tasks, version, configuration) = (&self.tasks, self.version, &params["configuration"]);
        let messages =
            params::history_length(if configuration.is_object() { configuration } else { params })?;
        Ok(RpcReply::One(match method {
            Method::Send | Method::Stream => {
                let (id, had_effect) = tasks.send(params::message(params)?, key).await?;
                let mut task = tasks.get(&id, messages).await?;
                if method == Method::Stream {
                    let goes_on = had_effect && !shapes::is_at_rest(&task);
                    return self.events(task, goes_on).await;
                }
                if had_effect
                    && version.pick(
                        configuration["blocking"] == true,
                        configuration["returnImmediately"] != true,
                    )
                {
                    self.wait_until(&task, shapes::is_at_rest).await?;
                    task = tasks.get(&id, messages).await?;
                }
                version.result(ResultKind::Task, self.task_with_result(&task).await?)
            }
            Method::Get => {
                self.task_with_result(&tasks.get(&params::task_id(params)?, messages).await?)
                    .await?
            }
            Method::Cancel => {
                let task = tasks.get(&params::task_id(params)?, 0).await?;
                match tasks.cancel(&task).await {
                    Err(kernel::Error::Conflict(why)) => {
                        return Err(errors::CANNOT_CANCEL.with(why));
                    }
                    cancelled => cancelled?,
                }
                tokio::time::timeout(
                    CANCEL_TIMEOUT,
                    self.wait_until(&task, |it| it.status.has_ended()),
                )
                .await
                .ok();
                self.task_with_result(&tasks.get(&task.id, messages).await?).await?
            }
            Method::Subscribe => {
                let task = tasks.get(&params::task_id(params)?, messages).await?;
                let goes_on = !task.status.has_ended();
                if !goes_on && version == Version::V1 {
                    return Err(errors::UNSUPPORTED.with("This task has ended. GetTask reads it."));
                }
                return self.events(task, goes_on).await;
            }
            Method::List => self.list(params).await?,
        }))
    }

    async fn list(&self, params: &Value) -> RpcResult {
        let (size, token) = (params::page_size(params)?, params::id(params, "pageToken")?);
        // A message may hold a whole plan, so there is no history unless it is asked for.
        let messages =
            if params["historyLength"].is_null() { 0 } else { params::history_length(params)? };
        let (page, total) =
            self.tasks.list(&params::filter(params)?, token.as_deref(), size, messages).await?;
        let mut tasks = Vec::new();
        for task in &page.items {
            let result = if params["includeArtifacts"] == true {
                Some(self.tasks.result(task).await?)
            } else {
                None
            };
            tasks.push(shapes::task(self.version, task, result));
        }
        Ok(json!({
            "tasks": tasks, "nextPageToken": page.next_cursor.unwrap_or_default(),
            "pageSize": size, "totalSize": total,
        }))
    }

    async fn task_with_result(&self, task: &A2aTask) -> RpcResult {
        Ok(shapes::task(self.version, task, Some(self.tasks.result(task).await?)))
    }

    /// Waits until `holds` is true of the task, or until Forge stops or the client hangs up.
    async fn wait_until(&self, task: &A2aTask, holds: fn(&A2aTask) -> bool) -> RpcResult<()> {
        let mut changes = pin!(self.tasks.watch(task).take_until(self.hang_up.0.cancelled()));
        while changes.next().await.is_some() && !holds(&self.tasks.get(&task.id, 0).await?) {}
        Ok(())
    }

    async fn events(&self, task: A2aTask, goes_on: bool) -> RpcResult<RpcReply> {
        let mut first =
            vec![Ok(self.version.result(ResultKind::Task, self.task_with_result(&task).await?))];
        if !goes_on && self.version == Version::V03 {
            first.push(Ok(shapes::status_update(self.version, &task)));
        }
        let later = stream::iter(goes_on.then(|| self.clone().changes(task))).flatten();
        Ok(RpcReply::Events(stream::iter(first).chain(later).boxed()))
    }

    /// Streams the task's changes, up to the first that ends it or makes it wait for its sender.
    fn changes(self, task: A2aTask) -> impl Stream<Item = RpcResult> {
        let ticks = self.tasks.watch(&task).boxed();
        let batches = stream::unfold(Some((self, ticks, task)), async |state| {
            let (handler, mut ticks, last_sent) = state?;
            ticks.next().await?;
            Some(match handler.events_since(&last_sent).await {
                Err(error) => (vec![Err(error)], None),
                Ok((task, events)) => {
                    let goes_on = events.is_empty() || !shapes::is_at_rest(&task);
                    (
                        events.into_iter().map(Ok).collect(),
                        goes_on.then_some((handler, ticks, task)),
                    )
                }
            })
        });
        batches.flat_map(stream::iter)
    }

    async fn events_since(&self, last_sent: &A2aTask) -> RpcResult<(A2aTask, Vec<Value>)> {
        let (task, mut events) = (self.tasks.get(&last_sent.id, 0).await?, Vec::new());
        let has_moved = shapes::state_of(task.status) != shapes::state_of(last_sent.status);
        if has_moved {
            events.push(shapes::artifact_update(
                self.version,
                &task,
                self.tasks.result(&task).await?,
            ));
        }
        if has_moved || task.message != last_sent.message {
            events.push(shapes::status_update(self.version, &task));
        }
        Ok((task, events))
    }
}
