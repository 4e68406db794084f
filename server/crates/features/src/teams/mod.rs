//! What the operator does with the teams that files define.

mod directory;
mod leads;

pub use directory::TeamDirectory;
pub use leads::TeamLeads;

use crate::agents::Agents;
use boxed_macro::boxed;
use contract::{Agent, RuntimeKind, Team, Teammate};
use directory::DISABLED;
use kernel::{Error, Kernel, Result};
use rules::{
    audit::AuditEvent,
    definitions::{AgentSpec, Config, TeamMember, TeamSpec},
    validation,
};
use std::sync::Arc;
use store::{
    Db, audit,
    locks::{self, Lock},
    memberships, settings,
};

const MOST_TASKS: u32 = 500;

pub struct Teams {
    db: Db,
    agents: Arc<Agents>,
}

#[boxed]
impl Teams {
    pub fn new(kernel: &Kernel, agents: &Arc<Agents>) -> Arc<Self> {
        Arc::new(Self { db: kernel.db.clone(), agents: agents.clone() })
    }

    pub async fn list(&self) -> Result<Vec<Team>> {
        let conn = &mut *self.db.conn().await?;
        let directory = TeamDirectory::read(conn).await?;
        let TeamDirectory { definitions, disabled, .. } = &directory;
        let names = Vec::from_iter(
            definitions
                .teams()
                .flat_map(|(_, team)| &team.agents)
                .map(|it| directory.key_of(&it.spec.name)),
        );
        let (tasks, defined) = (
            memberships::unfinished_runs_of(conn, &names, MOST_TASKS).await?,
            definitions.agents(),
        );
        let teammate = |TeamMember { role, spec, .. }: &TeamMember| {
            let key = directory.key_of(&spec.name);
            let own = defined.get(key).map(|(_, own)| *own);
            Teammate {
                name: spec.name.clone(),
                role: *role,
                description: spec.description.clone().or(own.and_then(|it| it.description.clone())),
                runtime: own.map(AgentSpec::runtime).unwrap_or_default(),
                working_on: tasks
                    .iter()
                    .filter(|(agent, _)| agent == key)
                    .map(|(_, task)| task.clone())
                    .collect(),
            }
        };
        let team = |(path, spec): (&str, &TeamSpec)| {
            let agents = Vec::from_iter(spec.agents.iter().map(teammate));
            let unknown = agents.iter().filter(|it| {
                let key = directory.key_of(&it.name);
                !defined.contains_key(key) && !validation::is_librechat_id(key)
            });
            let problems =
                unknown.map(|it| format!("No agent is called {}, or several are.", it.name));
            let lead = defined.get(directory.key_of(spec.lead())).map(|(_, own)| *own);
            let problems = problems.chain(problem_with_lead(spec, lead, &definitions.config()));
            Team {
                name: spec.name.clone(),
                description: spec.description.clone(),
                model: spec.model.clone(),
                plan_first: spec.plan_first,
                enabled: !disabled.contains(&spec.name),
                path: path.to_owned(),
                problems: problems.collect(),
                agents,
            }
        };
        Ok(definitions.teams().map(team).collect())
    }

    /// A team that is disabled takes no new work. What it has begun goes on.
    pub async fn set_enabled(&self, name: &str, enabled: bool) -> Result<Team> {
        let mut tx = self.db.begin().await?;
        locks::take(&mut tx, Lock::Teams).await?;
        let TeamDirectory { definitions, mut disabled, .. } = TeamDirectory::read(&mut tx).await?;
        definitions.team(name).ok_or(Error::NotFound("team"))?;
        if if enabled { disabled.remove(name) } else { disabled.insert(name.to_owned()) } {
            settings::set(&mut tx, DISABLED, &disabled).await?;
            audit::record(
                &mut tx,
                &AuditEvent::new(if enabled { "team.enable" } else { "team.disable" }).named(name),
            )
            .await?;
        }
        tx.commit().await?;
        self.list().await?.into_iter().find(|team| team.name == name).ok_or(Error::NotFound("team"))
    }

    /// Lists what a message can mention: the enabled teams, and then the agents.
    pub async fn mentionable(&self) -> Result<Vec<Agent>> {
        let conn = &mut *self.db.conn().await?;
        let directory = TeamDirectory::read(conn).await?;
        let mut agents = self.agents.read_choices(conn).await?;
        agents
            .retain(|it| directory.check_enabled(directory.definitions.home_team(&it.id)).is_ok());
        Ok([directory.enabled_teams(), agents].concat())
    }
}

/// `file` is None for a lead that only LibreChat defines.
fn problem_with_lead(team: &TeamSpec, file: Option<&AgentSpec>, config: &Config) -> Option<String> {
    let can_start_runs = |file: &AgentSpec| {
        config
            .expand_tools(&file.tools)
            .any(|tool| tool.contains("start_run") || tool.ends_with('*'))
    };
    let why = match file.map(AgentSpec::runtime).unwrap_or_default() {
        RuntimeKind::Model => return None,
        RuntimeKind::Librechat if !file.is_none_or(can_start_runs) => {
            "needs the tools start_run and get_run to delegate"
        }
        RuntimeKind::Librechat if team.plan_first || team.cascade.calls().next().is_some() => {
            "is in LibreChat, so planFirst and the cascade do not apply"
        }
        RuntimeKind::Librechat => return None,
        _ => "cannot call Forge's tools, so it cannot delegate to the team",
    };
    Some(format!("{} {why}.", team.lead()))
}
