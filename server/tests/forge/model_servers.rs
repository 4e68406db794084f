//! Model servers in Settings, and their keys.

use crate::support::{models::*, *};
use harness::model::{Model, Move};
use nix::sys::signal::Signal;
use reqwest::Method;
use serde_json::{Value, json};

const ROUTE: &str = "/api/model-servers/cloud";
const KEY: &str = "key-of-the-cloud-1234";

#[tokio::test]
async fn a_key_is_sent_to_its_server_alone_and_never_shown() {
    let (lab, forge) = lab("server: cloud, model: gpt-4o").await;
    has(
        &forge.ends(&forge.ask("Go").await, "failed agent_error").await["message"],
        "No model server is named cloud",
    );
    let cloud = Model::start().await.unwrap();
    let set = async |fields: Value| forge.send(Method::PUT, ROUTE, fields).await;
    let made = set(json!({"url": cloud.url().trim_end_matches("/v1"), "key": format!(" {KEY}\n")}))
        .await
        .expect(200);
    assert_eq!(
        json!([made["url"], made["local"], made["hasKey"]]),
        json!([cloud.url(), true, true])
    );
    set(json!({"url": cloud.url(), "local": false})).await.expect(200);
    has(set(json!({"url": lab.model.url()})).await.text, "not sent to another host");
    has(set(json!({"url": "localhost:1234", "maxConcurrent": 0})).await.text, "maxConcurrent");
    has(forge.post(&format!("{ROUTE}/check")).await.expect(200), "lists 1 model");

    cloud.script([KEY.chars().map(|letter| Move::Say(letter.to_string())).collect()]);
    let run = forge.ask("Go").await;
    forge.ends(&run, "completed").await;
    let asked = cloud.asked().remove(0);
    assert_eq!((asked.model(), asked.key.as_deref()), ("gpt-4o", Some(KEY)));
    assert!(!forge.text(&run).await.contains(KEY));
    for page in ["/api/model-servers", "/api/audit", "/settings", "/settings/model-servers/cloud"] {
        let shown = forge.get(page).await.text;
        assert!(shown.contains("cloud") && !shown.contains(KEY), "{page}");
    }
    lab.never_shows(&forge, KEY).await;

    forge.stop(Signal::SIGTERM).await;
    let forge = Lab::start(lab.command().env("FORGE_ENCRYPTION_KEY", "ab".repeat(32))).await;
    has(
        &forge.ends(&forge.ask("Go").await, "failed agent_error").await["message"],
        "another FORGE_ENCRYPTION_KEY",
    );
    forge.send(Method::DELETE, ROUTE, json!({})).await.expect(204);
    assert_eq!(forge.items("/api/model-servers").await.len(), 1);
}

#[tokio::test]
async fn it_needs_no_librechat_and_the_doctor_checks_what_it_does_need() {
    let lab = Lab::new("").await;
    let broken = json!({"command": "sh", "args": ["-c", "echo No such folder >&2"]});
    let stranger = json!({"url": lab.probe.url, "headers": {"Authorization": "Bearer wrong"}});
    lab.declare(json!({"broken": broken, "stranger": stranger}));
    let alone = || {
        let mut command = lab.command();
        command
            .env_remove("LIBRECHAT_URL")
            .env_remove("LIBRECHAT_EMAIL")
            .env_remove("LIBRECHAT_PASSWORD");
        command
    };
    let forge = Lab::start(&mut alone()).await;
    forge.ends(&forge.ask("Go").await, "completed").await;
    assert_eq!(forge.items("/api/agents").await[0]["id"], "scribe");
    let synchronous = json!({"agent": "scribe", "prompt": "Go", "mode": "sync"});
    has(
        forge.send(Method::POST, "/api/runs", synchronous).await.expect(422),
        "Only an agent in LibreChat",
    );
    lab.define("scribe", "tools: [list_items]");
    Program::run(alone().args(["agents", "sync", "--accept"])).await.expect(0, "");
    forge.ends(&forge.ask("Go").await, "completed").await;
    assert_eq!(lab.model.asked()[1].tools(), ["list_items"]);
    let found = Program::run(alone().arg("doctor")).await.expect(1, "").out;
    for words in
        ["with a context of 8192 tokens", "it has 3 tools", "saying “No such folder”", "401"]
    {
        has(&found, words);
    }
    assert!(!found.contains("rmcp"), "{found}");
}

#[tokio::test]
async fn a_run_that_waits_for_its_server_or_its_turn_goes_to_the_corrected_address() {
    let (lab, forge) = lab("server: cloud, model: gpt-4o").await;
    let set = async |url: &str| {
        forge.send(Method::PUT, ROUTE, json!({"url": url, "maxConcurrent": 1})).await.expect(200)
    };
    let waits = async |run: &str, words: &str| {
        forge.run_once(run, |it| it["message"].to_string().contains(words)).await
    };
    let mut away = Proxy::to(lab.model.url());
    away.set_down(true);
    set(&away.url).await;
    let first = forge.ask("Go").await;
    waits(&first, "waits for the model server").await;
    lab.model.script([vec![Move::say("Before. "), Move::gate("end")]]);
    set(lab.model.url()).await;
    forge.says(&first, "Before. ").await;

    let (second, other) = (forge.ask("Go").await, Model::start().await.unwrap());
    waits(&second, "its turn").await;
    set(other.url()).await;
    lab.model.open_gate("end");
    forge.ends(&second, "completed").await;
    assert_eq!((lab.model.asked().len(), other.asked().len()), (1, 1));
}

#[tokio::test]
async fn a_run_that_moves_from_a_free_server_to_a_paid_one_is_charged() {
    let (lab, forge) = lab("server: cloud, model: gpt-4o, tools: list_items").await;
    let set = async |local: bool| {
        let server = json!({"url": lab.model.url(), "local": local});
        forge.send(Method::PUT, ROUTE, server).await.expect(200)
    };
    set(true).await;
    lab.model.script([vec![Move::gate("end"), Move::call("list_items", json!({}))]]);
    let run = forge.ask("Go").await;
    lab.replying(1).await;
    set(false).await;
    lab.model.open_gate("end");
    assert_eq!(forge.ends(&run, "completed").await["jobs"][0]["usage"]["costUsd"], Value::Null);
    assert!(forge.get("/api/spending").await.json["month"]["spentUsd"].as_f64() > Some(0.0));
}
