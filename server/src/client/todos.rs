//! `forge todos`: lists todos, or adds one.

use super::{
    api::{self, Api},
    list::{check_no_filter, local_time, show_page},
};
use crate::terminal;
use anyhow::Result;
use clap::{Args, Subcommand};
use contract::Todo;
use serde_json::json;

#[derive(Args)]
pub struct Options {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    filter: Filter,
}

#[derive(Subcommand)]
enum Command {
    /// List todos, in each list's order. This is the default
    List(Filter),
    /// Add a todo, and print its id
    Add(NewTodo),
}

#[derive(Args, Default, PartialEq)]
struct Filter {
    /// empty, started, blocked or completed; several with commas between
    #[arg(long)]
    state: Vec<String>,
    /// Only the todos on this list
    #[arg(long)]
    list: Option<String>,
    /// Only todos with this text in their title or description
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// How many to show [default: all]
    #[arg(long, short = 'n', value_name = "NUMBER")]
    limit: Option<u32>,
}

#[derive(Args)]
struct NewTodo {
    /// What is to be done, in one line
    title: String,
    /// More about it, in Markdown
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// The list to put it on [default: General]
    #[arg(long)]
    list: Option<String>,
    /// The agent that the Task Runner gives it to
    #[arg(long)]
    agent: Option<String>,
    /// Its project, by name or as Department/Name
    #[arg(long)]
    project: Option<String>,
    /// urgent, high, normal or low
    #[arg(long)]
    priority: Option<String>,
    /// When it is due, as 2027-01-31 or 2027-01-31T17:00 in Forge's display zone
    #[arg(long, value_name = "TIME")]
    due: Option<String>,
    /// No agent gets it before this date or time
    #[arg(long, value_name = "TIME")]
    not_before: Option<String>,
    /// It is your own, and no agent gets it
    #[arg(long)]
    mine: bool,
}

pub async fn run(api: &Api, Options { command, filter }: Options, as_json: bool) -> Result<()> {
    let Some(command) = command else { return list(api, filter, as_json).await };
    check_no_filter(&filter)?;
    match command {
        Command::List(filter) => list(api, filter, as_json).await,
        Command::Add(new) => add(api, new, as_json).await,
    }
}

async fn list(api: &Api, filter: Filter, as_json: bool) -> Result<()> {
    let Filter { state, list, search, limit } = filter;
    let [list, search] = [list, search].map(Option::unwrap_or_default);
    let filters = [("state", state.join(",")), ("list", list), ("q", search)];
    let page = api.list("/api/todos", &filters, limit).await?;
    show_page(
        page,
        as_json,
        "todos",
        ["ID", "STATE", "LIST", "AGENT", "PRIORITY", "DUE", "TITLE"],
        |todo: Todo| {
            let agent =
                if todo.mine { "mine".to_owned() } else { todo.agent.unwrap_or("-".to_owned()) };
            let due = todo.due_at.map_or("-".to_owned(), local_time);
            [
                todo.id.to_string(),
                todo.state.to_string(),
                todo.list,
                agent,
                todo.priority.to_string(),
                due,
                todo.title,
            ]
        },
    )
}

async fn add(api: &Api, new: NewTodo, as_json: bool) -> Result<()> {
    let NewTodo { title, description, list, agent, project, priority, due, not_before, mine } = new;
    let body = json!({
        "title": title,
        "description": description,
        "list": list,
        "agent": agent,
        "project": project,
        "priority": priority,
        "dueAt": due,
        "notBefore": not_before,
        "mine": mine,
    });
    let todo = api.post_once("/api/todos", &body).await?;
    if as_json {
        return Ok(terminal::json(&todo)?);
    }
    terminal::say(api::read::<Todo>(todo)?.id.as_str());
    Ok(())
}
