//! Draws a transcript's rows in sheets of a few rows each. The browser does not lay out a sheet
//! that is off the screen, so a long transcript stays fast.

use super::{block_buffer::TranscriptRow, blocks, transcript::Transcript};
use crate::{
    reactive::{self, part},
    time::clock,
    ui::StatusIcon,
    view::*,
};
use contract::{RunStatus, transcript::Content};

pub fn sheets(transcript: Transcript, rows: Memo<Vec<TranscriptRow>>) -> AnyView {
    let was_drawn = StoredValue::new(false);
    Effect::new(move || was_drawn.set_value(true));
    let sheets = move || rows.read().chunk_by(|a, b| a.sheet == b.sheet).map(Vec::from).collect();
    let draw = move |rows| sheet(transcript, rows, was_drawn.get_value());
    reactive::rows(sheets, |rows: &Vec<TranscriptRow>| rows[0].sheet, draw)
}

/// A sheet that `is_added` to an open page is laid out once before the browser may skip it, since a
/// guess at its height would move what is being read.
fn sheet(transcript: Transcript, rows: Memo<Vec<TranscriptRow>>, is_added: bool) -> AnyView {
    let is_unmeasured = RwSignal::new(is_added);
    if is_added {
        request_animation_frame(move || {
            request_animation_frame(move || _ = is_unmeasured.try_set(false))
        });
    }
    let row = move |TranscriptRow { key: key @ (seq, is_group), .. }| match is_group {
        false => blocks::block(transcript, seq),
        true => {
            let members = part(rows, move |rows| {
                let own = rows.iter().find(|row| row.key == key);
                own.map(|row| row.members.clone()).unwrap_or_default()
            });
            call_group(transcript, members)
        }
    };
    view! {
        <div class="sheet" class:unmeasured=is_unmeasured>
            <For each=move || rows.get() key=|row| row.key children=row />
        </div>
    }
}

/// Folds several calls under a line such as "8 tool calls, 14 s". It starts open if the operator
/// has opened one of them.
fn call_group(transcript: Transcript, members: Memo<Vec<u32>>) -> AnyView {
    let clock = clock();
    let starts_open = members.read_untracked().iter().any(|seq| transcript.is_opened(*seq));
    let extent = transcript.watch(move |buffer| {
        let members = members.read();
        let [first, last] = [members.first()?, members.last()?].map(|seq| buffer.content(*seq));
        let (Content::Tool(first), Content::Tool(last)) = (first?, last?) else { return None };
        Some((members.len(), first.started_at, last.result.as_ref()?.at))
    });
    let summary = move || {
        let (count, start, end) = extent.get()?;
        Some(format!("{count} tool calls, {}", clock.span(start, Some(end))))
    };
    view! {
        <details class="fold" open=starts_open>
            <summary
                class="rounded-control border bg-card px-3"
                on:click=move |_| transcript.tail.stop()
            >
                <StatusIcon status=RunStatus::Completed />
                {summary}
            </summary>
            <div class="mt-2 space-y-2 pl-4">
                <For
                    each=move || members.get()
                    key=|seq| *seq
                    children=move |seq| blocks::block(transcript, seq)
                />
            </div>
        </details>
    }
}
