//! Finding, exporting and pruning what was said.

use crate::support::*;
use harness::librechat::Step;
use serde_json::json;

#[tokio::test]
async fn a_transcript_is_searched_exported_and_at_last_pruned() {
    let (world, forge) = start().await;
    let call = Step::tool("search", "{}", "Zebra crossing", Step::Pause(Default::default()));
    world.librechat.script_next(vec![
        Step::text("Smör"),
        Step::gate("word"),
        Step::text("gåsbord"),
        Step::gate("end"),
        call,
        Step::text("Bye."),
    ]);
    let run = forge.run(json!({})).await;
    forge.says(&run, "Smör").await;
    world.librechat.open_gate("word");
    forge.says(&run, "Smörgåsbord").await;
    let finds = async |text: &str| {
        forge.items(&format!("/api/runs?q={text}")).await.iter().map(|it| id(it) == run).eq([true])
    };
    assert!(finds("SMÖRGÅS").await);
    world.librechat.open_gate("end");
    forge.ends(&run, "completed").await;
    let recent = forge.run(json!({})).await;
    forge.ends(&recent, "completed").await;
    assert!(finds("smörgås").await && finds("zebra").await && !finds("giraffe").await);

    let markdown = forge.get(&format!("/api/runs/{run}/export")).await;
    assert!(
        markdown.text.contains("```text\nSmörgåsbord\n```")
            && markdown.header("content-disposition").ends_with(".md\"")
    );
    assert_eq!(
        forge.get(&format!("/api/runs/{run}/export?format=json")).await.json["events"],
        json!(forge.events(&run).await)
    );

    world
        .sql(&format!(
            r#"UPDATE "Run" SET "completedAt" = now() - interval '8 days' WHERE "id" = '{run}'"#
        ))
        .await;
    forge.change_settings(json!({"retentionDays": 7})).await;
    assert_eq!(
        forge.run_once(&run, |run| run["transcriptExpired"] == true).await["output"],
        "Bye."
    );
    assert!(
        forge.events(&run).await.is_empty()
            && !finds("zebra").await
            && !forge.events(&recent).await.is_empty()
    );
    assert!(
        forge.get(&format!("/runs/{run}")).await.text.contains("older than the retention setting")
    );
}
