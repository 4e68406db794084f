//! The faults and controls that no recording shows.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use harness::librechat::{AGENT, Fault, Options, PRIVATE_AGENT, Step, UNLISTED_AGENT};
use reqwest::Method;
use serde_json::{Value, json};

use crate::client::{Client, connect, frames};

pub const FIRST: &str = "11111111-1111-4111-8111-111111111111";
const SECOND: &str = "22222222-2222-4222-8222-222222222222";

async fn refresh(client: &Client) -> u16 {
    let request = client.bare(Method::POST, "/api/auth/refresh");
    let request = request.header("cookie", format!("refreshToken={}", client.cookie));
    request.send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn start_faults_strike_once_each_and_in_order() {
    let (librechat, client) = connect(Options::default()).await;
    for fault in [Fault::LoseStart, Fault::NotReady, Fault::LoseStartReply] {
        librechat.fault_next(fault);
    }

    assert!(client.start(AGENT, FIRST, "lost").await.is_err());
    let not_ready = client.start(AGENT, FIRST, "early").await.unwrap();
    assert_eq!(not_ready.status(), 503);
    assert_eq!(not_ready.headers()["retry-after"], "1");
    assert!(client.start(AGENT, FIRST, "unanswered").await.is_err());

    librechat.wait_until("the run starts", |stats| !stats.starts.is_empty()).await;
    client.start(AGENT, SECOND, "plain").await.unwrap();
    let stats = librechat.stats();
    assert_eq!(
        Vec::from_iter(stats.starts.iter().map(|start| &start.text)),
        ["unanswered", "plain"]
    );
    assert_eq!(stats.start_requests, 4);
}

#[tokio::test]
async fn dropping_the_simulator_cuts_streams_and_hanging_starts() {
    let (librechat, client) = connect(Options::default()).await;
    client.start(AGENT, FIRST, "STALL").await.unwrap();
    let stream = client.stream(FIRST).await;
    librechat.fault_next(Fault::HangStart);

    let (hanging, ()) = tokio::join!(client.start(AGENT, SECOND, "hello"), async move {
        librechat.wait_until("the start arrives", |stats| stats.start_requests == 2).await;
        assert_eq!(librechat.stats().starts.len(), 1);
        drop(librechat);
    });

    assert!(!hanging.unwrap_err().is_timeout());
    assert!(!stream.text().await.unwrap_err().is_timeout());
}

#[tokio::test]
async fn a_run_that_ends_just_before_its_abort_costs_another_its_life() {
    let (librechat, client) = connect(Options::default()).await;
    client.start(AGENT, FIRST, "STALL").await.unwrap();
    librechat.script_next(vec![Step::gate("end"), Step::Pause(Duration::from_millis(20))]);
    client.start(AGENT, SECOND, "hello").await.unwrap();
    librechat.fault_next(Fault::EndBeforeAbort("end".into()));

    assert_eq!(client.abort(SECOND).await["aborted"], FIRST);

    let stats = librechat.stats();
    assert_eq!((stats.abort_requests, stats.peak_active), (1, 2));
    assert_eq!(stats.aborted, [FIRST]);
}

#[tokio::test]
async fn runs_outlast_a_proxy_that_is_down() {
    let (librechat, client) = connect(Options::default()).await;
    librechat.script_next(vec![Step::text("a"), Step::gate("go"), Step::text("b")]);
    client.start(AGENT, FIRST, "hello").await.unwrap();
    let stream = client.stream(FIRST).await;

    librechat.set_down(true);
    assert!(!stream.text().await.unwrap_err().is_timeout());
    assert_eq!(client.get("/health").await.status(), 502);
    librechat.set_down(false);

    assert_eq!(client.get("/health").await.text().await.unwrap(), "OK");
    assert_eq!(client.last_message(FIRST).await["unfinished"], true);
    librechat.open_gate("go");
    let reply = client.last_message(FIRST).await;
    assert_eq!((&reply["unfinished"], &reply["content"][0]["text"]), (&json!(false), &json!("ab")));
}

#[tokio::test]
async fn a_person_stops_only_the_named_run() {
    let (librechat, client) = connect(Options::default()).await;
    client.start(AGENT, FIRST, "STALL").await.unwrap();
    let stream = client.stream(FIRST).await;

    librechat.abort_as_person(SECOND);
    assert_eq!(librechat.stats().active, [FIRST]);
    librechat.abort_as_person(FIRST);

    assert_eq!(frames(&stream.text().await.unwrap()).pop().unwrap()["data"]["aborted"], true);
    assert!(librechat.stats().aborted.is_empty());
}

#[tokio::test]
async fn tokens_sessions_and_bans_end_separately() {
    let (librechat, mut client) = connect(Options::default()).await;
    let claims = URL_SAFE_NO_PAD.decode(client.token.split('.').nth(1).unwrap()).unwrap();
    let claims: Value = serde_json::from_slice(&claims).unwrap();
    assert_eq!(claims["exp"], claims["iat"].as_u64().unwrap() + 900);

    librechat.expire_tokens();
    assert_eq!(client.get("/api/agents").await.status(), 401);
    assert_eq!(refresh(&client).await, 200);

    client.log_in().await;
    librechat.end_sessions();
    assert_eq!(refresh(&client).await, 401);
    assert_eq!(client.get("/api/agents").await.status(), 200);

    librechat.ban();
    assert_eq!(client.get("/api/agents").await.status(), 403);
    librechat.skip_time(Duration::from_hours(2));
    let stats = librechat.stats();
    assert_eq!((stats.logins, stats.refreshes, stats.unauthorized, stats.banned), (2, 2, 1, false));
}

#[tokio::test]
async fn the_default_agents_differ_in_access_and_model() {
    let (_librechat, client) = connect(Options::default()).await;
    let list = client.get_json("/api/agents").await;
    let names = list["data"].as_array().unwrap().iter().map(|agent| &agent["name"]);
    assert_eq!(Vec::from_iter(names), ["Worker", "Broken"]);
    assert_eq!(client.get(&format!("/api/agents/{UNLISTED_AGENT}")).await.status(), 200);
    assert_eq!(client.get(&format!("/api/agents/{PRIVATE_AGENT}")).await.status(), 403);
    assert_eq!(client.get_json("/api/models").await, json!({"Scripted": ["scripted"]}));
}
