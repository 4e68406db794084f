//! Lets a run read and rewrite the notes of its own schedule, and of no other.

use super::Schedules;
use crate::{caller::Caller, children::no_run};
use boxed_macro::boxed;
use contract::Schedule;
use kernel::{Error, Result};
use store::{Conn, schedules};

#[boxed]
impl Schedules {
    pub async fn own_notes(&self, caller: &Caller) -> Result<String> {
        let schedule = own_schedule(&mut *self.db.conn().await?, caller).await?;
        Ok(schedule.spec.notes.unwrap_or_default())
    }

    pub async fn set_own_notes(&self, caller: &Caller, written: &str) -> Result<()> {
        caller.check_not_aborted()?;
        let (notes, conn) = (rules::schedules::notes(written)?, &mut *self.db.conn().await?);
        let schedule = own_schedule(conn, caller).await?;
        Ok(schedules::set_notes(conn, &schedule.id, &notes).await?)
    }
}

async fn own_schedule(conn: &mut Conn, caller: &Caller) -> Result<Schedule> {
    let found = schedules::of_run(conn, caller.run_id().ok_or_else(no_run)?).await?;
    found.ok_or_else(|| Error::conflict("No schedule started your run, so it has no notes."))
}
