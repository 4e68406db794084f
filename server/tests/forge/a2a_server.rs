//! Forge as an A2A server.

use crate::support::{plans::*, *};
use reqwest::Method;
use serde_json::{Value, json};

fn request(forge: &Forge, method: &str, params: Value) -> reqwest::RequestBuilder {
    forge
        .request(Method::POST, "/")
        .json(&json!({"jsonrpc": "2.0", "id": 7, "method": method, "params": params}))
}

async fn call(forge: &Forge, method: &str, params: Value) -> Value {
    let mut response = Answer::to(request(forge, method, params)).await.expect(200);
    assert_eq!(response["id"], 7);
    if response["error"].is_null() { response["result"].take() } else { response["error"].take() }
}

async fn events(opened: reqwest::Response) -> Vec<Value> {
    let body = opened.text().await.unwrap();
    body.lines()
        .filter_map(|line| line.strip_prefix("data: "))
        .map(|it| serde_json::from_str::<Value>(it).unwrap()["result"].take())
        .collect()
}

/// A message with a text part, as plan senders write it: with `type` in place of `kind`.
fn text(task: Option<&str>, said: impl ToString) -> Value {
    json!({
        "message": {
            "messageId": "m", "role": "user", "taskId": task,
            "parts": [{"type": "text", "text": said.to_string()}],
        },
    })
}

fn data(task: Option<&str>, said: Value) -> Value {
    json!({
        "message": {
            "messageId": "m", "role": "ROLE_USER", "taskId": task, "parts": [{"data": said}],
        },
    })
}

fn result_of(task: &Value) -> &Value {
    let parts = &task["artifacts"][0]["parts"];
    assert_eq!(
        serde_json::from_str::<Value>(parts[0]["text"].as_str().unwrap()).unwrap(),
        parts[1]["data"]
    );
    &parts[1]["data"]
}

#[tokio::test]
async fn the_card_is_public_and_the_rest_needs_the_token() {
    let (_world, forge) = start().await;
    let card = |path| forge.as_stranger(Method::GET, path);
    let old = Answer::to(card("/.well-known/agent.json")).await;
    assert_eq!(
        (&old.json["url"], &old.json["skills"][0]["id"]),
        (&json!(format!("{}/", forge.url)), &json!("run_plan"))
    );
    let again = Answer::to(
        card("/.well-known/agent-card.json").header("if-none-match", old.header("etag")),
    )
    .await;
    assert_eq!((again.status, again.header("cache-control")), (304, "public, max-age=300"));
    let strict = Answer::to(card("/.well-known/agent-card.json").header("a2a-version", "1.0"))
        .await
        .expect(200);
    assert!(
        strict["url"].is_null()
            && strict["security"].is_null()
            && strict["supportedInterfaces"][0]["protocolVersion"] == "1.0"
    );

    let refused = Answer::to(forge.as_stranger(Method::POST, "/").json(&json!({}))).await;
    assert_eq!((refused.status, refused.header("www-authenticate")), (401, "Bearer"));
    let errors = [
        ("tasks/get", json!({"id": "nothing\u{0}"}), -32001),
        ("GetTask", json!({}), -32602),
        ("tasks/list", json!({}), -32601),
        ("tasks/pushNotificationConfig/set", json!({}), -32003),
        ("GetExtendedAgentCard", json!({}), -32004),
        ("ListTasks", json!({"pageToken": "?"}), -32602),
        (
            "SendMessage",
            json!({"message": {"messageId": "m", "parts": [{"url": "https://plans.example/1"}]}}),
            -32005,
        ),
    ];
    for (method, params, code) in errors {
        assert_eq!(call(&forge, method, params).await["code"], code, "{method}");
    }
    assert_eq!(
        Answer::to(forge.request(Method::POST, "/").body("{")).await.json["error"]["code"],
        -32700
    );
    let too_new =
        Answer::to(request(&forge, "GetTask", json!({})).header("a2a-version", "2.0")).await;
    assert_eq!(too_new.json["error"]["data"][0]["reason"], "VERSION_NOT_SUPPORTED");
}

#[tokio::test]
async fn a_sender_of_0_3_submits_pauses_amends_and_reads_the_result() {
    let (stage, forge) = stage().await;
    let task =
        call(&forge, "message/send", text(None, stage.plan([gated("A"), quick("B")], "A>B"))).await;
    let run = id(&task);
    assert_eq!((&task["kind"], &task["status"]["state"]), (&json!("task"), &json!("working")));
    assert_eq!(*result_of(&task), json!({"run_id": run, "status": "running"}));
    forge.at_gate(run, 0).await;
    let watching = request(&forge, "tasks/resubscribe", json!({"id": run})).send().await.unwrap();
    call(&forge, "message/send", text(Some(run), json!({"command": "pause"}))).await;
    stage.agent.open_gate("A");
    let last = events(watching).await.pop().unwrap();
    assert_eq!(
        (&last["status"]["state"], &last["final"]),
        (&json!("input-required"), &json!(true))
    );

    let refused =
        call(&forge, "message/send", text(Some(run), stage.plan([quick("A")], "A>A"))).await;
    assert!(
        refused["status"]["message"]["parts"][0]["text"]
            .as_str()
            .unwrap()
            .contains("CYCLE_DETECTED"),
        "{refused}"
    );
    assert_eq!(refused["status"]["state"], "input-required");
    let resume = text(
        Some(run),
        json!({"command": "resume", "plan": stage.plan([quick("A"), quick("C")], "A>C")}),
    );
    let ended = call(
        &forge,
        "message/send",
        with(resume, "configuration", json!({"blocking": true, "historyLength": 2})),
    )
    .await;
    let step = |id, text| {
        json!({
            "id": id, "status": "completed", "agent": "remote", "attempts": 1,
            "outputs": {"text": text}, "error": null,
        })
    };
    let steps = [step("A", "Before. After."), step("C", "C")];
    assert_eq!(
        *result_of(&ended),
        json!({
            "run_id": run, "status": "completed", "outputs": {"C": {"text": "C"}}, "steps": steps,
            "error": null,
        })
    );
    assert_eq!(
        Value::from_iter(ended["history"].as_array().unwrap().iter().map(|it| it["role"].clone())),
        json!(["agent", "user"])
    );
    assert_eq!(call(&forge, "tasks/cancel", json!({"id": run})).await["code"], -32002);
}

#[tokio::test]
async fn a_sender_of_1_0_streams_cancels_and_lists() {
    let (stage, forge) = stage().await;
    let streamed = events(
        request(&forge, "SendStreamingMessage", data(None, stage.plan([quick("A")], "")))
            .send()
            .await
            .unwrap(),
    )
    .await;
    let (first, last) = (&streamed[0]["task"], streamed.last().unwrap());
    let state = last["statusUpdate"]["status"]["state"]
        .as_str()
        .or(last["task"]["status"]["state"].as_str());
    assert!(
        state == Some("TASK_STATE_COMPLETED") && !json!(streamed).to_string().contains("\"kind\""),
        "{streamed:?}"
    );
    assert_eq!(call(&forge, "SubscribeToTask", json!({"id": id(first)})).await["code"], -32004);

    let at_once = with(
        data(None, stage.plan([gated("A")], "")),
        "configuration",
        json!({"returnImmediately": true}),
    );
    let live = call(&forge, "SendMessage", at_once).await["task"].take();
    forge.at_gate(id(&live), 0).await;
    let mut elsewhere = data(Some(id(&live)), json!({"command": "pause"}));
    elsewhere["message"]["contextId"] = "another".into();
    assert_eq!(call(&forge, "SendMessage", elsewhere).await["code"], -32602);
    assert_eq!(
        call(&forge, "CancelTask", json!({"id": id(&live)})).await["status"]["state"],
        "TASK_STATE_CANCELED"
    );
    assert_eq!(stage.agent.count("canceled"), 1);

    let page = call(&forge, "ListTasks", json!({"pageSize": 1})).await;
    assert!(
        page["totalSize"] == 2
            && page["tasks"][0]["id"] == live["id"]
            && page["tasks"][0]["artifacts"].is_null(),
        "{page}"
    );
    let rest = call(
        &forge,
        "ListTasks",
        json!({"pageToken": page["nextPageToken"], "includeArtifacts": true}),
    )
    .await;
    assert_eq!(
        (&result_of(&rest["tasks"][0])["run_id"], &rest["nextPageToken"]),
        (&first["id"], &json!(""))
    );
    assert_eq!(
        call(&forge, "ListTasks", json!({"status": "TASK_STATE_COMPLETED"})).await["totalSize"],
        1
    );
}

#[tokio::test]
async fn a_plan_that_is_invalid_or_only_to_be_checked_makes_a_task_and_no_run() {
    let (stage, forge) = stage().await;
    let invalid = call(
        &forge,
        "SendMessage",
        data(None, stage.plan([quick("A"), quick("B"), quick("C")], "A>B B>C C>B")),
    )
    .await;
    let fetched = call(&forge, "tasks/get", json!({"id": invalid["task"]["id"]})).await;
    let message = "These steps wait for each other: “B”, “C”. Remove an edge.";
    let error = json!({
        "code": "CYCLE_DETECTED", "message": message, "location": "step_graph.edges",
        "severity": "error",
    });
    assert_eq!(
        (&fetched["status"]["state"], result_of(&fetched)),
        (&json!("failed"), &json!({"valid": false, "errors": [error]}))
    );

    let plan_only =
        with(stage.plan([quick("A")], ""), "execution_handoff", json!({"mode": "plan_only"}));
    let checked = call(&forge, "message/send", text(None, plan_only)).await;
    assert_eq!(
        (&checked["status"]["state"], result_of(&checked)),
        (&json!("completed"), &json!({"valid": true, "errors": []}))
    );
    assert!(forge.items("/api/runs").await.is_empty() && stage.sent().is_empty());
}

#[tokio::test]
async fn a_plan_that_is_repeated_with_its_idempotency_key_runs_once() {
    let (stage, forge) = stage().await;
    let send = async |step, key| {
        let request = request(&forge, "SendMessage", data(None, stage.plan([quick(step)], "")));
        Answer::to(request.header("idempotency-key", key)).await.expect(200)
    };
    let (first, at_once) = tokio::join!(send("A", "k"), send("A", "k"));
    let task = &first["result"]["task"];
    assert_eq!(task["status"]["state"], "TASK_STATE_COMPLETED");
    assert_eq!(&at_once["result"]["task"], task);
    assert_eq!(&send("A", "k").await["result"]["task"], task);
    assert_eq!(send("B", "k").await["error"]["code"], -32602);
    assert_eq!(stage.sent(), ["A"]);

    assert_ne!(send("A", "another").await["result"]["task"]["id"], task["id"]);
    assert_eq!(stage.sent(), ["A", "A"]);
}

#[tokio::test]
async fn requests_that_break_the_protocol_get_its_errors() {
    let (_world, forge) = start().await;
    let post = || forge.request(Method::POST, "/");
    let odd_id =
        json!({"jsonrpc": "2.0", "id": {"a": 1}, "method": "GetTask", "params": {"id": "x"}});
    let refusal = Answer::to(post().json(&odd_id)).await.expect(200);
    assert_eq!((&refusal["id"], &refusal["error"]["code"]), (&Value::Null, &json!(-32600)));
    let as_text = Answer::to(post().header("content-type", "text/plain").body("Hello")).await;
    assert_eq!(as_text.expect(200)["error"]["code"], -32005);
    for method in ["tasks/resubscribe", "SubscribeToTask"] {
        let answer = Answer::to(request(&forge, method, json!({"id": "unknown"}))).await;
        let event: Value =
            serde_json::from_str(answer.text.strip_prefix("data: ").unwrap()).unwrap();
        assert_eq!(
            (answer.header("content-type"), &event["error"]["code"]),
            ("text/event-stream", &json!(-32001))
        );
    }
    let card = forge.get("/.well-known/agent-card.json").await;
    chrono::DateTime::parse_from_rfc2822(card.header("last-modified")).unwrap();
}
