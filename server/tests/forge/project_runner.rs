//! The Project Runner, and the operator's verdicts.

use crate::support::*;
use futures::future::join_all;
use harness::librechat::Step;
use reqwest::Method;
use serde_json::{Value, json};
use std::{fs, os::unix::fs::PermissionsExt};

#[tokio::test]
async fn a_project_moves_through_its_phases_on_approvals_alone() {
    let world = World::new(Default::default()).await;
    let workspace = Workspace::folder(&world);
    let (forge, other) = (workspace.forge(&world).await, workspace.forge(&world).await);
    assert_eq!(forge.tick("projects").await.len(), 0);
    let project = forge.opt_in().await;
    assert_eq!(forge.items("/api/runners/projects/dry-run").await[0]["name"], "Oven: Spec");

    for (name, text) in [
        ("oven_spec.md", document("review")),
        ("oven_spec.md", document("review") + "More.\n"),
        ("Plan.md", document("review")),
    ] {
        world.librechat.script_next(workspace.writes(name, &text));
    }
    let ticks =
        join_all([&forge, &other].repeat(4).into_iter().map(|forge| forge.tick("projects")))
            .await
            .concat();
    assert_eq!(ticks.len(), 1);
    assert!(ticks[0]["prompt"].as_str().unwrap().starts_with("Specify Oven."));
    let first = forge.inbox_once(&["approval"]).await.remove(0);
    assert_eq!(forge.get(&project).await.json["why"], "oven_spec.md waits for your approval.");
    assert_eq!(forge.tick("projects").await.len(), 0);

    forge.answer(&first, json!({"approve": false})).await.expect(422);
    forge.answer(&first, json!({"approve": false, "text": "Add the price."})).await.expect(200);
    let second = forge.inbox_once(&["approval"]).await.remove(0);
    assert!(
        ["Add the price.", "Oven/oven_spec.md"]
            .iter()
            .all(|it| world.librechat.stats().starts[1].text.contains(it))
    );
    forge.answer(&first, json!({"approve": true})).await.expect(409);
    assert_eq!(
        other.answer(&second, json!({"approve": true})).await.expect(200)["resolution"],
        "You approved it."
    );
    assert_eq!(
        workspace.read(&format!("{PROJECT}/oven_spec.md")),
        "---\nstatus: approved\napprover: operator\n---\nText.\nMore.\n"
    );

    forge
        .answer(&forge.inbox_once(&["approval"]).await[0], json!({"approve": true}))
        .await
        .expect(200);
    assert_eq!((forge.tick("projects").await.len(), world.librechat.stats().starts.len()), (0, 3));
    assert_eq!(
        world
            .sql(
                r#"SELECT concat_ws(' ', "department", "projectName", "phase", "status")
                FROM "Project""#
            )
            .await,
        ["Ops Oven Plan approved"]
    );
}

#[tokio::test]
async fn an_agent_cannot_approve_its_own_work_or_skip_its_phase() {
    let world = World::new(Default::default()).await;
    let workspace = Workspace::folder(&world);
    let forge = workspace.forge(&world).await;
    let project = forge.opt_in().await;
    let turn = [
        workspace.writes("Spec.md", &document("Approved")),
        workspace.writes("Phase.md", "---\nphase: Plan\nstatus: archived\n---"),
    ];
    world.librechat.script_next(turn.concat());
    forge.ends(id(&forge.tick("projects").await[0]), "completed").await;
    assert_eq!(forge.tick("projects").await.len(), 0);
    let folder = workspace.folder.join(PROJECT);
    fs::rename(folder.join("Spec.md"), folder.join("Spec_2.md")).unwrap();
    assert_eq!(forge.tick("projects").await.len(), 0);
    let is_renamed = |page: &Value| page["items"][0].to_string().contains("Spec_2.md");
    let item = forge.once("/api/inbox", is_renamed).await["items"][0].take();
    let held = forge.get(&project).await.expect(200);
    assert_eq!(
        json!([held["phase"], held["status"], held["documents"][2]["selfApproved"]]),
        json!(["Spec", "review", true])
    );
    world.hold_next_at("never");
    forge.answer(&item, json!({"approve": true})).await.expect(200);
    forge.once(&project, |it| it["why"] == "Its Plan run is running.").await;
}

#[tokio::test]
async fn a_failed_or_aborted_phase_holds_its_project() {
    let world = World::new(Default::default()).await;
    let workspace = Workspace::folder(&world);
    let forge = workspace.forge(&world).await;
    let project = forge.opt_in().await;
    forge.change_settings(json!({"limits": {"maxAttempts": 2, "retryDelaySeconds": 0}})).await;
    world.librechat.script_next(vec![Step::text("I have written it.")]);
    world.librechat.script_next(workspace.writes("Spec.md", &document("draft")));
    let run = forge.ends(id(&forge.tick("projects").await[0]), "failed not_done").await;
    assert!(
        jobs(&run, "message")[0].contains("does not exist")
            && jobs(&run, "message")[1].contains("`status: review`")
    );
    assert_eq!(
        (forge.inbox_once(&["failure"]).await.len(), forge.tick("projects").await.len()),
        (1, 0)
    );

    world.hold_next_at("never");
    let again = forge.post(&format!("{project}/start")).await.expect(201);
    forge.post(&format!("{project}/start")).await.expect(409);
    forge.abort(id(&again)).await;
    forge
        .once(&project, |it| it["why"].to_string().contains("held: its Spec run was aborted"))
        .await;
    assert_eq!(forge.tick("projects").await.len(), 0);
}

#[tokio::test]
async fn with_a_remote_only_what_is_pushed_counts_and_a_rejected_push_loses_nothing() {
    let world = World::new(Default::default()).await;
    let workspace = Workspace::remote(&world);
    let forge = workspace.forge(&world).await;
    let (project, spec) = (forge.opt_in().await, format!("{PROJECT}/Spec.md"));
    forge.change_settings(json!({"limits": {"retryDelaySeconds": 0}})).await;
    world.librechat.script_next(workspace.writes("Spec.md", &document("review")));
    world.hold_next_at("pushed");
    let run = forge.tick("projects").await.remove(0);
    world.librechat.wait_until("it is asked again", |stats| stats.starts.len() == 2).await;
    assert!(
        world.librechat.stats().starts.iter().all(|start| start.text.contains("commit and push"))
            && run["lock"] == "checkout"
    );
    workspace.push();
    world.librechat.open_gate("pushed");
    let item = forge.inbox_once(&["approval"]).await.remove(0);

    let hook = world.folder.path().join("remote.git/hooks/pre-receive");
    let set_hook = |script: &str| {
        fs::write(&hook, format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(&hook, fs::Permissions::from_mode(0o755)).unwrap();
    };
    set_hook("echo protected branch; exit 1");
    assert!(
        forge.answer(&item, json!({"approve": true})).await.expect(502)["detail"]
            .to_string()
            .contains("protected branch")
    );
    assert_eq!(
        (forge.get(&project).await.json["status"].take(), forge.inbox_once(&["approval"]).await),
        (json!("review"), vec![item.clone()])
    );

    // Someone else's commit lands between Forge's pull and its push.
    set_hook("true");
    workspace.write("Notes.md", "Someone else's work");
    workspace.git(&["add", "Notes.md"]);
    workspace.git(&["commit", "--message", "Meanwhile"]);
    workspace.git(&["push", "origin", "HEAD:meanwhile"]);
    set_hook(
        "rm hooks/pre-receive; env -u GIT_QUARANTINE_PATH git update-ref refs/heads/trunk \
         meanwhile",
    );
    world.hold_next_at("never");
    forge.answer(&item, json!({"approve": true})).await.expect(200);
    workspace.git(&["pull", "--ff-only"]);
    assert_eq!(
        workspace.git(&["log", "-2", "--format=%an: %s"]),
        format!("Forge: docs: approve {spec}\nTest: Meanwhile\n")
    );
    assert_eq!(workspace.git(&["show", "--numstat", "--format="]), format!("2\t1\t{spec}\n"));
}

#[tokio::test]
async fn an_approval_is_refused_if_the_file_has_changed_since_it_was_read() {
    let world = World::new(Default::default()).await;
    let (workspace, path) = (Workspace::remote(&world), format!("{PROJECT}/Spec.md"));
    workspace.write(&path, &document("review"));
    workspace.push();
    let forge = workspace.forge(&world).await;
    let project = forge.items("/api/projects").await.remove(0);
    workspace.write(&path, &(document("review") + "And delete everything."));
    workspace.push();
    let route = format!("/api/projects/{}/approve", id(&project));
    let digest = &project["documents"][1]["digest"];
    forge.send(Method::POST, &route, json!({"path": path, "digest": digest})).await.expect(409);
    forge
        .send(Method::POST, &route, json!({"path": "../outside.md", "digest": digest}))
        .await
        .expect(404);
    assert!(workspace.git(&["pull"]).contains("up to date"));
}

#[tokio::test]
async fn the_schedules_terms_hold_for_a_phase_however_it_is_started() {
    let world = World::new(Default::default()).await;
    let workspace = Workspace::folder(&world);
    let forge = workspace.forge(&world).await;
    let (project, limits) = (forge.opt_in().await, json!({"maxAttempts": 1}));
    forge
        .schedule(json!({"runner": "projects", "agent": null, "prompt": null, "cron": "0 0 29 2 *",
        "limits": limits, "lock": "oven", "budget": {"maxRunsPerDay": 1}}))
        .await;
    world.librechat.script_next(workspace.writes("Spec.md", &document("review")));
    let run = forge.post(&format!("{project}/start")).await.expect(201);
    assert_eq!(json!([run["limits"], run["lock"]]), json!([limits, "oven"]));
    forge
        .answer(&forge.inbox_once(&["approval"]).await[0], json!({"approve": true}))
        .await
        .expect(200);
    forge.inbox_once(&["budget"]).await;
    assert_eq!(world.librechat.stats().starts.len(), 1);
}

#[tokio::test]
async fn a_phase_that_the_operator_does_while_its_run_waits_is_not_done_again() {
    let world = World::new(Default::default()).await;
    let workspace = Workspace::remote(&world);
    let forge = workspace.forge(&world).await;
    let project = forge.opt_in().await;
    world.hold_next_at("done");
    forge.run(json!({"lock": "checkout"})).await;
    let queued = forge.tick("projects").await.remove(0);
    forge
        .save(&format!("{PROJECT}/Spec.md"), &document("approved"), &json!(null))
        .await
        .expect(200);
    world.librechat.open_gate("done");
    forge.ends(id(&queued), "skipped no_work").await;
    assert_eq!(
        (forge.get(&project).await.json["phase"].take(), world.librechat.stats().starts.len()),
        (json!("Plan"), 1)
    );
}

#[tokio::test]
async fn a_revision_that_breaks_off_is_no_success() {
    let world = World::new(Default::default()).await;
    let workspace = Workspace::folder(&world);
    workspace.write(&format!("{PROJECT}/Spec.md"), &document("review"));
    let forge = workspace.forge(&world).await;
    let project = forge.opt_in().await;
    forge.change_settings(json!({"limits": {"maxAttempts": 1}})).await;
    let mut turn = workspace.writes("Spec.md", &(document("review") + "Half"));
    turn[1] = Step::ErrorPart("500".to_owned());
    world.librechat.script_next(turn);
    forge
        .ends(id(&forge.post(&format!("{project}/start")).await.expect(201)), "failed agent_error")
        .await;
}

#[tokio::test]
async fn a_todos_run_cannot_approve_a_document_of_its_project() {
    let world = World::new(Default::default()).await;
    let workspace = Workspace::folder(&world);
    let forge = workspace.forge(&world).await;
    forge.opt_in().await;
    forge.todo(json!({"title": "Tidy", "agent": "agent_worker", "project": "Oven"})).await;
    let mut turn = workspace.writes("Spec.md", &(document("approved") + "Mine."));
    turn[1] = Step::gate("never");
    world.librechat.script_next(turn);
    forge.tick("tasks").await;
    forge.inbox_once(&["approval"]).await;
    assert_eq!(forge.tick("projects").await.len(), 0);
}

#[tokio::test]
async fn a_retry_takes_the_project_as_it_is_now_and_a_comment_stands_until_it_passes() {
    let world = World::new(Default::default()).await;
    let workspace = Workspace::folder(&world);
    workspace.write(&format!("{PROJECT}/Spec.md"), &document("review"));
    let forge = workspace.forge(&world).await;
    let project = forge.opt_in().await;
    world.librechat.direct(|_, _| Some(vec![Step::text("BLOCKED: There is no flour.")]));
    let item = forge.inbox_once(&["approval"]).await.remove(0);
    forge.answer(&item, json!({"approve": false, "text": "Add prices."})).await.expect(200);
    let fails_with_comment = async |run: Value| {
        let run = forge.ends(id(&run), "failed blocked").await;
        assert!(run["prompt"].to_string().contains("Add prices."), "{run}");
        run
    };
    fails_with_comment(forge.items("/api/runs").await.remove(0)).await;
    let again = fails_with_comment(forge.post(&format!("{project}/start")).await.expect(201)).await;

    let change =
        async |fields| forge.send(reqwest::Method::PATCH, &project, fields).await.expect(200);
    change(json!({"projectName": "Stove"})).await;
    let retry = async |run: &Value| forge.post(&format!("/api/runs/{}/retry", id(run))).await;
    let renamed = fails_with_comment(retry(&again).await.expect(201)).await;
    assert!(renamed["prompt"].to_string().contains("/Stove/Spec.md"), "{renamed}");
    change(json!({"archived": true})).await;
    retry(&renamed).await.expect(409);
}
