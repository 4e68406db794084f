//! Reads an agent's definition, model server and place in a team from the database.

use super::{interruption::Interruption, services::ModelServices};
use clients::model::Server;
use contract::{Preferences, Price, Reason, RuntimeKind};
use features::{model_servers::server_called, teams::TeamDirectory};
use rules::{gates::ToolPolicy, teams::TeamPosition};
use std::sync::Arc;
use store::{
    memberships::ThreadMembership,
    model_context::{self, RunContext},
    queue::ClaimedRun,
};

/// The part of a step's context that needs no call to a model server or an MCP server.
pub struct AgentConfig {
    pub policy: ToolPolicy,
    pub server: Server,
    pub directory: Arc<TeamDirectory>,
    pub position: TeamPosition,
    pub membership: Option<ThreadMembership>,
    pub preferences: Preferences,
}

impl AgentConfig {
    /// A local server costs nothing, unless the operator has set a price that covers the agent.
    pub fn price(&self) -> Option<Price> {
        let listed = self.preferences.price_of(&self.policy.agent.name);
        listed.or(self.server.settings.local.then_some(Price::FREE))
    }

    pub async fn find(services: &ModelServices, run: &ClaimedRun) -> Result<Self, Interruption> {
        let refused = |message: String| Interruption::refused(Reason::AgentError, message);
        let conn = &mut *services.db.conn().await?;
        let RunContext { agent, membership, project_path: project, setup_version } =
            model_context::of_run(conn, run).await?;
        let mut agent = agent.unwrap_or_default();
        if agent.runtime() != RuntimeKind::Model {
            return Err(refused(format!(
                "No file in force defines {} on the model runtime any more.",
                run.agent
            )));
        }
        let setup = services.setup.get(conn, setup_version, &services.model_servers).await?;
        let server = server_called(&setup.servers, agent.server.as_deref()).map_err(refused)?;
        let directory = setup.directory.clone();
        let position = directory.position_of(&agent, membership.as_ref());
        agent.tools.0.extend(position.tools());
        let mask = services.model_servers.mask(&setup.servers);
        let policy = ToolPolicy {
            agent,
            config: directory.definitions.config(),
            project,
            mask,
            denied_tools: position.denied_tools(),
        };
        Ok(Self {
            policy,
            server,
            directory,
            position,
            membership,
            preferences: setup.preferences.clone(),
        })
    }
}
