//! Lists of runs, newest first. The SQL function `newestRuns` finds them.

use crate::{Conn, Cursor, Result, agents};
use contract::{Run, RunFilter, RunStatus, Time, VariantArray};
use futures::TryStreamExt;
use sqlx::{query_as, query_scalar, types::Json};

#[derive(Clone, Copy)]
pub enum PageStart<'a> {
    Newest,
    After(&'a Cursor),
    At(&'a Cursor),
}

/// Reads no run that is older than `last`. Each run passes through `shrink` as it arrives.
pub async fn list(
    conn: &mut Conn,
    filter: &RunFilter,
    (start, last): (PageStart<'_>, Option<&Cursor>),
    limit: u32,
    shrink: fn(Run) -> Run,
) -> Result<Vec<Run>> {
    let search = RunSearch::new(conn, filter, start, last).await?;
    let query = query_scalar!(
        r#"SELECT (SELECT "json" FROM "RunJson" WHERE "id" = found."id") AS "run!: Json<Run>"
        FROM "newestRuns"($1, $2) AS found ORDER BY "listedAt" DESC, "id" DESC LIMIT $2"#,
        search as _,
        i64::from(limit)
    );
    query.fetch(conn).map_ok(|run| shrink(run.0)).try_collect().await
}

/// Where a search for the filter's text must stop to read only `most` runs. None if it need not.
pub async fn end_of_search(
    conn: &mut Conn,
    filter: &RunFilter,
    start: PageStart<'_>,
    most: u32,
) -> Result<Option<Cursor>> {
    if filter.text.is_none() {
        return Ok(None);
    }
    let search = RunSearch { text: None, ..RunSearch::new(conn, filter, start, None).await? };
    let query = query_as!(
        Cursor,
        r#"SELECT "listedAt" AS "at!", "id" AS "id!" FROM "newestRuns"($1, $2::int8 + 1)
        ORDER BY "listedAt" DESC, "id" DESC OFFSET $2 - 1 LIMIT 2"#,
        search as _,
        i64::from(most)
    );
    let last_and_next = <[Cursor; 2]>::try_from(query.fetch_all(conn).await?);
    Ok(last_and_next.ok().map(|[last, _]| last))
}

/// Counts no further than `cap`, so that it stays quick.
pub async fn count_newer(
    conn: &mut Conn,
    filter: &RunFilter,
    than: &Cursor,
    cap: u32,
) -> Result<u32> {
    let mut search = RunSearch::new(conn, filter, PageStart::Newest, Some(than)).await?;
    search.except_id = Some(than.id.clone());
    let query = query_scalar!(
        r#"SELECT least(count(*), $2)::int AS "count!" FROM "newestRuns"($1, $2)"#,
        search as _,
        i64::from(cap)
    );
    query.fetch_one(conn).await.map(i32::cast_unsigned)
}

/// The SQL type of this name, whose fields must come in the same order.
#[derive(sqlx::Type)]
#[sqlx(type_name = r#""RunSearch""#)]
struct RunSearch {
    statuses: Vec<String>,
    agents: Vec<String>,
    schedule_id: Option<String>,
    parent_id: Option<String>,
    project_id: Option<String>,
    todo_id: Option<String>,
    without_children: bool,
    text: Option<String>,
    from: Option<Time>,
    before: Option<Time>,
    newest_at: Option<Time>,
    newest_id: Option<String>,
    oldest_at: Option<Time>,
    oldest_id: Option<String>,
    except_id: Option<String>,
}

impl RunSearch {
    async fn new(
        conn: &mut Conn,
        filter: &RunFilter,
        start: PageStart<'_>,
        oldest: Option<&Cursor>,
    ) -> Result<Self> {
        let (newest, except_id) = match start {
            PageStart::Newest => (None, None),
            PageStart::After(cursor) => (Some(cursor), Some(cursor.id.clone())),
            PageStart::At(cursor) => (Some(cursor), None),
        };
        // A state that the filter names twice must not be read twice.
        let statuses = RunStatus::VARIANTS.iter().filter(|it| filter.statuses.contains(it));
        Ok(Self {
            statuses: statuses.map(|status| <&str>::from(status).to_owned()).collect(),
            agents: agents::stored_names(conn, filter.agent.as_deref()).await?,
            schedule_id: filter.schedule_id.as_ref().map(ToString::to_string),
            parent_id: filter.parent_id.as_ref().map(ToString::to_string),
            project_id: filter.project_id.as_ref().map(ToString::to_string),
            todo_id: filter.todo_id.as_ref().map(ToString::to_string),
            without_children: filter.without_children,
            text: filter.text.clone(),
            from: filter.from,
            before: filter.before,
            newest_at: newest.map(|cursor| cursor.at),
            newest_id: newest.map(|cursor| cursor.id.clone()),
            oldest_at: oldest.map(|cursor| cursor.at),
            oldest_id: oldest.map(|cursor| cursor.id.clone()),
            except_id,
        })
    }
}
