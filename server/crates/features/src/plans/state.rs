//! How a plan and each of its steps stand.

use super::Plans;
use crate::caller::Caller;
use boxed_macro::boxed;
use contract::{PlanState, PlanStep, Run, RunId, RunStatus, text};
use kernel::{Error, Result};
use rules::plans::{Plan, PlanControl};
use std::time::Duration;
use store::steps::{self, PlanOverview, StepRun};

const BLOCKERS_CHARS: usize = 200;

#[boxed]
impl Plans {
    pub async fn state(&self, id: &RunId, with_outputs: bool) -> Result<PlanState> {
        let overview = steps::overview(&mut *self.db.conn().await?, id, with_outputs).await?;
        let overview = overview.ok_or(Error::NotFound("plan"))?;
        let PlanOverview { status, message, text, version, control, steps, .. } = overview;
        let (plan, control, started) =
            (Plan::stored(&text), control.unwrap_or_default(), steps.unwrap_or_default());
        let show = |(place, step): (usize, PlanStep)| match started.get(&step.id) {
            Some(StepRun {
                id,
                agent,
                status,
                message,
                attempts,
                outputs,
                started_at,
                completed_at,
            }) => PlanStep {
                agent: agent.clone(),
                status: *status,
                run_id: Some(id.clone()),
                attempts: *attempts,
                message: message.clone(),
                outputs: outputs.clone(),
                started_at: *started_at,
                completed_at: *completed_at,
                ..step
            },
            None if status.has_ended() => PlanStep {
                status: RunStatus::Skipped,
                message: Some("The plan ended before it began.".to_owned()),
                ..step
            },
            None => {
                let is_open = |id: &&str| started.get(*id).is_none_or(|it| !it.status.has_ended());
                let mut open =
                    Vec::from_iter(step.after.iter().map(String::as_str).filter(is_open));
                if open.is_empty() && version > Some(1) {
                    open.extend(
                        plan.ancestors(place)
                            .map(|above| plan.steps[above].id.as_str())
                            .filter(is_open),
                    );
                }
                PlanStep {
                    message: Some(blocker(&open, status, &control, plan.max_parallel)),
                    ..step
                }
            }
        };
        Ok(PlanState {
            id: id.clone(),
            status,
            message,
            version: version.unwrap_or(1),
            paused: control.paused && !status.has_ended(),
            replans: control.replans,
            proposed_changes: control.proposed_changes().map(<[_]>::to_vec),
            steps: plan.outline().into_iter().enumerate().map(show).collect(),
            planner_runs: overview.planner_runs,
            cost_usd: overview.cost_usd,
        })
    }

    /// Returns the plan and its run as soon as it has ended, or after `wait`.
    pub async fn read(
        &self,
        caller: &Caller,
        id: &RunId,
        wait: Duration,
    ) -> Result<(PlanState, Run)> {
        let run = self.children.read(caller, id, wait).await?;
        Ok((self.state(id, false).await?, run))
    }
}

fn blocker(open: &[&str], plan: RunStatus, control: &PlanControl, max_parallel: u32) -> String {
    match open {
        [_, ..] => format!("It waits for {}.", text::shorten(&open.join(", "), BLOCKERS_CHARS)),
        _ if control.paused => "It waits until the plan is resumed.".to_owned(),
        _ if plan == RunStatus::Queued => "It waits until the plan begins.".to_owned(),
        _ if control.is_ending() => "The plan is ending.".to_owned(),
        _ if control.is_changing() => "It waits for the new plan.".to_owned(),
        _ => format!(
            "It waits its turn: the plan runs {} at once.",
            text::count(max_parallel, "step")
        ),
    }
}
