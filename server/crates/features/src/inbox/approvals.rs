//! Takes the operator's decision on one tool call.

use super::{Decision, Inbox};
use crate::tools::check_call;
use boxed_macro::boxed;
use contract::{
    AuditOutcome, FieldProblem, InboxId, InboxItem, InboxKind, RunId, RuntimeKind, WaitingFor, text,
};
use kernel::{Error, Result};
use rules::{audit::AuditEvent, gates, models::history::parse_arguments, validation};
use serde_json::json;
use std::time::Duration;
use store::{
    audit,
    calls::{self, CallUpdate},
    inbox::{self, ItemSelector},
    leases,
};

/// An approval expires, because a call that no Forge was running to make may no longer be wanted.
const APPROVAL_LASTS: Duration = Duration::from_secs(900);

#[boxed]
impl Inbox {
    /// Returns the item about the last of this run's calls that needed the operator.
    pub async fn last_awaited_call(&self, run: &RunId) -> Result<InboxItem> {
        let found = inbox::last_call_of(&mut *self.db.conn().await?, run).await?;
        self.with_details(Vec::from_iter(found))
            .await?
            .pop()
            .ok_or(Error::NotFound("call that waits for approval"))
    }

    pub async fn decide_call(
        &self,
        id: &InboxId,
        Decision { approve, note, arguments }: Decision,
    ) -> Result<InboxItem> {
        let item = self.get(id).await?;
        let (Some(call), Some(run)) = (&item.call, &item.run_id) else {
            return Err(Error::invalid("arguments", "This item is about no tool call."));
        };
        let too_late = |why: &str| Error::Conflict(format!("This waits no longer. {why}"));
        item.resolution.as_ref().map_or(Ok(()), |resolution| Err(too_late(resolution)))?;
        let mut conn = self.db.conn().await?;
        let mask = self.model_servers.mask(&self.model_servers.read_all(&mut conn).await?);
        let note = text::non_blank(&mask.text(&note.replace("\r\n", "\n")));
        note.as_ref().and_then(|note| validation::prompt("text", note)).map_or(Ok(()), Err)?;
        let edited = arguments.filter(|_| approve).map(|written| match parse_arguments(&written) {
            Ok(_) if mask.text(&written) != written => {
                Err("The arguments carry a secret.".to_owned())
            }
            Ok(_) if written.trim().is_empty() => {
                Err("Write a JSON object. For no arguments, that is {}.".to_owned())
            }
            parsed => parsed,
        });
        let edited = edited.transpose().map_err(|why| FieldProblem::new("arguments", why))?;
        let edited =
            edited.filter(|edited| parse_arguments(&call.arguments).as_ref() != Ok(edited));
        let config = store::workspace::get(&mut conn).await?.definitions.config();
        // Another runtime's tool may share its name with one of Forge's, and have other arguments.
        let runtime = store::runs::get(&mut conn, run).await?.map(|it| it.runtime);
        drop(conn);
        if let Some(edited) = edited.as_ref().filter(|_| runtime == Some(RuntimeKind::Model)) {
            let checked = check_call(&self.model_servers.router, &config, &call.tool, edited).await;
            checked.map_err(|why| FieldProblem::new("arguments", why))?;
        }
        let mut tx = self.db.begin().await?;
        let (outcome, action, resolution) = match (approve, &edited) {
            (true, None) => (AuditOutcome::Approved, "call.approve", "You approved it."),
            (true, Some(_)) => {
                (AuditOutcome::Approved, "call.approve", "You edited and approved it.")
            }
            (false, _) => (AuditOutcome::Denied, "call.deny", "You denied it."),
        };
        let change = CallUpdate {
            edited_arguments: edited.as_ref().map(gates::display_arguments),
            note,
            expires_in: approve.then_some(APPROVAL_LASTS),
            ..CallUpdate::default()
        };
        if !leases::set_answer(&mut tx, run, WaitingFor::Approval, resolution).await? {
            return Err(too_late("It has been answered, or its run has been stopped."));
        } else if calls::state(&mut tx, &call.id)
            .await?
            .seconds_left
            .is_some_and(|left| left <= 0.0)
            || !calls::advance(&mut tx, &call.id, (AuditOutcome::Waiting, outcome), &change).await?
        {
            return Err(too_late("It has been answered, or has expired."));
        }
        inbox::resolve(&mut tx, ItemSelector::AskedBy(InboxKind::ToolCall, run), resolution)
            .await?;
        let before = edited.as_ref().map(|_| json!({"arguments": call.arguments}));
        let after =
            json!({"tool": call.tool, "arguments": change.edited_arguments, "note": change.note});
        let event = AuditEvent::new(action).on_run(run).changing(before, after);
        audit::commit(tx, &event).await?;
        self.get(id).await
    }
}
