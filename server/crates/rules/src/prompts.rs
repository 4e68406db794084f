//! The text that an agent is sent.

use chrono_tz::Tz;
use contract::{Check, Time};

const DATE: &str = "{{date}}";
const TIME: &str = "{{time}}";
const LAST_RUN_AT: &str = "{{lastRunAt}}";

pub fn uses_last_run(template: &str) -> bool {
    template.contains(LAST_RUN_AT)
}

/// Fills in a schedule's placeholders. Other text in braces stays as it is.
pub fn fill(template: &str, zone: Tz, due: Time, last_completed: Option<Time>) -> String {
    let due = due.with_timezone(&zone);
    let last = last_completed.map_or("never".to_owned(), |at| {
        at.with_timezone(&zone).format("%Y-%m-%dT%H:%M:%S%:z").to_string()
    });
    template
        .replace(DATE, &due.format("%Y-%m-%d").to_string())
        .replace(TIME, &due.format("%H:%M").to_string())
        .replace(LAST_RUN_AT, &last)
}

/// The run's prompt, then what the last attempt left, then how to show that the work is done.
pub fn for_attempt(prompt: &str, hand_off: Option<&str>, checks: &[Check]) -> String {
    let mut paragraphs = vec![prompt.to_owned()];
    paragraphs.extend(hand_off.map(str::to_owned));
    if !checks.is_empty() {
        let each = checks.iter().map(|check| match check {
            Check::Marker(marker) => format!(
                "When all of the work is done, and only then, end your reply with {marker} on a \
                 line by itself."
            ),
            Check::Reviewer(_) => {
                "A reviewer reads only your final reply, so show there that the work is done."
                    .to_owned()
            }
        });
        paragraphs.push(format!(
            "Nobody is watching, so do not ask questions. {} If you cannot go on without a person, \
             end your reply with a line that begins with BLOCKED: and says what you need.",
            each.collect::<Vec<_>>().join(" ")
        ));
    }
    paragraphs.join("\n\n")
}
