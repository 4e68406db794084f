//! The `forge` program: its command line, its settings and the wiring between the crates.

mod agents;
mod backup;
mod check;
mod client;
mod demo;
mod doctor;
mod env_file;
mod flags;
mod help;
mod init;
mod instances;
mod log;
mod serve;
mod settings;
mod signals;
mod static_files;
mod terminal;
mod wiring;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use features::backup::RestoreOptions;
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
    #[command(flatten, next_help_heading = "Settings")]
    flags: Flags,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Client(Box<client::Command>),
    /// Serve with simulated agents and models, and example work, apart from your own data
    Demo,
    /// Check the database, the workspace, LibreChat, model servers and tools, and say how to fix
    /// what is wrong
    Doctor,
    /// Write forge.yaml and six agents into a workspace
    Init {
        /// A folder, or the URL of an empty git repository [default: FORGE_WORKSPACE if it is one
        /// of those, else the present folder]
        folder: Option<String>,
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
    /// Write the whole database to one file. Forge may be serving meanwhile
    Backup {
        /// As in forge.tar.gz; - writes to standard output
        file: PathBuf,
    },
    /// Fill the database from a backup, wholly or not at all. Stop Forge first
    Restore {
        /// What `forge backup` wrote; - reads standard input
        file: PathBuf,
        /// Throw away the data that the database holds now
        #[arg(long)]
        replace: bool,
        /// Pause everything, so that no work is done twice before you have looked
        #[arg(long)]
        paused: bool,
    },
    /// Print the script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
}

/// A debug build keeps large futures on the stack and overflows the default 2 MiB. Only the
/// pages that a thread touches take memory.
const STACK_BYTES: usize = 8 << 20;

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        terminal::print_error(&error);
        ExitCode::FAILURE
    })
}

fn run() -> Result<ExitCode> {
    // This changes the environment, so it must happen before any thread exists.
    env_file::load(Path::new(".env"), is_setting)?;
    let given = help::with_short_help(CommandLine::command()).get_matches();
    let CommandLine { command, flags } = CommandLine::from_arg_matches(&given)?;
    log::set_up(&flags, !matches!(command, None | Some(Command::Demo)))?;
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build()?;
    runtime.block_on(async {
        match command {
            None => serve::serve(Settings::read(flags)?, None).await?,
            Some(Command::Demo) => {
                let (demo, settings) = demo::Demo::start(flags).await?;
                serve::serve(settings, Some(&demo)).await?;
            }
            Some(Command::Doctor) => return Ok(doctor::run(flags).await),
            Some(Command::Init { folder }) => init::run(folder, flags).await?,
            Some(Command::Check { folder, json }) => {
                return check::check(workspace_folder(folder, flags)?, json).await;
            }
            Some(Command::Agents(command)) => {
                return agents::run(command, Settings::read(flags)?).await;
            }
            Some(Command::Client(command)) => return Ok(client::run(*command, &flags).await),
            Some(Command::Backup { file }) => {
                backup::back_up(&file, Settings::read(flags)?).await?
            }
            Some(Command::Restore { file, replace, paused }) => {
                let options = RestoreOptions { replace, paused };
                backup::restore(&file, options, Settings::read(flags)?).await?;
            }
            Some(Command::Completions { shell }) => {
                help::print_completions(shell, CommandLine::command())
            }
        }
        Ok(ExitCode::SUCCESS)
    })
}

fn is_setting(name: &str) -> bool {
    rules::secrets::is_variable(name)
        || CommandLine::command().get_arguments().any(|it| it.get_env() == Some(name.as_ref()))
}

fn workspace_folder(given: Option<PathBuf>, flags: Flags) -> Result<PathBuf> {
    given.map_or_else(|| Ok(Settings::read(flags)?.writable_folder()), Ok)
}
