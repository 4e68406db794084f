//! Scripts and keywords, on the real clock.

use std::time::Duration;

use harness::librechat::{AGENT, APPROVAL_GATE, Agent, Options, Step, Version};
use serde_json::json;

use crate::client::{connect, frames};
use crate::controls::FIRST;

#[tokio::test]
async fn the_first_whole_keyword_chooses_the_reply() {
    let options = Options { word_delay: Duration::from_millis(1), ..Options::default() };
    let (librechat, client) = connect(options).await;
    for (prompt, expected) in [
        ("SLOWLY, with TOOLS and NO_THINK", "Hello from the scripted model."),
        ("Go (SLOW=3), then FAIL500", "w1 w2 w3 "),
        ("MUTE=0.", "Hello from the scripted model."),
        ("TOOL ARGS={\"text\": \"é}\"}\n\nAlso {this}.", "Tool said: echo: é}"),
    ] {
        client.start(AGENT, FIRST, prompt).await.unwrap();
        librechat.wait_until("the run ends", |stats| stats.active.is_empty()).await;
        let reply = client.last_message(FIRST).await;
        assert_eq!(reply["content"].as_array().unwrap().last().unwrap()["text"], expected);
    }
}

#[tokio::test]
async fn a_queued_script_goes_before_the_agents_own() {
    let agents = vec![Agent::new(AGENT, "Poet").with_script(vec![Step::text("own")])];
    let (librechat, client) = connect(Options { agents, ..Options::default() }).await;
    librechat.script_next(vec![Step::text("queued")]);
    for expected in ["queued", "own"] {
        client.start(AGENT, FIRST, "FAIL500").await.unwrap();
        assert_eq!(client.last_message(FIRST).await["content"][0]["text"], expected);
    }
}

#[tokio::test]
async fn a_tool_works_until_its_gate_opens() {
    let (librechat, client) = connect(Options::default()).await;
    let novelty = json!({"event": "on_novelty"});
    let tool = Step::tool("search", "{}", "found", Step::gate("done"));
    librechat.script_next(vec![Step::text("Looking."), tool, Step::Frame(novelty.clone())]);
    client.start(AGENT, FIRST, "hello").await.unwrap();
    let stream = client.stream(FIRST).await;
    assert_eq!(client.status(FIRST).await["aggregatedContent"][1]["tool_call"].get("output"), None);

    librechat.open_gate("done");

    let mut frames = frames(&stream.text().await.unwrap());
    let content = frames.pop().unwrap()["data"]["responseMessage"]["content"].take();
    assert_eq!(content[0]["text"], "Looking.");
    assert_eq!(content[1]["tool_call"]["output"], "found");
    assert_eq!(frames.pop().unwrap()["data"], novelty);
}

#[tokio::test]
async fn an_approval_waits_for_its_gate_and_is_not_reaped() {
    let (librechat, mut client) =
        connect(Options { version: Version::V088, ..Options::default() }).await;
    client.start(AGENT, FIRST, "APPROVAL").await.unwrap();
    assert_eq!(client.status(FIRST).await["status"], "requires_action");

    librechat.skip_time(Duration::from_hours(1));
    assert_eq!(librechat.stats().active, [FIRST]);
    librechat.open_gate(APPROVAL_GATE);

    // The hour has outlasted the access token.
    client.log_in().await;
    assert_eq!(client.last_message(FIRST).await["content"][1]["text"], "Tool said: echo: ping");
}

#[tokio::test]
async fn the_director_chooses_when_no_script_is_queued() {
    let (librechat, client) = connect(Options::default()).await;
    librechat.direct(|start, name| {
        (start.text == "act").then(|| vec![Step::text(format!("{name} acts"))])
    });
    librechat.script_next(vec![Step::text("queued")]);
    for (prompt, expected) in
        [("act", "queued"), ("act", "Worker acts"), ("hello", "Hello from the scripted model.")]
    {
        client.start(AGENT, FIRST, prompt).await.unwrap();
        assert_eq!(client.last_message(FIRST).await["content"][0]["text"], expected);
    }
}

#[tokio::test]
async fn a_script_writes_files_unseen() {
    let (librechat, client) = connect(Options::default()).await;
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str| Step::WriteFile { path: folder.path().join(name), text: name.into() };
    librechat.script_next(vec![write("new/alone"), Step::tool("save", "{}", "saved", write("in"))]);

    client.start(AGENT, FIRST, "hello").await.unwrap();

    for name in ["new/alone", "in"] {
        assert_eq!(std::fs::read_to_string(folder.path().join(name)).unwrap(), name);
    }
    let reply = client.last_message(FIRST).await;
    assert_eq!(reply["content"].as_array().unwrap().len(), 1);
    assert_eq!(reply["content"][0]["tool_call"]["output"], "saved");
}
