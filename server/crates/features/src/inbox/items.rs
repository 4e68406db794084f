//! What the operator does with the inbox.

use super::LimitRaiser;
use crate::{
    caller::Caller,
    changes::Changes,
    cursors::{page_by_time, read_cursor},
    librechat::LibreChatMonitor,
    model_servers::ModelServers,
    plans::{PlanCommand, PlanDriver},
    projects::Projects,
    schedules::Schedules,
    workspace::WorkspaceMirror,
};
use boxed_macro::boxed;
use contract::{InboxId, InboxItem, InboxKind, Page, RunId};
use kernel::{Error, Kernel, Registry, Result};
use rules::audit::AuditEvent;
use std::sync::Arc;
use store::{Db, audit, inbox};

const APPROVALS_IN_AN_OVERVIEW: u32 = 5;

/// What the operator says about a tool call that waits for approval.
#[derive(Default)]
pub struct Decision {
    pub approve: bool,
    /// The model is told this note along with the result.
    pub note: String,
    /// Edited arguments as JSON text, which are sent in place of the model's.
    pub arguments: Option<String>,
}

pub struct Inbox {
    pub(super) db: Db,
    registry: Arc<Registry>,
    librechat: Arc<LibreChatMonitor>,
    workspace: Arc<WorkspaceMirror>,
    projects: Arc<Projects>,
    changes: Arc<Changes>,
    plan_driver: Arc<PlanDriver>,
    limits: LimitRaiser,
    schedules: Arc<Schedules>,
    pub(super) model_servers: Arc<ModelServers>,
}

#[boxed]
impl Inbox {
    pub fn new(
        kernel: &Kernel,
        librechat: &Arc<LibreChatMonitor>,
        workspace: &Arc<WorkspaceMirror>,
        projects: &Arc<Projects>,
        plan_driver: &Arc<PlanDriver>,
        model_servers: &Arc<ModelServers>,
        (limits, schedules): (LimitRaiser, &Arc<Schedules>),
    ) -> Arc<Self> {
        Arc::new(Self {
            db: kernel.db.clone(),
            registry: kernel.registry.clone(),
            librechat: librechat.clone(),
            workspace: workspace.clone(),
            projects: projects.clone(),
            changes: Changes::new(kernel, workspace),
            plan_driver: plan_driver.clone(),
            limits,
            schedules: schedules.clone(),
            model_servers: model_servers.clone(),
        })
    }

    /// Lists the open items, oldest first.
    pub async fn open_items(&self, cursor: Option<&str>, limit: u32) -> Result<Page<InboxItem>> {
        let after = read_cursor(cursor)?;
        let items =
            inbox::list_open(&mut *self.db.conn().await?, None, after.as_ref(), limit + 1).await?;
        Ok(page_by_time(self.with_details(items).await?, limit, |last| (last.created_at, &last.id)))
    }

    /// Lists the first open items. Of those about documents in review it takes only a few, so that
    /// a long review queue buries nothing else.
    pub async fn overview(&self, limit: u32) -> Result<Vec<InboxItem>> {
        let mut conn = self.db.conn().await?;
        let mut items = inbox::list_open(&mut conn, Some(false), None, limit).await?;
        items
            .extend(inbox::list_open(&mut conn, Some(true), None, APPROVALS_IN_AN_OVERVIEW).await?);
        drop(conn);

        self.with_details(items).await
    }

    pub(super) async fn with_details(
        &self,
        items: Vec<inbox::ListedItem>,
    ) -> Result<Vec<InboxItem>> {
        let mut items = self.librechat.link_items(items);
        self.changes.add_diffs(&mut *self.db.conn().await?, &mut items).await?;
        Ok(items)
    }

    /// Lists the closed items, newest first.
    pub async fn closed_items(&self, limit: u32) -> Result<Vec<InboxItem>> {
        Ok(self.librechat.link_items(inbox::list_closed(&mut *self.db.conn().await?, limit).await?))
    }

    /// Answers an item. A yes approves a document or accepts a change, and a no sends the document
    /// back with `text`. A no reverts a run's edit. Either also decides a replan or a tool call. An
    /// agent's question gets `text`, or else the yes or no. A yes with an amount as its `text`
    /// raises a limit on spending. A yes starts a proposed schedule, or sends a result again, and a
    /// no deletes the proposal. Any other item is only dismissed.
    pub async fn answer(&self, id: &InboxId, approve: bool, text: &str) -> Result<InboxItem> {
        let item = self.get(id).await?;
        if let Some(resolution) = item
            .resolution
            .as_ref()
            .filter(|_| item.kind.is_question() && item.kind != InboxKind::Waiting)
        {
            return Err(Error::Conflict(format!("This waits no longer. {resolution}")));
        }
        if let Some(breach) = item.breach.as_ref().filter(|_| approve && !text.trim().is_empty()) {
            if let Some(resolution) = &item.resolution {
                return Err(Error::Conflict(format!("This waits no longer. {resolution}")));
            }
            Box::pin(self.limits.raise(&item, breach, text)).await?;
            return self.get(id).await;
        }
        match (item.kind, &item.run_id) {
            (InboxKind::Question, Some(run)) => {
                let word = if approve { "Yes." } else { "No." };
                self.answer_question(run, if text.trim().is_empty() { word } else { text }).await?;
                return self.get(id).await;
            }
            (InboxKind::Edit, Some(run)) => {
                if !approve {
                    self.changes.revert_item(id, run).await?;
                }
                let how = if approve { "You kept the change." } else { "You reverted it." };
                let mut tx = self.db.begin().await?;
                inbox::resolve_one(&mut tx, id, how).await?;
                let event = AuditEvent::new("inbox.answer").on(id, &item.title);
                audit::commit(tx, &event.with(serde_json::json!({"keep": approve}))).await?;
                return self.get(id).await;
            }
            (InboxKind::Proposal, _) => {
                let schedule = item.schedule_id.as_ref().ok_or(Error::NotFound("schedule"))?;
                self.schedules.decide_proposal(schedule, approve).await?;
                return self.get(id).await;
            }
            (InboxKind::Delivery, _) if approve && item.resolved_at.is_none() => {
                let mut tx = self.db.begin().await?;
                store::deliveries::send_again(&mut tx, id).await?;
                inbox::resolve_one(&mut tx, id, "You had it sent again.").await?;
                audit::commit(tx, &AuditEvent::new("inbox.answer").on(id, &item.title)).await?;
                return self.get(id).await;
            }
            (InboxKind::ToolCall, _) => {
                return self
                    .decide_call(id, Decision { approve, note: text.to_owned(), arguments: None })
                    .await;
            }
            (InboxKind::Replan, Some(run)) => {
                let replan = item.digest.as_ref().and_then(|number| number.parse().ok());
                self.plan_driver
                    .command(&Caller::operator(), run, PlanCommand::Decide { approve, replan })
                    .await?;
                return self.get(id).await;
            }
            _ => {}
        }
        let (Some(path), Some(digest)) = (&item.path, &item.digest) else {
            return self.dismiss(id).await;
        };
        match (&item.project_id, approve) {
            (Some(project), true) => _ = self.projects.approve(project, path, digest).await?,
            (Some(project), false) => {
                _ = self.projects.send_back(project, path, digest, text).await?
            }
            (None, true) => self.workspace.accept_change(path, digest).await?,
            (None, false) => return self.dismiss(id).await,
        }
        self.get(id).await
    }

    /// Answers what an agent has asked.
    pub async fn answer_question(&self, run: &RunId, text: &str) -> Result<()> {
        crate::questions::answer(self.db.begin().await?, &self.registry, run, text, None).await
    }

    pub async fn get(&self, id: &InboxId) -> Result<InboxItem> {
        let found = inbox::get(&mut *self.db.conn().await?, id).await?;
        self.with_details(Vec::from_iter(found)).await?.pop().ok_or(Error::NotFound("inbox item"))
    }

    pub async fn dismiss(&self, id: &InboxId) -> Result<InboxItem> {
        let item = self.get(id).await?;
        if item.kind.blocks_its_run() && item.resolved_at.is_none() {
            let why = match item.kind {
                InboxKind::Waiting => {
                    "This run waits for an answer in its conversation. Give it there, or abort \
                     the run."
                }
                _ => "This run waits for your answer. Give it, or abort the run.",
            };
            return Err(Error::conflict(why));
        }
        if item.dismissed_at.is_none() && item.resolved_at.is_none() {
            let mut tx = self.db.begin().await?;
            inbox::dismiss(&mut tx, id).await?;
            let event = AuditEvent::new("inbox.dismiss").on(id, &item.title);
            audit::commit(tx, &event).await?;
        }
        self.get(id).await
    }
}
