//! Reads the frontmatter of skills and documents. Where it is not sound YAML, each entry that is
//! clear by itself still counts, and a warning gives the cause.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use std::{collections::HashMap, io, ops::Range};

#[derive(Default)]
pub struct Markdown {
    /// By their keys, as [`plain`] spells them.
    fields: HashMap<String, Value>,
    pub body: String,
    faults: Vec<String>,
    /// It has frontmatter, however faulty.
    pub has_frontmatter: bool,
}

/// Where the parts of a file lie, in bytes.
pub struct Layout {
    pub yaml: Range<usize>,
    body: usize,
    is_late: bool,
    is_closed: bool,
}

/// An unindented `key: value`, with the lines that continue it.
pub struct Entry<'a> {
    pub key: &'a str,
    /// From the colon's end to the last line's, without the line break.
    pub value: Range<usize>,
}

/// In lower case and with nothing between its words, so that `When-to-use` is `when_to_use`.
pub fn plain(key: &str) -> String {
    key.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub fn parse_yaml<T: DeserializeOwned>(yaml: &str) -> Result<T, String> {
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    serde_saphyr::from_str_with_options(yaml, options).map_err(|error| {
        let cause = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        contract::text::shorten(&cause.replace(char::is_control, " "), 500)
    })
}

/// Each line without its break, and where it starts and the next one does.
fn lines(text: &str, within: Range<usize>) -> impl Iterator<Item = (&str, Range<usize>)> {
    let mut start = within.start;
    std::iter::from_fn(move || {
        let rest = Some(&text[start..within.end]).filter(|rest| !rest.is_empty())?;
        let line = &rest[..rest.find(['\r', '\n']).unwrap_or(rest.len())];
        let gap = if rest[line.len()..].starts_with("\r\n") { 2 } else { 1 };
        let span = start..(start + line.len() + gap).min(within.end);
        start = span.end;
        Some((line, span))
    })
}

pub fn layout(text: &str) -> Option<Layout> {
    let start = text.len() - text.trim_start_matches('\u{feff}').len();
    let is_fence = |line: &str| line.trim_end() == "---";
    let (first, opening) =
        lines(text, start..text.len()).find(|(line, _)| !line.trim().is_empty())?;
    let rest = || lines(text, opening.end..text.len());
    let closing = rest().find(|(line, _)| is_fence(line));
    let is_closed = closing.is_some();
    let end = closing.or_else(|| rest().find(|(line, _)| line.trim().is_empty()));
    let end = end.map_or(text.len()..text.len(), |(_, span)| span);
    let is_late = opening.start > start;
    is_fence(first).then_some(Layout {
        yaml: opening.end..end.start,
        body: end.end,
        is_late,
        is_closed,
    })
}

pub fn entries(text: &str, yaml: Range<usize>) -> Vec<Entry<'_>> {
    let (mut entries, mut is_open) = (Vec::<Entry>::new(), false);
    for (line, span) in lines(text, yaml) {
        let end = span.start + line.len();
        if line.trim().is_empty() || line.starts_with('#') {
            continue;
        } else if line.starts_with([' ', '\t']) || line.starts_with("- ") {
            entries.last_mut().filter(|_| is_open).into_iter().for_each(|it| it.value.end = end);
            continue;
        }
        let key = line.split_once(':').map(|(key, _)| key);
        is_open = key.is_some();
        entries.extend(key.map(|key| Entry { key, value: span.start + key.len() + 1..end }));
    }
    entries
}

impl Markdown {
    pub fn read(file: io::Result<Vec<u8>>) -> Self {
        match crate::files::text(file) {
            (text, Some(fault)) if text.is_empty() => {
                Self { faults: vec![fault], ..Self::default() }
            }
            (text, fault) => {
                let mut markdown = Self::parse(&text);
                markdown.faults.splice(..0, fault);
                markdown
            }
        }
    }

    pub fn parse(text: &str) -> Self {
        let layout = layout(text);
        let body = &text[layout.as_ref().map_or(0, |layout| layout.body)..];
        let body = body.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let body = body.trim_start_matches('\n').trim_end().to_owned();
        let mut it = Self { body, has_frontmatter: layout.is_some(), ..Self::default() };
        match layout {
            None if it.body.is_empty() => it.fault("It is empty."),
            None => {}
            Some(Layout { yaml, is_late, is_closed, .. }) => {
                if is_late {
                    it.fault("Blank lines come before its frontmatter. Make --- its first line.");
                }
                if !is_closed {
                    it.fault("Its frontmatter has no closing --- line, so it ends at the first blank line.");
                }
                it.read_fields(text, yaml);
            }
        }
        it
    }

    fn read_fields(&mut self, text: &str, yaml: Range<usize>) {
        // With the lines before it, so that an error names the file's own line.
        let before = "\n".repeat(lines(text, 0..yaml.start).count());
        let whole =
            parse_yaml::<Option<Map<String, Value>>>(&format!("{before}{}", &text[yaml.clone()]));
        if let Err(cause) = &whole {
            self.fault(format!(
                "Its frontmatter is not valid YAML ({cause}), so it is read line by line."
            ));
        }
        let is_sound = whole.is_ok();
        let whole = whole.ok().flatten().unwrap_or_default();
        self.fields = whole.iter().map(|(key, value)| (plain(key), value.clone())).collect();
        let mut seen = Vec::new();
        for Entry { key, value } in entries(text, yaml) {
            let (name, written) = (plain(key), &text[value]);
            if is_sound && seen.contains(&name) {
                self.fault(format!("It sets {key} twice, and the last one counts."));
            }
            let value = match whole.get(key.trim()) {
                _ if !is_sound => alone(written),
                Some(value) => value.clone(),
                None => continue,
            };
            // A name such as 1.10 is no number.
            let value = if value.is_number() { joined(written).into() } else { value };
            self.fields.insert(name.clone(), value);
            seen.push(name);
        }
    }

    pub fn fault(&mut self, fault: impl Into<String>) {
        self.faults.push(fault.into());
    }

    pub fn is_sound(&self) -> bool {
        self.faults.is_empty()
    }

    pub fn warnings(&self, path: &str) -> Vec<String> {
        self.faults.iter().map(|fault| format!("{path}: {fault}")).collect()
    }

    /// The first of these keys that has a value: each of its items, if that is a list.
    pub fn items(&self, keys: &[&str]) -> Vec<String> {
        let items = keys.iter().filter_map(|key| self.fields.get(*key)).map(flatten);
        items.into_iter().find(|items| !items.is_empty()).unwrap_or_default()
    }

    pub fn text(&self, keys: &[&str]) -> Option<String> {
        contract::text::given(&self.items(keys).join("\n"))
    }
}

fn alone(written: &str) -> Value {
    let parsed = parse_yaml::<Map<String, Value>>(&format!("key: {written}\n"));
    parsed.ok().and_then(|mut entry| entry.remove("key")).unwrap_or_else(|| joined(written).into())
}

fn joined(written: &str) -> String {
    let words = written.split_whitespace();
    let is_indicator =
        |word: &&str| word.trim_end_matches(['-', '+']).len() == 1 && word.starts_with(['|', '>']);
    words.skip_while(is_indicator).collect::<Vec<_>>().join(" ")
}

fn flatten(value: &Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::String(text) => contract::text::given(&text.replace('\0', "")).into_iter().collect(),
        Value::Array(items) => items.iter().flat_map(flatten).collect(),
        Value::Object(fields) => {
            let line = |(key, value): (&String, _)| {
                format!("{}: {}", key.replace('\0', ""), flatten(value).join(", "))
            };
            fields.iter().map(line).collect()
        }
        Value::Bool(_) | Value::Number(_) => vec![value.to_string()],
    }
}
