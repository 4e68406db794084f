//! Checks and starts the runs that someone asks for, and aborts runs.

use crate::{
    agents::{check_known, spec_of},
    librechat::LibreChatMonitor,
    workspace::{NO_WORKSPACE, WorkspaceMirror},
};
use boxed_macro::boxed;
use contract::{Check, Mode, NewRun, Origin, Reason, Run, RunId, RuntimeKind};
use kernel::{Error, Idempotency, Kernel, Queue, Result, Runs};
use rules::{audit::AuditEvent, supervision::RunEnd, validation};
use std::sync::Arc;
use store::{Conn, Db, aborts::AbortTarget, audit, runs::RunSpec};

pub struct RunRequests {
    db: Db,
    librechat: Arc<LibreChatMonitor>,
    queue: Arc<Queue>,
    runs: Arc<Runs>,
    workspace: Arc<WorkspaceMirror>,
}

#[boxed]
impl RunRequests {
    pub fn new(
        kernel: &Kernel,
        librechat: &Arc<LibreChatMonitor>,
        workspace: &Arc<WorkspaceMirror>,
    ) -> Arc<Self> {
        Arc::new(Self {
            db: kernel.db.clone(),
            librechat: librechat.clone(),
            queue: kernel.queue.clone(),
            runs: kernel.runs.clone(),
            workspace: workspace.clone(),
        })
    }

    pub async fn create(&self, work: NewRun, key: Option<&str>) -> Result<Run> {
        let work = self.validate(work).await?;
        let idempotency = Idempotency::new(key, ("run", &work))?;
        let mut run = RunSpec::unnamed(Origin::OneOff, work);
        // A run whose runtime is known can be started by the statement that stores it. That does
        // not hold for an A2A agent, whose job needs the address in its file.
        if !validation::is_librechat_id(&run.agent)
            && spec_of(&mut *self.db.conn().await?, &run.agent).await?.runtime()
                == RuntimeKind::Model
        {
            run.runtime = RuntimeKind::Model.into();
        }
        self.queue.submit(run, &idempotency).await
    }

    /// Stores the request to abort. A live run becomes `aborted` only once its agent has stopped,
    /// and one that has already ended stays as it is.
    pub async fn abort(&self, id: &RunId) -> Result<Run> {
        let end = RunEnd::aborted(Reason::Operator);
        let mut tx = self.db.begin().await?;
        if store::aborts::abort(&mut tx, AbortTarget::Run(id), &end).await? > 0 {
            audit::record(&mut tx, &AuditEvent::new("run.abort").on_run(id)).await?;
        }
        tx.commit().await?;
        self.runs.get(id).await
    }

    /// Aborts every unfinished run, and returns how many it reached.
    pub async fn abort_all(&self) -> Result<u64> {
        let mut tx = self.db.begin().await?;
        let count =
            store::aborts::abort(&mut tx, AbortTarget::All, &RunEnd::aborted(Reason::Operator))
                .await?;
        let event = AuditEvent::new("run.abort_all").with(serde_json::json!({"runs": count}));
        audit::commit(tx, &event).await?;
        Ok(count)
    }

    pub async fn validate(&self, work: NewRun) -> Result<NewRun> {
        let mut work = validation::run(work)?;
        if work.mode == Mode::Sync {
            self.check_synchronous(&mut *self.db.conn().await?, &work.agent).await?;
        }
        if !validation::is_librechat_id(&work.agent) || !work.done_when.is_empty() {
            let conn = &mut *self.db.conn().await?;
            let key = self.check_named(conn, &work.agent, &work.done_when).await?;
            work.agent = crate::agents::name_to_store(&work.agent, key);
        }
        if !work.deliver.is_empty() {
            let conn = &mut *self.db.conn().await?;
            work.deliver = crate::destinations::stored_names(conn, &work.deliver).await?;
        }
        Ok(work)
    }

    /// Refuses a field that has no meaning without a workspace, if there is none.
    pub fn check_workspace(&self, field: &str) -> Result<()> {
        self.workspace.source().map(drop).map_err(|_| Error::invalid(field, NO_WORKSPACE))
    }

    /// Checks that the agents and todos that some work names exist, and the workspace if it needs
    /// one. Returns the agent's key.
    pub async fn check_named(
        &self,
        conn: &mut Conn,
        agent: &str,
        checks: &[Check],
    ) -> Result<String> {
        let key = self.check_agent(conn, "agent", agent).await?;
        for check in checks {
            let problem = match check {
                Check::Reviewer(reviewer)
                    if self.check_agent(conn, "doneWhen", reviewer).await? == key =>
                {
                    "An agent cannot review its own work.".to_owned()
                }
                Check::Todo(todo)
                    if store::todos::get(conn, todo)
                        .await?
                        .is_none_or(|it| it.deleted_at.is_some()) =>
                {
                    format!("There is no todo {todo}.")
                }
                Check::File(_) if self.workspace.source().is_err() => NO_WORKSPACE.to_owned(),
                _ => continue,
            };
            return Err(Error::invalid("doneWhen", problem));
        }
        Ok(key)
    }

    /// An agent may have been made in LibreChat since its list was last read.
    async fn check_agent(&self, conn: &mut Conn, field: &str, name: &str) -> Result<String> {
        if let Ok(key) = check_known(conn, field, name).await {
            return Ok(key);
        }
        self.librechat.list_again(conn).await?;
        check_known(conn, field, name).await
    }

    pub async fn check_synchronous(&self, conn: &mut Conn, agent: &str) -> Result<()> {
        let lack = match spec_of(conn, agent).await?.runtime() {
            RuntimeKind::Librechat => {
                self.librechat.client().ok().and_then(|it| it.lacks(Mode::Sync))
            }
            _ => Some("Only an agent in LibreChat can be called synchronously. Leave this out."),
        };
        lack.map_or(Ok(()), |lack| Err(Error::invalid("mode", lack)))
    }
}
