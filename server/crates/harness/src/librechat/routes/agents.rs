//! Reading the agents, and the models on offer.

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::Response;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::answers;
use crate::librechat::json::{Document, USER_ID};
use crate::librechat::options::{MODEL, PROVIDER};
use crate::librechat::world::{Shared, World};
use crate::librechat::{Access, Agent};

const LARGEST_PAGE: usize = 100;
/// The agents never change.
const WRITTEN_AT: &str = "2026-01-01T00:00:00.000Z";

#[derive(Deserialize)]
pub struct ListQuery {
    limit: Option<usize>,
    cursor: Option<String>,
    search: Option<String>,
}

pub async fn list(State(shared): State<Shared>, Query(query): Query<ListQuery>) -> Response {
    shared.read(|world| {
        let search = query.search.unwrap_or_default().to_lowercase();
        let mut agents: Vec<&Agent> = (world.options.agents.iter())
            .filter(|agent| agent.access == Access::Listed)
            .filter(|agent| agent.name.to_lowercase().contains(&search))
            .collect();
        // A cursor that makes no sense gives the first page again.
        let seen = agents.iter().position(|agent| Some(cursor_after(agent)) == query.cursor);
        agents.drain(..seen.map_or(0, |index| index + 1));
        let limit = query.limit.map_or(usize::MAX, |limit| limit.clamp(1, LARGEST_PAGE));
        let has_more = agents.len() > limit;
        agents.truncate(limit);
        answers::ok(json!({
            "object": "list",
            "data": agents.iter().map(|agent| summary(agent)).collect::<Value>(),
            "first_id": agents.first().map(|agent| &agent.id),
            "last_id": agents.last().map(|agent| &agent.id),
            "has_more": has_more,
            "after": agents.last().filter(|_| has_more).map(|agent| cursor_after(agent)),
        }))
    })
}

pub async fn show(State(shared): State<Shared>, Path(id): Path<String>) -> Response {
    shared.read(|world| match find(world, &id) {
        Err((status, message)) => answers::refusal(status, message),
        Ok(agent) => answers::ok(summary(agent).with(json!({
            "provider": PROVIDER, "model": agent.model, "instructions": "", "model_parameters": {},
            "recursion_limit": world.options.step_limit * 2,
            "tools": ["echo_mcp_forge", "wait_mcp_forge", "fail_mcp_forge"],
            "mcpServerNames": ["forge"], "tool_kwargs": [], "agent_ids": [], "edges": [],
            "conversation_starters": [], "versions": [], "version": 1, "isPublic": false,
            "createdAt": WRITTEN_AT, "__v": 0,
        }))),
    })
}

pub async fn models() -> Response {
    answers::ok(json!({PROVIDER: [MODEL]}))
}

/// The agent, or the status and message with which it is refused.
pub fn find<'a>(world: &'a World, id: &str) -> Result<&'a Agent, (StatusCode, &'static str)> {
    match world.options.agents.iter().find(|agent| agent.id == id) {
        None => Err((StatusCode::NOT_FOUND, "agent not found")),
        Some(agent) if agent.access == Access::Private => {
            Err((StatusCode::FORBIDDEN, "Insufficient permissions to access this agent"))
        }
        Some(agent) => Ok(agent),
    }
}

/// A list does not tell an agent's model.
fn summary(agent: &Agent) -> Value {
    json!({
        "_id": database_id(agent), "id": agent.id, "name": agent.name, "author": USER_ID,
        "category": "general", "is_promoted": false, "updatedAt": WRITTEN_AT,
    })
    .with_some("description", agent.description.clone())
}

fn cursor_after(agent: &Agent) -> String {
    STANDARD.encode(json!({"updatedAt": WRITTEN_AT, "_id": database_id(agent)}).to_string())
}

fn database_id(agent: &Agent) -> String {
    Uuid::new_v5(&Uuid::NAMESPACE_OID, agent.id.as_bytes()).simple().to_string()[..24].to_owned()
}
