//! Rewrites a document's status and approver, and leaves every other byte as it is.

use crate::{
    documents,
    frontmatter::{self, Markdown, parse_yaml, plain},
};
use contract::DocumentStatus;

pub fn approve(bytes: &[u8], approver: &str) -> Result<String, &'static str> {
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let mut text =
        text.ok_or("It is not UTF-8 text. Save it as UTF-8, then approve it.")?.to_owned();
    let line_break = if text.contains("\r\n") { "\r\n" } else { "\n" };
    if frontmatter::layout(&text).is_none() {
        let start = text.len() - text.trim_start_matches('\u{feff}').len();
        text.insert_str(start, &format!("---{line_break}---{line_break}"));
    }
    let has_passed = |text: &str| {
        let status = Markdown::parse(text).text(&["status"]);
        status.as_deref().and_then(documents::status).is_some_and(DocumentStatus::has_passed)
    };
    let warnings = |text: &str| Markdown::parse(text).warnings("").len();
    let before = warnings(&text);
    if !has_passed(&text) {
        set(&mut text, "status", "approved", line_break);
    }
    let is_plain = parse_yaml::<serde_json::Value>(approver).is_ok_and(|read| read == approver);
    let quoted = serde_json::Value::from(approver).to_string();
    set(&mut text, "approver", if is_plain { approver } else { &quoted }, line_break);
    match has_passed(&text) && warnings(&text) <= before {
        true => Ok(text),
        false => Err("Forge cannot edit its frontmatter safely. Give each key an unindented line."),
    }
}

fn set(text: &mut String, key: &str, value: &str, line_break: &str) {
    let yaml = frontmatter::layout(text).map_or(0..0, |layout| layout.yaml);
    let entries = frontmatter::entries(text, yaml.clone());
    let own = entries.into_iter().rfind(|entry| plain(entry.key) == key).map(|entry| entry.value);
    match own {
        Some(span) => {
            let old = &text[span.clone()];
            let comment = old.find(" #").filter(|_| !old.contains(['"', '\'', '\n']));
            let end = comment.map_or(span.end, |at| span.start + old[..at].trim_end().len());
            text.replace_range(span.start..end, &format!(" {value}"));
        }
        None if text[..yaml.end].ends_with(['\n', '\r']) => {
            text.insert_str(yaml.end, &format!("{key}: {value}{line_break}"));
        }
        None => text.insert_str(yaml.end, &format!("{line_break}{key}: {value}")),
    }
}
