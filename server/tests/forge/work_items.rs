//! Work items and their artifacts.

use crate::support::{models::has, *};
use reqwest::Method;
use serde_json::json;

#[tokio::test]
async fn a_work_item_is_made_changed_found_and_deleted() {
    let (_world, forge) = start().await;
    let create = async |fields| forge.send(Method::POST, "/api/work-items", fields).await;
    let bad = [
        (json!({}), "title"),
        (json!({"title": "A", "type": "epic"}), "type"),
        (json!({"title": "A", "metadata": {"a": "\0"}}), "metadata"),
    ];
    for (fields, field) in bad {
        assert_eq!(create(fields).await.expect(422)["errors"][0]["field"], field);
    }
    let mut item =
        create(json!({"title": "Oven", "type": "idea", "owner": "Kim", "metadata": {"a": [1]}}))
            .await
            .expect(201);
    let route = format!("/api/work-items/{}", id(&item));
    let threads = [
        forge.thread(json!({"workItemId": item["id"]})).await,
        forge.thread(json!({"workItemId": item["id"]})).await,
    ];
    (item["status"], item["owner"]) = (json!("in_progress"), json!(null));
    forge.send(Method::PUT, &route, item.clone()).await.expect(200);
    let changed = forge.send(Method::PUT, &route, json!({"assignee": "crew"})).await.expect(200);
    assert_eq!(
        json!(["type", "status", "owner", "assignee", "metadata"].map(|it| &changed[it])),
        json!(["idea", "in_progress", null, "crew", {"a": [1]}])
    );
    for (query, count) in [
        ("work-items?type=idea&status=open,in_progress&q=CREW", 1),
        ("work-items?status=done", 0),
        (&format!("threads?workItemId={}", id(&item)), 2),
    ] {
        assert_eq!(forge.items(&format!("/api/{query}")).await.len(), count, "{query}");
    }
    forge.send(Method::DELETE, &route, json!({})).await.expect(204);
    forge.get(&route).await.expect(404);
    assert!(forge.get(&threads[0]).await.expect(200)["workItemId"].is_null());
}

#[tokio::test]
async fn an_artifact_keeps_each_version_and_never_opens_as_a_page() {
    let (_world, forge) = start().await;
    let item =
        forge.send(Method::POST, "/api/work-items", json!({"title": "Oven"})).await.expect(201);
    let route = format!("/api/work-items/{}/artifacts", id(&item));
    let save = async |name: &str, kind: Option<&str>, content: &str| {
        forge
            .send(Method::POST, &route, json!({"name": name, "type": kind, "content": content}))
            .await
    };
    futures::future::join_all(
        ["<b>", "<b>", "<b>"].map(|content| save("Page", Some("code"), content)),
    )
    .await;
    let page = save(" Page ", None, "<i>").await.expect(201);
    assert_eq!((&page["type"], page["versions"].as_array().unwrap().len()), (&json!("code"), 2));
    has(save("Page", Some("data"), "1").await.expect(422), "has the type code");
    has(
        save("Logo", Some("image"), "data:text/html;base64,PGI+").await.expect(422),
        "An image is SVG",
    );
    let logo = save("Logo", Some("image"), "<svg/>").await.expect(201);
    for (artifact, query, kind, content) in [
        (&page, "?version=1", "text/plain; charset=utf-8", "<b>"),
        (&logo, "", "image/svg+xml", "<svg/>"),
    ] {
        let got = forge.get(&format!("/api/artifacts/{}/content{query}", id(artifact))).await;
        assert_eq!(
            [got.header("content-type"), got.header("content-disposition"), &got.text],
            [kind, "attachment", content]
        );
    }
    forge.get(&format!("/api/artifacts/{}/content?version=3", id(&page))).await.expect(404);
    has(forge.get(&format!("/artifacts/{}?against=1", id(&page))).await.text, ">- &lt;b&gt;<");
}

#[tokio::test]
async fn a_number_that_would_lose_digits_is_refused_by_name() {
    let (_world, forge) = start().await;
    let create = async |number: &str| {
        let body = format!(r#"{{"title": "Bake", "metadata": {{"batch": [{number}]}}}}"#);
        Answer::to(forge.request(Method::POST, "/api/work-items").body(body)).await
    };
    assert!(create("12345678901234567890").await.text.contains("12345678901234567890"));
    let refused = create("123456789012345678901234").await.expect(422);
    assert!(refused.to_string().contains("“batch” is too long"), "{refused}");
}
