//! Checks what the operator or a program asks for. All problems are reported together.

use crate::zones;
use contract::{
    ANY_AGENT, Budget, Check, FieldProblem, Limit, Limits, NewRun, Preferences, VariantArray,
};
use std::{fmt::Display, ops::RangeInclusive};

pub const MAX_PROMPT_CHARS: usize = 100_000;
pub(crate) const MAX_NAME_CHARS: usize = 200;
const MAX_AGENT_CHARS: usize = 128;
const MAX_MARKER_CHARS: usize = 100;
const MAX_PATH_CHARS: usize = 1_000;
const MAX_CHECKS: usize = 10;
const MAX_DESTINATIONS: usize = 10;
const MAX_PRICES: usize = 1_000;
pub const DOLLARS: RangeInclusive<f64> = 0.0..=1e6;
pub const WEEK_SECONDS: u32 = 7 * 86_400;

pub type Problems = Vec<FieldProblem>;

pub fn run(mut run: NewRun) -> Result<NewRun, Problems> {
    let mut problems = work(&mut run.agent, &run.prompt, run.limits, &mut run.done_when);
    run.lock = run.lock.as_deref().and_then(contract::text::non_blank);
    problems.extend(lock(&run.lock));
    problems.extend(deliver(&run.deliver));
    if problems.is_empty() { Ok(run) } else { Err(problems) }
}

pub fn preferences(mut it: Preferences) -> Result<Preferences, Problems> {
    let mut problems = limits(it.limits);
    problems.extend(budget(it.budget));
    let counts = [
        ("maxConcurrent", it.max_concurrent, 1..=100_000),
        ("maxConcurrentPerAgent", it.max_concurrent_per_agent, 1..=100_000),
        ("pauseAfterFailures", Some(it.pause_after_failures), 0..=1_000),
        ("maxChildDepth", Some(it.max_child_depth), 0..=10),
        ("maxChildren", Some(it.max_children), 0..=1_000),
        ("maxRunsPerTree", Some(it.max_runs_per_tree), 0..=100_000),
        ("maxReopenings", Some(it.max_reopenings), 0..=1_000),
        ("maxStartsPerToken", Some(it.max_starts_per_token), 0..=100_000),
        ("retentionDays", Some(it.retention_days), 1..=36_500),
    ];
    problems
        .extend(counts.into_iter().filter_map(|(field, value, range)| within(field, value, range)));
    problems.extend(it.routing_agent.as_ref().and_then(|it| agent("routingAgent", it)));
    for (list, assigned) in &it.list_agents {
        problems.extend(name("listAgents", list).or(agent("listAgents", assigned)));
    }
    if it.prices.len() > MAX_PRICES {
        problems.push(FieldProblem::new("prices", format!("Set at most {MAX_PRICES} prices.")));
    }
    for (agent, price) in it.prices.iter().take(MAX_PRICES) {
        if agent != ANY_AGENT {
            problems.extend(self::agent("prices", agent));
        }
        let parts = [
            ("input", Some(price.input)),
            ("output", Some(price.output)),
            ("cacheRead", price.cache_read),
            ("cacheWrite", price.cache_write),
        ];
        for (name, dollars) in parts {
            problems.extend(within(&format!("prices.{agent}.{name}"), dollars, DOLLARS));
        }
    }
    match zones::time_of_day(&it.brief_at) {
        Ok(time) => it.brief_at = time.format("%H:%M").to_string(),
        Err(message) => problems.push(FieldProblem::new("briefAt", message)),
    }
    match it.display_zone.as_deref().map(zones::parse).transpose() {
        Ok(zone) => it.display_zone = zone.map(|zone| zone.name().to_owned()),
        Err(message) => problems.push(FieldProblem::new("displayZone", message)),
    }
    if problems.is_empty() { Ok(it) } else { Err(problems) }
}

/// Checks the filters of a list. Each is given as its field's name and its text.
pub fn filters(given: &[(&str, &Option<String>)]) -> Result<(), Problems> {
    let problem = |(field, value): &(&str, &Option<String>)| {
        line(field, "A filter", value.as_ref()?, MAX_PATH_CHARS)
    };
    let problems: Problems = given.iter().filter_map(problem).collect();
    if problems.is_empty() { Ok(()) } else { Err(problems) }
}

pub fn prompt(field: &str, prompt: &str) -> Option<FieldProblem> {
    text(field, "A prompt", prompt, MAX_PROMPT_CHARS)
}

pub(crate) fn work(
    agent: &mut String,
    task: &str,
    chosen: Limits,
    checks: &mut [Check],
) -> Problems {
    *agent = agent.trim().to_owned();
    let mut problems = Problems::from_iter(self::agent("agent", agent));
    problems.extend(prompt("prompt", task));
    problems.extend(limits(chosen));
    if checks.len() > MAX_CHECKS {
        problems.push(FieldProblem::new("doneWhen", format!("Use at most {MAX_CHECKS} checks.")));
    }
    for check in checks {
        if let Check::Marker(text) | Check::Reviewer(text) | Check::File(text) = check {
            *text = text.trim().to_owned();
        }
        problems.extend(match check {
            Check::Marker(marker) => line("doneWhen", "A marker", marker, MAX_MARKER_CHARS),
            Check::Reviewer(reviewer) if reviewer == agent => {
                Some(FieldProblem::new("doneWhen", "An agent cannot review its own work."))
            }
            Check::Reviewer(reviewer) => self::agent("doneWhen", reviewer),
            Check::File(path) => file(path),
            Check::AnyReply(false) => {
                Some(FieldProblem::new("doneWhen", "Set anyReply to true, or leave it out."))
            }
            Check::Todo(_) | Check::AnyReply(true) => None,
            Check::Routed(_) | Check::Phase(_) => {
                Some(FieldProblem::new("doneWhen", "Only a runner sets this check."))
            }
        });
    }
    problems
}

pub(crate) fn limits(limits: Limits) -> Problems {
    let check = |limit: &Limit| {
        within(&format!("limits.{}", limit.name()), limits.get(*limit), range(*limit))
    };
    let cost = within("limits.maxCostUsd", limits.max_cost_usd, DOLLARS);
    Limit::VARIANTS.iter().filter_map(check).chain(cost).collect()
}

pub(crate) fn budget(budget: Budget) -> impl Iterator<Item = FieldProblem> {
    let runs = within("budget.maxRunsPerDay", budget.max_runs_per_day, 1..=10_000_000);
    let day = within("budget.maxCostUsdPerDay", budget.max_cost_usd_per_day, DOLLARS);
    let month = within("budget.maxCostUsdPerMonth", budget.max_cost_usd_per_month, DOLLARS);
    [runs, day, month].into_iter().flatten()
}

pub(crate) fn deliver(names: &[String]) -> Option<FieldProblem> {
    let too_many = format!("Name at most {MAX_DESTINATIONS} destinations.");
    (names.len() > MAX_DESTINATIONS)
        .then(|| FieldProblem::new("deliver", too_many))
        .or(names.iter().find_map(|it| name("deliver", it)))
}

fn file(path: &str) -> Option<FieldProblem> {
    let leaves = path.starts_with('/') || path.split(['/', '\\']).any(|part| part == "..");
    let message = "Name a file by its path within the workspace, such as Reports/today.md.";
    line("doneWhen", "A path", path, MAX_PATH_CHARS)
        .or(leaves.then(|| FieldProblem::new("doneWhen", message)))
}

pub fn is_librechat_id(agent: &str) -> bool {
    agent.starts_with("agent_")
}

/// Checks the form of a name by which an agent is called, and not that the agent exists. In
/// LibreChat a name may hold any character.
pub fn agent(field: &str, agent: &str) -> Option<FieldProblem> {
    let fits = |c: char| match is_librechat_id(agent) {
        true => c.is_ascii_alphanumeric() || "-_".contains(c),
        false => !c.is_control(),
    };
    let message = "Give an agent's name, or its LibreChat id, which starts with agent_.";
    let length = agent.trim_start_matches("agent_").len();
    let valid = length > 0 && agent.len() <= MAX_AGENT_CHARS && agent.chars().all(fits);
    (!valid).then(|| FieldProblem::new(field, message))
}

/// Checks the name that a file gives to an agent or a team.
pub fn defined_name(field: &str, name: &str) -> Option<FieldProblem> {
    let valid = name.chars().all(|c| c.is_alphanumeric() || "-_.& ".contains(c));
    (!valid || agent(field, name).is_some())
        .then(|| FieldProblem::new(field, "Write a name in letters, digits and hyphens."))
}

pub fn name(field: &str, name: &str) -> Option<FieldProblem> {
    line(field, "A name", name, MAX_NAME_CHARS)
}

pub(crate) fn lock(lock: &Option<String>) -> Option<FieldProblem> {
    name("lock", lock.as_ref()?)
}

fn range(limit: Limit) -> RangeInclusive<u32> {
    match limit {
        Limit::StallSeconds | Limit::ToolStallSeconds | Limit::TimeoutSeconds => 1..=WEEK_SECONDS,
        Limit::MaxAttempts => 1..=100,
        Limit::RetryDelaySeconds => 0..=86_400,
        Limit::MaxToolCalls => 0..=100_000,
    }
}

pub(crate) fn within<T: PartialOrd + Display>(
    field: &str,
    value: Option<T>,
    range: RangeInclusive<T>,
) -> Option<FieldProblem> {
    let value = value.filter(|value| !range.contains(value))?;
    Some(FieldProblem::new(
        field,
        format!("Must be {} to {}; you wrote {value}.", range.start(), range.end()),
    ))
}

pub fn line(field: &str, what: &str, value: &str, max_chars: usize) -> Option<FieldProblem> {
    text(field, what, value, max_chars).or_else(|| {
        let broken = value.contains(char::is_control);
        broken.then(|| FieldProblem::new(field, format!("{what} must be one line of text.")))
    })
}

pub fn text(field: &str, what: &str, value: &str, max_chars: usize) -> Option<FieldProblem> {
    let message = if value.trim().is_empty() {
        format!("{what} cannot be empty.")
    } else if value.chars().nth(max_chars).is_some() {
        format!("{what} has at most {max_chars} characters.")
    } else if value.contains('\0') {
        format!("{what} cannot hold a NUL character.")
    } else {
        return None;
    };
    Some(FieldProblem::new(field, message))
}

/// Checks a name that becomes the name of a folder, on any system that clones the workspace.
pub fn folder_name(field: &str, name: &str) -> Option<FieldProblem> {
    let is_odd = name.starts_with('.')
        || name.ends_with('.')
        || name.contains(|c| r#"/\:*?"<>|"#.contains(c));
    let advice = r#"It names a folder, so leave out / \ : * ? " < > | and a dot at either end."#;
    line(field, "It", name, 60).or(is_odd.then(|| FieldProblem::new(field, advice)))
}
