//! Every SQL statement. A function takes a connection, so that its caller owns the transaction.
//!
//! sqlx's macros check each statement against the schema as this crate compiles. They read what
//! Postgres said of it from `.sqlx`, so run `prepare.sh` after changing a statement or a migration.
//!
//! Columns are named as the API's fields are, so most rows are read as one JSON value.
//!
//! A list with optional filters is marked `persistent(false)`. Postgres then plans it with its
//! values each time, and drops the filters that are not given before it chooses an index.

pub mod a2a_tasks;
pub mod aborts;
pub mod admission;
pub mod agents;
pub mod artifacts;
pub mod audit;
pub mod backup;
pub mod calls;
pub mod causes;
pub mod changes;
pub mod children;
mod conn;
pub mod credentials;
mod cursor;
mod db;
pub mod deliveries;
pub mod destinations;
pub mod endings;
mod errors;
pub mod events;
pub mod fallbacks;
pub mod files;
pub mod history;
pub mod inbox;
pub mod jobs;
pub mod leases;
pub mod ledger;
pub mod locks;
pub mod memberships;
pub mod migrations;
pub mod mirror;
pub mod model_context;
pub mod model_queue;
pub mod model_servers;
pub mod notes;
pub mod notices;
pub mod pending_fires;
pub mod plans;
pub mod pooler;
pub mod preflights;
pub mod projects;
pub mod queue;
pub mod retention;
pub mod reviews;
mod rows;
pub mod run_lists;
pub mod runs;
pub mod runtime_state;
pub mod schedules;
mod sessions;
pub mod settings;
pub mod sign_ins;
pub mod skills;
pub mod skipped_fires;
pub mod spending;
pub mod steers;
pub mod steps;
pub mod summaries;
pub mod tallies;
pub mod team_messages;
pub mod threads;
pub mod ticks;
pub mod timeline;
pub mod todo_history;
pub mod todos;
pub mod tokens;
mod transaction;
pub mod trash;
pub mod triggers;
mod trigrams;
pub mod turns;
pub mod watchdog;
pub mod work_items;
pub mod workspace;

use contract::Time;
use sqlx::{query_scalar, types::Json};

pub use conn::Conn;
pub use cursor::Cursor;
pub use db::{Db, Pooled};
pub use errors::{Error, Result, is_caused_by_data, is_refusal};
pub use rows::Rows;
pub use sessions::SessionStore;
pub use transaction::{Tx, keep_unless_refused, savepoint};

/// Reads the database's clock, which every process shares.
pub async fn now(conn: &mut Conn) -> Result<Time> {
    query_scalar!(r#"SELECT clock_timestamp() AS "now!""#).fetch_one(conn).await
}

/// Returns Postgres's major version.
pub async fn server_version(conn: &mut Conn) -> Result<i32> {
    query_scalar!(r#"SELECT current_setting('server_version_num')::int / 10000 AS "major!""#)
        .fetch_one(conn)
        .await
}

pub fn cuid() -> String {
    cuid2::create_id()
}

fn new_id(prefix: &str) -> String {
    format!("{prefix}_{}", cuid())
}

fn new_ids(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|_| new_id(prefix)).collect()
}

/// An interval holds whole microseconds, and sqlx refuses a finer span.
fn interval(span: std::time::Duration) -> std::time::Duration {
    std::time::Duration::new(span.as_secs(), span.subsec_micros() * 1_000)
}

fn unwrap_json<T>(rows: Vec<Json<T>>) -> Vec<T> {
    rows.into_iter().map(|row| row.0).collect()
}
