//! Draws a plan from left to right, by how deep each step's dependencies go.

use crate::{
    ui::{Icon, StatusIcon, Tone, shapes},
    view::*,
    words::agent_name,
};
use contract::{PlanStep, RunStatus, text::capitalised};
use std::{collections::HashMap, fmt::Write};

/// The width and height of a node, and of the gap between nodes, in pixels. The styles use the same
/// sizes.
const NODE: (usize, usize) = (200, 56);
const GAP: (usize, usize) = (56, 12);

pub enum GraphMode {
    /// The plan has been started. A step's address is `href` followed by its id.
    Live { selected: Option<String>, href: String },
    /// The plan has not been started. Each step's status and message describe its faults.
    Faults,
}

pub fn graph(steps: &[PlanStep], mode: GraphMode) -> AnyView {
    let places: HashMap<_, _> =
        steps.iter().enumerate().rev().map(|(place, step)| (&step.id, place)).collect();
    let after =
        Vec::from_iter(steps.iter().map(|step| {
            Vec::from_iter(step.after.iter().filter_map(|id| places.get(id).copied()))
        }));
    let (mut columns, mut corners) = (Vec::<Vec<&PlanStep>>::new(), Vec::new());
    for (step, depth) in steps.iter().zip(depths(&after)) {
        columns.resize_with(columns.len().max(depth + 1), Vec::new);
        corners.push((depth * (NODE.0 + GAP.0), columns[depth].len() * (NODE.1 + GAP.1)));
        columns[depth].push(step);
    }
    let (mut plain, mut marked) = (String::new(), String::new());
    for (to, from) in
        after.iter().enumerate().flat_map(|(to, all)| all.iter().map(move |from| (to, *from)))
    {
        let is_marked = match &mode {
            GraphMode::Live { selected, .. } => {
                [from, to].iter().any(|end| Some(&steps[*end].id) == selected.as_ref())
            }
            GraphMode::Faults => [from, to]
                .iter()
                .all(|end| steps[*end].message.as_ref().is_some_and(|it| it.contains("CYCLE"))),
        };
        write_edge(if is_marked { &mut marked } else { &mut plain }, corners[from], corners[to]);
    }
    let width = (columns.len() * (NODE.0 + GAP.0)).saturating_sub(GAP.0);
    let height = columns.iter().map(Vec::len).max().unwrap_or(0) * (NODE.1 + GAP.1);
    let colour = if matches!(mode, GraphMode::Faults) { "stroke-red" } else { "stroke-accent" };
    let column = |steps: Vec<&PlanStep>| {
        view! {
            <div class="flex shrink-0 flex-col gap-[12px]">
                {steps.into_iter().map(|step| node(step, &mode)).collect_view()}
            </div>
        }
    };
    view! {
        <div
            role="group"
            aria-label="Graph"
            tabindex="0"
            class="max-h-[70dvh] overflow-auto rounded-card border bg-inset/50 p-4"
        >
            <div class="relative flex w-max gap-[56px]">
                <svg
                    width=width
                    height=height.saturating_sub(GAP.1)
                    aria-hidden="true"
                    class="absolute top-0 left-0 overflow-visible fill-none"
                >
                    <path d=plain class="stroke-control" />
                    <path d=marked class=colour stroke-width="2" />
                </svg>
                {columns.into_iter().map(column).collect_view()}
            </div>
        </div>
    }
}

/// The column of each step, given the steps that each waits for. Where a cycle leaves no step
/// ready, the first remaining step is placed next.
fn depths(after: &[Vec<usize>]) -> Vec<usize> {
    let mut depths = vec![None; after.len()];
    let mut left = Vec::from_iter(0..after.len());
    while let Some(&first) = left.first() {
        let depth_of = |place: usize, depths: &[Option<usize>]| {
            after[place].iter().filter_map(|it| depths[*it]).max().map_or(0, |deepest| deepest + 1)
        };
        let before = left.len();
        left.retain(|&place| {
            let is_ready = after[place].iter().all(|it| depths[*it].is_some());
            depths[place] = is_ready.then(|| depth_of(place, &depths));
            !is_ready
        });
        if left.len() == before {
            depths[first] = Some(depth_of(first, &depths));
            left.remove(0);
        }
    }
    depths.into_iter().flatten().collect()
}

/// Adds an arrow to the SVG path. An arrow that passes other columns runs in the gap under its row,
/// so that it does not seem to join their steps.
fn write_edge(path: &mut String, from: (usize, usize), to: (usize, usize)) {
    let [x, y, end_x, end_y, bend, drop] = [
        from.0 + NODE.0,
        from.1 + NODE.1 / 2,
        to.0,
        to.1 + NODE.1 / 2,
        GAP.0 / 2,
        (NODE.1 + GAP.1) / 2,
    ]
    .map(usize::cast_signed);
    write!(path, "M{x} {y}").ok();
    match end_x - x {
        gap if gap == 2 * bend => write!(path, "C{0} {y} {0} {end_y} {end_x} {end_y}", x + bend),
        1.. => write!(
            path,
            "c{bend} 0 {bend} {drop} {0} {drop}H{1}C{2} {3} {2} {end_y} {end_x} {end_y}",
            2 * bend,
            end_x - 2 * bend,
            end_x - bend,
            y + drop
        ),
        _ => write!(
            path,
            "c16 0 16 {drop} 0 {drop}H{end_x}C{0} {1} {0} {end_y} {end_x} {end_y}",
            end_x - 16,
            y + drop
        ),
    }
    .ok();
    path.push_str("m-5-4l5 4l-5 4");
}

fn node(step: &PlanStep, mode: &GraphMode) -> AnyView {
    let tone = Tone::of(step.status);
    let (icon, caption) = match (mode, &step.message) {
        (GraphMode::Faults, None) => {
            (view! { <Icon shape=shapes::RING class="text-muted" /> }, agent_name(&step.agent))
        }
        (GraphMode::Faults, Some(codes)) if step.status == RunStatus::Waiting => {
            (view! { <Icon shape=shapes::QUESTION class="text-amber" /> }, codes.clone())
        }
        (GraphMode::Faults, Some(codes)) => {
            (view! { <StatusIcon status=step.status /> }, codes.clone())
        }
        (GraphMode::Live { .. }, _) => {
            let words = [Some(capitalised(step.status.into())), step_duration(step)];
            (
                view! { <StatusIcon status=step.status /> },
                Vec::from_iter(words.into_iter().flatten()).join(" · "),
            )
        }
    };
    let (href, is_selected) = match mode {
        GraphMode::Live { selected, href } => {
            (Some(format!("{href}{}", step.id)), selected.as_ref() == Some(&step.id))
        }
        GraphMode::Faults => (None, false),
    };
    view! {
        <a
            class="node"
            href=href
            data-noscroll
            aria-current=is_selected.then_some("true")
            title=format!("{}: {}", step.id, step.title)
        >
            {icon}
            <span class="min-w-0">
                <span class="block truncate font-medium">{step.title.clone()}</span>
                <span class=format!("block truncate text-xs tabular-nums {}", tone.plain())>
                    {caption}
                </span>
            </span>
        </a>
    }
}

pub fn step_duration(step: &PlanStep) -> Option<String> {
    Some(use_context::<crate::time::Clock>()?.span(step.started_at?, step.completed_at))
}

#[cfg(test)]
mod tests {
    use super::depths;

    #[test]
    fn a_step_stands_after_its_deepest_dependency_even_beside_a_cycle() {
        assert_eq!(depths(&[vec![2, 1], vec![], vec![1]]), [2, 0, 1]);
        assert_eq!(depths(&[vec![], vec![0, 2], vec![1], vec![2], vec![4]]), [0, 1, 2, 3, 0]);
    }
}
