//! A changed file and its diff.

use crate::{
    ui::{Tone, humanise},
    view::*,
};
use contract::{ChangeKind, Diff, FileChange, Passage, RunLink, Span};

const OTHER_RUNS_NAMED: usize = 5;

pub fn diff_view(Diff { passages, note, .. }: Diff) -> AnyView {
    let span = |span| match span {
        Span::Kept(text) => view! { <span>{text}</span> },
        Span::Removed(text) => view! { <del>{text}</del> },
        Span::Added(text) => view! { <ins>{text}</ins> },
    };
    let passage = |Passage { line, spans }| {
        view! {
            <div class="passage">
                <span class="text-xs text-muted select-none">{format!("Line {line}")}</span>
                <p>{spans.into_iter().map(span).collect_view()}</p>
            </div>
        }
    };
    view! {
        <div class="diff">
            {passages.into_iter().map(passage).collect_view()}
            {note.map(|note| view! { <p class="p-3 text-muted">{note}</p> })}
        </div>
    }
}

pub fn kind_label(kind: ChangeKind) -> AnyView {
    let tone = match kind {
        ChangeKind::Added => Tone::Green,
        ChangeKind::Modified | ChangeKind::Renamed => Tone::Blue,
        ChangeKind::Deleted => Tone::Red,
    };
    let word = if kind == ChangeKind::Modified { "Changed".to_owned() } else { humanise(kind) };
    let class = format!("shrink-0 rounded-full px-2 py-0.5 text-xs font-medium {}", tone.tinted());
    view! { <span class=class>{word}</span> }
}

/// `action` stands beside the file's name.
pub fn file_change(change: FileChange, action: Option<AnyView>) -> AnyView {
    let FileChange { path, old_path, change: kind, diff, exact, other_runs, .. } = change;
    let name = match kind {
        ChangeKind::Deleted => path.into_any(),
        _ => {
            let href = crate::navigation::with_query("/files", "path", &path);
            view! { <a class="hover:underline" href=href>{path}</a> }
        }
    };
    let more = other_runs
        .len()
        .checked_sub(OTHER_RUNS_NAMED + 1)
        .map(|it| format!(" and {} more", it + 1));
    let other = |(index, RunLink { id, name })| {
        view! {
            {if index == 0 { " Also live: " } else { ", " }}
            <a class="link" href=format!("/runs/{id}/changes")>{name}</a>
        }
    };
    let doubt = (!exact).then(|| {
        let others = other_runs.into_iter().take(OTHER_RUNS_NAMED).enumerate().map(other);
        view! {
            <p class="text-muted">
                "Made while this ran, so it may be someone else's."{others.collect_view()}{more}
            </p>
        }
    });
    view! {
        <div class="space-y-2">
            <div class="flex flex-wrap items-center gap-2">
                {kind_label(kind)}
                <p class="min-w-0 flex-1 basis-48 font-mono text-code">
                    {old_path.map(|old| format!("{old} → "))}{name}
                </p>
                {action}
            </div>
            {doubt}
            {diff_view(diff)}
        </div>
    }
}
