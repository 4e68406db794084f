//! What a plan asks of one agent. It is stored with the step's run, and holds no secret's value.

use super::{
    A2aEndpoint, Plan,
    graph::StepGraph,
    reading::{DEFAULT_RETRIES, DEFAULT_TIMEOUT_SECONDS},
};
use crate::{
    outputs::{ExpectedOutputs, Outputs},
    supervision::RetryPolicy,
};
use chrono::TimeDelta;
use contract::{Limits, RunId};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;

/// The id under which the planner's run is kept among the steps. No step can have this id.
pub const PLANNER: &str = "(planner)";

/// How a step is retried. A plan has its own `on_failure` for faults that will not pass.
pub const STEP_RETRIES: RetryPolicy = RetryPolicy {
    times_each_attempt: true,
    only_transient_faults: true,
    max_backoff: TimeDelta::seconds(30),
    max_jitter: 0.25,
    timeout_advice: "Raise its timeout_seconds, or split the work.",
};

/// If each step of a long chain were given all before it, the cost would grow with the square of
/// its length.
const MAX_UPSTREAM: usize = 100;

const TO_REPLAN: &str = "A step of this plan has failed. Reply with the whole plan as JSON, \
    changed so that it can still reach its goal. Steps that have completed keep their outputs and \
    do not run again, as long as their ids stay the same.";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StepSpec {
    pub plan_run: RunId,
    /// The step's id, or [`PLANNER`].
    pub step: String,
    /// The agent's name in the plan.
    pub agent: String,
    /// The attempts that the step's own agent made, if this is its fallback.
    pub earlier_attempts: u32,
    /// Another agent takes the step over if this one fails.
    #[serde(default)]
    pub has_fallback: bool,
    /// None for an agent that Forge knows by name.
    pub remote: Option<A2aEndpoint>,
    pub price: Option<f64>,
    pub context: Map<String, Value>,
    /// The steps whose outputs it is given.
    pub upstream: Vec<String>,
    /// How many of its ancestors are too far back to be among those.
    #[serde(default)]
    pub upstream_omitted: usize,
    pub secret_refs: BTreeMap<String, String>,
    #[serde(rename = "yields")]
    pub outputs: ExpectedOutputs,
}

/// A run to be started.
#[derive(Clone, Debug, PartialEq)]
pub struct StepStart {
    pub run: RunId,
    pub name: String,
    /// An A2A agent's address, or the name that Forge knows it by.
    pub agent: String,
    pub prompt: String,
    pub limits: Limits,
    pub spec: StepSpec,
}

impl Plan {
    /// The agents that it gives work to by name, and not by an address.
    pub fn named_agents(&self) -> std::collections::BTreeSet<&str> {
        let of_steps = self.steps.iter().flat_map(|it| it.fallback.iter().chain([&it.agent]));
        let all = of_steps.chain(&self.planner).map(String::as_str);
        all.filter(|name| self.agent(name).is_none_or(|it| it.remote.is_none())).collect()
    }

    pub(super) fn start_step(
        &self,
        plan_run: &RunId,
        run: RunId,
        graph: &StepGraph,
        index: usize,
        agent: &str,
    ) -> StepStart {
        let (step, given) = (&self.steps[index], graph.nearest_ancestors(index, MAX_UPSTREAM));
        let mut start = self.start(plan_run, run, agent, step.timeout_seconds, step.max_retries);
        (start.name, start.prompt) = (step.name(), step.request.clone());
        start.spec = StepSpec {
            step: step.id.clone(),
            has_fallback: step.fallback.as_deref().is_some_and(|it| it != agent),
            context: step.context.clone(),
            upstream: given.iter().map(|above| self.steps[*above].id.clone()).collect(),
            upstream_omitted: graph.ancestors(index).count() - given.len(),
            secret_refs: step.secret_refs.clone(),
            outputs: ExpectedOutputs::Named(step.outputs.clone()),
            ..start.spec
        };
        start
    }

    pub(super) fn start_planner(
        &self,
        plan_run: &RunId,
        run: RunId,
        mut context: Map<String, Value>,
        completed: Vec<String>,
    ) -> StepStart {
        let planner = self.planner.as_deref().unwrap_or_default();
        let mut start =
            self.start(plan_run, run, planner, DEFAULT_TIMEOUT_SECONDS, DEFAULT_RETRIES);
        context.insert("plan".to_owned(), serde_json::from_str(&self.text).unwrap_or_default());
        (start.name, start.prompt) = (format!("Replan {}", self.name()), TO_REPLAN.to_owned());
        (start.spec.context, start.spec.upstream) = (context, completed);
        start
    }

    fn start(
        &self,
        plan_run: &RunId,
        run: RunId,
        agent: &str,
        timeout: u32,
        retries: u32,
    ) -> StepStart {
        let listed = self.agent(agent).cloned().unwrap_or_default();
        StepStart {
            run,
            name: String::new(),
            agent: listed.remote.as_ref().map_or(agent, |remote| &remote.url).to_owned(),
            prompt: String::new(),
            limits: Limits {
                timeout_seconds: Some(timeout),
                max_attempts: Some(retries + 1),
                retry_delay_seconds: Some(1),
                ..Limits::default()
            },
            spec: StepSpec {
                plan_run: plan_run.clone(),
                step: PLANNER.to_owned(),
                agent: agent.to_owned(),
                earlier_attempts: 0,
                has_fallback: false,
                remote: listed.remote,
                price: listed.price,
                context: Map::new(),
                upstream: Vec::new(),
                upstream_omitted: 0,
                secret_refs: BTreeMap::new(),
                outputs: ExpectedOutputs::Plan,
            },
        }
    }
}

impl StepSpec {
    /// Builds the request's data part. `upstream` has the outputs of each step by its id.
    pub fn data(&self, upstream: Outputs, secrets: Option<Map<String, Value>>) -> Value {
        let ExpectedOutputs::Named(outputs) = &self.outputs else {
            let completed = ("completed".to_owned(), Value::Object(upstream));
            return Value::Object(self.context.clone().into_iter().chain([completed]).collect());
        };
        let mut data = json!({
            "run_id": self.plan_run, "step_id": self.step, "context": self.context,
            "expected_outputs": outputs,
        });
        data["upstream"] = Value::Object(upstream);
        if self.upstream_omitted > 0 {
            data["upstream_omitted"] = self.upstream_omitted.into();
        }
        if let Some(secrets) = secrets {
            data["secrets"] = Value::Object(secrets);
        }
        data
    }

    /// Builds the same request for an agent that takes only text. Such an agent gets no secrets.
    pub fn prompt(&self, request: &str, upstream: Outputs) -> String {
        let answer = match &self.outputs {
            ExpectedOutputs::Named(names) if names.len() > 1 => {
                format!(
                    "\n\nReply with one JSON object that has these fields: {}.",
                    names.join(", ")
                )
            }
            ExpectedOutputs::Named(_) | ExpectedOutputs::Plan => String::new(),
        };
        format!("{request}\n\n```json\n{:#}\n```{answer}", self.data(upstream, None))
    }
}
