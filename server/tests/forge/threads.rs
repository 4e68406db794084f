//! Threads: their messages, their order and their streams.

use crate::support::{models::*, teams::*, *};
use harness::model::Move;
use nix::sys::signal::Signal;
use reqwest::Method;
use serde_json::{Value, json};

#[tokio::test]
async fn messages_sent_during_a_turn_keep_their_order_on_any_process() {
    let (lab, first) = crew(CREW).await;
    let second = lab.forge().await;
    lab.model.direct(|asked| {
        vec![Move::gate("gate"), Move::Say(format!("Re {}", asked.last().lines().last().unwrap()))]
    });
    let (thread, mut last) = first.begin("M0").await;
    for number in 1..6 {
        last = [&first, &second][number % 2].say(&thread, &format!("M{number}")).await;
    }
    lab.replying(1).await;
    first.stop(Signal::SIGTERM).await;
    lab.model.open_gate("gate");
    second.ends(&last, "completed").await;
    let turns = second.items(&format!("{thread}/turns")).await;
    assert!(
        turns.iter().rev().zip(0..).all(|(turn, number)| turn["output"] == format!("Re M{number}")),
        "{turns:?}"
    );
    let prompt = lab.model.asked().pop().unwrap().last().to_owned();
    assert_eq!(
        Vec::from_iter(prompt.lines().filter(|it| it.starts_with("> Re"))).concat(),
        "> Re M0> Re M1> Re M2> Re M3> Re M4"
    );
    let page = second.get(&format!("{thread}/turns?limit=4")).await.json;
    assert_eq!(
        second
            .items(&format!("{thread}/turns?cursor={}", page["nextCursor"].as_str().unwrap()))
            .await,
        turns[4..]
    );
}

#[tokio::test]
async fn a_mention_routes_a_message_with_no_call_to_the_supervisor() {
    let (lab, forge) = crew(CREW).await;
    let thread = forge.thread(json!({})).await;
    for (message, agent) in [
        ("@crew Go", "boss"),
        ("Please, @Ann: go", "ann"),
        ("@Worker go", "agent_worker"),
        ("Write to a@crew.test or @nobody", "supervisor"),
    ] {
        assert_eq!(
            forge.ends(&forge.say(&thread, message).await, "completed").await["agent"],
            agent
        );
    }
    assert_eq!(lab.asked_of("supervisor").len(), 1);
    has(&lab.world.librechat.stats().starts[0].text, "ann answered:\n> Done.");
    let refusal = forge.try_say(&thread, "@crow Go").await.expect(422);
    has(&refusal, "There are: @crew");
    assert_eq!(refusal["detail"].to_string().to_lowercase().matches("@crew").count(), 1);
    forge.try_say(&thread, " ").await.expect(422);
}

#[tokio::test]
async fn with_no_supervisor_a_message_goes_to_whoever_answered_last() {
    let (_world, forge) = start().await;
    let thread = forge.thread(json!({})).await;
    has(forge.try_say(&thread, "Hello").await.expect(422), "no supervisor");
    forge.say(&thread, "@agent_worker Hello").await;
    assert_eq!(
        forge.ends(&forge.say(&thread, "More").await, "completed").await["agent"],
        "agent_worker"
    );
}

#[tokio::test]
async fn a_reply_is_streamed_as_it_is_made_and_again_with_the_same_key() {
    let (lab, forge) = crew(CREW).await;
    lab.model.script([vec![Move::say("Before\n"), Move::gate("gate"), Move::say("語")]]);
    let thread = forge.thread(json!({})).await;
    let request = || {
        forge
            .request(Method::POST, &format!("{thread}/stream"))
            .header("idempotency-key", "one")
            .json(&json!({"message": "Go"}))
    };
    let (mut response, mut seen) = (request().send().await.unwrap(), Vec::new());
    assert_eq!(response.headers()["content-type"], "text/event-stream");
    while !String::from_utf8_lossy(&seen).contains("Before") {
        seen.extend(response.chunk().await.unwrap().unwrap());
    }
    lab.model.open_gate("gate");
    seen.extend(response.bytes().await.unwrap());
    for stream in [String::from_utf8(seen).unwrap(), Answer::to(request()).await.text] {
        let read = |block: &str| {
            let (name, data) = block.strip_prefix("event: ")?.split_once("\ndata: ")?;
            Some((name.to_owned(), serde_json::from_str::<Value>(data).unwrap()))
        };
        let events = Vec::from_iter(stream.split("\n\n").filter_map(read));
        assert_eq!(
            String::from_iter(
                events.iter().filter(|it| it.0 == "text").map(|it| it.1["text"].as_str().unwrap())
            ),
            "Before\n語"
        );
        assert_eq!(
            events.last().map(|(name, run)| (name.as_str(), &run["output"])),
            Some(("done", &json!("Before\n語")))
        );
    }
    assert_eq!(lab.model.asked().len(), 1);
}

#[tokio::test]
async fn threads_are_listed_searched_paused_archived_and_deleted() {
    let (lab, forge) = crew(CREW).await;
    let titles = async |query: &str| {
        Value::from_iter(
            forge
                .items(&format!("/api/threads?{query}"))
                .await
                .iter()
                .map(|it| it["title"].clone()),
        )
    };
    let change = async |thread: &str, fields| forge.send(Method::PUT, thread, fields).await;
    let (old, new) = (
        forge.thread(json!({"title": " Ovens ", "tags": ["a", " a", "b"]})).await,
        forge.thread(json!({})).await,
    );
    lab.model.script([vec![Move::say("Use 100% rye.")]]);
    forge.ends(&forge.say(&new, "Which flour?").await, "completed").await;
    assert_eq!(
        change(&old, json!({"status": "paused"})).await.expect(200)["tags"],
        json!(["a", "b"])
    );
    for bad in [
        json!({"status": "gone"}),
        json!({"titel": "A"}),
        json!({"workItemId": format!("wrk_{}", "a".repeat(24))}),
    ] {
        change(&old, bad).await.expect(422);
    }
    let held = forge.say(&old, "Wait").await;
    for (query, expected) in [
        ("", json!(["Ovens", "Which flour?"])),
        ("q=0%25+RYE", json!(["Which flour?"])),
        ("tag=b&status=paused", json!(["Ovens"])),
    ] {
        assert_eq!(titles(query).await, expected, "{query}");
    }
    forge.ends(&forge.say(&new, "Later").await, "completed").await;
    has(&forge.get(&format!("/api/runs/{held}")).await.json["message"], "thread is paused");
    forge.send(Method::DELETE, &old, json!({})).await.expect(409);
    change(&old, json!({"status": "active"})).await.expect(200);
    forge.ends(&held, "completed").await;

    lab.world
        .sql(
            r#"UPDATE "Thread" SET "activeAt" = now() - interval '31 days'
                WHERE "title" <> 'Ovens'"#,
        )
        .await;
    forge.change_settings(json!({"retentionDays": 80})).await;
    forge.once(&new, |it| it["status"] == "archived").await;
    forge.say(&new, "Back").await;
    assert_eq!(titles("status=active").await.as_array().unwrap().len(), 2);
    forge.send(Method::DELETE, &old, json!({})).await.expect(204);
    forge.get(&old).await.expect(404);
    forge.get(&format!("/runs/{held}")).await.expect(200);
}

#[tokio::test]
async fn a_schedules_request_begins_a_thread_that_can_be_answered_and_retried() {
    let (lab, forge) = crew(CREW).await;
    lab.model.script([vec![Move::gate("gate"), Move::say("First.")], vec![]]);
    forge.change_settings(json!({"limits": {"maxAttempts": 1}})).await;
    let run = forge.run_now(&forge.schedule(json!({"agent": "supervisor"})).await).await;
    let thread =
        forge.once("/api/threads?tag=schedule", |it| it["items"][0]["title"] == "Digest").await;
    let thread = format!("/api/threads/{}", id(&thread["items"][0]));
    let early = forge.say(&thread, "Meanwhile").await;
    lab.model.open_gate("gate");
    forge.ends(&early, "failed agent_error").await;
    has(lab.model.asked()[1].last(), "> First.");
    forge
        .ends(id(&forge.post(&format!("/api/runs/{early}/retry")).await.expect(201)), "completed")
        .await;
    forge
        .send(Method::POST, &format!("/api/runs/{run}/reply"), json!({"text": "More"}))
        .await
        .expect(201);
    let texts = Value::from_iter(
        forge.items(&format!("{thread}/turns")).await.iter().map(|it| it["text"].clone()),
    );
    assert_eq!(texts, json!(["More", "Meanwhile", "Meanwhile", "Say hello"]));
    forge.inbox_once(&[]).await;
}

#[tokio::test]
async fn a_message_that_waits_holds_up_no_fire_of_the_schedule_that_began_its_thread() {
    for (thread_status, waits_as) in [("paused", "queued"), ("active", "waiting")] {
        let (lab, forge) = crew(CREW).await;
        lab.model.direct(|asked| match asked.last().ends_with("Meanwhile") {
            true => vec![Move::call("ask_operator", json!({"question": "Which?"}))],
            false => vec![Move::gate("gate"), Move::say("Fired.")],
        });
        let schedule = forge.schedule(json!({"agent": "supervisor"})).await;
        let first = forge.run_now(&schedule).await;
        let thread = format!(
            "/api/threads/{}",
            id(&forge.once("/api/threads", |it| it["items"][0].is_object()).await["items"][0])
        );
        let held = forge.say(&thread, "Meanwhile").await;
        forge.send(Method::PUT, &thread, json!({"status": thread_status})).await.expect(200);
        lab.model.open_gate("gate");
        forge.ends(&first, "completed").await;
        forge.ends(&forge.run_now(&schedule).await, "completed").await;
        forge.run_once(&held, |run| run["status"] == waits_as).await;
    }
}
