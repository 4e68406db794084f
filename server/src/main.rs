//! The `forge` program: its command line, its settings and the wiring between the crates.

mod assets;
mod demo;
mod doctor;
mod env_file;
mod flags;
mod log;
mod serve;
mod settings;
mod wiring;

use anyhow::Result;
use clap::{Parser, Subcommand};
use flags::Flags;
use settings::Settings;
use std::{path::Path, process::ExitCode};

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
    /// Check the database, LibreChat and each scheduled agent, and say how to mend what is wrong
    Doctor,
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
    log::set_up(&flags, matches!(command, Some(Command::Doctor)))?;
    tokio::runtime::Runtime::new()?.block_on(async {
        match command {
            None => serve::serve(Settings::read(flags)?, None).await?,
            Some(Command::Demo) => demo::serve(flags).await?,
            Some(Command::Doctor) => return Ok(doctor::examine(flags).await),
        }
        Ok(ExitCode::SUCCESS)
    })
}
