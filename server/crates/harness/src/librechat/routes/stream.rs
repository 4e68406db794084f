//! `GET /api/agents/chat/stream/{id}`

use std::io;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::mpsc::UnboundedReceiver;

use super::answers;
use crate::librechat::runs::Delivery;
use crate::librechat::world::Shared;

const HEADERS: [(&str, &str); 4] = [
    ("content-type", "text/event-stream"),
    ("content-encoding", "identity"),
    ("cache-control", "no-cache, no-transform"),
    ("x-accel-buffering", "no"),
];

#[derive(Deserialize)]
pub struct StreamQuery {
    resume: Option<String>,
}

pub async fn stream(
    State(shared): State<Shared>,
    Path(id): Path<String>,
    Query(query): Query<StreamQuery>,
) -> Response {
    let version = shared.read(|world| world.options.version);
    let resume = query.resume.as_deref() == Some("true");
    let Some(deliveries) = shared.update(|world| world.subscribe(&id, resume)) else {
        let message = "The generation job does not exist or has expired.";
        let body = json!({"error": "Stream not found", "message": message});
        return answers::about_run(version, StatusCode::NOT_FOUND, body);
    };
    let frames = futures::stream::unfold(Subscription { shared, deliveries }, Subscription::next);
    answers::with_protocol_header(version, (HEADERS, Body::from_stream(frames)).into_response())
}

/// Lives as long as the response's body, so it is dropped when the client hangs up.
struct Subscription {
    shared: Shared,
    deliveries: UnboundedReceiver<Delivery>,
}

impl Subscription {
    async fn next(mut self) -> Option<(io::Result<String>, Self)> {
        match self.deliveries.recv().await? {
            Delivery::Frame(frame) => Some((Ok(frame), self)),
            Delivery::Cut => {
                // hyper flushes when the body is pending, and discards its buffer on an error.
                tokio::time::sleep(Duration::from_millis(1)).await;
                Some((Err(answers::connection_cut()), self))
            }
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.shared.update(|world| {
            self.deliveries.close();
            world.forget_departed();
        });
    }
}
