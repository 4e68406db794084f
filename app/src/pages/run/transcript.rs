//! The blocks of one job that are on the page, and how they grow at either end.

use super::{Wanted, blocks, load_run, tail::Tail, tools};
use crate::{commands::commands, loading::part};
use contract::{
    Event, Job, JobStatus,
    transcript::{self, Block, Content, Window},
};
use leptos::{ev::MouseEvent, prelude::*, task::spawn_local};
use std::collections::HashMap;

/// While the page follows the end, it lets go of old blocks past this many.
const MOST_BLOCKS: usize = 600;
const SMALLEST_GROUP: usize = 5;

#[derive(Clone, Copy)]
pub struct Transcript {
    place: StoredValue<Wanted>,
    window: StoredValue<Window>,
    /// Fires when a block comes or goes, or a call gets its result.
    outline: Trigger,
    /// Each fires when its block changes, so that new text redraws one block and no other.
    changes: StoredValue<HashMap<u32, ArcTrigger>>,
    /// The folds that the operator has opened or closed.
    pub choices: StoredValue<HashMap<u32, bool>>,
    job: Memo<Option<Job>>,
    pub is_live: Memo<bool>,
    pub tail: Tail,
}

/// One block, or tool calls that all worked, by the `seq` of each.
#[derive(Clone, PartialEq)]
struct Row(Vec<u32>);

impl Transcript {
    /// `fills_page` says that the page scrolls with it, and so can follow its end.
    pub fn new(place: Wanted, window: Window, job: Memo<Option<Job>>, fills_page: bool) -> Self {
        let is_live =
            part(job, |job| job.as_ref().is_some_and(|job| job.status == JobStatus::Running));
        let tail = Tail::new(
            fills_page,
            is_live.get_untracked() && window.later == 0 && place.event.is_none(),
        );
        let (place, window) = (StoredValue::new(place), StoredValue::new(window));
        let (outline, changes, choices) = Default::default();
        Self { place, window, outline, changes, choices, job, is_live, tail }
    }

    pub fn append(self, events: Vec<Event>) {
        let mut window = self.window.write_value();
        if window.later > 0 || events.is_empty() {
            return;
        }
        let (count, mut changed) = (window.blocks.len(), Vec::new());
        for event in events {
            let index = transcript::fold(&mut window.blocks, event);
            changed.extend(
                index
                    .map(|index| &window.blocks[index])
                    .map(|block| (block.seq, matches!(block.content, Content::Tool(_)))),
            );
        }
        let added = window.blocks.len() - count;
        if self.tail.is_following() {
            let surplus = window.blocks.len().saturating_sub(MOST_BLOCKS);
            window.earlier += window.blocks.drain(..surplus).count();
        }
        drop(window);
        if added > 0 || changed.iter().any(|(_, is_tool)| *is_tool) {
            self.outline.notify();
        }
        changed.into_iter().for_each(|(seq, _)| self.trigger(seq).notify());
        self.tail.grew(added);
    }

    /// The block that begins with event `seq`. It keeps its last value if the block is let go.
    pub fn block(self, seq: u32) -> Memo<Content> {
        let trigger = self.trigger(seq);
        Memo::new(move |last: Option<&Content>| {
            trigger.track();
            let blocks = &self.window.read_value().blocks;
            let found = blocks.binary_search_by_key(&seq, |block| block.seq).ok();
            found
                .map(|index| &blocks[index].content)
                .or(last)
                .cloned()
                .unwrap_or(Content::Text(String::new()))
        })
    }

    /// The block that holds the event which the page's address names.
    pub fn marked(self) -> Option<u32> {
        let event = self.place.read_value().event?;
        self.window
            .read_value()
            .blocks
            .iter()
            .map(|block| block.seq)
            .take_while(|seq| *seq <= event)
            .last()
    }

    fn trigger(self, seq: u32) -> ArcTrigger {
        self.changes.write_value().entry(seq).or_default().clone()
    }

    pub fn view(self, label: &'static str) -> AnyView {
        let rows = Memo::new(move |_| {
            self.outline.track();
            rows(&self.window.read_value().blocks)
        });
        let row = move |Row(seqs)| match seqs[..] {
            [seq] => blocks::block(self, seq),
            [first, ..] => {
                let members = part(rows, move |rows| {
                    rows.iter().find(|row| row.0[0] == first).map(|row| row.0.clone())
                });
                tools::group(self, part(members, |members| members.clone().unwrap_or_default()))
            }
            [] => ().into_any(),
        };
        let is_empty = part(rows, Vec::is_empty);
        let silence = move || match (self.job.read().is_some(), self.is_live.get()) {
            _ if !is_empty.get() => None,
            (false, _) => None,
            (true, true) => Some("Waiting for the agent's first words."),
            (true, false) => Some("The agent wrote nothing."),
        };
        let prompt = part(self.job, |job| Some(job.as_ref()?.task_prompt.clone()));
        let later = self.window.read_value().later;
        Effect::new(move |_| {
            self.marked().map(|seq| request_animation_frame(move || super::tail::reveal(seq)))
        });
        view! {
            <section aria-label=label class="space-y-3">
                {move || prompt.get().map(|prompt| blocks::folded_text("Prompt", Signal::stored(prompt)))}
                {move || self.earlier_link()}
                <For each=move || rows.get() key=|row| (row.0[0], row.0.len() > 1) children=row />
                {move || silence().map(|words| view! { <p class="text-muted">{words}</p> })}
                {(later > 0).then(|| view! { <a class="button" href=self.address()>{format!("Go to the end, {later} later")}</a> })}
            </section>
            {self.tail.button(self.is_live)}
        }
        .into_any()
    }

    fn address(self) -> String {
        let place = self.place.read_value();
        format!("/runs/{}?attempt={}", place.run, place.attempt.unwrap_or(1))
    }

    /// Without scripts it is a link to the stretch before. With them, that is added above.
    fn earlier_link(self) -> Option<AnyView> {
        self.outline.track();
        let (commands, window) = (commands(), self.window.read_value());
        let first = window.blocks.first().filter(|_| window.earlier > 0)?.seq;
        let load = move |click: MouseEvent| {
            click.prevent_default();
            let wanted = Wanted { before: Some(first), event: None, ..self.place.get_value() };
            spawn_local(async move {
                match load_run(wanted).await {
                    Ok(shown) => _ = self.prepend(first, shown.window),
                    Err(fault) => commands.report(&Err(fault)),
                }
            });
        };
        let (href, label) = (
            format!("{}&before={first}", self.address()),
            format!("Load earlier, {} more", window.earlier),
        );
        Some(
            view! { <a class="button [overflow-anchor:none]" href=href on:click=load>{label}</a> }
                .into_any(),
        )
    }

    fn prepend(self, before: u32, earlier: Window) -> Option<()> {
        let mut window = self.window.try_write_value()?;
        window.blocks.first().filter(|first| first.seq == before)?;
        window.earlier = earlier.earlier;
        window.blocks.splice(..0, earlier.blocks);
        drop(window);
        self.tail.hold_position();
        self.outline.notify();
        Some(())
    }
}

fn rows(blocks: &[Block]) -> Vec<Row> {
    let worked = |block: &Block| matches!(&block.content, Content::Tool(tool) if tool.result.as_ref().is_some_and(|result| !result.failed));
    let stretches = blocks.chunk_by(|a, b| worked(a) && worked(b));
    let rows = stretches.flat_map(|blocks| {
        blocks.chunks(if blocks.len() < SMALLEST_GROUP { 1 } else { blocks.len() })
    });
    rows.map(|blocks| Row(blocks.iter().map(|block| block.seq).collect())).collect()
}
