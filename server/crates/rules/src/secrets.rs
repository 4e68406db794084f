//! Holds the values of `SECRET_*`, and masks them in whatever Forge writes.

use crate::spelling::Spelling;
use contract::EventBody;
use serde_json::Value;
use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

const QUOTED_CHARS: usize = 700;
pub const REDACTED: &str = "[redacted]";
const PREFIX: &str = "SECRET_";
/// A shorter secret is masked only where it has been sent, since it may be part of any text.
const ALWAYS_MASKED_BYTES: usize = 6;

/// A shorter key is not masked, since local servers are often given a word such as `ollama` for a
/// key.
const OTHERS_MASKED_BYTES: usize = 12;

#[derive(Clone, Default)]
pub struct Secrets(BTreeMap<String, String>);

/// Returns the name of the environment variable that a `secret_ref` stands for.
pub fn variable(reference: &str) -> String {
    format!("{PREFIX}{}", reference.to_uppercase().replace(['/', '-'], "_"))
}

/// Returns the name in each `${NAME}` of the template.
pub fn references(template: &str) -> impl Iterator<Item = &str> {
    template.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0))
}

pub fn is_variable(name: &str) -> bool {
    name.starts_with(PREFIX)
}

impl Secrets {
    /// Picks out the `SECRET_*` variables. A line break at a value's end is dropped, since it comes
    /// from the file that held the value.
    pub fn from_environment(environment: impl IntoIterator<Item = (String, String)>) -> Self {
        let named = environment.into_iter().filter(|(name, _)| name.starts_with(PREFIX));
        let trimmed =
            named.map(|(name, value)| (name, value.trim_end_matches(['\r', '\n']).to_owned()));
        Self(trimmed.filter(|(_, value)| !value.is_empty()).collect())
    }

    /// Returns a secret's value. The error is a sentence that names the variable to set.
    pub fn resolve(&self, reference: &str) -> Result<&str, String> {
        let name = variable(reference);
        self.0
            .get(&name)
            .map(String::as_str)
            .ok_or_else(|| format!("{name} is not set. Set it, then restart Forge."))
    }

    /// Builds the mask for an agent that is sent no secrets. `others` are Forge's own keys and
    /// passwords.
    pub fn mask_with<'a>(&self, others: impl IntoIterator<Item = &'a str>) -> Mask {
        let long = others.into_iter().filter(|value| value.len() >= OTHERS_MASKED_BYTES);
        Mask(self.mask([]).0.into_iter().chain(long.map(Spelling::of)).collect())
    }

    /// Puts the values in place of each `${SECRET_NAME}`.
    pub fn fill(&self, template: &str) -> Result<String, String> {
        references(template).try_fold(template.to_owned(), |text, name| {
            let value = self.resolve(name.strip_prefix(PREFIX).unwrap_or(name))?;
            Ok(text.replace(&format!("${{{name}}}"), value))
        })
    }

    /// Builds the mask for an agent that is sent the secrets with these references.
    pub fn mask<'a>(&self, sent: impl IntoIterator<Item = &'a str>) -> Mask {
        let long =
            self.0.values().map(String::as_str).filter(|value| value.len() >= ALWAYS_MASKED_BYTES);
        let sent = sent.into_iter().flat_map(|reference| self.resolve(reference));
        Mask(long.chain(sent).collect::<BTreeSet<_>>().into_iter().map(Spelling::of).collect())
    }
}

/// Replaces secret values with [`REDACTED`], however they are escaped.
#[derive(Clone, Default)]
pub struct Mask(Vec<Spelling>);

impl Mask {
    /// Masks those of `values` that are long enough not to turn up by chance.
    pub fn of(values: &[String]) -> Self {
        Self(
            values
                .iter()
                .filter(|it| it.len() >= ALWAYS_MASKED_BYTES)
                .map(|it| Spelling::of(it))
                .collect(),
        )
    }

    pub fn with(mut self, other: &Self) -> Self {
        self.0.extend(other.0.iter().cloned());
        self
    }

    /// Masks every text of an event. A secret that is split over several events is not found.
    pub fn event(&self, event: &mut EventBody) {
        let texts = match event {
            EventBody::Text { text }
            | EventBody::Reasoning { text }
            | EventBody::Steer { text, .. }
            | EventBody::SteerApplied { text, .. } => vec![text],
            EventBody::File(file) => vec![&mut file.name],
            EventBody::ToolCall { name, .. } => vec![name],
            EventBody::ToolArguments { arguments, .. } => vec![arguments],
            EventBody::ToolResult { name, arguments, output, .. } => vec![name, arguments, output],
            EventBody::Error { message } | EventBody::Note { message } => vec![message],
            EventBody::Unknown { name, data } => vec![name, data],
            EventBody::Usage { .. } => Vec::new(),
        };
        texts.into_iter().for_each(|text| self.pieces(vec![text]));
    }

    pub fn text(&self, text: &str) -> String {
        let mut text = text.to_owned();
        self.pieces(vec![&mut text]);
        text
    }

    /// Masks and then shortens what another service said, so that the cut cannot split a secret.
    pub fn quote(&self, said: &str) -> String {
        contract::text::shorten(&self.text(said), QUOTED_CHARS)
    }

    /// Whether the id holds a secret. Short secrets do not count, since an id may hold one by
    /// chance.
    pub fn is_in_id(&self, id: &str) -> bool {
        let mut long = self.0.iter().filter(|secret| secret.bytes >= ALWAYS_MASKED_BYTES);
        long.any(|secret| secret.ranges_in(id).next().is_some())
    }

    /// Masks the pieces as the one text that they make together, so that a secret is found across
    /// two of them.
    pub fn pieces(&self, pieces: Vec<&mut String>) {
        let found = match &pieces[..] {
            [only] => self.find(only),
            _ => self.find(&pieces.iter().map(|piece| piece.as_str()).collect::<String>()),
        };
        let mut start = 0;
        for piece in pieces {
            let end = start + piece.len();
            let within = &found[found.partition_point(|it| it.end <= start)
                ..found.partition_point(|it| it.start < end)];
            for range in within.iter().rev() {
                let word = if range.start >= start { REDACTED } else { "" };
                piece.replace_range(
                    range.start.max(start) - start..range.end.min(end) - start,
                    word,
                );
            }
            start = end;
        }
    }

    /// Removes and returns, masked, the start of a text that is still arriving. The end is left for
    /// as long as it could be the start of a secret.
    pub fn take_safe_prefix(&self, arriving: &mut String) -> String {
        let longest = self.0.iter().map(|secret| secret.max_bytes).max().unwrap_or(0);
        let may_begin = |at: &usize| {
            let rest = &arriving.as_bytes()[*at..];
            let mut likely = self.0.iter().filter(|secret| secret.may_begin_with(rest[0]));
            likely.any(|secret| secret.match_prefix(rest).may_go_on)
        };
        let open = (arriving.len().saturating_sub(longest)..arriving.len()).find(may_begin);
        let open = open.unwrap_or(arriving.len());
        let found = self.find(arriving);
        let end = found.iter().find(|it| it.contains(&open)).map_or(open, |it| it.start);
        let rest = arriving.split_off(end);
        let safe = std::mem::replace(arriving, rest);
        if found.is_empty() { safe } else { self.text(&safe) }
    }

    pub fn json(&self, value: &mut Value) {
        match value {
            _ if self.0.is_empty() => {}
            Value::String(text) => self.pieces(vec![text]),
            Value::Number(number) if !self.find(&number.to_string()).is_empty() => {
                *value = REDACTED.into()
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(fields) => {
                fields.values_mut().for_each(|field| self.json(field));
                *fields = std::mem::take(fields)
                    .into_iter()
                    .map(|(name, it)| (self.text(&name), it))
                    .collect();
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    /// Returns where the secrets are in the text, in order, with overlapping ranges joined.
    fn find(&self, text: &str) -> Vec<Range<usize>> {
        let each = self.0.iter().flat_map(|secret| secret.ranges_in(text));
        let mut found = Vec::from_iter(each);
        found.sort_by_key(|range| range.start);
        found.dedup_by(|next, last| {
            let overlaps = next.start < last.end;
            last.end = if overlaps { last.end.max(next.end) } else { last.end };
            overlaps
        });
        found
    }
}
