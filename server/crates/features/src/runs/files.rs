//! Lists the files that a run's agent has made, and fetches them from its runtime.

use boxed_macro::boxed;
use contract::{RunFile, RunId};
use kernel::{Error, FileStream, Kernel, Registry, Result, Runs};
use std::sync::Arc;
use store::{Db, events};

pub struct RunFiles {
    db: Db,
    registry: Arc<Registry>,
    runs: Arc<Runs>,
}

#[boxed]
impl RunFiles {
    pub fn new(kernel: &Kernel) -> Arc<Self> {
        let (registry, runs) = (kernel.registry.clone(), kernel.runs.clone());
        Arc::new(Self { db: kernel.db.clone(), registry, runs })
    }

    pub async fn list(&self, run: &RunId) -> Result<Vec<RunFile>> {
        let conn = &mut *self.db.conn().await?;
        events::last_seq(conn, run).await?.ok_or(Error::NotFound("run"))?;
        Ok(events::files(conn, run).await?)
    }

    /// Only a file that the run lists can be fetched, and no other that the runtime has.
    pub async fn download(&self, run: &RunId, id: &str) -> Result<(RunFile, FileStream)> {
        let listed = self.list(run).await?.into_iter().find(|file| file.file_id == id);
        let runtime = self.registry.runtime(&self.runs.get(run).await?.runtime.into());
        let (file, runtime) = listed.zip(runtime).ok_or(Error::NotFound("file of this run"))?;
        Ok((file, runtime.download(id).await?))
    }
}
