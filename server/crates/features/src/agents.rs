//! Lists the agents: those that files define, and the others that LibreChat has.

use crate::librechat::LibreChatMonitor;
use boxed_macro::boxed;
use contract::{Agent, AgentOverview, RuntimeKind};
use kernel::{Error, Kernel, Result};
use rules::{definitions::AgentSpec, validation};
use std::sync::Arc;
use store::{
    Conn, Db,
    agents::{self, DefinedAgent},
};

const HISTORY: u32 = 30;
const NAMES_SHOWN: usize = 20;

pub struct Agents {
    db: Db,
    librechat: Arc<LibreChatMonitor>,
}

#[boxed]
impl Agents {
    pub fn new(kernel: &Kernel, librechat: &Arc<LibreChatMonitor>) -> Arc<Self> {
        Arc::new(Self { db: kernel.db.clone(), librechat: librechat.clone() })
    }

    /// Lists the agents, each with the id by which a run should name it.
    pub async fn choices(&self) -> Result<Vec<Agent>> {
        Ok(self.read_choices(&mut *self.db.conn().await?).await?)
    }

    /// Lists LibreChat's agents as it last gave them, and then those that files define on other
    /// runtimes.
    pub async fn list(&self) -> Result<Vec<Agent>> {
        let defined = agents::all(&mut *self.db.conn().await?).await?.into_iter().map(|it| it.spec);
        let others = defined.filter(|spec| spec.runtime() != RuntimeKind::Librechat);
        let others = others.map(|spec| Agent {
            name: spec.title().to_owned(),
            id: spec.name,
            description: spec.description,
        });
        Ok(self.librechat.connection().agents.into_iter().chain(others).collect())
    }

    pub async fn read_choices(&self, conn: &mut Conn) -> store::Result<Vec<Agent>> {
        let choice =
            |it: AgentOverview| Agent { id: it.name, name: it.title, description: it.description };
        Ok(self.known_agents(conn).await?.into_iter().map(choice).collect())
    }

    pub async fn overviews(&self) -> Result<Vec<AgentOverview>> {
        let conn = &mut *self.db.conn().await?;
        let all = self.known_agents(conn).await?;
        let names: Vec<_> =
            all.iter().map(|it| (it.name.as_str(), it.remote_id.as_deref())).collect();
        let histories = agents::recent_runs(conn, &names, HISTORY).await?;
        Ok(all
            .into_iter()
            .zip(histories)
            .map(|(agent, history)| AgentOverview { history, ..agent })
            .collect())
    }

    async fn known_agents(&self, conn: &mut Conn) -> store::Result<Vec<AgentOverview>> {
        let defined = agents::all(conn).await?;
        let mut listed = self.librechat.connection().agents;
        listed.retain(|agent| !defined.iter().any(|it| it.remote_id.as_ref() == Some(&agent.id)));
        let defined = defined.into_iter().map(
            |DefinedAgent { path, spec, remote_id, sync, details, .. }| AgentOverview {
                title: spec.title().to_owned(),
                runtime: spec.runtime(),
                url: spec.remote().map(|remote| remote.url),
                name: spec.name,
                description: spec.description,
                remote_id,
                path: Some(path),
                sync: Some(sync),
                details,
                history: Vec::new(),
            },
        );
        let listed = listed.into_iter().map(|Agent { id, name, description }| AgentOverview {
            remote_id: Some(id.clone()),
            name: id,
            title: name,
            description,
            ..AgentOverview::default()
        });
        Ok(defined.chain(listed).collect())
    }
}

/// Returns the key of the agent that a name means, and refuses a name that means none or several.
/// An id is taken on trust, because LibreChat's list leaves out some agents that can be run.
pub async fn check_known(conn: &mut Conn, field: &str, name: &str) -> Result<String> {
    key_or_problem(conn, name).await?.map_err(|problem| Error::invalid(field, problem))
}

pub async fn key_or_problem(
    conn: &mut Conn,
    name: &str,
) -> Result<std::result::Result<String, String>> {
    if let Some(agent) = agents::find_by_name(conn, name).await? {
        return Ok(Ok(agent.spec.name));
    } else if validation::is_librechat_id(name) {
        return Ok(Ok(name.to_owned()));
    }
    let message = match &agents::meant_by(conn, name).await?[..] {
        [key] => return Ok(Ok(key.clone())),
        [] => {
            let known = match &one_name_each(agents::aliases(conn).await?)[..] {
                [] => String::new(),
                names => format!(" one of {}, or", contract::text::listed(names, NAMES_SHOWN)),
            };
            format!(
                "No agent is called {name}. Use{known} a LibreChat id, which starts with agent_."
            )
        }
        keys => format!("Several agents are called {name}. Use one of: {}.", keys.join(", ")),
    };
    Ok(Err(message))
}

/// Leaves out the other names of an agent whose key is itself a name.
fn one_name_each(aliases: std::collections::HashMap<String, String>) -> Vec<String> {
    let is_main = |(alias, key): &(&String, &String)| alias == key || !aliases.contains_key(*key);
    let mut names = Vec::from_iter(aliases.iter().filter(is_main).map(|(alias, _)| alias.clone()));
    names.sort();
    names
}

/// Returns what to store for a name that means `key`. An id stays, and any other name gives way to
/// the key, so that renaming the agent in LibreChat breaks nothing.
pub fn name_to_store(name: &str, key: String) -> String {
    if validation::is_librechat_id(name) { name.to_owned() } else { key }
}

/// Returns what the agent's file says. An agent with no file sets nothing.
pub async fn spec_of(conn: &mut Conn, name: &str) -> store::Result<AgentSpec> {
    Ok(agents::find_by_name(conn, name).await?.map(|it| it.spec).unwrap_or_default())
}
