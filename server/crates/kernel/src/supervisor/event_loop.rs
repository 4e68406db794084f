//! Waits for whatever happens next to a job, and turns it into an input of the state machine.

use super::{
    driver::{CHARGE_EVERY, Driver, Exit},
    feed::Feed,
};
use crate::{Error, Result, leases::LeaseState};
use chrono::TimeDelta;
use futures::future::OptionFuture;
use rules::{
    attempt::Stop,
    size_limits::TranscriptQuota,
    supervision::{AttemptConfig, Effect, InheritedJob, Input, StopAnswer, Supervisor},
};
use std::{convert::Infallible, mem::take, pin::pin, time::Duration};
use tokio::time::{Instant, sleep, sleep_until};

/// How long shutdown waits for the answer to a request that is under way.
const LAST_ANSWER: Duration = Duration::from_millis(1_200);

impl Driver {
    pub async fn drive(&mut self, config: AttemptConfig) -> std::result::Result<Infallible, Exit> {
        let (mut supervisor, mut effects) = Box::pin(self.set_up(config)).await?;
        // These two are made once, since making them for each event would take a lock each time.
        let mut shutdown = pin!(self.shared.tasks.shutdown_signal());
        let mut alarm = pin!(sleep(Duration::MAX));
        let mut leave_at = None;
        loop {
            for effect in effects {
                // It is boxed, or each live run would hold memory for the largest effect.
                Box::pin(self.perform(effect)).await?;
            }
            if supervisor.has_begun() && take(&mut self.has_new_steer) {
                let input = Box::pin(self.pass_on_steers()).await?;
                effects = supervisor.step(input, self.clock.now());
                continue;
            }
            self.note_charge(&supervisor, 2 * CHARGE_EVERY);
            if self.is_at_checkpoint || leave_at.is_some() || Instant::now() >= self.store_at {
                self.flush().await?;
            }
            if take(&mut self.is_at_checkpoint) && !self.is_stopping {
                self.live.attempt.proceed();
            }
            if leave_at.is_some() && !self.awaits_an_answer() {
                return Err(Exit::ShuttingDown);
            }
            let wake_at = supervisor.wake_at().map(|time| self.clock.instant(time));
            let wake_at = wake_at
                .into_iter()
                .chain((!self.unstored.is_empty()).then_some(self.store_at))
                .min();
            if let Some(wake_at) = wake_at {
                alarm.as_mut().reset(wake_at);
            }
            let judge_at = self.unjudged.as_ref().map(|(_, at)| *at);
            let input = tokio::select! {
                () = &mut shutdown, if leave_at.is_none() => {
                    leave_at = Some(Instant::now() + LAST_ANSWER);
                    Input::Tick
                }
                Some(()) = OptionFuture::from(leave_at.map(sleep_until)) => {
                    return Err(Exit::ShuttingDown);
                }
                renewed = self.lease.changed() => {
                    renewed.map_err(|_| Error::LeaseLost)?;
                    self.input_from_lease(supervisor.spends_unasked()).await?
                }
                Some(answer) = OptionFuture::from(self.starting.as_mut()) => {
                    self.starting = None;
                    let (answer, warning) = answer?;
                    self.warning = warning;
                    Input::Started(answer)
                }
                Some(answer) = OptionFuture::from(self.stopping.as_mut()) => {
                    self.stopping = None;
                    Input::Stopped(match answer? {
                        Stop::Stopped => StopAnswer::Stopped,
                        Stop::Unknown => StopAnswer::Unknown,
                        Stop::NotRunning | Stop::NotSent | Stop::HitOther(_) => {
                            StopAnswer::NotStopped
                        }
                    })
                }
                Some(updates) = OptionFuture::from(self.feed.as_mut().map(Feed::next_batch)) => {
                    effects = self.take_updates(&mut supervisor, updates).await?;
                    continue;
                }
                Some(()) = OptionFuture::from(judge_at.map(sleep_until)) => {
                    let (ended, _) = self.unjudged.take().expect("its timer has just ended");
                    effects = Box::pin(self.judge(&mut supervisor, ended)).await?;
                    continue;
                }
                () = &mut alarm, if wake_at.is_some() => Input::Tick,
            };
            effects = supervisor.step(input, self.clock.now());
        }
    }

    /// Whether an answer is on its way that the next supervisor could not get.
    fn awaits_an_answer(&self) -> bool {
        let awaits_reply = self.feed.is_some() && self.live.attempt.is_lost_if_left();
        awaits_reply || self.starting.is_some() || self.stopping.is_some()
    }

    async fn input_from_lease(&mut self, spends_unasked: bool) -> Result<Input<'static>> {
        let LeaseState { abort, breach, must_make_room, is_answered, has_new_steer, .. } =
            self.lease.borrow().clone();
        self.has_new_steer = has_new_steer;
        let otherwise = match (must_make_room, is_answered) {
            (true, _) => Input::MakeRoom,
            (_, true) => Box::pin(self.look_for_answer()).await?,
            _ => Input::Tick,
        };
        Ok(abort
            .map(Input::AbortRequested)
            .or(breach.filter(|_| spends_unasked).map(Input::OverLimit))
            .unwrap_or(otherwise))
    }

    async fn set_up(&mut self, config: AttemptConfig) -> Result<(Supervisor, Vec<Effect>)> {
        let job = self.live.job.clone();
        if !self.inherited {
            return Ok(Supervisor::begin(config, job.started_at));
        }
        tracing::info!("Taking the run over");
        metrics::counter!("forge_takeovers_total").increment(1);
        let events = self.stored_events().await?;
        self.unstored.after = events.last().map_or(self.unstored.after, |event| event.seq);
        self.quota = TranscriptQuota::after(events.iter().map(|event| &event.body));
        let found = InheritedJob {
            started_at: job.started_at,
            accepted: job.accepted_at.is_some(),
            stop_cause: job.stop_cause.clone(),
            waited: TimeDelta::milliseconds(job.waited_ms),
            waiting_since: job.waiting_since,
            events: events.into_iter().map(|event| (event.at, event.body)).collect(),
        };
        Ok(Supervisor::take_over(config, found, self.clock.now()))
    }
}
