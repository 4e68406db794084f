//! The third gate: a tool call that waits for the operator.

use crate::support::{models::*, *};
use harness::model::Move;
use nix::sys::signal::Signal;
use serde_json::{Value, json};

const GUARDED: &str = "tools: [probe__*], maxTier: dangerous, needsApproval: probe__echo";

fn echo(text: &str) -> Move {
    Move::call("probe__echo", json!({"text": text}))
}

async fn asks_for(forge: &Forge, words: &str) -> Value {
    let is_it = |inbox: &Value| inbox["items"][0]["call"].to_string().contains(words);
    forge.once("/api/inbox", is_it).await["items"][0].take()
}

#[tokio::test]
async fn each_call_is_approved_edited_or_denied_by_itself_through_restarts() {
    let (lab, forge) = lab(GUARDED).await;
    lab.model.script([
        vec![echo("first"), echo("second")],
        vec![echo("third"), echo("fourth"), Move::call("probe__fail", json!({}))],
    ]);
    let run = forge.ask("Go").await;
    let first = asks_for(&forge, "first").await;
    assert_eq!(first["call"]["arguments"], "{\n  \"text\": \"first\"\n}");
    assert_eq!(forge.get(&format!("/api/runs/{run}")).await.json["status"], "waiting");
    forge.stop(Signal::SIGKILL).await;

    let forge = lab.forge().await;
    assert_eq!(forge.inbox_once(&["tool_call"]).await[0]["id"], first["id"]);
    assert_eq!(lab.probe.calls(), 0);
    forge.answer(&first, json!({"approve": true})).await.expect(200);
    let second = asks_for(&forge, "second").await;
    forge.answer(&first, json!({"approve": true})).await.expect(409);
    forge.stop(Signal::SIGTERM).await;

    let forge = lab.forge().await;
    forge.answer(&second, json!({"approve": false, "text": "Not that one."})).await.expect(200);
    let edit = async |words, text: &str| {
        forge
            .answer(
                &asks_for(&forge, words).await,
                json!({"approve": true, "arguments": {"text": text}}),
            )
            .await
    };
    has(edit("third", SHOP_SECRET).await.text, "carry a secret");
    edit("third", "3rd").await.expect(200);
    edit("fourth", "https://other.test").await.expect(200);
    forge
        .answer(&asks_for(&forge, "probe__fail").await, json!({"approve": true}))
        .await
        .expect(200);
    assert_eq!(jobs(&forge.ends(&run, "completed").await, "status"), ["completed"]);

    let expected = [
        "echo: first",
        "Not that one.",
        "echo: 3rd\n[The operator changed",
        "not among your domains",
        "it broke",
    ];
    lab.results().iter().zip(expected).for_each(|(result, words)| has(result, words));
    assert_eq!(
        forge.calls(&run).await,
        "probe__echo succeeded approval, probe__echo denied approval, probe__echo succeeded \
         approval, probe__echo refused egress, probe__fail failed approval"
    );
    assert_eq!((lab.probe.calls(), lab.model.asked().len()), (3, 3));
    assert_eq!(forge.items("/api/audit?action=call.approve").await.len(), 4);
    forge.inbox_once(&[]).await;
}

#[tokio::test]
async fn of_many_answers_at_once_one_counts() {
    let (lab, forge) = lab(GUARDED).await;
    lab.model.script([vec![echo("same")], vec![echo("same")]]);
    let run = forge.ask("Go").await;
    let item = asks_for(&forge, "same").await;
    let answers =
        futures::future::join_all((0..8).map(|_| forge.answer(&item, json!({"approve": true}))))
            .await;
    assert_eq!(answers.iter().filter(|answer| answer.status == 200).count(), 1);
    let next = asks_for(&forge, "same").await;
    assert_ne!(next["id"], item["id"]);

    forge.abort(&run).await;
    forge.ends(&run, "aborted operator").await;
    forge.answer(&next, json!({"approve": true})).await.expect(409);
    assert_eq!(
        (forge.calls(&run).await.as_str(), lab.probe.calls()),
        ("probe__echo succeeded approval, probe__echo aborted approval", 1)
    );
    forge.inbox_once(&[]).await;
}

#[tokio::test]
async fn a_request_that_expires_fails_its_run_and_the_wait_is_no_stall() {
    let (lab, forge) = lab(&format!("{GUARDED}, approvalSeconds: 9")).await;
    lab.model.script([vec![echo("late")]]);
    let run = forge
        .run(json!({
            "agent": "scribe",
            "limits": {"stallSeconds": 6, "toolStallSeconds": 6, "maxAttempts": 1},
        }))
        .await;
    let item = asks_for(&forge, "late").await;
    has(&forge.ends(&run, "failed blocked").await["message"], "ran out");
    forge.inbox_once(&["failure"]).await;
    has(forge.answer(&item, json!({"approve": true})).await.expect(409), "waits no longer");
    assert_eq!(
        (forge.calls(&run).await.as_str(), lab.probe.calls()),
        ("probe__echo expired approval", 0)
    );
}

#[tokio::test]
async fn an_approval_does_not_outlast_the_right_to_the_tool() {
    let (lab, forge) = lab(GUARDED).await;
    lab.model.script([vec![echo("revoked")]]);
    let run = forge.ask("Go").await;
    let item = asks_for(&forge, "revoked").await;
    lab.define("scribe", "tools: [], needsApproval: probe__echo");
    forge.post("/api/workspace/refresh").await.expect(200);
    forge.answer(&item, json!({"approve": true})).await.expect(200);
    forge.ends(&run, "completed").await;
    assert_eq!(
        (forge.calls(&run).await.as_str(), lab.probe.calls()),
        ("probe__echo refused tier", 0)
    );
}

#[tokio::test]
async fn a_misspelt_guard_holds_every_write() {
    let (lab, forge) = lab("tools: [probe__*], needsApproval: [write_file]").await;
    lab.model.script([vec![echo("read"), Move::call("probe__wait", json!({}))]]);
    let run = forge.ask("Go").await;
    has(&asks_for(&forge, "probe__wait").await["message"], "may mean this one");
    assert_eq!(forge.calls(&run).await, "probe__echo succeeded, probe__wait waiting approval");
}

#[tokio::test]
async fn edited_arguments_must_fit_the_schema_and_are_shown_once_approved() {
    let (lab, forge) = lab("tools: [create_item], needsApproval: create_item").await;
    lab.model.script([vec![Move::call("create_item", json!({"title": "Bake"}))]]);
    forge.ask("Go").await;
    let item = asks_for(&forge, "Bake").await;
    let edit = |arguments| json!({"approve": true, "arguments": arguments});
    has(forge.answer(&item, edit(json!({"titel": "Mix"}))).await.expect(422), "titel");
    let approved = forge.answer(&item, edit(json!({"title": "Mix"}))).await.expect(200);
    has(&approved["call"]["arguments"], "Mix");
}

#[tokio::test]
async fn a_right_that_is_taken_away_after_a_restart_stops_the_call_that_waits() {
    let (lab, forge) = lab(GUARDED).await;
    lab.model.script([vec![echo("first")]]);
    let run = forge.ask("Go").await;
    let first = asks_for(&forge, "first").await;
    forge.stop(Signal::SIGTERM).await;

    let forge = lab.forge().await;
    eventually(async || {
        let metrics = forge.get("/metrics").await.text;
        metrics.contains("forge_takeovers_total 1").then_some(()).ok_or(metrics)
    })
    .await;
    lab.define("scribe", &GUARDED.replace("probe__*", ""));
    forge.post("/api/workspace/refresh").await.expect(200);
    forge.inbox_once(&["tool_call"]).await;
    forge.answer(&first, json!({"approve": true})).await.expect(200);
    forge.run_once(&run, |run| !run["completedAt"].is_null()).await;
    assert_eq!(lab.probe.calls(), 0);
}
