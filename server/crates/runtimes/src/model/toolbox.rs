//! The tools that one step can call: Forge's own, and those of the MCP servers that the agent may
//! use.

use super::{attempt::ModelAttempt, services::ModelServices};
use clients::model::Tool;
use contract::{Scope, Tier};
use features::{
    caller::Caller,
    tools::{self, ToolSpec, files, teamwork},
};
use futures::future::join_all;
use mcp_client::{ConnectedServer, ToolOutcome};
use rules::{arguments::check_arguments, gates::ToolPolicy, tool_names};
use serde_json::{Map, Value};
use std::time::Duration;

pub struct Toolbox {
    all: Vec<AvailableTool>,
    /// Notes for the operator on tools that the agent's file names and the agent does not have.
    pub warnings: Vec<String>,
    /// This is true if `needsApproval` names something that is none of the agent's tools.
    pub has_unmatched_approval_name: bool,
}

pub struct AvailableTool {
    tool: Tool,
    pub tier: Tier,
    target: Target,
}

enum Target {
    BuiltIn(&'static ToolSpec),
    File(&'static ToolSpec),
    Teamwork(&'static ToolSpec),
    Server { server: ConnectedServer, tool: String, timeout: Duration },
}

impl Toolbox {
    pub async fn open(services: &ModelServices, policy: &ToolPolicy) -> Self {
        let (router, declared) = (&services.model_servers.router, &policy.config.mcp_servers);
        router.keep_only(declared);
        let built_in = |spec: &'static ToolSpec, target| {
            let tool = Tool {
                name: spec.name.clone(),
                description: spec.description.clone(),
                schema: spec.schema(),
            };
            AvailableTool { tool, tier: spec.tier(), target }
        };
        let served = Scope::SERVERS.into_iter().flat_map(|(server, _)| tools::of_server(server));
        let mut all = Vec::from_iter(served.map(|spec| built_in(spec, Target::BuiltIn(spec))));
        all.extend(files::TOOLS.iter().map(|spec| built_in(spec, Target::File(spec))));
        all.extend(teamwork::TOOLS.iter().map(|spec| built_in(spec, Target::Teamwork(spec))));
        let authorised =
            Vec::from_iter(declared.iter().filter(|(name, _)| policy.allows_server(name)));
        let reached =
            join_all(authorised.iter().map(|(name, spec)| router.reach(name, spec))).await;
        let mut down = Vec::new();
        for ((name, spec), reached) in authorised.into_iter().zip(reached) {
            let Ok(server) = reached.map_err(|why| down.push((name.as_str(), why))) else {
                continue;
            };
            for tool in server.tools.iter() {
                let full_name = tool_names::full_name(name, &tool.name);
                if all.iter().all(|other| other.tool.name != full_name) {
                    let target = Target::Server {
                        server: server.clone(),
                        tool: tool.name.clone(),
                        timeout: spec.timeout(),
                    };
                    let tier = spec.tier_of(&tool.name, &full_name);
                    all.push(AvailableTool {
                        tool: Tool { name: full_name, ..tool.clone() },
                        tier,
                        target,
                    });
                }
            }
        }
        let unmatched = unmatched_approval_warnings(policy, &all, &down);
        Self {
            has_unmatched_approval_name: !unmatched.is_empty(),
            warnings: [missing_tool_warnings(policy, &all, &down), unmatched].concat(),
            all,
        }
    }

    pub fn find(&self, name: &str) -> Option<&AvailableTool> {
        self.all.iter().find(|it| it.tool.name == name)
    }

    /// Returns the tools that the model is told about.
    pub fn offered(&self, policy: &ToolPolicy) -> Vec<Tool> {
        self.all
            .iter()
            .filter(|it| policy.offers(&it.tool.name, it.tier))
            .map(|it| it.tool.clone())
            .collect()
    }
}

/// Explains each server that is down, and each listed tool that is unknown or above the agent's
/// tier.
fn missing_tool_warnings(
    policy: &ToolPolicy,
    all: &[AvailableTool],
    down: &[(&str, String)],
) -> Vec<String> {
    let lowest_tier = |pattern: &str| {
        all.iter().filter(|it| tool_names::matches(pattern, &it.tool.name)).map(|it| it.tier).min()
    };
    let missing =
        policy.tool_patterns().filter(|it| is_up(it, down)).filter_map(
            |pattern| match lowest_tier(&pattern) {
                None => {
                    Some(format!("The agent's file lists {pattern}, but there is no such tool."))
                }
                Some(tier) => (tier > policy.agent.highest_tier()).then(|| {
                    format!(
                        "The agent is not shown {pattern}: it counts as {tier}, and maxTier is {}.",
                        policy.agent.highest_tier()
                    )
                }),
            },
        );
    let down = down.iter().map(|(name, why)| {
        format!(
            "The agent goes on without the tools of {name}: {}.",
            policy.mask.quote(why).trim_end_matches('.')
        )
    });
    down.chain(missing).collect()
}

/// Explains each name in `needsApproval` that matches none of the agent's tools.
fn unmatched_approval_warnings(
    policy: &ToolPolicy,
    all: &[AvailableTool],
    down: &[(&str, String)],
) -> Vec<String> {
    let matches_a_tool = |pattern: &str| {
        all.iter().any(|it| {
            policy.offers(&it.tool.name, it.tier)
                && tool_names::matches_approval(pattern, &it.tool.name)
        })
    };
    let unmatched = policy
        .config
        .expand_tools(&policy.agent.needs_approval)
        .filter(|it| is_up(it, down) && !matches_a_tool(it));
    let warning = |it| {
        format!(
            "needsApproval lists {it}, but the agent has no such tool. \
             So each call that is no read waits for you."
        )
    };
    unmatched.map(warning).collect()
}

fn is_up(pattern: &str, down: &[(&str, String)]) -> bool {
    down.iter().all(|(name, _)| tool_names::server_of(pattern) != Some(name))
}

impl AvailableTool {
    /// Returns the arguments as the tool gets them, or says what is wrong with them. The gates must
    /// see this form, since a list that was sent as text can hide a host behind escapes.
    pub fn check(&self, arguments: &Map<String, Value>) -> Result<Map<String, Value>, String> {
        match self.target {
            Target::BuiltIn(spec) | Target::File(spec) | Target::Teamwork(spec) => {
                spec.check(arguments)
            }
            Target::Server { .. } => check_arguments(&self.tool.schema.clone().into(), arguments),
        }
    }

    /// Returns the spec of a team tool. Such a tool acts on the caller's own run, so the loop calls
    /// it itself.
    pub fn teamwork(&self) -> Option<&'static ToolSpec> {
        if let Target::Teamwork(spec) = self.target { Some(spec) } else { None }
    }

    pub async fn call(
        &self,
        attempt: &ModelAttempt,
        policy: &ToolPolicy,
        arguments: Map<String, Value>,
        most_bytes: usize,
    ) -> ToolOutcome {
        let (services, conversation) = (&attempt.services, &attempt.job.turn.conversation_id);
        let result = match &self.target {
            Target::Server { server, tool, timeout } => {
                return server.call(tool, arguments, *timeout).await;
            }
            Target::File(spec) => {
                files::call(
                    &services.tools,
                    policy,
                    &attempt.job.run_id,
                    spec,
                    arguments,
                    most_bytes,
                )
                .await
            }
            Target::Teamwork(_) => Err("Only an agent can call this tool.".to_owned()),
            Target::BuiltIn(spec) => {
                match Caller::of_conversation(&services.db, conversation).await {
                    Ok(caller) => {
                        let is_limited = !policy.agent.folders.0.is_empty()
                            || !policy.agent.read_only_folders.0.is_empty();
                        let caller =
                            Caller { folders: is_limited.then(|| policy.folders(false)), ..caller };
                        services.tools.use_tool_within(&caller, spec, arguments, most_bytes).await
                    }
                    Err(error) => Err(error.to_string()),
                }
            }
        };
        result.map_or_else(ToolOutcome::Failed, ToolOutcome::Succeeded)
    }
}
