//! Reading stored messages and conversations, and setting a title.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::{Fields, answers};
use crate::librechat::world::Shared;

const LONGEST_TITLE: usize = 1024;

pub async fn messages(State(shared): State<Shared>, Path(id): Path<String>) -> Response {
    matching_messages(&shared, &id, |_| true)
}

pub async fn message(
    State(shared): State<Shared>,
    Path((conversation_id, message_id)): Path<(String, String)>,
) -> Response {
    matching_messages(&shared, &conversation_id, |message| message["messageId"] == message_id)
}

fn matching_messages(shared: &Shared, id: &str, wanted: impl Fn(&&Value) -> bool) -> Response {
    shared.read(|world| match world.history.messages(id) {
        Some(messages) => answers::ok(messages.iter().filter(wanted).cloned().collect()),
        None => answers::json(StatusCode::NOT_FOUND, json!({"error": "Conversation not found"})),
    })
}

pub async fn show(State(shared): State<Shared>, Path(id): Path<String>) -> Response {
    let conversation = shared.read(|world| world.history.conversation(&id).cloned());
    conversation.map_or(StatusCode::NOT_FOUND.into_response(), answers::ok)
}

pub async fn update(State(shared): State<Shared>, Fields(body): Fields) -> Response {
    let problem = match (body["arg"]["conversationId"].as_str(), body["arg"].get("title")) {
        (None | Some(""), _) => "conversationId is required",
        (_, None) => "title is required",
        (Some(id), Some(Value::String(title))) => {
            let fields =
                json!({"title": String::from_iter(title.trim().chars().take(LONGEST_TITLE))});
            let saved =
                shared.update(|world| world.history.save_conversation(id, fields, world.now));
            return answers::json(StatusCode::CREATED, saved);
        }
        (_, Some(_)) => "title must be a string",
    };
    answers::json(StatusCode::BAD_REQUEST, json!({"error": problem}))
}
