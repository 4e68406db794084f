//! The shape of the REST routes: errors, keys, lists and their description.

use crate::support::*;
use harness::librechat::AGENT;
use reqwest::Method;
use serde_json::{Value, json};

#[tokio::test]
async fn bad_input_is_refused_with_the_field_and_stores_nothing() {
    let (_world, forge) = start().await;
    let schedule = format!("/api/schedules/{}", forge.schedule(json!({})).await);
    let before = forge.get(&schedule).await.json;
    let cases = [
        (Method::POST, "/api/runs", json!({"agent": AGENT}), "prompt"),
        (Method::POST, "/api/runs", json!({"agent": AGENT, "prompt": "a\0"}), "prompt"),
        (Method::POST, "/api/runs", json!({"agent": "Wroker", "prompt": "a"}), "agent"),
        (
            Method::POST,
            "/api/runs",
            json!({"agent": AGENT, "prompt": "a", "limits": {"maxAttempts": -1}}),
            "limits.maxAttempts",
        ),
        (
            Method::POST,
            "/api/runs",
            json!({"agent": AGENT, "prompt": "a", "doneWhen": [{"marker": ""}]}),
            "doneWhen",
        ),
        (Method::PATCH, &schedule, json!({"cron": "0 0 30 2 *"}), "cron"),
        (Method::PATCH, &schedule, json!({"overlap": "sometimes"}), "overlap"),
        (Method::PATCH, &schedule, json!({"enabeld": false}), "enabeld"),
        (Method::PUT, &schedule, json!({"name": "Only a name"}), "cron"),
        (Method::GET, "/api/runs?status=done", json!({}), "status"),
        (Method::GET, "/api/runs?q=%00", json!({}), "q"),
        (Method::GET, "/api/runs?limit=0", json!({}), "limit"),
        (Method::GET, "/api/runs?cursor=nonsense", json!({}), "cursor"),
        (Method::GET, "/api/schedules/preview?cron=0+25+*+*+*", json!({}), "cron"),
    ];
    for (method, path, body, field) in cases {
        let answer = forge.send(method, path, body).await;
        assert_eq!(answer.header("content-type"), "application/problem+json");
        assert_eq!(answer.expect(422)["errors"][0]["field"], field, "{path}");
    }
    for (body, status) in [
        ("{".to_owned(), 400),
        ("[]".to_owned(), 400),
        ("{\"a\":".repeat(1_000), 400),
        (" ".repeat(2_100_000), 413),
    ] {
        let answer = Answer::to(forge.request(Method::POST, "/api/runs").body(body)).await;
        assert_eq!(answer.expect(status)["status"], status);
    }
    for path in
        ["/api/runs/nonsense", "/api/runs/run_aaaaaaaaaaaaaaaaaaaaaaaa/events", "/api/nothing"]
    {
        assert_eq!(forge.get(path).await.expect(404)["title"], "Not Found");
    }
    assert!(forge.items("/api/runs").await.is_empty());
    assert_eq!(forge.get(&schedule).await.json, before);
    assert_eq!(
        forge.send(Method::PUT, &schedule, before.clone()).await.expect(200)["cron"],
        before["cron"]
    );
}

#[tokio::test]
async fn a_repeated_key_makes_one_run() {
    let (_world, forge) = start().await;
    let schedule = forge.schedule(json!({"overlap": "replace"})).await;
    let post = async |path: &str, key, prompt| {
        let request = forge.request(Method::POST, path).header("idempotency-key", key);
        Answer::to(request.json(&json!({"agent": AGENT, "prompt": prompt}))).await
    };
    for (path, key) in [("/api/runs", "one"), (&format!("/api/schedules/{schedule}/run"), "two")] {
        let answers = futures::future::join_all((0..6).map(|_| post(path, key, "Hello"))).await;
        assert!(
            answers
                .iter()
                .all(|answer| answer.status == 201 && answer.json["id"] == answers[0].json["id"])
        );
        forge.ends(id(&answers[0].json), "completed").await;
    }
    post("/api/runs", "one", "Something else").await.expect(422);
    assert_eq!(forge.items("/api/runs").await.len(), 2);
}

#[tokio::test]
async fn lists_are_paged_and_filtered() {
    let (world, forge) = start().await;
    world.librechat.set_down(true);
    let wide = format!("ab{}", "語".repeat(500));
    let mut newest_first = Vec::new();
    for prompt in ["100% ÅSA", "b_c", "'; --", &wide, "plain"] {
        newest_first.insert(0, forge.run(json!({"prompt": prompt})).await);
    }
    forge.abort(&newest_first[0]).await;
    forge.ends(&newest_first[0], "aborted operator").await;

    let (mut seen, mut path) = (Vec::new(), Some("/api/runs?limit=2".to_owned()));
    while let Some(next) = path {
        let page = forge.get(&next).await.expect(200);
        seen.extend(page["items"].as_array().unwrap().iter().map(|run| id(run).to_owned()));
        path =
            page["nextCursor"].as_str().map(|cursor| format!("/api/runs?limit=2&cursor={cursor}"));
    }
    assert_eq!(seen, newest_first);
    let cut = format!("ab{}…", "語".repeat(77));
    for (query, name) in [
        ("q=%25", "100% ÅSA"),
        ("q=åsa", "100% ÅSA"),
        ("q=_", "b_c"),
        ("q='", "'; --"),
        ("q=語", &cut),
        ("status=aborted,failed", "plain"),
    ] {
        let found = forge.items(&format!("/api/runs?{query}")).await;
        assert_eq!(found.iter().map(|run| &run["name"]).collect::<Vec<_>>(), [name], "{query}");
    }
}

#[tokio::test]
async fn the_preview_and_the_description_of_the_api_are_served() {
    let (_world, forge) = start().await;
    let preview = "/api/schedules/preview?cron=30+2+*+*+*&timezone=America/New_York\
        &after=2027-03-14T00:00:00Z&count=2";
    assert_eq!(
        forge.get(preview).await.expect(200)["fires"],
        json!(["2027-03-14T07:00:00Z", "2027-03-15T06:30:00Z"])
    );

    let answer = forge.get("/api/openapi.json").await;
    let references =
        answer.text.split("\"$ref\":\"#").skip(1).map(|rest| rest.split('"').next().unwrap());
    assert!(references.clone().count() > 20);
    for reference in references {
        assert_ne!(answer.json.pointer(reference), None::<&Value>, "{reference}");
    }
}

#[tokio::test]
async fn a_time_in_another_form_is_refused_with_the_right_one() {
    let (_world, forge) = start().await;
    for time in ["2027-01-01", "2027-01-01T07:00", "soon", "2027-13-01T07:00:00Z"] {
        let refusal = forge.get(&format!("/api/runs?from={time}")).await.expect(422);
        let message = refusal["errors"][0]["message"].as_str().unwrap();
        assert!(message.contains("such as 2027-01-31T07:00:00Z"), "{time}: {message}");
    }
}
