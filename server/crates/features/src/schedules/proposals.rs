//! Keeps a schedule that an agent proposes paused, until the operator accepts it in the inbox.

use super::{Schedules, edits::check_not_past};
use crate::caller::Caller;
use boxed_macro::boxed;
use contract::{InboxKind, Schedule, ScheduleId, ScheduleSpec};
use kernel::{Error, Result};
use rules::{alerts::NewInboxItem, quoting::quote_name, validation};
use store::{
    inbox,
    locks::{self, Lock},
    schedules,
};

const MAX_WAITING: u32 = 20;
/// The inbox item shows the whole prompt, so that the operator accepts only what they have read.
const MAX_PROMPT_CHARS: usize = 4_000;

#[boxed]
impl Schedules {
    pub async fn propose(&self, caller: &Caller, spec: ScheduleSpec) -> Result<Schedule> {
        caller.check_not_aborted()?;
        validation::text("prompt", "The prompt", &spec.prompt, MAX_PROMPT_CHARS)
            .map_or(Ok(()), Err)?;
        let mut tx = self.db.begin().await?;
        locks::take(&mut tx, Lock::ScheduleNames).await?;
        let now = store::now(&mut tx).await?;
        let spec = self.checked(&mut tx, ScheduleSpec { enabled: true, ..spec }, now).await?;
        check_not_past(&spec, now)?;
        if !schedules::named(&mut tx, &spec.name).await?.is_empty() {
            return Err(Error::invalid(
                "name",
                "A schedule has this name, or was proposed with it.",
            ));
        } else if inbox::count_proposals(&mut tx).await? >= MAX_WAITING {
            return Err(Error::Conflict(format!(
                "{MAX_WAITING} proposals wait for the operator already."
            )));
        }
        let (id, spec) =
            (ScheduleId::from_cuid(&store::cuid()), ScheduleSpec { enabled: false, ..spec });
        let saved = self.store(&mut tx, (&id, None), &spec, now).await?;
        let agent = self.librechat.agent_name(&spec.agent).unwrap_or(spec.agent.clone());
        let delivery = (!spec.deliver.is_empty())
            .then(|| format!(" Its results go to {}.", spec.deliver.join(", ")));
        let message = format!(
            "{}, {agent} gets the prompt below.{}\n\n{}",
            rules::schedules::describe(&spec, None, now),
            delivery.unwrap_or_default(),
            spec.prompt
        );
        let title = format!("{} proposes the schedule {}", caller.name, quote_name(&spec.name));
        let item = NewInboxItem::new(InboxKind::Proposal, id.to_string(), title, message);
        self.scheduler
            .alerts
            .raise(&mut tx, NewInboxItem { schedule_id: Some(id), ..item })
            .await?;
        tx.commit().await?;
        Ok(saved.schedule)
    }

    /// Starts a proposed schedule, or deletes it. Either closes its item.
    pub async fn decide_proposal(&self, id: &ScheduleId, approve: bool) -> Result<()> {
        let enable = |old: &Schedule| Ok(ScheduleSpec { enabled: true, ..old.spec.clone() });
        match approve {
            true => self.update(id, enable).await.map(drop),
            false => self.delete(id, false).await.map(drop),
        }
    }
}
