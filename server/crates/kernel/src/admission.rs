//! Says why a queued run has not started.
//!
//! The rule itself is the database function `admission`, because it must be applied in the
//! statement that starts a run. The dispatcher, a run that skips the queue, a run with no agent and
//! this explanation all call that one function.

use crate::{Registry, Result};
use contract::{Run, RunId, RunStatus, text};
use store::{
    Conn,
    admission::{self, Blocker},
    locks::{self, Lock},
    runs::RuntimeId,
};

/// Whether a queued run that has no agent must wait. Such a run takes no slot, and the feature that
/// made it carries it out.
pub async fn is_blocked(conn: &mut Conn, id: &RunId) -> Result<bool> {
    Ok(admission::blockers(conn, &[id], &[]).await?.iter().any(|(.., blocker)| blocker.is_some()))
}

/// Whether such a run may become live in this transaction. The first look takes no lock, so a run
/// that has to wait never holds up the dispatcher.
pub async fn may_begin(tx: &mut Conn, id: &RunId) -> Result<bool> {
    if is_blocked(tx, id).await? {
        return Ok(false);
    }
    locks::take(tx, Lock::Dispatch).await?;
    Ok(!is_blocked(tx, id).await?)
}

/// Whether a run with a lock, which has waited for a person, may go on in this transaction. It gave
/// up its lock meanwhile, so it may have to wait for it.
pub async fn may_resume(tx: &mut Conn, id: &RunId) -> Result<bool> {
    locks::take(tx, Lock::Dispatch).await?;
    Ok(admission::take_lock_back(tx, id).await?)
}

/// Has the first few queued runs among these say what they wait for at this moment.
pub(crate) async fn explain(conn: &mut Conn, registry: &Registry, runs: &mut [Run]) -> Result<()> {
    const MOST_EXPLAINED: usize = 20;
    let queued = runs.iter().filter(|run| run.status == RunStatus::Queued);
    let ids = Vec::from_iter(queued.take(MOST_EXPLAINED).map(|run| &run.id));
    if ids.is_empty() {
        return Ok(());
    }
    for (id, runtime, blocker) in admission::blockers(conn, &ids, &registry.capacities()).await? {
        let message = blocker.and_then(|blocker| message_for(blocker, registry, &runtime));
        if let Some(run) = runs.iter_mut().find(|run| run.id == id) {
            run.message = message.or(run.message.take());
        }
    }
    Ok(())
}

fn message_for(blocker: Blocker, registry: &Registry, runtime: &RuntimeId) -> Option<String> {
    let runs = |count: u32| text::count(count, "run");
    Some(match blocker {
        Blocker::NoRuntime => match registry.runtime(runtime).map(|it| it.capacity()) {
            Some(Err(why)) => why.to_owned(),
            _ => format!("This Forge does not have the runtime {runtime}."),
        },
        Blocker::Paused => "Everything is paused. It starts when you resume.".to_owned(),
        Blocker::Outage { message } => message,
        Blocker::Preflight => "When its turn comes, Forge first looks at what is new.".to_owned(),
        Blocker::AgentSync => "It starts once its agent has been synced.".to_owned(),
        // Whatever made it wait stored the sentence that says so.
        Blocker::Held | Blocker::Review | Blocker::RetryDelay | Blocker::Children => return None,
        Blocker::Lane { ahead } => format!("Queued behind {} of the same work.", runs(ahead)),
        Blocker::Lock { lock } => {
            format!("It waits for the lock {lock}, which another run has first.")
        }
        Blocker::AgentLimit { most } => {
            format!("Its agent is at its limit of {} at once.", runs(most))
        }
        Blocker::ToolCall => {
            "It waits for a tool call of the last run, which may still be at work.".to_owned()
        }
        Blocker::Spending => {
            "It waits for the work in flight, which may use up a limit on cost.".to_owned()
        }
        Blocker::Stray | Blocker::NoSlot { ahead: 0 } => {
            "It waits until an agent that Forge could not stop is known to have stopped.".to_owned()
        }
        Blocker::NoSlot { ahead } => format!("Queued behind {}.", runs(ahead)),
    })
}
