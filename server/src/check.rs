//! `forge check`: reads a folder as the server would, with no database.

use anyhow::Result;
use contract::text::count;
use serde_json::{Map, Value, json};
use std::{path::PathBuf, process::ExitCode};
use workspace::{Snapshot, Workspace};

pub async fn check(folder: PathBuf, as_json: bool) -> Result<ExitCode> {
    let Snapshot { projects, skills, definitions, mut warnings, .. } =
        Workspace::Folder(folder).read().await?;
    let documents =
        Vec::from_iter(projects.iter().flat_map(|it| &it.documents).map(|it| &it.document));
    warnings.extend(documents.iter().flat_map(|it| it.warnings.clone()));
    warnings.extend(skills.iter().flat_map(|it| it.skill.warnings.clone()));
    let found = definitions.unwrap_or_default();
    let definitions =
        rules::definitions::Definitions::default().reread(found, true, Default::default());
    warnings.extend(definitions.problems());
    let agents = definitions.agents();
    if as_json {
        let agents =
            Map::from_iter(agents.values().map(|(path, spec)| ((*path).to_owned(), json!(spec))));
        let read = json!({"config": definitions.config(), "agents": Value::from(agents), "skills": skills, "documents": documents, "warnings": warnings});
        println!("{read:#}");
    } else {
        warnings.iter().for_each(|warning| crate::say(warning));
        let counts = [
            (projects.len(), "project"),
            (skills.len(), "skill"),
            (agents.len(), "agent"),
            (warnings.len(), "warning"),
        ];
        println!("{}.", counts.map(|(number, noun)| count(number as u64, noun)).join(", "));
    }
    Ok(if warnings.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
