//! Creates, renames and archives projects, and stores what the operator picks for them.

use super::{Projects, existing};
use crate::{
    agents::{check_known, name_to_store},
    workspace::config,
};
use boxed_macro::boxed;
use contract::{
    DocumentStatus, NewProject, Origin, Project, ProjectId, ProjectPatch, Runner, text,
};
use kernel::{Error, Result, enqueue};
use rules::{
    audit::AuditEvent,
    phases::{self, DocumentRole},
    validation,
};
use serde_json::json;
use store::{audit, projects, runs::RunSpec};
use workspace::{Edit, Root};

const TAKEN: &str = "That department has a project of this name already.";

#[boxed]
impl Projects {
    pub async fn create(&self, new: NewProject) -> Result<Project> {
        let (name, department) = (new.project_name.trim(), new.department.trim());
        let requirements = text::non_blank(&new.requirements);
        let mut problems = folder_problems(department, name);
        if new.start || requirements.is_some() {
            problems.extend(validation::prompt("requirements", &new.requirements));
        }
        if !problems.is_empty() {
            return Err(problems.into());
        }
        let config = config(&mut *self.db.conn().await?).await?;
        let first = config.phases().remove(0);
        let fields = match requirements {
            Some(_) => json!({"status": DocumentStatus::Approved, "approver": config.approver()}),
            None => json!({"status": DocumentStatus::Draft}),
        };
        let body = format!("# {name}\n\n{}", requirements.unwrap_or_default());
        let text = workspace::with_frontmatter(&fields, &body)?;
        let folder = self.unused_folder(department, name).await?;
        let path = format!("{folder}/{}.md", first.document_names()[0].trim_end_matches(".md"));
        let file = path.clone();
        let plan = move |_: &Root| Ok(vec![Edit::text(&file, None, text.clone())]);
        self.workspace
            .write_as_operator(format!("docs: create the project {folder}"), plan)
            .await?;
        let unread = "The project is written, but Forge could not read it back yet.";
        let id = self.of_document(&path).await?.ok_or(Error::Outside(unread.to_owned()))?;
        let mut tx = self.db.begin().await?;
        // A project of this name that was removed earlier has left its row, and perhaps its opt-in.
        projects::set_opted_in(&mut tx, &id, new.start).await?;
        if new.start {
            let tick = RunSpec::tick(Runner::Projects, Origin::Approval);
            enqueue(&mut tx, &[RunSpec { project_id: Some(id.clone()), ..tick }]).await?;
        }
        audit::commit(tx, &AuditEvent::new("project.create").on(&id, &folder)).await?;
        self.get(&id).await
    }

    pub async fn change(&self, id: &ProjectId, mut patch: ProjectPatch) -> Result<Project> {
        let project = self.get(id).await?;
        let department = patch.department.clone().unwrap_or(project.department.clone());
        let name = patch.project_name.clone().unwrap_or(project.project_name.clone());
        let is_renamed = (department.trim(), name.trim())
            != (project.department.trim(), project.project_name.trim());
        let archived =
            patch.archived.filter(|it| *it != (project.status == DocumentStatus::Archived));
        self.check_picks(&project, &mut patch).await?;
        if (is_renamed || archived.is_some())
            && projects::has_unfinished_run(&mut *self.db.conn().await?, id).await?
        {
            return Err(Error::conflict("A run is at work on it. Wait for that, or abort it."));
        }
        if is_renamed {
            self.rename(&project, department.trim(), name.trim()).await?;
        }
        if let Some(archived) = archived {
            self.archive(&self.get(id).await?, archived).await?;
        }
        if !patch.phase_agents.is_empty() || !patch.document_phases.is_empty() {
            let mut tx = self.db.begin().await?;
            // A reading that is being stored finishes first, and the next one sees the picks.
            store::workspace::lock(&mut tx).await?;
            projects::pick(&mut tx, id, &patch).await?;
            let picks = json!({"agents": patch.phase_agents, "documents": patch.document_phases});
            audit::commit(
                tx,
                &AuditEvent::new("project.pick").on(id, &project.label()).with(picks),
            )
            .await?;
        }
        if !patch.document_phases.is_empty() {
            self.workspace.expect_full_reading();
            self.workspace.refresh().await?;
        }
        if let Some(opted_in) = patch.opted_in {
            self.opt_in(std::slice::from_ref(id), opted_in).await?;
        }
        self.get(id).await
    }

    /// Opts all of these projects in or out, or none if one does not exist.
    pub async fn opt_in(&self, ids: &[ProjectId], opted_in: bool) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let action = if opted_in { "project.opt_in" } else { "project.opt_out" };
        for id in ids {
            let project = existing(&mut tx, id).await?;
            projects::set_opted_in(&mut tx, id, opted_in).await?;
            audit::record(&mut tx, &AuditEvent::new(action).on(id, &project.label())).await?;
        }
        Ok(tx.commit().await?)
    }

    async fn check_picks(&self, project: &Project, patch: &mut ProjectPatch) -> Result<()> {
        let phases = patch.document_phases.values().flatten().filter(|it| !it.is_empty());
        if let Some(other) =
            patch.phase_agents.keys().chain(phases).find(|it| !project.phases.contains(it))
        {
            let (other, known) = (text::shorten(other, 60), project.phases.join(", "));
            return Err(Error::invalid(
                "phase",
                format!("“{other}” is none of the phases: {known}."),
            ));
        }
        let has = |name: &&String| project.documents.iter().any(|it| it.file_name() == *name);
        if let Some(other) = patch.document_phases.keys().find(|name| !has(name)) {
            let why = format!("The project has no document called {}.", text::shorten(other, 200));
            return Err(Error::invalid("documentPhases", why));
        }
        for agent in patch.phase_agents.values_mut().flatten() {
            validation::agent("phaseAgents", agent).map_or(Ok(()), Err)?;
            let key = check_known(&mut *self.db.conn().await?, "phaseAgents", agent).await?;
            *agent = name_to_store(agent, key);
        }
        Ok(())
    }

    async fn unused_folder(&self, department: &str, name: &str) -> Result<String> {
        let (department, name) = (department.to_owned(), name.to_owned());
        let find = move |root: &Root| Ok(root.unused_folder([&department, "Projects", &name]));
        let folder = self.workspace.source()?.with_root(find).await?;
        folder.ok_or_else(|| Error::invalid("projectName", TAKEN))
    }

    async fn rename(&self, project: &Project, department: &str, name: &str) -> Result<()> {
        let problems = folder_problems(department, name);
        if !problems.is_empty() {
            return Err(problems.into());
        }
        let from = project.path.clone();
        let to =
            match format!("{department}/{name}").to_lowercase() == project.label().to_lowercase() {
                true => format!("{}/{name}", from.rsplit_once('/').unwrap_or_default().0),
                false => self.unused_folder(department, name).await?,
            };
        if to == from {
            return Ok(());
        }
        // Changes to its documents must be on record under the old paths first.
        self.workspace.refresh().await?;
        self.keep_phases(project, name).await?;
        projects::expect_move(&mut *self.db.conn().await?, &project.id, &to).await?;
        let message = format!("docs: rename {from} to {to}");
        let event = AuditEvent::new("project.rename").on(&project.id, &project.label());
        let event = event.changing(json!({"path": from}), json!({"path": to}));
        let plan =
            move |_: &Root| Ok(vec![Edit::MoveFolder { from: from.clone(), to: to.clone() }]);
        self.workspace.write_as_operator(message, plan).await?;
        Ok(audit::record(&mut *self.db.conn().await?, &event).await?)
    }

    /// A file's name is read without its project's name, so a new one could take its phase away.
    async fn keep_phases(&self, project: &Project, new_name: &str) -> Result<()> {
        let conn = &mut *self.db.conn().await?;
        let phases = config(conn).await?.phases();
        let is_affected = |file: &str| {
            phases::document_role(file, &project.project_name, &phases)
                != phases::document_role(file, new_name, &phases)
        };
        let affected =
            project.documents.iter().filter(|it| it.phase.is_some() && is_affected(it.file_name()));
        let document_phases =
            affected.map(|it| (it.file_name().to_owned(), it.phase.clone())).collect();
        Ok(projects::pick(
            conn,
            &project.id,
            &ProjectPatch { document_phases, ..Default::default() },
        )
        .await?)
    }

    /// The Phase file's status archives a project, so the workspace stays the truth.
    async fn archive(&self, project: &Project, archived: bool) -> Result<()> {
        let phases = config(&mut *self.db.conn().await?).await?.phases();
        let role = |name| phases::document_role(name, &project.project_name, &phases);
        let own =
            project.documents.iter().find(|it| role(it.file_name()) == DocumentRole::PhaseFile);
        if !archived && own.is_none_or(|it| it.status != DocumentStatus::Archived) {
            return Err(Error::conflict("Its last document is archived. Edit that one's status."));
        }
        let path = own.map_or(format!("{}/Phase.md", project.path), |it| it.path.clone());
        let (status, verb) = match archived {
            true => (DocumentStatus::Archived, "archive"),
            false => (DocumentStatus::Draft, "restore"),
        };
        let now = self.now();
        let plan = move |root: &Root| {
            let old = root.text(&path)?;
            let new = workspace::with_status(old.as_deref().unwrap_or_default(), status, now);
            let new = new.map_err(|why| workspace::Error::Invalid(format!("{path}: {why}")))?;
            Ok(vec![Edit::text(&path, old.as_deref(), new)])
        };
        self.workspace.write_as_operator(format!("docs: {verb} {}", project.path), plan).await?;
        let event = AuditEvent::new(format!("project.{verb}")).on(&project.id, &project.label());
        Ok(audit::record(&mut *self.db.conn().await?, &event).await?)
    }
}

fn folder_problems(department: &str, name: &str) -> validation::Problems {
    let each = [("projectName", name), ("department", department)];
    each.into_iter().filter_map(|(field, name)| validation::folder_name(field, name)).collect()
}
