//! Follows one turn to its end: from the stream while there is one, else from the stored reply.

use super::{
    client::Client,
    failures,
    pacing::PauseGuard,
    pending::PendingAction,
    response::oversized,
    start::START_TIMEOUT,
    text_cursor::TextCursor,
    title::PendingTitle,
    transcript::TranscriptTracker,
    wire::{self, prompt_id, reply_id},
};
use crate::{Follow, ServiceError, Update, sse};
use chrono::{TimeDelta, Utc};
use contract::{Reason, Usage};
use futures::{
    FutureExt, SinkExt, StreamExt, TryStreamExt,
    channel::mpsc,
    stream::{self, BoxStream},
};
use reqwest::{StatusCode, header::ACCEPT};
use rules::{
    size_limits::ANSWER_BYTES,
    supervision::{Ending, Signal},
};
use serde_json::Value;
use std::{pin::pin, sync::Arc, time::Duration};
use tokio::time::{Instant, sleep, timeout};

/// LibreChat sends no heartbeat, so a dead connection looks like a quiet agent. After this much
/// silence the stream is opened afresh, which costs one snapshot.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(30);
/// A start whose answer was lost shows up in status only after a moment.
const LOST_START_GRACE: Duration = Duration::from_secs(5);
/// A job leaves status a moment before its reply is stored.
const STORING_GRACE: Duration = Duration::from_secs(2);
/// With Redis a job drops out of status at 20 minutes, though it goes on working.
const MAY_HIDE_AFTER: TimeDelta = TimeDelta::minutes(19);
/// If a job is still listed at this age, this LibreChat does not drop old jobs from its status.
const HIDDEN_BY: TimeDelta = TimeDelta::minutes(22);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
const BUFFERED_UPDATES: usize = 256;

/// LibreChat sends nothing when a person answers there, so a paused job's status is asked this
/// often.
const PAUSE_POLL: Duration = Duration::from_secs(3);
const UNANSWERED: &str = "It waited for you, and LibreChat no longer holds the request: the time \
    for an answer ran out, or LibreChat was restarted. Reply to it, or retry.";

pub type TurnEnd = (Ending, Option<Usage>);

pub fn updates(client: Arc<Client>, follow: Follow) -> BoxStream<'static, Update> {
    let (out, updates) = mpsc::channel(BUFFERED_UPDATES);
    let tracker = TranscriptTracker::from_transcript(&follow.transcript, follow.mask.clone());
    let paused = follow.was_paused.then(|| client.pacer.pause());
    let follower = Follower {
        client,
        follow,
        tracker,
        out,
        missing_since: None,
        has_begun: false,
        lists_old_jobs: false,
        pending_title: None,
        paused,
    };
    // The stream drives the follower, so dropping it closes the connection.
    let driver = follower.run().into_stream().filter_map(|()| async { None });
    stream::select(updates, driver).boxed()
}

pub struct Follower {
    pub client: Arc<Client>,
    pub follow: Follow,
    pub tracker: TranscriptTracker,
    out: mpsc::Sender<Update>,
    /// This is when LibreChat first answered that it has no such job.
    missing_since: Option<Instant>,
    /// The agent has been loaded, so a later error is not a fault in its set-up.
    has_begun: bool,
    lists_old_jobs: bool,
    pending_title: Option<PendingTitle>,
    paused: Option<PauseGuard>,
}

/// Why a stream could not be read to its end.
enum Cut {
    Broken,
    Oversized,
}

enum StreamOutcome {
    Ended(TurnEnd),
    /// The connection ended or went quiet. The job may go on.
    Dropped,
    /// The stream cannot tell how the job ended.
    Gone,
}

impl Follower {
    async fn run(mut self) {
        let counted = self.follow.accepted.then(|| self.client.pacer.follow());
        if self.follow.accepted && !self.follow.inherited {
            self.set_title();
        }
        let mut pause = FIRST_PAUSE;
        let first = loop {
            let observed_at = Instant::now();
            match self.observe().await {
                Ok(Some(end)) => break end,
                Ok(None) => {}
                Err(error) if error == oversized() => break self.await_stop().await,
                Err(error) => {
                    tracing::debug!(%error, "Cannot see the conversation");
                    self.missing_since = None;
                    self.tracker.signal(Signal::Blind);
                }
            }
            self.flush().await;
            pause = if observed_at.elapsed() > LONGEST_PAUSE { FIRST_PAUSE } else { pause };
            sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        };
        let first = self.unless_unanswered(first);
        let last = Box::pin(self.await_background(first)).await;
        let (ending, usage) = self.unless_unanswered(last);
        drop((counted, self.pending_title.take()));
        self.tracker.release_held(TextCursor::feed_live);
        self.flush().await;
        self.client.pacer.let_slot_clear(&ending).await;
        self.out.send(Update::Ended(ending, usage)).await.ok();
    }

    /// Another attempt would repeat the work and ask again, with nobody there to answer.
    fn unless_unanswered(&mut self, (ending, usage): TurnEnd) -> TurnEnd {
        let is_lost = match &ending {
            Ending::Vanished => self.is_paused(),
            Ending::Error { message } => message.starts_with("Approval expired"),
            _ => false,
        };
        self.paused = None;
        self.follow.pending.send_replace(None);
        match is_lost && !self.follow.stop.is_cancelled() {
            true => {
                (Ending::Refused { reason: Reason::Blocked, message: UNANSWERED.to_owned() }, usage)
            }
            false => (ending, usage),
        }
    }

    fn has_expired(&self) -> bool {
        let expires_at = self.follow.pending.borrow().as_ref().and_then(|it| it.expires_at);
        expires_at.is_some_and(|at| at <= chrono::Utc::now())
    }

    pub(super) fn is_paused(&self) -> bool {
        self.paused.is_some()
    }

    /// Takes what LibreChat says that the conversation waits for, which is null if nothing.
    pub(super) fn set_pending(&mut self, action: &Value) {
        if action.is_object() {
            self.paused.get_or_insert_with(|| self.client.pacer.pause());
            self.follow.pending.send_replace(PendingAction::read(action));
            self.tracker.pause();
        } else if self.paused.take().is_some() {
            self.follow.pending.send_replace(None);
            self.tracker.signal(Signal::Progress);
        }
    }

    /// Has the supervisor stop a job that has written too much, and reads no more of it.
    async fn await_stop(&mut self) -> TurnEnd {
        self.tracker.signal(Signal::Oversized);
        self.flush().await;
        while self.client.status(&self.follow.ids.conversation).await.map_or(true, |it| it.active) {
            sleep(LONGEST_PAUSE).await;
        }
        (Ending::Aborted, None)
    }

    async fn observe(&mut self) -> Result<Option<TurnEnd>, ServiceError> {
        if self.has_replied().await? {
            return self.read_stored().await;
        }
        match self.read_stream().await? {
            StreamOutcome::Ended(end) => Ok(Some(end)),
            StreamOutcome::Dropped => Ok(None),
            StreamOutcome::Gone => self.read_stored().await,
        }
    }

    async fn read_stream(&mut self) -> Result<StreamOutcome, ServiceError> {
        let token = self.client.account.token().await?;
        let path = ["api", "agents", "chat", "stream", &self.follow.ids.conversation];
        // `resume` asks for a snapshot first. A plain subscription can lose or repeat events.
        let request = token.sign(self.client.transport.stream(&path).query(&[("resume", "true")]));
        let sent = timeout(SILENCE_TIMEOUT, request.header(ACCEPT, sse::MEDIA_TYPE).send()).await;
        let Ok(Ok(response)) = sent else { return Ok(StreamOutcome::Gone) };
        if response.status() == StatusCode::UNAUTHORIZED {
            self.client.account.replace(&token).await?;
        }
        if response.status() != StatusCode::OK || !sse::is_event_stream(&response) {
            return Ok(StreamOutcome::Gone);
        }
        self.attach();
        let chunks = response.bytes_stream().map_err(|_| Cut::Broken);
        let mut events = pin!(sse::events(chunks, ANSWER_BYTES, || Cut::Oversized));
        loop {
            self.lists_old_jobs |= self.age() > HIDDEN_BY;
            self.flush().await;
            let silence = if self.is_paused() { PAUSE_POLL } else { SILENCE_TIMEOUT };
            let event = match timeout(silence, events.next()).await {
                Err(_) if self.is_paused() => {
                    let status = self.client.status(&self.follow.ids.conversation).await?;
                    if !status.active {
                        return Ok(StreamOutcome::Gone);
                    }
                    // Status hides an expired request up to a minute before the turn fails.
                    if status.pending_action.is_object() || !self.has_expired() {
                        self.set_pending(&status.pending_action);
                    }
                    continue;
                }
                _ if self.tracker.text_bytes() > ANSWER_BYTES => return Err(oversized()),
                Ok(Some(Ok(event))) => event,
                Ok(Some(Err(Cut::Oversized))) => return Err(oversized()),
                _ => return Ok(StreamOutcome::Dropped),
            };
            if let Some(outcome) = self.frame(&event.event, &event.data) {
                self.flush().await;
                return Ok(outcome);
            }
        }
    }

    fn age(&self) -> TimeDelta {
        Utc::now() - self.follow.started_at
    }

    fn attach(&mut self) {
        self.missing_since = None;
        self.mark_accepted();
        self.tracker.signal(Signal::Attached);
    }

    /// Notes that the start has arrived. If its response was lost, the title has yet to be set.
    fn mark_accepted(&mut self) {
        if !std::mem::replace(&mut self.follow.accepted, true) {
            self.set_title();
        }
    }

    fn set_title(&mut self) {
        if let Some(title) = &self.follow.title
            && !self.pending_title.as_ref().is_some_and(PendingTitle::is_waiting)
        {
            self.pending_title =
                Some(PendingTitle::new(self.client.clone(), &self.follow.ids.conversation, title));
        }
    }

    fn frame(&mut self, kind: &str, data: &str) -> Option<StreamOutcome> {
        if let Some(text) = wire::text_delta(data).filter(|_| kind != "error") {
            self.has_begun = true;
            self.set_pending(&Value::Null);
            self.tracker.live_part(wire::ContentPart::Text(text));
            return None;
        }
        let Some(frame) = wire::parse::<Value>(data) else {
            self.tracker.unknown(kind, data);
            return None;
        };
        if kind == "error" {
            return Some(self.error_frame(wire::text_of(frame.get("error").unwrap_or(&frame))));
        } else if frame["final"] == true {
            return Some(self.final_frame(frame));
        } else if frame["sync"] == true {
            let state = &frame["resumeState"];
            self.has_begun |= state["userMessage"].is_object();
            self.tracker.snapshot(wire::parts(&state["aggregatedContent"]));
            self.tracker.collected_usage(wire::items(&state["collectedUsage"]));
            self.set_pending(&state["pendingAction"]);
            wire::items(&frame["pendingEvents"]).iter().for_each(|event| self.event_frame(event));
        } else {
            self.event_frame(&frame);
        }
        None
    }

    fn event_frame(&mut self, frame: &Value) {
        self.has_begun = true;
        match frame["event"].as_str() {
            Some("on_pending_action") => self.set_pending(&frame["data"]),
            Some(name) => {
                if name.starts_with("on_run_step") && name != "on_run_step_closed" {
                    self.set_pending(&Value::Null);
                }
                self.tracker.live(name, &frame["data"]);
            }
            None if frame["created"] == true => {}
            None => self.tracker.unknown("message", &frame.to_string()),
        }
    }

    fn final_frame(&mut self, mut frame: Value) -> StreamOutcome {
        let reply = serde_json::from_value::<wire::Message>(frame["responseMessage"].take()).ok();
        let (aborted, title) = (frame["aborted"] == true, frame["title"].as_str());
        // Someone may have typed in the same conversation: that reply is not this turn's.
        let Some(reply) = reply.filter(|reply| reply.message_id == reply_id(&self.follow.ids.turn))
        else {
            return if aborted {
                StreamOutcome::Ended((Ending::Aborted, None))
            } else {
                StreamOutcome::Gone
            };
        };
        // LibreChat's first save of the conversation was slow, and has overwritten the title.
        if !aborted && title == Some("New Chat") {
            self.set_title();
        }
        self.tracker.snapshot(reply.parts());
        let ending = reply.ending(true).filter(|_| !aborted).unwrap_or(Ending::Aborted);
        StreamOutcome::Ended((ending, reply.usage()))
    }

    fn error_frame(&mut self, error: String) -> StreamOutcome {
        if error.starts_with("Generation state changed") {
            return StreamOutcome::Gone;
        }
        self.tracker.error(error.clone());
        let ending = if error == "Server is shutting down" || error == "Generation timed out" {
            // The stored reply can look finished after these errors, so it is not read.
            Ending::Vanished
        } else if wire::error_type(&error)
            .filter(|kind| !kind.contains("model_rate") && !kind.contains("upstream"))
            .is_some_and(|kind| !self.has_begun || kind == "illegal_model_request")
        {
            // Further starts may count towards a ban, so models are checked again first.
            self.client.model_checks.clear();
            let message = format!(
                "LibreChat could not load the agent: {}. Check its provider and model.",
                failures::in_words(&error)
            );
            Ending::Refused { reason: Reason::AgentError, message }
        } else {
            failures::ending(error)
        };
        StreamOutcome::Ended((ending, None))
    }

    /// Reads the ending from the stored reply. Returns None while it is too early to tell.
    async fn read_stored(&mut self) -> Result<Option<TurnEnd>, ServiceError> {
        let conversation = &self.follow.ids.conversation;
        if self.client.status(conversation).await?.active && !self.has_replied().await? {
            self.missing_since = None;
            return Ok(None);
        }
        let messages = self.client.messages(conversation).await?;
        let stored = |id: &str| messages.iter().find(|message| message.message_id == id);
        let turn = &self.follow.ids.turn;
        let (prompt, reply) = (stored(&prompt_id(turn)), stored(reply_id(turn)));
        if prompt.or(reply).is_some() {
            self.mark_accepted();
        }
        if let Some(reply) = reply {
            self.tracker.snapshot(reply.parts());
            if let Some(ending) = reply.ending(false) {
                return Ok(Some((ending, reply.usage())));
            }
        }
        let missing_for = self.missing_since.get_or_insert_with(Instant::now).elapsed();
        if !self.follow.accepted {
            let may_be_on_its_way =
                self.follow.inherited && self.age().to_std().is_ok_and(|age| age < START_TIMEOUT);
            return Ok((missing_for >= LOST_START_GRACE && !may_be_on_its_way)
                .then_some((Ending::NeverStarted, None)));
        }
        if prompt.is_some()
            && self.age() > MAY_HIDE_AFTER
            && !self.lists_old_jobs
            && !self.is_paused()
        {
            // The job may still be running unlisted, and another attempt would duplicate it. So
            // this waits for its reply, or for the run's time limit.
            if missing_for >= STORING_GRACE {
                tracing::debug!("The conversation may only be out of sight");
            }
            self.tracker.signal(Signal::Blind);
            return Ok(None);
        }
        Ok((missing_for >= STORING_GRACE).then_some((Ending::Vanished, None)))
    }

    /// Tells whether the job's first turn is over, so that any live turn is a later one.
    async fn has_replied(&self) -> Result<bool, ServiceError> {
        if self.tracker.open_tasks.0.is_empty() {
            return Ok(false);
        }
        let messages = self.client.messages(&self.follow.ids.conversation).await?;
        let own = reply_id(&self.follow.ids.turn);
        Ok(messages.iter().any(|it| it.message_id == own && it.ending(false).is_some()))
    }

    pub(super) async fn flush(&mut self) {
        for update in self.tracker.take_updates() {
            self.out.feed(update).await.ok();
        }
    }
}
