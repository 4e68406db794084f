//! A client that hangs up cuts no work in half, and one that asks again has nothing done twice.

use crate::support::*;
use harness::librechat::AGENT;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

/// Posts while `statement` holds a lock that the request needs, and hangs up before it is let go.
async fn post_and_hang_up(
    (world, forge): (&World, &Forge),
    statement: &str,
    (path, token): (&str, &str),
    body: Value,
) {
    let held = world.holding(statement).await;
    let (host, body) = (forge.url.trim_start_matches("http://"), body.to_string());
    let mut socket = TcpStream::connect(host).await.unwrap();
    let request = format!(
        "POST {path} HTTP/1.1\r\nhost: {host}\r\nauthorization: Bearer {token}\r\n\
         content-length: {}\r\n\r\n{body}",
        body.len()
    );
    socket.write_all(request.as_bytes()).await.unwrap();
    let blocked = "SELECT query FROM pg_stat_activity WHERE wait_event_type = 'Lock'";
    eventually(async || world.sql(blocked).await.pop().ok_or("nothing waits".to_owned())).await;
    socket.shutdown().await.unwrap();
    // Forge closes its end once it has seen the hang-up.
    assert_eq!(socket.read(&mut [0]).await.unwrap(), 0);
    drop(held);
}

#[tokio::test]
async fn a_webhook_fires_although_its_sender_has_hung_up() {
    let (world, forge) = start().await;
    let hook = forge.triggered(json!({"webhook": true})).await;
    let (path, token) = (format!("/api/hooks/{}", id(&hook)), hook["webhookToken"].as_str());
    let lock = r#"SELECT FROM "Schedule" FOR UPDATE"#;
    post_and_hang_up((&world, &forge), lock, (&path, token.unwrap()), json!({})).await;
    forge.runs_once(id(&hook), |runs| runs.len() == 1 && runs[0]["status"] == "completed").await;
}

#[tokio::test]
async fn a_raised_budget_retries_its_runs_although_the_operator_has_hung_up() {
    let (world, forge) = start().await;
    forge.change_settings(json!({"budget": {"maxRunsPerDay": 1}})).await;
    forge.ends(&forge.run(json!({})).await, "completed").await;
    let stopped = forge.run(json!({})).await;
    forge.ends(&stopped, "failed limit").await;
    let path = format!("/api/inbox/{}/answer", id(&forge.inbox_once(&["budget"]).await[0]));
    let lock = r#"LOCK "AuditEntry" IN SHARE MODE"#;
    let answer = json!({"approve": true, "text": "5"});
    post_and_hang_up((&world, &forge), lock, (&path, API_KEY), answer).await;
    let is_retried = |page: &Value| page["items"][0]["followsId"] == stopped;
    forge.once("/api/runs?status=completed", is_retried).await;
}

async fn post_with_key(forge: &Forge, path: &str, key: &str, body: &Value) -> Answer {
    Answer::to(forge.request(Method::POST, path).header("idempotency-key", key).json(body)).await
}

#[tokio::test]
async fn a_repeat_with_the_same_key_makes_no_second_schedule_todo_or_work_item() {
    let (_world, forge) = start().await;
    let schedule = json!({"name": "Digest", "agent": AGENT, "prompt": "Read", "webhook": true});
    let titled = json!({"title": "Bake"});
    for (path, body) in
        [("/api/schedules", &schedule), ("/api/todos", &titled), ("/api/work-items", &titled)]
    {
        let first = post_with_key(&forge, path, "one", body).await.expect(201);
        assert_eq!(post_with_key(&forge, path, "one", body).await.expect(201), first);
        assert_eq!(forge.items(path).await.len(), 1, "{path}");
        post_with_key(&forge, path, "two", body).await.expect(201);
        assert_eq!(forge.items(path).await.len(), 2, "{path}");
    }

    let made = post_with_key(&forge, "/api/schedules", "three", &schedule).await.expect(201);
    forge.change_schedule(id(&made), json!({"enabled": false})).await;
    let again = post_with_key(&forge, "/api/schedules", "three", &schedule).await.expect(201);
    assert_eq!(again["enabled"], false);
    let path = format!("/api/schedules/{}", id(&made));
    forge.send(Method::DELETE, &path, json!({})).await.expect(204);
    post_with_key(&forge, "/api/schedules", "three", &schedule).await.expect(409);

    let post = || post_with_key(&forge, "/api/schedules", "four", &schedule);
    let (one, other) = tokio::join!(post(), post());
    assert_eq!(one.expect(201), other.expect(201));
}

#[tokio::test]
async fn a_repeat_with_the_same_key_interrupts_an_agent_once() {
    let (world, forge) = start().await;
    world.hold_next_at("never");
    world.hold_next_at("end");
    let run = forge.run(json!({})).await;
    forge.says(&run, "Before. ").await;
    let (path, message) =
        (format!("/api/runs/{run}/steer"), json!({"text": "Rye.", "interrupt": true}));
    post_with_key(&forge, &path, "one", &message).await.expect(202);
    post_with_key(&forge, &path, "one", &message).await.expect(202);
    forge.says(&run, "Before. Before. ").await;
    post_with_key(&forge, &path, "one", &message).await.expect(202);
    world.librechat.open_gate("end");
    assert_eq!(jobs(&forge.ends(&run, "completed").await, "id").len(), 2);
    assert_eq!(forge.events(&run).await.iter().filter(|it| it["type"] == "steer").count(), 1);
}
