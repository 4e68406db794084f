//! `forge agents`: syncs the workspace's agents to LibreChat, or imports one from it.

use crate::{init, settings::Settings, terminal::say, wiring};
use anyhow::{Result, ensure};
use clap::Subcommand;
use contract::{ProposedChange, SyncReport, SyncResult};
use engine::Engine;
use features::librechat::SyncMode;
use std::process::ExitCode;

#[derive(Subcommand)]
pub enum Command {
    /// Make LibreChat's agents what .forge/agents/*.yaml say
    Sync {
        /// Show the differences, and change nothing in LibreChat
        #[arg(long)]
        dry_run: bool,
        /// First accept the changes that add tools or raise limits
        #[arg(long, conflicts_with = "dry_run")]
        accept: bool,
        /// Also take away tools that were added in LibreChat
        #[arg(long)]
        force: bool,
    },
    /// Write the file for an agent that exists in LibreChat
    Import {
        /// Its id, or its name in LibreChat
        agent: String,
    },
}

pub async fn run(command: Command, settings: Settings) -> Result<ExitCode> {
    let (database, _postgres) = wiring::join_database(&settings).await?;
    let engine = wiring::engine(&settings, database, settings.public_url.clone()).await?;
    match command {
        Command::Sync { dry_run, accept, force } => {
            let mode = if force { SyncMode::Force } else { SyncMode::Overwrite };
            sync(&engine, mode, dry_run, accept).await
        }
        Command::Import { agent } => {
            let (path, text) = engine.agent_sync.import(&agent).await?;
            let is_new = init::write_new(&settings.writable_folder().join(&path), text.as_bytes())?;
            ensure!(is_new, "{path} is there already. Move it away first.");
            println!(
                "The next sync takes the original over if the service account may edit it, and \
                 otherwise makes a copy.\n\
                 The file has no model parameters, hand-off prompts, attached files or actions."
            );
            Ok(ExitCode::SUCCESS)
        }
    }
}

async fn sync(engine: &Engine, mode: SyncMode, is_dry_run: bool, accept: bool) -> Result<ExitCode> {
    engine.workspace.refresh().await?;
    let problems = engine.workspace.definition_problems().await?;
    problems.iter().for_each(|problem| say(problem));
    let mut is_ok = problems.is_empty();
    for ProposedChange { path, digest, widenings } in engine.workspace.proposals().await? {
        if accept {
            engine.workspace.accept_change(&path, &digest).await?;
        }
        is_ok &= accept;
        let state = if accept {
            "accepted"
        } else {
            "not in force until you accept it, in the inbox or with --accept"
        };
        show(&path, state, &widenings);
    }
    let reports = engine.agent_sync.sync(mode, is_dry_run).await?;
    if reports.is_empty() && is_ok {
        println!(
            "No file in .forge/agents defines an agent in LibreChat. For examples, run: forge init"
        );
    }
    for SyncReport { name, result, details } in reports {
        is_ok &= result != SyncResult::Failed;
        let would = is_dry_run && matches!(result, SyncResult::Created | SyncResult::Updated);
        show(&name, &format!("{}{result}", if would { "would be " } else { "" }), &details);
    }
    Ok(if is_ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn show(subject: &str, state: &str, details: &[String]) {
    say(&format!("{subject}: {state}"));
    details.iter().for_each(|line| say(&format!("  {line}")));
}
