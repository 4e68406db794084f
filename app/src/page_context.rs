//! What the server knows when it renders a page, whichever page that is.

use crate::{fault::Fault, outcome::PageNotice, time::Clock, view::*, work_form::FormDraft};
use contract::{CreatedToken, DisplayZone, GlobalStatus, ImportedSchedule, Time};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PageContext {
    pub now: Time,
    pub zone: DisplayZone,
    pub build: String,
    pub is_demo: bool,
    /// It is `light` or `dark`. With neither, the page follows the system's theme.
    pub theme: Option<String>,
    pub single_keys_off: bool,
    /// A random text that the page's forms use as their first idempotency key.
    pub key: String,
    pub global_status: GlobalStatus,
    /// The name of each LibreChat agent, by its id.
    pub agent_names: BTreeMap<String, String>,
    pub flash: Flash,
    /// The new token or the refusal, if this page answers a request to create one.
    pub token: Option<Result<CreatedToken, Fault>>,
    /// The same for the token of a schedule's webhook.
    pub webhook_token: Option<Result<String, Fault>>,
    pub import: Option<ImportAnswer>,
}

/// What became of the schedules that this page was sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImportAnswer {
    pub text: String,
    pub is_dry_run: bool,
    pub result: Result<Vec<ImportedSchedule>, Fault>,
}

/// What a form that was sent without scripts leaves for the next page.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Flash {
    pub notice: Option<PageNotice>,
    pub draft: Option<FormDraft>,
}

pub fn provide() {
    let page_context =
        SharedValue::new(|| use_context::<PageContext>().unwrap_or_default()).into_inner();
    provide_context(Clock::new(page_context.zone.clone(), page_context.now));
    provide_context(StoredValue::new(page_context));
}

pub fn page_context() -> StoredValue<PageContext> {
    expect_context()
}
