//! The edges along which one agent hands a run to another.

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::settings::wrong_type;
use super::{Agents, Settings};
use crate::librechat::{Access, Version};

const ENDS: [&str; 2] = ["from", "to"];
const TEXTS: [&str; 3] = ["description", "prompt", "promptKey"];
const OTHERS: [&str; 2] = ["edgeType", "excludeResults"];

impl Agents {
    /// The status and body with which a write is refused for the agents that its edges name.
    pub fn refuse_edges(&self, settings: &Settings) -> Option<(StatusCode, Value)> {
        let refuse = |status, error: &str, access: fn(Option<Access>) -> bool| {
            let ends = settings.edges().iter().flat_map(|edge| ENDS.map(|end| &edge[end]));
            let ids: Vec<_> = (ends.flat_map(ids_of))
                .filter(|id| access(self.get(id).map(|agent| agent.access)))
                .collect();
            (!ids.is_empty()).then(|| (status, json!({"error": error, "agent_ids": ids})))
        };
        let missing = "One or more agents referenced in edges do not exist";
        let hidden = "You do not have access to one or more agents referenced in edges";
        refuse(StatusCode::BAD_REQUEST, missing, |access| access.is_none())
            .filter(|_| self.version == Version::V088)
            .or_else(|| {
                refuse(StatusCode::FORBIDDEN, hidden, |access| {
                    matches!(access, Some(Access::Unlisted | Access::Private))
                })
            })
    }
}

/// Brings an edge into its stored form, and returns its problems. An empty text is stored as
/// `null`, which is refused when it is sent back.
pub fn parse(index: usize, edge: &mut Value) -> Vec<Value> {
    let is_wrong = |name: &&str| match edge.get(name) {
        None => ENDS.contains(name),
        Some(Value::Array(_)) => !ENDS.contains(name),
        Some(value) => !value.is_string(),
    };
    let problems = (ENDS.into_iter().chain(TEXTS).filter(is_wrong))
        .map(|name| wrong_type(json!(["edges", index, name]), "string", edge.get(name)))
        .collect();
    if let Value::Object(fields) = edge {
        fields.retain(|name, value| {
            let is_text = TEXTS.contains(&name.as_str());
            if is_text && value == "" {
                *value = Value::Null;
            }
            is_text || ENDS.contains(&name.as_str()) || OTHERS.contains(&name.as_str())
        });
    }
    problems
}

/// v0.8.8 takes an empty `from` to mean the agent itself. v0.8.5 stores it as it is.
pub fn fill_in_source(fields: &mut Value, id: &str, version: Version) {
    for edge in fields.get_mut("edges").and_then(Value::as_array_mut).into_iter().flatten() {
        if version == Version::V088 && edge["from"] == "" {
            edge["from"] = id.into();
        }
    }
}

pub fn remove_those_to(document: &mut Value, id: &str) {
    if let Value::Array(edges) = &mut document["edges"] {
        edges.retain(|edge| !ids_of(&edge["to"]).any(|target| target == id));
    }
}

/// An end is one id or a list of them.
fn ids_of(end: &Value) -> impl Iterator<Item = &str> {
    let ids = end.as_array().map_or(std::slice::from_ref(end), Vec::as_slice);
    ids.iter().filter_map(Value::as_str).filter(|id| !id.is_empty())
}
