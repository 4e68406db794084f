//! Writes text, counts, durations and sums for names, previews and messages.

/// At most `max_chars` characters of `text`, ending in an ellipsis if it was cut.
pub fn shorten(text: &str, max_chars: usize) -> String {
    if text.chars().nth(max_chars).is_none() {
        return text.to_owned();
    }
    let kept: String = text.chars().take(max_chars.saturating_sub(1)).collect();
    format!("{}…", kept.trim_end())
}

/// The first line that has words, without the marks of a Markdown heading, list or emphasis.
pub fn headline(text: &str, max_chars: usize) -> String {
    let line = text.lines().find(|line| line.chars().any(char::is_alphanumeric)).unwrap_or(text);
    let line = line.trim().trim_start_matches(['#', '>']).trim_start();
    shorten(&line.strip_prefix("- ").unwrap_or(line).replace("**", ""), max_chars)
}

/// Trims the text. Returns `None` if nothing is left.
pub fn non_blank(text: &str) -> Option<String> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

/// A run's reply as it is shown or sent. An empty one would look like a fault of Forge's.
pub fn shown_reply(output: &str) -> &str {
    if output.trim().is_empty() { "The agent wrote no reply." } else { output }
}

/// Writes a count as "1 run" or "2 runs".
pub fn count(number: impl Into<u64>, noun: &str) -> String {
    let number = number.into();
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Writes "a, b and c", or "a, b and 5 more" if there are over `most`.
pub fn listed(items: &[impl AsRef<str>], most: usize) -> String {
    let mut words = Vec::from_iter(items.iter().take(most).map(|it| it.as_ref().to_owned()));
    words.extend((items.len() > most).then(|| format!("{} more", items.len() - most)));
    match words.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => words.concat(),
    }
}

/// Writes a number as "1,234,567".
pub fn grouped(number: u64) -> String {
    match number / 1_000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), number % 1_000),
    }
}

pub fn capitalised(words: &str) -> String {
    let mut letters = words.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// The units of an interval with their seconds, the largest first.
pub const INTERVAL_UNITS: [(&str, u32); 4] =
    [("day", 86_400), ("hour", 3_600), ("minute", 60), ("second", 1)];

/// Returns an interval as a count of the largest unit that divides it.
pub fn in_largest_unit(seconds: u32) -> (u32, &'static str) {
    let unit = INTERVAL_UNITS.into_iter().find(|(_, size)| seconds.is_multiple_of(*size));
    unit.map_or((seconds, "second"), |(name, size)| (seconds / size, name))
}

/// Writes an interval as "90 minutes".
pub fn interval(seconds: u32) -> String {
    let (number, unit) = in_largest_unit(seconds);
    count(number, unit)
}

/// Writes a duration as "45 s", "3 min 5 s" or "2 h 10 min".
pub fn duration(seconds: i64) -> String {
    let seconds = seconds.max(0);
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, 0, s) => format!("{s} s"),
        (0, m, 0) => format!("{m} min"),
        (0, m, s) => format!("{m} min {s} s"),
        (h, 0, _) => format!("{h} h"),
        (h, m, _) => format!("{h} h {m} min"),
    }
}

/// Writes a sum as "$1.50". A small sum keeps enough digits not to read as zero.
pub fn dollars(sum: f64) -> String {
    let digits = if sum > 0.0 && sum < 0.01 { (1.0 - sum.log10().floor()).min(8.0) } else { 2.0 };
    format!("${sum:.*}", digits as usize)
}

/// The words around the first place where `text` holds `sought`, in any letter case.
pub fn excerpt(text: &str, sought: &str) -> Option<String> {
    const BEFORE: usize = 40;
    // Each character maps to exactly one, so that a position in the copy is the same in the text.
    let lower =
        |text: &str| -> String { text.chars().filter_map(|c| c.to_lowercase().next()).collect() };
    let copy = lower(text);
    let start = copy[..copy.find(&lower(sought))?].chars().count().saturating_sub(BEFORE);
    let around: String = text.chars().skip(start).take(4 * BEFORE).collect();
    let words = one_line(&around);
    Some(format!("{}{}", if start > 0 { "…" } else { "" }, shorten(&words, 3 * BEFORE)))
}

/// Replaces each run of white space with one space, and trims the ends.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Replaces each NUL, which Postgres cannot store, with U+FFFD. Text from an agent, a program or a
/// file passes through this as it arrives, so that what Forge compares is what it has stored.
pub fn storable(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

/// Reads bytes from outside as text that Postgres can store. What is not UTF-8 becomes U+FFFD. NUL
/// is dropped here, so that a secret in UTF-16 output is still found by the mask.
pub fn from_bytes(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace('\0', "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_says_how_many_it_leaves_out() {
        let all = [0, 1, 2, 3, 5].map(|count| listed(&["a", "b", "c", "d", "e"][..count], 3));
        assert_eq!(all, ["", "a", "a and b", "a, b and c", "a, b, c and 2 more"]);
    }

    #[test]
    fn wide_text_is_cut_between_characters() {
        for letters in 0..=3 {
            let text = format!("{}{}", "a".repeat(letters), "語".repeat(500));
            let expected = format!("{}{}…", "a".repeat(letters), "語".repeat(79 - letters));
            assert_eq!(headline(&text, 80), expected);
        }
    }

    #[test]
    fn what_postgres_cannot_store_is_replaced() {
        assert_eq!(storable("a\0"), "a\u{fffd}");
        assert_eq!(from_bytes(b"s\0k\0\xff\xc3\xa5"), "sk\u{fffd}å");
    }

    #[test]
    fn headline_is_the_first_line_with_words() {
        assert_eq!(headline("\n---\n## **Three** findings\nmore", 80), "Three findings");
    }

    #[test]
    fn a_small_sum_is_not_written_as_zero() {
        assert_eq!(
            [0.0, 0.00042, 0.0099, 1.5].map(dollars),
            ["$0.00", "$0.00042", "$0.0099", "$1.50"]
        );
    }

    #[test]
    fn an_excerpt_is_cut_between_characters() {
        let text = format!("{}\nÅSA here", "İ".repeat(50));
        assert_eq!(excerpt(&text, "åsa").unwrap(), format!("…{} ÅSA here", "İ".repeat(39)));
        assert_eq!(excerpt(&text, "absent"), None);
    }

    #[test]
    fn durations_use_the_two_largest_units() {
        let written = [0, 59, 60, 185, 3600, 7830].map(duration);
        assert_eq!(written, ["0 s", "59 s", "1 min", "3 min 5 s", "1 h", "2 h 10 min"]);
    }
}
