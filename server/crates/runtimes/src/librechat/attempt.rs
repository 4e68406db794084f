//! Carries out one job as one turn of a LibreChat conversation.

use async_trait::async_trait;
use chrono_tz::Tz;
use clients::{Follow, Start, TurnIds, librechat::LibreChat};
use contract::text;
use futures::stream::BoxStream;
use kernel::{Attempt, Resume, StillWanted};
use rules::{
    attempt::{Stop, Update},
    secrets::Mask,
    steering::Steer,
    supervision::StartAnswer,
};
use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};
use store::{Conn, Db, calls, jobs::LiveJob, queue::ClaimedRun};
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

const TITLE_CHARS: usize = 80;

#[derive(Clone)]
pub struct LibreChatAttempt {
    pub client: Arc<LibreChat>,
    pub db: Db,
    pub run: Arc<ClaimedRun>,
    pub job: Arc<LiveJob>,
    /// The zone of the time in the conversation's title.
    pub zone: Tz,
    pub mask: Mask,
    pub stop: CancellationToken,
    /// Notified when the supervisor has taken an answer of the operator's.
    pub answered: Arc<Notify>,
    /// The job may have audit entries for what it has asked.
    pub has_paused: Arc<AtomicBool>,
}

impl LibreChatAttempt {
    fn ids(&self) -> TurnIds {
        let turn = self.job.turn.clone();
        TurnIds { conversation: turn.conversation_id, turn: turn.turn_id }
    }

    /// Makes a title such as "Morning digest, 2027-01-08 07:00 (Forge)".
    fn title(&self) -> String {
        let name = text::shorten(&self.run.name, TITLE_CHARS);
        let time = self.job.started_at.with_timezone(&self.zone).format("%Y-%m-%d %H:%M");
        match self.job.position {
            1 => format!("{name}, {time} (Forge)"),
            attempt => format!("{name}, {time} (Forge, attempt {attempt})"),
        }
    }
}

#[async_trait]
impl Attempt for LibreChatAttempt {
    async fn start(&self, still_wanted: StillWanted<'_>) -> StartAnswer {
        let start = Start {
            ids: &self.ids(),
            mode: self.run.mode,
            after_turn: self.run.continues.as_ref().map(|turn| turn.turn_id.as_str()),
            agent: &self.job.agent_id,
            prompt: &self.job.task_prompt,
            still_wanted,
        };
        self.client.start(start).await
    }

    fn follow(&self, from: Resume) -> BoxStream<'static, Update> {
        let (pending, asked) = watch::channel(None);
        let updates = self.client.follow(Follow {
            agent: self.job.agent_id.clone(),
            was_paused: self.job.waiting_since.is_some(),
            stop: self.stop.clone(),
            pending,
            ids: self.ids(),
            mode: self.run.mode,
            accepted: from.accepted,
            inherited: from.inherited,
            started_at: self.job.started_at,
            title: self.run.continues.is_none().then(|| self.title()),
            transcript: from.transcript,
            mask: self.mask.clone(),
        });
        self.with_pauses(updates, asked)
    }

    /// LibreChat does not say which model an agent uses, so it is known only if Forge has set it.
    fn model(&self) -> Option<String> {
        Some(self.run.defined.as_ref()?.synced.as_ref()?.model.clone())
    }

    async fn stop(&self) -> Stop {
        self.stop.cancel();
        self.client.stop(&self.job.turn.conversation_id).await
    }

    async fn steer(&self, steer: &Steer) {
        self.client.steer(&self.job.turn.conversation_id, &steer.id, &steer.as_message()).await;
    }

    async fn tools(&self) -> Option<Vec<String>> {
        self.client.tools_of(&self.job.agent_id).await
    }

    fn resume(&self, _: Option<String>) {
        self.answered.notify_one();
    }

    fn needs_closing(&self) -> bool {
        self.has_paused.load(Relaxed)
    }

    async fn close(&self, tx: &mut Conn) -> kernel::Result<()> {
        Ok(calls::abort_open(tx, &self.job.run_id, &self.job.id).await?)
    }
}
