//! An inbox item is open exactly as long as its cause, and a retry never does work twice.

use crate::support::{models::has, teams::*, *};
use fastrand::Rng;
use harness::{
    librechat::{AGENT, Options, Step, Version},
    model::Move,
};
use reqwest::Method;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

const BROKEN: &str = "FAIL500";

fn work(prompt: &str) -> Value {
    json!({"prompt": prompt, "limits": {"maxAttempts": 1}})
}

async fn follow(forge: &Forge, run: &str, verb: &str) -> Answer {
    let body = if verb == "reply" { json!({"text": "Try the other door."}) } else { json!({}) };
    forge.send(Method::POST, &format!("/api/runs/{run}/{verb}"), body).await
}

#[tokio::test]
async fn the_inbox_always_holds_the_failures_that_nothing_has_put_right() {
    for seed in 1..=3 {
        let (mut rng, (world, forge)) = (Rng::with_seed(seed), start().await);
        forge.change_settings(json!({"pauseAfterFailures": 0})).await;
        let mut schedules = Vec::new();
        for _ in 0..3 {
            schedules.push((forge.schedule(work(BROKEN)).await, true));
        }
        // Each failed run that still needs the operator, with the index of its schedule.
        let mut causes = BTreeMap::<String, usize>::new();
        let mut moves = Vec::new();
        for _ in 0..25 {
            let index = rng.usize(..schedules.len());
            let (schedule, is_broken) = schedules[index].clone();
            let failed = rng.choice(Vec::from_iter(
                causes.iter().filter(|(_, of)| **of == index).map(|(run, _)| run.clone()),
            ));
            let verb =
                *rng.choice(&["fire", "fire", "fire", "retry", "reply", "edit", "delete"]).unwrap();
            moves.push((verb, index));
            let started = match (verb, failed) {
                ("edit", _) => {
                    let prompt = if is_broken { "Hello" } else { BROKEN };
                    forge.change_schedule(&schedule, work(prompt)).await;
                    schedules[index].1 = !is_broken;
                    None
                }
                ("delete", _) => {
                    let path = format!("/api/schedules/{schedule}");
                    assert!(Answer::to(forge.request(Method::DELETE, &path)).await.status < 300);
                    causes.retain(|_, of| *of != index);
                    schedules[index] = (forge.schedule(work(BROKEN)).await, true);
                    None
                }
                ("retry" | "reply", Some(failed)) => {
                    let run = follow(&forge, &failed, verb).await.expect(201);
                    causes.remove(&failed);
                    Some((id(&run).to_owned(), is_broken && verb == "retry"))
                }
                _ => Some((forge.run_now(&schedule).await, is_broken)),
            };
            match started {
                Some((run, true)) => {
                    forge.ends(&run, "failed agent_error").await;
                    causes.insert(run, index);
                }
                Some((run, false)) => {
                    forge.ends(&run, "completed").await;
                    causes.retain(|_, of| *of != index);
                }
                None => {}
            }
            let open = r#"SELECT run FROM "InboxItem", unnest("failedRunIds") AS run
                WHERE "resolvedAt" IS NULL ORDER BY run COLLATE "C""#;
            eventually(async || {
                let (runs, items) = (world.sql(open).await, forge.items("/api/inbox").await);
                let counted: u64 = items.iter().filter_map(|it| it["count"].as_u64()).sum();
                (runs.iter().eq(causes.keys()) && counted == causes.len() as u64)
                    .then_some(())
                    .ok_or(format!("seed {seed}, {moves:?}: {causes:?} against {}", json!(items)))
            })
            .await;
        }
    }
}

/// Something that needs the operator, by the id of its run, its todo or its schedule.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    BlockedRun(String),
    BlockedTodo(String),
    Proposal(String),
    Question(String),
}

impl Cause {
    fn of(item: &Value) -> Self {
        let id = |field: &str| item[field].as_str().unwrap_or_default().to_owned();
        match item["kind"].as_str() {
            Some("question") => Self::Question(id("runId")),
            Some("proposal") => Self::Proposal(id("scheduleId")),
            _ if item["todoId"].is_string() => Self::BlockedTodo(id("todoId")),
            _ => Self::BlockedRun(id("runId")),
        }
    }
}

#[tokio::test]
async fn the_inbox_always_holds_the_open_causes_of_several_kinds() {
    for seed in 1..=2 {
        let version = Options { version: Version::V088, ..Options::default() };
        let (mut rng, (world, forge)) = (Rng::with_seed(seed), start_with(version).await);
        let (agent, mut causes) = (forge.full_agent().await, BTreeSet::<Cause>::new());
        let delete = async |path: String| {
            assert!(Answer::to(forge.request(Method::DELETE, &path)).await.status < 300);
        };
        for number in 0..30 {
            let items = forge.items("/api/inbox").await;
            let ending = rng.choice(causes.clone()).filter(|_| causes.len() > 2 || rng.bool());
            ending.iter().for_each(|cause| _ = causes.remove(cause));
            let item = items.iter().find(|it| Some(Cause::of(it)) == ending);
            let answer = async |fields| forge.answer(item.unwrap(), fields).await.expect(200);
            match (ending.clone(), rng.usize(..4)) {
                (None, 0) => {
                    world.librechat.script_next(vec![Step::text("BLOCKED: Which oven?")]);
                    let run = forge.run(json!({})).await;
                    forge.ends(&run, "failed blocked").await;
                    causes.insert(Cause::BlockedRun(run));
                }
                (None, 1) => {
                    let todo = forge.todo(json!({"title": "Bake"})).await;
                    let blocked = json!({"id": todo, "state": "blocked", "reason": "No flour."});
                    agent.call("update_item", blocked).await;
                    causes.insert(Cause::BlockedTodo(todo));
                }
                (None, 2) => {
                    let name = format!("Proposal {number}");
                    let fields = json!({
                        "name": name, "agent": AGENT, "prompt": "Go", "cron": "0 0 29 2 *",
                    });
                    agent.call("propose_schedule", fields).await;
                    let all = forge.items("/api/schedules").await;
                    let made = all.iter().find(|it| it["name"] == name).unwrap();
                    causes.insert(Cause::Proposal(id(made).to_owned()));
                }
                (None, _) => {
                    let asks = Step::Questions(vec!["Which flour?".to_owned()]);
                    world.librechat.script_next(vec![asks, Step::text("DONE")]);
                    causes.insert(Cause::Question(forge.run(json!({})).await));
                }
                (Some(Cause::BlockedRun(run)), way) => {
                    let next = follow(&forge, &run, ["reply", "retry"][way % 2]).await.expect(201);
                    forge.ends(id(&next), "completed").await;
                }
                (Some(Cause::BlockedTodo(todo)), 0) => delete(format!("/api/todos/{todo}")).await,
                (Some(Cause::BlockedTodo(todo)), way) => {
                    let state = ["empty", "started", "completed"][way - 1];
                    forge.change_todo(&todo, json!({"state": state})).await.expect(200);
                }
                (Some(Cause::Proposal(id)), 0) => delete(format!("/api/schedules/{id}")).await,
                (Some(Cause::Proposal(id)), 1) => {
                    _ = forge.change_schedule(&id, json!({"enabled": true})).await
                }
                (Some(Cause::Proposal(_)), way) => _ = answer(json!({"approve": way == 2})).await,
                (Some(Cause::Question(run)), 0 | 1) => {
                    forge.abort(&run).await;
                    forge.ends(&run, "aborted operator").await;
                }
                (Some(Cause::Question(run)), _) => {
                    answer(json!({"approve": true, "text": "Rye."})).await;
                    forge.ends(&run, "completed").await;
                }
            }
            eventually(async || {
                let mut open =
                    Vec::from_iter(forge.items("/api/inbox").await.iter().map(Cause::of));
                open.sort();
                let seen = format!("seed {seed}, move {number}: {causes:?} against {open:?}");
                open.iter().eq(&causes).then_some(()).ok_or(seen)
            })
            .await;
        }
    }
}

#[tokio::test]
async fn an_abort_that_is_not_confirmed_has_an_item_until_it_is_and_leaves_a_mark() {
    let (world, forge) = start().await;
    let run = forge.held_run(&world, "gate").await;
    world.librechat.set_down(true);
    forge.abort(&run).await;
    forge.ends(&run, "aborted operator").await;
    let has_item = |page: &Value| page.to_string().contains("may still be at work");
    forge.once("/api/inbox", has_item).await;

    world.librechat.set_down(false);
    forge.inbox_once(&[]).await;
    has(forge.notes(&run).await, "is missing here");
    assert!(!forge.get(&format!("/api/runs/{run}")).await.text.contains("may still be at work"));
}

#[tokio::test]
async fn run_now_refuses_a_misspelt_key_in_the_plan_of_a_paused_schedule() {
    let (stage, forge) = plans::stage().await;
    let plan = stage.plan([plans::with(plans::quick("A"), "depends_on", json!([]))], "");
    let fields = json!({"agent": "", "prompt": "", "plan": plan, "enabled": false});
    let schedule = forge.schedule(fields).await;
    has(forge.post(&format!("/api/schedules/{schedule}/run")).await.expect(422), "depends_on");
}

#[tokio::test]
async fn a_reply_that_puts_things_right_closes_the_item_and_ends_the_streak() {
    let (_world, forge) = start().await;
    let schedule = forge.schedule(work(BROKEN)).await;
    let fail = async || forge.ends(&forge.run_now(&schedule).await, "failed agent_error").await;
    fail().await;
    let last = fail().await;
    forge.once("/api/inbox", |page| page["items"][0]["count"] == 2).await;
    forge.ends(id(&follow(&forge, id(&last), "reply").await.expect(201)), "completed").await;
    forge.inbox_once(&[]).await;

    // A third failure in a row would pause the schedule.
    fail().await;
    forge.inbox_once(&["failure"]).await;
    assert_eq!(forge.get(&format!("/api/schedules/{schedule}")).await.json["enabled"], true);
}

#[tokio::test]
async fn a_retry_uses_the_mended_prompt_and_is_refused_while_another_is_live() {
    let (world, forge) = start().await;
    let schedule = forge.schedule(work(BROKEN)).await;
    let failed = forge.run_now(&schedule).await;
    forge.ends(&failed, "failed agent_error").await;
    forge.change_schedule(&schedule, work("Mended")).await;
    world.hold_next_at("gate");
    let retry = follow(&forge, &failed, "retry").await.expect(201);
    assert_eq!(retry["prompt"], "Mended");
    follow(&forge, &failed, "retry").await.expect(409);
    world.librechat.open_gate("gate");
    forge.ends(id(&retry), "completed").await;
    forge.inbox_once(&[]).await;
}

#[tokio::test]
async fn a_queued_fire_uses_the_mended_prompt() {
    let (world, forge) = start().await;
    let schedule = forge.schedule(json!({"overlap": "queue"})).await;
    world.hold_next_at("gate");
    let first = forge.run_now(&schedule).await;
    forge.run_once(&first, |run| run["status"] == "running").await;
    let queued = forge.run_now(&schedule).await;
    forge.change_schedule(&schedule, json!({"prompt": "Mended"})).await;
    world.librechat.open_gate("gate");
    assert_eq!(forge.ends(&queued, "completed").await["prompt"], "Mended");
}

#[tokio::test]
async fn a_budget_item_closes_when_the_budget_is_raised_or_its_day_ends() {
    let (world, forge) = start().await;
    for runs in [1, 2] {
        forge.change_settings(json!({"budget": {"maxRunsPerDay": runs}})).await;
        forge.inbox_once(&[]).await;
        forge.ends(&forge.run(json!({})).await, "completed").await;
        forge.ends(&forge.run(json!({})).await, "failed limit").await;
        forge.inbox_once(&["budget"]).await;
    }
    world.sql(r#"UPDATE "InboxItem" SET "createdAt" = "createdAt" - interval '25 hours'"#).await;
    forge.inbox_once(&[]).await;
}

#[tokio::test]
async fn a_later_fire_leaves_a_blocked_run_open_and_a_reply_closes_it() {
    let (world, forge) = start().await;
    let schedule = forge.schedule(json!({})).await;
    world.librechat.script_next(vec![Step::text("BLOCKED: Which oven?")]);
    let blocked = forge.run_now(&schedule).await;
    forge.ends(&blocked, "failed blocked").await;
    let later = forge.run_now(&schedule).await;
    forge.ends(&later, "completed").await;
    let reported = format!(r#"SELECT "id" FROM "Run" WHERE "id" = '{later}' AND "reported""#);
    eventually(async || world.sql(&reported).await.pop().ok_or("not reported".into())).await;
    assert_eq!(forge.inbox_once(&["failure"]).await[0]["canReply"], true);
    forge.ends(id(&follow(&forge, &blocked, "reply").await.expect(201)), "completed").await;
    forge.inbox_once(&[]).await;
}

#[tokio::test]
async fn a_message_in_its_thread_answers_a_question() {
    let (lab, forge) = crew(CREW).await;
    lab.model.direct(|asked| match step(asked) {
        0 => vec![Move::call("ask_operator", json!({"question": "White or rye?"}))],
        _ => vec![Move::Say(format!("I heard: {}", asked.last()))],
    });
    let (thread, run) = forge.begin("Bake").await;
    forge.inbox_once(&["question"]).await;
    assert!(forge.try_say(&thread, "Rye.").await.status < 300);
    has(&forge.ends(&run, "completed").await["output"], "Rye.");
    forge.inbox_once(&[]).await;
}

#[tokio::test]
async fn a_scheduled_plan_is_retried_from_its_failure_after_another_edit() {
    let (stage, forge) = plans::stage().await;
    let first = plans::with(plans::quick("A"), "title", "Read {{notes}}");
    let plan = stage.plan([first, plans::failing("B", json!({}))], "A>B");
    let schedule = forge.schedule(json!({"agent": "", "prompt": "", "plan": plan})).await;
    let run = forge.run_now(&schedule).await;
    let ended = async |run: &str| forge.run_once(run, |it| !it["completedAt"].is_null()).await;
    assert_eq!(ended(&run).await["status"], "failed");
    forge.change_schedule(&schedule, json!({"notes": "New notes", "name": "Renamed"})).await;
    ended(id(&follow(&forge, &run, "retry").await.expect(201))).await;
    assert_eq!(stage.sent().iter().filter(|step| *step == "A").count(), 1);
}
