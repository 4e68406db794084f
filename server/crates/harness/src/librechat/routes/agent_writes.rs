//! Creating, changing and deleting agents.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Response;
use serde_json::{Value, json};

use super::{Fields, answers};
use crate::librechat::Fault;
use crate::librechat::agents::{Agents, Purpose, Settings};
use crate::librechat::json::Document;
use crate::librechat::world::Shared;

pub async fn create(State(shared): State<Shared>, fields: Fields) -> Response {
    shared.update(|world| {
        let settings = match check(&world.agents, &fields, Purpose::Create) {
            Ok(settings) => settings,
            Err((status, body)) => return answers::json(status, body),
        };
        let created = world.agents.create(settings, &world.mcp, world.now).with_versions();
        match world.take_fault(|fault| matches!(fault, Fault::LoseAgentReply)) {
            Some(_) => answers::cut_connection(),
            None => answers::json(StatusCode::CREATED, created),
        }
    })
}

pub async fn update(
    State(shared): State<Shared>,
    Path(id): Path<String>,
    fields: Fields,
) -> Response {
    shared.update(|world| {
        if let Err((status, message)) = world.agents.find(&id) {
            return answers::refusal(status, message);
        }
        let settings = match check(&world.agents, &fields, Purpose::Update) {
            Ok(settings) => settings,
            Err((status, body)) => return answers::json(status, body),
        };
        let agent = world.agents.update(&id, settings, &world.mcp, world.now);
        let agent = agent.expect("the agent has just been found");
        answers::ok(agent.with_versions().with(json!({"version": agent.version()})))
    })
}

pub async fn delete(State(shared): State<Shared>, Path(id): Path<String>) -> Response {
    shared.update(|world| {
        if let Err((status, message)) = world.agents.find(&id) {
            return answers::refusal(status, message);
        }
        world.agents.delete(&id);
        answers::ok(json!({"message": "Agent deleted"}))
    })
}

fn check(
    agents: &Agents,
    fields: &Fields,
    purpose: Purpose,
) -> Result<Settings, (StatusCode, Value)> {
    let settings = Settings::parse(&fields.0, purpose).map_err(|problems| {
        (StatusCode::BAD_REQUEST, json!({"error": "Invalid request data", "details": problems}))
    })?;
    agents.refuse_edges(&settings).map_or(Ok(settings), Err)
}
