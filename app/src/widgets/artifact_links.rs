//! Links to the artifacts of a work item.

use crate::{ui::humanise, view::*};
use contract::Artifact;

/// Returns one `<li>` for each artifact.
pub fn artifact_links(artifacts: Vec<Artifact>) -> Vec<AnyView> {
    let link = |Artifact { id, name, kind, versions, .. }| {
        view! {
            <li class="flex justify-between gap-3 py-1">
                <a class="link min-w-0" href=format!("/artifacts/{id}")>{name}</a>
                <span class="shrink-0 text-muted">
                    {format!("{}, version {}", humanise(kind), versions.len())}
                </span>
            </li>
        }
    };
    artifacts.into_iter().map(link).collect()
}
