//! Makes LibreChat's agents what their files say. By itself it writes only to agents that are
//! as it last left them.

use super::LibreChatMonitor;
use crate::workspace::config;
use boxed_macro::boxed;
use clients::{AgentRegistry, RegistryError};
use contract::{LibreChatHealth, SyncReport, SyncResult, SyncState};
use kernel::{Error, Kernel, Loop, NextPass, Result, SAFETY_POLL};
use parking_lot::Mutex;
use rules::{
    definitions::Config,
    remote_agents::{AvailableTools, RemoteAgent},
    validation::is_librechat_id,
};
use std::{collections::HashMap, sync::Arc, time::Duration};
use store::{
    Db,
    agents::{self, DefinedAgent},
    notices::Notice,
    settings,
};
use tokio::time::{Instant, sleep};

const LOCK: &str = "agentSync";
/// The lock lasts this long, and is extended before each agent.
const LOCK_SPAN: Duration = Duration::from_secs(45);
const LOCK_POLL: Duration = Duration::from_millis(200);
const LOOK_FOR_DRIFT_EVERY: Duration = Duration::from_secs(300);
const RETRY_FAILED_EVERY: Duration = Duration::from_secs(60);
const MAX_FAILED_PASSES: u32 = 3;
const BEING_SET_UP: &str = "Forge is setting this agent up";

/// What a sync does with edits that were made in LibreChat.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SyncMode {
    /// They stay, and show as drift.
    KeepEdits,
    /// They are overwritten, unless that would take away a tool.
    Overwrite,
    Force,
}

struct SyncPass<'a> {
    feature: &'a AgentSync,
    registry: &'a dyn AgentRegistry,
    config: Config,
    offered: AvailableTools,
    aliases: HashMap<String, String>,
    mode: SyncMode,
    is_dry_run: bool,
}

/// Why one agent's sync goes no further.
enum SyncError {
    Failed(Vec<String>),
    Fatal(Error),
}

impl From<RegistryError> for SyncError {
    fn from(error: RegistryError) -> Self {
        match error {
            RegistryError::Refused(why) => Self::Failed(vec![why]),
            trouble => Self::Fatal(registry_error(trouble)),
        }
    }
}

pub struct AgentSync {
    pub(super) db: Db,
    pub(super) librechat: Arc<LibreChatMonitor>,
    /// When drift is next looked for, and how many passes in a row have failed.
    next_sync: Mutex<(Instant, u32)>,
}

#[boxed]
impl AgentSync {
    pub fn new(kernel: &Kernel, librechat: &Arc<LibreChatMonitor>) -> Arc<Self> {
        Arc::new(Self {
            db: kernel.db.clone(),
            librechat: librechat.clone(),
            next_sync: Mutex::new((Instant::now(), 0)),
        })
    }

    pub async fn sync(&self, mode: SyncMode, is_dry_run: bool) -> Result<Vec<SyncReport>> {
        if self.librechat.client().is_err()
            && agents::to_sync(&mut *self.db.conn().await?).await?.is_empty()
        {
            return Ok(Vec::new());
        }
        self.librechat.client()?;
        while !settings::try_lock(&mut *self.db.conn().await?, LOCK, LOCK_SPAN).await? {
            sleep(LOCK_POLL).await;
        }
        let reports = self.sync_all(mode, is_dry_run).await;
        settings::unlock(&mut *self.db.conn().await?, LOCK).await?;
        self.librechat.recheck();
        if reports.is_ok() && mode != SyncMode::KeepEdits && !is_dry_run {
            store::audit::record(
                &mut *self.db.conn().await?,
                &rules::audit::AuditEvent::new("agents.sync"),
            )
            .await?;
        }
        reports
    }

    /// A pass is not cut off at shutdown, so that it seldom leaves its lock behind.
    pub fn start(self: &Arc<Self>, kernel: &Kernel) {
        if self.librechat.client().is_ok() {
            let wake = kernel.bus.wake_on(|notice| *notice == Notice::Agents);
            let how = Loop::named("agent_sync").woken_by(wake).finishing_its_pass();
            kernel.tasks.repeat(how, self, Self::pass);
        }
    }

    async fn pass(self: Arc<Self>) -> Result<NextPass> {
        let all = {
            let conn = &mut *self.db.conn().await?;
            agents::fail_unreadable(conn).await?;
            agents::to_sync(conn).await?
        };
        let is_pending = all.iter().any(|it| it.sync == SyncState::Pending);
        let (due, failed_passes) = *self.next_sync.lock();
        if is_pending || (!all.is_empty() && Instant::now() >= due) {
            let next = match self.sync(SyncMode::KeepEdits, false).await {
                Ok(reports) if reports.iter().any(|it| it.result == SyncResult::Failed) => {
                    (Instant::now() + RETRY_FAILED_EVERY, 0)
                }
                Ok(_) => (Instant::now() + LOOK_FOR_DRIFT_EVERY, 0),
                // `LibreChatMonitor` reports an outage.
                Err(_) if self.librechat.connection().health != LibreChatHealth::Good => {
                    (due, failed_passes)
                }
                Err(_) if failed_passes + 1 < MAX_FAILED_PASSES => (due, failed_passes + 1),
                // Runs wait for a pending agent, and must not do so for ever.
                Err(error) => {
                    tracing::warn!("Could not sync the agents. {error}");
                    agents::fail_pending(&mut *self.db.conn().await?, &error.to_string()).await?;
                    (Instant::now() + RETRY_FAILED_EVERY, 0)
                }
            };
            *self.next_sync.lock() = next;
        }
        Ok(is_pending.then_some(SAFETY_POLL))
    }

    async fn sync_all(&self, mode: SyncMode, is_dry_run: bool) -> Result<Vec<SyncReport>> {
        let (mut all, config, aliases) = {
            let conn = &mut *self.db.conn().await?;
            (agents::to_sync(conn).await?, config(conn).await?, agents::aliases(conn).await?)
        };
        let registry = self.librechat.client()?.registry();
        let sync = SyncPass {
            feature: self,
            registry,
            offered: registry.offered().await.map_err(registry_error)?.with_own_tools(&config),
            config,
            aliases,
            mode,
            is_dry_run,
        };
        // All agents must exist before any is written, since a hand-off names its agent by id.
        let (mut found, mut ids) = (Vec::new(), HashMap::new());
        for agent in &mut all {
            settings::extend_lock(&mut *self.db.conn().await?, LOCK, LOCK_SPAN).await?;
            let remote = match sync.find_or_create(agent).await {
                Err(SyncError::Fatal(error)) => return Err(error),
                remote => remote,
            };
            if remote.is_ok() || agent.synced.is_some() {
                ids.insert(
                    agent.spec.name.clone(),
                    agent.remote_id.clone().unwrap_or(agent.spec.name.clone()),
                );
            }
            found.push(remote);
        }
        let mut reports = Vec::new();
        for (mut agent, remote) in all.into_iter().zip(found) {
            settings::extend_lock(&mut *self.db.conn().await?, LOCK, LOCK_SPAN).await?;
            let (result, details) =
                match async { sync.write_changes(&mut agent, remote?, &ids).await }.await {
                    Ok(outcome) => outcome,
                    Err(SyncError::Failed(why)) => (SyncResult::Failed, why),
                    Err(SyncError::Fatal(error)) => return Err(error),
                };
            (agent.sync, agent.details) = match result {
                SyncResult::Failed => (SyncState::Failed, details.clone()),
                SyncResult::Drifted => (SyncState::Drifted, details.clone()),
                SyncResult::Unchanged | SyncResult::Created | SyncResult::Updated => {
                    (SyncState::Synced, Vec::new())
                }
            };
            sync.record(&agent).await?;
            reports.push(SyncReport { name: agent.spec.name, result, details });
        }
        Ok(reports)
    }
}

impl SyncPass<'_> {
    /// A new agent is first created empty, with a description by which it is found again if the
    /// answer is lost.
    async fn find_or_create(
        &self,
        agent: &mut DefinedAgent,
    ) -> std::result::Result<RemoteAgent, SyncError> {
        let wanted = RemoteAgent::of(&agent.spec, &self.config, |name| Some(name.to_owned()))
            .map_err(SyncError::Failed)?;
        let objections = wanted.tools.iter().filter_map(|tool| self.offered.tool_problem(tool));
        let objections = Vec::from_iter(objections.chain(self.offered.model_problem(&wanted)));
        if !objections.is_empty() {
            return Err(SyncError::Failed(objections));
        }
        if let Some(id) = &agent.remote_id
            && let Some(remote) = self.registry.read(id).await?
        {
            return Ok(remote);
        }
        (agent.remote_id, agent.synced, agent.sync) = (None, None, SyncState::Pending);
        let description = format!("{BEING_SET_UP} ({}).", agent.id);
        if let Some((id, remote)) = self.adoptable(&wanted).await? {
            // Taking the file as last written makes any difference show as drift, which stays.
            let is_bare = remote.description.starts_with(BEING_SET_UP);
            (agent.remote_id, agent.synced) = (Some(id), Some(wanted).filter(|_| !is_bare));
            self.record(agent).await.map_err(SyncError::Fatal)?;
            return Ok(remote);
        } else if self.is_dry_run {
            return Ok(RemoteAgent::default());
        }
        let RemoteAgent { name, provider, model, .. } = wanted;
        let bare = RemoteAgent { name, description, provider, model, ..RemoteAgent::default() };
        agent.remote_id = Some(self.registry.create(&bare).await?);
        self.record(agent).await.map_err(SyncError::Fatal)?;
        Ok(bare)
    }

    /// Finds an agent of this name that the account may edit and that no other file has. It may be
    /// from another Forge, from before a restore, or from a creation whose answer was lost.
    async fn adoptable(
        &self,
        wanted: &RemoteAgent,
    ) -> std::result::Result<Option<(String, RemoteAgent)>, SyncError> {
        let defined = async { agents::all(&mut *self.feature.db.conn().await?).await }.await;
        let defined = defined.map_err(|error| SyncError::Fatal(error.into()))?;
        let mut found = self.registry.named(&wanted.name).await?;
        found.retain(|(id, _)| defined.iter().all(|it| it.remote_id.as_ref() != Some(id)));
        let is_alike = |it: &RemoteAgent| {
            it.description.starts_with(BEING_SET_UP)
                || (&it.instructions, &it.tools) == (&wanted.instructions, &wanted.tools)
        };
        match found.iter().position(|(_, remote)| is_alike(remote)) {
            Some(place) => Ok(Some(found.swap_remove(place))),
            None if found.len() < 2 => Ok(found.pop()),
            None => Err(SyncError::Failed(vec![format!(
                "LibreChat has several agents called {}, and none is as the file says. Rename or \
                 delete all but one, or give the file another title.",
                wanted.name
            )])),
        }
    }

    async fn write_changes(
        &self,
        agent: &mut DefinedAgent,
        remote: RemoteAgent,
        ids: &HashMap<String, String>,
    ) -> std::result::Result<(SyncResult, Vec<String>), SyncError> {
        let id_of = |name: &str| {
            let key = self.aliases.get(&name.to_lowercase()).filter(|_| !ids.contains_key(name));
            let key = key.map_or(name, String::as_str);
            if is_librechat_id(key) { Some(key.to_owned()) } else { ids.get(key).cloned() }
        };
        let wanted =
            RemoteAgent::of(&agent.spec, &self.config, id_of).map_err(SyncError::Failed)?;
        let last = agent.synced.clone();
        // People whom the agent was shared with by hand are not Forge's to manage, so they are left
        // out.
        let managed = |mut remote: RemoteAgent| {
            let was_shared =
                |email: &String| last.as_ref().is_some_and(|last| last.shared_with.contains(email));
            remote
                .shared_with
                .retain(|email| wanted.shared_with.contains(email) || was_shared(email));
            remote
        };
        let remote = managed(remote);
        if remote == wanted {
            agent.synced = Some(wanted);
            return Ok((SyncResult::Unchanged, Vec::new()));
        }
        if let Some(last) = last.as_ref().filter(|last| **last != remote) {
            let added = remote
                .tools
                .iter()
                .filter(|tool| !last.tools.contains(*tool) && !wanted.tools.contains(*tool));
            let lost: Vec<_> = added.map(|tool| {
                format!(
                    "It would lose the tool {tool}, which was added in LibreChat. Add it to the \
                     file, or force the sync."
                )
            }).collect();
            match self.mode {
                SyncMode::KeepEdits => return Ok((SyncResult::Drifted, last.differences(&remote))),
                SyncMode::Overwrite if !lost.is_empty() => return Err(SyncError::Failed(lost)),
                SyncMode::Overwrite | SyncMode::Force => {}
            }
        }
        let outcome = match last {
            Some(_) => (SyncResult::Updated, remote.differences(&wanted)),
            None => (SyncResult::Created, RemoteAgent::default().differences(&wanted)),
        };
        let Some(id) = agent.remote_id.as_ref().filter(|_| !self.is_dry_run) else {
            return Ok(outcome);
        };
        let refusal = self.registry.write(id, &remote, &wanted).await.err();
        // LibreChat silently drops fields that it does not accept, so the agent is read back.
        let written = managed(self.registry.read(id).await?.unwrap_or_default());
        if written != wanted {
            if written != remote {
                self.registry.write(id, &written, &remote).await?;
            }
            refusal.map_or(Ok(()), Err)?;
            let lost = wanted.differences(&written).into_iter();
            return Err(SyncError::Failed(
                lost.map(|line| {
                    format!("LibreChat did not keep it as written, so it was put back: {line}")
                })
                .collect(),
            ));
        }
        agent.synced = Some(wanted);
        Ok(outcome)
    }

    async fn record(&self, agent: &DefinedAgent) -> Result<()> {
        if !self.is_dry_run {
            agents::record_sync(&mut *self.feature.db.conn().await?, agent).await?;
        }
        Ok(())
    }
}

pub(super) fn registry_error(error: RegistryError) -> Error {
    Error::Outside(error.to_string())
}
