//! Carries out the reviewer check: it asks each reviewer in a child run, and acts on the answer.
//! It also ends the runs that have waited for their children.

use crate::{Registry, Result, enqueue, isolation::Batch, limits, parents, settings};
use contract::{Limits, NewRun, Origin, text};
use rules::supervision::{AttemptConfig, Next};
use store::{
    Db, endings,
    reviews::{self, UnderReview},
    runs::RunSpec,
};

const NAME_CHARS: usize = 150;

/// Takes one step for each run that no reviewer is at work on. That write wakes the next pass.
pub async fn advance(db: &Db, registry: &Registry, batch: Batch) -> Result<()> {
    let mut tx = db.begin().await?;
    let (preferences, now) = (settings::preferences(&mut tx).await?, store::now(&mut tx).await?);
    for mut waiting in batch.take(reviews::lock_idle(&mut tx, batch.limit).await?)? {
        let runtime = registry.runtime(&waiting.run.runtime);
        let capabilities = runtime.map(|it| it.capabilities()).unwrap_or_default();
        let limits = limits::in_force(&waiting.run, &capabilities, &preferences);
        let mut spent = waiting.run.spent;
        let next = match waiting.reviewer.take() {
            None if waiting.review.reviewers.is_empty() => Next::End(waiting.review.completion()),
            None => {
                let child = reviewers_run(&waiting, limits);
                waiting.review.asked = Some(child.id.clone());
                enqueue(&mut tx, &[child]).await?;
                Next::Review(waiting.review)
            }
            Some(reviewer) => {
                spent.charged_usd += reviewer.spent.charged_usd;
                let config = AttemptConfig {
                    limits,
                    spent,
                    cost_account: limits::cost_account(&waiting.run, limits),
                    hand_off: waiting.run.hand_off.clone(),
                    price: preferences.price_of(waiting.run.agent_id()),
                    jitter: fastrand::f64(),
                    ..AttemptConfig::default()
                };
                let (next, fault) = waiting.review.judge(reviewer.outcome, &config, now);
                if let Some(message) = fault {
                    reviews::fail_last_job(&mut tx, &waiting.run.id, &message).await?;
                }
                next
            }
        };
        let next = parents::settle(&mut tx, &waiting.run, next).await?;
        endings::finish(&mut tx, &waiting.run.id, &next, spent).await?;
    }
    Ok(tx.commit().await?)
}

/// The reviewed run's limit on cost covers its reviewer too.
fn reviewers_run(UnderReview { run, review, .. }: &UnderReview, limits: Limits) -> RunSpec {
    let work = NewRun {
        agent: review.reviewers.first().cloned().unwrap_or_default(),
        prompt: review.prompt(&run.prompt),
        limits: Limits { max_cost_usd: limits.max_cost_usd, ..run.limits },
        mode: run.mode,
        ..NewRun::default()
    };
    let name = format!("Review of {}", text::shorten(&run.name, NAME_CHARS));
    let caps = limits::caps_below(&run.caps, &run.id, limits);
    RunSpec { parent_id: Some(run.id.clone()), caps, ..RunSpec::new(name, Origin::Review, work) }
}
