//! Starts a schedule when a request proves that it has the schedule's token.

use super::{
    Schedules,
    drafts::{Event, fire_on_event},
};
use ::workspace::digest;
use boxed_macro::boxed;
use contract::{Run, ScheduleId, text};
use hmac::{Hmac, KeyInit, Mac};
use kernel::{Error, Idempotency, Result};
use rules::{audit::AuditEvent, secrets::Mask};
use sha2::Sha256;
use store::{Conn, audit, triggers};
use subtle::ConstantTimeEq;

const FIRES_PER_MINUTE: u32 = 60;
const TOO_MANY: &str = "A webhook takes at most 60 deliveries a minute. Send this one again later.";

pub struct WebhookCall<'a> {
    pub bearer: Option<&'a str>,
    /// The value of `X-Hub-Signature-256`.
    pub signature: Option<&'a str>,
    /// The sender's id for this delivery, which is the same when it sends it again.
    pub delivery: Option<&'a str>,
    /// GitHub sends a ping when a webhook is added there, only to see that it answers.
    pub is_ping: bool,
    pub body: &'a [u8],
}

pub enum WebhookAnswer {
    /// The token is wrong, or there is no such webhook. The sender is not told which.
    Refused,
    Pong,
    Fired(Box<Run>),
}

impl WebhookCall<'_> {
    fn proves(&self, token: &[u8]) -> bool {
        let is_signed = |signature: &str| {
            let signature = hex::decode(signature.trim().strip_prefix("sha256=")?).ok()?;
            let mac = Hmac::<Sha256>::new_from_slice(token).ok()?;
            mac.chain_update(self.body).verify_slice(&signature).ok()
        };
        self.bearer.is_some_and(|bearer| bearer.as_bytes().ct_eq(token).into())
            || self.signature.and_then(is_signed).is_some()
    }
}

#[boxed]
impl Schedules {
    pub async fn receive_webhook(
        &self,
        id: &ScheduleId,
        call: WebhookCall<'_>,
    ) -> Result<WebhookAnswer> {
        let token = self.stored_token(&mut *self.db.conn().await?, id).await?;
        let Some(token) = token.filter(|token| call.proves(token.as_bytes())) else {
            return Ok(WebhookAnswer::Refused);
        };
        if call.is_ping {
            return Ok(WebhookAnswer::Pong);
        }
        // The key is the schedule's own, so that no sender can learn of or block another's run.
        let key = call.delivery.map(|it| digest(format!("{id} {it}").as_bytes()));
        let request = Idempotency::new(key.as_deref(), ("webhook", id, digest(call.body)))?;
        let mask = Mask::of(&[token]).with(&self.registry.mask());
        let event =
            Event { payload: Some(mask.text(&text::from_bytes(call.body))), ..Event::default() };
        let mut tx = self.db.begin().await?;
        let (schedule, _) = self.lock_existing(&mut tx, id).await?;
        let run = match request.earlier_run(&mut tx).await? {
            Some(run) => run,
            None if triggers::fires_in_last_minute(&mut tx, id).await? >= FIRES_PER_MINUTE => {
                return Err(Error::RateLimited(TOO_MANY));
            }
            None => fire_on_event(&mut tx, &schedule, &event, &request).await?,
        };
        tx.commit().await?;
        // The token may start the schedule, but not read what it does.
        let run = self.runs.get(&run).await?;
        let message = run.message.filter(|_| run.status == contract::RunStatus::Skipped);
        let (prompt, output, done_when, jobs, deliver, deliveries) = Default::default();
        Ok(WebhookAnswer::Fired(Box::new(Run {
            prompt,
            output,
            done_when,
            jobs,
            deliver,
            deliveries,
            message,
            ..run
        })))
    }

    /// Gives a webhook a new token. The old one stops working at once.
    pub async fn replace_token(&self, id: &ScheduleId) -> Result<String> {
        let mut tx = self.db.begin().await?;
        let (schedule, _) = self.lock_existing(&mut tx, id).await?;
        if !schedule.spec.webhook {
            return Err(Error::conflict("Only a schedule that starts on a webhook has a token."));
        }
        let token = self.issue_token(&mut tx, id).await?;
        audit::commit(tx, &AuditEvent::new("schedule.new_token").on(id, &schedule.spec.name))
            .await?;
        Ok(token)
    }

    pub(super) async fn stored_token(
        &self,
        conn: &mut Conn,
        id: &ScheduleId,
    ) -> Result<Option<String>> {
        let sealed = triggers::sealed_token(conn, id).await?;
        let token = sealed.and_then(|sealed| self.cipher.as_ref().ok()?.unseal(&sealed));
        Ok(token.and_then(|bytes| String::from_utf8(bytes).ok()))
    }

    pub(super) async fn issue_token(&self, tx: &mut Conn, id: &ScheduleId) -> Result<String> {
        let cipher = self.cipher.as_ref().map_err(|why| Error::Conflict(why.clone()))?;
        let token = crate::cipher::new_token();
        triggers::set_sealed_token(tx, id, &cipher.seal(token.as_bytes())).await?;
        Ok(token)
    }
}
