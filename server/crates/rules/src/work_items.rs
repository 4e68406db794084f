//! Validates work items and their artifacts, and compares an artifact's versions.

use crate::{
    gates,
    quoting::quote_name,
    validation::{self, Problems},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use contract::{ArtifactKind, FieldProblem, WorkItemSpec, text};
use serde_json::{Map, Value, json};
use similar::{ChangeTag, TextDiff};
use std::time::Duration;

pub const MAX_ARTIFACTS: usize = 200;
pub const MAX_VERSIONS: usize = 1_000;
const MAX_CONTENT_CHARS: usize = 1_000_000;
const MAX_METADATA_BYTES: usize = 20_000;
/// From here on, a floating-point number no longer holds every whole number.
const EXACT_BELOW: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
const PICTURE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const LINES_AROUND: usize = 3;
/// After this long a comparison settles for differences that are correct but may not be the fewest.
const COMPARE_WITHIN: Duration = Duration::from_millis(300);

/// Returns the work item trimmed, as it is stored.
pub fn validate(mut spec: WorkItemSpec) -> Result<WorkItemSpec, Problems> {
    spec.title = spec.title.trim().to_owned();
    let mut problems = Problems::from_iter(validation::name("title", &spec.title));
    problems.extend(
        validation::prompt("description", &spec.description)
            .filter(|_| !spec.description.trim().is_empty()),
    );
    for (field, person) in [("owner", &mut spec.owner), ("assignee", &mut spec.assignee)] {
        *person = person.as_deref().and_then(text::non_blank);
        problems.extend(person.as_ref().and_then(|name| validation::name(field, name)));
    }
    let has_nul = gates::texts_in(&spec.metadata).iter().any(|(_, text)| text.contains('\0'));
    let metadata = json!(spec.metadata);
    if has_nul
        || metadata.to_string().len() > MAX_METADATA_BYTES
        || crate::json::nesting(&metadata) > crate::json::MAX_DEPTH
    {
        problems.push(FieldProblem::new(
            "metadata",
            "It has at most 20,000 bytes, is not nested deeply, and holds no NUL character.",
        ));
    }
    if problems.is_empty() { Ok(spec) } else { Err(problems) }
}

/// Refuses metadata with a number that may have lost digits as it was read.
pub fn check_numbers(metadata: &Map<String, Value>) -> Result<(), FieldProblem> {
    fn is_rounded(value: &Value) -> bool {
        match value {
            Value::Number(it) => it.is_f64() && it.as_f64().map(f64::abs) >= Some(EXACT_BELOW),
            Value::Array(items) => items.iter().any(is_rounded),
            Value::Object(fields) => fields.values().any(is_rounded),
            _ => false,
        }
    }
    let Some((name, _)) = metadata.iter().find(|(_, value)| is_rounded(value)) else {
        return Ok(());
    };
    let message =
        format!("A number in {} is too long to keep. Put it in quotes.", quote_name(name));
    Err(FieldProblem::new("metadata", message))
}

pub fn content_problem(kind: ArtifactKind, content: &str) -> Option<FieldProblem> {
    let wanted = "An image is SVG, or a data: address with PNG, JPEG, GIF or WebP in base64.";
    let is_no_picture = kind == ArtifactKind::Image && decode_image(content).is_none();
    validation::text("content", "An artifact", content, MAX_CONTENT_CHARS)
        .or(is_no_picture.then(|| FieldProblem::new("content", wanted)))
}

/// Returns an image artifact's media type and bytes.
pub fn decode_image(content: &str) -> Option<(&'static str, Vec<u8>)> {
    let content = content.trim();
    match content.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
        Some((kind, data)) => {
            PICTURE_TYPES.into_iter().find(|it| *it == kind).zip(BASE64_STANDARD.decode(data).ok())
        }
        None => (content.starts_with('<') && content.contains("<svg"))
            .then(|| ("image/svg+xml", content.into())),
    }
}

/// Returns each hunk that differs, with a few lines around it. A line is marked with `+`, `-` or a
/// space.
pub fn differences(old: &str, new: &str) -> Vec<Vec<(char, String)>> {
    // Both texts get one final line break, so that appending a line does not count as changing the
    // last.
    let [old, new] =
        [old, new].map(|text| format!("{}\n", text.replace("\r\n", "\n").trim_end_matches('\n')));
    let diff = TextDiff::configure().timeout(COMPARE_WITHIN).diff_lines(&old, &new);
    let line = |change: similar::Change<&str>| {
        let mark = match change.tag() {
            ChangeTag::Insert => '+',
            ChangeTag::Delete => '-',
            ChangeTag::Equal => ' ',
        };
        (mark, change.value().trim_end_matches('\n').to_owned())
    };
    diff.grouped_ops(LINES_AROUND)
        .iter()
        .map(|group| group.iter().flat_map(|op| diff.iter_changes(op)).map(line).collect())
        .collect()
}
