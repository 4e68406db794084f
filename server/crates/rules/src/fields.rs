//! Reads the fields of a request or a file into a type, and names the one that is wrong.

use crate::near_misses;
use contract::{FieldProblem, text};
use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

/// These are chrono's messages, which do not say that it wanted a time.
const BAD_TIME: [&str; 4] = [
    "premature end of input",
    "input contains invalid characters",
    "input is out of range",
    "trailing input",
];

pub fn deserialize<'a, T: Deserialize<'a>>(
    source: impl Deserializer<'a>,
) -> Result<T, FieldProblem> {
    serde_path_to_error::deserialize(source).map_err(|error| {
        let (path, message) = (error.path().to_string(), error.inner().to_string());
        let missing =
            message.strip_prefix("missing field `").and_then(|rest| rest.split('`').next());
        match missing.filter(|_| path == ".") {
            Some(field) => FieldProblem::new(field, "This is required."),
            None if BAD_TIME.contains(&message.as_str()) => FieldProblem::new(
                text::shorten(&path, 100),
                "Write a time with its seconds and its zone, such as 2027-01-31T07:00:00Z.",
            ),
            None => FieldProblem::new(text::shorten(&path, 100), text::shorten(&message, 300)),
        }
    })
}

/// A field that is null counts as left out.
pub fn read<T: DeserializeOwned>(mut fields: Map<String, Value>) -> Result<T, FieldProblem> {
    fields.retain(|_, value| !value.is_null());
    deserialize(Value::Object(fields))
}

/// Like [`read`], but refuses an unknown field that is not in `ignored`. Overlooking a misspelt
/// `enabeld: false` would leave a schedule running.
pub fn read_strict<T: DeserializeOwned + Serialize>(
    fields: Map<String, Value>,
    ignored: &[&str],
) -> Result<T, FieldProblem> {
    let sent = Vec::from_iter(fields.keys().cloned());
    let value = read(fields)?;
    let known = json!(value);
    match sent.iter().find(|name| known.get(name).is_none() && !ignored.contains(&name.as_str())) {
        Some(name) => {
            let names = known.as_object().into_iter().flat_map(Map::keys).map(String::as_str);
            let suggestion = near_misses::suggestion(name, &Vec::from_iter(names));
            let message = format!("There is no such field.{suggestion}");
            Err(FieldProblem::new(text::shorten(name, 100), message))
        }
        None => Ok(value),
    }
}
