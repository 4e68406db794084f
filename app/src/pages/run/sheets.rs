//! Draws a transcript's rows a few to a sheet, so that a frame costs what is on the screen and not
//! what is in the page.

use super::{blocks, stretch::Row, tools, transcript::Transcript};
use crate::loading::{self, part};
use leptos::prelude::*;

pub fn sheets(transcript: Transcript, rows: Memo<Vec<Row>>) -> AnyView {
    let was_drawn = StoredValue::new(false);
    Effect::new(move || was_drawn.set_value(true));
    let sheets = move || rows.read().chunk_by(|a, b| a.sheet == b.sheet).map(Vec::from).collect();
    let draw = move |rows| sheet(transcript, rows, was_drawn.get_value());
    loading::rows(sheets, |rows: &Vec<Row>| rows[0].sheet, draw)
}

/// One that `is_added` to the page is laid out once before it may be skipped, since a guess at its
/// height would move what is being read.
fn sheet(transcript: Transcript, rows: Memo<Vec<Row>>, is_added: bool) -> AnyView {
    let is_unmeasured = RwSignal::new(is_added);
    if is_added {
        request_animation_frame(move || {
            request_animation_frame(move || _ = is_unmeasured.try_set(false))
        });
    }
    let row = move |Row { key: key @ (seq, is_group), .. }| match is_group {
        false => blocks::block(transcript, seq),
        true => {
            let members = part(rows, move |rows| {
                let own = rows.iter().find(|row| row.key == key);
                own.map(|row| row.members.clone()).unwrap_or_default()
            });
            tools::group(transcript, members)
        }
    };
    view! {
        <div class="sheet" class:unmeasured=is_unmeasured>
            <For each=move || rows.get() key=|row| row.key children=row />
        </div>
    }
    .into_any()
}
