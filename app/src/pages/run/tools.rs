//! Tool calls. A call and its result share one row.

use super::transcript::Transcript;
use crate::{
    time::clock,
    ui::{Icon, StatusIcon, shapes},
    view::*,
};
use contract::{RunStatus, transcript::ToolUse};
use leptos::ev::MouseEvent;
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
            view! { <StatusIcon status /><span class="sr-only">{status.to_string()}</span> }
        }
        None => view! { <Icon shape=shapes::QUESTION class="text-muted" /> },
    };
    let took = move || match status.get() {
        Some(_) => tool
            .with(|tool| clock.span(tool.started_at, tool.result.as_ref().map(|result| result.at))),
        None => "no result".to_owned(),
    };
    let is_open = Memo::new(move |_| {
        let by_default = status.get() == Some(RunStatus::Failed) || transcript.marked == Some(seq);
        transcript.choices.read_value().get(&seq).copied().unwrap_or(by_default)
    });
    let set_open = move |open: bool| {
        transcript.choices.write_value().insert(seq, open);
        transcript.tail.stop();
        if open && tool.read_untracked().is_abridged {
            transcript.load_whole_call(seq);
        }
    };
    let choose = move |_| {
        let chosen = transcript.choices.read_value().get(&seq).copied();
        set_open(!chosen.unwrap_or(is_open.get_untracked()));
    };
    // This link serves a call that is open without a click: one that failed, or any if scripts are
    // off.
    let the_rest = move || {
        let load = move |click: MouseEvent| {
            click.prevent_default();
            set_open(true);
        };
        view! {
            <a class="button" href=transcript.address_of(seq) on:click=load>
                "Load the whole call"
            </a>
        }
    };
    let name = tool.read_untracked().name.clone();
    view! {
        <details class="fold rounded-control border bg-card px-3" open=is_open>
            <summary on:click=choose>
                {icon}
                <span class="max-w-[60%] shrink-0 truncate font-mono text-code font-medium">
                    {short_name(&name)}
                </span>
                <span class="flex-1 truncate text-muted">
                    {move || tool.read().main_argument()}
                </span>
                <span class="whitespace-nowrap text-muted tabular-nums">{took}</span>
            </summary>
            <div class="space-y-2 pt-1 pb-3">
                {move || {
                    long_text(format!("Arguments to {name}"), indented(&tool.read().arguments))
                }}
                {move || {
                    tool.get().result.map(|result| long_text("Result".to_owned(), result.text))
                }}
                {move || tool.read().is_abridged.then(the_rest)}
            </div>
        </details>
    }
}

fn long_text(title: String, whole: String) -> AnyView {
    let by_lines = whole.match_indices('\n').nth(SHOWN_LINES - 1).map(|(at, _)| at + 1);
    let by_chars = whole.char_indices().nth(SHOWN_CHARS).map(|(at, _)| at);
    let (start, rest) =
        whole.split_at(by_lines.into_iter().chain(by_chars).min().unwrap_or(whole.len()));
    let more = |rest: String| {
        view! {
            <details class="group">
                <summary class="button my-2 list-none font-sans group-open:hidden">
                    "Show all"
                </summary>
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
}

/// LibreChat names an MCP tool `<tool>_mcp_<server>`.
fn short_name(name: &str) -> String {
    name.rsplit_once("_mcp_").map_or(name, |(tool, _)| tool).to_owned()
}

/// Pretty-prints arguments that are JSON and longer than a line.
fn indented(arguments: &str) -> String {
    let parsed = serde_json::from_str::<Value>(arguments).ok().filter(|_| arguments.len() > 80);
    parsed.map_or(arguments.to_owned(), |value| format!("{value:#}"))
}
