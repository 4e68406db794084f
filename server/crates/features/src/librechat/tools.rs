//! Checks that LibreChat sees Forge's MCP servers, because it silently runs an agent without the
//! tools that it cannot reach.

use super::AgentSync;
use crate::workspace::config;
use boxed_macro::boxed;
use clients::Diagnosis;
use contract::{Scope, text};
use kernel::Result;
use rules::{
    remote_agents::{self, RemoteAgent},
    tool_names::split_librechat,
};

const UNKNOWN_SERVER: &str = "LibreChat does not know it, and an agent's file needs it. Copy its \
    lines from Settings into librechat.yaml, then restart LibreChat.";
const UNVERIFIED_SERVER: &str = "LibreChat knows it, but this version cannot tell whether it \
    reaches it. Settings shows the last call";

#[boxed]
impl AgentSync {
    pub async fn diagnose_tools(&self) -> Result<Vec<Diagnosis>> {
        let offered = self
            .librechat
            .client()?
            .registry()
            .offered()
            .await
            .map_err(super::sync::registry_error)?;
        let conn = &mut *self.db.conn().await?;
        let (config, agents) = (config(conn).await?, store::agents::to_sync(conn).await?);
        let remotes = agents
            .iter()
            .filter_map(|it| RemoteAgent::of(&it.spec, &config, |name| Some(name.to_owned())).ok());
        let tools: Vec<_> = remotes.flat_map(|it| it.tools).collect();
        let finding = |(server, _): (Scope, _)| {
            let name = config.server_name(server);
            let is_used =
                tools.iter().filter_map(|tool| split_librechat(tool)).any(|it| it.0 == name);
            let result = match offered.servers.get(&name) {
                None if is_used => Err(UNKNOWN_SERVER.to_owned()),
                None => Ok("not in librechat.yaml, and no agent's file needs it".to_owned()),
                Some(None) => Ok(UNVERIFIED_SERVER.to_owned()),
                Some(Some(seen)) => {
                    let missing: Vec<_> = remote_agents::own_tools(server)
                        .iter()
                        .copied()
                        .filter(|own| !seen.iter().any(|it| it == own))
                        .collect();
                    match missing.is_empty() {
                        true => Ok(format!(
                            "LibreChat sees its {}",
                            text::count(seen.len() as u64, "tool")
                        )),
                        false => Err(format!(
                            "LibreChat does not see {}. Check its url, its token and \
                             allowedDomains in librechat.yaml, then restart LibreChat.",
                            missing.join(", ")
                        )),
                    }
                }
            };
            Diagnosis { subject: format!("MCP server {name}"), result }
        };
        Ok(Scope::SERVERS.map(finding).into())
    }
}
