//! Reads a file that is not saved yet as a reading of the workspace would.

use crate::{definitions, documents, frontmatter::Markdown, skills};
use rules::definitions::Definition;
use serde::Serialize;

#[derive(Default)]
pub struct CheckedFile {
    /// It is empty if the file is sound, or has no schema.
    pub problems: Vec<String>,
    /// What a file under `.forge/` defines, with the path that it is known by.
    pub definition: Option<(String, Definition)>,
    /// It is a project's document, and its frontmatter has a status.
    pub has_status: bool,
}

pub fn check_file(path: &str, text: &str) -> CheckedFile {
    let is = |name: &str, other: &str| name.eq_ignore_ascii_case(other);
    let problems = match (definitions::parse_file(path, text), &Vec::from_iter(path.split('/'))[..])
    {
        (Some((path, Ok(it))), _) => {
            return CheckedFile { definition: Some((path, it)), ..CheckedFile::default() };
        }
        (Some((_, Err(problem))), _) => vec![problem],
        (_, [department, kind, name, file]) if is(kind, "Skills") && is(file, "SKILL.md") => {
            skills::read(department, name, path.to_owned(), Ok(text.into())).skill.warnings
        }
        (_, [_, kind, _, file]) if is(kind, "Projects") && file.to_lowercase().ends_with(".md") => {
            let found = documents::read(path.to_owned(), Ok(text.into()));
            return CheckedFile {
                problems: found.document.warnings,
                definition: None,
                has_status: found.has_status,
            };
        }
        _ => Vec::new(),
    };
    CheckedFile { problems, ..CheckedFile::default() }
}

/// Returns the Markdown after the frontmatter.
pub fn body_of(text: &str) -> String {
    Markdown::parse(text).body
}

/// Writes a new Markdown file.
pub fn with_frontmatter(fields: &impl Serialize, body: &str) -> Result<String, crate::Error> {
    let fields = serde_saphyr::to_string(fields);
    let fields = fields.map_err(|error| crate::Error::Invalid(error.to_string()))?;
    Ok(format!("---\n{fields}---\n\n{}\n", body.replace("\r\n", "\n").trim()))
}
