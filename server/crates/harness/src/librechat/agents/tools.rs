//! Which of an agent's tools LibreChat stores. It drops the others without a word.

use serde_json::Value;

use crate::librechat::Version;
use crate::librechat::mcp::{DELIMITER, Mcp};

/// Each one's key and name.
const BUILT_IN: [(&str, &str); 13] = [
    ("traversaal_search", "Traversaal"),
    ("google", "Google"),
    ("image_gen_oai", "OpenAI Image Tools"),
    ("wolfram", "Wolfram"),
    ("dalle", "DALL-E-3"),
    ("tavily_search_results_json", "Tavily Search"),
    ("calculator", "Calculator"),
    ("ask_user_question", "Ask User"),
    ("stable-diffusion", "Stable Diffusion"),
    ("azure-ai-search", "Azure AI Search"),
    ("open_weather", "OpenWeather"),
    ("flux", "Flux"),
    ("gemini_image_gen", "Gemini Image Tools"),
];
/// Accepted as tools, but not listed with them.
const CAPABILITIES: [&str; 3] = ["execute_code", "file_search", "web_search"];

pub fn built_in_tools(version: Version) -> impl Iterator<Item = (&'static str, &'static str)> {
    let exists = move |&(key, _): &_| version == Version::V088 || key != "ask_user_question";
    BUILT_IN.into_iter().filter(exists)
}

pub fn filter_for_creation(fields: &mut Value, mcp: &Mcp, version: Version) {
    retain(fields, |tool| {
        built_in_tools(version).any(|(key, _)| key == tool)
            || CAPABILITIES.contains(&tool)
            || has_known_server(tool, mcp, version)
    });
}

/// An update checks only the MCP tools that it adds, so an unknown built-in gets through.
pub fn filter_for_update(fields: &mut Value, stored: &Value, mcp: &Mcp, version: Version) {
    let has = |tool: &str| stored["tools"].as_array().is_some_and(|own| own.contains(&tool.into()));
    retain(fields, |tool| {
        !tool.contains(DELIMITER) || has(tool) || has_known_server(tool, mcp, version)
    });
}

fn retain(fields: &mut Value, keep: impl Fn(&str) -> bool) {
    if let Some(Value::Array(tools)) = fields.get_mut("tools") {
        tools.retain(|tool| tool.as_str().is_some_and(&keep));
    }
}

/// Whether that server has the tool is never checked.
fn has_known_server(tool: &str, mcp: &Mcp, version: Version) -> bool {
    let halves = match version {
        Version::V085 => tool.split_once(DELIMITER),
        Version::V088 => tool.rsplit_once(DELIMITER),
    };
    halves.is_some_and(|(_, server)| mcp.servers.contains_key(server))
}
