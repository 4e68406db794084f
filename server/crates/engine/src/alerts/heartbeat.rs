//! Tells an outside monitor that Forge is at work. Silence is the alarm, so it keeps silent when
//! the database does not answer, fires are overdue or the queue cannot be read.

use super::webhook;
use crate::Engine;
use std::{sync::atomic::Ordering::Relaxed, time::Duration};
use url::Url;

const EVERY: Duration = Duration::from_secs(60);

impl Engine {
    pub(crate) async fn beat(self, url: Url) {
        let Ok(http) = webhook::client() else { return };
        loop {
            let is_at_work = !self.cannot_dispatch.load(Relaxed)
                && self.silent_since().await.is_ok_and(|since| since.is_none());
            if is_at_work
                && let Err(failure) =
                    webhook::send(http.get(url.clone()), "FORGE_HEARTBEAT_URL").await
            {
                tracing::warn!("{}", failure.message);
            }
            tokio::time::sleep(if is_at_work { EVERY } else { crate::SAFETY_POLL }).await;
        }
    }
}
