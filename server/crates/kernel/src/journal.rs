//! The writes that every supervisor makes: new events, and the end of a job. They share commits.

use crate::{
    AfterCommit, Bus, LiveAttempt, Registry, Result, Tasks, group_commit::GroupCommit, parents,
    watchers::Watchers,
};
use contract::{Mode, RunStatus, Time};
use rules::{
    steering::Steer,
    supervision::{Conclusion, Next},
};
use std::sync::Arc;
use store::{
    Conn, Db, Tx,
    endings::{self, Release},
    events::{self, EventBatch},
    jobs,
    leases::{self, HeldLease},
};

pub struct Journal {
    reserved: Db,
    process_id: String,
    registry: Arc<Registry>,
    watchers: Arc<Watchers>,
    appends: GroupCommit<Arc<EventBatch>, Time>,
    plain_closings: GroupCommit<Arc<Closing>, ()>,
    closings: GroupCommit<Arc<Closing>, Conclusion>,
}

/// The end of a job, before it is stored.
pub struct Closing {
    pub live: Arc<LiveAttempt>,
    pub conclusion: Conclusion,
    /// What the job has reported and is not stored yet.
    pub last: EventBatch,
}

impl Closing {
    /// Takes into account what can only be known with the run locked: a message, its children, and
    /// an abort.
    async fn decide(&self, tx: &mut Conn, held: &HeldLease) -> Result<Conclusion> {
        let mut conclusion = self.conclusion.clone();
        if held.steers.iter().any(Steer::is_unread) {
            let LiveAttempt { run, job, capabilities, .. } = &*self.live;
            let can_continue = capabilities.can_continue && run.mode == Mode::Stream;
            conclusion = conclusion.with_unread_steer(can_continue, job.started_at);
        }
        if held.delegates {
            conclusion.run = parents::settle(tx, &self.live.run, conclusion.run).await?;
        }
        Ok(conclusion.honouring_abort(held.abort_reason))
    }
}

impl Journal {
    pub fn new(
        reserved: &Db,
        tasks: &Tasks,
        bus: &Bus,
        registry: &Arc<Registry>,
        watchers: &Arc<Watchers>,
    ) -> Arc<Self> {
        Arc::new(Self {
            reserved: reserved.clone(),
            process_id: bus.process_id.clone(),
            registry: registry.clone(),
            watchers: watchers.clone(),
            appends: GroupCommit::new(tasks),
            plain_closings: GroupCommit::new(tasks),
            closings: GroupCommit::new(tasks),
        })
    }

    /// Returns false if nothing was stored, because the lease is lost or the run's row is in use.
    pub async fn append(self: &Arc<Self>, batch: Arc<EventBatch>) -> Result<bool> {
        let journal = self.clone();
        let write = move |batches| journal.clone().append_all(batches);
        Ok(self.appends.submit(batch, write).await?.is_some())
    }

    async fn append_all(
        self: Arc<Self>,
        batches: Vec<Arc<EventBatch>>,
    ) -> Result<Vec<Option<Time>>> {
        let batches = Vec::from_iter(batches.iter().map(Arc::as_ref));
        let conn = &mut *self.reserved.conn().await?;
        let stored = events::append(conn, &batches, &self.process_id).await?;
        for (batch, at) in batches.iter().zip(&stored) {
            at.iter().for_each(|at| self.watchers.publish(batch, *at));
        }
        Ok(stored)
    }

    /// Appends in a transaction that has the run locked, and commits it.
    pub async fn append_and_commit(&self, mut tx: Tx, batch: &EventBatch) -> Result<()> {
        let stored = events::append(&mut tx, &[batch], &self.process_id).await?;
        tx.commit().await?;
        self.watchers.publish(batch, stored[0].ok_or(crate::Error::LeaseLost)?);
        Ok(())
    }

    /// Returns the conclusion as it was stored, or None for the same reasons as [`Self::append`].
    pub async fn close(self: &Arc<Self>, closing: Arc<Closing>) -> Result<Option<Conclusion>> {
        if closing.conclusion.job.is_some() && matches!(closing.conclusion.run, Next::End(_)) {
            let journal = self.clone();
            let write = move |closings| journal.clone().close_undisturbed(closings);
            if self.plain_closings.submit(closing.clone(), write).await?.is_some() {
                return Ok(Some(closing.conclusion.clone()));
            }
        }
        let journal = self.clone();
        self.closings.submit(closing, move |closings| journal.clone().close_all(closings)).await
    }

    /// Most runs end as their supervisors have concluded, so this does not read them first.
    async fn close_undisturbed(
        self: Arc<Self>,
        closings: Vec<Arc<Closing>>,
    ) -> Result<Vec<Option<()>>> {
        let mut ends = Vec::from_iter(closings.iter().map(|it| (&**it, &it.conclusion)));
        let releases = self.releases(&ends);
        let has_hooks = |Closing { live, .. }: &Closing| {
            let mut hooks = self.registry.hooks().iter();
            live.attempt.needs_closing() || hooks.any(|it| it.takes_part_in_end(&live.run))
        };
        let is_among =
            |ids: &[String], it: &Closing| ids.iter().any(|id| id == it.live.run.id.as_str());
        let ended = if closings.iter().any(|it| has_hooks(it)) {
            let mut tx = self.reserved.begin().await?;
            let ended = endings::finish_undisturbed(&mut tx, &releases).await?;
            ends.retain(|(closing, _)| is_among(&ended, closing));
            self.call_hooks_and_commit(tx, &ends).await?;
            ended
        } else {
            endings::finish_undisturbed(&mut *self.reserved.conn().await?, &releases).await?
        };
        count_reported(releases.iter().filter(|it| ended.iter().any(|id| id == it.run.as_str())));
        Ok(closings.iter().map(|it| is_among(&ended, it).then_some(())).collect())
    }

    async fn close_all(
        self: Arc<Self>,
        closings: Vec<Arc<Closing>>,
    ) -> Result<Vec<Option<Conclusion>>> {
        let mut tx = self.reserved.begin().await?;
        let wanted = Vec::from_iter(closings.iter().map(|closing| closing.live.run.lease()));
        let held = leases::lock_available(&mut tx, &wanted).await?;
        let mut decided = Vec::new();
        for (closing, lease) in closings.iter().zip(wanted) {
            decided.push(match held.iter().find(|held| held.lease == lease) {
                Some(held) => Some(closing.decide(&mut tx, held).await?),
                None => None,
            });
        }
        let pairs = closings.iter().zip(&decided);
        let locked = pairs.filter_map(|(closing, it)| Some((&**closing, it.as_ref()?)));
        self.end_and_commit(tx, &Vec::from_iter(locked)).await?;
        Ok(decided)
    }

    /// Closes one job in a transaction that has its run locked.
    pub async fn close_and_commit(
        &self,
        mut tx: Tx,
        closing: &Closing,
        held: &HeldLease,
    ) -> Result<Conclusion> {
        let decided = closing.decide(&mut tx, held).await?;
        self.end_and_commit(tx, &[(closing, &decided)]).await?;
        Ok(decided)
    }

    async fn end_and_commit(&self, mut tx: Tx, ends: &[End<'_>]) -> Result<()> {
        for (closing, _) in ends.iter().filter(|(_, conclusion)| conclusion.job.is_none()) {
            jobs::withdraw(&mut tx, &closing.live.job.id).await?;
        }
        let releases = self.releases(ends);
        endings::finish_locked(&mut tx, &releases).await?;
        self.call_hooks_and_commit(tx, ends).await?;
        count_reported(releases.iter());
        Ok(())
    }

    fn releases<'a>(&self, ends: &[End<'a>]) -> Vec<Release<'a>> {
        let release = |&(Closing { live, last, .. }, conclusion): &End<'a>| {
            let (next, spent) = (&conclusion.run, conclusion.spent);
            let reported = matches!(next, Next::End(end) if end.status == RunStatus::Completed)
                && !self.registry.hooks().iter().any(|hooks| hooks.follows_up(&live.run));
            let job = conclusion.job.as_ref().map(|end| (end, last));
            Release { run: &live.run.id, next, spent, reported, job }
        };
        ends.iter().map(release).collect()
    }

    async fn call_hooks_and_commit(&self, mut tx: Tx, ends: &[End<'_>]) -> Result<()> {
        let ends = Vec::from_iter(ends.iter().map(|(closing, end)| (&*closing.live, *end)));
        for (live, _) in &ends {
            if live.attempt.needs_closing() {
                live.attempt.close(&mut tx).await?;
            }
        }
        let mut afterwards = Vec::<AfterCommit>::new();
        for hooks in self.registry.hooks() {
            let mut own = ends.clone();
            own.retain(|(live, _)| hooks.takes_part_in_end(&live.run));
            if !own.is_empty() {
                afterwards.extend(hooks.on_end(&mut tx, &own).await?);
            }
        }
        tx.commit().await?;
        afterwards.into_iter().for_each(|work| work());
        Ok(())
    }
}

/// A closing, and the conclusion that is stored for it.
type End<'a> = (&'a Closing, &'a Conclusion);

/// The reporter counts the other results.
fn count_reported<'a>(stored: impl Iterator<Item = &'a Release<'a>>) {
    let reported = stored.filter(|release| release.reported).count();
    metrics::counter!("forge_results_total", "result" => "completed").increment(reported as u64);
}
