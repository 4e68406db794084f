//! Writes to the workspace so that the next reading knows whose change it finds.

use super::WorkspaceMirror;
use ::workspace::{Announcement, Edit, Identity, NewCommit, Root};
use boxed_macro::boxed;
use contract::{RunId, WriteResult};
use futures::future::BoxFuture;
use kernel::{Error, Result};
use parking_lot::Mutex;
use rules::{audit::AuditEvent, changes::steps::TRAILER, definitions::CONFIG_PATH};
use store::files::{self, Announcer};

const FIRST_CONFIG: &str = "# The settings of this workspace. Every key is optional.\n";

type Edits = std::result::Result<Vec<Edit>, ::workspace::Error>;
type Planner = Box<dyn Fn(&Root) -> Edits + Send + Sync>;

#[boxed]
impl WorkspaceMirror {
    /// Makes the edits that `plan` returns in one commit of the operator's. Afterwards the pages
    /// show them.
    pub(crate) async fn write_as_operator(
        &self,
        message: String,
        plan: impl Fn(&Root) -> Edits + Send + Sync + 'static,
    ) -> Result<WriteResult> {
        self.write_and_read(Announcer::Operator, message, plan).await
    }

    pub(crate) async fn write_and_read(
        &self,
        by: Announcer<'_>,
        message: String,
        plan: impl Fn(&Root) -> Edits + Send + Sync + 'static,
    ) -> Result<WriteResult> {
        let commit = NewCommit { author: self.settings.operator.clone(), message };
        let written = self.write(by, &commit, Box::new(plan)).await;
        // An approval may change no byte, and must still be read.
        self.expect_full_reading();
        // If this reading fails, the next one finds the change.
        self.refresh().await.ok();
        written
    }

    pub(crate) async fn write_as_agent(
        &self,
        (agent, run): (&str, &RunId),
        path: &str,
        plan: impl Fn(&Root) -> Edits + Send + Sync + 'static,
    ) -> Result<()> {
        let message =
            format!("docs: write {path}\n\nWritten by the agent {agent}.\n\n{TRAILER}: {run}");
        let commit = NewCommit { author: Some(Identity::named(agent)), message };
        self.write(Announcer::Run(run), &commit, Box::new(plan)).await?;
        self.refresh_soon();
        Ok(())
    }

    /// The plan and the future are boxed, so that this is compiled once.
    fn write<'a>(
        &'a self,
        by: Announcer<'a>,
        commit: &'a NewCommit,
        plan: Planner,
    ) -> BoxFuture<'a, Result<WriteResult>> {
        Box::pin(self.announce_and_write(by, commit, plan))
    }

    async fn announce_and_write(
        &self,
        by: Announcer<'_>,
        commit: &NewCommit,
        plan: Planner,
    ) -> Result<WriteResult> {
        let last_try = &Mutex::new(Vec::new());
        let announce = |Announcement { transitions, texts }| async move {
            let versions = transitions.iter().flat_map(|it| it.versions()).collect();
            self.save_texts(texts, &self.private_files().await?, versions).await?;
            let earlier = last_try.lock().clone();
            let ids =
                files::announce(&mut *self.db.conn().await?, by, &transitions, &earlier).await?;
            *last_try.lock() = ids;
            Ok::<_, Error>(())
        };
        let written = Box::pin(self.source()?.write(commit, plan, announce)).await?;
        if !written.paths.is_empty() {
            let ids = std::mem::take(&mut *last_try.lock());
            files::mark_written(&mut *self.db.conn().await?, &ids).await?;
        }
        Ok(written)
    }

    /// Makes an empty workspace in Forge's own folder.
    pub async fn create(&self) -> Result<()> {
        let folder = self.settings.own_folder.as_ref().filter(|_| self.source().is_err());
        let folder =
            folder.ok_or_else(|| Error::conflict("Forge cannot make a workspace here."))?;
        let make = async {
            tokio::fs::create_dir_all(folder.join(".forge")).await?;
            tokio::fs::write(folder.join(CONFIG_PATH), FIRST_CONFIG).await
        };
        make.await
            .map_err(|error| Error::Outside(format!("Forge cannot make the folder: {error}.")))?;
        let event = AuditEvent::new("workspace.create").named(&folder.display().to_string());
        store::audit::record(&mut *self.db.conn().await?, &event).await?;
        self.refresh_soon();
        self.refresh().await
    }
}
