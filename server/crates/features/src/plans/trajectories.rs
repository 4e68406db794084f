//! Writes what each step of a plan was sent and what it gave, under `TRAJECTORY_DIR`.

use super::{PlanSettings, StepInputs};
use async_trait::async_trait;
use kernel::{Kernel, LiveAttempt, RunHooks};
use rules::{
    outputs::Outputs,
    plans::StepSpec,
    secrets::REDACTED,
    supervision::{Conclusion, Next},
};
use serde_json::{Value, json};
use std::{
    path::{Path, PathBuf},
    sync::Arc,
};
use store::{Db, runs::RunSpec};
use tokio::fs;

const RESPONSE: &str = "agent_response.json";
const RESULT: &str = "step_result.json";

pub struct Trajectories {
    db: Db,
    plan_settings: Arc<PlanSettings>,
    inputs: Arc<StepInputs>,
}

impl Trajectories {
    pub fn new(
        kernel: &Kernel,
        plan_settings: &Arc<PlanSettings>,
        inputs: &Arc<StepInputs>,
    ) -> Arc<Self> {
        Arc::new(Self {
            db: kernel.db.clone(),
            plan_settings: plan_settings.clone(),
            inputs: inputs.clone(),
        })
    }

    /// Returns None unless the run is a step and the files are wanted. A step's id holds no
    /// separator, and after its prefix it cannot be `..`.
    fn folder_of<'a>(&self, run: &'a RunSpec) -> Option<(PathBuf, &'a StepSpec)> {
        let (root, step) = (self.plan_settings.trajectory_dir.as_ref()?, run.step.as_ref()?);
        Some((root.join(step.plan_run.as_str()).join(format!("step_{}", step.step)), step))
    }

    async fn write(&self, folder: &Path, name: &str, mut content: Value) {
        self.plan_settings.secrets.mask([]).json(&mut content);
        let write = async {
            fs::create_dir_all(folder).await?;
            fs::write(folder.join(name), format!("{content:#}\n")).await
        };
        if let Err(error) = write.await {
            tracing::warn!(%error, file = name, "Could not write to TRAJECTORY_DIR");
        }
    }
}

#[async_trait]
impl RunHooks for Trajectories {
    async fn on_start(&self, live: &LiveAttempt) {
        let Some((folder, step)) = self.folder_of(&live.run) else { return };
        for earlier in [RESPONSE, RESULT] {
            fs::remove_file(folder.join(earlier)).await.ok();
        }
        let redacted = step.secret_refs.keys().map(|name| (name.clone(), REDACTED.into()));
        let secrets = live.capabilities.takes_data.then(|| Outputs::from_iter(redacted));
        let inputs =
            self.inputs.data(&self.db, step, secrets.clone()).await.ok().and_then(|it| it.ok());
        let mut inputs = inputs.unwrap_or_else(|| step.data(Outputs::new(), secrets));
        inputs["request_fragment"] = live.run.prompt.as_str().into();
        self.write(&folder, "resolved_inputs.json", inputs).await;
        let request = match live.attempt.exchange() {
            Some(exchange) => json!(exchange.request),
            None => json!({"agent": live.job.agent_id, "prompt": live.job.task_prompt}),
        };
        self.write(&folder, "agent_request.json", request).await;
    }

    /// The files are written before the commit, so they are there once the plan has ended.
    async fn before_end(&self, live: &LiveAttempt, end: &Conclusion) {
        let (Some((folder, step)), Some(job)) = (self.folder_of(&live.run), &end.job) else {
            return;
        };
        let run_end = if let Next::End(run_end) = &end.run { Some(run_end) } else { None };
        let response = match live.attempt.exchange().map(|exchange| exchange.responses) {
            Some(mut responses) if responses.len() == 1 => responses.remove(0),
            Some(responses) => responses.into(),
            None => json!({"text": run_end.and_then(|it| it.output.as_ref())}),
        };
        self.write(&folder, RESPONSE, response).await;
        let outputs = run_end.and_then(|it| it.outputs.as_ref());
        let result = json!({
            "status": job.status,
            "outputs": outputs,
            "error": job.message.as_ref().filter(|_| outputs.is_none()),
            "duration_ms": end.spent.worked_ms,
            "agent": step.agent,
            "attempts": step.earlier_attempts + end.spent.attempts,
        });
        self.write(&folder, RESULT, result).await;
    }
}
