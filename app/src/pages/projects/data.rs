//! Loads what the page of one project shows.

use crate::{fault::Fault, view::*, work_form::WorkForm};
use contract::{Agent, Document, Project, RenderedDocument, Revision, Run, Todo, WorkspaceState};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProjectPageData {
    /// The name of the open file, or "". Only a link opens another, so that no document is approved
    /// unread.
    pub asked: String,
    pub project: Project,
    pub document: Option<OpenDocument>,
    /// Each phase, with the agent that `forge.yaml` gives it.
    pub phases: Vec<(String, Option<String>)>,
    pub agents: Vec<Agent>,
    pub runs: Vec<Run>,
    pub todos: Vec<Todo>,
    /// The forms of its name and of its phases.
    pub forms: [WorkForm; 2],
    pub workspace: WorkspaceState,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenDocument {
    pub document: Document,
    pub rendered: RenderedDocument,
    pub revision: Option<Revision>,
}

impl ProjectPageData {
    pub fn has_agent(&self, phase: &str) -> bool {
        self.project.phase_agents.contains_key(phase)
            || self.phases.iter().any(|(name, agent)| name == phase && agent.is_some())
    }
}

#[server(prefix = "/ui", endpoint = "project")]
pub async fn load_project(id: String, asked: String) -> Result<ProjectPageData, Fault> {
    use crate::work_form::FormKind;
    let engine = crate::server::engine();
    let project = engine.projects.get(&id.parse()?).await?;
    let asked = match most_relevant(&project).filter(|_| asked.is_empty()) {
        Some(document) => document.file_name().to_owned(),
        None => asked,
    };
    let document = match project.documents.iter().find(|it| it.file_name() == asked) {
        Some(document) => {
            let text = engine.projects.document_text(document).await?;
            let rendered = engine.files.render(&document.path, &text).await?;
            let revision = engine.projects.revision(document).await?;
            Some(OpenDocument { document: document.clone(), rendered, revision })
        }
        None => None,
    };
    let runs = contract::RunFilter { project_id: Some(project.id.clone()), ..Default::default() };
    let todos = contract::TodoFilter { project: Some(id), ..Default::default() };
    let forms = [FormKind::ProjectName, FormKind::ProjectPhases].map(|kind| {
        let form = crate::server::workspace_forms::of_project(kind, &project);
        WorkForm { kind, subject: project.id.to_string(), ..form.clone() }
            .opened_with(&form.values())
    });
    Ok(ProjectPageData {
        asked,
        forms,
        project,
        document,
        phases: engine.projects.phases().await?,
        agents: engine.agents.choices().await?,
        runs: engine
            .run_lists
            .list(&runs, None, 20)
            .await?
            .items
            .into_iter()
            .map(Run::abridged)
            .collect(),
        todos: engine.todos.list(&todos, None, 50).await?.items,
        workspace: WorkspaceState { warnings: Vec::new(), ..engine.workspace.state().await? },
    })
}

/// The document to open first. That is one of the present phase, preferably one in review, or else
/// one of the latest earlier phase.
#[cfg(feature = "ssr")]
fn most_relevant(project: &Project) -> Option<&Document> {
    let present = project
        .documents_of(&project.phase)
        .min_by_key(|it| (it.status != contract::DocumentStatus::Review, it.status));
    let earlier = project.phases.iter().take_while(|phase| **phase != project.phase);
    present
        .or(earlier.flat_map(|phase| project.documents_of(phase)).last())
        .or(project.documents.first())
}
