//! `forge plan`: validates a plan, or runs it and shows its steps.

use super::{
    api::{self, Api, RETRY_PAUSE, with_retries},
    progress,
    run::{StartOptions, create_and_follow},
};
use crate::terminal::{self, note};
use anyhow::Result;
use clap::{Args, Subcommand};
use contract::{PlanState, PlanStep, PlanVerdict, Run, RunId, RunStatus, text};
use rules::plans::{ParsedPlan, Plan};
use serde_json::{Value, json};
use std::{collections::HashMap, path::PathBuf, process::ExitCode};

pub const AFTER_HELP: &str = "\
The plan's output goes to standard output, and its steps' progress to standard error.
Ctrl-C aborts the plan, and a second one stops waiting for that.

Exit codes: 0 valid or completed, 1 failed, 2 wrong usage, 3 aborted,
5 the file or Forge could not be used, 6 the plan is not valid, 130 Ctrl-C.";

const NOT_VALID: u8 = 6;

#[derive(Args)]
pub struct Options {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List all that is wrong with a plan, and start nothing
    Validate {
        /// The plan's JSON; - reads standard input
        file: PathBuf,
        /// Ask no Forge, and so leave out whether its agents, hosts and secrets are there
        #[arg(long)]
        offline: bool,
    },
    /// Run a plan, show its steps as they go, and exit with the outcome
    Run {
        /// The plan's JSON; - reads standard input
        file: PathBuf,
        #[command(flatten)]
        start: StartOptions,
    },
}

pub async fn run(
    connect: impl FnOnce() -> Result<Api>,
    Options { command }: Options,
    as_json: bool,
) -> Result<ExitCode> {
    let (Command::Validate { file, .. } | Command::Run { file, .. }) = &command;
    let plan = super::input::read_file(file)?;
    if matches!(command, Command::Validate { offline: true, .. }) {
        return report(&ParsedPlan::of(&plan).check(None).1.verdict, as_json);
    }
    let api = &connect()?;
    let verdict: PlanVerdict = api::read(api.post("/api/plans/validate", &plan, None).await?)?;
    let start = match command {
        Command::Run { start, .. } if verdict.valid && !Plan::stored(&plan).is_plan_only => start,
        _ => return report(&verdict, as_json),
    };
    verdict.errors.iter().for_each(|error| note(&format!("{}: {error}", error.severity)));
    let create = async {
        let run = api.start_run("/api/plans", &plan, &start.key()).await?;
        Ok((api::read(run["id"].clone())?, run))
    };
    create_and_follow(api, &start, as_json, create, async |id| follow(api, id, as_json).await).await
}

fn report(verdict: &PlanVerdict, as_json: bool) -> Result<ExitCode> {
    if as_json {
        terminal::json(&json!(verdict))?;
    } else {
        verdict
            .errors
            .iter()
            .for_each(|error| terminal::say(&format!("{}: {error}", error.severity)));
    }
    note(if verdict.valid {
        "The plan is valid. Nothing was started."
    } else {
        "The plan is not valid."
    });
    Ok(if verdict.valid { ExitCode::SUCCESS } else { NOT_VALID.into() })
}

/// Returns the plan once it has ended, with its outputs if they are to be printed as JSON.
async fn follow(api: &Api, id: &RunId, as_json: bool) -> Result<(RunStatus, Value)> {
    let get = async |path: String| with_retries(|| api.get(&path)).await;
    let (mut shown, mut message) = (HashMap::new(), None);
    loop {
        let plan: PlanState = api::read(get(format!("/api/plans/{id}?outputs=false")).await?)?;
        let mut started = Vec::from_iter(plan.steps.iter().filter(|step| step.run_id.is_some()));
        started.sort_by_key(|step| step.completed_at.or(step.started_at));
        for step in started {
            let line = describe(step);
            if shown.insert(step.id.clone(), line.clone()).as_ref() != Some(&line) {
                note(&line);
            }
        }
        if plan.status.has_ended() {
            let completed =
                plan.steps.iter().filter(|step| step.status == RunStatus::Completed).count();
            note(&format!(
                "{completed} of {} completed.",
                text::count(plan.steps.len() as u64, "step")
            ));
            break;
        } else if std::mem::replace(&mut message, plan.message.clone()) != plan.message {
            plan.message.iter().for_each(|message| note(message));
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
    let run: Run = api::read(get(format!("/api/runs/{id}")).await?)?;
    if let Some(output) = run.output.as_ref().filter(|_| !as_json) {
        terminal::stream(&format!("{}\n", output.trim_end()))?;
    }
    note(&progress::outcome(&run));
    Ok((run.status, if as_json { get(format!("/api/plans/{id}")).await? } else { Value::Null }))
}

fn describe(PlanStep { id, agent, status, message, .. }: &PlanStep) -> String {
    format!("{id} ({agent}): {status}. {}", message.as_deref().unwrap_or_default())
        .trim_end()
        .to_owned()
}
