//! What a lead or a supervisor may claim, and start again, after delegated work gave no result.

use crate::support::{models::*, teams::*, *};
use harness::model::Move;
use nix::sys::signal::Signal;
use reqwest::Method;
use serde_json::json;

#[tokio::test]
async fn only_the_same_request_surely_makes_up_for_one_that_failed() {
    const REPORT: &str = "Write the quarterly sales report for the region";
    let (lab, forge) = crew(CREW).await;
    forge.change_settings(json!({"limits": {"maxAttempts": 1}})).await;
    let [north, south] = ["North", "South"].map(|it| format!("{REPORT} {it}"));
    for (first, second, confirmed, words) in [
        (&*north, &*north, true, "null"),
        (&*north, &*south, false, "no result from"),
        ("## Task\nBook the flight", "## Task\nFind a hotel", false, "cannot tell"),
    ] {
        let (first, second) = (hand("ann", first), hand("bob", second));
        lab.model.direct(move |asked| match (who(asked), step(asked)) {
            ("boss", 0) => vec![first.clone()],
            ("boss", 1) => vec![second.clone()],
            ("ann", _) => Vec::new(),
            _ => vec![Move::say("All done.\nDONE")],
        });
        let ended = forge.ends(&forge.run(json!({"agent": "boss"})).await, "completed").await;
        assert_eq!(ended["confirmed"], confirmed, "{ended}");
        has(&ended["message"], words);
    }
}

#[tokio::test]
async fn work_that_the_operator_aborted_is_not_asked_for_again_from_further_up() {
    let (lab, forge) = crew(CREW).await;
    forge.change_settings(json!({"limits": {"maxAttempts": 1}})).await;
    lab.model.direct(|asked| match (who(asked), step(asked)) {
        ("supervisor", 0 | 1) => vec![hand("boss", "Mail")],
        ("boss", 0) => vec![hand("ann", "Send the mail")],
        ("ann", _) => vec![Move::gate("never")],
        _ => vec![Move::say("Stopped.")],
    });
    let (thread, run) = forge.begin("Go").await;
    let anns =
        forge.once("/api/runs?agent=ann&status=running", |it| it["items"][0].is_object()).await;
    forge.abort(id(&anns["items"][0])).await;
    forge.ends(&run, "failed not_done").await;
    assert_eq!(forge.delegations(&thread).await, "boss failed, ann aborted");
    has(&lab.asked_of("supervisor")[1].body, "It was aborted.");
}

#[tokio::test]
async fn a_lead_whose_team_is_gone_still_waits_for_what_it_delegated() {
    let lab = Lab::new("").await;
    lab.define("ann", "");
    let team = "agents: [{agent: scribe, role: team_lead}, ann]";
    lab.workspace.write(".forge/teams/crew.yaml", team);
    let forge = lab.forge().await;
    lab.model.direct(|asked| match (asked.task().starts_with("Bake"), step(asked)) {
        (true, _) => vec![Move::gate("end"), Move::say("Rye is baked.\nDONE")],
        (false, 0) => vec![hand("ann", "Bake")],
        (false, _) => vec![Move::say(&format!("I heard: {}\nDONE", asked.last()))],
    });
    let run = forge.ask("Go").await;
    forge.run_once(&run, |it| it["message"].to_string().contains("has delegated")).await;
    forge.stop(Signal::SIGTERM).await;
    std::fs::remove_file(lab.workspace.folder.join(".forge/teams/crew.yaml")).unwrap();

    let forge = lab.forge().await;
    forge.logs("Taking the run over").await;
    lab.model.open_gate("end");
    has(&forge.ends(&run, "completed").await["output"], "Rye is baked.");
}

#[tokio::test]
async fn a_repeated_message_finds_its_turn_although_its_team_has_been_disabled() {
    let (_lab, forge) = crew(CREW).await;
    let path = format!("{}/turns", forge.thread(json!({})).await);
    let send = async || {
        let request = forge.request(Method::POST, &path).header("idempotency-key", "one");
        Answer::to(request.json(&json!({"message": "@crew Go"}))).await.expect(201)
    };
    let first = send().await;
    forge.send(Method::POST, "/api/teams/crew/config", json!({"enabled": false})).await.expect(200);
    assert_eq!(send().await["id"], first["id"]);
}
