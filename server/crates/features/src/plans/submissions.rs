//! Submits plans, and reads their versions.

use super::PlanChecker;
use super::checking::{PLAN_ONLY, invalid, run_of_plan};
use crate::{
    audit::enqueue_audited,
    caller::Caller,
    children::{ChildRuns, no_run},
    runs::{enqueue_retry, follow_up},
};
use boxed_macro::boxed;
use contract::{Origin, PlanOutline, PlanVerdict, PlanVersion, Run, RunId, RunStatus};
use kernel::{Error, Idempotency, Kernel, Result, Runs};
use std::sync::Arc;
use store::{Db, runs::RunSpec};

pub struct Submission {
    pub verdict: PlanVerdict,
    /// It is None if the plan is not valid, or is only to be validated.
    pub run: Option<Run>,
}

pub struct Plans {
    pub(super) db: Db,
    runs: Arc<Runs>,
    pub(super) children: Arc<ChildRuns>,
    plan_checker: Arc<PlanChecker>,
}

#[boxed]
impl Plans {
    pub fn new(
        kernel: &Kernel,
        children: &Arc<ChildRuns>,
        plan_checker: &Arc<PlanChecker>,
    ) -> Arc<Self> {
        Arc::new(Self {
            db: kernel.db.clone(),
            runs: kernel.runs.clone(),
            children: children.clone(),
            plan_checker: plan_checker.clone(),
        })
    }

    /// Checks a plan and enqueues it. An agent's plan becomes a child of that agent's run.
    pub async fn submit(
        &self,
        caller: &Caller,
        text: &str,
        key: Option<&str>,
    ) -> Result<Submission> {
        let idempotency = Idempotency::new(key, ("plan", text))?;
        let (plan, PlanOutline { verdict, .. }) = self
            .plan_checker
            .check(&mut *self.db.conn().await?, text, caller.run.is_some())
            .await?;
        let run = match &caller.run {
            _ if !verdict.valid || plan.is_plan_only => None,
            Some(parent) => Some(
                self.children.delegate(&parent.id, run_of_plan(plan, Origin::Delegation)).await?,
            ),
            None if !caller.has_operator_rights => return Err(no_run()),
            None => {
                let mut tx = self.db.begin().await?;
                let id = enqueue_audited(
                    &mut tx,
                    &idempotency,
                    "plan.submit",
                    run_of_plan(plan, Origin::OneOff),
                )
                .await?;
                tx.commit().await?;
                Some(self.runs.get(&id).await?)
            }
        };
        Ok(Submission { verdict, run })
    }

    /// Starts an amended plan in place of one that has failed or was aborted. The steps that had
    /// completed do not run again.
    pub async fn continue_from(&self, id: &RunId, text: &str, key: Option<&str>) -> Result<Run> {
        let (idempotency, earlier) =
            (Idempotency::new(key, ("continue", id, text))?, self.runs.get(id).await?);
        if !earlier.is_plan() || !matches!(earlier.status, RunStatus::Failed | RunStatus::Aborted) {
            return Err(Error::conflict(
                "Only a plan that has failed or was aborted can be continued.",
            ));
        }
        let mut tx = self.db.begin().await?;
        let (plan, outline) = self.plan_checker.check(&mut tx, text, false).await?;
        if !outline.verdict.valid {
            return Err(invalid(&outline.verdict));
        } else if plan.is_plan_only {
            return Err(Error::invalid("execution_handoff.mode", PLAN_ONLY));
        }
        let amended = run_of_plan(plan, Origin::Retry);
        let spec = RunSpec {
            name: amended.name,
            prompt: amended.prompt,
            ..follow_up(earlier, Origin::Retry)
        };
        let run = enqueue_retry(&mut tx, &idempotency, spec, id, true).await?;
        tx.commit().await?;
        self.runs.get(&run).await
    }

    /// Lists a plan's versions, oldest first.
    pub async fn versions(&self, id: &RunId) -> Result<Vec<PlanVersion>> {
        let versions = store::plans::versions(&mut *self.db.conn().await?, id).await?;
        if versions.is_empty() { Err(Error::NotFound("plan")) } else { Ok(versions) }
    }
}

impl Submission {
    /// Turns an invalid plan into an error that names each faulty field.
    pub fn or_invalid(self) -> Result<Self> {
        if self.verdict.valid { Ok(self) } else { Err(invalid(&self.verdict)) }
    }
}
