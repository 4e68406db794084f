//! Lets an agent start child runs, and read or abort its own descendants and no other run.

use crate::{
    agents::spec_of,
    caller::Caller,
    hand_offs,
    runs::{RunLists, RunRequests},
    teams::TeamDirectory,
};
use async_trait::async_trait;
use boxed_macro::boxed;
use contract::{
    AuditId, Limits, NewRun, Origin, Page, Reason, Run, RunFilter, RunId, RunStatus, RuntimeKind,
    ServerFrame, Watch, text,
};
use futures::StreamExt;
use kernel::{
    Error, Kernel, NextAttempt, Prompt, Result, RunHooks, RunStreams, Runs, Tasks, enqueue,
    settings::preferences,
};
use rules::{
    plans::Plan,
    supervision::{Capabilities, RunEnd},
    teams::{TeamPosition, dispatch},
};
use std::{pin::pin, sync::Arc, time::Duration};
use store::{
    Conn, Db,
    aborts::{self, AbortTarget},
    children::{self, CallingRun},
    memberships::{self, ThreadMembership},
    run_lists::PageStart,
    runs::RunSpec,
};

const NO_RUN: &str = "Forge cannot tell which run is calling, so it cannot do this. It works only \
    in a run that Forge started, with the header X-Conversation-Id set in librechat.yaml.";

const LEFT_UNDONE: &str = "Say in your reply what is left undone.";

pub struct ChildRuns {
    db: Db,
    tasks: Tasks,
    runs: Arc<Runs>,
    streams: Arc<RunStreams>,
    run_requests: Arc<RunRequests>,
    run_lists: Arc<RunLists>,
}

#[boxed]
impl ChildRuns {
    pub fn new(
        kernel: &Kernel,
        run_requests: &Arc<RunRequests>,
        run_lists: &Arc<RunLists>,
    ) -> Arc<Self> {
        Arc::new(Self {
            db: kernel.db.clone(),
            tasks: kernel.tasks.clone(),
            runs: kernel.runs.clone(),
            streams: kernel.streams.clone(),
            run_requests: run_requests.clone(),
            run_lists: run_lists.clone(),
        })
    }

    /// Asking again for the same work gives the same child, unless that one failed or was aborted.
    pub async fn start(&self, caller: &Caller, work: NewRun) -> Result<Run> {
        let Some(parent) = &caller.run else {
            return if caller.has_operator_rights {
                self.run_requests.create(work, None).await
            } else {
                Err(no_run())
            };
        };
        let (work, membership) = self.within_team(parent, work).await?;
        let work = RunSpec::unnamed(Origin::Delegation, self.run_requests.validate(work).await?);
        self.add_once(&parent.id, work, membership).await
    }

    /// Work that a lead outside Forge gives to one of its specialists is the team's. It gets the
    /// team's time limit, and a place in the lead's thread.
    async fn within_team(
        &self,
        parent: &CallingRun,
        mut work: NewRun,
    ) -> Result<(NewRun, Option<ThreadMembership>)> {
        let conn = &mut *self.db.conn().await?;
        let directory = TeamDirectory::read(conn).await?;
        if let (TeamPosition::Lead(team), Some(membership)) =
            directory.place_of_run(conn, &parent.id, &parent.agent).await?
            && spec_of(conn, &parent.agent).await?.runtime() != RuntimeKind::Model
            && let Some(member) =
                directory
                    .member_of(&team, &work.agent)
                    .or(dispatch::specialist(&team, &work.agent).ok())
        {
            work.agent.clone_from(&member.spec.name);
            work.limits.timeout_seconds = team.timeout_of_type(member);
            return Ok((
                work,
                Some(ThreadMembership { team: Some(team.name.clone()), ..membership }),
            ));
        }
        Ok((work, None))
    }

    pub async fn delegate(&self, parent: &RunId, work: RunSpec) -> Result<Run> {
        self.add_once(parent, work, None).await
    }

    async fn add_once(
        &self,
        parent: &RunId,
        work: RunSpec,
        membership: Option<ThreadMembership>,
    ) -> Result<Run> {
        let mut tx = self.db.begin().await?;
        children::lock_parent(&mut tx, parent).await?;
        let is_same = |run: &Run| {
            run.first_agent() == work.agent
                && run.prompt == work.prompt
                && !matches!(run.status, RunStatus::Failed | RunStatus::Aborted)
        };
        let child = match delegated_by(&mut tx, parent).await?.into_iter().find(is_same) {
            Some(same) => same.id,
            None => {
                let child = add_child(&mut tx, parent, work).await?;
                if let Some(membership) = membership {
                    let call = AuditId::from_cuid(&store::cuid());
                    memberships::add(&mut tx, &child, &membership, Some(&call)).await?;
                }
                child
            }
        };
        tx.commit().await?;
        self.runs.get(&child).await
    }

    /// Returns the run as soon as it has ended, or after `wait`.
    pub async fn read(&self, caller: &Caller, id: &RunId, wait: Duration) -> Result<Run> {
        self.check_descends(caller, id).await?;
        let frames = self.streams.watch(Watch { run: id.clone(), after: i32::MAX.cast_unsigned() });
        let mut ends = pin!(frames.filter(|frame| {
            std::future::ready(matches!(frame, ServerFrame::Run { run } if run.status.has_ended()))
        }));
        self.tasks.until_shutdown(tokio::time::timeout(wait, ends.next())).await;
        self.runs.get(id).await
    }

    pub async fn list(
        &self,
        caller: &Caller,
        cursor: Option<&str>,
        limit: u32,
    ) -> Result<Page<Run>> {
        if caller.run.is_none() && !caller.has_operator_rights {
            return Err(no_run());
        }
        let filter = RunFilter { parent_id: caller.run_id().cloned(), ..RunFilter::default() };
        self.run_lists.list(&filter, cursor, limit).await
    }

    pub async fn abort(&self, caller: &Caller, id: &RunId) -> Result<Run> {
        self.check_descends(caller, id).await?;
        let reason = if caller.run.is_some() { Reason::Parent } else { Reason::Operator };
        let mut tx = self.db.begin().await?;
        aborts::abort(&mut tx, AbortTarget::Run(id), &RunEnd::aborted(reason)).await?;
        tx.commit().await?;
        self.runs.get(id).await
    }

    pub async fn check_descends(&self, caller: &Caller, id: &RunId) -> Result<()> {
        match caller.run_id() {
            Some(own) if children::descends_from(&mut *self.db.conn().await?, id, own).await? => {
                Ok(())
            }
            Some(_) => Err(Error::NotFound("run among those that you started")),
            None if caller.has_operator_rights => Ok(()),
            None => Err(no_run()),
        }
    }
}

/// Enqueues a child, if its parent may start one. Its parent's limit on cost covers it.
pub async fn add_child(tx: &mut Conn, parent: &RunId, work: RunSpec) -> Result<RunId> {
    if !children::lock_parent(tx, parent).await? {
        return Err(Error::conflict(
            "Your run has ended or been aborted, so it can start nothing.",
        ));
    }
    let parent = store::queue::read(tx, parent).await?;
    let (earlier, preferences) = (delegated_by(tx, &parent.id).await?, preferences(tx).await?);
    let is_same = |run: &&Run| run.first_agent() == work.agent && run.prompt == work.prompt;
    let same = Vec::from_iter(earlier.iter().filter(is_same).map(|run| run.id.as_str()));
    let was_stopped = !same.is_empty() && children::has_operators_abort(tx, &same).await?;

    let limits = kernel::limits::in_force(&parent, &Capabilities::default(), &preferences);
    let caps = kernel::limits::caps_below(&parent.caps, &parent.id, limits);
    let in_tree =
        children::count_in_tree(tx, caps.first().map_or(&parent.id, |top| &top.account)).await?;
    let plan = (!work.has_agent()).then(|| Plan::stored(&work.prompt));
    let steps = plan.as_ref().map_or(0, |plan| plan.steps.len() as u32);
    let refusal = if is_specialist(tx, &parent.id, &parent.agent).await? {
        Some("Only supervisors and leads may delegate. Do this work yourself.".to_owned())
    } else if was_stopped {
        Some("The operator aborted this work, and only the operator may start it again.".to_owned())
    } else if in_tree + steps >= preferences.max_runs_per_tree {
        let most = text::count(preferences.max_runs_per_tree, "run");
        Some(format!(
            "Agents may start at most {most} under one run, as maxRunsPerTree says. {LEFT_UNDONE}"
        ))
    } else if parent.depth >= preferences.max_child_depth {
        Some(format!(
            "Runs may start runs only {} deep. {LEFT_UNDONE}",
            preferences.max_child_depth
        ))
    } else {
        let most = text::count(preferences.max_children, "run");
        (earlier.len() >= preferences.max_children as usize)
            .then(|| format!("A run may start at most {most}. {LEFT_UNDONE}"))
    };
    refusal.map_or(Ok(()), |refusal| Err(Error::Conflict(refusal)))?;
    match &plan {
        None => hand_offs::check(tx, &parent.agent, &work.agent).await?,
        Some(plan) => hand_offs::check_plan(tx, &parent.agent, plan).await?,
    }
    let inherited = Limits { max_cost_usd: limits.max_cost_usd, ..work.limits };
    let spec = RunSpec {
        parent_id: Some(parent.id.clone()),
        depth: parent.depth + 1,
        caps,
        project_id: parent.project_id.clone(),
        limits: kernel::limits::assigned(inherited, spec_of(tx, &work.agent).await?.limits),
        ..work
    };
    enqueue(tx, std::slice::from_ref(&spec)).await?;
    Ok(spec.id)
}

/// Records that a run's try at handing work on was refused, which counts against the run. A
/// specialist is exempt, since its part is to do the work itself.
pub async fn note_refusal(tx: &mut Conn, run: &RunId, agent: &str) -> Result<()> {
    if !is_specialist(tx, run, agent).await? {
        children::lock_parent(tx, run).await?;
    }
    Ok(())
}

async fn is_specialist(conn: &mut Conn, run: &RunId, agent: &str) -> Result<bool> {
    let (position, _) = TeamDirectory::read(conn).await?.place_of_run(conn, run, agent).await?;
    Ok(matches!(position, TeamPosition::Specialist(_)))
}

pub fn no_run() -> Error {
    Error::conflict(NO_RUN)
}

/// Lists the runs that a parent has delegated, oldest first.
pub async fn delegated_by(conn: &mut Conn, parent: &RunId) -> store::Result<Vec<Run>> {
    let filter = RunFilter { parent_id: Some(parent.clone()), ..RunFilter::default() };
    let children =
        store::run_lists::list(conn, &filter, (PageStart::Newest, None), u32::MAX, |run| run)
            .await?;
    Ok(children.into_iter().rev().filter(|run| run.origin == Origin::Delegation).collect())
}

/// Tells a later attempt which children the earlier ones started, and how they ended.
#[async_trait]
impl RunHooks for ChildRuns {
    fn prepares(&self, next: &NextAttempt) -> bool {
        !next.is_first
    }

    async fn prepare(
        &self,
        tx: &mut Conn,
        next: &NextAttempt,
        prompt: &mut Prompt,
    ) -> Result<Option<RunEnd>> {
        prompt.children = delegated_by(tx, &next.run.id).await?;
        Ok(None)
    }
}
