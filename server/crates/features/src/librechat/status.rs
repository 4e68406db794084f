//! Keeps track of whether LibreChat answers and which agents it has, so that no page waits for it.

use crate::alerts::Alerts;
use boxed_macro::boxed;
use chrono::Utc;
use clients::{Diagnosis, ServiceError, librechat::LibreChat};
use contract::{Agent, InboxItem, LibreChatHealth, LibreChatStatus, RuntimeKind};
use kernel::{Bus, Error, Kernel, Loop, NextPass, Result, Wake};
use parking_lot::Mutex;
use rules::validation;
use std::{collections::BTreeMap, sync::Arc, time::Duration};
use store::{Conn, Db, agents::DefinedAgent, fallbacks, notices::Notice};
use tokio::time::{Instant, timeout};

pub const NOT_CONFIGURED: &str = "LibreChat is not configured. Set LIBRECHAT_URL, LIBRECHAT_EMAIL \
    and LIBRECHAT_PASSWORD, then restart Forge.";
const WHILE_GOOD: Duration = Duration::from_secs(60);
const WHILE_BAD: Duration = Duration::from_secs(5);
/// An outage raises an alert only after this long, which is about what LibreChat takes to restart.
const ALERT_AFTER: Duration = Duration::from_secs(20);
/// A hold on starts that lasts longer than any rate limit's minute counts as an outage.
const LASTING_HOLD: Duration = Duration::from_secs(90);
const QUICK_ANSWER: Duration = Duration::from_secs(2);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone, Default, PartialEq)]
struct Observation {
    connection: LibreChatStatus,
    /// What is wrong with LibreChat, and when it was first seen to be unwell.
    trouble: Option<(ServiceError, Instant)>,
    /// Each agent that a schedule uses, or why it cannot be run.
    scheduled: BTreeMap<String, std::result::Result<Agent, String>>,
}

pub struct LibreChatMonitor {
    db: Db,
    bus: Arc<Bus>,
    alerts: Arc<Alerts>,
    client: Option<Arc<LibreChat>>,
    known: Mutex<Observation>,
    /// A hold on starts, which counts as a change of settings, is the first sign of an outage.
    wake: Wake,
}

#[boxed]
impl LibreChatMonitor {
    pub fn new(kernel: &Kernel, alerts: &Arc<Alerts>, client: Option<Arc<LibreChat>>) -> Arc<Self> {
        Arc::new(Self {
            db: kernel.db.clone(),
            bus: kernel.bus.clone(),
            alerts: alerts.clone(),
            client,
            known: Mutex::default(),
            wake: kernel.bus.wake_on(|notice| *notice == Notice::Settings),
        })
    }

    pub fn has_lasting_trouble(&self) -> bool {
        matches!(self.known.lock().trouble, Some((ServiceError::Permanent(_), _)))
    }

    /// Lists the agents that schedules use and that cannot be run.
    pub fn unusable_agents(&self) -> Vec<String> {
        let known = self.known.lock();
        known.scheduled.iter().filter(|(_, it)| it.is_err()).map(|(id, _)| id.clone()).collect()
    }

    /// Returns the agent's name and what is wrong with it, as far as they are known.
    pub fn of_agent(&self, id: &str) -> (Option<String>, Option<String>) {
        let known = self.known.lock();
        let checked = known.scheduled.get(id);
        let listed = known.connection.agents.iter().find(|agent| agent.id == id);
        let agent = listed.or(checked.and_then(|checked| checked.as_ref().ok()));
        (agent.map(|agent| agent.name.clone()), checked.and_then(|checked| checked.clone().err()))
    }

    pub fn client(&self) -> Result<&LibreChat> {
        self.client.as_deref().ok_or_else(|| Error::conflict(NOT_CONFIGURED))
    }

    /// Reads the list of agents now, if LibreChat answers at once. The caller may be in a
    /// transaction, which must not stand idle for long.
    pub async fn list_again(&self, conn: &mut Conn) -> Result<()> {
        if let Some(client) = &self.client
            && let Ok(Ok(agents)) = timeout(QUICK_ANSWER, client.agents()).await
        {
            store::agents::save_listed(conn, &agents).await?;
            self.known.lock().connection.agents = agents;
        }
        Ok(())
    }

    /// Has LibreChat looked at again soon, because its agents or their use may have changed.
    pub fn recheck(&self) {
        self.wake.notify_one();
    }

    /// Adds the address of the conversation to each item about a run that waits in LibreChat.
    pub fn link_items(&self, items: Vec<store::inbox::ListedItem>) -> Vec<InboxItem> {
        let link = |id: String| Some(self.client.as_ref()?.conversation_url(&id));
        let linked = |(item, conversation): store::inbox::ListedItem| InboxItem {
            conversation_url: conversation.and_then(link),
            ..item
        };
        items.into_iter().map(linked).collect()
    }

    pub fn connection(&self) -> LibreChatStatus {
        match self.client {
            Some(_) => self.known.lock().connection.clone(),
            None => LibreChatStatus {
                health: LibreChatHealth::NotConfigured,
                ..LibreChatStatus::default()
            },
        }
    }

    /// Lists the agents that schedules use, whether or not LibreChat lists them.
    pub fn scheduled_agents(&self) -> Vec<String> {
        self.known.lock().scheduled.keys().cloned().collect()
    }

    pub fn agent_name(&self, id: &str) -> Option<String> {
        self.of_agent(id).0
    }

    /// Checks LibreChat and each scheduled agent now. If LibreChat is well, any hold or lower limit
    /// that an earlier refusal put on starts is lifted.
    pub async fn diagnose(&self) -> Result<Vec<Diagnosis>> {
        let Some(runtime) = &self.client else {
            let result = Err(NOT_CONFIGURED.to_owned());
            return Ok(vec![Diagnosis { subject: "LibreChat".to_owned(), result }]);
        };
        let mut findings = runtime.diagnose().await;
        let is_well = findings.iter().all(|finding| finding.result.is_ok());
        if is_well {
            store::runtime_state::forget(
                &mut *self.db.conn().await?,
                &RuntimeKind::Librechat.into(),
            )
            .await?;
        }
        let known = self.observe(runtime.as_ref()).await?;
        if is_well {
            findings.extend(known.scheduled.into_iter().map(|(id, checked)| Diagnosis {
                subject: format!("Agent {id}"),
                result: checked.map(|agent| format!("{} can be run", agent.name)),
            }));
        }
        Ok(findings)
    }

    pub fn start(self: &Arc<Self>, kernel: &Kernel) {
        if self.client.is_some() {
            let how =
                Loop::named("librechat").woken_by(self.wake.clone()).debounced(SHORTEST_PAUSE);
            kernel.tasks.repeat(how, self, Self::pass);
        }
    }

    async fn pass(self: Arc<Self>) -> Result<NextPass> {
        let trouble = self.observe(self.client()?).await?.trouble;
        let next = if trouble.is_none() { WHILE_GOOD } else { WHILE_BAD };
        match trouble {
            Some((ServiceError::Transient { .. }, since)) if since.elapsed() < ALERT_AFTER => {}
            trouble => {
                let message = trouble.map(|(trouble, _)| trouble.to_string());
                if message.is_some() {
                    self.hand_over_waiting_runs().await?;
                }
                self.alerts.report_outage("LibreChat", message).await?;
            }
        }
        Ok(Some(next))
    }

    /// No run starts while LibreChat is away, so no supervisor can hand these over.
    async fn hand_over_waiting_runs(&self) -> Result<()> {
        let conn = &mut *self.db.conn().await?;
        for (run, agent) in fallbacks::waiting_for(conn, RuntimeKind::Librechat).await? {
            fallbacks::hand_over(conn, &run, &agent).await?;
        }
        Ok(())
    }

    async fn observe(&self, runtime: &LibreChat) -> Result<Observation> {
        let mut in_use = Vec::new();
        let mut conn = self.db.conn().await?;
        let all = store::agents::all(&mut conn).await?;
        let aliases = store::agents::aliases(&mut conn).await?;
        for name in store::schedules::agents_in_use(&mut conn).await? {
            let is_it = |it: &&DefinedAgent, key: &String| {
                it.spec.name == *key || it.remote_id.as_ref() == Some(key)
            };
            let alias = aliases
                .get(&name.to_lowercase())
                .filter(|_| !all.iter().any(|it| is_it(&it, &name)));
            let key = alias.unwrap_or(&name);
            let defined = all.iter().find(|it| is_it(it, key));
            if defined.is_some_and(|it| it.spec.runtime() != RuntimeKind::Librechat) {
                continue;
            }
            let problem = unusable(key, defined);
            let id = defined.and_then(|it| it.remote_id.clone()).unwrap_or(key.clone());
            in_use.push((name, problem.map_or(Ok(id), Err)));
        }
        let id = RuntimeKind::Librechat.into();
        let held = store::runtime_state::lasting_hold(&mut conn, &id, LASTING_HOLD).await?;
        drop(conn);
        let found = ask_about_agents(runtime, in_use).await.and_then(|found| match held {
            Some(message) => Err(ServiceError::Transient { message, retry_after: WHILE_BAD }),
            None => Ok(found),
        });
        if let Ok(found) = &found {
            store::agents::save_listed(&mut *self.db.conn().await?, &found.connection.agents)
                .await?;
        }
        let mut known = self.known.lock();
        let before = known.clone();
        match found {
            Ok(found) => *known = found,
            Err(trouble) => {
                known.connection.health = LibreChatHealth::Bad(trouble.to_string());
                known.trouble =
                    Some((trouble, before.trouble.as_ref().map_or_else(Instant::now, |it| it.1)));
            }
        }
        match &known.connection.health {
            health if *health == before.connection.health => {}
            LibreChatHealth::Bad(message) => tracing::warn!("{message}"),
            _ => tracing::info!(agents = known.connection.agents.len(), "The runtime answers"),
        }
        if *known != before {
            self.bus.announce(&Notice::Lists);
        }
        Ok(known.clone())
    }
}

/// Asks LibreChat about its agents. `in_use` has each scheduled agent's name, with LibreChat's id
/// for it or why there is none.
async fn ask_about_agents(
    runtime: &LibreChat,
    in_use: Vec<(String, std::result::Result<String, String>)>,
) -> std::result::Result<Observation, ServiceError> {
    let agents = runtime.agents().await?;
    runtime.learn_version().await;
    let mut scheduled = BTreeMap::new();
    for (name, id) in in_use {
        let checked = match id {
            Ok(id) => runtime.check_agent(&id).await?,
            Err(problem) => Err(problem),
        };
        scheduled.insert(name, checked);
    }
    let connection =
        LibreChatStatus { health: LibreChatHealth::Good, agents, listed_at: Some(Utc::now()) };
    Ok(Observation { connection, trouble: None, scheduled })
}

/// Says why a run of the agent `name` cannot start, if it cannot.
pub fn unusable(name: &str, defined: Option<&DefinedAgent>) -> Option<String> {
    match defined {
        None if validation::is_librechat_id(name) => None,
        None => Some(kernel::undefined_agent(name)),
        Some(agent) if agent.synced.is_some() || agent.spec.runtime() != RuntimeKind::Librechat => {
            None
        }
        Some(agent) => Some(format!(
            "The agent {name} has not been synced to LibreChat. {}",
            agent.details.join(" ")
        )),
    }
}
