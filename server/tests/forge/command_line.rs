//! The commands that ask a running Forge.

use crate::support::*;
use futures::future::join_all;
use harness::librechat::{AGENT, Agent, Options, Step};
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf, process::Stdio};
use tokio::{io::AsyncReadExt, net::TcpListener, process::Command};

/// A command as it is typed in another terminal, with no setting but the data folder.
fn typed(world: &World, arguments: &[&str]) -> Command {
    let mut command = command(world.folder.path());
    command.env_remove("API_KEY").args(arguments);
    command
}

async fn ask(world: &World, arguments: &[&str]) -> Ended {
    Program::run(&mut typed(world, arguments)).await
}

fn announcements(world: &World) -> Vec<PathBuf> {
    let files = fs::read_dir(world.folder.path().join("data/serving")).unwrap();
    files.map(|file| file.unwrap().path()).collect()
}

async fn only_run(forge: &Forge) -> String {
    let runs = forge.items("/api/runs").await;
    assert_eq!(runs.len(), 1);
    id(&runs[0]).to_owned()
}

#[tokio::test]
async fn run_streams_the_reply_and_keeps_the_rest_apart() {
    let (world, forge) = start().await;
    world.librechat.script_next(vec![
        Step::text("Looking."),
        Step::tool("search", r#"{"q":"ovens"}"#, "Found.", Step::gate("searched")),
        Step::text("Two ovens.\nDONE"),
    ]);
    let prompt = world.folder.path().join("prompt");
    fs::write(&prompt, "Count the\novens").unwrap();
    let mut command =
        typed(&world, &["run", AGENT, "-", "--done-marker", "DONE", "--timeout", "77"]);
    let program = Program::start(command.stdin(fs::File::open(prompt).unwrap()));
    program.prints("Looking.").await;
    program.prints("Tool search").await;
    world.librechat.open_gate("searched");
    let ended = program.end().await.expect(0, r#"Tool search done: {"q":"ovens"}"#);
    assert_eq!(ended.out, "Looking.\nTwo ovens.\nDONE\n");
    let run = forge.ends(&only_run(&forge).await, "completed").await;
    assert!(ended.err.ends_with(&format!("{}: completed.\n", id(&run))), "{ended:?}");
    assert_eq!(
        json!([run["prompt"], run["doneWhen"], run["limits"]]),
        json!(["Count the\novens", [{"marker": "DONE"}], {"timeoutSeconds": 77}])
    );
}

#[tokio::test]
async fn the_exit_code_is_the_outcome() {
    let (world, forge) = start().await;
    forge.change_settings(json!({"limits": {"retryDelaySeconds": 1}})).await;
    let twice = ["run", AGENT, "Hello", "--done-marker", "DONE", "--max-attempts", "2"];
    let failed = ask(&world, &twice).await.expect(1, "failed (not_done)").expect(1, "Attempt 2");
    assert_eq!(failed.out, "Hello from the scripted model.\n".repeat(2));

    world.hold_next_at("never");
    let program = Program::start(&mut typed(&world, &["run", AGENT, "Wait"]));
    program.prints("Before.").await;
    let live = ask(&world, &["runs", "--status", "running", "--json"]).await.json();
    let run = id(&live["items"][0]);
    assert!(ask(&world, &["abort", run]).await.expect(0, "").out.contains("aborted (operator)"));
    program.end().await.expect(3, "aborted (operator)");
    assert_eq!(ask(&world, &["runs", "abort", run, "--json"]).await.json()["status"], "aborted");

    ask(&world, &["run", AGENT, " "]).await.expect(5, "prompt");
    ask(&world, &["abort", "run_aaaaaaaaaaaaaaaaaaaaaaaa"]).await.expect(5, "no such run");
    ask(&world, &["abort", "../tokens"]).await.expect(2, "not a run id");
}

#[tokio::test]
async fn run_follows_a_restart_with_no_gap_or_repeat() {
    let (world, forge) = start().await;
    world.hold_next_at("restarted");
    let program = Program::start(&mut typed(&world, &["run", AGENT, "Go on"]));
    program.prints("Before.").await;
    forge.stop(Signal::SIGTERM).await;
    program.prints("Trying again").await;
    let forge = world.forge().await;
    forge.logs("Taking the run over").await;
    world.librechat.open_gate("restarted");
    assert_eq!(program.end().await.expect(0, "completed").out, "Before. After.\n");
    assert_eq!(world.librechat.stats().starts.len(), 1);
}

#[tokio::test]
async fn a_lost_answer_makes_no_second_run() {
    let (world, forge) = start().await;
    let relay = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, behind) =
        (format!("http://{}", relay.local_addr().unwrap()), forge.url.replace("http://", ""));
    tokio::spawn(async move {
        for number in 0.. {
            let (mut client, _) = relay.accept().await.unwrap();
            let mut server = tokio::net::TcpStream::connect(&behind).await.unwrap();
            if number == 0 {
                let (mut answer, mut request) = server.split();
                tokio::select! {
                    _ = tokio::io::copy(&mut client, &mut request) => {}
                    _ = answer.read_u8() => {}
                }
            } else {
                tokio::spawn(async move {
                    tokio::io::copy_bidirectional(&mut client, &mut server).await
                });
            }
        }
    });
    let run = ask(&world, &["run", AGENT, "Once", "--json", "--url", &url, "--api-key", API_KEY])
        .await
        .json();
    assert_eq!(id(&run), only_run(&forge).await);
    assert_eq!(run["output"], "Hello from the scripted model.");
}

#[tokio::test]
async fn ctrl_c_aborts_the_run_but_a_closed_pipe_does_not() {
    let (world, forge) = start().await;
    world.hold_next_at("never");
    let program = Program::start(&mut typed(&world, &["run", AGENT, "Wait"]));
    program.prints("Before.").await;
    program.signal(Signal::SIGINT);
    program.end().await.expect(130, "aborted (operator)");
    assert_eq!(world.librechat.stats().aborted.len(), 1);

    world.hold_next_at("closed");
    for arguments in [&["run", AGENT, "Unread"][..], &["runs"], &["runs", "--json"]] {
        let (_, closed) = std::io::pipe().unwrap();
        let child = typed(&world, arguments).stdout(closed).stderr(Stdio::null()).spawn();
        assert_eq!(child.unwrap().wait().await.unwrap().code(), Some(141), "{arguments:?}");
    }
    world.librechat.open_gate("closed");
    forge.ends(id(&forge.items("/api/runs").await[0]), "completed").await;
}

#[tokio::test]
async fn no_text_steers_the_terminal() {
    let (world, forge) = start().await;
    let sly = "a\u{1b}]0;title\u{7}\u{9b}2J\r\u{8}\u{7f}\u{202e}b";
    let script = vec![Step::tool(sly, sly, sly, Step::Pause(Default::default())), Step::text(sly)];
    world.librechat.script_next(script);
    forge.todo(json!({"title": "a\u{202e}b", "description": sly})).await;
    let mut shown = Vec::new();
    for arguments in [&["run", AGENT, sly][..], &["runs"], &["todos"], &["runs", "--json"]] {
        shown.push(ask(&world, arguments).await.expect(0, ""));
    }
    shown.push(ask(&world, &["run", sly, "Hello"]).await.expect(5, ""));
    for Ended { out, err, .. } in &shown {
        let steers = |c: char| c != '\n' && c.is_control() || c == '\u{202e}';
        assert!(!out.contains(steers) && !err.contains(steers), "{out:?} {err:?}");
    }
    assert_eq!(shown[0].out, "a]0;title2Jb\n");
    assert_eq!(shown.remove(3).json()["items"][0]["output"], sly);
}

#[tokio::test]
async fn an_agent_goes_by_its_name_in_librechat_if_that_is_its_alone() {
    let mut options = Options::default();
    options.agents.extend([Agent::new("agent_a", "Twin"), Agent::new("agent_b", "twin")]);
    let (world, forge) = start_with(options).await;
    forge.once("/api/agents", |page| page["items"] != json!([])).await;
    assert_eq!(ask(&world, &["run", "worker", "Hi", "--json"]).await.json()["agent"], AGENT);
    let todo = ask(&world, &["todos", "add", "Bake", "--agent", "Worker", "--json"]).await.json();
    assert_eq!(todo["agent"], AGENT);
    ask(&world, &["run", "TWIN", "Hi"]).await.expect(5, "Several").expect(5, "agent_a, agent_b");
    ask(&world, &["run", "Nobody", "Hi"]).await.expect(5, "one of broken and worker");
    only_run(&forge).await;
}

#[tokio::test]
async fn lists_are_filtered_and_read_to_their_end() {
    let (world, forge) = start().await;
    forge.change_settings(json!({"paused": true})).await;
    let once = ["run", AGENT, "Later", "--no-wait", "--idempotency-key", "monday"];
    let run = ask(&world, &once).await.expect(0, "").out;
    assert_eq!(ask(&world, &once).await.out, format!("{}\n", only_run(&forge).await));
    forge.abort(&forge.run(json!({})).await).await;
    let queued = ask(&world, &["runs", "list", "--status", "queued,failed"]).await.out;
    assert!(queued.lines().count() == 2 && queued.contains(run.trim()), "{queued}");
    assert_eq!(
        ask(&world, &["runs", "-n", "1"]).await.expect(0, "more runs").out.lines().count(),
        2
    );
    ask(&world, &["runs", "--status", "done"]).await.expect(5, "Use one of queued");
    ask(&world, &["todos", "--list", "Home", "add", "Lost"])
        .await
        .expect(5, "after the subcommand");

    let schedule = forge.schedule(json!({"enabled": false})).await;
    let row = ask(&world, &["schedules"]).await.out;
    assert!(
        row.ends_with(&format!("{schedule}  0 0 29 2 *  UTC   paused  {AGENT}  Digest\n")),
        "{row}"
    );
    let listed = ask(&world, &["schedules", "list", "--json"]).await.json();
    assert_eq!(listed, forge.get("/api/schedules").await.json);

    let todo = ask(&world, &["todos", "add", "Buy flour", "--list", "Home & away"]).await.out;
    for _ in 0..100 {
        join_all((0..10).map(|_| forge.todo(json!({"title": "More"})))).await;
    }
    let all = ask(&world, &["todos", "--json"]).await.json();
    assert_eq!((all["items"].as_array().unwrap().len(), &all["nextCursor"]), (1_001, &Value::Null));
    let home = ask(&world, &["todos", "list", "--list", "Home & away"]).await.out;
    assert!(home.lines().count() == 2 && home.contains(todo.trim()), "{home}");
}

#[tokio::test]
async fn the_local_key_is_private_and_goes_nowhere_else() {
    let (world, forge) = start().await;
    let file = announcements(&world).remove(0);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    ask(&world, &["runs", "--url", &forge.url]).await.expect(0, "No runs");
    ask(&world, &["runs", "--url", &forge.url, "--api-key", "wrong"])
        .await
        .expect(5, "refused the token");

    let other = Receiver::start().await;
    ask(&world, &["--url", &other.url, "runs"]).await.expect(5, "API_KEY is not set");
    let mut proxied = typed(&world, &["runs"]);
    Program::run(proxied.env("http_proxy", &other.url)).await.expect(0, "");
    assert_eq!(other.taken(0).await.len(), 0);
    ask(&world, &["runs", "--url", &other.url, "--api-key", "a"]).await.expect(5, "as Forge does");

    forge.stop(Signal::SIGKILL).await;
    ask(&world, &["runs"]).await.expect(5, "no Forge is serving from");
    let forge = world.forge().await;
    assert!(announcements(&world).len() == 1 && !file.exists());
    forge.stop(Signal::SIGTERM).await;
    assert_eq!(announcements(&world).len(), 0);

    // The socket is bound, so that nobody else takes the port, but it does not listen.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", closed.local_addr().unwrap());
    ask(&world, &["run", AGENT, "Hi", "--url", &url, "--api-key", "a"])
        .await
        .expect(5, "no Forge answers at");
}

#[tokio::test]
async fn a_data_folder_that_cannot_be_written_leaves_the_api_key() {
    let world = World::new(Options::default()).await;
    fs::write(world.folder.path().join("data"), "A file is in the way.").unwrap();
    let forge = Forge::start(world.command().env("FORGE_ENCRYPTION_KEY", "a key")).await;
    forge.logs("Cannot write to FORGE_DATA_DIR").await;
    let port = forge.url.rsplit(':').next().unwrap();
    ask(&world, &["todos", "--port", port, "--api-key", API_KEY]).await.expect(0, "No todos");
}

#[tokio::test]
async fn the_demo_is_found_too() {
    let folder = folder();
    let demo = Forge::start(command(folder.path()).arg("demo").env_remove("API_KEY")).await;
    let listed = Program::run(command(folder.path()).arg("schedules").env_remove("API_KEY")).await;
    demo.stop(Signal::SIGTERM).await;
    assert!(listed.expect(0, "Asking the demo").out.contains("Morning digest"));
}

#[tokio::test]
async fn help_and_completions_leave_out_the_servers_settings() {
    let folder = folder();
    let printed = async |arguments: &[&str]| {
        Program::run(command(folder.path()).args(arguments)).await.expect(0, "").out
    };
    assert!(printed(&["--help"]).await.contains("--librechat-url"));
    for arguments in [&["run", "--help"][..], &["todos", "add", "--help"]] {
        let help = printed(arguments).await;
        assert!(help.contains("--url") && !help.contains("--librechat-url"), "{help}");
    }
    printed(&["--git-branch", "a", "check", "--librechat-max-concurrent", "3", "."]).await;
    for shell in ["bash", "zsh", "fish"] {
        assert!(printed(&["completions", shell]).await.contains("done-marker"), "{shell}");
    }
    assert_eq!(printed(&["completions", "fish"]).await.matches("-l librechat-email").count(), 1);
}

#[tokio::test]
async fn cron_text_may_name_the_zone_of_a_new_schedule() {
    let (world, _forge) = start().await;
    let cron = "CRON_TZ=Asia/Tokyo 0 7 * * *";
    let add = ["schedules", "add", "Bake", AGENT, "Hi", "--cron", cron, "--json"];
    assert_eq!(ask(&world, &add).await.json()["timezone"], "Asia/Tokyo");
    let elsewhere = [&add[..], &["--timezone", "Europe/Paris"]].concat();
    ask(&world, &elsewhere).await.expect(5, "Make them the same");
}
