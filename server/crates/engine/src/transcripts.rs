//! Reading transcripts.

use crate::{Engine, Error, Result};
use contract::{
    Event, JobId, Page, RunId,
    transcript::{self, Window},
};
use store::events;

const WINDOW_BLOCKS: usize = 200;

/// Which part of a transcript to show.
#[derive(Clone, Copy)]
pub enum Around {
    End,
    /// The blocks before the one that begins with this event.
    Before(u32),
    Event(u32),
}

impl Engine {
    pub async fn events(&self, run: &RunId, after: u32, limit: u32) -> Result<Page<Event>> {
        let mut conn = self.db.conn().await?;
        events::last_seq(&mut conn, run).await?.ok_or(Error::NotFound("run"))?;
        let rows = events::after(&mut conn, run, after, limit + 1).await?;
        Ok(Page::from_overfetch(rows, limit, |last| last.seq.to_string()))
    }

    pub async fn transcript(
        &self,
        run: &RunId,
        job: Option<&JobId>,
        around: Around,
    ) -> Result<Window> {
        let mut conn = self.db.conn().await?;
        let last_seq = events::last_seq(&mut conn, run).await?.ok_or(Error::NotFound("run"))?;
        let Some(job) = job else { return Ok(Window { last_seq, ..Window::default() }) };
        let mut blocks = Vec::new();
        for event in events::of_job(&mut conn, run, job).await? {
            if event.seq <= last_seq {
                transcript::fold(&mut blocks, event);
            }
        }
        let before = |seq| blocks.partition_point(|block| block.seq < seq);
        let end = match around {
            Around::End => blocks.len(),
            Around::Before(seq) => before(seq),
            Around::Event(seq) => (before(seq) + WINDOW_BLOCKS / 2).min(blocks.len()),
        };
        let (earlier, later) = (end.saturating_sub(WINDOW_BLOCKS), blocks.len() - end);
        Ok(Window { blocks: blocks.drain(earlier..end).collect(), earlier, later, last_seq })
    }
}
