//! A run from its start to its end, and what the operator can do with it.

use crate::support::*;
use harness::librechat::{APPROVAL_GATE, Fault, Options, Restart, Step, Version};
use reqwest::Method;
use serde_json::json;

const VERSIONS: [Version; 2] = [Version::V085, Version::V088];

#[tokio::test]
async fn the_transcript_is_stored_as_it_streams() {
    for version in VERSIONS {
        let (world, forge) = start_with(Options { version, ..Options::default() }).await;
        world.librechat.script_next(vec![
            Step::Think("Hm.".into()),
            Step::text("Looking. "),
            Step::tool("search_mcp_web", r#"{"q":"å"}"#, "3 hits\0", Step::gate("tool")),
            Step::Frame(json!({"event": "on_novelty", "data": {}})),
            Step::text("Found 世界.\nDONE"),
        ]);
        let run = forge.run(json!({})).await;
        forge.says(&run, "Looking. ").await;
        world.librechat.open_gate("tool");

        let ended = forge.ends(&run, "completed").await;
        assert_eq!((&ended["output"], &ended["confirmed"]), (&json!("Found 世界."), &json!(true)));
        let events = forge.events(&run).await;
        let kinds: Vec<_> = events
            .iter()
            .map(|event| &event["type"])
            .filter(|kind| *kind != "tool_arguments" && *kind != "usage")
            .collect();
        assert_eq!(kinds, ["reasoning", "text", "tool_call", "tool_result", "unknown", "text"]);
        assert!(events.iter().any(
            |event| event["arguments"] == r#"{"q":"å"}"# && event["output"] == "3 hits\u{fffd}"
        ));
        let link = format!(
            "{}/c/{}",
            world.librechat.url(),
            world.librechat.stats().starts[0].conversation_id
        );
        assert_eq!(jobs(&ended, "conversationUrl"), [link]);
        let usage = &ended["jobs"][0]["usage"];
        assert_eq!(
            (&usage["estimated"], &usage["costUsd"]),
            (&json!(version == Version::V085), &json!(null))
        );
    }
}

#[tokio::test]
async fn nothing_but_a_clean_reply_is_success() {
    for version in VERSIONS {
        let (_world, forge) = start_with(Options { version, ..Options::default() }).await;
        let cases = [
            ("FAIL500", "failed agent_error", "500 Scripted"),
            ("DROP", "failed agent_error", "terminated"),
            ("EMPTY", "failed agent_error", "empty"),
            ("LOOP", "failed not_done", "step limit"),
        ];
        for (prompt, ending, cause) in cases {
            let run = forge
                .ends(
                    &forge.run(json!({"prompt": prompt, "limits": {"maxAttempts": 1}})).await,
                    ending,
                )
                .await;
            assert!(run["message"].to_string().contains(cause), "{run}");
        }
    }
}

#[tokio::test]
async fn a_cut_stream_is_resumed_with_no_gap_and_no_repeat() {
    for version in VERSIONS {
        let (world, forge) = start_with(Options { version, ..Options::default() }).await;
        let words = ["one ", "two ", "two ", "three"];
        let steps = words
            .iter()
            .enumerate()
            .flat_map(|(n, word)| [Step::text(*word), Step::gate(n.to_string())]);
        world.librechat.script_next(steps.collect());
        let run = forge.run(json!({})).await;
        for said in 1..=words.len() {
            forge.says(&run, &words[..said].concat()).await;
            world.librechat.cut_streams();
            world.librechat.open_gate(&(said - 1).to_string());
        }
        forge.ends(&run, "completed").await;
        assert_eq!(
            (forge.text(&run).await, world.librechat.stats().start_requests),
            (words.concat(), 1)
        );
    }
}

#[tokio::test]
async fn abort_stops_the_agent_and_keeps_what_it_said() {
    for version in VERSIONS {
        let (world, forge) = start_with(Options { version, ..Options::default() }).await;
        world.hold_next_at("never");
        let run = forge.run(json!({})).await;
        forge.says(&run, "Before. ").await;
        tokio::join!(forge.abort(&run), forge.abort(&run));
        let ended = forge.ends(&run, "aborted operator").await;
        let stats = world.librechat.stats();
        assert_eq!(stats.aborted, jobs(&ended, "conversationId"));
        assert_eq!(
            (stats.active.len(), stats.abort_requests, forge.text(&run).await.as_str()),
            (0, 1, "Before. ")
        );
        assert_eq!(forge.abort(&run).await, ended);
    }
}

#[tokio::test]
async fn a_queued_run_says_what_it_waits_for_and_is_aborted_without_starting() {
    let (world, forge) = start().await;
    for _ in 0..2 {
        world.hold_next_at("gate");
        forge.says(&forge.run(json!({})).await, "Before. ").await;
    }
    let queued = forge.run(json!({})).await;
    assert_eq!(forge.run_once(&queued, |_| true).await["message"], "Queued behind 2 runs.");
    assert_eq!(forge.abort(&queued).await["status"], "aborted");
    world.librechat.open_gate("gate");
    forge.ends(&forge.run(json!({})).await, "completed").await;
    assert_eq!(world.librechat.stats().starts.len(), 3);
}

#[tokio::test]
async fn each_queued_run_of_a_list_says_what_it_waits_for() {
    let (world, forge) = start().await;
    for _ in 0..2 {
        world.hold_next_at("gate");
        forge.says(&forge.run(json!({})).await, "Before. ").await;
    }
    let queued = [forge.run(json!({})).await, forge.run(json!({})).await];
    for path in ["/", "/runs"] {
        let page = forge.get(path).await.text;
        for (run, ahead) in queued.iter().zip([2, 3]) {
            let link = format!(r#"href="/runs/{run}""#);
            let row = page.split("<li").find(|row| row.contains(&link)).unwrap();
            assert!(row.contains(&format!("Queued behind {ahead} runs.")), "{path}: {row}");
        }
    }
}

#[tokio::test]
async fn a_run_that_an_abort_hits_by_mistake_starts_again_for_free() {
    let (world, first) = start().await;
    world.hold_next_at("never");
    let bystander = first.run(json!({"limits": {"maxAttempts": 1}})).await;
    first.says(&bystander, "Before. ").await;
    let second = world.forge().await;
    world.hold_next_at("ending");
    let target = second.run(json!({})).await;
    second.says(&target, "Before. ").await;

    world.librechat.fault_next(Fault::EndBeforeAbort("ending".into()));
    second.abort(&target).await;
    second.ends(&target, "completed").await;
    let restarted = first.ends(&bystander, "completed").await;
    assert_eq!(world.librechat.stats().aborted, jobs(&restarted, "conversationId")[..1]);
    assert_eq!(
        (jobs(&restarted, "status"), &restarted["jobs"][1]["retryCount"]),
        (vec!["failed", "completed"], &json!(0))
    );
}

#[tokio::test]
async fn a_stop_in_librechat_is_an_abort_and_is_not_undone() {
    let (world, forge) = start().await;
    world.hold_next_at("never");
    let run = forge.run(json!({})).await;
    forge.says(&run, "Before. ").await;
    world.librechat.abort_as_person(&world.librechat.stats().active[0]);
    assert_eq!(jobs(&forge.ends(&run, "aborted operator").await, "status"), ["aborted"]);
}

#[tokio::test]
async fn an_agent_that_could_not_be_reached_to_abort_is_stopped_before_its_retry() {
    let (world, forge) = start().await;
    world.hold_next_at("never");
    let run = forge.run(json!({})).await;
    forge.says(&run, "Before. ").await;
    world.librechat.set_down(true);
    forge.abort(&run).await;
    assert!(
        forge.ends(&run, "aborted operator").await["message"]
            .to_string()
            .contains("could not confirm")
    );
    let retry =
        forge.send(Method::POST, &format!("/api/runs/{run}/retry"), json!({})).await.expect(201);
    let is_about_it = |item: &serde_json::Value| item["runId"] == run.as_str();
    forge
        .once("/api/inbox", |page| page["items"].as_array().unwrap().iter().any(is_about_it))
        .await;
    world.librechat.set_down(false);
    forge.ends(id(&retry), "completed").await;
    let stats = world.librechat.stats();
    assert_eq!((stats.aborted.len(), stats.peak_active), (1, 1));
    forge.inbox_once(&[]).await;
    forge.run_once(&run, |run| !run["message"].to_string().contains("could not confirm")).await;
}

#[tokio::test]
async fn a_job_that_librechat_forgets_gets_a_new_attempt() {
    for (version, how) in [(Version::V085, Restart::Kill), (Version::V088, Restart::Terminate)] {
        let (world, forge) = start_with(Options { version, ..Options::default() }).await;
        world.hold_next_at("never");
        let run = forge.run(json!({"limits": {"retryDelaySeconds": 0}})).await;
        forge.says(&run, "Before. ").await;
        world.librechat.restart(how);
        let ended = forge.ends(&run, "completed").await;
        assert_eq!(jobs(&ended, "status"), ["failed", "completed"]);
        assert!(jobs(&ended, "taskPrompt")[1].contains("vanished"));
    }
}

#[tokio::test]
async fn a_stalled_agent_is_stopped_before_the_next_attempt_begins() {
    let (world, forge) = start().await;
    world.hold_next_at("never");
    let run = forge.run(json!({"limits": {"stallSeconds": 3, "retryDelaySeconds": 0}})).await;
    let ended = forge.ends(&run, "completed").await;
    let stats = world.librechat.stats();
    assert_eq!(
        (stats.peak_active, &stats.aborted[..]),
        (1, &[jobs(&ended, "conversationId")[0].to_owned()][..])
    );
    assert!(
        ["Say hello", "silent for 3 s", "> Before."]
            .iter()
            .all(|part| stats.starts[1].text.contains(part))
    );
}

#[tokio::test]
async fn a_pause_for_approval_is_waiting() {
    let (world, forge) = start_with(Options { version: Version::V088, ..Options::default() }).await;
    let run = forge.run(json!({"prompt": "APPROVAL"})).await;
    forge.run_once(&run, |run| run["status"] == "waiting").await;
    world.librechat.open_gate(APPROVAL_GATE);
    assert_eq!(jobs(&forge.ends(&run, "completed").await, "status"), ["completed"]);
}

#[tokio::test]
async fn a_reply_continues_the_conversation_and_a_retry_begins_a_new_one() {
    let (world, forge) = start().await;
    let follow = async |run: &str, action, body| {
        forge.send(Method::POST, &format!("/api/runs/{run}/{action}"), body).await
    };
    world.hold_next_at("gate");
    let first = forge.run(json!({"prompt": "First"})).await;
    follow(&first, "retry", json!({})).await.expect(409);
    follow(&first, "reply", json!({"text": "Too soon"})).await.expect(409);
    world.librechat.open_gate("gate");
    let first = forge.ends(&first, "completed").await;

    let second = follow(id(&first), "reply", json!({"text": "Second"})).await.expect(201);
    forge.ends(id(&second), "completed").await;
    let third = follow(id(&second), "reply", json!({"text": "HISTORY"})).await.expect(201);
    let third = forge.ends(id(&third), "completed").await;
    let history = third["output"].as_str().unwrap().split(" | ");
    assert!(history.flat_map(|it| it.lines().next()).eq(["First", "Second", "HISTORY"]));
    assert_eq!(third["followsId"], second["id"]);
    assert_eq!(jobs(&third, "conversationId"), jobs(&first, "conversationId"));

    let again = forge
        .ends(id(&follow(id(&first), "retry", json!({})).await.expect(201)), "completed")
        .await;
    assert_eq!((&again["prompt"], &again["followsId"]), (&json!("First"), &first["id"]));
    assert_ne!(jobs(&again, "conversationId"), jobs(&first, "conversationId"));
}

#[tokio::test]
async fn words_before_the_last_tool_call_are_not_the_final_reply() {
    let (world, forge) = start().await;
    let cases = [
        ("sent", json!([{"marker": "DONE"}]), "failed not_done"),
        ("Error: mail is down", json!([{"anyReply": true}]), "failed agent_error"),
        ("sent", json!([]), "failed agent_error"),
        ("sent", json!([{"anyReply": true}]), "completed"),
    ];
    for (output, checks, ending) in cases {
        world.librechat.script_next(vec![
            Step::text("DONE"),
            Step::tool("send", "{}", output, Step::Pause(Default::default())),
        ]);
        forge
            .ends(
                &forge.run(json!({"doneWhen": checks, "limits": {"maxAttempts": 1}})).await,
                ending,
            )
            .await;
    }
}
