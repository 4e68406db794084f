//! Reads, searches and exports transcripts.

use boxed_macro::boxed;
use contract::{
    Event, JobId, Page, Run, RunId, text,
    transcript::{self, Block, Content, Match, ToolUse, WINDOW_BLOCKS, Window},
};
use kernel::{Error, Kernel, Result, Runs};
use std::{
    ops::{ControlFlow, Range},
    sync::Arc,
};
use store::{Db, events};

const MOST_MATCHES: usize = 50;
/// A transcript is read in parts, so that its large tool calls are never all in memory at once.
const EVENTS_PER_READ: u32 = 250;

/// Which part of a transcript to show.
#[derive(Clone, Copy)]
pub enum TranscriptPart {
    End,
    /// The blocks before the one that begins with this event.
    Before(u32),
    /// The blocks after the one that begins with this event.
    After(u32),
    Event(u32),
}

pub struct Transcripts {
    db: Db,
    runs: Arc<Runs>,
}

#[boxed]
impl Transcripts {
    pub fn new(kernel: &Kernel) -> Arc<Self> {
        Arc::new(Self { db: kernel.db.clone(), runs: kernel.runs.clone() })
    }

    /// Returns the run with all of its events.
    pub async fn whole_run(&self, id: &RunId) -> Result<(Run, Vec<Event>)> {
        let run = self.runs.get(id).await?;
        Ok((run, events::after(&mut *self.db.conn().await?, id, 0, u32::MAX).await?))
    }

    pub async fn as_markdown(&self, id: &RunId) -> Result<String> {
        let (run, events) = self.whole_run(id).await?;
        Ok(rules::export::markdown(&run, &events))
    }

    /// Finds the first blocks, of any attempt, that hold `sought`. Collapsed blocks are searched
    /// too.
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

    /// Returns one part of a job's transcript. Large tool calls are abridged, except the one that
    /// `around` names. `as_of` leaves out the events after that one.
    pub async fn window(
        &self,
        run: &RunId,
        job: Option<&JobId>,
        around: TranscriptPart,
        as_of: Option<u32>,
    ) -> Result<Window> {
        let stored = events::last_seq(&mut *self.db.conn().await?, run).await?;
        let last_seq = stored.ok_or(Error::NotFound("run"))?.min(as_of.unwrap_or(u32::MAX));
        let Some(job) = job else { return Ok(Window { last_seq, ..Window::default() }) };
        let mut blocks = Vec::new();
        self.read_events(run, 0, last_seq, |event| {
            if event.job_id == *job
                && let Some(index) = transcript::fold(&mut blocks, event)
                && let Content::Tool(tool) = &mut blocks[index].content
            {
                tool.abridge();
            }
            ControlFlow::Continue(())
        })
        .await?;

        let errors = blocks.iter().filter(|it| it.content.is_error()).map(|it| it.seq).collect();
        let Range { start, end } = around.range(&blocks);
        let (later, blocks) = (blocks.len() - end, blocks.drain(start..end).collect());
        let mut window = Window { blocks, earlier: start, later, last_seq, errors };
        let named =
            if let TranscriptPart::Event(seq) = around { window.block_at(seq) } else { None };
        if let Some(block) = window.blocks.iter_mut().find(|block| Some(block.seq) == named)
            && matches!(&block.content, Content::Tool(tool) if tool.is_abridged)
        {
            block.content = Content::Tool(self.tool_call(run, block.seq, Some(last_seq)).await?);
        }
        Ok(window)
    }

    /// Returns the whole of the tool call that begins with event `seq`.
    pub async fn tool_call(&self, run: &RunId, seq: u32, as_of: Option<u32>) -> Result<ToolUse> {
        let (mut blocks, mut job) = (Vec::<Block>::new(), None);
        self.read_events(run, seq.saturating_sub(1), as_of.unwrap_or(u32::MAX), |event| {
            if *job.get_or_insert_with(|| event.job_id.clone()) != event.job_id {
                return ControlFlow::Break(());
            }
            transcript::fold(&mut blocks, event);
            blocks.truncate(1);
            match blocks.first().map(|block| &block.content) {
                Some(Content::Tool(ToolUse { result: None, .. })) => ControlFlow::Continue(()),
                _ => ControlFlow::Break(()),
            }
        })
        .await?;
        match blocks.pop().map(|block| block.content) {
            Some(Content::Tool(tool)) => Ok(tool),
            _ => Err(Error::NotFound("tool call")),
        }
    }

    async fn read_events(
        &self,
        run: &RunId,
        mut after: u32,
        until: u32,
        mut take: impl FnMut(Event) -> ControlFlow<()>,
    ) -> Result<()> {
        let mut conn = self.db.conn().await?;
        while after < until {
            let limit = EVENTS_PER_READ.min(until - after);
            let part = events::after(&mut conn, run, after, limit).await?;
            let Some(last) = part.last() else { break };
            after = last.seq;
            if part.into_iter().try_for_each(&mut take).is_break() {
                break;
            }
        }
        Ok(())
    }
}

impl TranscriptPart {
    fn range(self, blocks: &[Block]) -> Range<usize> {
        let before = |seq| blocks.partition_point(|block| block.seq < seq);
        let end = match self {
            Self::End => blocks.len(),
            Self::Before(seq) => before(seq),
            Self::After(seq) => {
                let start = before(seq.saturating_add(1));
                return start..blocks.len().min(start + WINDOW_BLOCKS);
            }
            Self::Event(seq) => (before(seq) + WINDOW_BLOCKS / 2).min(blocks.len()),
        };
        end.saturating_sub(WINDOW_BLOCKS)..end
    }
}
