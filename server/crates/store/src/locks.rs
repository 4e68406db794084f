//! Advisory locks, each held until its transaction ends.

use crate::{Conn, Result};

/// "Forg", which keeps these apart from other programs' locks.
pub(crate) const NAMESPACE: i32 = 0x466f_7267;

#[derive(Clone, Copy)]
pub enum Lock {
    Dispatch = 1,
    Housekeeping = 2,
    SignIn = 3,
    Reports = 4,
    /// Two changes that are each sound could together make a circle.
    Dependencies = 5,
    Line = 6,
    Teams = 7,
}

pub async fn take(tx: &mut Conn, lock: Lock) -> Result<()> {
    let sql = "SELECT pg_advisory_xact_lock($1, $2)";
    sqlx::query(sql).bind(NAMESPACE).bind(lock as i32).execute(tx).await.map(drop)
}

/// False if another has it.
pub async fn try_take(tx: &mut Conn, lock: Lock) -> Result<bool> {
    let sql = "SELECT pg_try_advisory_xact_lock($1, $2)";
    sqlx::query_scalar(sql).bind(NAMESPACE).bind(lock as i32).fetch_one(tx).await
}
