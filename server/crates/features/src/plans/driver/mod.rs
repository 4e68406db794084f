//! Moves plans on, by giving a turn to each plan that has news or a command.

mod turn;

use super::{PlanChecker, PlanSettings};
use crate::{alerts::Alerts, caller::Caller, children::ChildRuns, hand_offs};
use boxed_macro::boxed;
use contract::RunId;
use kernel::{
    Error, Kernel, Loop, NextPass, Queue, Result, SAFETY_POLL, SLOW_POLL, Tasks, Wake,
    isolation::{Batch, fail_run, isolate},
};
use parking_lot::Mutex;
use rules::plans::{ParsedPlan, PlanProgress};
use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};
use store::{Conn, Db, notices::Notice, plans};
use tokio::time::Instant;

#[derive(Debug)]
pub enum PlanCommand {
    Pause,
    Resume,
    /// `replan` is the count of replans when the changes were shown, so that a later replan is not
    /// approved by mistake.
    Decide {
        approve: bool,
        replan: Option<u32>,
    },
    Amend {
        text: String,
        resumes: bool,
    },
}

impl PlanCommand {
    fn action(&self) -> &'static str {
        match self {
            Self::Pause => "plan.pause",
            Self::Resume => "plan.resume",
            Self::Decide { approve: true, .. } => "plan.approve",
            Self::Decide { approve: false, .. } => "plan.reject",
            Self::Amend { .. } => "plan.amend",
        }
    }
}

/// The plans that the next pass should look at.
#[derive(Default)]
struct Backlog {
    notified: HashSet<RunId>,
    /// The plans that admission has kept from beginning.
    queued: HashSet<RunId>,
    /// When all unfinished plans are next looked at, in case a notification was lost.
    sweep_at: Option<Instant>,
    /// Notifications were lost during this pass, so the next one must sweep.
    has_gap: bool,
}

impl Backlog {
    /// Returns whether there is now something to do.
    fn hear(&mut self, notice: &Notice) -> bool {
        match notice {
            Notice::Plan(id) => _ = self.notified.insert(id.clone()),
            Notice::Queue | Notice::Room | Notice::Settings => {
                self.notified.extend(self.queued.drain())
            }
            Notice::Gap => (self.sweep_at, self.has_gap) = (None, true),
            _ => return false,
        }
        *notice == Notice::Gap || !self.notified.is_empty()
    }
}

pub struct PlanDriver {
    db: Db,
    reserved: Db,
    tasks: Tasks,
    queue: Arc<Queue>,
    alerts: Arc<Alerts>,
    children: Arc<ChildRuns>,
    plan_checker: Arc<PlanChecker>,
    plan_settings: Arc<PlanSettings>,
    backlog: Mutex<Backlog>,
    /// Each plan as of a revision, which spares a turn the reading of the whole plan.
    remembered: Arc<Mutex<HashMap<RunId, (i64, PlanProgress)>>>,
}

#[boxed]
impl PlanDriver {
    pub fn new(
        kernel: &Kernel,
        alerts: &Arc<Alerts>,
        children: &Arc<ChildRuns>,
        plan_checker: &Arc<PlanChecker>,
        plan_settings: &Arc<PlanSettings>,
    ) -> Arc<Self> {
        Arc::new(Self {
            db: kernel.db.clone(),
            reserved: kernel.reserved.clone(),
            tasks: kernel.tasks.clone(),
            queue: kernel.queue.clone(),
            alerts: alerts.clone(),
            children: children.clone(),
            plan_checker: plan_checker.clone(),
            plan_settings: plan_settings.clone(),
            backlog: Mutex::default(),
            remembered: Arc::default(),
        })
    }

    /// A turn is never cut off, so that each step it starts gets a supervisor.
    pub fn start(self: &Arc<Self>, kernel: &Kernel) {
        let (driver, wake) = (self.clone(), Wake::default());
        let how = Loop::named("plans").vital().woken_by(wake.clone()).finishing_its_pass();
        kernel.bus.subscribe(move |notice| {
            if driver.backlog.lock().hear(notice) {
                wake.notify_one();
            }
        });
        kernel.tasks.repeat(how, self, Self::pass);
    }

    async fn pass(self: Arc<Self>) -> Result<NextPass> {
        // The sweep's time stays cleared after an error, so the next pass finds what this one
        // missed.
        let (mut due, sweep_at) = {
            let mut backlog = self.backlog.lock();
            (Vec::from_iter(backlog.notified.drain()), backlog.sweep_at.take())
        };
        let mut sweep_at = sweep_at.filter(|at| *at > Instant::now());
        if sweep_at.is_none() {
            let unfinished = plans::unfinished(&mut *self.db.conn().await?).await?;
            self.remembered.lock().retain(|id, _| unfinished.iter().any(|(it, _)| it == id));
            sweep_at =
                Some(Instant::now() + if unfinished.is_empty() { SLOW_POLL } else { SAFETY_POLL });
            let with_news = unfinished.into_iter().filter(|(_, has_news)| *has_news);
            due.splice(..0, with_news.map(|(id, _)| id));
        }
        if !due.is_empty() {
            sweep_at = sweep_at.min(Some(Instant::now() + SAFETY_POLL));
        }
        let (mut outcome, set_aside) = (Ok(()), |id, cause| fail_run(&self.db, id, cause));
        for id in &due {
            outcome =
                isolate(1, |batch| self.turn_by_itself(id, batch), set_aside).await.and(outcome);
        }
        outcome?;
        let mut backlog = self.backlog.lock();
        backlog.sweep_at = sweep_at.filter(|_| !std::mem::take(&mut backlog.has_gap));
        Ok(sweep_at.map(|at| at - Instant::now()))
    }

    /// Takes a turn that nobody asked for. A plan that has ended meanwhile needs none.
    async fn turn_by_itself(&self, id: &RunId, batch: Batch) -> Result<()> {
        batch.blame(id.as_str());
        match self.take_turn(id, None).await {
            Ok(_) | Err(Error::Conflict(_) | Error::NotFound(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// A plan that may not begin yet is looked at again whenever the queue may have moved.
    async fn may_begin(&self, tx: &mut Conn, id: &RunId) -> Result<bool> {
        self.backlog.lock().queued.insert(id.clone());
        let may_begin = kernel::may_begin(tx, id).await?;
        if may_begin {
            self.backlog.lock().queued.remove(id);
        }
        Ok(may_begin)
    }

    /// Carries out a command in a turn of the plan. Returns whether the plan had been paused.
    pub async fn command(
        self: &Arc<Self>,
        caller: &Caller,
        id: &RunId,
        command: PlanCommand,
    ) -> Result<bool> {
        caller.check_not_aborted()?;
        self.children.check_descends(caller, id).await?;
        if let (PlanCommand::Amend { text, .. }, Some(run)) = (&command, &caller.run) {
            let (plan, _) = ParsedPlan::of(text).check(None);
            hand_offs::check_plan(&mut *self.db.conn().await?, &run.agent, &plan).await?;
        }
        // The turn has a task of its own, so that a sender who hangs up does not cut it off.
        let (feature, id, is_agent) = (self.clone(), id.clone(), caller.run.is_some());
        let turn = self
            .tasks
            .spawn(async move { feature.take_turn(&id, Some((command, is_agent))).await });
        turn.await?
    }
}
