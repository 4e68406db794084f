use crate::{
    Gateway,
    problems::{Answer, Refusal},
};
use axum::{Json, Router, extract::State, routing::get};
use engine::Engine;
use serde_json::{Value, json};

pub fn routes() -> Router<Gateway> {
    Router::new().route("/health", get(health)).route("/api/health", get(health))
}

/// An outside service that is down does not count: a restart of Forge would not mend it.
async fn health(State(engine): State<Engine>) -> Answer<Json<Value>> {
    match engine.is_healthy().await {
        true => Ok(Json(json!({"status": "ok"}))),
        false => Err(Refusal::new(503, "Forge cannot reach its database.")),
    }
}
