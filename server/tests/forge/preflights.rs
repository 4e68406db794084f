//! `onlyIf` calls no model while nothing is new, and never takes a failure for that.

use crate::support::{models::has, *};
use axum::{Router, http::StatusCode};
use harness::librechat::Step;
use serde_json::json;
use std::sync::{Arc, Mutex};

struct Page {
    url: String,
    answer: Arc<Mutex<(StatusCode, String)>>,
}

impl Page {
    async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/prices", listener.local_addr().unwrap());
        let answer = Arc::new(Mutex::new((StatusCode::OK, "Rye: 4".to_owned())));
        let shared = answer.clone();
        tokio::spawn(
            axum::serve(
                listener,
                Router::new().fallback(async move || shared.lock().unwrap().clone()),
            )
            .into_future(),
        );
        Self { url, answer }
    }

    fn set(&self, status: StatusCode, text: &str) {
        *self.answer.lock().unwrap() = (status, text.to_owned());
    }
}

/// Makes the schedule fall due, and checks how that fire ends.
async fn fire(world: &World, forge: &Forge, schedule: &str, expected: &str) -> serde_json::Value {
    let latest = async || {
        forge
            .items(&format!("/api/runs?scheduleId={schedule}&limit=1"))
            .await
            .pop()
            .map(|it| id(&it).to_owned())
    };
    let before = latest().await;
    world.sql(r#"UPDATE "Schedule" SET "nextFireAt" = now()"#).await;
    let run = eventually(async || {
        latest().await.filter(|it| Some(it) != before.as_ref()).ok_or("no fire".to_owned())
    })
    .await;
    forge.ends(&run, expected).await
}

#[tokio::test]
async fn a_page_that_stays_the_same_for_100_fires_costs_nothing() {
    let ((world, forge), page) = (start().await, Page::start().await);
    let _other = world.forge().await;
    let schedule = forge.schedule(json!({"onlyIf": {"url": page.url}})).await;
    fire(&world, &forge, &schedule, "completed").await;
    for _ in 0..100 {
        fire(&world, &forge, &schedule, "skipped no_work").await;
    }
    assert_eq!(world.librechat.stats().start_requests, 1);
    page.set(StatusCode::OK, "Rye: 5");
    fire(&world, &forge, &schedule, "completed").await;
    let skipped = fire(&world, &forge, &schedule, "skipped no_work").await;
    assert_eq!(world.librechat.stats().start_requests, 2);
    assert_eq!(forge.get("/api/brief").await.json["counts"]["skipped"], 0);
    let retry = forge.post(&format!("/api/runs/{}/retry", id(&skipped))).await.expect(201);
    forge.ends(id(&retry), "completed").await;
}

#[tokio::test]
async fn a_change_is_seen_only_by_a_run_that_completes_and_a_failed_check_is_a_failure() {
    let ((world, forge), page) = (start().await, Page::start().await);
    let schedule = forge.schedule(json!({"onlyIf": {"url": page.url}})).await;
    world.librechat.script_next(vec![Step::text("BLOCKED: no key")]);
    let blocked = fire(&world, &forge, &schedule, "failed blocked").await;
    fire(&world, &forge, &schedule, "completed").await;
    let reply = format!("/api/runs/{}/reply", id(&blocked));
    forge.send(reqwest::Method::POST, &reply, json!({"text": "Here it is."})).await.expect(201);
    forge.inbox_once(&[]).await;

    let huge = "a".repeat((5 << 20) + 1);
    for (status, text, words) in
        [(StatusCode::NOT_FOUND, "Rye: 4", "404"), (StatusCode::OK, &huge, "5 MiB")]
    {
        page.set(status, text);
        has(&fire(&world, &forge, &schedule, "failed unreachable").await["message"], words);
    }
    forge.once("/api/inbox", |inbox| inbox["items"][0]["count"] == 2).await;
    page.set(StatusCode::OK, "Rye: 4");
    fire(&world, &forge, &schedule, "skipped no_work").await;
    forge.inbox_once(&[]).await;
    assert_eq!(world.librechat.stats().start_requests, 3);
}

#[tokio::test]
async fn only_the_watched_paths_count_as_new() {
    let world = World::new(Default::default()).await;
    let workspace = Workspace::remote(&world);
    let forge = workspace.forge(&world).await;
    let schedule = forge.schedule(json!({"onlyIf": {"paths": ["Reports/**/*.md"]}})).await;
    fire(&world, &forge, &schedule, "completed").await;
    for (path, expected) in [
        ("Notes/a.md", "skipped no_work"),
        ("Reports/2027/a.md", "completed"),
        ("Reports/a.txt", "skipped no_work"),
    ] {
        workspace.write(path, "New.");
        workspace.publish("Add");
        fire(&world, &forge, &schedule, expected).await;
    }
    workspace.write("Reports/b.md", "New.");
    workspace.publish("Add");
    forge.refresh().await;
    // Retention does the same to a change that is old enough.
    world.sql(r#"DELETE FROM "FileChange""#).await;
    fire(&world, &forge, &schedule, "completed").await;
    fire(&world, &forge, &schedule, "skipped no_work").await;
}

#[tokio::test]
async fn a_change_that_a_run_is_still_at_is_not_called_nothing_new() {
    let ((world, forge), page) = (start().await, Page::start().await);
    let schedule = forge.schedule(json!({"onlyIf": {"url": page.url}, "overlap": "allow"})).await;
    world.hold_next_at("never");
    let run = forge.post(&format!("/api/schedules/{schedule}/run")).await.expect(201);
    forge.says(id(&run), "Before. ").await;
    fire(&world, &forge, &schedule, "skipped overlap").await;
}

#[tokio::test]
async fn the_retry_of_an_old_run_does_not_make_a_newer_change_new_again() {
    let ((world, forge), page) = (start().await, Page::start().await);
    let schedule = forge.schedule(json!({"onlyIf": {"url": page.url}})).await;
    world.librechat.script_next(vec![Step::text("BLOCKED: There is no flour.")]);
    let old = fire(&world, &forge, &schedule, "failed blocked").await;
    page.set(StatusCode::OK, "Rye: 5");
    fire(&world, &forge, &schedule, "completed").await;
    let retry = forge.post(&format!("/api/runs/{}/retry", id(&old))).await.expect(201);
    forge.ends(id(&retry), "completed").await;
    fire(&world, &forge, &schedule, "skipped no_work").await;
}
