//! LibreChat's database of conversations and messages. It survives a restart.

use std::collections::HashMap;

use serde_json::{Value, json};
use uuid::Uuid;

use super::Version;
use super::clock::Time;
use super::json::{Document, USER_ID, random_hex};

pub const DEFAULT_TITLE: &str = "New Chat";

pub struct History {
    version: Version,
    conversations: HashMap<String, Conversation>,
}

struct Conversation {
    document: Value,
    messages: Vec<Value>,
}

impl History {
    pub fn new(version: Version) -> Self {
        Self { version, conversations: HashMap::new() }
    }

    pub fn conversation(&self, id: &str) -> Option<&Value> {
        Some(&self.conversations.get(id)?.document)
    }

    pub fn messages(&self, conversation_id: &str) -> Option<&[Value]> {
        Some(&self.conversations.get(conversation_id)?.messages)
    }

    pub fn titles(&self) -> HashMap<String, String> {
        self.conversations
            .iter()
            .filter_map(|(id, stored)| {
                Some((id.clone(), stored.document["title"].as_str()?.into()))
            })
            .filter(|(_, title)| title != DEFAULT_TITLE)
            .collect()
    }

    /// The prompts on the way from the root to `message_id`. An unknown id has none.
    pub fn prompts_up_to(&self, conversation_id: &str, message_id: &str) -> Vec<String> {
        let mut wanted = Some(message_id);
        let mut prompts = Vec::new();
        for message in self.messages(conversation_id).unwrap_or_default().iter().rev() {
            if message["messageId"].as_str() == wanted {
                wanted = message["parentMessageId"].as_str();
                if message["isCreatedByUser"] == true {
                    prompts.extend(message["text"].as_str().map(str::to_owned));
                }
            }
        }
        prompts.reverse();
        prompts
    }

    /// Creates the conversation if necessary, and overwrites only the given fields.
    pub fn save_conversation(&mut self, id: &str, fields: Value, now: Time) -> Value {
        let stored = self.conversations.entry(id.to_owned()).or_insert_with(|| Conversation {
            document: blank_conversation(self.version, id, now),
            messages: Vec::new(),
        });
        stored.document = stored.document.take().with(fields).with(json!({"updatedAt": now.iso()}));
        stored.document.clone()
    }

    /// Creates the message if necessary, and overwrites only the given fields.
    pub fn save_message(&mut self, conversation_id: &str, fields: Value, now: Time) {
        // LibreChat runs a conversation with any id, but silently drops its messages.
        if Uuid::try_parse(conversation_id).is_err() {
            return;
        }
        let Some(stored) = self.conversations.get_mut(conversation_id) else { return };
        let known = stored.messages.iter().position(|old| old["messageId"] == fields["messageId"]);
        let index = known.unwrap_or_else(|| {
            stored.messages.push(blank_message(self.version, now));
            if let Value::Array(ids) = &mut stored.document["messages"] {
                ids.push(random_hex(24).into());
            }
            stored.messages.len() - 1
        });
        let message = &mut stored.messages[index];
        *message = message.take().with(fields).with(json!({"updatedAt": now.iso()}));
    }
}

fn blank_conversation(version: Version, id: &str, now: Time) -> Value {
    json!({
        "_id": random_hex(24), "__v": 0, "conversationId": id, "user": USER_ID,
        "createdAt": now.iso(), "title": DEFAULT_TITLE, "endpoint": null, "isArchived": false,
        "files": [], "messages": [], "tags": [],
    })
    .with(match version {
        Version::V085 => json!({"expiredAt": null}),
        Version::V088 => json!({"isTemporary": false, "chatProjectId": null}),
    })
}

fn blank_message(version: Version, now: Time) -> Value {
    json!({
        "createdAt": now.iso(), "endpoint": "agents", "model": null,
        "error": false, "unfinished": false,
    })
    .with(match version {
        Version::V085 => json!({"expiredAt": null}),
        Version::V088 => json!({"isTemporary": false}),
    })
}
