//! What the environment sets for plans and for the A2A agents that they call.

use boxed_macro::boxed;
use rules::{
    hosts::{Hosts, SecretHosts},
    secrets::Secrets,
};
use std::path::PathBuf;
use store::{Db, agents::DefinedAgent};

#[derive(Clone)]
pub struct PlanSettings {
    /// The hosts that a plan may call. With none, they are those of the agents that files define.
    pub hosts: Option<Hosts>,
    pub max_replans: u32,
    pub trajectory_dir: Option<PathBuf>,
    pub secrets: Secrets,
    /// The hosts that `FORGE_SECRET_HOSTS` ties secrets to.
    pub secret_hosts: SecretHosts,
}

#[boxed]
impl PlanSettings {
    pub async fn allowed_hosts(&self, db: &Db) -> store::Result<Hosts> {
        match &self.hosts {
            Some(hosts) => Ok(hosts.clone()),
            None => Ok(self.hosts_among(&store::agents::all(&mut *db.conn().await?).await?)),
        }
    }

    /// The hosts that each secret may be sent to: those of the setting, and those of the agents
    /// whose files name it.
    pub async fn hosts_of_secrets(&self, db: &Db) -> store::Result<SecretHosts> {
        let mut tied = self.secret_hosts.clone();
        for agent in store::agents::all(&mut *db.conn().await?).await? {
            let Some(remote) = agent.spec.remote() else { continue };
            remote.auth.secret_ref().into_iter().for_each(|it| tied.tie(it, &remote.url));
        }
        Ok(tied)
    }

    pub(super) fn hosts_among(&self, agents: &[DefinedAgent]) -> Hosts {
        let urls = agents.iter().filter_map(|agent| agent.spec.url.as_deref());
        self.hosts.clone().unwrap_or_else(|| Hosts::default().with_hosts_of(urls))
    }
}
