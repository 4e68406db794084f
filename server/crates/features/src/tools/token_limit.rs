//! Caps the work that a token starts in calls that name no run, which no run's own caps can reach.

use super::Tools;
use crate::{
    caller::Caller,
    token_caps::{CAP_SUBJECT, CREATE_TODO, STARTING_WORK, has_starts_left},
};
use boxed_macro::boxed;
use contract::{AuditOutcome, InboxKind, Tier, Todo, TodoEdit};
use kernel::{Error, Result, settings::preferences};
use rules::alerts::NewInboxItem;

#[boxed]
impl Tools {
    /// Creates a todo for the REST API. A token's todos count there as they do over MCP.
    pub async fn create_todo(
        &self,
        caller: &Caller,
        edit: TodoEdit,
        key: Option<&str>,
    ) -> Result<Todo> {
        if caller.is_by_hand {
            return self.todos.create(caller, edit, key).await;
        }
        self.check_starts_left(caller, CREATE_TODO).await?;
        let sent = [("title".to_owned(), edit.title.clone().into())].into_iter().collect();
        let todo = self.todos.create(caller, edit, key).await?;
        self.audit_ended(
            caller,
            (CREATE_TODO, Tier::Write),
            sent,
            (AuditOutcome::Succeeded, todo.id.as_str()),
        )
        .await;
        Ok(todo)
    }

    pub(super) async fn check_starts_left(&self, caller: &Caller, tool: &str) -> Result<()> {
        if caller.run.is_some() || !STARTING_WORK.contains(&tool) {
            return Ok(());
        }
        let mut tx = self.db.begin().await?;
        let preferences = preferences(&mut tx).await?;
        let most = preferences.max_starts_per_token;
        if has_starts_left(&mut tx, &caller.name, &preferences).await? {
            return Ok(());
        }
        let message = format!(
            "It has started {most} runs and todos in 24 hours, which is as many as \
             maxStartsPerToken allows. The operator can raise that in Settings."
        );
        let title = format!("{} has reached its cap", caller.name);
        let item = NewInboxItem::new(
            InboxKind::Failure,
            format!("{CAP_SUBJECT}{}", caller.name),
            title,
            message.clone(),
        );
        self.alerts.raise(&mut tx, item).await?;
        tx.commit().await?;
        Err(Error::Conflict(format!("This token may start nothing more just now. {message}")))
    }
}
