//! A schedule's latest runs as a strip of bars, the newest at the right.

use super::Tone;
use crate::{time::clock, view::*};
use contract::{RecentRun, RunStatus};

const SLOTS: usize = 30;
const SLOTS_ON_A_PHONE: usize = 14;
const PITCH: usize = 8;
const LOWEST: f64 = 6.0;
const HIGHEST: f64 = 24.0;
/// The bars stand on this line. The signs of runs that did not complete go below it.
const BASE: f64 = 24.0;

/// `all_runs` is the address of the list that holds the same runs.
#[component]
pub fn HistoryStrip(runs: Vec<RecentRun>, all_runs: String) -> AnyView {
    let ended = runs.iter().filter(|run| run.status.has_ended()).count();
    let completed = runs.iter().filter(|run| run.status == RunStatus::Completed).count();
    let caption = match ended {
        0 => "No results yet".to_owned(),
        _ => format!("{completed} of {ended} completed"),
    };
    view! {
        <div class="relative w-fit">
            <div class="max-md:hidden">{strip(&runs, SLOTS, true)}</div>
            <div class="md:hidden" aria-hidden="true">{strip(&runs, SLOTS_ON_A_PHONE, false)}</div>
            <a
                href=all_runs
                class="block text-xs text-muted hover:underline max-md:after:absolute \
                    max-md:after:inset-0"
            >
                {caption}
            </a>
        </div>
    }
}

fn strip(runs: &[RecentRun], slots: usize, linked: bool) -> AnyView {
    let (clock, runs) = (clock(), &runs[runs.len().saturating_sub(slots)..]);
    let longest = runs.iter().filter_map(|run| run.seconds).fold(0.001, f64::max);
    let unused = slots - runs.len();
    let dots: String =
        (0..unused).map(|slot| format!("M{} {}h2v2h-2z", slot * PITCH + 2, BASE - 2.0)).collect();
    let draw = |(index, run): (usize, &RecentRun)| {
        let (bar, sign) = geometry(run, (unused + index) * PITCH, longest);
        let class = Tone::of(run.status).plain();
        let shapes = view! {
            <path d=bar class="fill-current" />
            <path d=sign class="fill-none stroke-current" stroke-width="1.5" />
        };
        let label = format!("{}, {}", clock.exact(run.at), run.status);
        match linked {
            true => view! {
                <svg:a href=format!("/runs/{}", run.id) tabindex="-1" aria-label=label class=class>
                    {shapes}
                </svg:a>
            },
            false => view! { <g class=class>{shapes}</g> },
        }
    };
    view! {
        <svg width=(slots * PITCH).to_string() height="32">
            <path d=dots class="fill-line" />
            {runs.iter().enumerate().map(draw).collect_view()}
        </svg>
    }
}

/// The paths of a run's bar, whose height is its duration, and of the sign under it.
fn geometry(run: &RecentRun, left: usize, longest: f64) -> (String, String) {
    let height = match run.status {
        RunStatus::Skipped => 2.0,
        _ => (LOWEST + (HIGHEST - LOWEST) * run.seconds.unwrap_or(0.0).max(0.0) / longest).round(),
    };
    let sign = match run.status {
        RunStatus::Failed => format!("M{left}.5 26.5l5 5m0-5l-5 5"),
        RunStatus::Aborted => format!("M{}.25 27.25h3.5v3.5h-3.5z", left + 1),
        _ => String::new(),
    };
    (format!("M{left} {BASE}v-{height}h6v{height}z"), sign)
}
