//! The agent's card and its JSON-RPC methods.

use super::{
    script::{Move, Options, Received},
    tasks::Task,
    version::Version,
};
use crate::locked;
use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, State},
    http::{HeaderMap, StatusCode},
    response::{AppendHeaders, IntoResponse, Response, Sse, sse::Event},
    routing::{get, post},
};
use futures::{Stream, StreamExt, stream};
use serde_json::{Value, json};
use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    sync::{Arc, Mutex},
};
use tokio::sync::watch;

pub type Director = Box<dyn Fn(&Received) -> Vec<Move> + Send>;

pub struct AgentState {
    pub options: Options,
    pub url: String,
    pub director: Mutex<Director>,
    pub received: Mutex<Vec<Received>>,
    pub tasks: Mutex<HashMap<String, Arc<Task>>>,
    pub open_gates: watch::Sender<HashSet<String>>,
}

pub fn router(agent: Arc<AgentState>) -> Router {
    let routes =
        Router::new().route("/", post(call)).route("/.well-known/agent-card.json", get(card));
    routes.layer(DefaultBodyLimit::disable()).with_state(agent)
}

async fn card(State(agent): State<Arc<AgentState>>) -> Result<Json<Value>, StatusCode> {
    let (options, url) = (agent.options, &agent.url);
    let mut card = options.version.pick(
        json!({"url": url, "preferredTransport": "JSONRPC", "protocolVersion": "0.3.0"}),
        json!({"supportedInterfaces": [
            {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"},
        ]}),
    );
    (card["name"], card["capabilities"]) =
        (json!("Simulated"), json!({"streaming": options.streams}));
    options.has_card.then_some(Json(card)).ok_or(StatusCode::NOT_FOUND)
}

struct Call {
    agent: Arc<AgentState>,
    id: Value,
    params: Value,
}

async fn call(
    State(agent): State<Arc<AgentState>>,
    headers: HeaderMap,
    Json(mut request): Json<Value>,
) -> Response {
    let (version, streams) = (agent.options.version, agent.options.streams);
    let call = Call { agent, id: request["id"].take(), params: request["params"].take() };
    let is = |old, new| request["method"] == version.pick::<&str>(old, new);
    let named = call.params["id"].as_str().or(call.params["message"]["taskId"].as_str());
    let task = named.map(|id| locked(&call.agent.tasks).get(id).cloned());
    let wants_stream = is("message/stream", "SendStreamingMessage");
    match task {
        _ if version == Version::V1 && !headers.contains_key("a2a-version") => {
            call.error(-32009, "Version not supported")
        }
        _ if wants_stream && !streams => {
            call.error(-32004, "Streaming is not supported by the agent")
        }
        Some(None) => call.error(-32001, "Task not found"),
        task if wants_stream || is("message/send", "SendMessage") => {
            call.send(task.flatten(), headers, wants_stream).await
        }
        Some(Some(task)) if is("tasks/get", "GetTask") => call.result(task.read().0),
        Some(Some(task)) if is("tasks/cancel", "CancelTask") && task.has_ended() => {
            call.error(-32002, "Task cannot be canceled")
        }
        Some(Some(task)) if is("tasks/cancel", "CancelTask") => {
            task.cancel();
            call.result(task.read().0)
        }
        Some(Some(task)) if is("", "SubscribeToTask") && task.has_ended() => {
            call.error(-32004, "Task is already completed")
        }
        Some(Some(task)) if is("", "SubscribeToTask") => {
            let (task, events) = task.read();
            call.stream(stream::iter([json!({"task": task})]).chain(events))
        }
        None if is("", "ListTasks") => {
            let tasks =
                Vec::from_iter(locked(&call.agent.tasks).values().map(|task| task.read().0));
            call.result(json!({
                "totalSize": tasks.len(), "tasks": tasks, "nextPageToken": "", "pageSize": 100,
            }))
        }
        _ => call.error(-32601, "Method not found"),
    }
}

impl Call {
    async fn send(
        self,
        task: Option<Arc<Task>>,
        headers: HeaderMap,
        wants_stream: bool,
    ) -> Response {
        let (agent, message) = (&self.agent, &self.params["message"]);
        let (version, configuration) = (agent.options.version, &self.params["configuration"]);
        let part = |kind| {
            message["parts"]
                .as_array()
                .into_iter()
                .flatten()
                .find_map(|part| part.get(kind))
                .cloned()
                .unwrap_or_default()
        };
        let received = Received {
            text: part("text").as_str().unwrap_or_default().to_owned(),
            data: part("data"),
            headers,
        };
        let is_new = task.is_none();
        let task = task.unwrap_or_else(|| Task::new(version, message.clone()));
        let (first, events) = task.read();
        if is_new {
            let moves = locked(&agent.director)(&received);
            locked(&agent.received).push(received);
            match &moves[..] {
                [Move::Refuse { status, headers }] => {
                    return (
                        StatusCode::from_u16(*status).unwrap_or_default(),
                        AppendHeaders(headers.clone()),
                    )
                        .into_response();
                }
                [Move::Hang] => std::future::pending().await,
                [Move::Message(text)] | [Move::Gate(_), Move::Message(text)] => {
                    if let Move::Gate(gate) = &moves[0] {
                        agent.open_gates.subscribe().wait_for(|it| it.contains(gate)).await.ok();
                    }
                    let message = version.result(["message"; 2], version.message(text));
                    return if wants_stream {
                        self.stream(stream::iter([message]))
                    } else {
                        self.result(message)
                    };
                }
                _ => {}
            }
            locked(&agent.tasks).insert(task.id.clone(), task.clone());
            tokio::spawn(task.clone().play(moves, agent.open_gates.subscribe()));
        } else {
            task.answer(received.text);
        }
        if wants_stream {
            return self.stream(
                stream::iter(is_new.then(|| version.result(["task"; 2], first))).chain(events),
            );
        } else if version
            .pick(configuration["blocking"] != false, configuration["returnImmediately"] != true)
        {
            events.count().await;
        }
        self.result(version.result(["task"; 2], task.read().0))
    }

    fn result(&self, result: Value) -> Response {
        Json(json!({"jsonrpc": "2.0", "id": self.id, "result": result})).into_response()
    }

    fn error(&self, code: i32, message: &str) -> Response {
        Json(json!({"jsonrpc": "2.0", "id": self.id, "error": {"code": code, "message": message}}))
            .into_response()
    }

    fn stream(&self, results: impl Stream<Item = Value> + Send + 'static) -> Response {
        let id = self.id.clone();
        let event = move |result| {
            Event::default().data(json!({"jsonrpc": "2.0", "id": id, "result": result}).to_string())
        };
        Sse::new(results.map(event).map(Ok::<_, Infallible>)).into_response()
    }
}
