//! One job's transcript on the page. Events are folded as they come, and drawn once a frame.

use super::{
    block_buffer::{BlockBuffer, Side, TranscriptRow},
    data::{RunPageParams, load_call, load_run},
    tail::{self, Tail},
};
use crate::{
    commands::{Commands, commands},
    reactive::part,
    view::*,
};
use contract::{
    Event, Job, JobStatus,
    transcript::{Content, Window},
};
use leptos::task::spawn_local;
use std::collections::{BTreeSet, HashMap};

#[derive(Clone, Copy)]
pub struct Transcript {
    params: StoredValue<RunPageParams>,
    buffer: StoredValue<BlockBuffer>,
    /// Fires whenever the transcript is drawn.
    outline: Trigger,
    /// Each fires when its block changes, so that new text redraws one block and no other.
    changes: StoredValue<HashMap<u32, ArcTrigger>>,
    /// The blocks that have changed since the last frame. It is `Some` while a frame has been asked
    /// for.
    undrawn: StoredValue<Option<BTreeSet<u32>>>,
    /// Events wait here while blocks are fetched, so that the held and the fetched blocks are as of
    /// the same event.
    waiting: StoredValue<Option<Vec<Event>>>,
    /// The folds that the operator has opened or closed.
    pub choices: StoredValue<HashMap<u32, bool>>,
    /// The block that holds the event which the page's address names.
    pub marked: Option<u32>,
    pub job: Memo<Option<Job>>,
    pub is_live: Memo<bool>,
    pub tail: Tail,
    commands: Commands,
}

impl Transcript {
    /// `fills_page` says that the page scrolls with it, and so can follow its end.
    pub fn new(
        params: RunPageParams,
        window: Window,
        job: Memo<Option<Job>>,
        fills_page: bool,
    ) -> Self {
        let is_live =
            part(job, |job| job.as_ref().is_some_and(|job| job.status == JobStatus::Running));
        let marked = params.event.and_then(|event| window.block_at(event));
        let follow = is_live.get_untracked() && window.later == 0 && params.event.is_none();
        let (params, buffer) =
            (StoredValue::new(params), StoredValue::new(BlockBuffer::new(window)));
        let shows_the_end = Signal::derive(move || !buffer.read_value().stops_short());
        let (tail, commands) = (Tail::new(fills_page, follow, shows_the_end), commands());
        let (outline, changes, undrawn, waiting, choices) = Default::default();
        Self {
            params,
            buffer,
            outline,
            changes,
            undrawn,
            waiting,
            choices,
            marked,
            job,
            is_live,
            tail,
            commands,
        }
    }

    pub fn append(self, events: Vec<Event>) {
        if let Some(waiting) = self.waiting.write_value().as_mut() {
            return waiting.extend(events);
        }
        let mut buffer = self.buffer.write_value();
        let (count, mut changed) = (buffer.held.blocks.len(), Vec::new());
        for event in events {
            let Some(block) = buffer.take(event) else { continue };
            if let Content::Tool(tool) = &mut block.content
                && !self.is_opened(block.seq)
            {
                tool.abridge();
            }
            changed.push(block.seq);
        }
        self.tail.grew(buffer.held.blocks.len() - count);
        self.draw_soon(changed);
    }

    /// Whether the operator or the page's address has opened the call `seq`.
    pub fn is_opened(self, seq: u32) -> bool {
        self.choices.read_value().get(&seq).copied().unwrap_or(self.marked == Some(seq))
    }

    pub fn draw_soon(self, changed: Vec<u32>) {
        let mut undrawn = self.undrawn.write_value();
        if undrawn.is_none() {
            request_animation_frame(move || _ = self.draw());
            // The page applies the changes between these two callbacks, before the frame is
            // painted.
            self.tail.keep_up();
        }
        undrawn.get_or_insert_default().extend(changed);
    }

    fn draw(self) -> Option<()> {
        let changed = self.undrawn.try_write_value()?.take()?;
        let is_behind = self.buffer.write_value().advance(untrack(|| self.tail.is_following()));
        let edges = [Side::Earlier, Side::Later].map(|side| self.buffer.read_value().edge(side));
        let mut changes = self.changes.write_value();
        changes.retain(|seq, _| (edges[0]..=edges[1]).contains(&Some(*seq)));
        changed.iter().filter_map(|seq| changes.get(seq)).for_each(Notify::notify);
        self.outline.notify();
        is_behind.then(|| self.draw_soon(Vec::new()))
    }

    /// Derives a value from the blocks, and works it out again whenever they are drawn.
    pub fn watch<T>(self, derive: impl Fn(&BlockBuffer) -> T + Send + Sync + 'static) -> Memo<T>
    where
        T: PartialEq + Send + Sync + 'static,
    {
        Memo::new(move |_| {
            self.outline.track();
            derive(&self.buffer.read_value())
        })
    }

    /// The block that begins with event `seq`.
    pub fn block(self, seq: u32) -> Memo<Content> {
        let trigger = self.changes.write_value().entry(seq).or_default().clone();
        Memo::new(move |_| {
            trigger.track();
            self.buffer.read_value().content(seq).cloned().unwrap_or(Content::Text(String::new()))
        })
    }

    /// Only the last block can gain text.
    pub fn is_last(self, seq: u32) -> bool {
        self.buffer.read_value().held.blocks.last().is_some_and(|block| block.seq == seq)
    }

    /// Draws more on one side, from the server if need be, and holds the reader's place.
    pub fn load(self, side: Side) {
        self.tail.stop();
        let (edge, (held, _), as_of) =
            self.buffer.with_value(|it| (it.edge(side), it.beyond(side), it.held.last_seq));
        if held > 0 {
            return self.widen(side);
        }
        if self.waiting.read_value().is_some() {
            return;
        }
        self.waiting.set_value(Some(Vec::new()));
        let (before, after) = if side == Side::Earlier { (edge, None) } else { (None, edge) };
        let wanted = RunPageParams {
            before,
            after,
            event: None,
            as_of: Some(as_of),
            ..self.params.get_value()
        };
        spawn_local(async move {
            let answer = load_run(wanted).await;
            let Some(events) = self.waiting.try_update_value(Option::take) else { return };
            match answer {
                Ok(data) => {
                    self.buffer.write_value().join(side, data.window);
                    self.widen(side);
                }
                Err(fault) => self.commands.report(&Err(fault)),
            }
            self.append(events.unwrap_or_default());
        });
    }

    fn widen(self, side: Side) {
        self.buffer.read_value().edge(side).map(tail::hold_in_place);
        self.buffer.write_value().widen(side);
        self.outline.notify();
    }

    /// Fetches the whole of a call that was abridged.
    pub fn load_whole_call(self, seq: u32) {
        let run = self.params.read_value().run.clone();
        spawn_local(async move {
            let whole = match load_call(run, seq).await {
                Ok(whole) => whole,
                Err(fault) => return self.commands.report(&Err(fault)),
            };
            let Some(mut buffer) = self.buffer.try_write_value() else { return };
            // A call that is no longer abridged has had a later event, which is newer than this
            // answer.
            if let Some(index) = buffer.index_of(seq)
                && let Content::Tool(tool) = &mut buffer.held.blocks[index].content
                && tool.is_abridged
            {
                *tool = whole;
                self.draw_soon(vec![seq]);
            }
        });
    }

    pub fn address(self) -> String {
        let params = self.params.read_value();
        format!("/runs/{}?attempt={}", params.run, params.attempt.unwrap_or(1))
    }

    pub fn address_of(self, seq: u32) -> String {
        format!("/runs/{}?event={seq}#event-{seq}", self.params.read_value().run)
    }

    /// The rows to draw.
    pub fn rows(self) -> Memo<Vec<TranscriptRow>> {
        Memo::new(move |before: Option<&Vec<TranscriptRow>>| {
            self.outline.track();
            self.buffer.read_value().rows(before.map_or(&[], Vec::as_slice))
        })
    }
}
