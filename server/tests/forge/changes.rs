//! What a run has changed, in each kind of workspace, and how that is undone.

use crate::support::{models::*, *};
use harness::model::Move;
use nix::sys::signal::Signal;
use serde_json::json;
use std::fs;

const KINDS: [Kind; 3] = [Kind::Folder, Kind::Repository, Kind::Remote];
const PRICES: &str = "Finance/Projects/Prices/Requirements.md";
const APPROVED: &str =
    "---\nstatus: approved\n---\nA loaf costs $4.50 now.\n\nOne\n\nTwo\n\nThree\n";
const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n";

#[tokio::test]
async fn a_run_shows_its_files_and_never_the_operators_edit_and_is_reverted() {
    for kind in KINDS {
        let world = World::new(Default::default()).await;
        let files = [
            ("edit.md", LINES),
            ("move.md", "a\nb\nc\nd\n"),
            ("gone.md", "Gone"),
            ("own.md", "Own"),
        ];
        let workspace = Workspace::of_kind(&world, kind, &files);
        let forge = workspace.forge(&world).await;
        let (run, other) =
            (forge.held_run(&world, "one").await, forge.held_run(&world, "other").await);
        let asked = world.librechat.stats().starts[0].text.contains(&format!("Forge-Run: {run}"));
        assert_eq!(asked, kind != Kind::Folder);

        forge.edit("own.md", "Own", "Mine").await.expect(200);
        workspace.pull().write("edit.md", &LINES.replace('1', "one"));
        workspace.write("New/new.md", "New");
        workspace.write("moved.md", "a\nb\nc\nD\n");
        for gone in ["move.md", "gone.md"] {
            fs::remove_file(workspace.folder.join(gone)).unwrap();
        }
        // In a local repository, Forge sees the files before their commit.
        forge.refresh().await;
        workspace.publish(&format!("Work <b>\n\nForge-Run: {run}"));
        forge.release(&world, "one", &run).await;
        forge.release(&world, "other", &other).await;

        let exact = if kind == Kind::Folder { "" } else { " exact" };
        let each = ["added New/new.md", "modified edit.md", "deleted gone.md", "renamed moved.md"];
        let expected = each.map(|it| format!("{it}{exact}")).join(", ");
        assert_eq!(forge.changes(&run).await, expected, "{kind:?}");
        assert_eq!(forge.changes(&other).await, if kind == Kind::Folder { &expected } else { "" });
        let all = forge.get(&format!("/api/runs/{run}/changes")).await.expect(200);
        has(all["items"][1]["diff"].as_str().unwrap(), "-1\n+one\n");
        assert_eq!(all["items"][3]["oldPath"], "move.md");
        match kind {
            Kind::Folder => {
                assert_eq!(all["items"][0]["otherRuns"], json!([{"id": other, "name": "other"}]))
            }
            _ => assert_eq!(all["commits"][0]["subject"], "Work <b>"),
        }
        let counts = Vec::from_iter(
            forge.items("/api/runs").await.into_iter().map(|it| it["changedFiles"].clone()),
        );
        assert_eq!(counts, [if kind == Kind::Folder { 4 } else { 0 }, 4]);

        forge.edit("edit.md", "7", "seven").await.expect(200);
        forge.edit("New/new.md", "New", "Newer").await.expect(200);
        has(forge.revert(&run, json!({})).await.expect(409), "New/new.md has later edits");
        assert_eq!(
            workspace.pull().read("edit.md"),
            LINES.replace('1', "one").replace('7', "seven")
        );
        forge.revert(&run, json!({"paths": ["own.md"]})).await.expect(422);
        let paths = json!({"paths": ["edit.md", "moved.md", "gone.md"]});
        forge.revert(&run, paths.clone()).await.expect(200);
        forge.revert(&run, paths).await.expect(409);
        let now = ["edit.md", "move.md", "gone.md", "own.md"].map(|it| workspace.pull().read(it));
        assert_eq!(now, [&LINES.replace('7', "seven"), "a\nb\nc\nd\n", "Gone", "Mine"]);
        assert!(!workspace.folder.join("moved.md").exists());
        assert_eq!(forge.changes(&run).await, expected);
        if kind != Kind::Folder {
            let log = workspace.git(&["log", "-5", "--format=%an: %s"]);
            let expected = "Forge: Revert 3 files\nForge: docs: edit New/new.md\n\
                Forge: docs: edit edit.md\nTest: Work <b>\nForge: docs: edit own.md\n";
            assert_eq!(log, expected);
        }
    }
}

#[tokio::test]
async fn a_change_to_an_approved_document_waits_in_the_inbox_and_one_answer_reverts_it() {
    for kind in KINDS {
        let world = World::new(Default::default()).await;
        let workspace = Workspace::of_kind(&world, kind, &[(PRICES, APPROVED)]);
        let forge = workspace.forge(&world).await;
        let status = async || {
            forge.items("/api/projects?q=Prices").await[0]["documents"][0]["status"].clone()
        };
        let run = forge.held_run(&world, "gate").await;
        workspace.write(PRICES, &APPROVED.replace("4.50", "3.50"));
        workspace.publish("Cut the price");
        forge.release(&world, "gate", &run).await;

        let item = forge.inbox_once(&["edit", "approval"]).await.remove(0);
        let spans = &item["changes"][0]["passages"][0]["spans"];
        assert_eq!(
            [&spans[1], &spans[2]],
            [&json!({"removed": "$4.50"}), &json!({"added": "$3.50"})]
        );
        assert_eq!(status().await, "review");
        assert_eq!(
            forge.answer(&item, json!({"approve": false})).await.expect(200)["resolution"],
            "The document is as you approved it."
        );
        assert_eq!(
            (workspace.pull().read(PRICES).as_str(), status().await),
            (APPROVED, json!("approved"))
        );
        forge.inbox_once(&[]).await;

        // The operator's own edit stays approved, even while a run is live.
        forge.held_run(&world, "never").await;
        forge.edit(PRICES, "Two", "2").await.expect(200);
        assert_eq!(
            (status().await, forge.items("/api/inbox").await),
            (json!("approved"), Vec::new())
        );
    }
}

#[tokio::test]
async fn a_commit_under_the_operators_name_is_not_a_runs_and_anyone_elses_needs_review() {
    let world = World::new(Default::default()).await;
    let workspace = Workspace::of_kind(&world, Kind::Remote, &[(PRICES, APPROVED)]);
    let settings =
        [("FORGE_WORKSPACE", &*workspace.source), ("FORGE_GIT_AUTHOR", "Op <op@example.com>")];
    let forge = Lab::start(world.command().envs(settings)).await;
    let commit = async |path: &str, text: &str, author: &str| {
        workspace.pull().write(path, text);
        workspace.git(&["add", "--all"]);
        workspace.git(&["commit", "--message", "Edit", "--author", author]);
        workspace.git(&["push"]);
        forge.refresh().await;
        forge.items("/api/review").await.len()
    };
    assert_eq!(commit(PRICES, &APPROVED.replace("One", "1"), "Op <op@example.com>").await, 0);
    assert_eq!(
        commit(PRICES, &APPROVED.replace("approved", "published"), "Al <al@example.com>").await,
        1
    );
    forge
        .answer(&forge.inbox_once(&["approval"]).await[0], json!({"approve": true}))
        .await
        .expect(200);
    assert_eq!(workspace.pull().git(&["log", "-1", "--format=%an <%ae>"]), "Op <op@example.com>\n");

    let run = forge.held_run(&world, "gate").await;
    assert_eq!(commit("own.md", "Mine", "Op <op@example.com>").await, 0);
    commit("theirs.md", "Theirs", "Al <al@example.com>").await;
    // An agent can use the operator's name, so that does not keep an approval.
    assert_eq!(commit(PRICES, APPROVED, "Op <op@example.com>").await, 1);
    forge.release(&world, "gate", &run).await;
    assert_eq!(forge.changes(&run).await, "added theirs.md");
}

#[tokio::test]
async fn a_projects_run_that_writes_outside_it_is_reported_and_a_parent_sums_up_its_children() {
    let world = World::new(Default::default()).await;
    let workspace = Workspace::folder(&world);
    let forge = workspace.forge(&world).await;
    let project = forge.opt_in().await;
    world.hold_next_at("parent");
    let parent = id(&forge.post(&format!("{project}/start")).await.expect(201)).to_owned();
    forge.says(&parent, "Before. ").await;
    workspace.write(&format!("{PROJECT}/Notes.md"), "Notes");
    workspace.write("Finance/stray.md", "Stray");
    let item = forge.inbox_once(&["edit"]).await.remove(0);
    assert_eq!(
        (item["changes"].as_array().unwrap().len(), &item["changes"][0]["path"]),
        (1, &json!("Finance/stray.md"))
    );
    forge.answer(&item, json!({"approve": true})).await.expect(200);
    assert_eq!(workspace.read("Finance/stray.md"), "Stray");

    let agent = forge.full_agent().await;
    world.hold_next_at("child");
    let child = agent
        .of(&parent)
        .await
        .call("start_run", json!({"agent": "agent_worker", "prompt": "Help"}))
        .await;
    let helper = agent.of(id(&child)).await;
    let todo = helper.call("create_item", json!({"title": "Sweep"})).await;
    helper.call("update_item", json!({"id": todo["id"], "state": "completed"})).await;
    let all = forge.get(&format!("/api/runs/{parent}/changes")).await.expect(200);
    assert_eq!(
        all["todos"],
        json!([{"id": todo["id"], "title": "Sweep", "created": true, "completed": true}])
    );
}

#[tokio::test]
async fn a_model_agents_edit_is_approved_as_a_diff_and_credited_exactly_to_it_and_its_plan() {
    let (lab, forge) = lab("tools: [edit_file], needsApproval: [edit_file], folders: Notes").await;
    lab.workspace.write("Notes/a.md", "Bake wheat bread\n");
    lab.workspace.write("Notes/key.md", SHOP_SECRET);
    forge.refresh().await;
    lab.model.script([vec![Move::call(
        "edit_file",
        json!({"path": "Notes/a.md", "old_text": "wheat", "new_text": "rye"}),
    )]]);
    let step =
        json!({"id": "A", "assigned_agent_name": "scribe", "inputs": {"request_fragment": "Go"}});
    let graph = json!({"nodes": [step], "edges": []});
    let plan = forge
        .submit(
            json!({"plan_id": "p", "required_agents": [{"name": "scribe"}], "step_graph": graph}),
        )
        .await;
    let item = forge.inbox_once(&["tool_call"]).await.remove(0);
    has(item["call"]["edit"]["diff"].as_str().unwrap(), "-Bake wheat bread\n+Bake rye bread\n");
    forge.answer(&item, json!({"approve": true})).await.expect(200);
    forge.ends(&plan, "completed").await;
    assert_eq!(forge.changes(&plan).await, "modified Notes/a.md exact");
    forge.get("/api/workspace/files?path=Notes/key.md").await.expect(409);
    lab.never_shows(&forge, SHOP_SECRET).await;
}

/// The remote's hook holds each of Forge's pushes until the test lets it go, or refuses it.
#[tokio::test]
async fn a_save_and_a_revert_lose_nothing_to_a_racing_push_or_to_a_kill() {
    let world = World::new(Default::default()).await;
    let workspace = Workspace::of_kind(&world, Kind::Remote, &[("a.md", LINES)]);
    let mut forge = workspace.forge(&world).await;
    let run = forge.held_run(&world, "gate").await;
    workspace.write("a.md", &LINES.replace('1', "run"));
    workspace.publish(&format!("Work\n\nForge-Run: {run}"));
    forge.release(&world, "gate", &run).await;
    let remote = world.folder.path().join("remote.git");
    let hook = "#!/bin/sh\nrm trap 2>/dev/null || exit 0\ntouch held\n\
        read verdict < gate\nexit $verdict\n";
    fs::write(remote.join("hooks/pre-receive"), hook).unwrap();
    fs::set_permissions(
        remote.join("hooks/pre-receive"),
        std::os::unix::fs::PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    nix::unistd::mkfifo(&remote.join("gate"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    let is_held = async || {
        eventually(async || fs::remove_file(remote.join("held")).map_err(|it| it.to_string())).await
    };
    let [set_trap, let_through, refuse] =
        [("trap", ""), ("gate", "0\n"), ("gate", "1\n")].map(|(file, text)| {
            let file = remote.join(file);
            move || fs::write(&file, text).unwrap()
        });
    // Git keeps whole seconds, so a commit that named no run could count as made while `run` ran.
    let rival = forge.run(json!({})).await;
    forge.ends(&rival, "completed").await;
    let race = async |line: &str| {
        is_held().await;
        workspace.write("a.md", &workspace.pull().read("a.md").replace(line, "agent"));
        workspace.publish(&format!("Race\n\nForge-Run: {rival}"));
        let_through();
    };

    set_trap();
    assert_eq!(
        tokio::join!(forge.edit("a.md", "3", "mine"), race("5")).0.expect(200)["merged"],
        true
    );
    assert_eq!(workspace.pull().read("a.md"), "run\n2\nmine\n4\nagent\n6\n7\n");
    set_trap();
    tokio::join!(forge.revert(&run, json!({})), race("7")).0.expect(200);
    assert_eq!(workspace.pull().read("a.md"), "1\n2\nmine\n4\nagent\n6\nagent\n");

    for (word, verdict) in [("refused", &refuse), ("taken", &let_through)] {
        let (file, live) = (forge.file("a.md").await, forge.held_run(&world, word).await);
        let text = format!("{word}\n{}", file["text"].as_str().unwrap());
        set_trap();
        tokio::select! {
            _ = forge.save("a.md", &text, &file["digest"]) => panic!("the push is held"),
            () = is_held() => {}
        }
        forge.stop(Signal::SIGKILL).await;
        verdict();
        forge = workspace.forge(&world).await;
        // The browser still has the text, and sends it again.
        forge.save("a.md", &text, &file["digest"]).await.expect(200);
        assert_eq!(workspace.pull().read("a.md"), text);
        forge.release(&world, word, &live).await;
        assert!(!forge.changes(&live).await.contains("exact"));
        assert_eq!(workspace.git(&["log", "--format=%s", "-S", word]), "docs: edit a.md\n");
    }
}

#[tokio::test]
async fn an_edit_inside_a_merge_commit_is_not_taken_for_the_operators() {
    let world = World::new(Default::default()).await;
    let workspace = Workspace::of_kind(&world, Kind::Remote, &[(PRICES, APPROVED)]);
    let forge = workspace.forge(&world).await;
    let run = forge.held_run(&world, "gate").await;
    workspace.git(&["checkout", "-b", "side"]);
    workspace.git(&["commit", "--allow-empty", "--message", "Side"]);
    workspace.git(&["checkout", "trunk"]);
    workspace.git(&["merge", "--no-ff", "--no-commit", "side"]);
    workspace.write(PRICES, &APPROVED.replace("4.50", "3.50"));
    workspace.push();
    forge.release(&world, "gate", &run).await;
    assert_eq!(forge.changes(&run).await, format!("modified {PRICES}"));
    forge.inbox_once(&["edit", "approval"]).await;
}

#[tokio::test]
async fn a_runs_change_outlasts_the_operators_commit_of_it_and_a_rename_of_its_project() {
    let world = World::new(Default::default()).await;
    let large = (format!("{PROJECT}/scan.pdf"), "a".repeat(2 << 20));
    let workspace = Workspace::of_kind(&world, Kind::Repository, &[(&large.0, &large.1)]);
    let settings =
        [("FORGE_WORKSPACE", &*workspace.source), ("FORGE_GIT_AUTHOR", "Op <op@example.com>")];
    let forge = Lab::start(world.command().envs(settings)).await;
    let (run, file) = (forge.held_run(&world, "gate").await, format!("{PROJECT}/Notes.md"));
    workspace.write(&file, LINES);
    workspace.write(&format!("{PROJECT}/.env"), "KEY=1");
    forge.refresh().await;
    forge.edit(&file, "7", "seven").await.expect(200);
    forge.edit(&file, "seven", "7").await.expect(200);
    let route = forge.opt_in().await;
    forge.send(reqwest::Method::PATCH, &route, json!({"projectName": "Stove"})).await.expect(200);
    forge.release(&world, "gate", &run).await;
    assert_eq!(forge.changes(&run).await, "added Ops/Projects/Stove/Notes.md");
    forge.revert(&run, json!({})).await.expect(200);
    assert_eq!(workspace.git(&["status", "--porcelain"]), "?? Ops/Projects/Stove/.env\n");
    assert!(!workspace.folder.join("Ops/Projects/Stove/Notes.md").exists());
}

#[tokio::test]
async fn a_revert_undoes_both_ends_of_a_move_and_never_writes_through_a_link() {
    let world = World::new(Default::default()).await;
    let photo = format!("{PROJECT}/photo.png");
    let workspace =
        Workspace::of_kind(&world, Kind::Folder, &[(&photo, "\0PNG"), ("prices.md", APPROVED)]);
    let forge = workspace.forge(&world).await;
    let project = forge.opt_in().await;
    world.hold_next_at("gate");
    let run = id(&forge.post(&format!("{project}/start")).await.expect(201)).to_owned();
    forge.says(&run, "Before. ").await;
    fs::rename(workspace.folder.join(&photo), workspace.folder.join("photo.png")).unwrap();
    let link = format!("{PROJECT}/Prices.md");
    std::os::unix::fs::symlink(workspace.folder.join("prices.md"), workspace.folder.join(&link))
        .unwrap();
    forge.refresh().await;

    let item = forge.inbox_once(&["edit"]).await.remove(0);
    assert_eq!(item["changes"][0]["oldPath"], photo);
    forge.answer(&item, json!({"approve": false})).await.expect(200);
    has(forge.revert(&run, json!({"paths": [link]})).await.expect(409), "is a link to");
    assert_eq!([workspace.read(&photo), workspace.read("prices.md")], ["\0PNG", APPROVED]);
}

#[tokio::test]
async fn an_approval_outlasts_neither_a_late_commit_nor_a_new_name() {
    for (kind, path) in [
        (Kind::Repository, PRICES),
        (Kind::Remote, "Finance/Projects/Prices/Prices_Requirements.md"),
    ] {
        let world = World::new(Default::default()).await;
        let workspace = Workspace::of_kind(&world, kind, &[(PRICES, APPROVED)]);
        let forge = workspace.forge(&world).await;
        fs::rename(workspace.folder.join(PRICES), workspace.folder.join(path)).unwrap();
        for price in ["3.50", "2.50"] {
            workspace.write(path, &APPROVED.replace("4.50", price));
            forge.refresh().await;
        }
        assert!(forge.items("/api/review").await.is_empty());
        workspace.git(&["add", "--all"]);
        workspace.git(&["commit", "--message", "Cut", "--author", "Al <al@example.com>"]);
        if kind == Kind::Remote {
            workspace.git(&["push"]);
        }
        forge.refresh().await;
        assert_eq!(forge.items("/api/review").await.len(), 1, "{kind:?}");
    }
}

#[tokio::test]
async fn a_commit_settles_whose_edits_they_were_and_raises_what_was_in_doubt() {
    let world = World::new(Default::default()).await;
    let workspace = Workspace::of_kind(&world, Kind::Repository, &[]);
    let settings =
        [("FORGE_WORKSPACE", &*workspace.source), ("FORGE_GIT_AUTHOR", "Op <op@example.com>")];
    let forge = Lab::start(world.command().envs(settings)).await;
    let (project, _other) = (forge.opt_in().await, forge.held_run(&world, "other").await);
    world.hold_next_at("gate");
    let run = id(&forge.post(&format!("{project}/start")).await.expect(201)).to_owned();
    forge.says(&run, "Before. ").await;
    for (path, text) in [("own.md", "Mine"), ("own.md", "Mine again"), ("stray.md", "Stray")] {
        workspace.write(path, text);
        forge.refresh().await;
    }
    assert!(forge.items("/api/inbox").await.is_empty());
    workspace.git(&["add", "own.md"]);
    workspace.git(&["commit", "--message", "Mine", "--author", "Op <op@example.com>"]);
    workspace.publish(&format!("Work\n\nForge-Run: {run}"));
    forge.refresh().await;
    has(&forge.inbox_once(&["edit"]).await[0]["message"], "Look at stray.md.");
    assert_eq!(forge.changes(&run).await, "added stray.md exact");
}

#[tokio::test]
async fn a_renamed_project_keeps_its_phase_and_no_run_is_blamed_for_the_move() {
    let world = World::new(Default::default()).await;
    let files = [
        ("Ops/Projects/Rye/Rye_Requirements_notes.md", APPROVED),
        ("Ops/Projects/Rye/.gitkeep", ""),
    ];
    let workspace = Workspace::of_kind(&world, Kind::Remote, &files);
    let forge = workspace.forge(&world).await;
    let (before, run) =
        (forge.items("/api/projects?q=Rye").await.remove(0), forge.held_run(&world, "gate").await);
    let route = format!("/api/projects/{}", id(&before));
    let after = forge
        .send(reqwest::Method::PATCH, &route, json!({"projectName": "Spelt"}))
        .await
        .expect(200);
    assert_eq!(
        (&after["phase"], &after["documents"][0]["phase"]),
        (&before["phase"], &json!("Requirements"))
    );
    forge.release(&world, "gate", &run).await;
    assert_eq!(forge.changes(&run).await, "");
}
