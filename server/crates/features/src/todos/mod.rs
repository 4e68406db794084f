//! Lists and reads todos.

mod edits;
mod holding;
mod limits;

pub(crate) use holding::{hold, release_orphans};

use crate::{
    alerts::Alerts,
    cursors::{page_by_time, read_cursor, read_id_cursor},
    projects::find_project,
};
use boxed_macro::boxed;
use chrono_tz::Tz;
use contract::{ListCount, Page, ProjectId, Runner, Todo, TodoChange, TodoFilter, TodoId};
use kernel::{Calendar, Error, Kernel, Result, settings::preferences};
use rules::{todos::TodoContext, validation};
use std::sync::Arc;
use store::{
    Conn, Db, ticks, todo_history,
    todos::{self, StoredTodo},
};

pub struct Todos {
    db: Db,
    alerts: Arc<Alerts>,
    calendar: Arc<Calendar>,
}

#[boxed]
impl Todos {
    pub fn new(kernel: &Kernel, alerts: &Arc<Alerts>) -> Arc<Self> {
        Arc::new(Self {
            db: kernel.db.clone(),
            alerts: alerts.clone(),
            calendar: kernel.calendar.clone(),
        })
    }

    /// Lists todos by list, and in each list's order.
    pub async fn list(
        &self,
        filter: &TodoFilter,
        cursor: Option<&str>,
        limit: u32,
    ) -> Result<Page<Todo>> {
        validation::filters(&[
            ("list", &filter.list),
            ("agent", &filter.agent),
            ("q", &filter.text),
        ])?;
        let (conn, zone) = (&mut *self.db.conn().await?, self.calendar.zone());
        let project = project_of(conn, filter).await?;
        let rows = todos::list(
            conn,
            filter,
            project.as_ref(),
            read_id_cursor(cursor)?.as_ref(),
            limit + 1,
        )
        .await?;
        Ok(Page::from_overfetch(with_explanations(conn, rows, zone).await?, limit, |last| {
            last.id.to_string()
        }))
    }

    pub async fn count_by_list(
        &self,
        filter: &TodoFilter,
        only: Option<&[&str]>,
    ) -> Result<Vec<ListCount>> {
        let conn = &mut *self.db.conn().await?;
        let project = project_of(conn, filter).await?;
        Ok(todos::count_by_list(conn, filter, project.as_ref(), only).await?)
    }

    pub async fn get(&self, id: &TodoId) -> Result<Todo> {
        read(&mut *self.db.conn().await?, id, self.calendar.zone()).await
    }

    /// Lists a todo's changes, newest first.
    pub async fn history(
        &self,
        id: &TodoId,
        only_notes: bool,
        cursor: Option<&str>,
        limit: u32,
    ) -> Result<Page<TodoChange>> {
        let conn = &mut *self.db.conn().await?;
        undeleted(todos::get(conn, id).await?)?;
        let rows =
            todo_history::list(conn, id, only_notes, read_cursor(cursor)?.as_ref(), limit + 1)
                .await?;
        Ok(page_by_time(rows, limit, |last| (last.created_at, &last.id)))
    }

    /// Returns the titles in the order of `ids`, with None for a todo that has been deleted.
    pub async fn titles(&self, ids: &[TodoId]) -> Result<Vec<Option<String>>> {
        Ok(todos::titles(&mut *self.db.conn().await?, ids).await?)
    }

    /// Whether a run that was started for the todo has not ended.
    pub async fn has_own_run(&self, id: &TodoId) -> Result<bool> {
        Ok(todos::has_own_run(&mut *self.db.conn().await?, id).await?)
    }

    pub async fn list_names(&self) -> Result<Vec<String>> {
        Ok(todos::list_names(&mut *self.db.conn().await?).await?)
    }
}

async fn project_of(conn: &mut Conn, filter: &TodoFilter) -> Result<Option<ProjectId>> {
    let Some(name) = &filter.project else { return Ok(None) };
    Ok(Some(find_project(conn, name).await?.id))
}

/// Returns the name as the list already spells it, so that letter case makes no second list.
pub(crate) async fn spelling_of_list(conn: &mut Conn, name: String) -> store::Result<String> {
    let mut known = todos::list_names(conn).await?;
    if known.contains(&name) {
        return Ok(name);
    }
    known.extend(preferences(conn).await?.list_agents.into_keys());
    Ok(known.into_iter().find(|it| it.to_lowercase() == name.to_lowercase()).unwrap_or(name))
}

async fn read(conn: &mut Conn, id: &TodoId, zone: Tz) -> Result<Todo> {
    let found = undeleted(todos::get(conn, id).await?)?;
    Ok(with_explanations(conn, vec![found], zone).await?.remove(0))
}

fn undeleted(found: Option<StoredTodo>) -> Result<StoredTodo> {
    found.filter(|found| found.deleted_at.is_none()).ok_or(Error::NotFound("todo"))
}

async fn with_explanations(conn: &mut Conn, rows: Vec<StoredTodo>, zone: Tz) -> Result<Vec<Todo>> {
    let (preferences, now) = (&preferences(conn).await?, chrono::Utc::now());
    let runner_is_scheduled = ticks::is_scheduled(conn, Runner::Tasks).await?;
    let explain = |StoredTodo { todo, waits_for, open_run, .. }| {
        let around = TodoContext {
            waits_for: &waits_for,
            open_run,
            preferences,
            runner_is_scheduled,
            now,
            zone,
        };
        Todo { why: rules::todos::explain_status(&todo, around), ..todo }
    };
    Ok(rows.into_iter().map(explain).collect())
}
