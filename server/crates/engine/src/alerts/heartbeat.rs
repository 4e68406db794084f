//! Tells an outside monitor that Forge is at work. Silence is the alarm, so it keeps silent when
//! the database does not answer or fires are overdue.

use super::webhook;
use crate::Engine;
use std::time::Duration;
use url::Url;

const EVERY: Duration = Duration::from_secs(60);

impl Engine {
    pub(crate) async fn beat(self, url: Url) {
        let Ok(http) = webhook::client() else { return };
        loop {
            let is_at_work = self.silent_since().await.is_ok_and(|since| since.is_none());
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
