//! What the pages that show the workspace say about it.

use crate::{
    commands::CommandButton,
    navigation::editor_of,
    outcome::Verb,
    time::clock,
    ui::{Callout, Empty, Tone},
    view::*,
};
use contract::{ProposedChange, RenderedDocument, WorkspaceState};

const LAYOUT: &str = "<Department>/Projects/<Project>/*.md\n<Department>/Skills/<skill>/SKILL.md\n\
    .forge/agents/*.yaml\n.forge/forge.yaml";

#[component]
pub fn RefreshButton(state: Memo<WorkspaceState>) -> AnyView {
    view! {
        <Show when=move || state.read().source.is_some()>
            <CommandButton verb=Verb::Refresh subject="workspace".to_owned()>
                "Refresh"
            </CommandButton>
        </Show>
    }
}

/// Links to a form that writes to the workspace, if there is one.
#[component]
pub fn NewButton(state: Memo<WorkspaceState>, href: &'static str, label: &'static str) -> AnyView {
    view! {
        <Show when=move || state.read().source.is_some()>
            <a class="button primary" data-key="c" href=href>{label}</a>
        </Show>
    }
}

/// Markdown can hold text that is not rendered, and the next agent reads all of it. So the source
/// is there to open.
pub fn rendered_document(
    RenderedDocument { source, html, has_comments }: RenderedDocument,
) -> AnyView {
    let (label, class) = match has_comments {
        true => ("Source, with hidden comments", "text-amber"),
        false => ("Source", "text-muted"),
    };
    let source = (!source.is_empty()).then(|| {
        view! {
            <details class="fold mt-4">
                <summary class=class>{label}</summary>
                <pre class="font-mono text-xs whitespace-pre-wrap wrap-anywhere">{source}</pre>
            </details>
        }
    });
    view! { <div><div class="markdown max-w-[80ch]" inner_html=html />{source}</div> }
}

/// Shows why the workspace could not be read, and the warnings that belong to no project or skill.
#[component]
pub fn WorkspaceProblems(state: Memo<WorkspaceState>) -> AnyView {
    let clock = clock();
    let problem = move || {
        let WorkspaceState { problem, read_at, .. } = state.get();
        let age = read_at.map(|at| format!(" This is the copy from {}.", clock.day_and_time(at)));
        problem.map(|problem| {
            view! {
                <Callout tone=Tone::Red>
                    <p>"The workspace cannot be read. "{problem}{age}</p>
                </Callout>
            }
        })
    };
    view! {
        <div class="*:mb-4">
            {problem}
            {move || view! { <Warnings warnings=state.get().warnings /> }}
        </div>
    }
}

#[component]
pub fn Warnings(warnings: Vec<String>) -> AnyView {
    let has_any = !warnings.is_empty();
    // A file that cannot be used is listed nowhere else, so its warning leads to the editor.
    let line = |warning: String| {
        let path =
            warning.split(": ").next().filter(|it| it.starts_with(".forge/") && it.ends_with("ml"));
        let edit =
            path.map(|path| view! { " "<a class="link" href=editor_of(path, "")>"Edit it"</a> });
        view! { <p>{warning}{edit}</p> }
    };
    let lines = warnings.into_iter().map(line).collect_view();
    has_any.then(|| view! { <Callout tone=Tone::Amber>{lines}</Callout> }).into_any()
}

#[component]
pub fn NothingInWorkspace(state: Memo<WorkspaceState>, what: &'static str) -> AnyView {
    let words = move || match state.get() {
        WorkspaceState { offered_folder: Some(folder), .. } => format!(
            "There is no workspace yet. Forge can make one in {folder}. To use a folder or a git \
             URL of your own, laid out like this, set FORGE_WORKSPACE and restart Forge."
        ),
        WorkspaceState { source: None, .. } => "Set FORGE_WORKSPACE to a folder or a git URL that \
            is laid out like this, then restart Forge."
            .to_owned(),
        WorkspaceState { source: Some(source), read_at: None, .. } => {
            format!("Forge has not read {source} yet.")
        }
        WorkspaceState { source: Some(source), .. } => {
            format!("There are no {what} in {source}. Forge looks for these:")
        }
    };
    view! {
        <Empty>
            <p>{words}</p>
            <pre class="output max-w-full text-left text-text" tabindex="0">{LAYOUT}</pre>
            <Show when=move || state.read().offered_folder.is_some()>
                <CommandButton
                    verb=Verb::CreateWorkspace
                    subject="workspace".to_owned()
                    class="button primary"
                >
                    "Make a workspace"
                </CommandButton>
            </Show>
        </Empty>
    }
}

pub fn proposed_change(ProposedChange { path, digest, widenings }: ProposedChange) -> AnyView {
    let subject = format!("{digest} {path}");
    view! {
        <Callout tone=Tone::Amber>
            <p class="font-medium">
                {format!("A change to {path} takes effect once you accept it.")}
            </p>
            <ul class="list-disc pl-5">
                {widenings.into_iter().map(|it| view! { <li>{it}</li> }).collect_view()}
            </ul>
            <CommandButton verb=Verb::Accept subject>"Accept change"</CommandButton>
        </Callout>
    }
}
