//! One version of an artifact, or how it differs from another.

use crate::{
    fault::Fault,
    loading::redrawn,
    markdown::Markdown,
    time::clock,
    ui::{PageHeader, Tone, humanise},
    url_params::{path_id, query},
    view::*,
};
use contract::{Artifact, ArtifactKind, ArtifactVersion};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ArtifactPageData {
    artifact: Artifact,
    item_title: String,
    version: u32,
    content: String,
    /// The version that it is compared with, and the hunks that differ.
    changes: Option<(u32, Vec<DiffHunk>)>,
}

type DiffHunk = Vec<(char, String)>;

#[server(prefix = "/ui", endpoint = "artifact")]
async fn load_artifact(
    id: String,
    version: Option<u32>,
    against: Option<u32>,
) -> Result<ArtifactPageData, Fault> {
    let engine = crate::server::engine();
    let (artifact, mut content) = engine.work_items.artifact(&id.parse()?, version).await?;
    let (version, is_image) =
        (version.unwrap_or(artifact.versions.len() as u32), artifact.kind == ArtifactKind::Image);
    let changes = match against {
        Some(old) if !is_image => {
            Some((old, engine.work_items.differences(&artifact.id, old, version).await?))
        }
        old => old.map(|old| (old, Vec::new())),
    };
    if is_image || changes.is_some() {
        content.clear();
    }
    Ok(ArtifactPageData {
        item_title: engine.work_items.get(&artifact.work_item_id).await?.spec.title,
        artifact,
        version,
        content,
        changes,
    })
}

#[component]
pub fn ArtifactPage() -> AnyView {
    let (id, [version, against]) = (path_id(), ["version", "against"].map(query));
    let key = move || (id.get(), version.get().parse().ok(), against.get().parse().ok());
    redrawn(key, |(id, version, against)| load_artifact(id, version, against), show)
}

fn show(
    ArtifactPageData { artifact, item_title, version, content, changes }: ArtifactPageData,
) -> AnyView {
    let (clock, Artifact { id, work_item_id, name, kind, versions }) = (clock(), artifact);
    let download = |version: u32| format!("/api/artifacts/{id}/content?version={version}");
    let picture = |version| {
        view! {
            <img
                src=download(version)
                alt=format!("Version {version}")
                class="max-h-[70vh] max-w-full"
            />
        }
    };
    let heading = changes.as_ref().map_or(format!("Version {version}"), |(old, _)| {
        format!("Changes from version {old} to {version}")
    });
    let body = match (kind, changes) {
        (ArtifactKind::Image, changes) => view! {
            <div class="grid items-start gap-4 md:auto-cols-fr md:grid-flow-col">
                {changes.map(|(old, _)| picture(old))}
                {picture(version)}
            </div>
        },
        (_, Some((_, same))) if same.is_empty() => {
            view! { <p class="text-muted">"No line differs."</p> }
        }
        (_, Some((_, hunks))) => view! {
            <div class="divide-y font-mono text-code">
                {hunks.into_iter().map(hunk).collect_view()}
            </div>
        },
        (ArtifactKind::Document, None) => {
            view! { <div class="text-base"><Markdown text=content /></div> }
        }
        (_, None) => view! { <div class="font-mono text-code whitespace-pre-wrap">{content}</div> },
    };
    let entry = |ArtifactVersion { version: number, author, run_id, created_at }| {
        let page = format!("/artifacts/{id}?version={number}");
        let compare = |against: u32, label: String| {
            view! {
                <a
                    class="link"
                    href=format!(
                        "/artifacts/{id}?version={}&against={}",
                        against.max(number),
                        against.min(number)
                    )
                >
                    {label}
                </a>
            }
        };
        view! {
            <li class="py-2">
                <p class="flex flex-wrap justify-between gap-x-3">
                    <a
                        class="link aria-[current]:font-semibold"
                        href=page
                        aria-current=(number == version).then_some("true")
                    >
                        {format!("Version {number}")}
                    </a>
                    {if number == version {
                        (number > 1).then(|| compare(number - 1, "What changed".to_owned()))
                    } else {
                        Some(compare(version, format!("Compare with {version}")))
                    }}
                </p>
                <p class="mt-1 text-muted">
                    {match run_id {
                        Some(run) => {
                            view! { <a class="link" href=format!("/runs/{run}")>{author}</a> }
                        }
                        None => author.into_any(),
                    }}
                    ", "{move || clock.day_and_time(created_at)}
                </p>
            </li>
        }
    };
    let (entries, file, saved_as) =
        (versions.into_iter().rev().map(entry).collect_view(), download(version), name.clone());
    view! {
        <PageHeader title=name>
            <a class="button" href=file download=saved_as>"Download"</a>
        </PageHeader>
        <p class="-mt-4 mb-6 text-muted">
            {humanise(kind)}" for "
            <a class="link" href=format!("/work-items/{work_item_id}")>{item_title}</a>
        </p>
        <div class="items-start gap-10 lg:flex">
            <section aria-label="Content" class="card min-w-0 flex-1 p-4">
                <h2 class="mb-2 font-medium text-muted">{heading}</h2>
                {body}
            </section>
            <section aria-label="Versions" class="max-lg:mt-6 lg:w-72 lg:shrink-0">
                <h2 class="font-semibold">"Versions"</h2>
                <ul class="divide-y">{entries}</ul>
            </section>
        </div>
    }
}

fn hunk(lines: DiffHunk) -> AnyView {
    let line = |(mark, text): (char, String)| {
        let (colours, marked) = (
            |tone: Tone| format!("block px-2 no-underline {}", tone.tinted()),
            format!("{mark} {text}"),
        );
        match mark {
            '+' => view! { <ins class=colours(Tone::Green)>{marked}</ins> },
            '-' => view! { <del class=colours(Tone::Red)>{marked}</del> },
            _ => view! { <div class="px-2">{marked}</div> },
        }
    };
    view! {
        <div class="py-2 whitespace-pre-wrap">{lines.into_iter().map(line).collect_view()}</div>
    }
}
