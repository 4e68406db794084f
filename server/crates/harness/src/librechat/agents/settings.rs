//! What LibreChat accepts of a request to write an agent, and what it silently leaves out.

use serde_json::{Map, Value, json};

use crate::librechat::json::Document;
use crate::librechat::mcp::{DELIMITER, Mcp};

/// Each one's key, name and description. A real server has a dozen more.
pub const BUILT_IN_TOOLS: [(&str, &str, &str); 1] =
    [("calculator", "Calculator", "Perform simple and complex mathematical calculations.")];
/// Accepted as tools, but listed nowhere.
const CAPABILITIES: [&str; 3] = ["execute_code", "file_search", "web_search"];

/// Each field and its type, in the order in which problems are reported.
const SCHEMA: [(&str, &str); 15] = [
    ("name", "string"),
    ("description", "string"),
    ("instructions", "string"),
    ("model_parameters", "object"),
    ("tools", "array"),
    ("agent_ids", "array"),
    ("edges", "array"),
    ("end_after_tools", "boolean"),
    ("hide_sequential_outputs", "boolean"),
    ("artifacts", "string"),
    ("recursion_limit", "number"),
    ("conversation_starters", "array"),
    ("category", "string"),
    ("provider", "string"),
    ("model", "string"),
];
/// A `null` in these is ignored, so it clears nothing.
const NULLABLE: [&str; 4] = ["name", "description", "instructions", "model"];
const EDGE_FIELDS: [&str; 7] =
    ["from", "to", "description", "edgeType", "prompt", "excludeResults", "promptKey"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Create,
    Update,
}

/// The known fields of a request, each of the right type.
pub struct Settings(Map<String, Value>);

impl Settings {
    /// The error holds the `details` of LibreChat's 400.
    pub fn parse(body: &Value, purpose: Purpose) -> Result<Self, Vec<Value>> {
        let (mut fields, mut problems) = (Map::new(), Vec::new());
        for (name, expected) in SCHEMA {
            let is_required = purpose == Purpose::Create && ["provider", "model"].contains(&name);
            match body.get(name) {
                None if !is_required => {}
                Some(Value::Null) if NULLABLE.contains(&name) => {}
                Some(value) if type_of(value) == expected => {
                    fields.insert(name.into(), value.clone());
                }
                other => problems.push(wrong_type(name, expected, other)),
            }
        }
        let edges = fields.get_mut("edges").and_then(Value::as_array_mut).into_iter().flatten();
        for edge in edges.filter_map(Value::as_object_mut) {
            edge.retain(|name, value| EDGE_FIELDS.contains(&name.as_str()) && value != "");
        }
        if problems.is_empty() { Ok(Self(fields)) } else { Err(problems) }
    }

    pub(super) fn for_new_agent(self, mcp: &Mcp) -> Value {
        self.keeping_tools(|tool| {
            BUILT_IN_TOOLS.iter().any(|(key, ..)| *key == tool)
                || CAPABILITIES.contains(&tool)
                || has_known_server(tool, mcp)
        })
    }

    /// An update checks only the MCP tools that it adds, so an unknown built-in gets through.
    pub(super) fn for_update(self, document: &Value, mcp: &Mcp) -> Value {
        let has =
            |tool: &str| document["tools"].as_array().is_some_and(|own| own.contains(&tool.into()));
        self.keeping_tools(|tool| {
            !tool.contains(DELIMITER) || has(tool) || has_known_server(tool, mcp)
        })
    }

    fn keeping_tools(mut self, keep: impl Fn(&str) -> bool) -> Value {
        if let Some(Value::Array(tools)) = self.0.get_mut("tools") {
            tools.retain(|tool| tool.as_str().is_some_and(&keep));
        }
        self.0.into()
    }
}

/// Whether that server has the tool is never checked.
fn has_known_server(tool: &str, mcp: &Mcp) -> bool {
    tool.split_once(DELIMITER).is_some_and(|(_, server)| mcp.servers.contains_key(server))
}

fn wrong_type(name: &str, expected: &str, given: Option<&Value>) -> Value {
    let received = given.map_or("undefined", type_of);
    json!({
        "code": "invalid_type", "expected": expected, "received": received, "path": [name],
        "message": format!("Expected {expected}, received {received}"),
    })
    .with_if(given.is_none(), json!({"message": "Required"}))
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
