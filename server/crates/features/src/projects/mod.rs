//! What the operator and agents do with projects.

mod edits;
mod review;

use crate::{
    assignments::phase_run,
    audit::enqueue_audited,
    cursors::read_id_cursor,
    workspace::{WorkspaceMirror, config},
};
use boxed_macro::boxed;
use chrono::{DateTime, FixedOffset, Utc};
use contract::{Document, Origin, Page, Project, ProjectFilter, ProjectId, Run, Runner, text};
use kernel::{Calendar, Error, Idempotency, Kernel, Registry, Result, Runs};
use rules::{definitions::Phase, phases, validation};
use std::sync::Arc;
use store::{Conn, Db, projects, ticks};

pub struct Projects {
    db: Db,
    runs: Arc<Runs>,
    calendar: Arc<Calendar>,
    registry: Arc<Registry>,
    workspace: Arc<WorkspaceMirror>,
}

#[boxed]
impl Projects {
    pub fn new(kernel: &Kernel, workspace: &Arc<WorkspaceMirror>) -> Arc<Self> {
        Arc::new(Self {
            db: kernel.db.clone(),
            runs: kernel.runs.clone(),
            calendar: kernel.calendar.clone(),
            registry: kernel.registry.clone(),
            workspace: workspace.clone(),
        })
    }

    /// Lists projects by department and name.
    pub async fn list(
        &self,
        filter: &ProjectFilter,
        cursor: Option<&str>,
        limit: u32,
    ) -> Result<Page<Project>> {
        validation::filters(&[
            ("department", &filter.department),
            ("phase", &filter.phase),
            ("q", &filter.text),
        ])?;
        let conn = &mut *self.db.conn().await?;
        let rows =
            projects::list(conn, filter, read_id_cursor(cursor)?.as_ref(), limit + 1).await?;
        Ok(Page::from_overfetch(with_explanations(conn, rows.decode()?).await?, limit, |last| {
            last.id.to_string()
        }))
    }

    pub async fn get(&self, id: &ProjectId) -> Result<Project> {
        let conn = &mut *self.db.conn().await?;
        let project = existing(conn, id).await?;
        Ok(with_explanations(conn, vec![project]).await?.remove(0))
    }

    /// Finds a project by its id, its name, or `Department/Name`.
    pub async fn find(&self, name: &str) -> Result<Project> {
        let conn = &mut *self.db.conn().await?;
        let project = find_project(conn, name).await?;
        Ok(with_explanations(conn, vec![project]).await?.remove(0))
    }

    /// Returns the document's Markdown, without its frontmatter.
    pub async fn document_text(&self, document: &Document) -> Result<String> {
        let text = projects::text_of(&mut *self.db.conn().await?, &document.path, &document.digest)
            .await?;
        text.ok_or_else(|| Error::conflict("The document is changing. Try again."))
    }

    /// Starts the present phase by hand, even if it has been started before or the project is not
    /// opted in.
    pub async fn start_phase(&self, id: &ProjectId, key: Option<&str>) -> Result<Run> {
        let idempotency = Idempotency::new(key, ("start phase", id))?;
        self.workspace.refresh().await?;
        let mut tx = self.db.begin().await?;
        let phases = store::workspace::lock(&mut tx).await?.definitions.config().phases();
        let project = existing(&mut tx, id).await?;
        if project.status.has_passed() {
            return Err(Error::conflict("It has no phase left to start."));
        }
        let phase = phase_with_agent(&project, &phases, Some(&project.phase))?;
        let mut spec =
            phase_run(&mut tx, self.workspace.is_git(), &project, phase, None, None).await?;
        spec.origin = Origin::RunNow;
        let run = enqueue_audited(&mut tx, &idempotency, "project.start_phase", spec).await?;
        tx.commit().await?;
        self.runs.get(&run).await
    }

    /// Finds the project that has the document at `path`.
    pub async fn of_document(&self, path: &str) -> Result<Option<ProjectId>> {
        Ok(projects::of_document(&mut *self.db.conn().await?, &text::storable(path)).await?)
    }

    /// The time that goes into a document, in the operator's zone.
    fn now(&self) -> DateTime<FixedOffset> {
        Utc::now().with_timezone(&self.calendar.zone()).fixed_offset()
    }

    /// Lists each phase, with the agent that `forge.yaml` gives it.
    pub async fn phases(&self) -> Result<Vec<(String, Option<String>)>> {
        let phases = config(&mut *self.db.conn().await?).await?.phases();
        Ok(phases.into_iter().map(|phase| (phase.name, phase.agent)).collect())
    }
}

async fn existing(conn: &mut Conn, id: &ProjectId) -> Result<Project> {
    projects::get(conn, id).await?.ok_or(Error::NotFound("project"))
}

pub async fn find_project(conn: &mut Conn, name: &str) -> Result<Project> {
    let name = name.trim().trim_end_matches('/');
    validation::line("project", "A project", name, 1_000).map_or(Ok(()), Err)?;
    let mut found = projects::find_by_name(conn, name).await?;
    let labels: Vec<_> = found.iter().map(Project::label).collect();
    let message = match &labels[..] {
        [] => format!(
            "There is no project “{}”. Name one as Department/Name.",
            text::shorten(name, 100)
        ),
        [first, rest @ ..] if rest.is_empty() || first == name => return Ok(found.remove(0)),
        _ => format!("Several projects have that name. Use one of: {}.", labels.join(", ")),
    };
    Err(Error::invalid("project", message))
}

async fn with_explanations(conn: &mut Conn, mut projects: Vec<Project>) -> Result<Vec<Project>> {
    let phases = config(conn).await?.phases();
    let when = match ticks::is_scheduled(conn, Runner::Projects).await? {
        true => "which starts at the Project Runner's next tick",
        false => "but no schedule runs the Project Runner",
    };
    for project in &mut projects {
        project.phases = phases.iter().map(|phase| phase.name.clone()).collect();
        project.why = match phases::next_start(project, &phases) {
            Ok(phase) => format!("It is ready for {}, {when}.", phase.name),
            Err(why) => why,
        };
    }
    Ok(projects)
}

pub(crate) fn phase_with_agent<'a>(
    project: &Project,
    phases: &'a [Phase],
    name: Option<&str>,
) -> Result<&'a Phase> {
    let is_it = |it: &&Phase| Some(&*it.name) == name && phases::agent_of(project, it).is_some();
    let name = name.unwrap_or("this document");
    phases.iter().find(is_it).ok_or_else(|| {
        Error::Conflict(format!("No agent is picked for {name}. Pick one on the project's page."))
    })
}
