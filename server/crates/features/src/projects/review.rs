//! The review queue, and the operator's decisions on the documents in it.

use super::{Projects, existing, phase_with_agent};
use crate::{assignments::phase_run, audit::enqueue_audited, workspace::config};
use boxed_macro::boxed;
use contract::{
    Document, DocumentStatus, Origin, Page, Project, ProjectId, QueuedDocument, Revision, Run,
};
use kernel::{Error, Idempotency, Result};
use rules::{audit::AuditEvent, changes::diff, validation};
use store::{files, inbox, projects};
use workspace::{Edit, Root};

#[boxed]
impl Projects {
    /// Lists the documents in review by path. The cursor is the path before the first.
    pub async fn review_queue(
        &self,
        cursor: Option<&str>,
        limit: u32,
    ) -> Result<Page<QueuedDocument>> {
        let after = contract::text::storable(cursor.unwrap_or_default());
        let rows = projects::review_queue(&mut *self.db.conn().await?, &after, limit + 1).await?;
        Ok(Page::from_overfetch(rows, limit, |last| last.document.path.clone()))
    }

    /// Returns the path of the document after this one in the queue, going round at its end.
    pub async fn next_in_review(&self, path: &str) -> Result<Option<String>> {
        let mut found = self.review_queue(Some(path), 1).await?.items;
        if found.is_empty() {
            found = self.review_queue(None, 1).await?.items;
        }
        Ok(found.pop().map(|it| it.document.path).filter(|next| next != path))
    }

    pub async fn count_in_review(&self) -> Result<u32> {
        Ok(projects::count_in_review(&mut *self.db.conn().await?).await?)
    }

    /// Returns what has changed in a document since it was approved or sent back, if it has been.
    pub async fn revision(&self, document: &Document) -> Result<Option<Revision>> {
        let conn = &mut *self.db.conn().await?;
        let decision = projects::last_decision(conn, &document.path).await?;
        let Some((before, comment)) = decision.filter(|_| !document.status.has_passed()) else {
            return Ok(None);
        };
        let texts = files::texts(conn, &[before.clone(), document.digest.clone()]).await?;
        let [old, new] =
            [&before, &document.digest].map(|it| Some(self.registry.mask().text(texts.get(it)?)));
        let diff = old.zip(new).map(|(old, new)| diff::of_file(&document.path, &old, &new));
        Ok(diff.map(|diff| Revision { comment, diff }))
    }

    /// Approves a document. `digest` is that of the file as the operator read it.
    pub async fn approve(&self, id: &ProjectId, path: &str, digest: &str) -> Result<Project> {
        let (project, config) = {
            let conn = &mut *self.db.conn().await?;
            (existing(conn, id).await?, config(conn).await?)
        };
        if unchanged_document(&project, path, digest)?.status.has_passed() {
            return Err(Error::Conflict(format!("{path} has already passed.")));
        }
        let file = path.to_owned();
        let old = self.workspace.source()?.with_root(move |root| root.text(&file)).await?;
        let Some(old) = old.filter(|old| workspace::digest(old.as_bytes()) == digest) else {
            self.workspace.refresh().await.ok();
            return Err(workspace::Error::Changed(path.to_owned()).into());
        };
        let new = workspace::approve(&old, config.approver(), self.now());
        let new = new.map_err(|why| Error::Conflict(format!("{path}: {why}")))?;
        let approved = workspace::digest(new.as_bytes());
        projects::expect_approval(&mut *self.db.conn().await?, path, &approved).await?;
        let (file, read) = (path.to_owned(), Some(digest.to_owned()));
        let plan = move |root: &Root| match root.digest(&file) {
            now if now == read => Ok(vec![Edit::File {
                path: file.clone(),
                read: now,
                bytes: Some(new.clone().into()),
            }]),
            _ => Err(workspace::Error::Changed(file.clone())),
        };
        self.workspace.write_as_operator(format!("docs: approve {path}"), plan).await?;
        store::audit::record(
            &mut *self.db.conn().await?,
            &AuditEvent::new("document.approve").on(id, path),
        )
        .await?;
        self.get(id).await
    }

    /// Starts the document's phase again, with the comment as its prompt.
    pub async fn send_back(
        &self,
        id: &ProjectId,
        path: &str,
        digest: &str,
        comment: &str,
    ) -> Result<Run> {
        let comment = comment.replace("\r\n", "\n");
        if comment.trim().is_empty() {
            return Err(Error::invalid(
                "text",
                "Say what should change: that is the agent's prompt.",
            ));
        }
        validation::prompt("text", &comment).map_or(Ok(()), Err)?;
        self.workspace.refresh().await?;
        let mut tx = self.db.begin().await?;
        let phases = store::workspace::lock(&mut tx).await?.definitions.config().phases();
        let project = existing(&mut tx, id).await?;
        let document = unchanged_document(&project, path, digest)?;
        if document.status != DocumentStatus::Review {
            return Err(Error::Conflict(format!("{path} is not in review.")));
        }
        let phase = phase_with_agent(&project, &phases, document.phase.as_deref())?;
        let mut spec = phase_run(
            &mut tx,
            self.workspace.is_git(),
            &project,
            phase,
            Some((path, comment.trim())),
            None,
        )
        .await?;
        spec.origin = Origin::SentBack;
        let run =
            enqueue_audited(&mut tx, &Idempotency::default(), "document.send_back", spec).await?;
        inbox::resolve_by_path(&mut tx, path, "You sent it back.").await?;
        projects::record_send_back(&mut tx, path, &self.registry.mask().text(comment.trim()))
            .await?;
        store::changes::settle(&mut tx, path).await?;
        store::changes::resolve_settled(&mut tx, "You sent it back.").await?;
        tx.commit().await?;
        self.runs.get(&run).await
    }
}

/// Returns the document, if it is still as the operator read it and no run is at work on its phase.
fn unchanged_document<'a>(project: &'a Project, path: &str, digest: &str) -> Result<&'a Document> {
    let document =
        project.documents.iter().find(|it| it.path == path).ok_or(Error::NotFound("document"))?;
    if document.digest != digest {
        return Err(workspace::Error::Changed(path.to_owned()).into());
    }
    match project.open_run().filter(|run| Some(&run.phase) == document.phase.as_ref()) {
        Some(run) => Err(Error::Conflict(format!(
            "Its {} run is {}. Wait for it, or abort it.",
            run.phase, run.status
        ))),
        None => Ok(document),
    }
}
