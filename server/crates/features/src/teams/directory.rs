//! The teams and agents that are in force, and each run's place among them.

use crate::agents::spec_of;
use boxed_macro::boxed;
use contract::{Agent, RunId};
use kernel::{Error, Result};
use rules::{
    definitions::{AgentSpec, Definitions, TeamMember, TeamSpec},
    teams::TeamPosition,
};
use std::collections::{BTreeSet, HashMap, HashSet};
use store::{
    Conn, agents,
    memberships::{self, ThreadMembership},
    settings, workspace,
};

pub(super) const DISABLED: &str = "disabledTeams";

/// The teams and agents as they are just now.
pub struct TeamDirectory {
    pub definitions: Definitions,
    pub(super) disabled: BTreeSet<String>,
    /// The key of the agent that each other name means, if a team refers to any agent.
    aliases: HashMap<String, String>,
}

#[boxed]
impl TeamDirectory {
    pub async fn read(conn: &mut Conn) -> store::Result<Self> {
        let disabled = settings::get(conn, DISABLED).await?.unwrap_or_default();
        let definitions = workspace::get(conn).await?.definitions;
        let refers =
            definitions.teams().any(|(_, team)| team.own_agents().count() < team.agents.len());
        let mut aliases = HashMap::new();
        if refers {
            aliases = agents::aliases(conn).await?;
            let synced = agents::all(conn).await?.into_iter();
            aliases
                .extend(synced.filter_map(|it| Some((it.remote_id?.to_lowercase(), it.spec.name))));
        }
        Ok(Self { definitions, disabled, aliases })
    }

    /// Returns the key of the agent that a name means, or else the name.
    pub fn key_of<'a>(&'a self, name: &'a str) -> &'a str {
        let alias = self.aliases.get(&name.to_lowercase());
        alias.filter(|_| !self.definitions.agents().contains_key(name)).map_or(name, String::as_str)
    }

    /// Finds an agent in a team, which may call it by another of its names.
    pub fn member_of<'a>(&self, team: &'a TeamSpec, agent: &str) -> Option<&'a TeamMember> {
        let key = self.key_of(agent);
        team.member(agent)
            .or_else(|| team.agents.iter().find(|it| self.key_of(&it.spec.name) == key))
    }

    pub(super) fn names_of_leads(&self) -> HashSet<String> {
        let keys =
            Vec::from_iter(self.definitions.teams().map(|(_, team)| self.key_of(team.lead())));
        let aliases = self.aliases.iter().filter(|(_, key)| keys.contains(&key.as_str()));
        keys.iter()
            .map(|key| key.to_lowercase())
            .chain(aliases.map(|(alias, _)| alias.clone()))
            .collect()
    }

    /// Returns an agent's position in its team, and the thread that its run is in. The agent may
    /// have no file.
    pub async fn place_of_run(
        &self,
        conn: &mut Conn,
        run: &RunId,
        agent: &str,
    ) -> store::Result<(TeamPosition, Option<ThreadMembership>)> {
        let agent = AgentSpec { name: agent.to_owned(), ..spec_of(conn, agent).await? };
        let membership = memberships::of_run(conn, run).await?;
        Ok((self.position_of(&agent, membership.as_ref()), membership))
    }

    pub fn position_of(
        &self,
        agent: &AgentSpec,
        membership: Option<&ThreadMembership>,
    ) -> TeamPosition {
        let thread_team = membership.and_then(|it| self.definitions.team(it.team.as_ref()?));
        let team = thread_team
            .filter(|team| self.member_of(team, &agent.name).is_some())
            .or(self.definitions.home_team(&agent.name));
        let member = team.and_then(|team| self.member_of(team, &agent.name));
        let name = member.map_or(&agent.name, |it| &it.spec.name).clone();
        TeamPosition::of(&AgentSpec { name, role: agent.role, ..AgentSpec::default() }, team)
    }

    /// Returns the agent's own team, or else the first enabled team that refers to it.
    pub fn team_with(&self, agent: &str) -> Option<&TeamSpec> {
        let refers = |team: &&TeamSpec| {
            self.member_of(team, agent).is_some() && !self.disabled.contains(&team.name)
        };
        self.definitions.home_team(agent).or(self
            .definitions
            .teams()
            .map(|(_, team)| team)
            .find(refers))
    }

    /// Returns the team with the limits that each member's own file sets.
    pub fn with_own_limits(&self, team: &TeamSpec) -> TeamSpec {
        let (mut team, defined) = (team.clone(), self.definitions.agents());
        for TeamMember { spec, .. } in &mut team.agents {
            spec.limits =
                defined.get(self.key_of(&spec.name)).map_or(spec.limits, |(_, own)| own.limits);
        }
        team
    }

    pub fn check_enabled(&self, team: Option<&TeamSpec>) -> Result<()> {
        let disabled = team.filter(|team| self.disabled.contains(&team.name));
        disabled.map_or(Ok(()), |team| {
            Err(Error::Conflict(format!(
                "The team {} is disabled. It can be enabled on the Teams page.",
                team.name
            )))
        })
    }

    pub fn enabled_teams(&self) -> Vec<Agent> {
        let enabled =
            self.definitions.teams().filter(|(_, team)| !self.disabled.contains(&team.name));
        enabled
            .map(|(_, it)| Agent {
                id: it.name.clone(),
                name: it.name.clone(),
                description: it.description.clone(),
            })
            .collect()
    }
}
