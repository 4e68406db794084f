//! The `forge` program: its command line, its settings and the wiring between the crates.

mod agents;
mod assets;
mod check;
mod demo;
mod doctor;
mod env_file;
mod flags;
mod init;
mod log;
mod serve;
mod settings;
mod wiring;

use anyhow::Result;
use clap::{Parser, Subcommand};
use flags::Flags;
use settings::Settings;
use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

/// Runs AI agents on schedules, and says truthfully what happened. With no command it serves.
#[derive(Parser)]
#[command(
    version,
    after_help = "Settings come from flags, the environment or a file named .env, in that order."
)]
struct CommandLine {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Subcommand)]
enum Command {
    /// Serve with a simulated LibreChat and example schedules, apart from your own data
    Demo,
    /// Check the database, the workspace, LibreChat and its tools, and say how to mend what is wrong
    Doctor,
    /// Write forge.yaml and six agents into a workspace
    Init {
        /// [default: FORGE_WORKSPACE if that is a folder, else the present one]
        folder: Option<PathBuf>,
    },
    /// Read a workspace as Forge does, and list what is wrong with its files
    Check {
        /// [default: FORGE_WORKSPACE if that is a folder, else the present one]
        folder: Option<PathBuf>,
        /// Print all that was read
        #[arg(long)]
        json: bool,
    },
    /// Keep LibreChat's agents as files in the workspace
    #[command(subcommand)]
    Agents(agents::Command),
}

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        eprintln!("forge: {error:#}");
        ExitCode::FAILURE
    })
}

fn run() -> Result<ExitCode> {
    // Before any thread exists, since it changes the environment.
    env_file::load(Path::new(".env"))?;
    let CommandLine { command, flags } = CommandLine::parse();
    log::set_up(&flags, !matches!(command, None | Some(Command::Demo)))?;
    tokio::runtime::Runtime::new()?.block_on(async {
        match command {
            None => serve::serve(Settings::read(flags)?, None).await?,
            Some(Command::Demo) => demo::serve(flags).await?,
            Some(Command::Doctor) => return Ok(doctor::examine(flags).await),
            Some(Command::Init { folder }) => init::init(&own_folder(folder, flags)?)?,
            Some(Command::Check { folder, json }) => {
                return check::check(own_folder(folder, flags)?, json).await;
            }
            Some(Command::Agents(command)) => {
                return agents::run(command, Settings::read(flags)?).await;
            }
        }
        Ok(ExitCode::SUCCESS)
    })
}

fn own_folder(given: Option<PathBuf>, flags: Flags) -> Result<PathBuf> {
    given.map_or_else(|| Ok(Settings::read(flags)?.writable_folder()), Ok)
}

/// A line may hold anyone's text, which must not steer the terminal.
fn say(line: &str) {
    println!("{}", line.replace(char::is_control, " "));
}
