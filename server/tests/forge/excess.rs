//! An agent that writes too much is cut with a note, and its run does not fail for that.

use crate::support::*;
use harness::librechat::Step;
use serde_json::json;

#[tokio::test]
async fn a_long_tool_result_and_a_long_reply_are_cut_and_the_marker_still_counts() {
    let (world, forge) = start().await;
    let reply = format!("{}\nDONE", "漢".repeat(400_000));
    world.librechat.script_next(vec![
        Step::tool("read", "{}", "é".repeat(60_000), Step::Listener),
        Step::text(&reply),
    ]);
    let run = forge.run(json!({"doneWhen": [{"marker": "DONE"}]})).await;
    let output = forge.ends(&run, "completed").await["output"].as_str().unwrap().to_owned();
    let (kept, note) = output.split_once("\n\n").unwrap();
    assert!(reply.starts_with(kept));
    assert!(note.starts_with("[Forge cut this after 999999 of 1200005 bytes."), "{note}");

    assert!(forge.text(&run).await == reply);
    let events = forge.events(&run).await;
    let result = events.iter().find_map(|event| event["output"].as_str()).unwrap();
    assert!(result.contains("é\n\n[Forge cut this after 100000 of 120000 bytes."));
}
