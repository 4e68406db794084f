//! Work items and their artifacts.

use crate::{
    caller::Caller,
    cursors::{page_by_time, read_cursor},
};
use boxed_macro::boxed;
use contract::{
    Artifact, ArtifactId, FieldProblem, NewArtifact, Page, WorkItem, WorkItemFilter, WorkItemId,
    WorkItemSpec,
};
use kernel::{Error, Idempotency, Kernel, Result};
use rules::{
    audit::AuditEvent,
    validation,
    work_items::{self as rules_of, MAX_ARTIFACTS, MAX_VERSIONS},
};
use std::sync::Arc;
use store::{
    Conn, Db,
    artifacts::{self, NewVersion},
    audit, work_items,
};

const MISSING: Error = Error::NotFound("work item");

pub struct WorkItems {
    db: Db,
}

#[boxed]
impl WorkItems {
    pub fn new(kernel: &Kernel) -> Arc<Self> {
        Arc::new(Self { db: kernel.db.clone() })
    }

    pub async fn list(
        &self,
        filter: &WorkItemFilter,
        cursor: Option<&str>,
        limit: u32,
    ) -> Result<Page<WorkItem>> {
        validation::filters(&[("q", &filter.text)])?;
        let rows = work_items::list(
            &mut *self.db.conn().await?,
            filter,
            read_cursor(cursor)?.as_ref(),
            limit + 1,
        )
        .await?;
        Ok(page_by_time(rows, limit, |last| (last.updated_at, &last.id)))
    }

    pub async fn get(&self, id: &WorkItemId) -> Result<WorkItem> {
        work_items::get(&mut *self.db.conn().await?, id).await?.ok_or(MISSING)
    }

    /// The same `key` and `spec` again return the first item.
    pub async fn create(&self, spec: WorkItemSpec, key: Option<&str>) -> Result<WorkItem> {
        let spec = rules_of::validate(spec)?;
        rules_of::check_numbers(&spec.metadata)?;
        let id = WorkItemId::from_cuid(&Idempotency::new(key, &spec)?.cuid());
        let mut tx = self.db.begin().await?;
        if let Some(earlier) = work_items::lock(&mut tx, &id).await? {
            return Ok(earlier);
        }
        let item = work_items::save(&mut tx, &id, &spec).await?;
        let event = AuditEvent::new("work_item.create").on(&id, &spec.title).changing((), &spec);
        audit::commit(tx, &event).await?;
        Ok(item)
    }

    /// `change` gets the item as it is now, and returns what it should become.
    pub async fn update<E: From<Error>>(
        &self,
        id: &WorkItemId,
        change: impl FnOnce(&WorkItemSpec) -> std::result::Result<WorkItemSpec, E>,
    ) -> std::result::Result<WorkItem, E> {
        let mut tx = self.db.begin().await.map_err(Error::from)?;
        let old = work_items::lock(&mut tx, id).await.map_err(Error::from)?.ok_or(MISSING)?.spec;
        let new = change(&old)?;
        let stored = async {
            if new.metadata != old.metadata {
                rules_of::check_numbers(&new.metadata)?;
            }
            let item = work_items::save(&mut tx, id, &rules_of::validate(new)?).await?;
            let event = AuditEvent::new("work_item.change")
                .on(id, &item.spec.title)
                .changing(old, &item.spec);
            audit::commit(tx, &event).await?;
            Ok::<_, Error>(item)
        };
        Ok(stored.await?)
    }

    /// Deletes a work item with its artifacts. Its threads stay.
    pub async fn delete(&self, id: &WorkItemId) -> Result<WorkItem> {
        let mut tx = self.db.begin().await?;
        let item = work_items::lock(&mut tx, id).await?.ok_or(MISSING)?;
        work_items::remove(&mut tx, id).await?;
        let event =
            AuditEvent::new("work_item.delete").on(id, &item.spec.title).changing(&item.spec, ());
        audit::commit(tx, &event).await?;
        Ok(item)
    }

    /// Lists a work item's artifacts by name.
    pub async fn artifacts(&self, item: &WorkItemId) -> Result<Vec<Artifact>> {
        self.get(item).await?;
        Ok(artifacts::of_work_item(&mut *self.db.conn().await?, item).await?)
    }

    /// Returns an artifact with the content of one version, which by default is the latest.
    pub async fn artifact(
        &self,
        id: &ArtifactId,
        version: Option<u32>,
    ) -> Result<(Artifact, String)> {
        let conn = &mut *self.db.conn().await?;
        let artifact = artifacts::get(conn, id).await?.ok_or(Error::NotFound("artifact"))?;
        let content =
            artifacts::content(conn, id, version.unwrap_or(artifact.versions.len() as u32)).await?;
        Ok((artifact, content.ok_or(Error::NotFound("version"))?))
    }

    /// Compares two versions of an artifact, as [`rules_of::differences`] describes.
    pub async fn differences(
        &self,
        id: &ArtifactId,
        old: u32,
        new: u32,
    ) -> Result<Vec<Vec<(char, String)>>> {
        let ((_, old), (_, new)) =
            (self.artifact(id, Some(old)).await?, self.artifact(id, Some(new)).await?);
        let compared = tokio::task::spawn_blocking(move || rules_of::differences(&old, &new)).await;
        Ok(compared?)
    }

    pub async fn add_artifact(&self, item: &WorkItemId, new: NewArtifact) -> Result<Artifact> {
        let mut tx = self.db.begin().await?;
        let artifact = save_artifact(&mut tx, &Caller::operator(), item, new).await?;
        let event = AuditEvent::new("artifact.save").on(item, &artifact.name);
        audit::commit(tx, &event).await?;
        Ok(artifact)
    }
}

/// Stores a new version of an artifact, unless its content is the same as the last.
pub async fn save_artifact(
    tx: &mut Conn,
    caller: &Caller,
    item: &WorkItemId,
    new: NewArtifact,
) -> Result<Artifact> {
    let (name, content) = (new.name.trim(), &new.content);
    work_items::lock(tx, item).await?.ok_or(MISSING)?;
    let all = artifacts::of_work_item(tx, item).await?;
    let old = all.iter().find(|it| it.name == name);
    let (kind, versions) = (
        old.map(|it| it.kind).or(new.kind).unwrap_or_default(),
        old.map_or(0, |it| it.versions.len()),
    );
    let other_kind = new.kind.filter(|it| *it != kind).map(|_| {
        FieldProblem::new("type", format!("The artifact of this name has the type {kind}."))
    });
    validation::name("name", name)
        .or(other_kind)
        .or(rules_of::content_problem(kind, content))
        .map_or(Ok(()), Err)?;
    if let Some(old) = old
        && artifacts::content(tx, &old.id, versions as u32).await?.as_ref() == Some(content)
    {
        return Ok(old.clone());
    } else if versions >= MAX_VERSIONS || (old.is_none() && all.len() >= MAX_ARTIFACTS) {
        return Err(Error::Conflict(format!(
            "A work item has at most {MAX_ARTIFACTS} artifacts, and each at most {MAX_VERSIONS} \
             versions."
        )));
    }
    let id = old.map_or_else(|| ArtifactId::from_cuid(&store::cuid()), |it| it.id.clone());
    let version = NewVersion {
        name,
        kind,
        version: versions as u32 + 1,
        content,
        author: &caller.name,
        run: caller.run_id(),
    };
    artifacts::add_version(tx, (item, &id), version).await?;
    artifacts::get(tx, &id).await?.ok_or(Error::NotFound("artifact"))
}
