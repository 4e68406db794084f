//! Draws one block of a transcript.

use super::{paging, steer, tools, transcript::Transcript};
use crate::{
    markdown::{GrowingMarkdown, Markdown},
    reactive::part,
    time::clock,
    ui::{Callout, Tone},
    view::*,
    words::plain,
};
use contract::transcript::Content;

pub fn block(transcript: Transcript, seq: u32) -> AnyView {
    let content = transcript.block(seq);
    let text = || {
        part(content, |content| match content {
            Content::Text(text) | Content::Reasoning(text) => text.clone(),
            _ => String::new(),
        })
    };
    let body = match content.get_untracked() {
        Content::Text(_) if transcript.is_last(seq) => {
            view! { <GrowingMarkdown text=text() /> }
        }
        Content::Text(text) => view! { <Markdown text /> },
        Content::Reasoning(_) => folded_text("Reasoning", text().into()),
        Content::Tool(first) => {
            let tool = part(content, move |content| {
                if let Content::Tool(tool) = content { tool } else { &first }.clone()
            });
            tools::call(transcript, seq, tool)
        }
        Content::Error(message) => {
            view! { <Callout tone=Tone::Red><p class="whitespace-pre-wrap">{message}</p></Callout> }
        }
        Content::Note(message) => note(plain(&message)),
        Content::Steer { text, from, at, is_read: false } => steer::sent_message(text, from, at),
        Content::Steer { text, at, is_read: true, .. } => note(format!(
            "The agent took in “{}” at {}",
            contract::text::headline(&text, 40),
            clock().format(at, "%H:%M:%S")
        )),
        Content::File(file) => note(format!("The agent made the file {}", file.name)),
        Content::Unknown { name, data } => view! {
            <details class="fold text-muted">
                <summary>{format!("An event of a kind that Forge does not know: {name}")}</summary>
                <pre class="output whitespace-pre-wrap">{data}</pre>
            </details>
        },
    };
    let id = format!("event-{seq}");
    if transcript.marked != Some(seq) {
        return view! { <div id=id>{body}</div> };
    }
    view! {
        <div
            id=id
            tabindex="-1"
            class="rounded-control bg-amber-tint outline-8 outline-offset-0 outline-amber-tint"
        >
            {body}
            <p class="mt-2 flex items-center gap-2 not-has-[a]:hidden">
                {paging::next_error(transcript, Some(seq))}
            </p>
        </div>
    }
}

fn note(message: String) -> AnyView {
    let class = "flex items-center gap-3 text-xs text-muted before:flex-1 before:border-t \
        after:flex-1 after:border-t";
    view! { <p class=class>{message}</p> }
}

pub fn folded_text(title: &'static str, text: Signal<String>) -> AnyView {
    view! {
        <details class="fold text-muted">
            <summary>{title}</summary>
            <p class="border-l-2 pl-4 whitespace-pre-wrap">{text}</p>
        </details>
    }
}
