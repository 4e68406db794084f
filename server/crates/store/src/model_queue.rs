//! The queue of calls for each model server.

use crate::{
    Conn, Result,
    locks::{Lock, NAMESPACE},
};
use contract::Time;
use rules::models::queue::ModelCall;
use serde::Deserialize;
use sqlx::{query_scalar, types::Json};
use std::collections::HashMap;

#[derive(Default, Deserialize)]
pub struct QueueState {
    /// They are sorted by server, and then in the order of their arrival.
    pub calls: Vec<ModelCall>,
    pub now: Time,
    version: String,
}

/// Makes the queue hold `wanted`, unless it has changed since it was `seen`. It also ends the calls
/// of runs whose leases are lost. Returns the queue as it is then.
pub async fn exchange(
    conn: &mut Conn,
    writer: &str,
    seen: &QueueState,
    wanted: &[ModelCall],
) -> Result<QueueState> {
    let mut gone = HashMap::<_, _>::from_iter(seen.calls.iter().map(|it| (it.id.as_str(), it)));
    let changed = Vec::from_iter(wanted.iter().filter(|it| gone.remove(&*it.id) != Some(it)));
    let query = query_scalar!(
        r#"SELECT "exchangeCalls"($1, $2, $3, $4, $5, $6) AS "state!: Json<_>""#,
        writer,
        seen.version,
        Json(changed) as _,
        Vec::from_iter(gone.into_keys()) as _,
        NAMESPACE,
        Lock::ModelQueue as i32,
    );
    Ok(query.fetch_one(conn).await?.0)
}
