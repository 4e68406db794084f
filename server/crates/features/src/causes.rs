//! Closes each inbox item whose cause has ended, however that came about.

use crate::token_caps::{self, CAP_SUBJECT};
use chrono::Datelike;
use contract::{Breach, Budget, InboxItem, InboxKind, Preferences, SpendingLimit, text};
use kernel::Calendar;
use store::{
    Conn, Result, causes,
    inbox::{self, ItemSelector},
    schedules,
};

pub async fn close_ended(
    tx: &mut Conn,
    calendar: &Calendar,
    preferences: &Preferences,
) -> Result<()> {
    for kind in causes::survey(tx).await?.0 {
        match kind {
            InboxKind::Failure => {
                causes::close_mended_failures(tx, None).await?;
                close_lifted_caps(tx, preferences).await?;
            }
            InboxKind::Budget => close_lifted_budgets(tx, calendar, preferences).await?,
            // Whatever watches a service closes the item about its outage.
            InboxKind::Outage => causes::close_stopped_strays(tx).await?,
            InboxKind::Approval => inbox::withdraw_stale_approvals(tx).await?,
            InboxKind::Waiting | InboxKind::Question | InboxKind::ToolCall => {
                inbox::resolve(tx, ItemSelector::StaleWaits(kind), "The run waits no longer.")
                    .await?;
            }
            // Each of these has one owner, which closes the item in the commit that ends its cause.
            InboxKind::Paused
            | InboxKind::Change
            | InboxKind::Replan
            | InboxKind::Edit
            | InboxKind::Proposal
            | InboxKind::Delivery => {}
        }
    }
    Ok(())
}

pub fn raised_to(limit: SpendingLimit, amount: f64) -> String {
    match limit {
        SpendingLimit::MaxRunsPerDay => format!("You raised the limit to {amount} runs."),
        _ => format!("You raised the limit to {}.", text::dollars(amount)),
    }
}

async fn close_lifted_caps(tx: &mut Conn, preferences: &Preferences) -> Result<()> {
    for subject in inbox::unresolved_subjects(tx, InboxKind::Failure, CAP_SUBJECT).await? {
        if token_caps::has_starts_left(tx, &subject[CAP_SUBJECT.len()..], preferences).await? {
            let item = ItemSelector::About(InboxKind::Failure, &subject);
            inbox::resolve(tx, item, "The token may start work again.").await?;
        }
    }
    Ok(())
}

async fn close_lifted_budgets(
    tx: &mut Conn,
    calendar: &Calendar,
    preferences: &Preferences,
) -> Result<()> {
    for InboxItem { id, breach, created_at, .. } in causes::reached_limits(tx).await? {
        let Some(breach @ Breach { limit, amount, .. }) = breach.filter(Breach::is_budget) else {
            continue;
        };
        let present = match breach.schedule() {
            Some(id) => schedules::get(tx, &id).await?.and_then(|it| it.spec.budget.get(limit)),
            None => preferences.budget.get(limit).or(Budget::DEFAULT.get(limit)),
        };
        let [then, today] = [created_at, store::now(tx).await?].map(|at| calendar.date(at));
        let is_monthly = limit == SpendingLimit::MaxCostUsdPerMonth;
        let resolution = match present {
            None => "The limit is gone.".to_owned(),
            Some(present) if amount.is_some_and(|old| present > old) => raised_to(limit, present),
            _ if is_monthly && then.with_day(1) < today.with_day(1) => {
                "Its month has ended.".to_owned()
            }
            _ if !is_monthly && then < today => "Its day has ended.".to_owned(),
            _ => continue,
        };
        inbox::resolve_one(tx, &id, &resolution).await?;
    }
    Ok(())
}
