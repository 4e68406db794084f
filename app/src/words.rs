//! Puts what the engine says in the words that the pages use.

use crate::{page_context::PageContext, time::Clock, view::*};
use contract::{Time, text};
use serde_json::Value;

/// The label of each setting, by its name in the API.
const LABELS: [(&str, &str); 30] = [
    ("stallSeconds", "Silence, in seconds"),
    ("toolStallSeconds", "One tool call, in seconds"),
    ("timeoutSeconds", "The whole run, in seconds"),
    ("maxAttempts", "Attempts"),
    ("retryDelaySeconds", "Pause before a new attempt, in seconds"),
    ("maxToolCalls", "Tool calls"),
    ("maxCostUsd", "Cost of a run, in dollars"),
    ("maxRunsPerDay", "Runs a day"),
    ("maxCostUsdPerDay", "Cost a day, in dollars"),
    ("maxCostUsdPerMonth", "Cost a month, in dollars"),
    ("maxConcurrent", "Runs at once"),
    ("maxConcurrentPerAgent", "Runs at once for each agent"),
    ("pauseAfterFailures", "Failures in a row"),
    ("maxChildren", "Runs that one run may start"),
    ("maxChildDepth", "How deep runs may start runs"),
    ("maxRunsPerTree", "Runs under one run"),
    ("maxReopenings", "Reopenings of one todo"),
    ("maxStartsPerToken", "Starts by one token in 24 hours"),
    ("retentionDays", "Days to keep transcripts"),
    ("contextTokens", "Context in tokens"),
    ("displayZone", "Display zone"),
    ("briefAt", "Morning brief"),
    ("routingAgent", "Routing agent"),
    ("doneWhen", "Done when"),
    ("onlyIf", "Run only if"),
    ("onChange", "Paths to watch"),
    ("everySeconds", "Every, in seconds"),
    ("dependsOn", "Waits for"),
    ("dueAt", "Due"),
    ("notBefore", "Not before"),
];

/// The label of a setting. `path` is its name in the API, as in `limits.stallSeconds`.
pub fn setting_label(path: &str) -> Option<&'static str> {
    let name = path.rsplit('.').next()?;
    LABELS.iter().find(|(own, _)| *own == name).map(|(_, label)| *label)
}

/// The label of any field. One that is no setting has its name split into words.
pub fn field_label(path: &str) -> String {
    let spaced = |c: char| match c {
        '_' | '.' => " ".to_owned(),
        _ if c.is_uppercase() => format!(" {}", c.to_lowercase()),
        _ => c.to_string(),
    };
    setting_label(path).map_or_else(
        || text::capitalised(&String::from_iter(path.chars().map(spaced))),
        str::to_owned,
    )
}

/// Returns what a page calls an agent. An id stays as it is only if LibreChat does not list it.
pub fn agent_name(agent: &str) -> String {
    let page = use_context::<StoredValue<PageContext>>();
    page.and_then(|it| it.read_value().agent_names.get(agent).cloned()).unwrap_or(agent.to_owned())
}

/// Rewrites one of the engine's sentences: a setting gets its label, and an agent its name. What
/// stands in quotation marks is someone's own title, so it gets no label.
pub fn plain(sentence: &str) -> String {
    let is_in_word = |c: char| c.is_alphanumeric() || "_-".contains(c);
    let mut open_quotes = 0_usize;
    let rewrite = |piece: &str| {
        let word = piece.trim_end_matches(|c| !is_in_word(c));
        let new = match setting_label(word).filter(|_| open_quotes == 0) {
            Some(label) => format!("“{label}”"),
            None if word.starts_with("agent_") => agent_name(word),
            None => word.to_owned(),
        };
        open_quotes += usize::from(piece.ends_with('“'));
        open_quotes = open_quotes.saturating_sub(usize::from(piece.ends_with('”')));
        new + &piece[word.len()..]
    };
    sentence.split_inclusive(|c| !is_in_word(c)).map(rewrite).collect()
}

/// Writes a stored value. A time is shown in the operator's zone, and an agent by its name.
pub fn shown_value(stored: &str) -> String {
    match (stored, stored.parse::<Time>().ok().zip(use_context::<Clock>())) {
        ("true", _) => "yes".to_owned(),
        ("false", _) => "no".to_owned(),
        (_, Some((at, clock))) => clock.exact(at),
        (_, None) => agent_name(stored),
    }
}

/// Lists the values in a JSON object with their labels. Those that are empty are left out.
pub fn labelled_values(value: &Value) -> Vec<(String, String)> {
    let within = |(name, inner): (&String, &Value)| {
        let label = |own: String| match LABELS.iter().any(|(_, label)| *label == own) {
            true => own,
            false if own.is_empty() => field_label(name),
            false => format!("{}: {}", field_label(name), own.to_lowercase()),
        };
        Vec::from_iter(labelled_values(inner).into_iter().map(|(own, text)| (label(own), text)))
    };
    match value {
        Value::Object(fields) => fields.iter().flat_map(within).collect(),
        Value::Array(items) => items.iter().flat_map(labelled_values).collect(),
        Value::Null => Vec::new(),
        Value::String(text) if text.is_empty() => Vec::new(),
        Value::String(text) => vec![(String::new(), shown_value(text))],
        other => vec![(String::new(), shown_value(&other.to_string()))],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_gets_its_label_and_a_longer_word_is_left() {
        assert_eq!(
            plain("Raise maxCostUsd or stallSeconds. (my_stallSeconds) 語"),
            "Raise “Cost of a run, in dollars” or “Silence, in seconds”. (my_stallSeconds) 語"
        );
    }

    #[test]
    fn a_title_in_quotation_marks_is_left() {
        assert_eq!(
            plain("“Fix “dueAt” and notBefore” has no dueAt."),
            "“Fix “dueAt” and notBefore” has no “Due”."
        );
    }

    #[test]
    fn json_becomes_labelled_lines() {
        let value = serde_json::json!({
            "doneWhen": [{"marker": "OK"}], "limits": {"maxAttempts": 2}, "lock": null,
        });
        let lines = [("Done when: marker", "OK"), ("Attempts", "2")];
        assert_eq!(
            labelled_values(&value),
            lines.map(|(label, text)| (label.to_owned(), text.to_owned()))
        );
    }
}
