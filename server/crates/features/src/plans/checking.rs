//! Checks a plan against the agents, hosts and secrets that there are.

use super::PlanSettings;
use crate::caller::Caller;
use boxed_macro::boxed;
use contract::{FieldProblem, NewRun, Origin, PlanOutline, PlanVerdict, RuntimeKind, Severity};
use kernel::{Error, Kernel, Result, settings::preferences};
use rules::plans::{ParsedPlan, Plan, PlanEnvironment};
use serde_json::Value;
use std::sync::Arc;
use store::{Conn, Db, runs::RunSpec};

pub(super) const PLAN_ONLY: &str = "Its execution_handoff.mode is plan_only, so it cannot be run.";

pub struct PlanChecker {
    db: Db,
    plan_settings: Arc<PlanSettings>,
}

#[boxed]
impl PlanChecker {
    pub fn new(kernel: &Kernel, plan_settings: &Arc<PlanSettings>) -> Arc<Self> {
        Arc::new(Self { db: kernel.db.clone(), plan_settings: plan_settings.clone() })
    }

    pub async fn outline(&self, caller: &Caller, text: &str) -> Result<PlanOutline> {
        Ok(self.check(&mut *self.db.conn().await?, text, caller.run.is_some()).await?.1)
    }

    /// Checks a plan that an agent has written, and returns the run for it.
    pub async fn run_for_agent(&self, conn: &mut Conn, text: &str) -> Result<RunSpec> {
        let plan = runnable(self.check(conn, text, true).await?).map_err(Error::Conflict)?;
        Ok(run_of_plan(plan, Origin::Delegation))
    }

    /// Returns a schedule's plan in the form that is stored. A paused schedule's plan may name
    /// agents that are gone and have misspelt keys, so that any stored schedule can be paused.
    pub async fn for_schedule(
        &self,
        conn: &mut Conn,
        given: &Value,
        is_enabled: bool,
    ) -> Result<Value> {
        let text = given.as_str().map_or_else(|| given.to_string(), str::to_owned);
        let checked = match is_enabled {
            true => self.check(conn, &text, false).await?,
            false => ParsedPlan::ignoring_unknown_keys(&text).check(None),
        };
        let plan = runnable(checked).map_err(|why| FieldProblem::new("plan", why))?;
        serde_json::from_str(&plan.text).map_err(|error| Error::Internal(error.to_string()))
    }

    pub(super) async fn check(
        &self,
        conn: &mut Conn,
        text: &str,
        is_an_agents: bool,
    ) -> store::Result<(Plan, PlanOutline)> {
        let (defined, settings) = (store::agents::all(conn).await?, &self.plan_settings);
        let max_steps =
            if is_an_agents { Some(preferences(conn).await?.max_children) } else { None };
        let surroundings = PlanEnvironment {
            hosts: settings.hosts_among(&defined),
            agents: defined
                .into_iter()
                .map(|it| (it.spec.name.clone(), it.spec.remote().map(|remote| remote.url)))
                .collect(),
            aliases: store::agents::aliases(conn).await?,
            secrets: &settings.secrets,
            max_steps,
        };
        Ok(ParsedPlan::of(text).check(Some(&surroundings)))
    }
}

pub(super) fn invalid(verdict: &PlanVerdict) -> Error {
    let errors = verdict.errors.iter().filter(|fault| fault.severity == Severity::Error);
    Error::Invalid(
        errors
            .map(|it| FieldProblem::new(&it.location, format!("{}: {}", it.code, it.message)))
            .collect(),
    )
}

pub(super) fn runnable((plan, outline): (Plan, PlanOutline)) -> std::result::Result<Plan, String> {
    match outline.verdict.valid {
        false => Err(outline.verdict.summary()),
        true if plan.is_plan_only => Err(PLAN_ONLY.to_owned()),
        true => Ok(plan),
    }
}

pub(super) fn run_of_plan(plan: Plan, origin: Origin) -> RunSpec {
    let (name, work) = (plan.name(), NewRun { prompt: plan.text, ..NewRun::default() });
    RunSpec { runtime: RuntimeKind::Plan.into(), ..RunSpec::new(name, origin, work) }
}
