//! The blocks of one job that the page holds, and which of them it draws. However long the
//! transcript is, it draws a bounded number, and adds only a few in one frame.

use contract::{
    Event, EventBody,
    transcript::{self, Block, Content, WINDOW_BLOCKS, Window},
};
use std::ops::Range;

const MOST_SHOWN: usize = 600;
const MOST_IN_A_FRAME: usize = 10;
const SMALLEST_GROUP: usize = 5;
const BLOCKS_ON_A_SHEET: usize = 16;

pub struct Stretch {
    pub held: Window,
    shown: Range<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Earlier,
    Later,
}

/// One block, or tool calls that all worked, by the `seq` of each.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    /// A group keeps it as calls come and go at either end, and so is not drawn afresh.
    pub key: (u32, bool),
    pub members: Vec<u32>,
    /// The browser skips a sheet that is off the screen. A row never moves to another.
    pub sheet: usize,
}

impl Stretch {
    pub fn new(held: Window) -> Self {
        Self { shown: 0..held.blocks.len(), held }
    }

    pub fn shown(&self) -> &[Block] {
        &self.held.blocks[self.shown.clone()]
    }

    pub fn index_of(&self, seq: u32) -> Option<usize> {
        self.held.blocks.binary_search_by_key(&seq, |block| block.seq).ok()
    }

    pub fn content(&self, seq: u32) -> Option<&Content> {
        Some(&self.held.blocks[self.index_of(seq)?].content)
    }

    /// The outermost block that is drawn.
    pub fn edge(&self, side: Side) -> Option<u32> {
        let shown = self.shown();
        Some(if side == Side::Earlier { shown.first() } else { shown.last() }?.seq)
    }

    /// How many blocks on that side are held but not drawn, and how many only the server has.
    pub fn beyond(&self, side: Side) -> (usize, usize) {
        match side {
            Side::Earlier => (self.shown.start, self.held.earlier),
            Side::Later => (self.held.blocks.len() - self.shown.end, self.held.later),
        }
    }

    /// There are later blocks, which are not merely waiting for the next frame.
    pub fn stops_short(&self) -> bool {
        let (held, unfetched) = self.beyond(Side::Later);
        unfetched > 0 || (held > 0 && self.shown.len() == MOST_SHOWN)
    }

    /// Returns the block that changed. Where the end is not held, only calls that are can change.
    pub fn take(&mut self, event: Event) -> Option<&mut Block> {
        self.held.last_seq = event.seq;
        let is_about_a_call =
            matches!(event.body, EventBody::ToolArguments { .. } | EventBody::ToolResult { .. });
        if self.held.later > 0 && !is_about_a_call {
            return None;
        }
        let index = transcript::fold(&mut self.held.blocks, event)?;
        let block = &mut self.held.blocks[index];
        if block.content.is_error()
            && let Err(place) = self.held.errors.binary_search(&block.seq)
        {
            self.held.errors.insert(place, block.seq);
        }
        Some(block)
    }

    /// Draws some of the blocks that have come, and says whether more wait for the next frame.
    /// To follow the end it lets go of the first ones. Otherwise the reader may be among those.
    pub fn advance(&mut self, is_following: bool) -> bool {
        let all = self.held.blocks.len();
        if is_following && all - self.shown.end > WINDOW_BLOCKS {
            self.shown = all - WINDOW_BLOCKS..all - WINDOW_BLOCKS;
        }
        let goal = if is_following { all } else { all.min(self.shown.start + MOST_SHOWN) };
        self.show_until(goal.min(self.shown.end + MOST_IN_A_FRAME));
        self.shown.end < goal
    }

    /// Draws a window more of what is held, and lets go of the far end.
    pub fn widen(&mut self, side: Side) {
        match side {
            Side::Earlier => {
                let start = self.shown.start.saturating_sub(WINDOW_BLOCKS);
                self.shown = start..self.shown.end.min(start + MOST_SHOWN);
            }
            Side::Later => {
                self.show_until(self.held.blocks.len().min(self.shown.end + WINDOW_BLOCKS))
            }
        }
    }

    fn show_until(&mut self, end: usize) {
        self.shown = self.shown.start.max(end.saturating_sub(MOST_SHOWN))..end;
    }

    /// `more` adjoins what is held, and was read as of the same event.
    pub fn join(&mut self, side: Side, more: Window) {
        self.held.errors = more.errors;
        match side {
            Side::Earlier => {
                let added = more.blocks.len();
                self.shown = self.shown.start + added..self.shown.end + added;
                self.held.earlier = more.earlier;
                self.held.blocks.splice(..0, more.blocks);
            }
            Side::Later => {
                self.held.later = more.later;
                self.held.blocks.extend(more.blocks);
            }
        }
    }

    pub fn rows(&self, before: &[Row]) -> Vec<Row> {
        let worked = |block: &Block| matches!(&block.content, Content::Tool(tool) if tool.result.as_ref().is_some_and(|result| !result.failed));
        let stretches = self.shown().chunk_by(|a, b| worked(a) && worked(b));
        let rows = stretches.flat_map(|blocks| {
            blocks.chunks(if blocks.len() < SMALLEST_GROUP { 1 } else { blocks.len() })
        });
        let mut place = self.held.earlier + self.shown.start;
        let row = |blocks: &[Block]| {
            let own_sheet = place / BLOCKS_ON_A_SHEET;
            place += blocks.len();
            let members: Vec<_> = blocks.iter().map(|block| block.seq).collect();
            let (first, last, is_group) = (members[0], members.last(), members.len() > 1);
            let overlaps = |old: &&Row| {
                old.key.1 && old.members.first() <= last && old.members.last() >= Some(&first)
            };
            let kept = is_group.then(|| before.iter().find(overlaps)).flatten();
            let (key, sheet) =
                kept.map_or(((first, is_group), own_sheet), |old| (old.key, old.sheet));
            Row { key, members, sheet }
        };
        rows.map(row).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use contract::Time;

    fn take(stretch: &mut Stretch, body: EventBody) {
        let job_id = format!("agt_{}", "a".repeat(24)).parse().unwrap();
        stretch.take(Event { seq: stretch.held.last_seq + 1, job_id, at: Time::default(), body });
    }

    fn call(stretch: &mut Stretch, failed: bool) {
        let [call_id, name, arguments, output] = ["id", "search", "{}", "found"].map(String::from);
        take(stretch, EventBody::ToolCall { call_id: call_id.clone(), name: name.clone() });
        take(stretch, EventBody::ToolResult { call_id, name, arguments, output, failed });
    }

    fn after_calls(count: usize, is_following: bool) -> Stretch {
        let mut stretch = Stretch::new(Window::default());
        for _ in 0..count {
            call(&mut stretch, false);
            stretch.advance(is_following);
        }
        stretch
    }

    #[test]
    fn a_follower_keeps_the_last_blocks_and_a_reader_the_first() {
        assert_eq!(after_calls(1_000, true).shown, 400..1_000);
        let mut read = after_calls(1_000, false);
        assert_eq!(read.shown, 0..600);
        read.widen(Side::Later);
        assert_eq!(read.shown, 200..800);
        read.widen(Side::Earlier);
        assert_eq!(read.shown, 0..600);
        while read.advance(true) {}
        assert_eq!(read.shown, 800..1_000);
    }

    #[test]
    fn a_group_keeps_its_key_and_its_sheet_as_its_first_calls_are_let_go() {
        let mut stretch = after_calls(MOST_SHOWN, true);
        let before = stretch.rows(&[]);
        (0..BLOCKS_ON_A_SHEET).for_each(|_| call(&mut stretch, false));
        call(&mut stretch, true);
        while stretch.advance(true) {}
        let rows = stretch.rows(&before);
        assert_eq!((rows[0].key, rows[0].members[0]), (before[0].key, 35));
        assert_eq!((rows[0].sheet, rows[1].sheet), (0, 38));
        assert_eq!(stretch.held.errors, rows[1].members);
    }
}
