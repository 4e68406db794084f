//! Works out when a schedule that has paused itself tries again.

use contract::{Schedule, Time};
use rules::{fires, schedules::timetable};
use store::{Conn, schedules};

/// Sets the time of the trial that follows `made` of them, and returns it.
pub(super) async fn plan_next(
    tx: &mut Conn,
    schedule: &Schedule,
    made: u32,
    now: Time,
) -> store::Result<Option<Time>> {
    let at = timetable(schedule, now).and_then(|it| fires::next_trial(&it, made, now));
    schedules::set_trial(tx, &schedule.id, at, made).await?;
    Ok(at)
}
