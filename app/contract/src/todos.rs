//! Todos and their history.

use crate::{ProjectId, RunId, Time, TodoId};
use serde::{Deserialize, Serialize};

pub const DEFAULT_LIST: &str = "General";

word_enum! {
    #[derive(Default)]
    pub enum TodoState { #[default] Empty, Started, Blocked, Completed }
}

word_enum! {
    #[derive(Default)]
    pub enum Priority { Urgent, High, #[default] Normal, Low }
}

/// A small task on a list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct Todo {
    pub id: TodoId,
    pub title: String,
    pub description: String,
    pub state: TodoState,
    /// Why it is blocked.
    pub reason: Option<String>,
    pub list: String,
    pub agent: Option<String>,
    pub project_id: Option<ProjectId>,
    /// The project as `Department/Name`.
    pub project: Option<String>,
    pub depends_on: Vec<TodoId>,
    pub priority: Priority,
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub due_at: Option<Time>,
    /// The Task Runner leaves it until then.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub not_before: Option<Time>,
    /// It is the operator's own, and is never given to an agent.
    pub mine: bool,
    /// It goes up with each change of a field. A note or a move leaves it as it is.
    pub version: u32,
    pub updated_by: String,
    /// The latest run that it was given to.
    pub run_id: Option<RunId>,
    /// A sentence that says what the todo waits for. It is null if there is nothing to say.
    pub why: Option<String>,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub created_at: Time,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub updated_at: Time,
}

/// A new todo, or a change to one. A field that is left out stays as it is, and an empty one is
/// cleared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TodoEdit {
    pub title: Option<String>,
    pub description: Option<String>,
    pub state: Option<TodoState>,
    pub reason: Option<String>,
    pub list: Option<String>,
    pub agent: Option<String>,
    /// An id, a name, or `Department/Name`.
    pub project: Option<String>,
    #[serde(alias = "depends_on")]
    pub depends_on: Option<Vec<TodoId>>,
    pub priority: Option<Priority>,
    /// A time, or a date for the end of that day. With no offset, it is in the display zone.
    pub due_at: Option<String>,
    /// A time, or a date for the start of that day.
    pub not_before: Option<String>,
    pub mine: Option<bool>,
    /// A note to add to the todo's history.
    pub note: Option<String>,
    /// The change is refused if the todo has another version.
    pub version: Option<u32>,
}

/// One entry in a todo's history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct TodoChange {
    pub id: String,
    /// `Operator`, `Forge`, an agent or a token.
    pub actor: String,
    pub run_id: Option<RunId>,
    pub action: TodoAction,
    pub fields: Vec<FieldChange>,
    pub note: Option<String>,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub created_at: Time,
}

word_enum! {
    pub enum TodoAction { Created, Changed, Deleted, Restored }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FieldChange {
    pub field: String,
    pub from: String,
    pub to: String,
}

/// Where to move a todo within its list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub enum TodoPlace {
    Before(TodoId),
    After(TodoId),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TodoFilter {
    /// A match has any one of these. An empty list matches everything.
    pub states: Vec<TodoState>,
    pub list: Option<String>,
    pub agent: Option<String>,
    pub project: Option<String>,
    /// Text to find in the title or the description.
    pub text: Option<String>,
}

/// Todos as a Markdown list, or one on each line.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TodoImport {
    pub text: String,
    /// The list for the todos that stand under no heading.
    pub list: Option<String>,
    /// An id, a name, or `Department/Name`.
    pub project: Option<String>,
    /// Answer with the todos, and store nothing.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct ImportedTodos {
    pub items: Vec<Todo>,
    /// It is always null, since the list comes whole.
    pub next_cursor: Option<String>,
    /// What did not become a todo, such as "a table".
    pub left_out: Vec<String>,
}

/// How many todos of one list match a filter. Counting stops at [`ListCount::most`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ListCount {
    pub list: String,
    pub open: u32,
    pub completed: u32,
}

impl ListCount {
    /// A search has to read the text of each todo that it counts, so it stops sooner.
    pub fn most(is_search: bool) -> u32 {
        if is_search { 200 } else { 10_000 }
    }
}
