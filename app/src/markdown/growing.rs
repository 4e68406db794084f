//! Markdown that is still being written. New text costs the same however much came before it, and
//! only the block that changed is redrawn, so a selection above it survives.

use super::{Chunk, CopyButton, finished, parse};
use crate::view::*;

/// The last two chunks are parsed again, since an unfinished line can still change the block before
/// its own.
const OPEN_CHUNKS: usize = 2;
const CHUNKS_ON_A_SHEET: usize = 8;

/// The start of the text, which no later text can change.
#[derive(Default)]
struct StablePrefix {
    bytes: usize,
    chunks: usize,
    /// The text has link definitions, such as `[1]: https://…`. They act on the whole text, so then
    /// no part of it is stable.
    has_definitions: bool,
}

impl StablePrefix {
    /// The chunks that may have changed since the last call, and the index of the first.
    fn read(&mut self, source: &str) -> (usize, Vec<Chunk>) {
        let rest = source.get(self.bytes..).unwrap_or_default();
        let (first, parsed) = (self.chunks, parse(rest, false));
        if parsed.has_definitions && !self.has_definitions {
            *self = Self { has_definitions: true, ..Self::default() };
            return self.read(source);
        }
        let stable = parsed.chunks.len().saturating_sub(OPEN_CHUNKS);
        if stable > 0 && !self.has_definitions {
            self.bytes += rest[..parsed.starts[stable]].rfind(['\n', '\r']).map_or(0, |at| at + 1);
            self.chunks += stable;
        }
        (first, parsed.chunks)
    }
}

/// `text` may change only by having more appended.
#[component]
pub fn GrowingMarkdown(text: Memo<String>) -> AnyView {
    let mut stable = StablePrefix::default();
    let (_, mut chunks) = stable.read(&text.read_untracked());
    // The chunks that are stable before the first draw share one signal.
    let early_count = stable.chunks;
    let late = chunks.split_off(early_count).into_iter().map(ArcRwSignal::new);
    let (late, early) = (RwSignal::new(late.collect::<Vec<_>>()), ArcRwSignal::new(chunks));
    let count = Memo::new(move |_| late.read().len());
    let own_early = early.clone();
    Effect::new(move || {
        let (first, mut fresh) = stable.read(&text.read());
        if first < early_count {
            set_if_changed(&own_early, fresh.drain(..early_count.min(fresh.len())).collect());
        }
        let (first, mut late) = (first.saturating_sub(early_count), late.write());
        late.truncate(first + fresh.len());
        for (index, chunk) in (first..).zip(fresh) {
            match late.get(index) {
                Some(known) => set_if_changed(known, chunk),
                None => late.push(ArcRwSignal::new(chunk)),
            }
        }
    });
    let block = move |index: usize| late.read_untracked().get(index).cloned().map(open_block);
    let sheet = move |first: usize| {
        let end = Memo::new(move |_| count.get().min(first + CHUNKS_ON_A_SHEET));
        view! {
            <div class="sheet">
                <For each=move || first..end.get() key=|index| *index children=block />
            </div>
        }
    };
    view! {
        <div class="markdown">
            {move || finished(&early.read())}
            <For
                each=move || (0..count.get()).step_by(CHUNKS_ON_A_SHEET)
                key=|first| *first
                children=sheet
            />
        </div>
    }
}

fn set_if_changed<T: PartialEq + 'static>(signal: &ArcRwSignal<T>, value: T) {
    if *signal.read_untracked() != value {
        signal.set(value);
    }
}

fn open_block(chunk: ArcRwSignal<Chunk>) -> AnyView {
    let chunk = RwSignal::from(chunk);
    let is_code = Memo::new(move |_| chunk.read().code.is_some());
    let copy = move || {
        view! { <CopyButton text=Signal::derive(move || chunk.get().code.unwrap_or_default()) /> }
    };
    view! {
        <div class:code-block=is_code>
            <div inner_html=move || chunk.read().html.clone() />
            {move || is_code.get().then(copy)}
        </div>
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PIECES: [&str; 26] = [
        "word",
        "é",
        " ",
        "\n",
        "\n",
        "\n\n",
        "\r\n",
        "\r",
        "    ",
        "\t",
        "- ",
        "1. ",
        "> ",
        "# ",
        "```",
        "---",
        "===",
        "|a|b|\n",
        "|-|-|",
        "*",
        "`",
        "<div>",
        "<!--",
        "-->",
        "[x]",
        "[x]: https://a.example",
    ];

    #[test]
    fn text_that_came_a_letter_at_a_time_reads_as_if_it_came_whole() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let pieces = &PIECES[..PIECES.len() - usize::from(seed % 4 > 0)];
            let whole: String = (0..50).filter_map(|_| random.choice(pieces).copied()).collect();
            let (mut stable, mut shown) = (StablePrefix::default(), Vec::new());
            for (end, _) in whole.char_indices() {
                let (first, fresh) = stable.read(&whole[..end]);
                shown.splice(first.., fresh);
                assert_eq!(shown, parse(&whole[..end], false).chunks, "{:?}", &whole[..end]);
            }
        }
    }

    #[test]
    fn only_the_end_of_a_long_text_is_read_again() {
        let (mut stable, text) = (StablePrefix::default(), "A paragraph.\n\n".repeat(1_000));
        stable.read(&text);
        let (first, fresh) = stable.read(&format!("{text}More"));
        assert_eq!((first, fresh.len()), (998, 3));
    }
}
