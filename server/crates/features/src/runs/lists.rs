//! Lists runs.

use crate::cursors::read_cursor;
use boxed_macro::boxed;
use contract::{Page, Run, RunFilter, Time};
use kernel::{Kernel, Result, Runs};
use rules::validation;
use std::sync::Arc;
use store::{
    Cursor, Db,
    run_lists::{self, PageStart},
};

const NEWER_COUNTED: u32 = 100;

/// No index serves a search for text, so one request reads only this many runs.
const SEARCHED_AT_ONCE: u32 = 5_000;

/// A page of runs that stays in place while newer ones arrive.
pub struct RunWindow {
    pub page: Page<Run>,
    /// Pass this back to get the same window again.
    pub anchor: Option<String>,
    pub newer: u32,
    /// It is set if a search stopped at this time with room on the page and older runs unread.
    pub searched_to: Option<Time>,
}

pub struct RunLists {
    db: Db,
    runs: Arc<Runs>,
}

#[boxed]
impl RunLists {
    pub fn new(kernel: &Kernel) -> Arc<Self> {
        Arc::new(Self { db: kernel.db.clone(), runs: kernel.runs.clone() })
    }

    /// Lists runs, newest first, each [clipped](Run::clipped). In a search for text, a page may be
    /// short or empty and yet not be the last.
    pub async fn list(
        &self,
        filter: &RunFilter,
        cursor: Option<&str>,
        limit: u32,
    ) -> Result<Page<Run>> {
        Ok(self.window(filter, cursor, None, limit).await?.page)
    }

    pub async fn window(
        &self,
        filter: &RunFilter,
        cursor: Option<&str>,
        anchor: Option<&str>,
        limit: u32,
    ) -> Result<RunWindow> {
        validation::filters(&[("q", &filter.text), ("agent", &filter.agent)])?;
        let (after, top) = (read_cursor(cursor)?, read_cursor(anchor)?);
        let start = match (&after, &top) {
            (Some(after), _) => PageStart::After(after),
            (None, Some(top)) => PageStart::At(top),
            (None, None) => PageStart::Newest,
        };
        let conn = &mut *self.db.conn().await?;
        let last = run_lists::end_of_search(conn, filter, start, SEARCHED_AT_ONCE).await?;
        let rows =
            run_lists::list(conn, filter, (start, last.as_ref()), limit + 1, Run::clipped).await?;
        let rows = rows.into_iter().map(|run| self.runs.with_links(run)).collect();
        let mut page = Page::from_overfetch(rows, limit, place_of);
        let stopped = last.filter(|_| page.next_cursor.is_none());
        if let Some(last) = &stopped {
            page.next_cursor = Some(Cursor::write(last.at, &last.id));
        }
        let (anchor, newer) = match start {
            PageStart::At(top) => (
                anchor.map(str::to_owned),
                run_lists::count_newer(conn, filter, top, NEWER_COUNTED).await?,
            ),
            PageStart::Newest | PageStart::After(_) => (page.items.first().map(place_of), 0),
        };
        Ok(RunWindow { page, anchor, newer, searched_to: stopped.map(|last| last.at) })
    }
}

fn place_of(run: &Run) -> String {
    Cursor::write(run.listed_at(), run.id.as_str())
}
