//! Finds a text however JSON or a URL has escaped it. Libraries differ in which characters they
//! escape, so each character may be written in any of its forms.

use std::{ops::Range, sync::Arc};

/// Every piece of every stream is searched for every secret, so a miss must cost little.
#[derive(Clone)]
pub struct Spelling {
    /// The length of the text with no escapes.
    pub bytes: usize,
    /// Its length with the longest escapes.
    pub max_bytes: usize,
    /// Its first characters, up to one that can be written in several ways.
    stem: Arc<[u8]>,
    /// The ways to write each of the rest.
    letters: Arc<[Vec<String>]>,
}

#[derive(Default)]
pub struct PrefixMatch {
    /// The length of the longest match.
    bytes: Option<usize>,
    /// More text could make a match, or a longer one.
    pub may_go_on: bool,
}

impl Spelling {
    /// `text` must not be empty.
    pub fn of(text: &str) -> Self {
        let (stem, rest) =
            text.split_at(text.bytes().take_while(u8::is_ascii_alphanumeric).count());
        let letters: Arc<[_]> = rest.chars().map(ways_to_write).collect();
        let longest = letters.iter().filter_map(|ways| ways.iter().map(String::len).max());
        let max_bytes = stem.len() + longest.sum::<usize>();
        Self { bytes: text.len(), max_bytes, stem: stem.as_bytes().into(), letters }
    }

    pub fn ranges_in(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let text = text.as_bytes();
        // No way of writing it is shorter than the plain one.
        let starts = 0..(text.len() + 1).saturating_sub(self.bytes);
        starts
            .filter(|at| self.may_begin_with(text[*at]))
            .filter_map(|at| Some(at..at + self.match_prefix(&text[at..]).bytes?))
    }

    #[inline]
    pub fn may_begin_with(&self, byte: u8) -> bool {
        match self.stem.first() {
            Some(first) => *first == byte,
            None => self.letters[0].iter().any(|way| way.as_bytes()[0] == byte),
        }
    }

    /// Tries to match at the start of `text`.
    pub fn match_prefix(&self, text: &[u8]) -> PrefixMatch {
        if !text.starts_with(&self.stem) {
            return PrefixMatch { bytes: None, may_go_on: self.stem.starts_with(text) };
        }
        let (mut ends, mut may_go_on) = (vec![self.stem.len()], false);
        for ways in self.letters.iter() {
            let mut next = Vec::new();
            for (at, way) in ends.iter().flat_map(|at| ways.iter().map(move |way| (*at, way))) {
                if text[at..].starts_with(way.as_bytes()) {
                    next.push(at + way.len());
                } else {
                    may_go_on |= way.as_bytes().starts_with(&text[at..]);
                }
            }
            next.sort_unstable();
            next.dedup();
            ends = next;
            if ends.is_empty() {
                break;
            }
        }
        PrefixMatch { bytes: ends.pop(), may_go_on }
    }
}

fn ways_to_write(letter: char) -> Vec<String> {
    let plain = letter.to_string();
    if letter.is_ascii_alphanumeric() {
        return vec![plain];
    }
    let quoted = serde_json::Value::from(plain.as_str()).to_string();
    let short = match letter {
        '/' => "\\/",
        ' ' => "+",
        _ => &quoted[1..quoted.len() - 1],
    };
    let in_json: String = plain.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
    let in_address: String = plain.bytes().map(|byte| format!("%{byte:02x}")).collect();
    let in_capitals = [in_json.to_uppercase().replace('U', "u"), in_address.to_uppercase()];
    [plain, short.to_owned(), in_json, in_address].into_iter().chain(in_capitals).collect()
}
