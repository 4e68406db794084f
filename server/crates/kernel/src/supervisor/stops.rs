//! Stops an attempt.
//!
//! Some runtimes can answer a stop by ending the wrong conversation. For those, each stop is
//! recorded before and after it is sent, and the supervisor of a job that ends unasked looks at
//! those records before it believes the ending.

use super::driver::{Driver, Exit};
use crate::LiveAttempt;
use rules::{attempt::Stop, supervision::Ending};
use std::time::Duration;
use store::{Db, jobs};
use tokio::time::sleep;

/// This is longer than a stop takes to be answered or to time out.
const ANSWER_WINDOW: Duration = Duration::from_secs(25);
const ANSWER_POLL: Duration = Duration::from_millis(50);

pub async fn stop_attempt(db: &Db, live: &LiveAttempt) -> Stop {
    if !live.capabilities.may_stop_another {
        return live.attempt.stop().await;
    }
    let job = &live.job.id;
    if async { jobs::mark_stop_sent(&mut *db.conn().await?, job).await }.await.is_err() {
        return Stop::NotSent;
    }
    let answer = live.attempt.stop().await;
    let hit = match &answer {
        Stop::Unknown => return answer,
        Stop::Stopped | Stop::NotRunning | Stop::NotSent => None,
        Stop::HitOther(other) => {
            tracing::warn!(conversation.id = other, "The stop ended another conversation");
            Some(other.as_str())
        }
    };
    let recorded = async { jobs::mark_stop_answered(&mut *db.conn().await?, job, hit).await };
    if let Err(error) = recorded.await {
        tracing::warn!(%error, "Could not record the answer to a stop");
    }
    answer
}

impl Driver {
    pub async fn was_hit_by_mistake(&self, ending: &Ending) -> Result<bool, Exit> {
        let may_be_cut_short = matches!(
            ending,
            Ending::Aborted
                | Ending::Empty
                | Ending::Vanished
                | Ending::Replied { seen: false, .. }
        );
        if !may_be_cut_short || self.is_stopping || !self.live.capabilities.may_stop_another {
            return Ok(false);
        }
        let mut suspect = None;
        loop {
            let job = &self.live.job.id;
            let found = jobs::misdirected_stop(&mut *self.shared.db.conn().await?, job).await?;
            let age = found.unanswered_stop_at.map(|at| (self.clock.now() - at).to_std());
            let is_recent = age.is_some_and(|age| age.unwrap_or_default() < ANSWER_WINDOW);
            if found.hit_by_mistake || !is_recent {
                // A stop that never got its answer is the likeliest cause of an abort just after
                // it.
                let unexplained = suspect.is_some() && suspect == found.unanswered_stop_at;
                return Ok(found.hit_by_mistake || (unexplained && *ending == Ending::Aborted));
            }
            suspect = found.unanswered_stop_at;
            self.shared.tasks.until_shutdown(sleep(ANSWER_POLL)).await.ok_or(Exit::ShuttingDown)?;
        }
    }
}
