//! Cost per day, as bars from zero.

use crate::view::*;
use contract::{DayCost, text};

const DAYS_ON_A_PHONE: usize = 7;
const HEIGHT: f64 = 96.0;

pub fn costs(days: Vec<DayCost>, budget: Option<f64>) -> AnyView {
    let week = &days[days.len().saturating_sub(DAYS_ON_A_PHONE)..];
    let row = |day: &DayCost| {
        view! {
            <tr class="border-t *:py-1">
                <td>{day.day.format("%a %-d %b").to_string()}</td>
                <td class="text-right">{amount(day.usd, day.estimated)}</td>
                <td class="text-right">{day.unknown}</td>
            </tr>
        }
    };
    let used = days.iter().rev().filter(|day| day.usd != Some(0.0) || day.unknown > 0);
    view! {
        <div class="card p-4">
            <div class="max-md:hidden">{chart(&days, budget)}</div>
            <div class="md:hidden">{chart(week, budget)}</div>
            <details class="fold mt-2">
                <summary class="text-muted">"As a table"</summary>
                <table class="w-full max-w-md tabular-nums">
                    <thead>
                        <tr class="*:font-medium">
                            <th class="text-left">"Day"</th>
                            <th class="text-right">"Cost"</th>
                            <th class="text-right">"Runs with no cost"</th>
                        </tr>
                    </thead>
                    <tbody>{used.map(row).collect_view()}</tbody>
                </table>
            </details>
        </div>
    }
}

fn amount(usd: Option<f64>, estimated: bool) -> String {
    usd.map_or("not reported".to_owned(), |usd| {
        format!("{}{}", if estimated { "about " } else { "" }, text::dollars(usd))
    })
}

fn chart(days: &[DayCost], budget: Option<f64>) -> AnyView {
    let known = || days.iter().filter_map(|day| day.usd);
    let (peak, unknown) =
        (known().fold(0.0, f64::max), days.iter().map(|day| day.unknown).sum::<u32>());
    let mut summary = match peak > 0.0 {
        true => {
            let total = amount(Some(known().sum()), days.iter().any(|day| day.estimated));
            format!("In {} days: {total}, and at most {} in one.", days.len(), text::dollars(peak))
        }
        false => format!("No cost is known for the last {} days.", days.len()),
    };
    if unknown > 0 {
        summary += &format!(" {} had no reported cost.", text::count(unknown, "run"));
    }
    summary.extend(
        budget
            .map(|budget| format!(" The dashed line is the budget of {}.", text::dollars(budget))),
    );
    view! {
        <p class="text-muted">
            {summary}" "
            {(unknown > 0).then(|| view! { <a class="link" href="/settings">"Set prices"</a> })}
        </p>
        {(peak > 0.0).then(|| bars(days, peak, budget))}
    }
}

fn bars(days: &[DayCost], peak: f64, budget: Option<f64>) -> AnyView {
    let (top, pitch) = (peak.max(budget.unwrap_or(0.0)), 100.0 / days.len() as f64);
    let y = |usd: f64| (HEIGHT * (1.0 - usd / top)).min(HEIGHT - 1.0).round();
    let bar = |(index, day): (usize, &DayCost)| {
        let (x, width) =
            (format!("{:.2}%", pitch * (index as f64 + 0.15)), format!("{:.2}%", pitch * 0.7));
        let class = if index + 1 == days.len() { "fill-inset stroke-text" } else { "fill-control" };
        let top = day.usd.filter(|usd| *usd > 0.0).map(y)?;
        Some(view! { <rect x=x width=width y=top height=HEIGHT - top rx="2" class=class /> })
    };
    let limit = budget.map(y).map(|y| {
        view! {
            <line x1="0" x2="100%" y1=y y2=y class="stroke-text" stroke-dasharray="4 4" />
        }
    });
    let first = days.first().map(|day| day.day.format("%-d %b").to_string());
    let today = days.last().map(|day| format!("Today: {}", amount(day.usd, day.estimated)));
    view! {
        <svg width="100%" height=HEIGHT aria-hidden="true" class="mt-4 overflow-visible border-b">
            {days.iter().enumerate().map(bar).collect_view()}
            {limit}
        </svg>
        <p class="mt-1 flex justify-between text-xs text-muted">
            <span>{first}</span>
            <span>{today}</span>
        </p>
    }
}
