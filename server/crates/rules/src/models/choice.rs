//! Chooses the model that runs a turn.

use crate::definitions::{AgentRole, AgentSpec, ModelsConfig};

const HOSTED_PREFIXES: [&str; 5] = ["gpt-", "claude-", "o1-", "o3-", "gemini-"];
/// Open models whose names begin as a hosted one's does.
const LOCAL_PREFIXES: [&str; 3] = ["gpt-oss", "gpt-j", "gpt-neo"];
const MODELS_SHOWN: usize = 20;

pub struct ModelCandidates<'a> {
    pub agent: &'a AgentSpec,
    pub config: &'a ModelsConfig,
    /// The value of `OPENAI_MODEL_NAME`.
    pub from_environment: Option<&'a str>,
    pub of_team: Option<&'a str>,
    pub loaded: Option<&'a str>,
    pub server_is_local: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ModelChoice {
    pub model: String,
    pub source: ModelSource,
    /// Each source of higher priority, and why it was not used.
    pub passed_over: Vec<(ModelSource, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ModelSource {
    Agent,
    Registry,
    Worker,
    Default,
    Team,
    Loaded,
}

impl ModelSource {
    fn name(self) -> &'static str {
        match self {
            Self::Agent => "The agent's own model",
            Self::Registry => "The registry's best",
            Self::Worker => "The worker model",
            Self::Default => "The global default",
            Self::Team => "The team's model",
            Self::Loaded => "The server's loaded model",
        }
    }
}

impl ModelCandidates<'_> {
    /// Returns None if nothing names a model. Forge never makes a name up.
    pub fn choose(&self) -> Option<ModelChoice> {
        let mut passed_over = Vec::new();
        for (source, names) in self.in_order() {
            let problems = match names {
                Err(why) => vec![why],
                // What a server says that it has needs no second guess.
                Ok(names) => match names
                    .iter()
                    .find(|name| source == ModelSource::Loaded || self.problem_with(name).is_none())
                {
                    Some(name) => {
                        return Some(ModelChoice {
                            model: name.trim().to_owned(),
                            source,
                            passed_over,
                        });
                    }
                    None if names.is_empty() => vec!["not set".to_owned()],
                    None => names.iter().filter_map(|name| self.problem_with(name)).collect(),
                },
            };
            passed_over.push((source, problems.join(", ")));
        }
        None
    }

    /// Says what to do when no model is chosen. It completes a sentence about the server.
    pub fn explain_lack(&self, listed: &[&str]) -> String {
        let names = contract::text::listed(listed, MODELS_SHOWN);
        let has = match listed {
            [] => "lists no model, and none is chosen".to_owned(),
            _ => format!("has several models, and none is chosen: {names}"),
        };
        let named = self.in_order().into_iter().flat_map(|(_, names)| names.unwrap_or_default());
        let unusable = named.filter_map(|name| Some(format!(" ({})", self.problem_with(name)?)));
        format!(
            "{has}{}. Name one as `model` in the agent's file, or set OPENAI_MODEL_NAME",
            String::from_iter(unusable)
        )
    }

    fn in_order(&self) -> [(ModelSource, Result<Vec<&str>, String>); 6] {
        let (agent, config) = (self.agent, self.config);
        let registered = match &agent.kind {
            None => Err("the agent has no type".to_owned()),
            Some(kind) => match config.registry.get(kind) {
                None => Err(format!("there is none for the type {kind}")),
                Some(names) => Ok(names.0.iter().map(String::as_str).collect()),
            },
        };
        let for_workers = match agent.role {
            Some(AgentRole::Worker) => Ok(Vec::from_iter(config.worker.as_deref())),
            _ => Err("the agent is no worker".to_owned()),
        };
        let defaults = config.default.as_deref().into_iter().chain(self.from_environment);
        [
            (ModelSource::Agent, Ok(Vec::from_iter(agent.model.as_deref()))),
            (ModelSource::Registry, registered),
            (ModelSource::Worker, for_workers),
            (ModelSource::Default, Ok(defaults.collect())),
            (ModelSource::Team, Ok(Vec::from_iter(self.of_team))),
            (
                ModelSource::Loaded,
                self.loaded.map(|it| vec![it]).ok_or("it reports none".to_owned()),
            ),
        ]
    }

    fn problem_with(&self, name: &str) -> Option<String> {
        let plain = name.trim().to_lowercase();
        let mut allowed =
            LOCAL_PREFIXES.into_iter().chain(self.config.local_names.0.iter().map(String::as_str));
        let is_hosted = HOSTED_PREFIXES.iter().any(|prefix| plain.starts_with(prefix))
            && !allowed.any(|prefix| plain.starts_with(&prefix.to_lowercase()));
        match plain.as_str() {
            "" => Some("not set".to_owned()),
            "default" => Some("“default” names no model".to_owned()),
            _ => (is_hosted && self.server_is_local)
                .then(|| format!("{name} is a hosted model and the server is local")),
        }
    }
}

impl ModelChoice {
    /// Explains the choice, for the transcript.
    pub fn explain(&self, server: &str) -> String {
        let won = self.source.name().to_lowercase();
        let passed_over =
            self.passed_over.iter().map(|(source, why)| format!(" {}: {why}.", source.name()));
        format!(
            "Model {} on the server {server}, as {won}.{}",
            self.model,
            String::from_iter(passed_over)
        )
    }
}
