//! Loads what the page of one run shows.

use crate::{fault::Fault, view::*};
use contract::{
    JobId, PlanState, RetryState, Run, RunStatus,
    transcript::{Match, ToolUse, Window},
};
use leptos::server_fn::codec::Json;
use serde::{Deserialize, Serialize};

/// The part of the page's address that chooses what is loaded.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunPageParams {
    pub run: String,
    /// The attempt to show, counted from 1. With none, the page moves on to each new attempt.
    pub attempt: Option<usize>,
    pub before: Option<u32>,
    pub after: Option<u32>,
    pub event: Option<u32>,
    pub find: String,
    /// The last event to include. It is set only when an open page fetches more.
    pub as_of: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunPageData {
    pub wanted: RunPageParams,
    pub run: Run,
    pub agent_name: Option<String>,
    pub files: Vec<contract::RunFile>,
    pub changes: contract::RunChanges,
    pub job: Option<JobId>,
    pub window: Window,
    pub matches: Vec<Match>,
    pub children: Vec<Run>,
    pub plan: Option<PlanState>,
    pub thread: Option<contract::ThreadId>,
}

impl RunPageData {
    /// The number of the attempt that is shown, counted from 1.
    pub fn attempt(&self) -> usize {
        self.run.jobs.iter().position(|job| Some(&job.id) == self.job.as_ref()).unwrap_or(0) + 1
    }
}

/// What can change on a run with no word from its own watch: why it waits in the queue, or after
/// its end, its message and whether it can be retried.
#[server(prefix = "/ui", endpoint = "run-standing")]
pub async fn load_standing(
    run: contract::RunId,
) -> Result<(RunStatus, Option<String>, Option<RetryState>), Fault> {
    let Run { status, message, retry, .. } = crate::server::engine().runs.get(&run).await?;
    Ok((status, message, retry))
}

/// The runs that `run` has started, oldest first.
#[server(prefix = "/ui", endpoint = "children")]
pub async fn load_children(run: contract::RunId) -> Result<Vec<Run>, Fault> {
    let filter = contract::RunFilter { parent_id: Some(run), ..Default::default() };
    let children = crate::server::engine().run_lists.list(&filter, None, 100).await?.items;
    Ok(children.into_iter().rev().map(Run::abridged).collect())
}

#[server(prefix = "/ui", endpoint = "run", input = Json)]
pub async fn load_run(wanted: RunPageParams) -> Result<RunPageData, Fault> {
    use features::runs::TranscriptPart;
    let engine = crate::server::engine();
    let run = engine.runs.get(&wanted.run.parse()?).await?;
    let holds_event = match wanted.event {
        Some(seq) => engine
            .transcripts
            .events(&run.id, seq.saturating_sub(1), 1)
            .await?
            .items
            .pop()
            .map(|it| it.job_id),
        None => None,
    };
    let chosen = wanted.attempt.and_then(|attempt| run.jobs.get(attempt.checked_sub(1)?));
    let job = holds_event.or(chosen.or(run.jobs.last()).map(|job| job.id.clone()));
    let around = wanted
        .event
        .map(TranscriptPart::Event)
        .or(wanted.before.map(TranscriptPart::Before))
        .or(wanted.after.map(TranscriptPart::After))
        .unwrap_or(TranscriptPart::End);
    let window = engine.transcripts.window(&run.id, job.as_ref(), around, wanted.as_of).await?;
    let matches = if wanted.find.is_empty() {
        Vec::new()
    } else {
        engine.transcripts.find(&run.id, &wanted.find).await?
    };
    let agent_name = engine.librechat.agent_name(&run.agent);
    let (run, children, plan) = match run.is_plan() {
        true => (
            Run { prompt: String::new(), ..run.clone() },
            Vec::new(),
            Some(engine.plans.state(&run.id, false).await?),
        ),
        false => (run.clone(), load_children(run.id).await?, None),
    };
    let files = engine.run_files.list(&run.id).await?;
    let thread = engine.threads.thread_of(&run.id).await?;
    let changes = super::changes::load_summary(run.id.clone()).await?;
    Ok(RunPageData {
        changes,
        wanted,
        agent_name,
        run,
        job,
        window,
        matches,
        children,
        files,
        plan,
        thread,
    })
}

#[server(prefix = "/ui", endpoint = "call")]
pub async fn load_call(run: String, seq: u32) -> Result<ToolUse, Fault> {
    Ok(crate::server::engine().transcripts.tool_call(&run.parse()?, seq, None).await?)
}
