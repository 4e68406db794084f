//! A project's phases: a tick for one that has passed, a ring for the present one, and a number
//! for those to come.

use crate::{
    ui::{Icon, Tone, shapes},
    view::*,
};
use contract::{DocumentStatus, Project};

/// On a phone the stepper is vertical, except in a list, where it stays horizontal and names only
/// the present phase.
pub fn stepper(project: &Project, is_in_a_list: bool) -> AnyView {
    let current = project.phases.iter().position(|phase| *phase == project.phase).unwrap_or(0);
    let step = |(index, name): (usize, &String)| {
        let status = project.documents_of(name).map(|document| document.status).min();
        let is_working = project.open_run().is_some_and(|run| run.phase == *name);
        let has_passed = status.is_some_and(DocumentStatus::has_passed);
        let (tone, word) = match status {
            _ if is_working => (Tone::Blue, "at work"),
            _ if index < current && !has_passed => (Tone::Grey, "skipped"),
            Some(status) if has_passed => (Tone::Green, status.into()),
            Some(DocumentStatus::Review) => (Tone::Amber, "in review"),
            Some(status) => (Tone::Grey, status.into()),
            None => (Tone::Grey, if index == current { "not written" } else { "" }),
        };
        let mark = if has_passed {
            view! { <Icon shape=shapes::CHECK /> }
        } else {
            (index + 1).into_any()
        };
        let ring = if index == current && !project.status.has_passed() {
            "ring-2 ring-current"
        } else {
            ""
        };
        let (item, words) = match is_in_a_list {
            true if index == current => ("flat", "whitespace-nowrap"),
            true => ("flat", "max-md:sr-only"),
            false => ("", "max-md:flex max-md:gap-2 max-md:text-sm"),
        };
        view! {
            <li class=format!("step {item}") aria-current=(index == current).then_some("step")>
                <span
                    aria-hidden="true"
                    class=format!(
                        "relative grid size-6 shrink-0 place-items-center rounded-full text-xs \
                        font-semibold {ring} {}",
                        tone.tinted()
                    )
                >
                    {mark}
                </span>
                <span class=format!("text-xs {words}")>
                    <span class="block" class:font-semibold=index == current>{name.clone()}</span>
                    <span class="block text-muted">{word}</span>
                </span>
            </li>
        }
    };
    let steps = project.phases.iter().enumerate().map(step).collect_view();
    view! {
        <ol
            aria-label="Phases"
            class="pointer-events-none flex"
            class=("max-md:flex-col", !is_in_a_list)
        >
            {steps}
        </ol>
    }
}
