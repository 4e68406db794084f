use crate::{AuditId, RunId, Time};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The actor of what is done on a page, on the command line or through the REST API.
pub const OPERATOR: &str = "Operator";

/// One tool call, or one thing that the operator did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct AuditEntry {
    pub id: AuditId,
    pub kind: AuditKind,
    pub actor: String,
    /// A tool's name, or a name such as `schedule.change`.
    pub action: String,
    /// What it was done to. For a call, that is its run. The name outlasts the object.
    pub object_id: Option<String>,
    pub object_name: Option<String>,
    pub object_is_gone: bool,
    pub run_id: Option<RunId>,
    pub outcome: AuditOutcome,
    pub tier: Option<Tier>,
    /// The gate that held or refused a call.
    pub gate: Option<Gate>,
    /// As the model wrote them, and as the operator changed them. Both are JSON text.
    pub arguments: Option<String>,
    pub edited_arguments: Option<String>,
    /// What the operator wrote with the decision.
    pub note: Option<String>,
    /// The start of what the agent was told.
    pub result: Option<String>,
    /// The fields that the operator changed.
    pub before: Option<Value>,
    pub after: Option<Value>,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub created_at: Time,
}

word_enum! {
    pub enum AuditKind { ToolCall, Operator }
}

word_enum! {
    /// A call is in one of the first four until it ends. `unknown` means that Forge stopped while
    /// the call was under way.
    pub enum AuditOutcome {
        Pending, Waiting, Approved, Running,
        Succeeded, Failed, Refused, Denied, Expired, TimedOut, Aborted, Unknown,
    }
}

word_enum! {
    /// How much harm a tool can do.
    #[derive(PartialOrd, Ord)]
    pub enum Tier { Read, Write, Dangerous }
}

word_enum! {
    /// What a tool call passes, in this order.
    pub enum Gate { Tier, Egress, Approval }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AuditFilter {
    pub kind: Option<AuditKind>,
    pub actor: Option<String>,
    pub action: Option<String>,
    /// Any of these. Empty means all.
    pub outcomes: Vec<AuditOutcome>,
    pub run_id: Option<RunId>,
    pub from: Option<Time>,
    pub before: Option<Time>,
}
