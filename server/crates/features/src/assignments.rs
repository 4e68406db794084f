//! Writes the run that gives a todo, or a project's phase, to an agent.

use crate::agents::{Agents, spec_of};
use async_trait::async_trait;
use contract::{
    Check, Document, NewRun, Origin, Preferences, Project, Reason, RunStatus, Runner, Todo,
    TodoState, text,
};
use kernel::{NextAttempt, Prompt, Result, RunHooks};
use rules::{
    definitions::Phase,
    phases,
    runner_prompts::{self, TodoBrief},
    supervision::RunEnd,
};
use store::{
    Conn,
    runs::RunSpec,
    ticks::{self, Tick},
};

pub const NAME_CHARS: usize = 80;

const NOTES_IN_A_PROMPT: u32 = 5;

/// Phases take this lock by default in a git workspace, because agents that push to one repository
/// most often share one checkout too.
const GIT_LOCK: &str = "checkout";

/// Writes the run for a todo. Returns None if there is no agent to give it to.
pub async fn todo_run(
    conn: &mut Conn,
    agents: &Agents,
    todo: &Todo,
    preferences: &Preferences,
    tick: Option<&Tick>,
) -> store::Result<Option<RunSpec>> {
    let Some((agent, routes)) = rules::todos::assigned_agent(todo, preferences) else {
        return Ok(None);
    };
    let notes = &store::todo_history::list(conn, &todo.id, true, None, NOTES_IN_A_PROMPT).await?;
    let skill = store::skills::best_match(
        conn,
        &format!("{} {}", todo.title, text::shorten(&todo.description, 300)),
    )
    .await?;
    let (brief, id) = (TodoBrief { todo, skill: skill.as_ref(), notes }, todo.id.clone());
    let (prompt, check) = match routes {
        true => {
            let mut others = agents.read_choices(conn).await?;
            others.retain(|other| other.id != agent);
            (brief.routing_prompt(&others), Check::Routed(id))
        }
        false => (brief.work_prompt(), Check::Todo(id)),
    };
    let spec =
        assigned_run(conn, text::shorten(&todo.title, NAME_CHARS), agent, prompt, check, tick)
            .await?;
    Ok(Some(RunSpec {
        todo_id: Some(todo.id.clone()),
        project_id: todo.project_id.clone(),
        follows_id: todo.run_id.clone(),
        ..spec
    }))
}

pub async fn phase_run(
    conn: &mut Conn,
    is_git: bool,
    project: &Project,
    phase: &Phase,
    just_sent_back: Option<(&str, &str)>,
    tick: Option<&Tick>,
) -> store::Result<RunSpec> {
    // A comment stands until its document has passed, however often the phase is started.
    let mut sent_back = None;
    for Document { path, .. } in project.documents_of(&phase.name) {
        let decision = store::projects::last_decision(conn, path).await?;
        sent_back = sent_back.or(decision.and_then(|(_, comment)| Some((path.as_str(), comment?))));
    }
    let sent_back = just_sent_back.or(sent_back.as_ref().map(|(path, it)| (*path, it.as_str())));
    let (name, prompt) = (
        format!("{}: {}", project.project_name, phase.name),
        runner_prompts::for_phase(project, phase, sent_back),
    );
    let agent = phases::agent_of(project, phase).unwrap_or_default();
    let spec =
        assigned_run(conn, name, agent, prompt, Check::Phase(phase.name.clone()), tick).await?;
    Ok(RunSpec {
        project_id: Some(project.id.clone()),
        phase: Some(phase.name.clone()),
        follows_id: project.runs.last().map(|run| run.id.clone()),
        lock: phase.lock.clone().or(spec.lock.clone()).or(is_git.then(|| GIT_LOCK.to_owned())),
        ..spec
    })
}

/// Writes a run under the runner's settings. The agent's own limits hold beside them, so an agent
/// whose work must not be repeated can say so in its file.
async fn assigned_run(
    conn: &mut Conn,
    name: String,
    agent: &str,
    prompt: String,
    check: Check,
    tick: Option<&Tick>,
) -> store::Result<RunSpec> {
    let own = spec_of(conn, agent).await?;
    let runner = if matches!(check, Check::Phase(_)) { Runner::Projects } else { Runner::Tasks };
    let terms = match tick.filter(|tick| tick.schedule_id.is_some()) {
        Some(tick) => tick.settings.clone(),
        None => ticks::runner_settings(conn, runner).await?,
    };
    let work = NewRun {
        agent: agent.to_owned(),
        prompt,
        limits: kernel::limits::assigned(terms.limits, own.limits),
        lock: own.lock.or(terms.lock),
        done_when: vec![check],
        ..NewRun::default()
    };
    Ok(RunSpec {
        tick_id: tick.map(|tick| tick.id.clone()),
        ..RunSpec::new(name, Origin::Runner, work)
    })
}

/// Returns how a queued run ends if its work is no longer needed.
async fn end_if_not_needed(
    conn: &mut Conn,
    NextAttempt { run, is_first, .. }: &NextAttempt<'_>,
) -> store::Result<Option<RunEnd>> {
    let is_fresh_from_a_tick = *is_first && run.origin == Origin::Runner;
    let waited = |what: &str| format!("Its {what} while it waited.");
    let skipped = |what: &str| RunEnd::unfinished(RunStatus::Skipped, Reason::NoWork, waited(what));
    Ok(match (&run.todo_id, &run.project_id, &run.phase) {
        (Some(todo), ..) => match store::todos::get(conn, todo).await?.map(|it| it.todo) {
            Some(Todo { state: TodoState::Completed, .. }) if *is_first => {
                Some(skipped("todo was completed"))
            }
            Some(Todo { state: TodoState::Completed, .. }) => {
                Some(RunEnd::completed(waited("todo was completed"), true))
            }
            Some(Todo { state: TodoState::Blocked, .. }) if is_fresh_from_a_tick => {
                Some(skipped("todo was blocked"))
            }
            Some(Todo { mine: true, .. }) if *is_first => Some(skipped("todo became yours")),
            Some(todo) if is_fresh_from_a_tick && todo.not_before > Some(chrono::Utc::now()) => {
                Some(skipped("todo was put off"))
            }
            _ => None,
        },
        (None, Some(project), Some(phase)) if is_fresh_from_a_tick => {
            let project = store::projects::get(conn, project).await?;
            phases::reason_not_to_start(project.as_ref(), phase)
                .map(|what| skipped(&format!("project {what}")))
        }
        _ => None,
    })
}

/// Ends a queued run whose todo or phase no longer needs it.
pub struct Assignments;

#[async_trait]
impl RunHooks for Assignments {
    fn prepares(&self, next: &NextAttempt) -> bool {
        next.run.todo_id.is_some() || next.run.phase.is_some()
    }

    async fn prepare(
        &self,
        tx: &mut Conn,
        next: &NextAttempt,
        _: &mut Prompt,
    ) -> Result<Option<RunEnd>> {
        Ok(end_if_not_needed(tx, next).await?)
    }
}
