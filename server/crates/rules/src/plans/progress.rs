//! Drives one plan, as a state machine. The caller tells it what has happened, then asks for the
//! next [`PlanUpdate`], and stores all of that together.
//!
//! - A step starts only when all of its ancestors have completed, or have failed under `skip`.
//! - A completed step stays so, whatever becomes of the plan.
//! - The run ends only once none of its steps is live.

use super::{OnFailure, PLANNER, Plan, graph::StepGraph, step_spec::StepStart};
use crate::supervision::RunEnd;
use contract::{Breach, Limits, PlanSource, Reason, RunId, RunStatus, text};
use serde::{Deserialize, Serialize};
use serde_json::Map;
use std::collections::{BTreeSet, HashMap};

const ERROR_CHARS: usize = 2_000;

pub struct PlanProgress {
    run: RunId,
    pub plan: Plan,
    pub control: PlanControl,
    started: HashMap<String, StartedStep>,
    allowed: PlanLimits,
    update: PlanUpdate,
}

#[derive(Clone, Copy, Debug)]
pub struct PlanLimits {
    pub replans: u32,
    /// These apply to each step, except the cost, which applies to all steps together.
    pub limits: Limits,
}

/// A step that has been started. The record is removed if the step is to start afresh.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StartedStep {
    pub run_id: RunId,
    pub stage: StepState,
    /// The run of its own agent, once it has moved to its fallback.
    pub first_run_id: Option<RunId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepState {
    Live,
    Completed,
    Failed,
}

pub enum StepEnd {
    Completed,
    Failed(Reason, String),
    Aborted,
}

/// The state of a plan's run beside that of its steps. It is stored with the run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PlanControl {
    pub paused: bool,
    /// The operator paused the plan, so no agent may resume it.
    pub paused_by_operator: bool,
    pub replans: u32,
    breach: Option<Breach>,
    /// Steps of an earlier version of the plan are live, and must end before any other starts.
    settling: bool,
    replan: Option<Replan>,
    ending: Option<(RunStatus, Reason, String)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Replan {
    step: String,
    reason: Reason,
    error: String,
    needs_approval: bool,
    /// What was wrong with the planner's last reply.
    complaint: Option<String>,
    /// The plan that waits for approval, and what it changes.
    proposal: Option<(String, Vec<String>)>,
}

impl PlanControl {
    pub fn proposed_changes(&self) -> Option<&[String]> {
        let replan = self.replan.as_ref().filter(|_| self.ending.is_none())?;
        Some(&replan.proposal.as_ref()?.1)
    }

    pub fn waits_for_a_person(&self) -> bool {
        self.paused || self.proposed_changes().is_some()
    }

    pub fn is_changing(&self) -> bool {
        self.settling || self.replan.is_some()
    }

    pub fn is_ending(&self) -> bool {
        self.ending.is_some()
    }
}

/// What the caller must store and do after [`PlanProgress::advance`].
#[derive(Debug, Default)]
pub struct PlanUpdate {
    /// Set if the plan has been replaced.
    pub adopted: Option<PlanSource>,
    /// The steps whose [`StartedStep`] has changed or been removed.
    pub changed: BTreeSet<String>,
    pub starts: Vec<StepStart>,
    pub stop: Option<AbortScope>,
    /// The steps that move to their fallback agents in this update.
    falling_back: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub enum AbortScope {
    Planner(RunId),
    All,
}

#[derive(Debug, PartialEq)]
pub enum PlanStatus {
    Running(Option<String>),
    Waiting(String),
    Ended(RunEnd),
}

impl PlanStatus {
    pub fn status_and_message(&self) -> (RunStatus, Option<&str>) {
        match self {
            Self::Running(message) => (RunStatus::Running, message.as_deref()),
            Self::Waiting(message) => (RunStatus::Waiting, Some(message)),
            Self::Ended(end) => (end.status, end.message.as_deref()),
        }
    }
}

impl PlanProgress {
    pub fn new(
        run: RunId,
        plan: Plan,
        control: PlanControl,
        started: HashMap<String, StartedStep>,
        allowed: PlanLimits,
    ) -> Self {
        Self { run, plan, control, started, allowed, update: PlanUpdate::default() }
    }

    pub fn within(self, allowed: PlanLimits) -> Self {
        Self { allowed, ..self }
    }

    pub fn limits(&self) -> Limits {
        self.allowed.limits
    }

    pub fn started_step(&self, step: &str) -> Option<&StartedStep> {
        self.started.get(step)
    }

    pub fn abort(&mut self, reason: Reason) {
        let message = match reason {
            Reason::Operator => {
                Some("You aborted it. Retry goes on from the steps that had completed.".to_owned())
            }
            _ => RunEnd::aborted(reason).message,
        };
        self.end(RunStatus::Aborted, reason, message.unwrap_or_default());
    }

    /// Fails the plan because a limit over all its steps has ended one, and would end any other.
    pub fn fail_over_limit(&mut self, breach: Breach) {
        let message = crate::budgets::message(&breach);
        self.control.breach.get_or_insert(breach);
        self.end(RunStatus::Failed, Reason::Limit, message);
    }

    /// Replaces the plan with one that has passed validation.
    pub fn amend(&mut self, plan: Plan) {
        self.adopt(plan, PlanSource::Amended);
        if let Some(asked) = self.started.get(PLANNER) {
            self.update.stop.get_or_insert(AbortScope::Planner(asked.run_id.clone()));
        }
    }

    /// Approves or rejects the proposed plan. Returns false if none waits for approval.
    pub fn decide_replan(&mut self, approve: bool) -> bool {
        let is_asked = self.control.proposed_changes().is_some();
        let Some(replan) = self.control.replan.take_if(|_| is_asked) else { return false };
        match &replan.proposal {
            Some((text, _)) if approve => self.adopt(Plan::stored(text), PlanSource::Replanned),
            _ => self.give_up(&replan, "The new plan was rejected."),
        }
        true
    }

    pub fn step_ended(&mut self, id: &str, end: StepEnd) {
        let Some(record) = self.started.get_mut(id).filter(|it| it.stage == StepState::Live) else {
            return;
        };
        self.update.changed.insert(id.to_owned());
        record.stage = if matches!(end, StepEnd::Completed) {
            StepState::Completed
        } else {
            StepState::Failed
        };
        let has_fallen_back = record.first_run_id.is_some();
        let (reason, error) = match end {
            StepEnd::Completed => return,
            StepEnd::Aborted => return self.child_aborted(&format!("Step {id}")),
            StepEnd::Failed(reason, error) => (reason, text::shorten(&error, ERROR_CHARS)),
        };
        match self.plan.step(id) {
            _ if self.control.is_ending() => {}
            Some(step) if !self.control.settling => match step.on_failure {
                _ if step.fallback.is_some() && !has_fallen_back => {
                    self.update.falling_back.push(id.to_owned())
                }
                OnFailure::Skip => {}
                OnFailure::FailRun => {
                    self.end(RunStatus::Failed, reason, format!("Step {id} failed. {error}"))
                }
                policy @ (OnFailure::Replan | OnFailure::ReplanWithApproval) => {
                    let (step, complaint, proposal) = (id.to_owned(), None, None);
                    let first =
                        Replan { step, reason, error, needs_approval: false, complaint, proposal };
                    self.control.replan.get_or_insert(first).needs_approval |=
                        policy == OnFailure::ReplanWithApproval;
                }
            },
            _ => _ = self.started.remove(id),
        }
    }

    /// Takes the planner's reply: a valid plan, or what was wrong with it. The reply is None if the
    /// planner's run was aborted.
    pub fn planner_ended(&mut self, reply: Option<Result<Plan, String>>) {
        self.started.remove(PLANNER);
        self.update.changed.insert(PLANNER.to_owned());
        let Some(replan) = self.control.replan.as_mut().filter(|_| self.control.ending.is_none())
        else {
            return;
        };
        match reply {
            None => self.child_aborted("Its planner"),
            Some(Err(complaint)) => replan.complaint = Some(text::shorten(&complaint, ERROR_CHARS)),
            Some(Ok(plan)) if replan.needs_approval || !plan.widenings(&self.plan).is_empty() => {
                let changes = plan.changes(&self.plan);
                replan.proposal = Some((plan.text, changes));
            }
            Some(Ok(plan)) => self.adopt(plan, PlanSource::Replanned),
        }
    }

    /// Whether no step may begin just now, not even one that already waits in the queue.
    pub fn is_holding(&self) -> bool {
        (self.control.paused || self.control.is_changing()) && !self.control.is_ending()
    }

    /// These runs were taken from the queue before they began, so their steps start afresh.
    pub fn withdraw(&mut self, runs: &[String]) {
        let is_among = |record: &StartedStep| runs.iter().any(|run| run == record.run_id.as_str());
        self.update.changed.extend(self.started.extract_if(|_, it| is_among(it)).map(|(id, _)| id));
    }

    /// Starts the steps that are ready. `new_id` is None if the plan's run has not begun, and then
    /// nothing starts.
    pub fn advance(
        &mut self,
        new_id: Option<&mut dyn FnMut() -> RunId>,
    ) -> (PlanUpdate, PlanStatus) {
        if let Some(new_id) = new_id {
            self.start_fallbacks(new_id);
            self.control.settling &= self.live() > 0;
            if !(self.control.paused || self.control.settling || self.control.is_ending()) {
                match self.control.replan.clone() {
                    None => self.start_ready(new_id),
                    Some(replan) if replan.proposal.is_none() && self.live() == 0 => {
                        self.ask_planner(&replan, new_id)
                    }
                    Some(_) => {}
                }
            }
        }
        (std::mem::take(&mut self.update), self.status())
    }

    fn start_fallbacks(&mut self, new_id: &mut dyn FnMut() -> RunId) {
        for id in std::mem::take(&mut self.update.falling_back) {
            let index = self.plan.steps.iter().position(|step| step.id == id);
            if let (Some(index), Some(first), None) =
                (index, self.started.get(&id), &self.control.ending)
            {
                let agent = self.plan.steps[index].fallback.as_deref().unwrap_or_default();
                let start = self.plan.start_step(
                    &self.run,
                    new_id(),
                    &StepGraph::of(&self.plan.steps),
                    index,
                    agent,
                );
                self.start(start, Some(first.run_id.clone()));
            }
        }
    }

    fn start_ready(&mut self, new_id: &mut dyn FnMut() -> RunId) {
        let room = (self.plan.max_parallel as usize).saturating_sub(self.live());
        let steps = &self.plan.steps;
        let graph = StepGraph::of(steps);
        let stage = |index: usize| self.started.get(&steps[index].id).map(|it| it.stage);
        let has_ended = |index: &usize| stage(*index).is_some_and(|stage| stage != StepState::Live);
        let ready = (0..steps.len())
            .filter(|it| stage(*it).is_none() && steps[*it].after.iter().all(has_ended));
        // All ancestors are checked, since an amendment can put a new step before one that has
        // completed.
        let ready = ready.filter(|it| graph.ancestors(*it).all(|above| has_ended(&above)));
        let start = |index: usize| {
            self.plan.start_step(&self.run, new_id(), &graph, index, &steps[index].agent)
        };
        for start in Vec::from_iter(ready.take(room).map(start)) {
            self.start(start, None);
        }
    }

    fn ask_planner(&mut self, replan: &Replan, new_id: &mut dyn FnMut() -> RunId) {
        if self.plan.planner.is_none() {
            return self
                .give_up(replan, "It asks for a replan, but the plan has no planner_agent_name.");
        } else if self.control.replans >= self.allowed.replans {
            let last = replan
                .complaint
                .as_ref()
                .map(|it| format!(" The planner's last try came to nothing: {it}"));
            let why = format!(
                "No replan is left: MAX_REPLANS is {}.{}",
                self.allowed.replans,
                last.unwrap_or_default()
            );
            return self.give_up(replan, &why);
        }
        self.control.replans += 1;
        let told = [
            ("failed_step_id", Some(&replan.step)),
            ("error", Some(&replan.error)),
            ("last_reply_error", replan.complaint.as_ref()),
        ];
        let context = Map::from_iter(
            told.into_iter().filter_map(|(name, it)| Some((name.to_owned(), it?.as_str().into()))),
        );
        let completed = self
            .started
            .iter()
            .filter(|(_, it)| it.stage == StepState::Completed)
            .map(|(id, _)| id.clone());
        let start = self.plan.start_planner(&self.run, new_id(), context, completed.collect());
        self.start(start, None);
    }

    fn start(&mut self, mut start: StepStart, first_run_id: Option<RunId>) {
        start.limits = start.limits.within(self.allowed.limits);
        let id = start.spec.step.clone();
        self.started.insert(
            id.clone(),
            StartedStep { run_id: start.run.clone(), stage: StepState::Live, first_run_id },
        );
        self.update.changed.insert(id);
        self.update.starts.push(start);
    }

    fn adopt(&mut self, plan: Plan, source: PlanSource) {
        let failed = self.started.extract_if(|_, record| record.stage == StepState::Failed);
        self.update.changed.extend(failed.map(|(id, _)| id));
        self.update.falling_back.clear();
        (self.plan, self.update.adopted) = (plan, Some(source));
        (self.control.replan, self.control.settling) = (None, true);
    }

    fn child_aborted(&mut self, which: &str) {
        let message =
            format!("{which} was aborted, so the plan has stopped. Retry goes on from there.");
        self.end(RunStatus::Aborted, Reason::Operator, message);
    }

    fn give_up(&mut self, Replan { step, reason, error, .. }: &Replan, why: &str) {
        self.end(RunStatus::Failed, *reason, format!("Step {step} failed. {error} {why}"));
    }

    /// Begins to end the plan, unless it is already ending for another cause.
    fn end(&mut self, status: RunStatus, reason: Reason, message: String) {
        if !self.control.is_ending() {
            self.control.ending = Some((status, reason, message));
            self.update.stop = Some(AbortScope::All);
        }
    }

    fn live(&self) -> usize {
        self.started.values().filter(|record| record.stage == StepState::Live).count()
    }

    fn status(&self) -> PlanStatus {
        let (control, is_idle) = (&self.control, self.live() == 0);
        let busy = |message: String| PlanStatus::Running(Some(message));
        match (&control.ending, &control.replan) {
            (Some((status, reason, message)), _) if is_idle => PlanStatus::Ended(RunEnd {
                breach: control.breach.clone().filter(|_| *reason == Reason::Limit),
                ..RunEnd::unfinished(*status, *reason, message.clone())
            }),
            (Some((RunStatus::Failed, _, message)), _) => {
                busy(format!("{message} Its other steps are being stopped."))
            }
            (Some(_), _) => busy("Its steps are being stopped.".to_owned()),
            (_, Some(Replan { step, proposal: Some(_), .. })) => PlanStatus::Waiting(format!(
                "Step {step} failed, and a new plan waits for approval."
            )),
            _ if control.paused && is_idle => {
                PlanStatus::Waiting("It is paused. Resume it to go on.".to_owned())
            }
            _ if control.paused => busy("It pauses once its running steps have ended.".to_owned()),
            (_, Some(Replan { step, .. })) => {
                busy(format!("Step {step} failed, so it is being replanned."))
            }
            _ if control.settling && !is_idle => {
                busy("The new plan begins once the running steps have ended.".to_owned())
            }
            _ if !is_idle
                || self.plan.steps.iter().any(|step| !self.started.contains_key(&step.id)) =>
            {
                PlanStatus::Running(None)
            }
            _ => PlanStatus::Ended(self.completion()),
        }
    }

    fn completion(&self) -> RunEnd {
        let has_failed = |id: &&str| self.started[*id].stage == StepState::Failed;
        let failed =
            Vec::from_iter(self.plan.steps.iter().map(|step| step.id.as_str()).filter(has_failed));
        let names = text::shorten(&failed.join(", "), 200);
        if failed.is_empty() {
            return RunEnd::completed(String::new(), true);
        } else if failed.len() == self.plan.steps.len() {
            let message = format!("Every step failed: {names}. Look at their runs.");
            return RunEnd::unfinished(RunStatus::Failed, Reason::NotDone, message);
        }
        let count = text::count(failed.len() as u64, "step");
        let message = format!("{count} failed, and the plan says to go on without: {names}.");
        RunEnd { message: Some(message), ..RunEnd::completed(String::new(), false) }
    }
}
