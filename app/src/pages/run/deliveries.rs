//! Says whether a run's result has arrived at each of its destinations.

use crate::{fault::Fault, live::keep_fresh, time::clock, ui::StatusIcon, view::*};
use contract::{Delivery, DeliveryStatus, Run, RunId, RunStatus};

#[server(prefix = "/ui", endpoint = "deliveries")]
async fn load_deliveries(run: RunId) -> Result<Vec<Delivery>, Fault> {
    Ok(crate::server::engine().runs.get(&run).await?.deliveries)
}

/// A delivery goes on after its run has ended, so it is fetched apart from the run.
pub fn deliveries(run: &Run) -> Option<AnyView> {
    let id = Some(run.id.clone()).filter(|_| !run.deliver.is_empty())?;
    let all = keep_fresh(run.deliveries.clone(), move |_| load_deliveries(id.clone()));
    Some(view! {
        <ul aria-label="Deliveries" class="space-y-1" class:hidden=move || all.read().is_empty()>
            {move || all.get().into_iter().map(row).collect_view()}
        </ul>
    })
}

fn row(Delivery { destination, status, error, ended_at, .. }: Delivery) -> AnyView {
    let when = ended_at.map(|at| untrack(|| clock().day_and_time(at))).unwrap_or_default();
    let (icon, words) = match (status, error) {
        (DeliveryStatus::Delivered, _) => {
            (RunStatus::Completed, format!("It arrived at “{destination}” {when}."))
        }
        (DeliveryStatus::Omitted, _) => {
            (RunStatus::Skipped, format!("There was nothing to report to “{destination}”."))
        }
        (DeliveryStatus::Failed, why) => {
            (RunStatus::Failed, format!("It did not arrive. {}", why.unwrap_or_default()))
        }
        (DeliveryStatus::Pending, Some(why)) => {
            (RunStatus::Waiting, format!("It has not arrived, and Forge keeps trying. {why}"))
        }
        (DeliveryStatus::Pending, None) => {
            (RunStatus::Queued, format!("It is on its way to “{destination}”."))
        }
    };
    view! {
        <li class="flex gap-2 text-muted">
            <span class="pt-0.5"><StatusIcon status=icon /></span>
            <p class="min-w-0">{words}</p>
        </li>
    }
}
