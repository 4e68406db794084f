//! A turn is one transaction with the plan's run locked. It takes in what has happened, and stores
//! the steps that start together with the record that they have started. So a crash can neither
//! lose a step nor start one twice, and any process may take any turn.

use super::{PlanCommand, PlanDriver};
use crate::{
    hand_offs,
    plans::checking::{PLAN_ONLY, invalid, runnable},
};
use contract::{InboxKind, Limits, NewRun, Origin, Reason, RunId, RunStatus, RuntimeKind};
use kernel::{AfterCommit, Enqueued, Error, Result, limits};
use rules::{
    alerts::NewInboxItem,
    plans::{AbortScope, PLANNER, Plan, PlanLimits, PlanProgress, PlanStatus, StepEnd, StepStart},
    quoting::quote_name,
    size_limits::OUTPUT_BYTES,
    supervision::RunEnd,
};
use std::collections::HashMap;
use store::{
    Conn,
    aborts::{self, AbortTarget},
    inbox::{self, ItemSelector},
    plans::{self, LockedPlan, PlanChanges, PlanRevision},
    runs::RunSpec,
    steps::{self, EndedStep},
};

const CHANGES_IN_AN_ITEM: usize = 20;
const WITHDRAWN: &str = "Its plan was paused or changed before it began. The plan starts it \
    afresh, if it still needs it.";

impl PlanDriver {
    pub(super) async fn take_turn(
        &self,
        id: &RunId,
        command: Option<(PlanCommand, bool)>,
    ) -> Result<bool> {
        let mut tx = self.reserved.begin().await?;
        let has_ended = |status| Error::Conflict(format!("This plan has ended: {status}."));
        let Some(plan_run) = plans::lock(&mut tx, id).await? else {
            // A skipped fire of a plan has no row to lock.
            let skipped = store::runs::get(&mut tx, id).await?.filter(|run| run.is_plan());
            return Err(skipped.map_or(Error::NotFound("plan"), |run| has_ended(run.status)));
        };
        if plan_run.status.has_ended() {
            self.remembered.lock().remove(id);
            return Err(has_ended(plan_run.status));
        }
        let changes = plans::changes(&mut tx, id).await?;
        let was_paused = changes.control.paused;
        if let Some(afterwards) = self.turn(&mut tx, plan_run, changes, command).await? {
            tx.commit().await?;
            afterwards();
        }
        Ok(was_paused)
    }

    /// Takes a turn in the transaction that has completed some of the plan's steps, which saves a
    /// commit. Others share that transaction, so any turn that might wait or fail is left for the
    /// plan's notification to bring about.
    pub(in crate::plans) async fn follow_completed(
        &self,
        tx: &mut Conn,
        id: &RunId,
    ) -> Result<Option<AfterCommit>> {
        let Some(known) = self.remembered.lock().get(id).map(|(revision, _)| *revision) else {
            return Ok(None);
        };
        let followed = self.turn_if_plain(tx, id, known).await;
        // The step's end is written again, and must not fail with its plan a second time.
        followed.inspect_err(|_| drop(self.remembered.lock().remove(id)))
    }

    async fn turn_if_plain(
        &self,
        tx: &mut Conn,
        id: &RunId,
        known: i64,
    ) -> Result<Option<AfterCommit>> {
        let is_running =
            |it: &LockedPlan| it.status == RunStatus::Running && it.abort_reason.is_none();
        let Some(plan_run) = plans::try_lock(tx, id).await?.filter(is_running) else {
            return Ok(None);
        };
        let changes = plans::changes(tx, id).await?;
        let PlanChanges { revision, control, ended, .. } = &changes;
        let is_plain =
            |step: &EndedStep| step.status == RunStatus::Completed && step.name != PLANNER;
        let is_held = control.paused || control.is_changing() || control.is_ending();
        match *revision == known && !is_held && ended.iter().all(is_plain) {
            true => self.turn(tx, plan_run, changes, None).await,
            false => Ok(None),
        }
    }

    /// Returns None if there was nothing to do.
    async fn turn(
        &self,
        tx: &mut Conn,
        plan_run: LockedPlan,
        changes: PlanChanges,
        command: Option<(PlanCommand, bool)>,
    ) -> Result<Option<AfterCommit>> {
        let PlanChanges { revision, mut version, control, ended, preferences } = changes;
        let id = &plan_run.id;
        let mut is_going = plan_run.status != RunStatus::Queued || self.may_begin(tx, id).await?;
        let abort = plan_run.abort_reason.filter(|_| !control.is_ending());
        let is_waiting = plan_run.status == RunStatus::Waiting;
        let begins = (is_going && plan_run.status == RunStatus::Queued)
            || (is_waiting && !control.waits_for_a_person());
        if command.is_none() && ended.is_empty() && abort.is_none() && !begins {
            return Ok(None);
        }

        let was_asking = control.proposed_changes().is_some();
        let remembered = self.remembered.lock().remove(id).filter(|(at, _)| *at == revision);
        let limits = limits::of_whole(plan_run.limits, &preferences);
        let allowed = PlanLimits { replans: self.plan_settings.max_replans, limits };
        let mut progress = match remembered {
            Some((_, progress)) => progress.within(allowed),
            None => {
                let (plan, tries) =
                    (Plan::stored(&plans::text(tx, id).await?), steps::started(tx, id).await?);
                PlanProgress::new(id.clone(), plan, control, tries, allowed)
            }
        };
        abort.into_iter().for_each(|reason| progress.abort(reason));
        let mut resolution = "The plan has ended.";
        if let Some((command, is_agent)) = command {
            let event = rules::audit::AuditEvent::new(command.action()).on_run(id);
            resolution = self.apply_command(tx, &mut progress, command, is_agent).await?;
            if !is_agent {
                store::audit::record(tx, &event).await?;
            }
        }
        let attempts: HashMap<_, _> =
            ended.iter().map(|step| (step.name.clone(), step.spent.attempts)).collect();
        for step in ended {
            self.take_step_end(tx, &plan_run, &mut progress, step).await?;
        }
        if progress.is_holding() {
            let end =
                RunEnd { message: Some(WITHDRAWN.to_owned()), ..RunEnd::aborted(Reason::Parent) };
            progress.withdraw(&aborts::withdraw_steps(tx, id, &end).await?);
        }
        let resumes =
            is_waiting && !progress.control.waits_for_a_person() && !progress.control.is_ending();
        if resumes && plan_run.lock.is_some() {
            self.backlog.lock().queued.insert(id.clone());
            is_going = kernel::may_resume(tx, id).await?;
        }
        let mut new_id = || RunId::from_cuid(&store::cuid());
        let (mut turn, mut status) =
            progress.advance(if is_going { Some(&mut new_id) } else { None });

        for start in turn.starts.iter_mut().map(|start| &mut start.spec) {
            let is_fallback =
                progress.started_step(&start.step).is_some_and(|it| it.first_run_id.is_some());
            start.earlier_attempts =
                attempts.get(&start.step).copied().filter(|_| is_fallback).unwrap_or(0);
        }
        let taken = self.start_steps(tx, &plan_run, progress.limits(), turn.starts).await?;
        match turn.stop {
            Some(AbortScope::All) => aborts::abort_descendants(tx, &[id.to_string()]).await?,
            Some(AbortScope::Planner(run)) => {
                _ = aborts::abort(tx, AbortTarget::Run(&run), &RunEnd::aborted(Reason::Parent))
                    .await?
            }
            None => {}
        }
        if let Some(source) = turn.adopted {
            version += 1;
            plans::add_version(tx, id, version, source, &progress.plan.text).await?;
        }
        let steps =
            turn.changed.iter().map(|name| (name.as_str(), progress.started_step(name))).collect();
        let next =
            PlanRevision { revision: revision + 1, version, control: &progress.control, steps };
        plans::save_revision(tx, id, next).await?;
        match (was_asking, progress.control.proposed_changes()) {
            (false, Some(changes)) => {
                self.alerts
                    .raise(tx, approval(&plan_run, changes, progress.control.replans))
                    .await?
            }
            (true, None) => {
                _ = inbox::resolve(tx, ItemSelector::AskedBy(InboxKind::Replan, id), resolution)
                    .await?
            }
            _ => {}
        }
        if let PlanStatus::Ended(end) = &mut status
            && end.status == RunStatus::Completed
        {
            *end = completion(tx, id, &progress.plan, end.clone()).await?;
        }
        if is_going && status.status_and_message() != (plan_run.status, plan_run.message.as_deref())
        {
            plans::set_status(tx, id, &status).await?;
        }
        let (queue, remembered, id) = (self.queue.clone(), self.remembered.clone(), id.clone());
        Ok(Some(Box::new(move || {
            match status {
                PlanStatus::Ended(end) if is_going => {
                    tracing::info!(run.id = %id, status = %end.status, "The plan has ended")
                }
                _ => drop(remembered.lock().insert(id, (revision + 1, progress))),
            }
            taken.into_iter().for_each(|taken| drop(queue.launch(taken)));
        })))
    }

    /// Applies a command. Returns the sentence that closes the inbox item of a replan that waited
    /// for approval.
    async fn apply_command(
        &self,
        tx: &mut Conn,
        progress: &mut PlanProgress,
        command: PlanCommand,
        is_agent: bool,
    ) -> Result<&'static str> {
        let control = &mut progress.control;
        let refuse = |why: &str| Err(Error::conflict(why));
        match command {
            _ if control.is_ending() => {
                return refuse("This plan is ending, and its steps are being stopped.");
            }
            PlanCommand::Resume if is_agent && control.paused_by_operator => {
                return refuse(
                    "The operator has paused this plan, and only the operator may resume it.",
                );
            }
            PlanCommand::Decide { .. } | PlanCommand::Amend { .. }
                if is_agent && control.proposed_changes().is_some() =>
            {
                return refuse("A new plan waits for the operator's approval.");
            }
            PlanCommand::Pause => {
                (control.paused, control.paused_by_operator) =
                    (true, control.paused_by_operator || !is_agent)
            }
            PlanCommand::Resume => (control.paused, control.paused_by_operator) = (false, false),
            PlanCommand::Decide { approve, replan } => {
                if replan.is_some_and(|shown| shown != control.replans)
                    || !progress.decide_replan(approve)
                {
                    return refuse("No such replan waits for approval.");
                }
                return Ok(if approve { "It was approved." } else { "It was rejected." });
            }
            PlanCommand::Amend { text, resumes } => {
                let (plan, outline) = self.plan_checker.check(tx, &text, is_agent).await?;
                if !outline.verdict.valid {
                    return Err(invalid(&outline.verdict));
                } else if plan.is_plan_only {
                    return Err(Error::invalid("execution_handoff.mode", PLAN_ONLY));
                }
                control.paused &= !resumes;
                control.paused_by_operator &= !resumes;
                progress.amend(plan);
            }
        }
        Ok("The plan was amended instead.")
    }

    async fn take_step_end(
        &self,
        tx: &mut Conn,
        plan_run: &LockedPlan,
        progress: &mut PlanProgress,
        step: EndedStep,
    ) -> store::Result<()> {
        let EndedStep { name, status, reason, message, id, breach, plan, .. } = step;
        let message = message.unwrap_or_default();
        // A limit of the step's own agent is a failure like any other, and the plan's policy holds.
        if let Some(breach) = breach.filter(|breach| breach.run() != Some(id)) {
            progress.fail_over_limit(breach);
        }
        match (name == PLANNER, status) {
            (false, RunStatus::Completed) => progress.step_ended(&name, StepEnd::Completed),
            (false, RunStatus::Failed) => progress
                .step_ended(&name, StepEnd::Failed(reason.unwrap_or(Reason::AgentError), message)),
            (false, _) => progress.step_ended(&name, StepEnd::Aborted),
            (true, RunStatus::Completed) => {
                let checked = self
                    .plan_checker
                    .check(tx, &plan.unwrap_or_default(), plan_run.origin == Origin::Delegation)
                    .await?;
                let mut reply = runnable(checked);
                if let (Ok(plan), Origin::Delegation) = (&reply, plan_run.origin)
                    && let Some(why) =
                        hand_offs::objection_to_replan(tx, &plan_run.id, plan).await?
                {
                    reply = Err(why);
                }
                progress.planner_ended(Some(reply));
            }
            (true, RunStatus::Failed) => progress.planner_ended(Some(Err(message))),
            (true, _) => progress.planner_ended(None),
        }
        Ok(())
    }

    async fn start_steps(
        &self,
        tx: &mut Conn,
        plan_run: &LockedPlan,
        of_plan: Limits,
        starts: Vec<StepStart>,
    ) -> Result<Option<Enqueued>> {
        let caps = limits::caps_below(&plan_run.caps, &plan_run.id, of_plan);
        let draft = |StepStart { run, name, agent, prompt, limits, spec }| RunSpec {
            id: run,
            runtime: if spec.remote.is_some() {
                RuntimeKind::A2a.into()
            } else {
                RuntimeKind::default().into()
            },
            step: Some(spec),
            parent_id: Some(plan_run.id.clone()),
            depth: plan_run.depth,
            caps: caps.clone(),
            project_id: plan_run.project_id.clone(),
            ..RunSpec::new(
                name,
                Origin::Step,
                NewRun { agent, prompt, limits, ..NewRun::default() },
            )
        };
        let specs = Vec::from_iter(starts.into_iter().map(draft));
        if specs.is_empty() {
            return Ok(None);
        }
        self.queue.enqueue_and_start(tx, &specs).await.map(Some)
    }
}

fn approval(plan_run: &LockedPlan, changes: &[String], replans: u32) -> NewInboxItem {
    let more = (changes.len() > CHANGES_IN_AN_ITEM)
        .then(|| format!(" The plan's page has all {} changes.", changes.len()));
    let message =
        changes[..changes.len().min(CHANGES_IN_AN_ITEM)].join(" ") + &more.unwrap_or_default();
    let title = format!("A new plan for {} waits for approval", quote_name(&plan_run.name));
    let item = NewInboxItem::new(InboxKind::Replan, plan_run.id.to_string(), title, message);
    NewInboxItem { run_id: Some(plan_run.id.clone()), digest: Some(replans.to_string()), ..item }
}

/// Returns the end of a completed plan. Its output is the one text that its last steps have given,
/// or else all of their outputs as JSON.
async fn completion(tx: &mut Conn, id: &RunId, plan: &Plan, end: RunEnd) -> store::Result<RunEnd> {
    let exits =
        Vec::from_iter(plan.steps.iter().filter(|step| step.is_exit).map(|step| step.id.clone()));
    let output = match steps::outputs(tx, id, &exits, OUTPUT_BYTES).await? {
        None => "Its outputs are too large to show together. Each step has its own.".to_owned(),
        Some(outputs) => match Vec::from_iter(
            outputs.values().filter_map(|it| it.as_object()).flat_map(|it| it.values()),
        )[..]
        {
            [serde_json::Value::String(only)] => only.clone(),
            _ => format!("```json\n{:#}\n```", serde_json::json!(outputs)),
        },
    };
    let confirmed = end.confirmed == Some(true) && steps::are_confirmed(tx, id).await?;
    Ok(RunEnd { output: Some(output), confirmed: Some(confirmed), ..end })
}
