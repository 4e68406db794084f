//! Draws a whole transcript: its prompt, its rows, and the controls around them.

use super::{blocks, paging, sheets, tail, transcript::Transcript};
use crate::{reactive::part, view::*};

pub fn transcript_view(transcript: Transcript, label: &'static str) -> AnyView {
    let rows = transcript.rows();
    let is_empty = part(rows, Vec::is_empty);
    let silence = move || match (transcript.job.read().is_some(), transcript.is_live.get()) {
        _ if !is_empty.get() => None,
        (false, _) => None,
        (true, true) => Some("Waiting for the agent's first words."),
        (true, false) => Some("The agent wrote nothing."),
    };
    let prompt = part(transcript.job, |job| Some(job.as_ref()?.task_prompt.clone()));
    Effect::new(move |_| transcript.marked.map(tail::reveal));
    view! {
        <section aria-label=label class="space-y-3">
            {move || {
                prompt.get().map(|prompt| blocks::folded_text("Prompt", Signal::stored(prompt)))
            }}
            {paging::above(transcript)}
            <div class="space-y-3 empty:hidden">{sheets::sheets(transcript, rows)}</div>
            {move || silence().map(|words| view! { <p class="text-muted">{words}</p> })}
            {paging::below(transcript)}
        </section>
        {paging::jump_to_latest(transcript)}
        {transcript.tail.landing()}
    }
}
