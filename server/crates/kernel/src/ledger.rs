//! Holds runs to their limits on spending, across all processes.
//!
//! Admission sets money aside for each attempt. A runtime that can hold back a call also asks here
//! before each one. A job of any other runtime is stopped once a limit over it is used up.

use crate::{Calendar, Result, limits};
use boxed_macro::boxed;
use contract::{Breach, JobId, Limits, RunId};
use rules::supervision::Billing;
use std::sync::Arc;
use store::{
    Conn, Db,
    ledger::{self, Refusal},
    runs::RunSpec,
};

pub struct Ledger {
    reserved: Db,
    calendar: Arc<Calendar>,
}

/// What a call is expected to cost.
#[derive(Clone, Copy)]
pub struct ExpectedCall {
    pub at_least_usd: f64,
    /// The job has made no call yet, so its agent's recent attempts are the better guide.
    pub is_first: bool,
}

#[boxed]
impl Ledger {
    pub(crate) fn new(reserved: &Db, calendar: &Arc<Calendar>) -> Arc<Self> {
        Arc::new(Self { reserved: reserved.clone(), calendar: calendar.clone() })
    }

    /// Sets aside the money for a job's next call, unless that is refused. The job's charge so far
    /// must have been stored. `in_force` are the run's limits.
    pub async fn reserve_call(
        &self,
        (run, in_force): (&RunSpec, Limits),
        job: &JobId,
        ExpectedCall { at_least_usd, is_first }: ExpectedCall,
    ) -> Result<Option<Refusal>> {
        let caps = limits::caps_below(&run.caps, &run.id, in_force);
        let (conn, terms) =
            (&mut *self.reserved.conn().await?, self.calendar.terms(Billing::Calls));
        Ok(ledger::reserve_call(conn, (job, &caps), (at_least_usd, is_first), &terms).await?)
    }

    /// Returns a limit over this run that is used up, its own included.
    pub(crate) async fn breach(&self, run: &RunSpec, in_force: Limits) -> Result<Option<Breach>> {
        let caps = limits::caps_below(&run.caps, &run.id, in_force);
        let (conn, terms) =
            (&mut *self.reserved.conn().await?, self.calendar.terms(Billing::Tokens));
        let found = ledger::breaches(conn, &[run.id.as_str()], Some(&caps), &terms, false).await?;
        Ok(found.into_iter().next().map(|(_, breach)| breach))
    }

    /// Returns those of `runs` that a used-up limit covers. `are_new` says that they would also add
    /// to the day's count of runs.
    pub async fn breaches(
        &self,
        conn: &mut Conn,
        runs: &[&str],
        are_new: bool,
    ) -> store::Result<Vec<(RunId, Breach)>> {
        ledger::breaches(conn, runs, None, &self.calendar.terms(Billing::Tokens), are_new).await
    }
}
