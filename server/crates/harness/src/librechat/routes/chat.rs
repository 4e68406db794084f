//! Asking after a run, aborting it, and approving its tool call.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Response;
use serde_json::{Value, json};

use super::guards::limit_rate;
use super::{Fields, answers};
use crate::librechat::json::Document;
use crate::librechat::runs::Run;
use crate::librechat::world::{Shared, World};
use crate::librechat::{Fault, Version};

pub async fn active(State(shared): State<Shared>) -> Response {
    answers::ok(json!({"activeJobIds": shared.read(World::active_ids)}))
}

pub async fn status(State(shared): State<Shared>, Path(id): Path<String>) -> Response {
    shared.read(|world| {
        let status = world.find_run(&id).map_or(json!({"active": false}), Run::status);
        answers::about_run(world.options.version, StatusCode::OK, status)
    })
}

pub async fn abort(State(shared): State<Shared>, fields: Fields) -> Response {
    let named = fields.text("streamId").or(fields.text("conversationId"));
    let is_for_abort = |fault: &Fault| matches!(fault, Fault::EndBeforeAbort(_));
    if let Some(Fault::EndBeforeAbort(gate)) = shared.update(|world| world.take_fault(is_for_abort))
    {
        shared.update(|world| world.open_gates.insert(gate));
        shared.until(|stats| stats.active.iter().all(|id| Some(id.as_str()) != named)).await;
    }
    shared.update(|world| {
        let (status, body) = abort_named(world, named);
        answers::about_run(world.options.version, status, body)
    })
}

fn abort_named(world: &mut World, named: Option<&str>) -> (StatusCode, Value) {
    let version = world.options.version;
    let id = named.filter(|&id| id != "new");
    let active = world.active_ids();
    let victim = match (id.and_then(|id| world.find_run(id)), version) {
        (Some(run), _) => Some(run.id().to_owned()),
        // Whatever id was sent, v0.8.5 takes the account's oldest run in its place.
        (None, Version::V085) => active.into_iter().next(),
        (None, Version::V088) if named != Some("new") => None,
        (None, Version::V088) if active.len() > 1 => {
            return (StatusCode::CONFLICT, json!({"code": "AMBIGUOUS_ACTIVE_RUN"}));
        }
        (None, Version::V088) => active.into_iter().next(),
    };
    let Some(victim) = victim else {
        let body = json!({"error": "Job not found"})
            .with_if(id.is_some() || version == Version::V088, json!({"streamId": id}));
        return (StatusCode::NOT_FOUND, body);
    };
    world.abort(&victim);
    world.tally.aborted.push(victim.clone());
    (StatusCode::OK, json!({"success": true, "aborted": victim}))
}

pub async fn resume(State(shared): State<Shared>, fields: Fields) -> Response {
    shared.update(|world| limit_rate(world, &fields, approve))
}

/// Every decision counts as an approval.
fn approve(world: &mut World, fields: &Fields) -> Response {
    let id = fields.text("conversationId").unwrap_or_default();
    let (status, body) = if world.approve(id) {
        (StatusCode::OK, json!({"streamId": id, "conversationId": id, "status": "resuming"}))
    } else {
        (StatusCode::NOT_FOUND, json!({"error": "No paused generation for this conversation"}))
    };
    answers::about_run(world.options.version, status, body)
}
