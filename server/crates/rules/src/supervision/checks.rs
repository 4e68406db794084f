//! Reads a final reply for what it declares.

use contract::{Check, Mode};

/// One sentence for each marker that is missing.
pub fn failing(checks: &[Check], reply: &str, mode: Mode) -> Vec<String> {
    let mut lines: Vec<&str> = own_lines(reply).filter(|line| !line.trim().is_empty()).collect();
    // A synchronous reply runs together with what was said before each tool call.
    if mode == Mode::Sync {
        lines.drain(
            ..lines.len() - lines.iter().rev().take_while(|line| is_marker(checks, line)).count(),
        );
    }
    let failure = |check: &Check| match check {
        Check::Marker(marker) => (!lines.iter().any(|line| says(line, marker)))
            .then(|| format!("The reply did not have {marker} on a line by itself.")),
        _ => None,
    };
    checks.iter().filter_map(failure).collect()
}

pub fn reviewers(checks: &[Check]) -> Vec<String> {
    let reviewer =
        |check: &Check| if let Check::Reviewer(agent) = check { Some(agent.clone()) } else { None };
    checks.iter().filter_map(reviewer).collect()
}

fn is_marker(checks: &[Check], line: &str) -> bool {
    checks.iter().any(|check| matches!(check, Check::Marker(marker) if says(line, marker)))
}

/// What the agent needs, if it says that it is blocked. In work that is otherwise done, only the
/// first or last line can say so: a report may well list things that are blocked.
pub fn blocked(checks: &[Check], reply: &str, is_otherwise_done: bool) -> Option<String> {
    let mut lines: Vec<&str> = own_lines(reply)
        .filter(|line| !line.trim().is_empty() && !is_marker(checks, line))
        .collect();
    if is_otherwise_done && lines.len() > 2 {
        lines.drain(1..lines.len() - 1);
    }
    lines.into_iter().rev().map(bare).find_map(|line| {
        let rest = bare(line.strip_prefix("BLOCKED")?);
        rest.strip_prefix(':').or(rest.is_empty().then_some("")).map(|need| bare(need).to_owned())
    })
}

/// What stands in a code fence is shown, not said.
fn own_lines(reply: &str) -> impl Iterator<Item = &str> {
    let mut is_fenced = false;
    reply.lines().filter(move |line| {
        let (fence, rest) = line.trim().split_at_checked(3).unwrap_or_default();
        is_fenced ^= matches!(fence, "```" | "~~~") && !rest.ends_with("```");
        !is_fenced
    })
}

pub fn says(line: &str, word: &str) -> bool {
    !word.is_empty() && (line.trim() == word || bare(line) == word)
}

/// Models like to put a last word in bold or code, which does not change what it says.
fn bare(line: &str) -> &str {
    line.trim().trim_matches(['*', '_', '`']).trim()
}
