//! Everything that one step of the loop works with. It is loaded afresh for each step, so a change
//! to a file or to Settings holds from the next step on.

use super::{
    agent_config::AgentConfig, attempt::ModelAttempt, interruption::Interruption,
    services::ModelServices, toolbox::Toolbox,
};
use clients::model::{ModelError, Request, Server, Tool};
use contract::{Limits, Price};
use features::teams::TeamDirectory;
use kernel::limits;
use rules::{
    gates::ToolPolicy,
    models::{
        choice::{ModelCandidates, ModelChoice},
        compaction::ContextWindow,
        history::ChatMessage,
    },
    supervision::Capabilities,
    teams::TeamPosition,
};
use std::sync::Arc;
use store::memberships::ThreadMembership;

/// The context size that is assumed of a local server that reports none. It is Ollama's default,
/// past which Ollama silently cuts a prompt.
const LOCAL_CONTEXT_TOKENS: u32 = 4_096;
/// The context size that is assumed of a hosted server that reports none.
const HOSTED_CONTEXT_TOKENS: u32 = 128_000;

pub struct StepContext {
    pub policy: ToolPolicy,
    pub server: Server,
    /// The error says why there is no model to ask.
    pub choice: Result<ModelChoice, ModelError>,
    pub toolbox: Toolbox,
    /// The tools that the model is offered.
    pub tools: Vec<Tool>,
    pub directory: Arc<TeamDirectory>,
    pub position: TeamPosition,
    /// This is set if the run is in a thread.
    pub membership: Option<ThreadMembership>,
    pub limits: Limits,
    pub price: Option<Price>,
    instructions: String,
    context_tokens: u32,
}

/// What the server's answers have shown about the model's context window.
#[derive(Clone, Copy, Default)]
pub struct ObservedContext {
    /// The size of the window, once the server has refused a prompt as too long.
    pub context_tokens: Option<u32>,
    /// The bytes that the last call sent, and the tokens that the server counted in them.
    pub last_count: Option<(usize, u64)>,
}

impl StepContext {
    pub async fn load(attempt: &ModelAttempt) -> Result<Self, Interruption> {
        let first = attempt.first_config.lock().take();
        let config = match first {
            Some(config) => config,
            None => AgentConfig::find(&attempt.services, &attempt.run).await?,
        };
        let price = config.price();
        let AgentConfig { policy, server, directory, position, membership, preferences } = config;
        let services = &attempt.services;
        let (toolbox, catalogue) = tokio::join!(
            Toolbox::open(services, &policy),
            services.model_servers.catalogue(&server)
        );
        let (failure, catalogue) =
            (catalogue.as_ref().err().cloned(), catalogue.unwrap_or_default());
        let candidates = ModelCandidates {
            agent: &policy.agent,
            config: &policy.config.models,
            from_environment: services.model_servers.settings.default_model.as_deref(),
            of_team: position.team().and_then(|team| team.model.as_deref()),
            loaded: catalogue.loaded(),
            server_is_local: server.settings.local,
        };
        let choice = candidates.choose().ok_or_else(|| match failure {
            Some(ModelError::Loading) => ModelError::Transient {
                message: "is loading its model".to_owned(),
                retry_after: None,
            },
            Some(
                failure @ (ModelError::Transient { .. }
                | ModelError::TimedOut(_)
                | ModelError::Unauthorised(_)),
            ) => failure,
            _ => {
                let listed = Vec::from_iter(catalogue.models.iter().map(|it| it.name.as_str()));
                ModelError::Permanent(candidates.explain_lack(&listed))
            }
        });
        let tools = toolbox.offered(&policy);
        let assumed =
            if server.settings.local { LOCAL_CONTEXT_TOKENS } else { HOSTED_CONTEXT_TOKENS };
        let listed_tokens = choice.as_ref().ok().and_then(|it| catalogue.context_of(&it.model));
        let context_tokens = server.settings.context_tokens.or(listed_tokens);
        let name = &policy.agent.name;
        let paragraphs = introduction(services, name, &position, &directory)
            .await?
            .into_iter()
            .chain(position.purpose(&policy.agent))
            .chain([policy.instructions()]);
        let instructions = Vec::from_iter(paragraphs).join("\n\n").trim_end().to_owned();

        Ok(Self {
            price,
            limits: limits::in_force(&attempt.run, &Capabilities::default(), &preferences),
            directory,
            position,
            membership,
            policy,
            server,
            choice,
            toolbox,
            tools,
            instructions,
            context_tokens: context_tokens.unwrap_or(assumed),
        })
    }

    /// Whether the agent, its server and its price are still as they were loaded.
    pub async fn is_current(&self, attempt: &ModelAttempt) -> Result<bool, Interruption> {
        let now = AgentConfig::find(&attempt.services, &attempt.run).await?;
        let is_same_agent = now.policy.agent == self.policy.agent;
        Ok(is_same_agent && now.server == self.server && now.price() == self.price)
    }

    /// It is empty if there is no model to ask.
    pub fn model(&self) -> &str {
        self.choice.as_ref().map_or("", |choice| &choice.model)
    }

    pub fn request<'a>(&'a self, messages: &'a [ChatMessage]) -> Request<'a> {
        Request {
            model: self.model(),
            reasoning_effort: self.policy.agent.reasoning_effort.as_deref(),
            extra_body: &self.policy.agent.extra_body,
            instructions: &self.instructions,
            messages,
            tools: &self.tools,
        }
    }

    pub fn window(
        &self,
        ObservedContext { context_tokens, last_count }: ObservedContext,
    ) -> ContextWindow {
        let context_tokens = self.context_tokens.min(context_tokens.unwrap_or(u32::MAX));
        ContextWindow { context_tokens, fixed_bytes: self.request(&[]).fixed_bytes(), last_count }
    }

    /// Returns notes for the operator on the choice of model and on any missing tools.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.choice
            .as_ref()
            .ok()
            .map(|it| it.explain(&self.server.settings.name))
            .into_iter()
            .chain(self.toolbox.warnings.clone())
    }
}

/// Returns what the agent's position in a team adds to its instructions. The supervisor is not told
/// of agents that belong to a team, since it reaches them through that team.
async fn introduction(
    services: &ModelServices,
    name: &str,
    position: &TeamPosition,
    directory: &TeamDirectory,
) -> store::Result<Option<String>> {
    let mut agents = match position {
        TeamPosition::Supervisor => {
            services.agents.read_choices(&mut *services.db.conn().await?).await?
        }
        _ => Vec::new(),
    };
    agents.retain(|it| it.id != name && directory.definitions.home_team(&it.id).is_none());
    Ok(position.instructions(name, &directory.enabled_teams(), &agents))
}
