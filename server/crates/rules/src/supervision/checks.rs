//! Decides whether a reply passes the run's checks.

use contract::Check;

/// One sentence for each check that fails.
pub fn failing(checks: &[Check], reply: &str) -> Vec<String> {
    let failure = |check: &Check| match check {
        Check::Marker(marker) => (!has_marker(reply, marker))
            .then(|| format!("The reply did not have {marker} on a line by itself.")),
    };
    checks.iter().filter_map(failure).collect()
}

/// Models like to put a last word in bold or code, which does not change what it says.
fn has_marker(reply: &str, marker: &str) -> bool {
    let is_marker = |line: &str| line == marker || line.trim_matches(['*', '_', '`']) == marker;
    !marker.is_empty() && reply.lines().map(str::trim).any(is_marker)
}
