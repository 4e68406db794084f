//! Compares a recorded answer with the simulator's.
//!
//! Both must have the same fields with the same values. Generated ids may differ, but must
//! correspond one to one throughout a recording.

use std::collections::{BTreeSet, HashMap};
use std::mem::discriminant;

use serde_json::{Value, json};
use uuid::Uuid;

use crate::client::{cookie_value, frames};

/// Fields of which only the JSON type is compared: times, token estimates, and bookkeeping.
const FREE_FIELDS: &str = "createdAt updatedAt expiresAt created_at closed_at completed_at date \
    generationCreatedAt x-ratelimit-reset tokenCount promptTokens contextUsage _id user author \
    updatedBy messages";

#[derive(Default)]
pub struct Comparison {
    /// From a recorded id or placeholder to the simulator's value.
    pub ids: HashMap<String, String>,
    pub differences: Vec<String>,
}

impl Comparison {
    pub fn check(&mut self, place: &str, recorded: &Value, simulated: &Value) {
        match (recorded, simulated) {
            (Value::Object(recorded), Value::Object(simulated)) => {
                for key in BTreeSet::from_iter(recorded.keys().chain(simulated.keys())) {
                    let place = format!("{place}/{key}");
                    match (recorded.get(key), simulated.get(key)) {
                        (Some(a), Some(b))
                            if is_free(key) && discriminant(a) == discriminant(b) => {}
                        (Some(a), Some(b)) => self.check(&place, a, b),
                        (Some(_), None) => self.differences.push(format!("{place}: missing")),
                        (None, _) => self.differences.push(format!("{place}: unexpected")),
                    }
                }
            }
            (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
                for (index, (a, b)) in a.iter().zip(b).enumerate() {
                    self.check(&format!("{place}/{index}"), a, b);
                }
            }
            (Value::String(a), Value::String(b)) if self.corresponds(a, b) => {}
            _ if recorded == simulated && !recorded.is_string() => {}
            _ => self.differences.push(format!("{place}: recorded {recorded}, got {simulated}")),
        }
    }

    fn corresponds(&mut self, recorded: &str, simulated: &str) -> bool {
        if recorded.starts_with('<') {
            self.ids.insert(recorded.into(), simulated.into());
        } else if is_generated(recorded) && !self.ids.values().any(|taken| taken == simulated) {
            self.ids.entry(recorded.into()).or_insert(simulated.into());
        }
        match self.ids.get(recorded) {
            Some(counterpart) => counterpart == simulated,
            None => recorded == simulated,
        }
    }
}

fn is_free(key: &str) -> bool {
    FREE_FIELDS.split(' ').any(|free| free == key)
}

fn is_generated(text: &str) -> bool {
    // The last prefix is that of a page cursor.
    let prefixes = ["step_", "call_", "chatcmpl-", "msg_", "eyJ"];
    Uuid::try_parse(text).is_ok_and(|id| !id.is_nil())
        || is_agent_id(text)
        || prefixes.iter().any(|prefix| text.starts_with(prefix))
}

pub fn is_agent_id(text: &str) -> bool {
    text.starts_with("agent_") && text.len() == 27
}

/// An answer in the form in which it is compared.
pub fn answer(status: u16, headers: &[(String, String)], body: &str) -> Value {
    let mut answer = json!({"status": status, "headers": {}, "cookies": {}});
    for (name, value) in headers {
        match name.to_lowercase().as_str() {
            // The recordings leave these out.
            "date" | "content-length" | "transfer-encoding" => {}
            "set-cookie" => {
                let name = value.split('=').next().unwrap();
                let attributes = value.split("; ").skip(1).map(|pair| pair.split('=').next());
                answer["cookies"][name] = json!([cookie_value(value), Vec::from_iter(attributes)]);
            }
            name => answer["headers"][name] = json!(value),
        }
    }
    answer["body"] = if body.starts_with("event: ") {
        stream(body)
    } else {
        serde_json::from_str(body).unwrap_or_else(|_| json!(body))
    };
    answer
}

/// Takes out of a stream what varies from one real run to the next.
fn stream(body: &str) -> Value {
    // The title comes from a request of its own, so it can arrive anywhere.
    let (titles, mut frames): (Vec<_>, Vec<_>) =
        frames(body).into_iter().partition(|frame| frame["data"]["event"] == "title");
    for frame in &mut frames {
        let data = &mut frame["data"];
        if data["event"] == "on_context_usage" {
            data["data"] = json!({"contextUsage": data["data"]});
        }
        // The prompt is counted while `created` is on its way.
        if data["created"] == true {
            data["message"].as_object_mut().unwrap().remove("tokenCount");
        }
        // A denial's reason is JSON inside a string.
        if data["error"] == true {
            data["text"] = serde_json::from_str(data["text"].as_str().unwrap()).unwrap();
        }
    }
    json!({"frames": frames, "titles": titles})
}
