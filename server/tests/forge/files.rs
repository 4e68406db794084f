//! The operator reads and writes the workspace's files.

use crate::support::{models::has, *};
use reqwest::Method;
use serde_json::{Value, json};

const LINES: &str = "\u{feff}1\r\n2\r\n3\r\n4\r\n5";
const SCOUT: &str = ".forge/agents/scout.yaml";

#[tokio::test]
async fn a_save_is_merged_with_what_changed_meanwhile_or_refused() {
    let world = World::new(Default::default()).await;
    let workspace = Workspace::of_kind(&world, Kind::Remote, &[("a.md", LINES)]);
    let forge = workspace.forge(&world).await;
    let read = forge.file("a.md").await;
    assert_eq!(read["text"], LINES);
    workspace.write("a.md", &LINES.replace('5', "theirs"));
    workspace.publish("Theirs");
    forge.save("a.md", &LINES.replace('5', "mine"), &read["digest"]).await.expect(409);
    forge.save("a.md", "New", &Value::Null).await.expect(409);
    forge.save("a.md", "New", &json!("unknown")).await.expect(409);
    let saved = forge.save("a.md", &LINES.replace('2', "mine"), &read["digest"]).await.expect(200);
    let both = LINES.replace('5', "theirs").replace('2', "mine");
    assert_eq!((&saved["text"], workspace.pull().read("a.md")), (&json!(both), both));
    assert_eq!(saved["digest"], forge.file("a.md").await["digest"]);
    assert_eq!(workspace.git(&["rev-list", "--count", "HEAD"]), "3\n");

    forge.save("New/語.md", "New", &Value::Null).await.expect(200);
    forge.save("big.md", &"a".repeat(1_048_577), &Value::Null).await.expect(422);
    forge.get("/api/workspace/files?path=none.md").await.expect(404);
    for path in ["../a.md", "/etc/hosts", ".git/config", "New/../.git/config", ".env", "a%00"] {
        forge.get(&format!("/api/workspace/files?path={path}")).await.expect(422);
        forge.save(path, "Mine", &Value::Null).await.expect(422);
    }
    let agent = forge.full_agent().await;
    let request = forge.as_stranger(Method::PUT, "/api/workspace/files?path=b.md");
    Answer::to(request.bearer_auth(&agent.token).json(&json!({"text": ""}))).await.expect(403);
}

#[tokio::test]
async fn a_file_with_a_schema_is_checked_and_the_operators_own_widening_needs_no_accepting() {
    let world = World::new(Default::default()).await;
    let workspace =
        Workspace::of_kind(&world, Kind::Folder, &[(SCOUT, "name: scout\ntitle: Scout\n")]);
    let forge = workspace.forge(&world).await;
    let faulty = [
        (".forge/agents/new.yaml", "tols: [a]", "tols"),
        (".forge/agents/copy.yaml", "name: scout", "also defines scout"),
        (".forge/agents/new.yaml", "fallback: nobody", "nobody"),
        (".forge/teams/crew.yaml", "agents: 3", "line 1"),
        ("Ops/Skills/bake/SKILL.md", "Bake.", "no frontmatter"),
        ("Ops/Projects/Oven/Spec.md", "---\nstatus: aproved\n---\n", "aproved"),
    ];
    for (path, text, words) in faulty {
        has(forge.save(path, text, &Value::Null).await.expect(422), words);
        assert!(!workspace.folder.join(path).exists());
    }
    forge.edit(SCOUT, "title", "tools: [list_skills]\ntitle").await.expect(200);
    assert!(forge.items("/api/inbox").await.is_empty());

    // An agent's change is not accepted along with the operator's next edit.
    workspace.write(SCOUT, "name: scout\ntools: [list_skills, start_run]\ntitle: Scout\n");
    forge.edit(SCOUT, "Scout", "Scouting").await.expect(200);
    has(&forge.inbox_once(&["change"]).await[0], "start_run");
}

#[tokio::test]
async fn a_copied_agent_file_is_shown_as_a_clash_and_the_live_agent_stays() {
    let world = World::new(Default::default()).await;
    let agent = |name, title| format!("{{name: {name}, title: {title}, runtime: model}}");
    let files = [
        (".forge/agents/m.yaml", &*agent("one", "Live")),
        (".forge/agents/n.yaml", &*agent("two", "Live")),
    ];
    let workspace = Workspace::of_kind(&world, Kind::Folder, &files);
    let forge = workspace.forge(&world).await;
    workspace.write(".forge/agents/a.yaml", &agent("one", "Copy"));
    workspace.write(".forge/agents/two.yaml", &agent("two", "Copy"));
    let state = forge.post("/api/workspace/refresh").await.expect(200);
    has(&state["warnings"][0], "a.yaml: .forge/agents/m.yaml also defines one");
    has(&state["warnings"][1], "two.yaml: .forge/agents/n.yaml also defines two");
    let agents = forge.get("/api/agents").await.text;
    assert_eq!((agents.matches("Live").count(), agents.contains("Copy")), (2, false));
}

#[tokio::test]
async fn only_images_of_the_workspace_are_served_and_they_run_nothing() {
    let world = World::new(Default::default()).await;
    let files = [("Art/a.svg", "<svg/>"), ("Art/a.html", "<p>"), (".hidden/a.svg", "<svg/>")];
    let forge = Workspace::of_kind(&world, Kind::Remote, &files).forge(&world).await;
    let image = forge.get("/api/workspace/images?path=Art/a.svg").await;
    assert_eq!((image.header("content-type"), &*image.text), ("image/svg+xml", "<svg/>"));
    has(image.header("content-security-policy"), "sandbox");
    for path in ["Art/a.html", ".hidden/a.svg", "../a.svg"] {
        forge.get(&format!("/api/workspace/images?path={path}")).await.expect(404);
    }
}

#[tokio::test]
async fn an_empty_repository_is_a_workspace_and_init_fills_it() {
    let world = World::new(Default::default()).await;
    let local = Workspace::folder(&world);
    for name in ["one", "two"] {
        local.git(&["init", "--bare", "--initial-branch=trunk", &format!("../{name}.git")]);
    }
    let url = |name| format!("file://{}/{name}.git", world.folder.path().display());
    let files = |name| {
        local.git(&["-C", &format!("../{name}.git"), "ls-tree", "-r", "--name-only", "trunk"])
    };
    Program::run(world.command().env("FORGE_WORKSPACE", url("one")).arg("init"))
        .await
        .expect(0, "");
    has(files("one"), ".forge/forge.yaml");
    Program::run(world.command().args(["init", &url("one")])).await.expect(1, "not empty");

    let forge = Workspace { source: url("two"), folder: local.folder.clone() }.forge(&world).await;
    let new = json!({"projectName": "Oven", "department": "Ops"});
    assert_eq!(forge.send(Method::POST, "/api/projects", new).await.expect(201)["status"], "draft");
    assert_eq!(files("two"), "Ops/Projects/Oven/Requirements.md\n");
}

#[tokio::test]
async fn an_edit_may_change_a_documents_status_but_not_drop_it() {
    let (world, path) = (World::new(Default::default()).await, "Ops/Projects/Oven/Spec.md");
    let workspace =
        Workspace::of_kind(&world, Kind::Remote, &[(path, "---\nstatus: approved\n---\n")]);
    let forge = workspace.forge(&world).await;
    let digest = forge.file(path).await["digest"].clone();
    for text in ["Bake.", "---\nowner: Ann\n---\n", "---\nstatus:\n---\n"] {
        has(forge.save(path, text, &digest).await.expect(422), "Its status is gone");
    }
    forge.save(path, "---\nstatus: draft\n---\n", &digest).await.expect(200);
    forge.save("Ops/Projects/Oven/Notes.md", "Bake.", &Value::Null).await.expect(200);
}
