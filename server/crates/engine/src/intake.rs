//! Takes in the runs that are asked for one by one, and starts them without a trip through the
//! queue where nothing is in their way.

use crate::{
    Engine,
    batches::Batcher,
    conditions::Conditions,
    dispatcher::new_job,
    locked,
    supervisor::{Assignment, Clock},
};
use contract::Run;
use rules::prompts;
use std::sync::{Arc, Mutex};
use store::{
    intake::{self, Submitted},
    jobs::LiveJob,
    runs::Draft,
};

#[derive(Default)]
pub struct Intake {
    drafts: Batcher<Draft, Run>,
    /// As the dispatcher last read them. The statement that relies on them checks that they hold.
    conditions: Mutex<Option<Arc<Conditions>>>,
}

impl Intake {
    /// No run at all can start, or this process cannot tell.
    pub fn is_stopped(&self) -> bool {
        locked(&self.conditions).as_ref().is_none_or(|it| it.stop_starts())
    }

    pub fn forget(&self) {
        *locked(&self.conditions) = None;
    }

    pub fn adopt(&self, conditions: Arc<Conditions>) {
        *locked(&self.conditions) = Some(conditions);
    }
}

impl Engine {
    /// For a run with no schedule, parent, lane or todo. None if it was not stored.
    pub(crate) async fn submit(&self, draft: Draft) -> store::Result<Option<Run>> {
        let engine = self.clone();
        let write = move |drafts| engine.clone().take_in(drafts);
        self.intake.drafts.submit(&self.tasks, draft, write).await
    }

    async fn take_in(self, drafts: Vec<Draft>) -> store::Result<Vec<Option<Run>>> {
        let conditions = locked(&self.intake.conditions).clone();
        let leave = conditions.as_ref().and_then(|it| it.leave());
        let leave = leave.filter(|_| !self.shutdown.is_cancelled());
        let jobs = Vec::from_iter(
            drafts.iter().map(|draft| leave.as_ref().and_then(|_| self.first_job(draft))),
        );
        let mut conn = self.reserved.conn().await?;
        let leasing = self.leasing();
        let submitted = intake::submit(&mut conn, &drafts, &jobs, leave.as_ref()).await?;

        let mut runs = vec![None; drafts.len()];
        for Submitted { run, started, now } in submitted {
            if let (Some((claimed, job)), Some(conditions), Some(runtime)) =
                (started, &conditions, &self.runtime)
            {
                let assignment = Assignment::new(claimed, job, false, &conditions.preferences);
                self.supervise(runtime.clone(), assignment, Clock::reading(now), leasing);
            }
            if let Some(place) = drafts.iter().position(|draft| draft.id == run.id) {
                runs[place] = Some(self.linked(run));
            }
        }
        Ok(runs)
    }

    fn first_job(&self, draft: &Draft) -> Option<LiveJob> {
        let attempt = prompts::Attempt {
            prompt: &draft.prompt,
            hand_off: None,
            children: &[],
            checks: &draft.done_when,
            must_push: self.workspace_is_git(),
        };
        // The statement puts in its own time, and the runtime's name for the agent.
        let job = || {
            new_job(&draft.id, 1, &draft.agent, prompts::for_attempt(attempt), Default::default())
        };
        draft.lock.is_none().then(job)
    }
}
