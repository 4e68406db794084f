//! The simulated LibreChat for the benchmarks, with its limits off. It runs until its input ends.
//!
//! It prints one line of JSON that says how to reach it, and then a line for each start: the time
//! in microseconds since 1970, a space, and the prompt's first line.
//!
//! A prompt chooses its reply with `deltas=N` (1) and `pace=MS` (0). Each delta is the time at
//! which it was sent. None is sent until a stream is open, so that every client reads them all.
//!
//! It also runs an A2A agent and a model server, which repeat a request at once, and print a line
//! for each too. As a team's lead, the model first delegates the request to `worker`.

use std::io;
use std::time::Duration;

use chrono::Utc;
use harness::a2a;
use harness::librechat::{AGENT, EMAIL, LibreChat, Options, PASSWORD, Step};
use harness::model::{Asked, Model, Move};
use serde_json::json;

#[tokio::main(flavor = "current_thread")]
async fn main() -> io::Result<()> {
    let options = Options {
        max_concurrent: None,
        message_limit: None,
        login_limit: None,
        ..Options::default()
    };
    let librechat = LibreChat::start(options).await?;
    librechat.direct(|start, _| {
        let line = start.text.lines().next().unwrap_or_default();
        println!("{} {line}", Utc::now().timestamp_micros());
        Some(script(line))
    });
    let url = librechat.url();
    let repeat = |asked: &a2a::Received| {
        println!("{} {}", Utc::now().timestamp_micros(), asked.text);
        vec![a2a::Move::Say(asked.text.clone())]
    };
    let remote = a2a::Agent::start(a2a::Options::default(), repeat).await?;
    let model = Model::start().await?;
    model.direct(reply);
    println!(
        "{}",
        json!({
            "url": url, "email": EMAIL, "password": PASSWORD, "agent": AGENT, "a2a": remote.url(),
            "model": model.url(),
        })
    );
    tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await.map(drop)
}

fn reply(asked: &Asked) -> Vec<Move> {
    let task = asked.task();
    if asked.tools().contains(&"delegate_to_agent") && asked.said_by("assistant").is_empty() {
        return vec![Move::call("delegate_to_agent", json!({"agent": "worker", "task": task}))];
    }
    println!("{} {task}", Utc::now().timestamp_micros());
    vec![Move::say(task)]
}

fn script(prompt: &str) -> Vec<Step> {
    let number =
        |name| prompt.split(' ').find_map(|word| word.strip_prefix(name)?.parse::<u64>().ok());
    let pause = number("pace=").map(|pace| Step::Pause(Duration::from_millis(pace)));
    let deltas =
        (0..number("deltas=").unwrap_or(1)).flat_map(|_| [Some(Step::Clock), pause.clone()]);
    [Step::Listener].into_iter().chain(deltas.flatten()).collect()
}
