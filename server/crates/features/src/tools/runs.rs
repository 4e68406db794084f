//! The tools of `/mcp` with which a supervisor agent starts, reads and stops its child runs.

use super::{
    Tools,
    error::{ToolError, ToolResult},
    paging::{Offset, PageRequest, PageSize, list_reply},
    spec::ToolSpec,
};
use crate::caller::Caller;
use chrono::Utc;
use contract::{Check, NewRun, Page, Run, RunId, SteerRequest, text};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use std::{sync::LazyLock, time::Duration};

pub const FIND_RUN: &str = "Call list_runs to find its id.";
/// A wait must end within the minute that LibreChat gives a tool call.
const LONGEST_WAIT_SECONDS: u64 = 50;

pub static TOOLS: LazyLock<Vec<ToolSpec>> = LazyLock::new(ToolSpec::all_of::<RunTool>);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunTool {
    /// Has another agent do a task, as a child of your run. It returns at once: start all that you
    /// need, then wait for each with get_run. If there is no room for them, Forge pauses you and
    /// starts you again with their results.
    StartRun {
        /// The agent, as list_agents names it.
        agent: String,
        /// The whole task. The agent sees nothing of your conversation.
        prompt: String,
        /// A word, such as DONE, that it must write when it has finished. It is restarted if it
        /// stops without.
        marker: Option<String>,
    },
    /// Reads a run that you started: its status and, once it has ended, its output.
    #[schemars(extend("readOnly" = true, "ifNotFound" = FIND_RUN))]
    GetRun { id: RunIdText, wait_seconds: Option<WaitSeconds>, offset: Option<Offset> },
    /// Lists the runs that you started, newest first.
    #[schemars(extend("readOnly" = true))]
    ListRuns(PageRequest),
    /// Stops a run that you started, and any that it started.
    #[schemars(extend("ifNotFound" = FIND_RUN))]
    AbortRun { id: RunIdText },
    /// Sends a message to a run that you started, while it works.
    #[schemars(extend("ifNotFound" = FIND_RUN))]
    SteerRun {
        id: RunIdText,
        /// What it should know, or do differently.
        text: String,
        /// Set it to stop the agent first. Some agents take a message in no other way.
        interrupt: Option<bool>,
    },
    /// Lists the agents that you can start.
    #[schemars(extend("readOnly" = true))]
    ListAgents(PageRequest),
}

/// The run's id, which starts with run_.
#[derive(Deserialize, JsonSchema)]
pub struct RunIdText(String);

impl RunIdText {
    pub fn parse(&self) -> Result<RunId, ToolError> {
        self.0.parse().map_err(ToolError::bad_id)
    }
}

/// How long to wait for it to end, up to 50. Waiting costs less than asking again.
#[derive(Deserialize, JsonSchema)]
pub struct WaitSeconds(u64);

pub fn wait(seconds: Option<WaitSeconds>) -> Duration {
    Duration::from_secs(seconds.map_or(0, |it| it.0).min(LONGEST_WAIT_SECONDS))
}

pub async fn call(tools: &Tools, caller: &Caller, tool: RunTool, size: PageSize) -> ToolResult {
    Ok(match tool {
        RunTool::StartRun { agent, prompt, marker } => {
            let done_when = Vec::from_iter(marker.map(Check::Marker));
            let run = NewRun { agent, prompt, done_when, ..NewRun::default() };
            summary(&tools.children.start(caller, run).await?)
        }
        RunTool::GetRun { id, wait_seconds, offset } => {
            let run = tools.children.read(caller, &id.parse()?, wait(wait_seconds)).await?;
            let mut reply = summary(&run);
            size.add_text(&mut reply, "output", &run.output.unwrap_or_default(), offset);
            reply
        }
        RunTool::ListRuns(page) => {
            let (cursor, limit) = (page.cursor.as_deref(), size.limit(&page));
            list_reply(tools.children.list(caller, cursor, limit).await?, summary)
        }
        RunTool::AbortRun { id } => summary(&tools.children.abort(caller, &id.parse()?).await?),
        RunTool::SteerRun { id, text, interrupt } => {
            let (id, interrupt) = (id.parse()?, interrupt.unwrap_or_default());
            tools.children.check_descends(caller, &id).await?;
            caller.check_not_aborted()?;
            let request = SteerRequest { text, interrupt };
            summary(&tools.steering.steer(caller, &id, request, None).await?)
        }
        RunTool::ListAgents(page) => {
            let (cursor, limit) = (page.cursor.as_deref(), size.limit(&page));
            let agents = tools.agents.choices().await?;
            list_reply(Page::from_full_list(agents, cursor, limit, |it| it.id.clone()), |agent| {
                let description = agent.description.as_ref().map(|it| text::shorten(it, 200));
                json!({"agent": agent.id, "name": agent.name, "description": description})
            })
        }
    })
}

/// The run's age makes each reply differ, so that a parent that polls is not taken to be looping.
pub fn summary(run: &Run) -> Value {
    let age = run.completed_at.unwrap_or_else(Utc::now) - run.created_at;
    let is_aborting = run.abort_requested_at.is_some() && !run.status.has_ended();
    let message = if is_aborting { Some("It is being aborted.") } else { run.message.as_deref() };
    json!({
        "id": run.id, "name": run.name, "agent": run.agent, "status": run.status,
        "reason": run.reason, "message": message, "seconds": age.num_seconds(),
    })
}
