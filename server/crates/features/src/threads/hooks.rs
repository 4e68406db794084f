//! What makes a run a turn in a thread, or part of the work that was delegated in one.

use async_trait::async_trait;
use contract::Origin;
use kernel::{AfterCommit, EndedAttempt, NextAttempt, Prompt, Result, RunHooks};
use rules::{
    supervision::RunEnd,
    threads::{TURNS_RECALLED, with_earlier_turns},
};
use store::{Conn, memberships, runs::RunSpec, turns};

pub struct ThreadTurns;

#[async_trait]
impl RunHooks for ThreadTurns {
    fn prepares(&self, next: &NextAttempt) -> bool {
        next.run.origin == Origin::Message || !next.is_first
    }

    async fn prepare(
        &self,
        tx: &mut Conn,
        next: &NextAttempt,
        prompt: &mut Prompt,
    ) -> Result<Option<RunEnd>> {
        let id = &next.run.id;
        let Some(membership) = memberships::of_run(tx, id).await? else { return Ok(None) };
        // The prompt is written as the turn starts, so that it has the answers to earlier messages.
        if next.run.origin == Origin::Message {
            turns::move_to_thread_lane(tx, &membership.thread_id).await?;
            let earlier =
                turns::list(tx, &membership.thread_id, Some(id), TURNS_RECALLED, true).await?;
            prompt.request = with_earlier_turns(&prompt.request, &earlier);
        }
        // The model's own history tells it of the children that it started with a team's tools.
        if !prompt.children.is_empty() && next.capabilities.runs_in_process {
            for were_reported in [false, true] {
                let delegated = memberships::delegated(tx, id, were_reported).await?;
                prompt.children.retain(|child| delegated.iter().all(|it| it.run_id != child.id));
            }
        }
        Ok(None)
    }

    fn takes_part_in_end(&self, run: &RunSpec) -> bool {
        run.origin == Origin::Message
    }

    async fn on_end(&self, tx: &mut Conn, ends: &[EndedAttempt]) -> Result<Vec<AfterCommit>> {
        for (live, _) in ends {
            store::threads::touch(tx, &live.run.id).await?;
        }
        Ok(Vec::new())
    }
}
