//! Puts the files under `.forge/` in force, and asks the operator about those that widen rights.

use super::WorkspaceMirror;
use boxed_macro::boxed;
use contract::{InboxKind, ProposedChange, text};
use kernel::{Error, Result};
use rules::{alerts::NewInboxItem, audit::AuditEvent, definitions::Definitions};
use store::{Conn, agents, inbox, workspace};

#[boxed]
impl WorkspaceMirror {
    pub async fn proposals(&self) -> Result<Vec<ProposedChange>> {
        Ok(proposals(&workspace::get(&mut *self.db.conn().await?).await?.definitions))
    }

    /// Says why each file under `.forge/` that cannot be used is faulty.
    pub async fn definition_problems(&self) -> Result<Vec<String>> {
        Ok(workspace::get(&mut *self.db.conn().await?).await?.definitions.problems().collect())
    }

    /// Puts a proposed change in force. `digest` is that of the proposal which the operator has
    /// read.
    pub async fn accept_change(&self, path: &str, digest: &str) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let old = workspace::lock(&mut tx).await?.definitions;
        let is_current = proposals(&old).iter().any(|it| it.path == path && it.digest == digest);
        let mut new = old.clone();
        let widenings = new.accept(path).filter(|_| is_current).ok_or_else(|| {
            Error::Conflict(format!("That change to {} waits no longer.", text::shorten(path, 200)))
        })?;

        let event = AuditEvent::new("change.accept")
            .named(path)
            .with(serde_json::json!({"widenings": widenings}));
        store::audit::record(&mut tx, &event).await?;
        inbox::resolve_by_path(&mut tx, path, "You accepted it.").await?;
        self.apply_definitions(&mut tx, &old, &new).await?;
        tx.commit().await?;
        // A change to the phases can move projects, so the workspace is read again.
        self.expect_full_reading();
        self.refresh_soon();
        Ok(())
    }

    pub(super) async fn apply_definitions(
        &self,
        tx: &mut Conn,
        old: &Definitions,
        new: &Definitions,
    ) -> store::Result<()> {
        if old == new {
            return Ok(());
        }
        workspace::set_definitions(tx, new).await?;
        let private = new.private_files(None);
        if !private.folders.is_empty() {
            let paths = store::files::known_paths(tx).await?;
            store::files::forget_texts(
                tx,
                &Vec::from_iter(paths.into_iter().filter(|it| private.contains(it))),
            )
            .await?;
        }
        let defined = new.agents();
        // An agent's tools depend on `forge.yaml`, and its hand-offs on which others there are.
        let resync = old.config() != new.config() || !old.agents().keys().eq(defined.keys());
        for (path, spec) in defined.values() {
            agents::define(tx, path, spec, resync).await?;
        }
        agents::remove_all_but(tx, &Vec::from_iter(defined.into_keys())).await?;
        let ask = |ProposedChange { path, digest, widenings }| {
            let title = format!("A change to {path} waits for you");
            NewInboxItem::about_file(InboxKind::Change, path, digest, title, widenings.join(" "))
        };
        let items: Vec<_> = proposals(new).into_iter().map(ask).collect();
        let subjects: Vec<_> = items.iter().map(|it| it.subject.as_str()).collect();
        inbox::withdraw_changes_but(tx, &subjects).await?;
        for item in items {
            self.alerts.raise(tx, item).await?;
        }
        Ok(())
    }
}

fn proposals(definitions: &Definitions) -> Vec<ProposedChange> {
    let each = definitions.0.iter().filter_map(|(path, entry)| {
        let (definition, widenings) = entry.proposed.clone()?;
        let digest = ::workspace::digest(serde_json::json!(definition).to_string().as_bytes());
        Some(ProposedChange { path: path.clone(), digest, widenings })
    });
    each.collect()
}
