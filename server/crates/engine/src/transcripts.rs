//! Reading transcripts.

use crate::{Engine, Error, Result};
use contract::{
    Event, JobId, Page, Run, RunId, text,
    transcript::{self, Match, Window},
};
use store::events;

const MOST_MATCHES: usize = 50;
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
    /// The run with all of its events.
    pub async fn whole_run(&self, id: &RunId) -> Result<(Run, Vec<Event>)> {
        let run = self.run(id).await?;
        Ok((run, events::after(&mut *self.db.conn().await?, id, 0, u32::MAX).await?))
    }

    pub async fn as_markdown(&self, id: &RunId) -> Result<String> {
        let (run, events) = self.whole_run(id).await?;
        Ok(rules::export::markdown(&run, &events))
    }

    /// The first blocks, of any attempt, that hold `sought`. Folded ones are searched too.
    pub async fn find(&self, id: &RunId, sought: &str) -> Result<Vec<Match>> {
        let (run, events) = self.whole_run(id).await?;
        let matches = (1..).zip(&run.jobs).flat_map(|(attempt, job)| {
            let blocks =
                transcript::blocks(events.iter().filter(|it| it.job_id == job.id).cloned());
            blocks.into_iter().filter_map(move |block| {
                let excerpt =
                    block.content.texts().into_iter().find_map(|it| text::excerpt(it, sought))?;
                Some(Match { attempt, seq: block.seq, excerpt })
            })
        });
        Ok(matches.take(MOST_MATCHES).collect())
    }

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
        let events = events::of_job(&mut conn, run, job).await?.into_iter();
        let mut blocks = transcript::blocks(events.filter(|event| event.seq <= last_seq));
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
