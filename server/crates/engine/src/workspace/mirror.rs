//! Stores one reading of the workspace. Only what has changed is written.

use crate::{Engine, preferences, runners};
use ::workspace::{FoundDocument, FoundProject, Snapshot, digest};
use contract::{
    Document, DocumentStatus, Origin, ProjectId, Runner, SkillDetails, Time, WorkspaceState, text,
};
use rules::{
    definitions::Phase,
    phases::{self, Earlier, Role},
};
use std::collections::HashMap;
use store::{
    Conn, inbox,
    mirror::{self, KnownDocument, KnownProject, ProjectRow},
    runs::Draft,
    workspace::{self, Row},
};

impl Engine {
    pub(super) async fn mirror(
        &self,
        tx: &mut Conn,
        row: Row,
        source: String,
        snapshot: Snapshot,
        began: Time,
    ) -> store::Result<()> {
        let Snapshot { projects, skills, definitions, warnings, revision } = snapshot;
        let is_first_import = row.state.source.as_ref() != Some(&source);
        let defaults = preferences::read(tx).await?.limits;
        let definitions = definitions.map_or(row.definitions.clone(), |found| {
            row.definitions.reread(found, is_first_import, defaults)
        });
        self.put_in_force(tx, &row.definitions, &definitions).await?;

        let by_name =
            |it: KnownProject| ((it.row.department.clone(), it.row.project_name.clone()), it);
        let mut known: HashMap<_, _> =
            mirror::projects(tx).await?.into_iter().map(by_name).collect();
        let documents = mirror::documents(tx).await?.into_iter();
        let mut documents = documents.map(|it| (it.document.path.clone(), it)).collect();
        let phases = definitions.config().phases();
        for found in projects {
            let known = known.remove(&(found.department.clone(), found.name.clone()));
            project(tx, found, known, &mut documents, &phases).await?;
        }
        let gone_projects: Vec<_> = known.into_values().map(|it| it.row.id.to_string()).collect();
        let mut gone_files = self::skills(tx, skills).await?;
        gone_files.extend(documents.into_keys());
        mirror::remove(tx, &gone_projects, &gone_files).await?;
        let state = WorkspaceState {
            source: Some(source),
            read_at: Some(began),
            revision,
            problem: None,
            warnings,
        };
        workspace::record_reading(tx, &state).await
    }
}

/// Takes the documents that it finds out of `earlier`.
async fn project(
    tx: &mut Conn,
    found: FoundProject,
    known: Option<KnownProject>,
    earlier: &mut HashMap<String, KnownDocument>,
    phases: &[Phase],
) -> store::Result<()> {
    let (begun, at_work) = known.as_ref().map_or((&[][..], &[][..]), |it| (&it.begun, &it.at_work));
    let (mut documents, mut changed, mut phase_file) =
        (Vec::new(), Vec::new(), PhaseFile::default());
    for read in &found.documents {
        let old = earlier.remove(&read.document.path);
        let approved_digest = old.as_ref().and_then(|old| old.approved_digest.as_deref());
        let old = old.as_ref().map(|old| &old.document);
        let placed = place(read, &found.name, phases, &mut phase_file);
        let new = phases::distrust(placed, Earlier { document: old, approved_digest, at_work });
        if old != Some(&new) {
            let is_approval = approved_digest == Some(&new.digest)
                && old.is_some_and(|old| !old.status.has_passed());
            changed.push((new.clone(), &read.text, is_approval));
        }
        documents.push(new);
    }
    let (phase, status) = phases::position(phases, &documents, phase_file.earliest, begun);
    let row = ProjectRow {
        id: known
            .as_ref()
            .map_or_else(|| ProjectId::from_cuid(&store::cuid()), |it| it.row.id.clone()),
        department: found.department.clone(),
        project_name: found.name.clone(),
        path: found.path.clone(),
        phase: phase.name.clone(),
        status: if phase_file.is_archived { DocumentStatus::Archived } else { status },
    };
    if known.as_ref().is_none_or(|known| known.row != row || known.removed_at.is_some()) {
        mirror::save_project(tx, &row).await?;
    }
    for (document, text, is_approval) in changed {
        mirror::save_document(tx, &row.id, &document, text).await?;
        if is_approval {
            inbox::answer(tx, &document.path, "You approved it.").await?;
        }
        // Here and not where he approves, so that no crash can come between the two.
        if is_approval && known.as_ref().is_some_and(|known| known.opted_in) {
            let tick = runners::tick(Runner::Projects, Origin::Approval);
            store::runs::enqueue(tx, &[Draft { project_id: Some(row.id.clone()), ..tick }]).await?;
        }
    }
    Ok(())
}

#[derive(Default)]
struct PhaseFile {
    earliest: usize,
    is_archived: bool,
}

/// The document with its phase, and with any warning that follows from its role.
fn place(
    read: &FoundDocument,
    project: &str,
    phases: &[Phase],
    phase_file: &mut PhaseFile,
) -> Document {
    let mut document = read.document.clone();
    let fault = match phases::role(document.file_name(), project, phases) {
        Role::Of(phase) => {
            document.phase = Some(phase.name.clone());
            let is_silent = !read.has_status && document.warnings.is_empty();
            is_silent
                .then(|| "It has no status in its frontmatter, so it counts as draft.".to_owned())
        }
        Role::PhaseFile => {
            phase_file.is_archived = document.status == DocumentStatus::Archived;
            let written = read.names_phase.as_deref().unwrap_or_default();
            let named = phases::named(written, phases);
            phase_file.earliest = named.unwrap_or(phase_file.earliest);
            named.is_none().then(|| {
                format!(
                    "Its phase “{}” is none of the phases, so it is ignored.",
                    text::shorten(written, 60)
                )
            })
        }
        Role::Other => None,
    };
    document.warnings.extend(fault.map(|fault| format!("{}: {fault}", document.path)));
    document
}

/// Returns the paths of those that are gone.
async fn skills(tx: &mut Conn, found: Vec<SkillDetails>) -> store::Result<Vec<String>> {
    let mut known = mirror::skills(tx).await?;
    for skill in found {
        let digest = digest(serde_json::json!(skill).to_string().as_bytes());
        if known.remove(&skill.skill.path).as_ref() != Some(&digest) {
            mirror::save_skill(tx, &skill, &digest).await?;
        }
    }
    Ok(known.into_keys().collect())
}
