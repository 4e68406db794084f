//! A change to a schedule reaches the work that it has already queued, and loses none of it.

use crate::support::{models::has, *};
use harness::{
    librechat::{AGENT, BROKEN_AGENT, Step},
    model::Move,
};
use reqwest::Method;
use serde_json::{Value, json};

async fn send_event(forge: &Forge, hook: &Value, body: &'static str) -> String {
    let request = forge.as_stranger(Method::POST, &format!("/api/hooks/{}", id(hook)));
    let request = request.bearer_auth(hook["webhookToken"].as_str().unwrap()).body(body);
    id(&Answer::to(request).await.expect(202)).to_owned()
}

#[tokio::test]
async fn a_queued_event_keeps_its_payload_through_a_prompt_that_leaves_it_out() {
    let (world, forge) = start().await;
    let hook = json!({"webhook": true, "overlap": "queue", "prompt": "Read {{payload}}"});
    let hook = forge.triggered(hook).await;
    world.hold_next_at("end");
    forge.says(&send_event(&forge, &hook, "rye").await, "Before. ").await;
    let before_the_slip = send_event(&forge, &hook, "spelt").await;
    forge.change_schedule(id(&hook), json!({"prompt": "Tell {{paylod}}"})).await;
    let after_the_slip = send_event(&forge, &hook, "barley").await;
    forge.change_schedule(id(&hook), json!({"prompt": "Tell {{payload}}"})).await;
    world.librechat.open_gate("end");
    has(&forge.ends(&before_the_slip, "completed").await["prompt"], "spelt");
    has(&forge.ends(&after_the_slip, "completed").await["prompt"], "barley");
}

#[tokio::test]
async fn a_new_rule_on_overlap_a_pre_check_and_a_memory_apply_to_unfinished_runs() {
    let (world, forge) = start().await;
    let schedule = forge.schedule(json!({"overlap": "allow"})).await;
    world.hold_next_at("end");
    forge.says(&forge.run_now(&schedule).await, "Before. ").await;
    forge.change_schedule(&schedule, json!({"overlap": "queue"})).await;
    let (second, third) = (forge.run_now(&schedule).await, forge.run_now(&schedule).await);
    has(&forge.run_once(&second, |_| true).await["message"], "Queued behind");

    let unchanging = json!({"url": format!("{}/health", forge.url)});
    let change = json!({"prompt": "After {{lastOutput}}", "onlyIf": unchanging});
    forge.change_schedule(&schedule, change).await;
    world.librechat.open_gate("end");
    assert_eq!(forge.ends(&second, "completed").await["prompt"], "After Before. After.");
    forge.ends(&third, "skipped no_work").await;
}

#[tokio::test]
async fn pausing_or_deleting_a_runners_schedule_frees_the_todos_that_it_has_queued() {
    let (world, forge) = start().await;
    world.librechat.direct(|_, _| Some(vec![Step::text("Before. "), Step::gate("never")]));
    for title in ["Mix", "Prove", "Bake"] {
        forge.todo(json!({"title": title, "agent": AGENT})).await;
    }
    let runner = json!({"runner": "tasks", "agent": "", "prompt": "", "lock": "oven"});
    let schedule = forge.schedule(runner).await;
    let todos_become = async |expected: [&str; 3]| {
        let states = |page: &Value| {
            let todos = page["items"].as_array().unwrap().iter();
            let mut states = Vec::from_iter(todos.map(|it| it["state"].as_str().unwrap()));
            states.sort_unstable();
            states == expected
        };
        forge.once("/api/todos", states).await
    };
    forge.ends(&forge.run_now(&schedule).await, "completed").await;
    let live = forge.once("/api/runs?status=running", |it| it["items"][0].is_object()).await;
    forge.says(id(&live["items"][0]), "Before. ").await;
    forge.change_schedule(&schedule, json!({"enabled": false})).await;
    todos_become(["empty", "empty", "started"]).await;

    forge.ends(&forge.run_now(&schedule).await, "completed").await;
    todos_become(["started"; 3]).await;
    let path = format!("/api/schedules/{schedule}?abort=true");
    forge.send(Method::DELETE, &path, json!({})).await.expect(204);
    forge.ends(id(&live["items"][0]), "aborted operator").await;
    todos_become(["blocked", "empty", "empty"]).await;
    assert_eq!(world.librechat.stats().starts.len(), 1);
}

#[tokio::test]
async fn the_retry_of_a_todos_run_keeps_its_destinations() {
    let ((world, forge), receiver) = (start().await, Receiver::start().await);
    forge.destination("webhook", &receiver.url, json!({})).await;
    forge.todo(json!({"title": "Bake", "agent": AGENT})).await;
    world.librechat.script_next(vec![Step::text("BLOCKED: There is no flour.")]);
    let runner = json!({"runner": "tasks", "agent": "", "prompt": "", "deliver": ["webhook"]});
    forge.run_now(&forge.schedule(runner).await).await;
    let failed = forge.once("/api/runs?status=failed", |it| it["items"][0].is_object()).await;
    let retry = forge.post(&format!("/api/runs/{}/retry", id(&failed["items"][0]))).await;
    assert_eq!(retry.expect(201)["deliver"], json!(["webhook"]));
}

#[tokio::test]
async fn the_trials_of_a_schedule_follow_its_times_and_end_when_the_operator_pauses_it() {
    let (_world, forge) = start().await;
    forge.change_settings(json!({"pauseAfterFailures": 1})).await;
    for last_change in [json!({"enabled": false}), json!({"webhook": true})] {
        let fields = json!({"agent": BROKEN_AGENT, "limits": {"maxAttempts": 1}});
        let schedule = forge.schedule(fields).await;
        forge.run_now(&schedule).await;
        let path = format!("/api/schedules/{schedule}");
        has(&forge.once(&path, |it| it["trialAt"].is_string()).await["trialAt"], "-02-29T");
        let moved =
            forge.change_schedule(&schedule, json!({"cron": "0 3 1 1 *", "enabled": false})).await;
        has(&moved["trialAt"], "-01-01T03");
        assert_eq!(forge.change_schedule(&schedule, last_change).await["trialAt"], Value::Null);
        assert_eq!(forge.get(&path).await.json["trialAt"], Value::Null);
    }
}

#[tokio::test]
async fn an_edit_leaves_the_turns_of_a_schedules_thread_in_order() {
    let (lab, forge) = teams::crew(teams::CREW).await;
    lab.model.script([vec![Move::say("Before. "), Move::gate("never")]]);
    let schedule = forge.schedule(json!({"agent": "boss", "overlap": "allow"})).await;
    forge.says(&forge.run_now(&schedule).await, "Before. ").await;
    forge.change_schedule(&schedule, json!({"name": "Renamed"})).await;
    let thread = format!("/api/threads/{}", id(&forge.items("/api/threads").await[0]));
    let next = forge.say(&thread, "And then?").await;
    has(&forge.run_once(&next, |_| true).await["message"], "Queued behind");
}
