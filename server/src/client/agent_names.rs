//! Lets an agent go by the name that LibreChat shows, which the API does not take.

use super::api::{self, Api, Fault};
use anyhow::{Result, bail};
use contract::Agent;
use serde_json::Value;
use std::time::Duration;
use tokio::time::{Instant, sleep};

/// A Forge that has only just started has not heard from LibreChat yet.
const FIRST_LIST_WITHIN: Duration = Duration::from_secs(3);
const NAMES_SHOWN: usize = 20;

/// Sends `body` as it is, so that a file's name comes first. If Forge knows no such `agent`, it
/// sends it again with the id of the one that has this name in LibreChat.
pub async fn send(
    api: &Api,
    mut body: Value,
    post: impl AsyncFn(&Value) -> Result<Value, Fault>,
) -> Result<Value> {
    let answer = post(&body).await;
    let (Err(Fault::Refused(problem)), Some(name)) = (&answer, body["agent"].as_str()) else {
        return Ok(answer?);
    };
    if problem.errors.iter().all(|error| error.field != "agent") {
        return Ok(answer?);
    }
    let (agents, sought) = (listed(api).await?, name.trim().to_lowercase());
    let named = Vec::from_iter(agents.iter().filter(|it| it.name.trim().to_lowercase() == sought));
    match named[..] {
        [agent] => body["agent"] = agent.id.clone().into(),
        [] if agents.is_empty() => return Ok(answer?),
        [] => bail!("{} By title there are: {}.", problem.detail, describe(agents.iter())),
        _ => bail!("several agents have that name. Use an id: {}.", describe(named.into_iter())),
    }
    Ok(post(&body).await?)
}

async fn listed(api: &Api) -> Result<Vec<Agent>> {
    let began = Instant::now();
    loop {
        let agents = api.list("/api/agents", &[], None).await?.items;
        if !agents.is_empty() || began.elapsed() > FIRST_LIST_WITHIN {
            return api::read(agents.into());
        }
        sleep(api::RETRY_PAUSE).await;
    }
}

fn describe<'a>(agents: impl Iterator<Item = &'a Agent>) -> String {
    let each = agents.take(NAMES_SHOWN).map(|agent| format!("{} ({})", agent.name, agent.id));
    Vec::from_iter(each).join(", ")
}
