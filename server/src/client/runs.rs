//! `forge runs`, `forge abort` and `forge steer`.

use super::{
    api::{self, Api},
    list::{check_no_filter, local_time, show_page},
    progress,
};
use crate::terminal;
use anyhow::Result;
use clap::{Args, Subcommand};
use contract::{Run, RunId, RunStatus, text};
use serde_json::json;
use std::time::Duration;
use tokio::time::{Instant, sleep};

const DEFAULT_LIMIT: u32 = 20;
const STOP_WITHIN: Duration = Duration::from_secs(15);

#[derive(Args)]
pub struct Options {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    filter: Filter,
}

#[derive(Subcommand)]
enum Command {
    /// List runs, newest first. This is the default
    List(Filter),
    /// Abort a run, and the runs that it started
    Abort(Abort),
    /// Send a message to a run while its agent works
    Steer(Steer),
}

#[derive(Args, Default, PartialEq)]
struct Filter {
    /// queued, running, waiting, completed, failed, aborted or skipped; several with commas between
    #[arg(long)]
    status: Vec<String>,
    /// Only runs with this text in their name, prompt, reply or transcript
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// How many to show [default: 20]
    #[arg(long, short = 'n', value_name = "NUMBER")]
    limit: Option<u32>,
}

#[derive(Args)]
pub struct Abort {
    /// The run's id
    run: RunId,
}

#[derive(Args)]
pub struct Steer {
    /// The run's id
    run: RunId,
    /// What the agent should know, or do differently
    #[arg(required = true)]
    text: Vec<String>,
    /// Stop the agent first, and start it again with the message
    #[arg(long)]
    interrupt: bool,
}

pub async fn run(api: &Api, Options { command, filter }: Options, as_json: bool) -> Result<()> {
    let Some(command) = command else { return list(api, filter, as_json).await };
    check_no_filter(&filter)?;
    match command {
        Command::List(filter) => list(api, filter, as_json).await,
        Command::Abort(which) => abort(api, which, as_json).await,
        Command::Steer(message) => steer(api, message, as_json).await,
    }
}

async fn list(api: &Api, Filter { status, search, limit }: Filter, as_json: bool) -> Result<()> {
    let filters = [("status", status.join(",")), ("q", search.unwrap_or_default())];
    let page = api.list("/api/runs", &filters, limit.or(Some(DEFAULT_LIMIT))).await?;
    show_page(
        page,
        as_json,
        "runs",
        ["ID", "STATUS", "TIME", "TOOK", "AGENT", "NAME"],
        |run: Run| {
            let took =
                run.started_at.zip(run.completed_at).map(|(from, to)| (to - from).num_seconds());
            [
                run.id.to_string(),
                progress::status(&run),
                local_time(run.listed_at()),
                took.map_or("-".to_owned(), text::duration),
                run.runner.map_or(run.agent, |runner| runner.title().to_owned()),
                run.name,
            ]
        },
    )
}

pub async fn steer(api: &Api, Steer { run, text, interrupt }: Steer, as_json: bool) -> Result<()> {
    let body = json!({"text": text.join(" "), "interrupt": interrupt});
    let response = api.post_once(&format!("/api/runs/{run}/steer"), &body).await?;
    if as_json {
        return Ok(terminal::json(&response)?);
    }
    terminal::say(&format!("{run}: the message is on its way to the agent."));
    Ok(())
}

/// Aborts a run, and waits a while for it to end, so that the outcome can be printed.
pub async fn abort(api: &Api, Abort { run: id }: Abort, as_json: bool) -> Result<()> {
    let (path, began) = (format!("/api/runs/{id}"), Instant::now());
    let mut response = api.post(&format!("{path}/abort"), &json!({}), None).await?;
    while response["completedAt"].is_null() && began.elapsed() < STOP_WITHIN {
        sleep(api::RETRY_PAUSE).await;
        response = api.get(&path).await.unwrap_or(response);
    }
    if as_json {
        return Ok(terminal::json(&response)?);
    }
    let run: Run = api::read(response)?;
    terminal::say(&match run.status {
        RunStatus::Aborted => progress::outcome(&run),
        status if status.has_ended() => {
            format!("{id} had ended already: {}.", progress::status(&run))
        }
        _ => format!("{id}: the abort is stored, and Forge goes on trying to stop its agent."),
    });
    Ok(())
}
