//! Advisory locks, each held until its transaction ends.

use crate::{Conn, Result};
use sqlx::query;

/// These bytes spell "Forg", and keep Forge's locks apart from those of other programs.
pub(crate) const NAMESPACE: i32 = 0x466f_7267;

#[derive(Clone, Copy)]
pub enum Lock {
    Dispatch = 1,
    Housekeeping = 2,
    SignIn = 3,
    Reports = 4,
    /// Two changes to what todos or schedules wait for could each be sound, and make a cycle.
    Dependencies = 5,
    ModelQueue = 6,
    Teams = 7,
    /// A destination is not deleted while something is being given its name.
    Destinations = 8,
    Brief = 9,
    /// An import, a proposal or a repeated request decides whether a schedule is new.
    ScheduleNames = 10,
    /// Two retries of the same work could each find that no other is under way.
    Retries = 11,
}

pub async fn take(tx: &mut Conn, lock: Lock) -> Result<()> {
    query!("SELECT pg_advisory_xact_lock($1, $2)", NAMESPACE, lock as i32)
        .execute(tx)
        .await
        .map(drop)
}
