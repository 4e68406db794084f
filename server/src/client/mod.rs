//! The commands that ask a running Forge, through its API.

mod agent_names;
mod api;
mod place;
mod plan;
mod progress;
mod run;
mod runs;
mod schedules;
mod todos;

use crate::{flags::Flags, settings, terminal};
use anyhow::{Result, ensure};
use api::Api;
use clap::{Args, Subcommand};
use contract::Time;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::{io, process::ExitCode};

/// Apart from the codes of a run's outcomes, since a run may be going on all the same.
const NO_ANSWER: u8 = 5;
/// What a shell reports for a program that SIGPIPE ends.
const CLOSED_PIPE: u8 = 141;

#[derive(Subcommand)]
pub enum Command {
    /// Give an agent a prompt, print its reply as it comes, and exit with the outcome
    #[command(after_help = run::AFTER_HELP)]
    Run(WithJson<run::Options>),
    /// Check or run a plan: a graph of steps across agents
    #[command(after_help = plan::AFTER_HELP)]
    Plan(WithJson<plan::Options>),
    /// List runs, newest first
    Runs(WithJson<runs::Options>),
    /// Abort a run, and the runs that it started
    Abort(WithJson<runs::Abort>),
    /// List schedules
    Schedules(WithJson<schedules::Options>),
    /// List todos, or add one
    Todos(WithJson<todos::Options>),
}

#[derive(Args)]
#[group(skip)]
pub struct WithJson<T: Args> {
    #[command(flatten)]
    options: T,
    /// Print the result as JSON, in the API's form
    #[arg(long, global = true)]
    json: bool,
}

pub async fn run(command: Command, flags: &Flags) -> ExitCode {
    let done = async {
        let api = || Api::new(place::Place::choose(flags)?);
        match command {
            Command::Plan(it) => return plan::run(api, it.options, it.json).await,
            Command::Run(it) => return run::run(&api()?, it.options, it.json).await,
            Command::Runs(it) => runs::run(&api()?, it.options, it.json).await?,
            Command::Abort(it) => runs::abort(&api()?, it.options, it.json).await?,
            Command::Schedules(it) => schedules::list(&api()?, it.json).await?,
            Command::Todos(it) => todos::run(&api()?, it.options, it.json).await?,
        }
        Ok(ExitCode::SUCCESS)
    };
    done.await.unwrap_or_else(|error: anyhow::Error| {
        if error
            .downcast_ref::<io::Error>()
            .is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe)
        {
            return CLOSED_PIPE.into();
        }
        terminal::complain(&error);
        NO_ANSWER.into()
    })
}

/// A list's filters, given before a subcommand, would be lost without a word.
fn check_no_filter<T: Default + PartialEq>(filter: &T) -> Result<()> {
    ensure!(*filter == T::default(), "put the options after the subcommand.");
    Ok(())
}

fn show_page<T: DeserializeOwned, const N: usize>(
    page: contract::Page<Value>,
    as_json: bool,
    noun: &str,
    heads: [&str; N],
    row: impl Fn(T) -> [String; N],
) -> Result<()> {
    if as_json {
        return Ok(terminal::json(&json!(page))?);
    } else if page.items.is_empty() {
        terminal::note(&format!("No {noun} were found."));
        return Ok(());
    }
    let items: Vec<T> = api::read(page.items.into())?;
    terminal::table(heads, items.into_iter().map(row).collect())?;
    if page.next_cursor.is_some() {
        terminal::note(&format!("There are more {noun}. A higher --limit shows them."));
    }
    Ok(())
}

fn local_time(time: Time) -> String {
    time.with_timezone(&settings::zone()).format("%Y-%m-%d %H:%M:%S %Z").to_string()
}
