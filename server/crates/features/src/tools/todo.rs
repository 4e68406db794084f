//! The tools of `/mcp/todo`, with which an agent keeps todos.

use super::{
    Tools,
    error::{ToolError, ToolResult},
    paging::{Offset, PageRequest, PageSize, list_reply},
    spec::ToolSpec,
};
use crate::caller::Caller;
use contract::{Priority, Todo, TodoEdit, TodoFilter, TodoId, TodoState, text};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use std::sync::LazyLock;
use strum::VariantArray;

const CLEARABLE: [&str; 6] =
    ["description", "project", "agent", "depends_on", "due_at", "not_before"];
const FIND_TODO: &str = "Call list_items to find its id.";
const NOTES_SHOWN: u32 = 5;

pub static TOOLS: LazyLock<Vec<ToolSpec>> = LazyLock::new(ToolSpec::all_of::<TodoTool>);

#[derive(Deserialize, JsonSchema)]
pub enum TodoTool {
    /// Adds a todo. First check with list_items that it is not there already.
    #[serde(rename = "create_item")]
    Create {
        /// What is to be done, in one line.
        title: String,
        #[serde(flatten)]
        fields: TodoFields,
    },
    /// Changes a todo: its state, its other fields, or only a note. Send just what should change.
    #[schemars(extend("ifNotFound" = FIND_TODO))]
    #[serde(rename = "update_item")]
    Update {
        /// The todo's id, which starts with tdo_.
        id: String,
        #[serde(flatten)]
        fields: TodoFields,
        /// What is to be done, in one line.
        title: Option<String>,
        /// Fields to empty: description, project, agent, depends_on, due_at or not_before.
        #[serde(default)]
        clear: Vec<String>,
        /// Rarely needed. The change is refused if the todo has another version.
        version: Option<u32>,
    },
    /// Lists todos by list, in order.
    #[schemars(extend("readOnly" = true))]
    #[serde(rename = "list_items")]
    List {
        /// Only those in this state.
        #[schemars(with = "Option<String>", extend("enum" = TodoState::VARIANTS))]
        state: Option<TodoState>,
        /// Only those on this list.
        list: Option<String>,
        /// Only those of this project, as Department/Name.
        project: Option<String>,
        /// Only those given to this agent.
        agent: Option<String>,
        /// Text to find in the title or the description.
        query: Option<String>,
        #[serde(flatten)]
        page: PageRequest,
    },
    /// Reads a todo, with its description and its latest notes.
    #[schemars(extend("readOnly" = true, "ifNotFound" = FIND_TODO))]
    #[serde(rename = "get_item")]
    Get {
        /// The todo's id, which starts with tdo_.
        id: String,
        offset: Option<Offset>,
    },
}

#[derive(Deserialize, JsonSchema)]
pub struct TodoFields {
    /// empty is not begun. Set completed only when the work is done.
    #[schemars(with = "Option<String>", extend("enum" = TodoState::VARIANTS))]
    state: Option<TodoState>,
    /// With the state blocked: what a person must do.
    reason: Option<String>,
    /// Added to its history: what you did or found.
    note: Option<String>,
    /// All that someone needs to know to do it. It replaces the old one.
    description: Option<String>,
    /// The name of its list.
    list: Option<String>,
    /// Its project, as Department/Name.
    project: Option<String>,
    /// The agent that should do it, by name or LibreChat id.
    agent: Option<String>,
    /// The ids of all the todos that must be completed first.
    depends_on: Option<Vec<String>>,
    /// The more pressing todos are done first.
    #[schemars(with = "Option<String>", extend("enum" = Priority::VARIANTS))]
    priority: Option<Priority>,
    /// When it is due, as 2027-01-31 or 2027-01-31T17:00.
    due_at: Option<String>,
    /// The date or time before which no agent should get it.
    not_before: Option<String>,
    /// Set it if the operator must do it, and no agent.
    mine: Option<bool>,
}

pub async fn call(tools: &Tools, caller: &Caller, tool: TodoTool, size: PageSize) -> ToolResult {
    match tool {
        TodoTool::Create { title, fields } => {
            let edit = TodoEdit { title: text::non_blank(&title), ..fields.into_edit(&[])? };
            Ok(summary(&tools.todos.create(caller, edit, None).await?))
        }
        TodoTool::Update { id, fields, title, clear, version } => {
            let id = id.parse().map_err(ToolError::bad_id)?;
            let edit = TodoEdit { title, ..fields.into_edit(&clear)? };
            if edit == TodoEdit::default() {
                return Err(ToolError::new("Say what should change, such as state or note."));
            }
            let version = version.filter(|version| *version > 0);
            update(tools, caller, &id, TodoEdit { version, ..edit }).await
        }
        TodoTool::List { state, list, project, agent, query, page } => {
            let states = Vec::from_iter(state);
            let filter = TodoFilter { states, list, agent, project, text: query };
            let todos =
                tools.todos.list(&filter, page.cursor.as_deref(), size.limit(&page)).await?;
            Ok(list_reply(todos, summary))
        }
        TodoTool::Get { id, offset } => {
            read(tools, &id.parse().map_err(ToolError::bad_id)?, offset, size).await
        }
    }
}

async fn update(tools: &Tools, caller: &Caller, id: &TodoId, edit: TodoEdit) -> ToolResult {
    let gives_no_reason =
        edit.state == Some(TodoState::Blocked) && edit.reason.is_none() && edit.note.is_none();
    let mut reply = summary(&tools.todos.update(caller, id, edit).await?);
    reply["hint"] = gives_no_reason
        .then_some("Call update_item again with reason, so that a person knows what to do.")
        .into();
    Ok(reply)
}

async fn read(tools: &Tools, id: &TodoId, offset: Option<Offset>, size: PageSize) -> ToolResult {
    let todo = tools.todos.get(id).await?;
    let history = tools.todos.history(id, true, None, NOTES_SHOWN).await?.items;
    let cut = |whole: String| text::shorten(&whole, 2_000);
    let mut reply = summary(&todo);
    reply["notes"] = (history.into_iter().rev())
        .map(|it| json!({"by": it.actor, "at": it.created_at, "note": it.note.map(cut)}))
        .collect();
    reply["depends_on"] = json!(todo.depends_on);
    reply["why"] = json!(todo.why.map(cut));
    size.add_text(&mut reply, "description", &todo.description, offset);
    Ok(reply)
}

impl TodoFields {
    /// `cleared` names the fields to empty, since an empty argument counts as left out.
    fn into_edit(self, cleared: &[String]) -> Result<TodoEdit, ToolError> {
        if !cleared.iter().all(|field| CLEARABLE.contains(&field.as_str())) {
            return Err(ToolError::new(format!("clear takes only {}.", CLEARABLE.join(", "))));
        }
        let is_cleared = |name: &str| cleared.iter().any(|field| field == name);
        let ids = self.depends_on.or(is_cleared("depends_on").then(Vec::new));
        let ids = ids.map(|ids| ids.iter().map(|id| id.trim().parse()).collect()).transpose();
        let bad_id = |why| ToolError::new(format!("depends_on holds what is {why}. {FIND_TODO}"));
        Ok(TodoEdit {
            state: self.state,
            reason: self.reason,
            note: self.note,
            description: self.description.or(is_cleared("description").then(String::new)),
            list: self.list,
            project: self.project.or(is_cleared("project").then(String::new)),
            agent: self.agent.or(is_cleared("agent").then(String::new)),
            depends_on: ids.map_err(bad_id)?,
            priority: self.priority,
            due_at: self.due_at.or(is_cleared("due_at").then(String::new)),
            not_before: self.not_before.or(is_cleared("not_before").then(String::new)),
            mine: self.mine,
            ..TodoEdit::default()
        })
    }
}

fn summary(todo: &Todo) -> Value {
    let reason = todo.reason.as_ref().map(|it| text::shorten(it, 300));
    json!({
        "id": todo.id, "title": todo.title, "state": todo.state, "reason": reason,
        "list": todo.list, "agent": todo.agent, "project": todo.project, "version": todo.version,
        "priority": Some(todo.priority).filter(|it| *it != Priority::Normal),
        "due_at": todo.due_at,
        "not_before": todo.not_before,
        "mine": todo.mine.then_some(true),
    })
}
