//! `forge run`: starts a run and follows it to its end.

use super::{
    api::{self, Api, Socket, with_retries},
    progress::Progress,
};
use crate::terminal::{self, note};
use anyhow::Result;
use clap::Args;
use contract::{Check, HEARTBEAT_SECONDS, Limits, NewRun, Run, RunId, RunStatus};
use futures::StreamExt;
use serde_json::{Value, json};
use std::{
    process::{self, ExitCode},
    time::Duration,
};
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    sync::oneshot,
    time::{sleep, timeout},
};
use tokio_tungstenite::tungstenite::Message;

pub const AFTER_HELP: &str = "\
The reply goes to standard output. Tool calls, attempts and the outcome go to standard error.
Ctrl-C aborts the run, and a second one stops waiting for that.

Exit codes: 0 completed, 1 failed, 2 wrong usage, 3 aborted, 4 skipped,
5 Forge refused the request or did not answer, 130 Ctrl-C, 141 output closed.";

const INTERRUPTED: u8 = 130;
/// A socket that has missed three heartbeats is dead.
const LONGEST_SILENCE: Duration = Duration::from_secs(3 * HEARTBEAT_SECONDS as u64);
#[derive(Args)]
pub struct Options {
    /// The name in an agent's file, or an agent's id or name in LibreChat
    agent: String,
    /// What to ask of it; - reads that from standard input
    prompt: String,
    /// Count the run as completed only if the reply has this text on a line by itself
    #[arg(long, value_name = "TEXT")]
    done_marker: Option<String>,
    /// Working time over all attempts, after which the run fails
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u32>,
    /// How often the agent may be started; 1 for work that must not be repeated
    #[arg(long, value_name = "NUMBER")]
    max_attempts: Option<u32>,
    /// Send the result to this destination; repeat it for several
    #[arg(long, value_name = "NAME")]
    deliver: Vec<String>,
    #[command(flatten)]
    start: StartOptions,
}

#[derive(Args)]
pub struct StartOptions {
    /// Print the run's id, and exit as soon as it is queued
    #[arg(long)]
    no_wait: bool,
    /// With the same key, the same command follows the first one's run and starts no other
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
}

impl StartOptions {
    pub fn key(&self) -> String {
        self.idempotency_key.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string())
    }
}

pub async fn run(api: &Api, options: Options, as_json: bool) -> Result<ExitCode> {
    let work = NewRun {
        agent: options.agent,
        prompt: super::input::text_or_stdin(options.prompt)?,
        limits: Limits {
            timeout_seconds: options.timeout,
            max_attempts: options.max_attempts,
            ..Limits::default()
        },
        done_when: Vec::from_iter(options.done_marker.map(Check::Marker)),
        deliver: options.deliver,
        ..NewRun::default()
    };
    let key = options.start.key();
    let follow = async |id: &RunId| follow(api, id, Progress::new(!as_json)).await;
    create_and_follow(api, &options.start, as_json, create(api, &work, &key), follow).await
}

/// Makes a run and follows it to its end, or aborts it on Ctrl-C.
pub async fn create_and_follow(
    api: &Api,
    start: &StartOptions,
    as_json: bool,
    create: impl Future<Output = Result<(RunId, Value)>>,
    follow: impl AsyncFnOnce(&RunId) -> Result<(RunStatus, Value)>,
) -> Result<ExitCode> {
    if start.no_wait {
        let (id, run) = create.await?;
        if as_json { terminal::json(&run) } else { terminal::stream(&format!("{id}\n")) }?;
        return Ok(ExitCode::SUCCESS);
    }

    let ((id_sender, id), (interrupt_sender, mut interrupt)) =
        (oneshot::channel(), oneshot::channel());
    let interrupts = signal(SignalKind::interrupt())?;
    // Ctrl-C has its own task, since a slow reader of standard output can block this one.
    tokio::spawn(abort_on_interrupt(api.clone(), interrupts, id, interrupt_sender));
    let (id, run) = create.await?;
    note(&format!("{id}: {}.", run["status"].as_str().unwrap_or_default()));
    id_sender.send(id.clone()).ok();
    let (status, run) = follow(&id).await.inspect_err(|_| {
        note(&format!("No longer following {id}, which may go on. To stop it: forge abort {id}"));
    })?;
    if as_json {
        terminal::json(&run)?;
    }
    Ok(ExitCode::from(match status {
        RunStatus::Completed => 0,
        RunStatus::Aborted if interrupt.try_recv().is_ok() => INTERRUPTED,
        RunStatus::Aborted => 3,
        RunStatus::Skipped => 4,
        RunStatus::Failed | RunStatus::Queued | RunStatus::Running | RunStatus::Waiting => 1,
    }))
}

async fn create(api: &Api, work: &NewRun, key: &str) -> Result<(RunId, Value)> {
    let run = api.start_run("/api/runs", &json!(work), key).await?;
    Ok((api::read(run["id"].clone())?, run))
}

async fn abort_on_interrupt(
    api: Api,
    mut interrupts: Signal,
    id: oneshot::Receiver<RunId>,
    interrupted: oneshot::Sender<()>,
) {
    interrupts.recv().await;
    interrupted.send(()).ok();
    note("");
    note("Aborting the run. Press Ctrl-C again to stop waiting for that.");
    tokio::spawn(async move {
        let Ok(id) = id.await else { return };
        let (path, body) = (format!("/api/runs/{id}/abort"), json!({}));
        if let Err(error) = with_retries(|| api.post(&path, &body, None)).await {
            note(&format!("The run could not be aborted: {error}"));
        }
    });
    interrupts.recv().await;
    note("The run may not have stopped. `forge runs` shows how it stands.");
    process::exit(INTERRUPTED.into());
}

/// Returns the run once it has ended. A dropped socket is reopened after the last event seen.
async fn follow(api: &Api, id: &RunId, mut progress: Progress) -> Result<(RunStatus, Value)> {
    let mut after = 0;
    loop {
        let mut socket = with_retries(|| api.watch(id, after)).await?;
        while let Some(mut frame) = next_frame(&mut socket).await {
            for event in frame["events"].as_array_mut().into_iter().flatten() {
                after = api::read(event["seq"].clone())?;
                // A newer Forge may have kinds of event that this one does not know.
                api::read(event.take()).map_or(Ok(()), |event| progress.event(event))?;
            }
            if frame["run"].is_object() {
                let run: Run = api::read(frame["run"].clone())?;
                if run.status.has_ended() {
                    progress.end(&run)?;
                    return Ok((run.status, frame["run"].take()));
                }
                progress.state(&run)?;
            }
        }
        sleep(api::RETRY_PAUSE).await;
    }
}

/// Returns None once the socket has closed, gone silent or sent something unreadable.
async fn next_frame(socket: &mut Socket) -> Option<Value> {
    loop {
        if let Message::Text(text) = timeout(LONGEST_SILENCE, socket.next()).await.ok()??.ok()? {
            return serde_json::from_str(&text).ok().filter(Value::is_object);
        }
    }
}
