//! What makes a run a step of a plan: its prompt, how it is judged, and what its end begins.

use super::{PlanDriver, StepInputs};
use async_trait::async_trait;
use chrono::TimeDelta;
use contract::{Limit, Reason, RunStatus};
use kernel::{AfterCommit, EndedAttempt, NextAttempt, Prompt, Result, RunHooks};
use rules::{
    plans::STEP_RETRIES,
    supervision::{AttemptConfig, Next, RunEnd},
};
use std::{collections::HashSet, sync::Arc};
use store::{Conn, runs::RunSpec};

/// How long a step that has a fallback waits for its own agent to come back.
const BEFORE_FALLBACK: TimeDelta = TimeDelta::seconds(5);

pub struct Steps {
    driver: Arc<PlanDriver>,
    inputs: Arc<StepInputs>,
}

impl Steps {
    pub fn new(driver: &Arc<PlanDriver>, inputs: &Arc<StepInputs>) -> Arc<Self> {
        Arc::new(Self { driver: driver.clone(), inputs: inputs.clone() })
    }
}

#[async_trait]
impl RunHooks for Steps {
    fn prepares(&self, next: &NextAttempt) -> bool {
        next.run.step.is_some() && !(next.capabilities.takes_data && next.is_first)
    }

    async fn prepare(
        &self,
        tx: &mut Conn,
        next: &NextAttempt,
        prompt: &mut Prompt,
    ) -> Result<Option<RunEnd>> {
        let Some(step) = &next.run.step else { return Ok(None) };
        if next.capabilities.takes_data {
            // The plan says word for word what such an agent is sent.
            prompt.hand_off = None;
            return Ok(None);
        }
        match self.inputs.for_prompt(tx, step).await? {
            Ok(outputs) => prompt.request = step.prompt(&prompt.request, outputs),
            Err(why) => return Ok(Some(RunEnd::unfinished(RunStatus::Failed, Reason::Limit, why))),
        }
        Ok(None)
    }

    fn takes_part_in_end(&self, run: &RunSpec) -> bool {
        run.step.is_some()
    }

    async fn on_end(&self, tx: &mut Conn, ends: &[EndedAttempt]) -> Result<Vec<AfterCommit>> {
        let (mut afterwards, mut plans) = (Vec::<AfterCommit>::new(), HashSet::new());
        for (live, conclusion) in ends {
            if let (Some(step), Next::End(end)) = (&live.run.step, &conclusion.run)
                && end.status == RunStatus::Completed
            {
                afterwards.extend(end.outputs.as_ref().map(|it| self.inputs.keep_later(step, it)));
                plans.insert(&step.plan_run);
            }
        }
        for plan in plans {
            afterwards.extend(self.driver.follow_completed(tx, plan).await?);
        }
        Ok(afterwards)
    }

    fn configure(&self, run: &RunSpec, config: &mut AttemptConfig) {
        if let Some(step) = &run.step {
            config.fee = step.price;
            config.outputs = Some(step.outputs.clone());
            config.retries = STEP_RETRIES;
            let deadline = TimeDelta::seconds(config.limits.value(Limit::TimeoutSeconds).into());
            config.outage_patience =
                Some(if step.has_fallback { deadline.min(BEFORE_FALLBACK) } else { deadline });
        }
    }
}
