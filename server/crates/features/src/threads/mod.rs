//! Threads. A turn is a run, and the turns of one thread share a lane, which keeps their order.

mod hooks;
mod live;
mod messages;

pub use hooks::ThreadTurns;
pub use messages::Addressee;
pub use messages::adopt;

use crate::{
    agents::Agents,
    cursors::{page_by_time, read_cursor, read_id_cursor},
    librechat::LibreChatMonitor,
    list_changes::ListChanges,
};
use boxed_macro::boxed;
use contract::{
    Page, RunId, RunStatus, Thread, ThreadContext, ThreadFilter, ThreadId, ThreadSpec,
    ThreadStatus, Turn,
};
use kernel::{Error, Kernel, Registry, Result, RunStreams, Runs};
use rules::{audit::AuditEvent, validation};
use std::sync::Arc;
use store::{Conn, Db, artifacts, audit, memberships, threads, turns, work_items};

const MISSING: Error = Error::NotFound("thread");
const SHOWN_BESIDE: u32 = 30;

pub struct Threads {
    db: Db,
    runs: Arc<Runs>,
    registry: Arc<Registry>,
    streams: Arc<RunStreams>,
    librechat: Arc<LibreChatMonitor>,
    agents: Arc<Agents>,
    list_changes: Arc<ListChanges>,
}

#[boxed]
impl Threads {
    pub fn new(
        kernel: &Kernel,
        librechat: &Arc<LibreChatMonitor>,
        agents: &Arc<Agents>,
        list_changes: &Arc<ListChanges>,
    ) -> Arc<Self> {
        Arc::new(Self {
            db: kernel.db.clone(),
            runs: kernel.runs.clone(),
            registry: kernel.registry.clone(),
            streams: kernel.streams.clone(),
            librechat: librechat.clone(),
            agents: agents.clone(),
            list_changes: list_changes.clone(),
        })
    }

    pub async fn list(
        &self,
        filter: &ThreadFilter,
        cursor: Option<&str>,
        limit: u32,
    ) -> Result<Page<Thread>> {
        validation::filters(&[("q", &filter.text), ("tag", &filter.tag)])?;
        let rows = threads::list(
            &mut *self.db.conn().await?,
            filter,
            read_cursor(cursor)?.as_ref(),
            limit + 1,
        )
        .await?;
        Ok(page_by_time(rows, limit, |last| (last.active_at, &last.id)))
    }

    pub async fn get(&self, id: &ThreadId) -> Result<Thread> {
        threads::get(&mut *self.db.conn().await?, id).await?.ok_or(MISSING)
    }

    /// Returns the thread that a run is a turn of, or was delegated in.
    pub async fn thread_of(&self, run: &RunId) -> Result<Option<ThreadId>> {
        Ok(memberships::of_run(&mut *self.db.conn().await?, run)
            .await?
            .map(|membership| membership.thread_id))
    }

    pub async fn create(&self, spec: ThreadSpec) -> Result<Thread> {
        let mut tx = self.db.begin().await?;
        let thread = save(&mut tx, &ThreadId::from_cuid(&store::cuid()), spec).await?;
        let event = AuditEvent::new("thread.create").on(&thread.id, &thread.spec.title);
        audit::commit(tx, &event).await?;
        Ok(thread)
    }

    /// `change` gets the thread as it is now, and returns what it should become.
    pub async fn update<E: From<Error>>(
        &self,
        id: &ThreadId,
        change: impl FnOnce(&ThreadSpec) -> std::result::Result<ThreadSpec, E>,
    ) -> std::result::Result<Thread, E> {
        let mut tx = self.db.begin().await.map_err(Error::from)?;
        let old = threads::lock(&mut tx, id).await.map_err(Error::from)?.ok_or(MISSING)?.spec;
        let new = change(&old)?;
        let stored = async {
            let thread = save(&mut tx, id, new).await?;
            let [was_paused, is_paused] =
                [&old, &thread.spec].map(|it| it.status == ThreadStatus::Paused);
            if was_paused != is_paused {
                turns::hold(&mut tx, id, is_paused).await?;
            }
            let event = AuditEvent::new("thread.change")
                .on(id, &thread.spec.title)
                .changing(old, &thread.spec);
            audit::commit(tx, &event).await?;
            Ok::<_, Error>(thread)
        };
        Ok(stored.await?)
    }

    /// Deletes a thread. Its runs and its work item stay.
    pub async fn delete(&self, id: &ThreadId) -> Result<Thread> {
        let mut tx = self.db.begin().await?;
        let thread = threads::lock(&mut tx, id).await?.ok_or(MISSING)?;
        if !turns::unfinished(&mut tx, id).await?.is_empty() {
            return Err(Error::conflict("A reply in this thread has not ended. Stop it first."));
        }
        threads::remove(&mut tx, id).await?;
        let event = AuditEvent::new("thread.delete").on(id, &thread.spec.title);
        audit::commit(tx, &event).await?;
        Ok(thread)
    }

    /// Lists a thread's turns, newest first.
    pub async fn turns(
        &self,
        id: &ThreadId,
        cursor: Option<&str>,
        limit: u32,
    ) -> Result<Page<Turn>> {
        self.get(id).await?;
        let mut rows = turns::list(
            &mut *self.db.conn().await?,
            id,
            read_id_cursor(cursor)?.as_ref(),
            limit + 1,
            false,
        )
        .await?;
        // A turn that waits its turn is behind the oldest, so only that one needs explaining.
        if let Some(turn) = rows.iter_mut().rfind(|turn| turn.status == RunStatus::Queued) {
            turn.message = self.runs.get(&turn.run_id).await?.message;
        }
        Ok(Page::from_overfetch(rows, limit, |last| last.run_id.to_string()))
    }

    pub async fn context(&self, thread: &Thread, turns: &[Turn]) -> Result<ThreadContext> {
        let (conn, turns) = (
            &mut *self.db.conn().await?,
            Vec::from_iter(turns.iter().map(|it| it.run_id.as_str())),
        );
        let mut found = threads::context(conn, &turns, SHOWN_BESIDE).await?;
        let mut whole = Vec::new();
        for question in &found.questions {
            whole.extend(store::inbox::get(conn, &question.id).await?);
        }
        found.questions = self.librechat.link_items(whole);
        if let Some(item) = &thread.spec.work_item_id {
            (found.work_item, found.artifacts) =
                (work_items::get(conn, item).await?, artifacts::of_work_item(conn, item).await?);
        }
        Ok(found)
    }
}

pub async fn save(tx: &mut Conn, id: &ThreadId, spec: ThreadSpec) -> Result<Thread> {
    let spec = rules::threads::validate(spec)?;
    if let Some(item) = &spec.work_item_id
        && work_items::get(tx, item).await?.is_none()
    {
        return Err(Error::invalid("workItemId", "There is no such work item."));
    }
    Ok(threads::save(tx, id, &spec).await?)
}
