//! A run that waits for a person. LibreChat's is answered there, and an A2A agent's through Forge.

use super::{Driver, Halt};
use contract::{EventBody, InboxKind, text};
use rules::{
    alerts::{Concern, quoted},
    supervision::{Input, Signal},
};
use store::{
    events::Entry,
    inbox::{self, Which},
    jobs, leases,
};

const IN_LIBRECHAT: &str = "The agent waits for a person. Open its conversation to answer.";
const QUESTION_CHARS: usize = 4_000;

impl Driver {
    /// The grip may be older than the last answer that was taken, so the row decides.
    pub(super) async fn look_for_answer(&mut self) -> Result<Input<'static>, Halt> {
        self.answer = self.lock().await?.1.answer;
        Ok(if self.answer.is_some() { Input::Signal(Signal::Progress) } else { Input::Tick })
    }

    pub(super) async fn begin_waiting(&mut self) -> Result<(), Halt> {
        let (mut tx, held) = self.lock().await?;
        let asked = self.question.take().map(|question| match text::given(&question) {
            Some(question) => {
                format!("The agent asks: {}", text::shorten(&question, QUESTION_CHARS))
            }
            None => "The agent needs more input, and does not say what.".to_owned(),
        });
        jobs::set_waiting(&mut tx, &self.job.id, true).await?;
        leases::set_waiting(&mut tx, &held, Some(asked.as_deref().unwrap_or(IN_LIBRECHAT))).await?;
        if let Some(message) = asked.clone() {
            let (run, title) =
                (held.lease.run, format!("{} has a question", quoted(&self.run.name)));
            let concern = Concern::new(InboxKind::Question, run.to_string(), title, message);
            self.engine.raise(&mut tx, Concern { run_id: Some(run), ..concern }).await?;
        }
        let events = vec![EventBody::note(asked.unwrap_or("Paused for a person.".to_owned()))];
        self.commit_with(tx, &Entry { events, ..self.entry() }).await
    }

    /// An answer is sent only once it is known to be taken. If it is lost, the agent asks again.
    pub(super) async fn end_waiting(&mut self) -> Result<(), Halt> {
        let (mut tx, held) = self.lock().await?;
        jobs::set_waiting(&mut tx, &self.job.id, false).await?;
        leases::set_waiting(&mut tx, &held, None).await?;
        let question = Which::AskedBy(InboxKind::Question, &held.lease.run);
        inbox::resolve(&mut tx, question, "The agent has gone on by itself.").await?;
        let (answer, mask) = (self.answer.take(), self.engine.plans.settings.secrets.mask([]));
        let note =
            |answer: &String| EventBody::note(format!("You answered: {}", mask.text(answer)));
        self.commit_with(tx, &Entry { events: answer.iter().map(note).collect(), ..self.entry() })
            .await?;
        if let Some((call, answer)) = self.contact.call.as_ref().zip(answer) {
            call.answer(answer);
        }
        Ok(())
    }
}
