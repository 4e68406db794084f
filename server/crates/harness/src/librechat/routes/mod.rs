//! The HTTP routes, and which guards stand before each.

mod agent_writes;
mod agents;
mod answers;
mod auth;
mod chat;
mod completions;
mod conversations;
mod guards;
mod permissions;
mod start;
mod stream;
mod tools;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use serde_json::{Value, json};

use super::world::Shared;

const START: &str = "/api/agents/chat/agents";
const ABORT: &str = "/api/agents/chat/abort";

pub fn router(shared: Shared) -> Router {
    // A layer guards the routes above it.
    Router::new()
        .route(START, post(start::start))
        .route(ABORT, post(chat::abort))
        .route("/api/agents/chat/resume", post(chat::resume))
        .route("/api/agents/chat/active", get(chat::active))
        .route("/api/agents/chat/status/{id}", get(chat::status))
        .route("/api/agents/chat/stream/{id}", get(stream::stream))
        .route("/api/agents", get(agents::list).post(agent_writes::create))
        .route("/api/agents/tools", get(tools::built_in))
        .route(
            "/api/agents/{id}",
            get(agents::show).patch(agent_writes::update).delete(agent_writes::delete),
        )
        .route("/api/agents/{id}/expanded", get(agents::show))
        .route("/api/permissions/search-principals", get(permissions::search))
        .route("/api/permissions/agent/{id}", get(permissions::show).put(permissions::update))
        .route_layer(from_fn_with_state(shared.clone(), guards::require_good_standing))
        .route("/api/models", get(agents::models))
        .route("/api/mcp/servers", get(tools::mcp_servers))
        .route("/api/mcp/tools", get(tools::of_mcp_servers))
        .route("/api/messages/{conversation}", get(conversations::messages))
        .route("/api/messages/{conversation}/{message}", get(conversations::message))
        .route("/api/convos/update", post(conversations::update))
        .route("/api/convos/{id}", get(conversations::show))
        .route("/api/auth/logout", post(auth::logout))
        .route_layer(from_fn_with_state(shared.clone(), guards::require_token))
        .route("/api/agents/v1/models", get(completions::models))
        .route("/api/agents/v1/chat/completions", post(completions::complete))
        .route("/api/auth/login", post(auth::login))
        .route("/api/auth/refresh", post(auth::refresh))
        .route("/health", get(async || answers::html(StatusCode::OK, "OK")))
        .route(
            "/c/{id}",
            get("This LibreChat is simulated. A real one shows the conversation here."),
        )
        .layer(from_fn_with_state(shared.clone(), guards::require_server_up))
        .with_state(shared)
}

/// A JSON body of any shape, as LibreChat's handlers see it. No body is `null`.
struct Fields(Value);

impl Fields {
    /// A string field. As in JavaScript, an empty one counts as missing.
    fn text(&self, name: &str) -> Option<&str> {
        self.0[name].as_str().filter(|text| !text.is_empty())
    }
}

impl<S: Send + Sync> FromRequest<S> for Fields {
    type Rejection = Response;

    async fn from_request(request: Request, state: &S) -> Result<Self, Response> {
        let bytes =
            Bytes::from_request(request, state).await.map_err(IntoResponse::into_response)?;
        if bytes.is_empty() {
            return Ok(Fields(Value::Null));
        }
        serde_json::from_slice(&bytes).map(Fields).map_err(|_| {
            let message = "The request body contains malformed JSON";
            let body = json!({"error": "Invalid JSON format", "message": message});
            answers::json(StatusCode::BAD_REQUEST, body)
        })
    }
}
