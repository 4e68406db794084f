//! `forge schedules`: lists, adds, exports and imports schedules.

use super::{
    api::{self, Api},
    input::{read_file, text_or_stdin},
    list::{local_time, show_page},
};
use crate::{settings, terminal};
use anyhow::{Result, anyhow};
use chrono::NaiveTime;
use clap::{Args, Subcommand};
use contract::{ImportedSchedule, Page, SavedSchedule, Schedule, ScheduleId, Trigger, text};
use reqwest::Method;
use serde_json::{Value, json};
use std::{
    io::{Write, stdout},
    path::PathBuf,
};

#[derive(Args)]
pub struct Options {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// List schedules. This is the default
    List,
    /// Add a schedule, and print its id. A webhook's token follows on a second line
    Add(Box<NewSchedule>),
    /// Print all schedules as YAML
    Export,
    /// Create and change schedules from YAML, wholly or not at all
    Import {
        /// A file as `export` writes it; - reads standard input
        file: PathBuf,
        /// Only say what would happen
        #[arg(long)]
        dry_run: bool,
    },
    /// Print a schedule's notes, or replace them
    Notes {
        schedule: ScheduleId,
        /// The new notes; - reads them from standard input
        text: Option<String>,
    },
    /// Give a schedule's webhook a new token, and print it. The old one stops working
    Token { schedule: ScheduleId },
}

#[derive(Args)]
struct NewSchedule {
    name: String,
    /// The name in an agent's file, or an agent's id or name in LibreChat
    agent: String,
    /// What to ask of it; - reads that from standard input
    prompt: String,
    #[command(flatten)]
    trigger: TriggerOptions,
    /// With --after: completed, failed or any [default: completed]
    #[arg(long, requires = "after", value_name = "OUTCOME")]
    on: Option<String>,
    /// [default: the zone of this machine]
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,
    /// Skip a fire unless this page has changed
    #[arg(long, value_name = "ADDRESS")]
    only_if_url: Option<String>,
    /// Skip a fire unless these files of the workspace have changed
    #[arg(long, value_name = "GLOB", conflicts_with = "only_if_url")]
    only_if_paths: Vec<String>,
    /// Send each result to this destination; repeat it for several
    #[arg(long, value_name = "NAME")]
    deliver: Vec<String>,
    /// What a fire does while a run is going: skip, queue, replace or allow [default: skip]
    #[arg(long, value_name = "POLICY")]
    overlap: Option<String>,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
struct TriggerOptions {
    /// Fire by cron text, such as "0 7 * * MON-FRI"
    #[arg(long, value_name = "TEXT")]
    cron: Option<String>,
    /// Fire once, at a time such as 2027-01-31T07:00
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// Fire at an interval, such as 45s, 90m, 6h or 2d
    #[arg(long, value_name = "INTERVAL", value_parser = seconds_of)]
    every: Option<u32>,
    /// Fire on each request to its webhook
    #[arg(long)]
    webhook: bool,
    /// Fire when a run of this schedule ends
    #[arg(long, value_name = "SCHEDULE")]
    after: Option<ScheduleId>,
    /// Fire when these files of the workspace change; repeat it for several
    #[arg(long, value_name = "GLOB")]
    on_change: Vec<String>,
}

fn seconds_of(interval: &str) -> Result<u32, &'static str> {
    let in_unit = |(unit, seconds): (&str, u32)| {
        interval.strip_suffix(&unit[..1])?.parse::<u32>().ok()?.checked_mul(seconds)
    };
    text::INTERVAL_UNITS.into_iter().find_map(in_unit).ok_or("write a number and s, m, h or d")
}

pub async fn run(api: &Api, Options { command }: Options, as_json: bool) -> Result<()> {
    match command.unwrap_or(Command::List) {
        Command::List => list(api, as_json).await,
        Command::Add(new) => add(api, *new, as_json).await,
        Command::Export => {
            let yaml = api.text(Method::GET, "/api/schedules/export", |it| it).await?;
            Ok(stdout().write_all(yaml.as_bytes())?)
        }
        Command::Import { file, dry_run } => {
            import(api, &read_file(&file)?, dry_run, as_json).await
        }
        Command::Notes { schedule, text } => {
            let path = format!("/api/schedules/{schedule}");
            if let Some(notes) = text.map(text_or_stdin).transpose()? {
                api.text(Method::PATCH, &path, |it| it.json(&json!({"notes": notes}))).await?;
            }
            show_field(&api.get(&path).await?, "notes", as_json)
        }
        Command::Token { schedule } => {
            let made =
                api.post(&format!("/api/schedules/{schedule}/token"), &json!({}), None).await?;
            show_field(&made, "webhookToken", as_json)
        }
    }
}

fn show_field(answer: &Value, field: &str, as_json: bool) -> Result<()> {
    match as_json {
        true => terminal::json(answer)?,
        false => terminal::stream(&format!("{}\n", answer[field].as_str().unwrap_or_default()))?,
    }
    Ok(())
}

async fn list(api: &Api, as_json: bool) -> Result<()> {
    let page = api.list("/api/schedules", &[], None).await?;
    let headings = ["ID", "TRIGGER", "ZONE", "NEXT", "AGENT", "NAME"];
    show_page(page, as_json, "schedules", headings, |schedule| {
        let Schedule { id, spec, next_fire_at, .. } = schedule;
        let trigger = match spec.trigger() {
            Some(Trigger::Cron(cron)) => cron.to_owned(),
            Some(Trigger::At(_)) => "once".to_owned(),
            Some(Trigger::Every(seconds)) => format!("every {}", text::interval(seconds)),
            Some(Trigger::After(after)) => format!("after {}", after.schedule_id),
            Some(Trigger::OnChange(globs)) => format!("change of {}", globs.join(", ")),
            Some(Trigger::Webhook) | None => "webhook".to_owned(),
        };
        let next =
            next_fire_at.map_or(if spec.enabled { "-" } else { "paused" }.to_owned(), local_time);
        let agent = spec.built_in_title().map_or(spec.agent, str::to_owned);
        [id.to_string(), trigger, spec.timezone, next, agent, spec.name]
    })
}

async fn add(api: &Api, new: NewSchedule, as_json: bool) -> Result<()> {
    let TriggerOptions { cron, at, every, webhook, after, on_change } = new.trigger;
    let implied =
        cron.as_deref().and_then(rules::timetable::zone_in).unwrap_or_else(settings::zone);
    let zone = new.timezone.map_or(Ok(implied), |it| rules::zones::parse(&it));
    let zone = zone.map_err(|why| anyhow!("--timezone: {why}"))?;
    let at = at.map(|at| rules::zones::parse_time(&at, zone, NaiveTime::MIN)).transpose();
    let paths = (!new.only_if_paths.is_empty()).then(|| json!({"paths": new.only_if_paths}));
    let on = new.on.as_deref().unwrap_or("completed");
    let body = json!({
        "name": new.name,
        "agent": new.agent,
        "prompt": text_or_stdin(new.prompt)?,
        "cron": cron,
        "at": at.map_err(|why| anyhow!("--at: {why}"))?,
        "everySeconds": every,
        "webhook": webhook,
        "after": after.map(|id| json!({"scheduleId": id, "on": on})),
        "onChange": on_change,
        "timezone": zone.name(),
        "onlyIf": new.only_if_url.map(|url| json!({"url": url})).or(paths),
        "deliver": new.deliver,
        "overlap": new.overlap,
    });
    let saved = api.post_once("/api/schedules", &body).await?;
    if as_json {
        return Ok(terminal::json(&saved)?);
    }
    let SavedSchedule { schedule, webhook_token, warnings } = api::read(saved)?;
    [schedule.id.to_string()].iter().chain(&webhook_token).for_each(|line| terminal::say(line));
    warnings.iter().for_each(|warning| terminal::note(warning));
    Ok(())
}

async fn import(api: &Api, yaml: &str, is_dry_run: bool, as_json: bool) -> Result<()> {
    let body = json!({"text": yaml, "dryRun": is_dry_run});
    let page: Page<Value> = api::read(api.post("/api/schedules/import", &body, None).await?)?;
    let all: Vec<ImportedSchedule> = api::read(page.items.clone().into())?;
    show_page(
        page,
        as_json,
        "schedules",
        ["RESULT", "NAME", "CHANGES"],
        |it: ImportedSchedule| [it.result.to_string(), it.name, it.changes.join(", ")],
    )?;
    for ImportedSchedule { name, id, webhook_token, warnings, .. } in
        all.into_iter().filter(|_| !as_json)
    {
        warnings.iter().for_each(|warning| terminal::note(&format!("{name}: {warning}")));
        webhook_token.inspect(|token| terminal::say(&format!("The token of {id} is {token}")));
    }
    if is_dry_run {
        terminal::note("This was a dry run, so nothing is stored.");
    }
    Ok(())
}
