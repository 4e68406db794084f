//! Keeps track of whether the runtime answers and which agents it has, so that no page waits for it.

use crate::{Engine, Result, commons, locked};
use chrono::Utc;
use contract::{Agent, Connection, Health};
use runtimes::{Finding, Runtime, Trouble};
use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

pub const NOT_CONFIGURED: &str = "LibreChat is not configured. Set LIBRECHAT_URL, LIBRECHAT_EMAIL \
    and LIBRECHAT_PASSWORD, then restart Forge.";
const WHILE_GOOD: Duration = Duration::from_secs(60);
const WHILE_BAD: Duration = Duration::from_secs(5);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Survey {
    pub again: Notify,
    known: Mutex<Known>,
}

#[derive(Clone, Default, PartialEq)]
struct Known {
    connection: Connection,
    /// The agents that schedules use, or why one cannot be run.
    scheduled: HashMap<String, std::result::Result<Agent, String>>,
}

impl Survey {
    /// The agent's name and what is wrong with it, as far as they are known.
    pub fn of_agent(&self, id: &str) -> (Option<String>, Option<String>) {
        let known = locked(&self.known);
        let checked = known.scheduled.get(id);
        let listed = known.connection.agents.iter().find(|agent| agent.id == id);
        let agent = listed.or(checked.and_then(|checked| checked.as_ref().ok()));
        (agent.map(|agent| agent.name.clone()), checked.and_then(|checked| checked.clone().err()))
    }
}

impl Engine {
    pub fn connection(&self) -> Connection {
        match self.runtime {
            Some(_) => locked(&self.survey.known).connection.clone(),
            None => Connection { health: Health::NotConfigured, ..Connection::default() },
        }
    }

    pub fn agent_name(&self, id: &str) -> Option<String> {
        self.survey.of_agent(id).0
    }

    /// Checks the runtime and each scheduled agent now. If the runtime is well, starts that were
    /// held or limited because of an earlier refusal are let go.
    pub async fn diagnose(&self) -> Result<Vec<Finding>> {
        let Some(runtime) = &self.runtime else {
            let result = Err(NOT_CONFIGURED.to_owned());
            return Ok(vec![Finding { subject: "LibreChat".to_owned(), result }]);
        };
        let mut findings = runtime.diagnose().await;
        let known = self.survey_once(runtime.as_ref()).await?;
        if findings.iter().all(|finding| finding.result.is_ok()) {
            commons::forget_limits(&mut *self.db.conn().await?).await?;
            let mut agents: Vec<_> = known.scheduled.into_iter().collect();
            agents.sort_by(|(a, _), (b, _)| a.cmp(b));
            findings.extend(agents.into_iter().map(|(id, checked)| Finding {
                subject: format!("Agent {id}"),
                result: checked.map(|agent| format!("{} can be run", agent.name)),
            }));
        }
        Ok(findings)
    }

    pub(crate) async fn survey_runtime(self, runtime: Arc<dyn Runtime>) {
        loop {
            let known = self.survey_once(runtime.as_ref()).await;
            let is_good = known.is_ok_and(|known| known.connection.health == Health::Good);
            sleep(SHORTEST_PAUSE).await;
            timeout(if is_good { WHILE_GOOD } else { WHILE_BAD }, self.survey.again.notified())
                .await
                .ok();
        }
    }

    async fn survey_once(&self, runtime: &dyn Runtime) -> Result<Known> {
        let in_use = store::schedules::agents_in_use(&mut *self.db.conn().await?).await?;
        let found = look(runtime, in_use).await;
        let mut known = locked(&self.survey.known);
        let before = known.clone();
        match found {
            Ok(found) => *known = found,
            Err(trouble) => known.connection.health = Health::Bad(trouble.to_string()),
        }
        match &known.connection.health {
            health if *health == before.connection.health => {}
            Health::Bad(message) => tracing::warn!("{message}"),
            _ => tracing::info!(agents = known.connection.agents.len(), "The runtime answers"),
        }
        if *known != before {
            self.bus.lists.send_replace(());
        }
        Ok(known.clone())
    }
}

async fn look(runtime: &dyn Runtime, in_use: Vec<String>) -> std::result::Result<Known, Trouble> {
    let agents = runtime.agents().await?;
    let mut scheduled = HashMap::new();
    for id in in_use {
        let checked = runtime.check_agent(&id).await?;
        scheduled.insert(id, checked);
    }
    let connection = Connection { health: Health::Good, agents, listed_at: Some(Utc::now()) };
    Ok(Known { connection, scheduled })
}
