//! Tool calls. A call and its result share one row.

use super::{blocks, transcript::Transcript};
use crate::{
    loading::part,
    time::clock,
    ui::{Icon, StateIcon, shapes},
};
use contract::{
    RunStatus, text,
    transcript::{Content, ToolUse},
};
use leptos::prelude::*;
use serde_json::Value;

const SHOWN_LINES: usize = 40;
const SHOWN_CHARS: usize = 4_000;

pub fn call(transcript: Transcript, seq: u32, tool: Memo<ToolUse>) -> AnyView {
    let clock = clock();
    let status = Memo::new(move |_| match &tool.read().result {
        Some(result) if result.failed => Some(RunStatus::Failed),
        Some(_) => Some(RunStatus::Completed),
        None => transcript.is_live.get().then_some(RunStatus::Running),
    });
    let icon = move || match status.get() {
        Some(status) => {
            view! { <StateIcon status /><span class="sr-only">{status.to_string()}</span> }
                .into_any()
        }
        None => view! { <Icon shape=shapes::QUESTION class="text-muted" /> }.into_any(),
    };
    let took = move || match status.get() {
        Some(_) => tool
            .with(|tool| clock.span(tool.started_at, tool.result.as_ref().map(|result| result.at))),
        None => "no result".to_owned(),
    };
    let is_marked = transcript.marked() == Some(seq);
    let is_open = Memo::new(move |_| {
        let by_default = is_marked || status.get() == Some(RunStatus::Failed);
        transcript.choices.read_value().get(&seq).copied().unwrap_or(by_default)
    });
    let choose = move |_| {
        let was_open =
            transcript.choices.read_value().get(&seq).copied().unwrap_or(is_open.get_untracked());
        transcript.choices.write_value().insert(seq, !was_open);
        transcript.tail.stop();
    };
    let (arguments, output) = (
        part(tool, |tool| tool.arguments.clone()),
        part(tool, |tool| Some(tool.result.clone()?.text)),
    );
    let name = tool.read_untracked().name.clone();
    view! {
        <details class="fold rounded-control border bg-card px-3" open=is_open>
            <summary on:click=choose>
                {icon}
                <span class="max-w-[60%] shrink-0 truncate font-mono text-code font-medium">{short_name(&name)}</span>
                <span class="flex-1 truncate text-muted">{move || main_argument(&arguments.read())}</span>
                <span class="whitespace-nowrap text-muted tabular-nums">{took}</span>
            </summary>
            <div class="space-y-2 pt-1 pb-3">
                {move || long_text(format!("Arguments to {name}"), indented(&arguments.read()))}
                {move || output.get().map(|output| long_text("Result".to_owned(), output))}
            </div>
        </details>
    }
    .into_any()
}

/// "8 tool calls, 14 s". It starts open if the operator has opened a call that it takes in.
pub fn group(transcript: Transcript, members: Memo<Vec<u32>>) -> AnyView {
    let clock = clock();
    let is_wanted = |seq: &u32| {
        transcript.choices.read_value().get(seq) == Some(&true) || transcript.marked() == Some(*seq)
    };
    let starts_open = members.read_untracked().iter().any(is_wanted);
    let summary = move || {
        let members = members.read();
        let [first, last] =
            [members.first()?, members.last()?].map(|seq| transcript.block(*seq).get_untracked());
        let (Content::Tool(first), Content::Tool(last)) = (first, last) else { return None };
        Some(format!(
            "{} tool calls, {}",
            members.len(),
            clock.span(first.started_at, Some(last.result?.at))
        ))
    };
    view! {
        <details class="fold" open=starts_open>
            <summary class="rounded-control border bg-card px-3" on:click=move |_| transcript.tail.stop()>
                <StateIcon status=RunStatus::Completed />
                {summary}
            </summary>
            <div class="mt-2 space-y-2 pl-4">
                <For each=move || members.get() key=|seq| *seq children=move |seq| blocks::block(transcript, seq) />
            </div>
        </details>
    }
    .into_any()
}

fn long_text(title: String, whole: String) -> AnyView {
    let by_lines = whole.match_indices('\n').nth(SHOWN_LINES - 1).map(|(at, _)| at + 1);
    let by_chars = whole.char_indices().nth(SHOWN_CHARS).map(|(at, _)| at);
    let (start, rest) =
        whole.split_at(by_lines.into_iter().chain(by_chars).min().unwrap_or(whole.len()));
    let more = |rest: String| {
        view! {
            <details class="group">
                <summary class="button my-2 list-none font-sans group-open:hidden">"Show all"</summary>
                <div>{rest}</div>
            </details>
        }
    };
    view! {
        <p class="text-xs text-muted">{title}</p>
        <div class="output whitespace-pre-wrap">
            {start.to_owned()}
            {(!rest.is_empty()).then(|| more(rest.to_owned()))}
        </div>
    }
    .into_any()
}

/// LibreChat names an MCP tool `<tool>_mcp_<server>`.
fn short_name(name: &str) -> String {
    name.rsplit_once("_mcp_").map_or(name, |(tool, _)| tool).to_owned()
}

/// The first argument that is text, or else all of them.
fn main_argument(arguments: &str) -> String {
    let parsed: Value = serde_json::from_str(arguments).unwrap_or_default();
    let texts = parsed.as_object().into_iter().flatten().filter_map(|(name, value)| {
        Some((arguments.find(&format!("\"{name}\""))?, value.as_str()?))
    });
    text::shorten(texts.min().map_or(arguments, |(_, text)| text), 120)
}

/// Only text that is long and on one line gains from it.
fn indented(arguments: &str) -> String {
    let parsed = serde_json::from_str::<Value>(arguments).ok().filter(|_| arguments.len() > 80);
    parsed.map_or(arguments.to_owned(), |value| format!("{value:#}"))
}
