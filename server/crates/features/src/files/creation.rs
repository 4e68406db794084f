//! Writes the file of a new skill or a new agent.

use super::{Saved, WorkspaceFiles};
use boxed_macro::boxed;
use kernel::{Error, Result};
use rules::{definitions::AgentSpec, validation};
use serde::Serialize;

#[derive(Serialize)]
pub struct NewSkill {
    pub name: String,
    pub description: String,
    #[serde(skip)]
    pub department: String,
    #[serde(skip)]
    pub instructions: String,
}

#[boxed]
impl WorkspaceFiles {
    pub async fn create_skill(&self, skill: NewSkill) -> Result<Saved> {
        let problems = [
            validation::folder_name("name", &skill.name),
            validation::folder_name("department", &skill.department),
            validation::line("description", "A description", &skill.description, 1_024),
            validation::prompt("instructions", &skill.instructions),
        ];
        refuse(problems.into_iter().flatten().collect())?;
        let (department, name) = (skill.department.clone(), skill.name.clone());
        let place =
            move |root: &workspace::Root| root.unused_folder([&department, "Skills", &name]);
        let folder = self.workspace.source()?.with_root(move |root| Ok(place(root))).await?;
        let folder =
            folder.ok_or_else(|| Error::invalid("name", "A skill has this name already."))?;
        let text = workspace::with_frontmatter(&skill, &skill.instructions)?;
        self.save(&format!("{folder}/SKILL.md"), text, None).await
    }

    /// `fields` are those of an agent's file.
    pub async fn create_agent(&self, fields: serde_json::Value) -> Result<Saved> {
        let agent: AgentSpec =
            serde_json::from_value(fields).map_err(|it| Error::invalid("text", it.to_string()))?;
        refuse(
            validation::folder_name("name", &agent.name).map_or(agent.problems(), |it| vec![it]),
        )?;
        if store::agents::find_by_name(&mut *self.db.conn().await?, &agent.name).await?.is_some() {
            return Err(Error::invalid("name", "An agent has this name already."));
        }
        let (path, text) = workspace::write_agent(&agent)?;
        self.save(&path, text, None).await
    }
}

fn refuse(problems: validation::Problems) -> Result<()> {
    if problems.is_empty() { Ok(()) } else { Err(problems.into()) }
}
