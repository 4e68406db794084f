//! The button that retries a run.

use crate::{commands::CommandButton, outcome::Verb, view::*};
use contract::{RetryState, RunId, RunStatus};

/// It is there only while the work is undone, and nothing keeps it from being tried again.
pub fn retry_button(
    run: &RunId,
    status: RunStatus,
    state: Option<RetryState>,
    label: &'static str,
) -> Option<AnyView> {
    let subject = run.to_string();
    (status != RunStatus::Completed && state == Some(RetryState::Open)).then(|| {
        view! { <CommandButton verb=Verb::Retry subject>{label}</CommandButton> }
    })
}
