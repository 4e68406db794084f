//! Keeps this process's leases alive, and tells each supervisor what has been asked of its run.

use crate::{Engine, locked};
use contract::Reason;
use std::{collections::HashMap, sync::Mutex, time::Duration};
use store::leases::{self, LEASE, Lease};
use tokio::{sync::watch, time::Instant};

const RENEW_EVERY: Duration = Duration::from_secs(3);
/// A start must be on its way well before anyone can take the run over and look for it.
const START_MARGIN: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Leases(Mutex<HashMap<Lease, watch::Sender<Grip>>>);

#[derive(Clone)]
pub struct Grip {
    /// Read before the database was asked, so the lease lasts at least as long as it seems to.
    pub renewed_at: Instant,
    pub abort: Option<Reason>,
    /// Why the day's budget lets it go no further.
    pub over_budget: Option<String>,
}

impl Grip {
    pub fn may_start(&self) -> bool {
        self.abort.is_none() && self.renewed_at.elapsed() < LEASE - START_MARGIN
    }
}

impl Leases {
    /// Renews the lease until the receiver is dropped. The channel closes if the lease is lost.
    pub fn keep(&self, lease: Lease, grip: Grip) -> watch::Receiver<Grip> {
        let (sender, receiver) = watch::channel(grip);
        locked(&self.0).insert(lease, sender);
        receiver
    }

    fn wanted(&self) -> Vec<Lease> {
        let mut leases = locked(&self.0);
        leases.retain(|_, sender| !sender.is_closed());
        leases.keys().cloned().collect()
    }
}

impl Engine {
    pub(crate) async fn renew_leases(self) {
        loop {
            let pass = self.renew_once().await.map(|()| Some(RENEW_EVERY));
            self.rest("renew leases", pass, &self.bus.leases).await;
        }
    }

    async fn renew_once(&self) -> store::Result<()> {
        let wanted = self.leases.wanted();
        if wanted.is_empty() {
            return Ok(());
        }
        let renewed_at = Instant::now();
        let conn = &mut *self.db.conn().await?;
        let held = leases::renew(conn, &wanted).await?;
        let (budget, now) = (crate::preferences::read(conn).await?.budget, store::now(conn).await?);
        let runs: Vec<&str> = wanted.iter().map(|lease| lease.run.as_str()).collect();
        let over_budget = self.over_budget(conn, &runs, budget, false, now).await?;
        let held: HashMap<_, _> =
            held.into_iter().map(|held| (held.lease, held.abort_reason)).collect();
        let mut leases = locked(&self.leases.0);
        for lease in &wanted {
            match (held.get(lease), leases.get(lease)) {
                (Some(&abort), Some(sender)) => {
                    let over_budget = over_budget.get(&lease.run).cloned();
                    sender.send_replace(Grip { renewed_at, abort, over_budget });
                }
                _ => drop(leases.remove(lease)),
            }
        }
        Ok(())
    }
}
