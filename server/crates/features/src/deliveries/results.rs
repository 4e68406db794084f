//! Writes the message that tells a run's result.

use clients::destinations::Outgoing;
use contract::{Run, RunStatus, text::shown_reply};
use rules::{messages::Message, replies::is_nothing_to_report, supervision::without_markers};
use serde_json::json;

/// Returns None if the run has completed with nothing to report.
pub(super) fn outgoing(id: &str, run: &Run, link: Option<String>) -> Option<Outgoing> {
    let output = run.output.as_deref().map(|it| without_markers(&run.done_when, it));
    let has_completed = run.status == RunStatus::Completed;
    if has_completed && output.is_some_and(is_nothing_to_report) {
        return None;
    }
    let json = json!({
        "deliveryId": id, "runId": run.id, "status": run.status, "output": output, "url": link,
        "name": run.name, "confirmed": run.confirmed, "reason": run.reason, "message": run.message,
    });
    let reply = shown_reply(output.unwrap_or_default());
    let (title, body) = match (has_completed, run.confirmed) {
        (true, Some(false)) => (format!("{} (unchecked)", run.name), reply),
        (true, _) => (run.name.clone(), reply),
        (false, _) => (format!("Failed: {}", run.name), run.message.as_deref().unwrap_or_default()),
    };
    let body = body.to_owned();
    let message =
        Message { title, body, is_markdown: has_completed, link, is_urgent: !has_completed };
    Some(Outgoing { id: id.to_owned(), message, json })
}
