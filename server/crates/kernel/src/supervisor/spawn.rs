//! Starts a supervisor for a claimed run, and gives up the lease if it ends before the job does.

use super::driver::{Driver, Exit, Supervisors};
use crate::{
    Error, LiveAttempt, PAUSE_AFTER_ERROR, clock::Clock, isolation, leases::ClaimTime, limits,
    refusal,
};
use contract::Preferences;
use rules::supervision::{AttemptConfig, Billing, Proof};
use std::sync::Arc;
use store::{
    events::EventBatch,
    jobs::LiveJob,
    leases::{self, Lease},
    queue::{ClaimContext, ClaimedRun},
};
use tokio::time::{Instant, sleep};
use tracing::Instrument;

pub struct Assignment {
    pub run: ClaimedRun,
    pub job: LiveJob,
    /// Another process began the job.
    pub inherited: bool,
}

/// What the runs that were claimed in one statement share.
pub struct Claim {
    time: ClaimTime,
    clock: Clock,
    preferences: Arc<Preferences>,
}

impl Supervisors {
    pub fn claim(&self, time: ClaimTime, ClaimContext { now, preferences }: ClaimContext) -> Claim {
        Claim { time, clock: Clock::starting_at(now), preferences: Arc::new(preferences) }
    }

    pub fn supervise(self: &Arc<Self>, assignment: Assignment, claim: &Claim) {
        let Assignment { run, job, inherited } = assignment;
        let span = tracing::info_span!("run", run.id = %run.id, job.id = %job.id);
        let lease_state = self.leases.keep(&run, job.waiting_since.is_some(), claim.time);
        let (shared, clock, preferences) = (self.clone(), claim.clock, claim.preferences.clone());
        let (lease, assigned) = (run.lease(), Box::new((run, job)));
        let supervise = async move {
            let drive = async {
                let runtime = shared.registry.runtime_of(&assigned.0)?;
                let refusal = if inherited { None } else { refusal::reason(runtime, &assigned.0) };
                let live = Arc::new(match refusal {
                    Some(why) => refusal::unopened(runtime, assigned.0, assigned.1, why),
                    None => Box::pin(shared.registry.open(assigned.0, assigned.1)).await?,
                });
                let mut config = shared.config_of(&live, &preferences);
                if live.run.defined.as_ref().is_some_and(|it| it.spec.fallback.is_some()) {
                    let conn = &mut *shared.db.conn().await?;
                    config.fallback = store::fallbacks::of(conn, &live.run.id).await?;
                }
                let mut driver = Driver {
                    shared: shared.clone(),
                    inherited,
                    clock,
                    lease: lease_state,
                    starting: None,
                    warning: None,
                    has_new_steer: false,
                    steering: None,
                    stopping: None,
                    is_stopping: live.job.stop_cause.is_some(),
                    feed: None,
                    wait: None,
                    is_in_outage: live.run.outage.is_some() && live.job.waiting_since.is_some(),
                    unjudged: None,
                    answer: None,
                    is_at_checkpoint: false,
                    is_idle: false,
                    unstored: EventBatch::new(
                        live.run.lease(),
                        live.job.id.clone(),
                        live.run.last_seq,
                    ),
                    store_at: Instant::now(),
                    quota: Default::default(),
                    price: config.price,
                    stored_charge: (None, Instant::now()),
                    live,
                };
                driver.drive(config).await
            };
            let Err(exit) = Box::pin(drive).await;
            Box::pin(shared.let_go(lease, exit, inherited)).await;
        };
        self.tasks.spawn(supervise.instrument(span));
    }

    fn config_of(&self, live: &LiveAttempt, preferences: &Preferences) -> AttemptConfig {
        let LiveAttempt { run, job, capabilities, attempt } = live;
        let listed_price = preferences
            .price_of(&job.agent_id)
            .filter(|_| capabilities.billing != Billing::Unknown);
        let limits = limits::in_force(run, capabilities, preferences);
        let mut config = AttemptConfig {
            limits,
            cost_account: limits::cost_account(run, limits),
            proof: Proof::of(&run.done_when, run.origin, capabilities),
            follow_up: run.follow_up.clone(),
            outage_since: run.outage.as_ref().map(|it| it.since),

            capabilities: *capabilities,
            checks: run.done_when.clone(),
            spent: run.spent,
            mode: run.mode,
            hand_off: run.hand_off.clone(),
            price: job.stored_price().unwrap_or(attempt.price().or(listed_price)),
            prompt_bytes: job.task_prompt.len(),
            jitter: fastrand::f64(),
            ..AttemptConfig::default()
        };
        self.registry.hooks().iter().for_each(|hooks| hooks.configure(run, &mut config));
        config
    }

    /// If a write here fails, the lease runs out by itself.
    async fn let_go(&self, lease: Lease, exit: Exit, inherited: bool) {
        match exit {
            Exit::Concluded => return,
            Exit::ShuttingDown => tracing::info!("Leaving the run: Forge is shutting down"),
            Exit::Failed(Error::LeaseLost) => {
                return tracing::info!("Leaving the run: another process has taken the run over");
            }
            // A run whose own rows defeat a second supervisor would defeat every later one too.
            Exit::Failed(error) if inherited && error.is_caused_by_data() => {
                tracing::error!(error = error.cause(), "Failing a run that cannot be supervised");
                self.fail(&lease, &error).await.ok();
            }
            Exit::Failed(error) => {
                tracing::warn!(error = error.cause(), "Leaving the run to be taken over");
                sleep(PAUSE_AFTER_ERROR).await;
            }
        }
        async { leases::release(&mut *self.db.conn().await?, &lease).await }.await.ok();
    }

    async fn fail(&self, lease: &Lease, error: &Error) -> store::Result<()> {
        let (mut tx, message) = (self.db.begin().await?, isolation::message(&error.cause()));
        if leases::lock(&mut tx, lease).await?.is_some() {
            leases::fail_by_force(&mut tx, lease.run.as_str(), &message).await?;
        }
        tx.commit().await
    }
}
