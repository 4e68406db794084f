//! Runs agents that speak A2A. `clients::a2a` speaks the protocol.

mod attempt;

use async_trait::async_trait;
use attempt::A2aAttempt;
use clients::a2a::{A2a, CallConfig};
use contract::{RunId, RuntimeKind, WaitingFor};
use features::plans::{PlanSettings, StepInputs};
use kernel::{Attempt, Error, Kernel, Registry, Result, Runtime, undefined_agent};
use rules::{
    plans::{A2aEndpoint, RemoteTask},
    supervision::Capabilities,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::sync::Arc;
use store::{
    Conn, Db,
    agents::DefinedAgent,
    jobs::LiveJob,
    queue::ClaimedRun,
    runs::{RunSpec, RuntimeId},
};

/// Each live run holds a connection open, so their number is capped.
const MAX_LIVE_RUNS: u32 = 1_000;

pub struct A2aRuntime {
    client: A2a,
    reserved: Db,
    db: Db,
    settings: Arc<PlanSettings>,
    registry: Arc<Registry>,
    inputs: Arc<StepInputs>,
}

/// All that is needed to find a job's task again. It is stored with the job, so that a later change
/// to the agent's file cannot send a stop to another address.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct JobMetadata {
    remote: A2aEndpoint,
    /// The job is a plan's step, so it keeps to the hosts that plans may call.
    #[serde(default)]
    for_plan: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    task: Option<RemoteTask>,
}

impl A2aRuntime {
    pub fn new(
        kernel: &Kernel,
        client: A2a,
        settings: &Arc<PlanSettings>,
        inputs: &Arc<StepInputs>,
    ) -> Arc<Self> {
        let (db, reserved) = (kernel.db.clone(), kernel.reserved.clone());
        Arc::new(Self {
            client,
            reserved,
            db,
            settings: settings.clone(),
            registry: kernel.registry.clone(),
            inputs: inputs.clone(),
        })
    }
}

/// Returns the address that the run's plan gives, or else the one in its agent's file.
fn endpoint(run: &RunSpec, agent: Option<&DefinedAgent>) -> Option<A2aEndpoint> {
    let in_plan = run.step.as_ref().and_then(|step| step.remote.clone());
    in_plan.or_else(|| agent?.spec.remote())
}

#[async_trait]
impl Runtime for A2aRuntime {
    fn id(&self) -> RuntimeId {
        RuntimeKind::A2a.into()
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            name: "A2A",
            takes_data: true,
            reports_completion: true,
            ..Capabilities::default()
        }
    }

    fn capacity(&self) -> std::result::Result<u32, &'static str> {
        Ok(MAX_LIVE_RUNS)
    }

    fn refusal(&self, run: &ClaimedRun) -> Option<String> {
        endpoint(run, run.defined.as_ref()).is_none().then(|| undefined_agent(&run.agent))
    }

    fn job_metadata(&self, run: &RunSpec, agent: Option<&DefinedAgent>) -> Map<String, Value> {
        let metadata = |remote| JobMetadata { remote, for_plan: run.step.is_some(), task: None };
        json!(endpoint(run, agent).map(metadata)).as_object().cloned().unwrap_or_default()
    }

    async fn open(&self, run: Arc<ClaimedRun>, job: Arc<LiveJob>) -> Result<Arc<dyn Attempt>> {
        let JobMetadata { remote, for_plan, task } = JobMetadata::deserialize(&job.metadata)
            .map_err(|error| Error::Internal(format!("the job has no address: {error}")))?;
        let hosts = self.settings.allowed_hosts(&self.db).await?;
        let sent_secrets = run.step.iter().flat_map(|step| step.secret_refs.values());
        let mut secret_hosts = Default::default();
        if remote.auth.secret_ref().is_some() || sent_secrets.clone().next().is_some() {
            secret_hosts = self.settings.hosts_of_secrets(&self.db).await?;
        }
        // The file that the job began under may have been changed since.
        if let Some(secret) = remote
            .auth
            .secret_ref()
            .filter(|_| run.step.as_ref().is_none_or(|step| step.remote.is_none()))
        {
            secret_hosts.tie(secret, &remote.url);
        }
        let call = self.client.call(CallConfig {
            secret_hosts,
            mask: &self.registry.mask(),
            remote: &remote,
            // An address in an agent's file is allowed, since the operator has accepted that file.
            hosts: hosts.with_hosts_of((!for_plan).then_some(remote.url.as_str())),
            secrets: &self.settings.secrets,
            sent_secrets: sent_secrets.map(String::as_str).collect(),
            message_id: &job.turn.turn_id,
            started_at: job.started_at,
            task,
            keeps_record: run.step.is_some() && self.settings.trajectory_dir.is_some(),
        });
        let (db, settings) = (self.reserved.clone(), self.settings.clone());
        Ok(Arc::new(A2aAttempt { call, run, job, db, settings, inputs: self.inputs.clone() }))
    }

    async fn take_answer(&self, tx: &mut Conn, run: &RunId, answer: &str) -> Result<bool> {
        Ok(store::leases::set_answer(tx, run, WaitingFor::Answer, answer).await?)
    }
}
