//! The example work that the demo begins with: schedules, todos, projects, a plan and threads.

use super::scripts::{AUDITOR, RESEARCHER, TRIAGER};
use anyhow::Result;
use chrono_tz::Tz;
use contract::{
    ANY_AGENT, Check, DEFAULT_SERVER, Limits, ModelServerSpec, Preferences, Price, Runner,
    ScheduleSpec, ThreadSpec, TodoEdit,
};
use engine::Engine;
use features::{caller::Caller, threads::Addressee};
use serde_json::Value;

/// Each schedule's name, cron expression, agent and prompt.
const SCHEDULES: [[&str; 4]; 3] = [
    [
        "Morning digest",
        "*/2 * * * *",
        RESEARCHER,
        "Summarise what changed in our dependencies since {{lastRunAt}}.",
    ],
    [
        "Triage new tickets",
        "*/30 * * * * *",
        TRIAGER,
        "Label each new ticket, and flag any that look urgent.",
    ],
    [
        "Check last night's backup",
        "30 6 * * *",
        AUDITOR,
        "Verify the backup of {{date}} by restoring it.",
    ],
];
const OPTED_IN_PROJECTS: [&str; 2] = ["Marketing/Spring Menu", "Operations/Delivery Routes"];
/// The todo list that the Task Runner gives to an agent.
const AGENTS_LIST: &str = "Bakery";
const PLAN: &str = include_str!("../../../examples/plan.json");
const MODEL_CALLS_AT_ONCE: u32 = 8;
const DELIVERY: &str = "6 sacks of rye flour were delivered. Add them to the stock list.";
const THREADS: [&str; 2] =
    ["Should we deliver on one route or two?", "@travel Plan the member's trip."];

pub async fn add_schedules(engine: &Engine, zone: Tz) -> Result<()> {
    let prices = [(ANY_AGENT.to_owned(), Price::new(3.0, 15.0))].into();
    engine.settings.update(|old| Ok::<_, kernel::Error>(Preferences { prices, ..old })).await?;
    for [name, cron, agent, prompt] in SCHEDULES {
        let spec = ScheduleSpec {
            agent: agent.to_owned(),
            prompt: prompt.to_owned(),
            limits: Limits {
                max_attempts: Some(2),
                retry_delay_seconds: Some(3),
                ..Limits::default()
            },
            done_when: vec![Check::Marker("DONE".to_owned())],
            ..schedule(name, cron, zone)
        };
        create_and_run(engine, spec).await?;
    }
    Ok(())
}

/// Adds todos, opts two projects in, and schedules the two runners that work on them.
pub async fn add_runner_work(engine: &Engine, zone: Tz) -> Result<()> {
    for name in OPTED_IN_PROJECTS {
        engine.projects.opt_in(&[engine.projects.find(name).await?.id], true).await?;
    }
    let list_agents = [(AGENTS_LIST.to_owned(), "assistant".to_owned())].into();
    engine
        .settings
        .update(|old| Ok::<_, kernel::Error>(Preferences { list_agents, ..old }))
        .await?;
    add_todos(engine).await?;
    for runner in [Runner::Tasks, Runner::Projects] {
        let spec = schedule(runner.title(), "*/15 * * * * *", zone);
        create_and_run(engine, ScheduleSpec { runner: Some(runner), ..spec }).await?;
    }
    Ok(())
}

async fn add_todos(engine: &Engine) -> Result<()> {
    let add = async |title: &str, list: &str, more: TodoEdit| {
        let edit = TodoEdit { title: Some(title.to_owned()), list: Some(list.to_owned()), ..more };
        engine.todos.create(&Caller::operator(), edit, None).await
    };
    let in_project =
        || TodoEdit { project: Some(OPTED_IN_PROJECTS[0].to_owned()), ..TodoEdit::default() };
    add("Reorder supplies for next week", AGENTS_LIST, TodoEdit::default()).await?;
    let tasting = add("Taste the three spring loaves", "Mine", in_project()).await?;
    let after_tasting = TodoEdit { depends_on: Some(vec![tasting.id]), ..in_project() };
    add("Write the launch note for the winner", AGENTS_LIST, after_tasting).await?;
    Ok(())
}

/// Schedules the example plan, with all its remote agents at `a2a_url`.
pub async fn add_plan(engine: &Engine, a2a_url: &str, zone: Tz) -> Result<()> {
    let mut plan: Value = serde_json::from_str(PLAN)?;
    let agents = plan["required_agents"].as_array_mut().into_iter().flatten();
    agents.filter_map(|agent| agent.get_mut("url")).for_each(|url| *url = a2a_url.into());
    let spec = schedule("Announce the spring menu", "*/5 * * * *", zone);
    create_and_run(engine, ScheduleSpec { plan: Some(plan), ..spec }).await
}

/// Adds the model server at `url`, and a schedule and two threads for the agents that run on it.
pub async fn add_model_work(engine: &Engine, url: String, zone: Tz) -> Result<()> {
    let server =
        ModelServerSpec { url, max_concurrent: Some(MODEL_CALLS_AT_ONCE), ..Default::default() };
    engine.model_servers.set(DEFAULT_SERVER, server).await?;
    let spec = ScheduleSpec {
        agent: "stock-keeper".to_owned(),
        prompt: DELIVERY.to_owned(),
        ..schedule("Book the delivery", "0 7 * * *", zone)
    };
    create_and_run(engine, spec).await?;
    for message in THREADS {
        let thread = Addressee::NewThread(ThreadSpec::default());
        engine.threads.send_message(thread, message.to_owned(), None).await?;
    }
    Ok(())
}

/// Each schedule also runs at once, so that there is something to watch from the start.
async fn create_and_run(engine: &Engine, spec: ScheduleSpec) -> Result<()> {
    let schedule = engine.schedules.create(spec, None).await?.schedule;
    engine.schedules.run_now(&schedule.id, None).await?;
    Ok(())
}

fn schedule(name: &str, cron: &str, zone: Tz) -> ScheduleSpec {
    ScheduleSpec {
        name: name.to_owned(),
        cron: Some(cron.to_owned()),
        timezone: zone.name().to_owned(),
        enabled: true,
        ..ScheduleSpec::default()
    }
}
