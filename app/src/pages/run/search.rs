//! Finds text in a run's transcript. The server searches, so folded and unloaded parts count too.

use crate::view::*;
use contract::{RunId, transcript::Match};

pub fn search(run: &RunId, sought: String, matches: Vec<Match>) -> AnyView {
    let (page, query) = (
        format!("/runs/{run}"),
        serde_urlencoded::to_string([("find", &sought)]).unwrap_or_default(),
    );
    let has_attempts = matches.iter().any(|found| found.attempt > 1);
    let row = |found: Match| {
        let attempt = has_attempts.then(|| format!("Attempt {}: ", found.attempt));
        view! {
            <li>
                <a
                    class="block px-3 py-2 hover:bg-inset"
                    href=format!("{page}?event={0}&{query}#event-{0}", found.seq)
                >
                    {attempt}
                    {found.excerpt}
                </a>
            </li>
        }
    };
    let results = match (sought.is_empty(), matches.is_empty()) {
        (true, _) => ().into_any(),
        (false, true) => {
            view! { <p class="text-muted">"The transcript does not hold that."</p> }
        }
        (false, false) => view! {
            <ul aria-label="Matches" class="card max-h-64 divide-y overflow-y-auto">
                {matches.into_iter().map(row).collect_view()}
            </ul>
        },
    };
    let is_open = !sought.is_empty();
    view! {
        <details class="fold" open=is_open>
            <summary class="text-muted">"Find in the transcript"</summary>
            <div class="space-y-2 pt-1">
                <Form action=page.clone() attr:role="search" attr:class="flex gap-2">
                    <input
                        type="search"
                        name="find"
                        value=sought
                        aria-label="Text to find"
                        class="control"
                    />
                    <button class="button">"Find"</button>
                </Form>
                {results}
            </div>
        </details>
    }
}
