//! Who is asking: the operator, Forge itself, or an agent in a run.

use boxed_macro::boxed;
use contract::{OPERATOR, RunId};
use kernel::{Error, Result};
use store::{
    Db,
    children::{self, CallingRun},
};

#[derive(Clone, Debug)]
pub struct Caller {
    /// The name that a todo's history and the audit trail record.
    pub name: String,
    /// The caller is the operator in person, on a page or through the REST API.
    pub is_by_hand: bool,
    pub has_operator_rights: bool,
    pub run: Option<CallingRun>,
    /// The only folders of the workspace that it may read, if its agent's file names any.
    pub folders: Option<Vec<String>>,
}

#[boxed]
impl Caller {
    /// Finds the agent of a job that runs inside Forge, by that job's conversation.
    pub async fn of_conversation(db: &Db, conversation: &str) -> Result<Self> {
        let run = children::calling_run(&mut *db.conn().await?, conversation).await?;
        let run = run.ok_or(Error::NotFound("run"))?;
        Ok(Self {
            name: run.agent.clone(),
            is_by_hand: false,
            has_operator_rights: false,
            run: Some(run),
            folders: None,
        })
    }

    pub fn operator() -> Self {
        Self {
            name: OPERATOR.to_owned(),
            is_by_hand: true,
            has_operator_rights: true,
            run: None,
            folders: None,
        }
    }

    pub fn forge() -> Self {
        Self { name: "Forge".to_owned(), is_by_hand: false, ..Self::operator() }
    }

    pub fn run_id(&self) -> Option<&RunId> {
        self.run.as_ref().map(|run| &run.id)
    }

    pub fn may_read(&self, path: &str) -> bool {
        self.folders.as_ref().is_none_or(|folders| ::workspace::is_in_folders(path, folders))
    }

    /// Refuses a caller whose run was aborted. An abort cancels no tool call, so one may arrive
    /// after it.
    pub fn check_not_aborted(&self) -> Result<()> {
        match self.run.as_ref().and_then(|run| run.abort_reason) {
            Some(_) => Err(Error::conflict(
                "Your run has been aborted, so it can change nothing more. Stop now.",
            )),
            None => Ok(()),
        }
    }
}
