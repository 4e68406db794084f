//! Importing todos through the API.

use crate::support::*;
use reqwest::Method;
use serde_json::{Value, json};

const FILE: &str = "---\ntitle: Plans\n---\nSome prose.\n\n<!-- - [ ] hidden -->\n\n\
    | a |\n|---|\n| b |\n\n```\n- [ ] example\n```\n\n- [ ] Bake\n  - with rye\n- [/] Draft\n\
    - [x] Weigh\n";

#[tokio::test]
async fn a_dry_run_shows_what_an_import_then_stores() {
    let (_world, forge) = start().await;
    let import = async |is_dry: bool| {
        let body = json!({"text": FILE, "list": "Bakery", "dryRun": is_dry});
        forge.send(Method::POST, "/api/todos/import", body).await
    };
    let facts = |answer: Value| {
        let todos = answer["items"].as_array().unwrap().iter();
        json!(Vec::from_iter(todos.map(|it| [&it["title"], &it["state"], &it["list"]])))
    };
    let expected = json!([
        ["Bake", "empty", "Bakery"],
        ["Draft", "started", "Bakery"],
        ["Weigh", "completed", "Bakery"]
    ]);
    assert_eq!(facts(import(true).await.expect(200)), expected);
    assert!(forge.items("/api/todos").await.is_empty());
    let stored = import(false).await.expect(201);
    assert_eq!(stored["items"][0]["description"], "- with rye");
    assert_eq!(facts(stored), expected);
    assert_eq!(forge.items("/api/todos").await.len(), 3);
}

#[tokio::test]
async fn lists_whose_names_differ_in_case_are_one_list() {
    let (_world, forge) = start().await;
    for list in ["Bot", "bot"] {
        forge.todo(json!({"title": "Bake", "list": list})).await;
    }
    let todos = forge.items("/api/todos?list=BOT").await;
    assert_eq!(Vec::from_iter(todos.iter().map(|it| &it["list"])), ["Bot", "Bot"]);
}

#[tokio::test]
async fn a_text_of_too_many_lines_is_refused_before_it_is_read() {
    let (_world, forge) = start().await;
    let text = json!({"text": "a\n".repeat(100_000)});
    let refused = forge.send(Method::POST, "/api/todos/import", text).await.expect(422);
    assert!(refused.to_string().contains("over 10,000 lines"), "{refused}");
}
