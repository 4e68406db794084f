//! Notifications between processes. They only wake a loop early: the rows are the truth.

use crate::{Conn, Db, Error, Result, conn::before};
use contract::RunId;
use sqlx::{
    Executor,
    postgres::{PgListener, PgPoolOptions},
    query, query_scalar,
};
use std::{io, time::Duration};
use tokio::time::Instant;

#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    Run(RunId),
    /// The process with this tag has added to the transcripts of these runs.
    Events(String, Vec<RunId>),
    /// A run may have become startable.
    Queue,
    /// A run has completed, which may have made room for a queued one.
    Room,
    Ticks,
    /// The process with this tag has moved the queue for a model server.
    ModelQueue(String),
    /// This plan may have something to do.
    Plan(RunId),
    Abort,
    Schedules,
    /// A queued run's preflight may be due.
    Preflights,
    Settings,
    Inbox,
    Workspace,
    Agents,
    /// A session has ended, or a token has been revoked.
    Credentials,
    /// Something that only pages show.
    Lists,
    /// The connection was lost, and notices with it.
    Gap,
}

/// The longest wait for the connection to open, or to show that it is alive.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);
/// These bytes spell "Fkey". Each process holds a shared advisory lock under them, whose second
/// number stands for its encryption key.
const KEY_LOCKS: i32 = 0x466b_6579;

pub struct Listener(PgListener);

impl Listener {
    /// For as long as it is connected, other processes can see `key_id` in [`has_other_key`].
    pub async fn connect(db: &Db, key_id: Option<i32>) -> Result<Self> {
        let pool = PgPoolOptions::new().max_connections(1).max_lifetime(None).idle_timeout(None);
        let connect = async {
            let pool = pool.connect_lazy_with(db.options().clone());
            let mut listener = PgListener::connect_with(&pool).await?;
            listener.eager_reconnect(false);
            listener.listen("forge").await?;
            let mark = query!("SELECT pg_advisory_lock_shared($1, $2)", KEY_LOCKS, key_id);
            mark.execute(&mut listener).await?;
            Ok(Self(listener))
        };
        before(Instant::now() + ANSWER_TIMEOUT, connect).await
    }

    /// Fails if the connection has gone silent, which would otherwise look like no news.
    pub async fn check_alive(&mut self) -> Result<()> {
        before(Instant::now() + ANSWER_TIMEOUT, self.0.execute("")).await.map(drop)
    }

    pub async fn next(&mut self) -> Result<Notice> {
        loop {
            let closed = || Error::Io(io::ErrorKind::ConnectionAborted.into());
            let notification = self.0.try_recv().await?.ok_or_else(closed)?;
            // A newer release on the same database may send kinds that this one does not know.
            if let Some(notice) = parse(notification.payload()) {
                return Ok(notice);
            }
        }
    }
}

/// Whether a process that is connected to this database has another encryption key.
pub async fn has_other_key(conn: &mut Conn, key_id: i32) -> Result<bool> {
    let query = query_scalar!(
        r#"SELECT EXISTS (
            SELECT FROM pg_locks WHERE locktype = 'advisory' AND classid = $1::int AND objsubid = 2
                AND objid <> $2::int
                AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
        ) AS "exists!""#,
        KEY_LOCKS,
        key_id,
    );
    query.fetch_one(conn).await
}

fn parse(payload: &str) -> Option<Notice> {
    match payload.split_once(' ').unwrap_or((payload, "")) {
        ("run", id) => id.parse().ok().map(Notice::Run),
        ("events", rest) => {
            let (writer, ids) = rest.split_once(' ')?;
            Some(Notice::Events(writer.to_owned(), ids.split(' ').flat_map(str::parse).collect()))
        }
        ("plan", id) => id.parse().ok().map(Notice::Plan),
        ("ticks", _) => Some(Notice::Ticks),
        ("line", writer) => Some(Notice::ModelQueue(writer.to_owned())),
        ("room", _) => Some(Notice::Room),
        ("queue", _) => Some(Notice::Queue),
        ("abort", _) => Some(Notice::Abort),
        ("schedules", _) => Some(Notice::Schedules),
        ("preflights", _) => Some(Notice::Preflights),
        ("settings", _) => Some(Notice::Settings),
        ("inbox", _) => Some(Notice::Inbox),
        ("workspace", _) => Some(Notice::Workspace),
        ("agents", _) => Some(Notice::Agents),
        ("credentials", _) => Some(Notice::Credentials),
        ("lists", _) => Some(Notice::Lists),
        _ => None,
    }
}
