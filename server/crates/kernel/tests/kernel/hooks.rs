//! A feature takes part in a run's life through `RunHooks`.

use crate::{echo::Echo, support::*};
use async_trait::async_trait;
use contract::{Reason, RunStatus};
use kernel::{Error, NextAttempt, Prompt, Result, RunHooks};
use rules::supervision::RunEnd;
use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};
use store::{Conn, runs::RunSpec};
use test_database::TestDatabase;

async fn start_with(hooks: Vec<Arc<dyn RunHooks>>) -> (TestDatabase, Echo, Process) {
    let (database, echo) = (TestDatabase::start().await, Echo::with_slots(100));
    let process = Process::with_hooks(&database, &echo, hooks).await;
    process.start();
    (database, echo, process)
}

/// Adds its word to the prompts that begin with "Say", and ends a run that is to say nothing.
struct Editor(&'static str);

#[async_trait]
impl RunHooks for Editor {
    fn prepares(&self, next: &NextAttempt) -> bool {
        next.run.prompt.starts_with("Say")
    }

    async fn prepare(
        &self,
        _tx: &mut Conn,
        next: &NextAttempt,
        prompt: &mut Prompt,
    ) -> Result<Option<RunEnd>> {
        prompt.request.push_str(self.0);
        let end = RunEnd::unfinished(RunStatus::Failed, Reason::Blocked, "No need.".to_owned());
        Ok((next.run.prompt == "Say nothing").then_some(end))
    }
}

#[tokio::test]
async fn hooks_edit_the_prompts_of_their_own_runs_in_order() {
    let (_database, _echo, process) =
        start_with(vec![Arc::new(Editor(" one")), Arc::new(Editor(" two"))]).await;
    for (prompt, sent) in [("Say", "Say one two"), ("Hello.", "Hello.")] {
        let run = process.ends(&process.submit(spec(prompt)).await.id, RunStatus::Completed).await;
        assert_eq!((run.prompt.as_str(), run.output.as_deref()), (prompt, Some(sent)));
    }
}

#[tokio::test]
async fn a_hook_ends_a_run_before_it_has_a_job() {
    let (_database, echo, process) = start_with(vec![Arc::new(Editor(""))]).await;
    let run = process.ends(&process.submit(spec("Say nothing")).await.id, RunStatus::Failed).await;
    assert_eq!((run.reason, run.message.as_deref()), (Some(Reason::Blocked), Some("No need.")));
    assert_eq!((run.jobs.len(), echo.started().len()), (0, 0));
}

/// Queues a second run as the first one ends.
struct Sequel {
    /// The next call fails after it has written.
    fails_once: AtomicBool,
}

#[async_trait]
impl RunHooks for Sequel {
    fn takes_part_in_end(&self, _run: &RunSpec) -> bool {
        true
    }

    async fn on_end(
        &self,
        tx: &mut Conn,
        ends: &[kernel::EndedAttempt],
    ) -> Result<Vec<kernel::AfterCommit>> {
        for (live, _) in ends {
            if live.run.follows_id.is_none() {
                let follows_id = Some(live.run.id.clone());
                kernel::enqueue(tx, &[RunSpec { follows_id, ..spec("Second.") }]).await?;
            }
        }
        match self.fails_once.swap(false, SeqCst) {
            true => Err(Error::Outside("The hook failed.".to_owned())),
            false => Ok(Vec::new()),
        }
    }
}

#[tokio::test]
async fn what_a_hook_writes_is_committed_with_the_end_or_not_at_all() {
    for fails_once in [false, true] {
        let hook = Arc::new(Sequel { fails_once: fails_once.into() });
        let (database, echo, process) = start_with(vec![hook.clone()]).await;
        let first = process.submit(spec("First.")).await.id;
        let ended = process.ends(&first, RunStatus::Completed).await;
        let sequels = database.sql(r#"SELECT "id" FROM "Run" WHERE "followsId" IS NOT NULL"#).await;
        let [second] = &sequels[..] else { panic!("{sequels:?}") };
        let second = process.ends(&second.parse().unwrap(), RunStatus::Completed).await;
        // Both times are `now()`, which is the same throughout a transaction.
        assert_eq!(ended.completed_at, Some(second.created_at));
        assert_eq!((hook.fails_once.load(SeqCst), echo.started()), (false, vec![first, second.id]));
    }
}
