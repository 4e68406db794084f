//! Evaluates a job's checks once its conversation has ended. If the workspace cannot be read just
//! then, the job waits for it, since the work may well be done.

use super::driver::{Driver, Exit, Unjudged};
use crate::Error;
use contract::Check;
use rules::{
    attempt::Wait,
    outages::{Outage, WORKSPACE},
    supervision::{CheckResults, Effect, Input, Supervisor},
};
use std::time::Duration;
use tokio::time::Instant;

const CHECK_AGAIN_AFTER: Duration = Duration::from_secs(3);

impl Driver {
    pub async fn judge(
        &mut self,
        supervisor: &mut Supervisor,
        ended: Unjudged,
    ) -> Result<Vec<Effect>, Exit> {
        let run = &self.live.run;
        if run.done_when.iter().any(Check::is_outside) && self.lease.borrow().abort.is_none() {
            let results = self.shared.registry.checks().evaluate(run);
            let results = self.shared.tasks.until_shutdown(results).await;
            supervisor.set_check_results(match results.ok_or(Exit::ShuttingDown)? {
                Err(Error::Outside(why)) if self.is_stopping => CheckResults::Unknown(why),
                Err(Error::Outside(why)) => {
                    let outage = Outage::new(WORKSPACE, why);
                    self.unjudged = Some((ended, Instant::now() + CHECK_AGAIN_AFTER));
                    self.wait = Some(Wait::Outage(outage.clone()));
                    return Ok(supervisor.step(Input::Outage(&outage), self.clock.now()));
                }
                results => results?,
            });
        }
        let Unjudged { ending, usage, hit_by_mistake } = ended;
        Ok(supervisor.step(Input::Ended { ending, usage, hit_by_mistake }, self.clock.now()))
    }
}
