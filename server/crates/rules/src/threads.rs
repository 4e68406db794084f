//! Validates a thread, finds whom a message is for, and tells that agent of the earlier turns.

use crate::{
    quoting::block_quote,
    validation::{self, Problems},
};
use contract::{FieldProblem, ThreadSpec, Turn, text};

pub const TITLE_CHARS: usize = 80;
pub const TURNS_RECALLED: u32 = 20;
const MAX_TAGS: usize = 20;
const MAX_TAG_CHARS: usize = 50;
/// The earlier turns must leave room in a small model's context.
const RECALLED_BYTES: usize = 6_000;
const RECALLED_CHARS_EACH: usize = 2_000;

/// Returns the thread as it is stored: trimmed, and with no tag repeated.
pub fn validate(mut spec: ThreadSpec) -> Result<ThreadSpec, Problems> {
    spec.title = spec.title.trim().to_owned();
    let mut tags = Vec::new();
    for tag in spec.tags.iter().take(MAX_TAGS + 1).filter_map(|tag| text::non_blank(tag)) {
        tags.extend(Some(tag).filter(|tag| !tags.contains(tag)));
    }
    let mut problems = Problems::from_iter(
        validation::name("title", &spec.title).filter(|_| !spec.title.is_empty()),
    );
    problems
        .extend(tags.iter().find_map(|tag| validation::line("tags", "A tag", tag, MAX_TAG_CHARS)));
    problems.extend(
        (spec.tags.len() > MAX_TAGS)
            .then(|| FieldProblem::new("tags", format!("Use at most {MAX_TAGS} tags."))),
    );
    if problems.is_empty() { Ok(ThreadSpec { tags, ..spec }) } else { Err(problems) }
}

/// Returns the index in `names` of the first name that the message mentions. An unknown mention is
/// an error if it opens the message. Elsewhere it may be someone's handle, and is only text.
pub fn find_mention(message: &str, names: &[&str]) -> Result<Option<usize>, String> {
    let message = message.trim_start();
    let begins_a_word =
        |at: &usize| message[..*at].chars().next_back().is_none_or(char::is_whitespace);
    for at in message.match_indices('@').map(|(at, _)| at).filter(begins_a_word) {
        let rest = &message[at + 1..];
        let fits = |name: &str| {
            let ends =
                |after: &str| !after.starts_with(|c: char| c.is_alphanumeric() || "-_".contains(c));
            rest.split_at_checked(name.len()).is_some_and(|(start, after)| {
                start.to_lowercase() == name.to_lowercase() && ends(after)
            })
        };
        let fitting = (0..names.len()).filter(|index| fits(names[*index]));
        match fitting.min_by_key(|index| std::cmp::Reverse(names[*index].len())) {
            None if at == 0 => {
                let written = text::shorten(rest.split_whitespace().next().unwrap_or_default(), 60);
                let mut seen = std::collections::HashSet::new();
                let distinct = names.iter().filter(|name| seen.insert(name.to_lowercase()));
                let known =
                    text::listed(&Vec::from_iter(distinct.map(|name| format!("@{name}"))), 20);
                return Err(format!(
                    "No team or agent is called “{written}”. There are: {}.",
                    text::non_blank(&known).unwrap_or("none".to_owned())
                ));
            }
            None => {}
            found => return Ok(found),
        }
    }
    Ok(None)
}

/// Puts as many of the `earlier` turns as fit before the message. `earlier` has the newest first.
pub fn with_earlier_turns(message: &str, earlier: &[Turn]) -> String {
    let quote = |words: &str| block_quote(&text::shorten(words, RECALLED_CHARS_EACH));
    let (mut recalled, mut bytes) = (Vec::new(), 0);
    for turn in earlier {
        let answer = match &turn.output {
            Some(output) => format!("{} answered:\n{}", turn.agent, quote(output)),
            None => format!("{} gave no answer: {}.", turn.agent, turn.status),
        };
        let both = format!("The operator wrote:\n{}\n{answer}\n\n", quote(&turn.text));
        bytes += both.len();
        if bytes > RECALLED_BYTES && !recalled.is_empty() {
            break;
        }
        recalled.push(both);
    }
    match recalled.is_empty() {
        true => message.to_owned(),
        false => format!(
            "Earlier in this thread:\n\n{}The operator now writes:\n\n{message}",
            String::from_iter(recalled.into_iter().rev())
        ),
    }
}
