//! Writes to the terminal. A text may be anyone's, so nothing in it can steer the terminal, and a
//! reader that has gone away causes no panic.

use serde_json::Value;
use std::io::{self, Write, stderr, stdout};
use tabwriter::TabWriter;

/// One line on standard output, for a command whose work does not depend on its being read.
pub fn say(line: &str) {
    writeln!(stdout(), "{}", one_line(line)).ok();
}

/// One line on standard error.
pub fn note(line: &str) {
    writeln!(stderr(), "{}", one_line(line)).ok();
}

pub fn complain(error: &anyhow::Error) {
    writeln!(stderr(), "forge: {}", plain(&format!("{error:#}"))).ok();
}

/// A piece of a longer text, shown at once.
pub fn stream(text: &str) -> io::Result<()> {
    stdout().write_all(plain(text).as_bytes())?;
    stdout().flush()
}

/// JSON lets some control characters stand bare. Escaped, they read back as the same.
pub fn json(value: &Value) -> io::Result<()> {
    let mut text = String::new();
    for character in format!("{value:#}\n").chars() {
        match character != '\n' && steers(character) {
            true => text += &format!("\\u{:04x}", u32::from(character)),
            false => text.push(character),
        }
    }
    stdout().write_all(text.as_bytes())
}

pub fn table<const N: usize>(heads: [&str; N], rows: Vec<[String; N]>) -> io::Result<()> {
    let mut table = TabWriter::new(stdout().lock());
    for row in [heads.map(str::to_owned)].into_iter().chain(rows) {
        writeln!(table, "{}", row.map(|cell| one_line(&cell)).join("\t"))?;
    }
    table.flush()
}

fn one_line(text: &str) -> String {
    text.replace(steers, " ")
}

fn plain(text: &str) -> String {
    text.replace(|character| steers(character) && !matches!(character, '\n' | '\t'), "")
}

/// The second kind reverses the order in which the text after it is shown.
fn steers(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
