//! Carries out one job as one task of an A2A agent.

use async_trait::async_trait;
use clients::a2a::A2aCall;
use contract::{EventBody, Reason};
use features::plans::{PlanSettings, StepInputs};
use futures::stream::BoxStream;
use kernel::{Attempt, Error, Resume, StillWanted};
use rules::{
    attempt::{Exchange, Stop, Update},
    outputs::Outputs,
    supervision::StartAnswer,
};
use serde_json::{Value, json};
use std::sync::Arc;
use store::{Db, jobs::LiveJob, queue::ClaimedRun};

pub struct A2aAttempt {
    pub call: A2aCall,
    pub run: Arc<ClaimedRun>,
    pub job: Arc<LiveJob>,
    pub db: Db,
    pub settings: Arc<PlanSettings>,
    pub inputs: Arc<StepInputs>,
}

impl A2aAttempt {
    /// Builds the data part of a plan step's request, with the values of its secrets.
    async fn data(&self) -> Result<Option<Value>, StartAnswer> {
        let Some(step) = &self.run.step else { return Ok(None) };
        let refusal = |reason, message| StartAnswer::Refused { reason, message };
        let resolve = |(name, reference): (&String, &String)| {
            Ok((name.clone(), self.settings.secrets.resolve(reference)?.into()))
        };
        let secrets = step.secret_refs.iter().map(resolve).collect::<Result<Outputs, String>>();
        let secrets =
            secrets.map_err(|why| refusal(Reason::AgentError, format!("MISSING_SECRET: {why}")))?;
        match self.inputs.data(&self.db, step, Some(secrets)).await {
            Ok(data) => data.map(Some).map_err(|why| refusal(Reason::Limit, why)),
            Err(error) => Err(StartAnswer::Deferred { message: Error::from(error).to_string() }),
        }
    }
}

#[async_trait]
impl Attempt for A2aAttempt {
    async fn start(&self, still_wanted: StillWanted<'_>) -> StartAnswer {
        match self.data().await {
            Ok(data) => self.call.start(&self.job.task_prompt, data, still_wanted).await,
            Err(answer) => answer,
        }
    }

    fn follow(&self, from: Resume) -> BoxStream<'static, Update> {
        self.call.follow(&from.transcript, self.job.waiting_since.is_some())
    }

    async fn stop(&self) -> Stop {
        self.call.stop().await
    }

    fn accepted_metadata(&self) -> Option<Value> {
        self.call.task().map(|task| json!({"task": task}))
    }

    fn is_lost_if_left(&self) -> bool {
        self.call.task().is_none()
    }

    fn note_of_answer(&self, answer: &str) -> Option<EventBody> {
        let answer = self.settings.secrets.mask([]).text(answer);
        Some(EventBody::note(format!("You answered: {answer}")))
    }

    fn resume(&self, answer: Option<String>) {
        answer.into_iter().for_each(|answer| self.call.answer(answer));
    }

    fn exchange(&self) -> Option<Exchange> {
        self.call.record()
    }
}
