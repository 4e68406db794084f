//! `isolate` finds the row that makes a pass fail, and blames no row for any other fault.

use crate::{echo::ECHO, support::*};
use contract::RunId;
use kernel::{
    Error, Result,
    isolation::{Batch, fail_run, isolate},
};
use rules::supervision::{Billing, Next, RunEnd};
use store::{admission, ledger::SpendingTerms, queue::Capacity};
use test_database::TestDatabase;

/// Gives five queued runs, whose prompts are their places in the queue.
async fn five_runs() -> (TestDatabase, Vec<RunId>) {
    let (database, mut ids) = (TestDatabase::start().await, Vec::new());
    for place in 0..5 {
        ids.push(enqueue(&database, spec(&place.to_string())).await);
    }
    (database, ids)
}

/// Completes the queued runs in batches. `on_row` is called with each prompt before its write.
async fn complete_all(
    database: &TestDatabase,
    on_row: impl AsyncFn(&str) -> Result<()>,
) -> Result<()> {
    let pass = async |batch: Batch| {
        let (day_start, month_start, default_budget) = Default::default();
        let terms = SpendingTerms {
            billing: Billing::Unknown,
            day_start,
            month_start,
            default_budget,
            assumed_usd: 0.0,
        };
        let (mut tx, capacity) =
            (database.db.begin().await?, Capacity { runtime: ECHO, configured: 9, terms });
        let admitted = admission::lock_next(&mut tx, &capacity, batch.limit).await?;
        for run in batch.take(admitted.runs)? {
            on_row(&run.prompt).await?;
            let end = Next::End(RunEnd::completed(String::new(), true));
            store::endings::finish(&mut tx, &run.id, &end, run.spent).await?;
        }
        Ok(tx.commit().await?)
    };
    isolate(9, &pass, |id, cause| fail_run(&database.db, id, cause)).await
}

async fn statuses(database: &TestDatabase) -> String {
    let each = r#"SELECT coalesce("reason", "status") FROM "Run" ORDER BY "prompt""#;
    database.sql(each).await.join(" ")
}

#[tokio::test]
async fn exactly_the_rows_that_cannot_be_read_are_set_aside() {
    let (database, ids) = five_runs().await;
    for place in [0, 3, 4] {
        update_run(&database, &ids[place], r#""doneWhen" = '7'"#).await;
    }
    complete_all(&database, async |_| Ok(())).await.unwrap();
    assert_eq!(statuses(&database).await, "internal completed completed internal internal");
    let messages = database.sql(r#"SELECT "message" FROM "Run" WHERE "status" = 'failed'"#).await;
    assert!(messages.iter().all(|it| it.contains("invalid type: integer `7`")), "{messages:?}");
}

#[tokio::test]
async fn a_row_that_cannot_be_written_is_set_aside() {
    let (database, _) = five_runs().await;
    database.sql(r#"ALTER TABLE "Run" ADD CHECK ("prompt" <> '2' OR "output" IS NULL)"#).await;
    complete_all(&database, async |_| Ok(())).await.unwrap();
    assert_eq!(statuses(&database).await, "completed completed internal completed completed");
}

#[tokio::test]
async fn a_row_that_causes_a_panic_is_set_aside() {
    let (database, _) = five_runs().await;
    let panic_on_one = async |prompt: &str| {
        assert_ne!(prompt, "1");
        Ok(())
    };
    complete_all(&database, panic_on_one).await.unwrap();
    assert_eq!(statuses(&database).await, "completed internal completed completed completed");
}

#[tokio::test]
async fn no_row_is_blamed_for_an_outage() {
    let (database, _) = five_runs().await;
    let cut_connection = async |_: &str| {
        let cut = "SELECT pg_terminate_backend(pid, 5000)::text FROM pg_stat_activity
            WHERE state = 'idle in transaction'";
        assert_eq!(database.sql(cut).await, ["true"]);
        Ok(())
    };
    let outcome = complete_all(&database, cut_connection).await;
    assert!(matches!(outcome, Err(Error::Database(_))), "{outcome:?}");
    let outcome = complete_all(&database, async |_| Err(Error::Outside("Down.".to_owned()))).await;
    assert!(matches!(outcome, Err(Error::Outside(_))), "{outcome:?}");
    assert_eq!(statuses(&database).await, "queued queued queued queued queued");
}

#[tokio::test]
async fn no_row_is_blamed_for_what_all_of_them_share() {
    let (database, _) = five_runs().await;
    set_preferences(&database, Default::default()).await;
    database.sql(r#"UPDATE "Setting" SET "value" = '{"limits": 7}'"#).await;
    assert!(complete_all(&database, async |_| Ok(())).await.is_err());
    assert_eq!(statuses(&database).await, "queued queued queued queued queued");
}
