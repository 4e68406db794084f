//! Reads a run as the API shows it.

use crate::{Error, Registry, Result, admission};
use boxed_macro::boxed;
use contract::{Run, RunId};
use rules::supervision::without_markers;
use std::sync::Arc;
use store::{Db, admission::Blocker};

pub struct Runs {
    db: Db,
    registry: Arc<Registry>,
}

#[boxed]
impl Runs {
    pub(crate) fn new(db: Db, registry: Arc<Registry>) -> Self {
        Self { db, registry }
    }

    /// A queued run's message says what it waits for at this moment.
    pub async fn get(&self, id: &RunId) -> Result<Run> {
        let conn = &mut *self.db.conn().await?;
        let mut run = store::runs::get(conn, id).await?.ok_or(Error::NotFound("run"))?;
        admission::explain(conn, &self.registry, std::slice::from_mut(&mut run)).await?;
        Ok(self.with_links(run))
    }

    /// Has the first few queued runs of a list say what they wait for at this moment.
    pub async fn explain_queued(&self, runs: &mut [Run]) -> Result<()> {
        admission::explain(&mut *self.db.conn().await?, &self.registry, runs).await
    }

    /// Finds one of these queued runs that has nothing ahead of it. If that is because its runtime
    /// cannot be used, it comes with the reason.
    pub async fn stuck_among(&self, queued: &[RunId]) -> Result<Option<(RunId, Option<String>)>> {
        let (conn, capacities) = (&mut *self.db.conn().await?, self.registry.capacities());
        let waiting = Vec::from_iter(queued);
        for (run, runtime, blocker) in
            store::admission::blockers(conn, &waiting, &capacities).await?
        {
            match blocker {
                None => return Ok(Some((run, None))),
                Some(Blocker::NoRuntime) => {
                    let lack = self.registry.runtime(&runtime).and_then(|it| it.capacity().err());
                    return Ok(Some((run, lack.map(str::to_owned))));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// Adds what is not stored: where its result ends, whether its runtime can steer, and each
    /// conversation's address.
    pub fn with_links(&self, mut run: Run) -> Run {
        let output = run.output.as_deref().unwrap_or_default();
        run.marker_bytes = output.len() - without_markers(&run.done_when, output).len();
        let Some(runtime) = self.registry.runtime(&run.runtime.into()) else { return run };
        run.can_steer = !run.agent.is_empty() && runtime.can_steer(run.mode);
        // A job that ended before its agent began has left no conversation.
        let begun =
            run.jobs.iter_mut().filter(|it| it.completed_at.is_none() || it.usage.is_some());
        for job in begun {
            job.conversation_url = runtime.conversation_url(run.mode, &job.conversation_id);
        }
        run
    }
}
