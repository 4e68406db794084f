//! Results and alerts reach destinations, in each service's own form.

use crate::support::{
    models::has,
    services::{SECRET, Services},
    *,
};
use harness::librechat::{AGENT, Step};
use nix::sys::signal::Signal;
use reqwest::Method;
use serde_json::{Value, json};

async fn reply(world: &World, forge: &Forge, text: &str, deliver: Value) -> String {
    world.librechat.script_next(vec![Step::text(text)]);
    forge.run(json!({"deliver": deliver})).await
}

#[tokio::test]
async fn each_service_gets_all_of_a_long_result_within_its_limits_and_nobody_is_pinged() {
    let ((world, forge), services) = (start().await, Services::start().await);
    let kinds = ["slack", "discord", "telegram", "ntfy"];
    for kind in kinds {
        let chat = if kind == "telegram" { json!({"chatId": -100}) } else { json!({}) };
        forge.destination(kind, &services.url(kind), chat).await;
        forge.post(&format!("/api/destinations/{kind}/test")).await.expect(204);
    }
    let lines = String::from_iter((0..120).map(|n| format!("- **w{n}w** 語😀 a<b & `c`\n")));
    let text = format!(
        "# Prices\nHi <!channel> @everyone <@U1> [safe](https://a.example/x)\n{lines}\n\
         ```\n{}\n```\nEnd.\nDONE",
        "x y\n".repeat(700)
    );
    let run = reply(&world, &forge, &text, json!(kinds)).await;
    let all_arrived = |run: &Value| {
        run["deliveries"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["status"] == "delivered")
            .count()
            == 4
    };
    forge.run_once(&run, all_arrived).await;
    for kind in kinds {
        let messages = services.messages(kind);
        let whole = messages[1..].concat();
        assert!(
            messages.len() > 2
                && whole.contains("https://a.example/x")
                && whole.contains("End.")
                && !whole.contains("DONE"),
            "{kind}: {messages:?}"
        );
        assert!((0..120).all(|n| whole.matches(&format!("w{n}w")).count() == 1), "{kind}: {whole}");
    }
    let stored = world.sql(r#"SELECT d::text FROM "Destination" d"#).await.concat();
    let mut seen = vec![stored, forge.output()];
    for path in ["/api/destinations", "/api/audit", "/settings"] {
        seen.push(forge.get(path).await.text);
    }
    assert!(!seen.concat().contains(SECRET));
}

#[tokio::test]
async fn a_failure_and_an_alert_are_sent_but_nothing_to_report_is_not() {
    let ((world, forge), results, alerts) =
        (start().await, Receiver::start().await, Receiver::start().await);
    forge.destination("webhook", &results.url, json!({"name": "Results"})).await;
    forge.destination("webhook", &alerts.url, json!({"name": "Alerts", "alerts": true})).await;
    for text in ["NOTHING TO REPORT", "**Nothing to report.**\nDONE"] {
        let quiet = reply(&world, &forge, text, json!(["results"])).await;
        forge.ends(&quiet, "completed").await;
        forge.delivery(&quiet, "omitted").await;
    }
    let failed = reply(&world, &forge, "BLOCKED: no key", json!(["Results", "results"])).await;
    forge.delivery(&failed, "delivered").await;
    let [sent] = &results.taken(1).await[..] else { panic!("more was sent") };
    assert_eq!(json!([sent.json["runId"], sent.json["status"]]), json!([failed, "failed"]));
    assert_eq!(alerts.alerts(1).await, ["alert failure"]);
}

#[tokio::test]
async fn a_reply_of_only_its_closing_line_is_not_sent_as_an_empty_message() {
    let ((world, forge), services) = (start().await, Services::start().await);
    forge.destination("ntfy", &services.url("ntfy"), json!({})).await;
    let run = reply(&world, &forge, "DONE", json!(["ntfy"])).await;
    forge.delivery(&run, "delivered").await;
    let sent = services.messages("ntfy").concat();
    assert!(sent.contains("The agent wrote no reply."), "{sent}");
}

#[tokio::test]
async fn a_result_that_was_on_its_way_in_a_crash_is_repeated_under_the_same_id() {
    let ((world, forge), receiver) = (start().await, Receiver::start().await);
    forge.destination("webhook", &receiver.url, json!({})).await;
    receiver.set_stalling(true);
    let run = reply(&world, &forge, "Baked.", json!(["webhook"])).await;
    receiver.taken(1).await;
    forge.stop(Signal::SIGKILL).await;
    receiver.set_stalling(false);
    let forge = world.forge().await;
    let delivery = forge.delivery(&run, "delivered").await;
    assert!(receiver.taken(2).await.iter().all(|it| it.json["deliveryId"] == delivery["id"]));
}

#[tokio::test]
async fn what_cannot_arrive_is_in_the_inbox_until_it_has_been_mended() {
    let ((world, forge), services) = (start().await, Services::start().await);
    let patch = async |name: &str, fields| {
        forge.send(Method::PATCH, &format!("/api/destinations/{name}"), fields).await.expect(200)
    };
    forge.destination("slack", &services.url("slack").replace(SECRET, "revoked"), json!({})).await;
    has(forge.post("/api/destinations/slack/test").await.expect(502), "no_service");
    let waiting = reply(&world, &forge, "Baked.", json!(["slack"])).await;
    has(&forge.inbox_once(&["outage"]).await[0]["message"], "404");
    patch("slack", json!({"url": services.url("slack")})).await;
    forge.delivery(&waiting, "delivered").await;
    forge.inbox_once(&[]).await;

    forge
        .destination("telegram", &services.url("telegram"), json!({"chatId": "7", "alerts": true}))
        .await;
    let refused = reply(&world, &forge, "Baked.", json!(["telegram"])).await;
    has(&forge.delivery(&refused, "failed").await["error"], "chat not found");
    let item = forge.inbox_once(&["delivery"]).await.remove(0);
    // The alert about it is refused too, and must not be lost.
    let failed = r#"SELECT "id" FROM "Delivery" WHERE "status" = 'failed' AND "runId" IS NULL"#;
    eventually(async || world.sql(failed).await.pop().ok_or("no failed alert".to_owned())).await;
    patch("telegram", json!({"chatId": "-100"})).await;
    forge.answer(&item, json!({"approve": true})).await.expect(200);
    forge.delivery(&refused, "delivered").await;
    forge.inbox_once(&[]).await;
    let has_alert = || services.messages("telegram").iter().any(|it| it.contains("did not arrive"));
    eventually(async || has_alert().then_some(()).ok_or("no alert".to_owned())).await;
}

#[tokio::test]
async fn a_wrong_destination_is_refused_by_its_field() {
    let (_world, forge) = start().await;
    let url = "http://127.0.0.1:1/hook";
    forge.destination("webhook", url, json!({"token": "a-token"})).await;
    let cases = [
        (json!({"name": "WEBHOOK", "kind": "slack", "url": url}), "name"),
        (json!({"name": "a", "kind": "sms", "url": url}), "kind"),
        (json!({"name": "a", "kind": "slack", "url": "file:///etc/passwd"}), "url"),
        (json!({"name": "a", "kind": "telegram", "url": url}), "chatId"),
        (json!({"name": "a", "kind": "email", "url": "smtp://a", "from": "a@a.example"}), "to"),
    ];
    for (body, field) in cases {
        let problem = forge.send(Method::POST, "/api/destinations", body).await.expect(422);
        assert_eq!(problem["errors"][0]["field"], field);
    }
    let moved = forge
        .send(Method::PATCH, "/api/destinations/webhook", json!({"url": "http://127.0.0.2:1/"}))
        .await;
    has(moved.expect(422), "not sent to another host");
    let schedule =
        format!("/api/schedules/{}", forge.schedule(json!({"deliver": ["webhook"]})).await);
    has(
        forge.send(Method::PATCH, &schedule, json!({"deliver": ["slak"]})).await.expect(422),
        "Use one of webhook",
    );
    has(
        forge.send(Method::DELETE, "/api/destinations/webhook", json!({})).await.expect(409),
        "Digest",
    );
}

#[tokio::test]
async fn a_runner_delivers_the_results_of_its_runs() {
    let ((_world, forge), receiver) = (start().await, Receiver::start().await);
    forge.destination("webhook", &receiver.url, json!({})).await;
    forge
        .send(Method::POST, "/api/todos", json!({"title": "Sweep", "agent": AGENT}))
        .await
        .expect(201);
    let runner = json!({"name": "Tasks", "cron": "0 0 29 2 *", "timezone": "UTC", "runner": "tasks",
        "deliver": ["webhook"], "limits": {"maxAttempts": 1}});
    let schedule = forge.send(Method::POST, "/api/schedules", runner).await.expect(201);
    forge.post(&format!("/api/schedules/{}/run", id(&schedule))).await.expect(201);
    has(&receiver.taken(1).await[0].json["name"], "Sweep");
}
