//! The controls that page through a long transcript. All but "Jump to latest" are links, so they
//! work without scripts.

use super::{
    block_buffer::{BlockBuffer, Side},
    transcript::Transcript,
};
use crate::{
    ui::{Icon, shapes},
    view::*,
};
use contract::text;
use leptos::ev::MouseEvent;

pub fn above(transcript: Transcript) -> AnyView {
    let (earlier, errors) = (more(transcript, Side::Earlier), next_error(transcript, None));
    view! {
        <div class="flex flex-wrap items-center gap-2 [overflow-anchor:none] not-has-[a]:hidden">
            {earlier}
            {errors}
        </div>
    }
}

pub fn below(transcript: Transcript) -> AnyView {
    let has_more = transcript.watch(BlockBuffer::stops_short);
    let lacks_the_end = transcript.watch(|it| it.held.later > 0);
    let to_the_end = move || {
        let href = transcript.address();
        lacks_the_end
            .get()
            .then(|| view! { <a class="button" data-key="f" href=href>"Go to the end"</a> })
    };
    view! {
        <Show when=move || has_more.get() && !transcript.tail.is_following()>
            <div class="flex flex-wrap gap-2 [overflow-anchor:none]">
                {more(transcript, Side::Later)}
                {to_the_end}
            </div>
        </Show>
    }
}

/// The link that loads more blocks. Without scripts it opens them as a new page, and with scripts
/// it adds them to this one.
fn more(transcript: Transcript, side: Side) -> AnyView {
    let beyond = transcript.watch(move |it| {
        let (held, unfetched) = it.beyond(side);
        it.edge(side).zip(Some(held + unfetched).filter(|count| *count > 0))
    });
    let (parameter, word) =
        if side == Side::Earlier { ("before", "earlier") } else { ("after", "later") };
    let link = move |(edge, count): (u32, usize)| {
        let load = move |click: MouseEvent| {
            click.prevent_default();
            transcript.load(side);
        };
        let href = format!("{}&{parameter}={edge}", transcript.address());
        view! {
            <a class="button" href=href on:click=load>{format!("Load {word}, {count} more")}</a>
        }
    };
    (move || beyond.get().map(link)).into_any()
}

/// Leads to the first failure after the block `after`, and from the last one back to the first.
pub fn next_error(transcript: Transcript, after: Option<u32>) -> AnyView {
    let next = transcript.watch(move |it| {
        let errors = &it.held.errors;
        let passed = errors.partition_point(|seq| Some(*seq) <= after);
        let next = errors.get(passed).or(errors.first()).filter(|seq| Some(**seq) != after)?;
        let place = match after.is_some_and(|seq| errors.contains(&seq)) {
            true => format!("Error {passed} of {}", errors.len()),
            false => text::count(errors.len() as u64, "error"),
        };
        Some((*next, place))
    });
    let link = move |(seq, place): (u32, String)| {
        view! {
            <a class="button" href=transcript.address_of(seq)>
                <Icon shape=shapes::DOWN />
                "Next error"
            </a>
            <span class="text-muted">{place}</span>
        }
    };
    (move || next.get().map(link)).into_any()
}

pub fn jump_to_latest(transcript: Transcript) -> AnyView {
    let (tail, holds_the_end) = (transcript.tail, transcript.watch(|it| it.held.later == 0));
    let jump = move |_| {
        tail.follow();
        transcript.draw_soon(Vec::new());
    };
    let label = move || match tail.unseen.get() {
        0 => "Jump to latest".to_owned(),
        unseen => format!("Jump to latest, {unseen} new"),
    };
    let stops_short = transcript.watch(BlockBuffer::stops_short);
    let has_later_blocks =
        move || holds_the_end.get() && (transcript.is_live.get() || stops_short.get());
    // The row keeps a button's height when it is empty. Otherwise the page would shift under the
    // pointer whenever the operator reaches the end.
    view! {
        <Show when=move || tail.is_possible && has_later_blocks()>
            <div
                class="pointer-events-none sticky bottom-20 flex h-11 justify-center md:bottom-4 \
                    md:h-8"
            >
                <Show when=move || !tail.is_following()>
                    <button
                        class="button pointer-events-auto rounded-full!"
                        data-key="f"
                        on:click=jump
                    >
                        <Icon shape=shapes::DOWN />
                        {label}
                    </button>
                </Show>
            </div>
        </Show>
    }
}
