//! Hosted and local model providers, and the choice of a server and a model.

use crate::support::{models::*, *};
use axum::{Json, Router, routing::get};
use harness::{
    model::{Model, Move, Verbatim},
    providers::{KEY, Provider, StandIn},
};
use reqwest::Method;
use serde_json::{Value, json};

async fn add_server(forge: &Forge, name: &str, url: &str) {
    let server = json!({"url": url, "key": KEY, "local": false});
    forge.send(Method::PUT, &format!("/api/model-servers/{name}"), server).await.expect(200);
}

#[tokio::test]
async fn a_tool_loop_works_on_every_provider() {
    let (lab, forge) = lab("tools: [probe__echo]").await;
    for provider in Provider::ALL {
        let server = StandIn::start(provider).await;
        add_server(&forge, "default", &server.url).await;
        let run = forge.ask("Echo.").await;
        let ended = forge.ends(&run, "completed").await;
        assert_eq!(forge.calls(&run).await, "probe__echo succeeded", "{provider:?}");
        let (usage, second) = (&ended["jobs"][0]["usage"], server.accepted().remove(1).to_string());
        assert_eq!([&usage["inputTokens"], &usage["outputTokens"]], [200, 40], "{provider:?}");
        match provider {
            Provider::OpenRouter => assert_eq!(usage["costUsd"], 1.5),
            Provider::Mistral | Provider::Ollama | Provider::Vllm | Provider::LlamaCpp => {
                has(second, "I echo.")
            }
            _ => {}
        }
    }
    assert_eq!(lab.probe.calls(), Provider::ALL.len());
}

#[tokio::test]
async fn a_message_after_a_result_reaches_a_model_that_takes_none_there() {
    let (lab, forge) = lab("tools: [probe__wait]").await;
    let server = StandIn::start(Provider::Mistral).await;
    add_server(&forge, "default", &server.url).await;
    let run = forge.ask("Wait.").await;
    lab.probe.until_logged("tools/call").await;
    forge.steer(&run, "Use metric units.").await.expect(202);
    lab.probe.release.cancel();
    forge.ends(&run, "completed").await;
    has(&server.accepted()[1], "Use metric units.");
}

#[tokio::test]
async fn an_agent_sets_its_effort_and_further_fields() {
    let (_lab, forge) =
        lab("tools: [probe__echo], reasoningEffort: high, extraBody: {top_p: 0.5}").await;
    for (provider, effort) in
        [(Provider::OpenAi, "/reasoning/effort"), (Provider::Gemini, "/reasoning_effort")]
    {
        let server = StandIn::start(provider).await;
        add_server(&forge, "default", &server.url).await;
        forge.ends(&forge.ask("Echo.").await, "completed").await;
        let request = server.accepted().remove(0);
        assert_eq!(
            (request.pointer(effort), &request["top_p"]),
            (Some(&json!("high")), &json!(0.5))
        );
    }
}

#[tokio::test]
async fn each_providers_refusal_is_put_in_words() {
    let (lab, forge) = lab("").await;
    let raw = json!({"message": "Tool calls are off."}).to_string();
    let too_long = "The input token count (9) exceeds the maximum number of tokens allowed (8).";
    let cases = [
        (402, json!({"error": {"message": "Insufficient credits."}}), "agent_error", "Add credit"),
        (
            400,
            json!({"error": {"message": "Your credit balance is too low."}}),
            "agent_error",
            "Add credit",
        ),
        (
            400,
            json!([{"error": {"message": too_long}}]),
            "limit",
            "does not fit the model's context",
        ),
        (
            400,
            json!({"error": {"message": "Provider returned error", "metadata": {"raw": raw}}}),
            "agent_error",
            "Provider returned error: Tool calls are off",
        ),
    ];
    for (status, body, reason, words) in cases {
        let response =
            Verbatim { status, content_type: "application/json".into(), body: body.to_string() };
        lab.model.script([vec![Move::Verbatim(response)]]);
        has(
            &forge.ends(&forge.ask("Go.").await, &format!("failed {reason}")).await["message"],
            words,
        );
    }
}

#[tokio::test]
async fn with_several_models_and_none_chosen_they_are_listed_and_none_is_asked() {
    let (_lab, forge) = lab("").await;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    add_server(&forge, "default", &format!("http://{}/v1", listener.local_addr().unwrap())).await;
    let listed: Value = json!({"data": [{"id": "small"}, {"id": "large"}]});
    tokio::spawn(
        axum::serve(listener, Router::new().route("/v1/models", get(Json(listed)))).into_future(),
    );
    let run = forge.run(json!({"agent": "scribe"})).await;
    let ended = forge.ends(&run, "failed agent_error").await;
    has(&ended["message"], "several models, and none is chosen: small and large. Name one");
    assert_eq!(jobs(&ended, "status"), ["failed"]);
}

#[tokio::test]
async fn a_second_server_moves_no_agent() {
    let (lab, second) = (Lab::new("").await, Model::start().await.unwrap());
    let forge = Lab::start(lab.command().env_remove("OPENAI_API_BASE")).await;
    add_server(&forge, "zebra", lab.model.url()).await;
    add_server(&forge, "ant", second.url()).await;
    forge.ends(&forge.ask("Go.").await, "completed").await;
    assert_eq!([lab.model.asked().len(), second.asked().len()], [1, 0]);
}
