//! Keeps this process's leases alive, and tells each supervisor where it stands.

use crate::{Engine, locked};
use contract::Reason;
use std::{collections::HashMap, sync::Mutex, time::Duration};
use store::leases::{self, LEASE, Lease};
use tokio::{sync::watch, time::Instant};

const RENEW_EVERY: Duration = Duration::from_secs(3);
/// A start must be on its way well before anyone can take the run over and look for it.
const START_MARGIN: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Leases(Mutex<HashMap<Lease, watch::Sender<Standing>>>);

#[derive(Clone, Copy)]
pub struct Standing {
    /// Read before the database was asked, so the lease lasts at least as long as it seems to.
    pub renewed_at: Instant,
    pub abort: Option<Reason>,
}

impl Standing {
    pub fn may_start(&self) -> bool {
        self.abort.is_none() && self.renewed_at.elapsed() < LEASE - START_MARGIN
    }
}

impl Leases {
    /// Renews the lease until the receiver is dropped. The channel closes if the lease is lost.
    pub fn keep(&self, lease: Lease, standing: Standing) -> watch::Receiver<Standing> {
        let (sender, receiver) = watch::channel(standing);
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
        let held = leases::renew(&mut *self.db.conn().await?, &wanted).await?;
        let held: HashMap<_, _> =
            held.into_iter().map(|held| (held.lease, held.abort_reason)).collect();
        let mut leases = locked(&self.leases.0);
        for lease in &wanted {
            match (held.get(lease), leases.get(lease)) {
                (Some(&abort), Some(sender)) => drop(sender.send(Standing { renewed_at, abort })),
                _ => drop(leases.remove(lease)),
            }
        }
        Ok(())
    }
}
