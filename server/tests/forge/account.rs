//! Staying signed in to LibreChat.

use crate::support::*;
use harness::librechat::Options;
use nix::sys::signal::Signal;
use serde_json::json;
use std::time::Duration;

async fn one_run(forge: &Forge) {
    forge.ends(&forge.run(json!({})).await, "completed").await;
}

#[tokio::test]
async fn many_runs_processes_and_restarts_share_one_login() {
    let world = World::new(Options::default()).await;
    let (first, second) = tokio::join!(world.forge(), world.forge());
    futures::future::join_all((0..8).map(|n| one_run([&first, &second][n % 2]))).await;
    tokio::join!(first.stop(Signal::SIGKILL), second.stop(Signal::SIGTERM));
    one_run(&world.forge().await).await;
    let stats = world.librechat.stats();
    assert_eq!((stats.logins, stats.violations, stats.starts.len()), (1, 0, 9));
    assert!(stats.peak_active <= 2);
}

#[tokio::test]
async fn the_token_is_refreshed_before_it_expires_with_the_rotating_cookie() {
    let (world, first) = start_with(Options {
        token_lifetime: Duration::from_secs(6),
        message_limit: None,
        ..Options::default()
    })
    .await;
    let second = world.forge().await;
    while world.librechat.stats().refreshes < 2 {
        tokio::join!(one_run(&first), one_run(&second));
    }
    let stats = world.librechat.stats();
    assert_eq!((stats.logins, stats.unauthorized), (1, 0));
}

#[tokio::test]
async fn a_rejected_token_is_refreshed_and_a_dead_cookie_means_one_new_login() {
    let (world, forge) = start().await;
    one_run(&forge).await;
    world.librechat.expire_tokens();
    one_run(&forge).await;
    assert_eq!((world.librechat.stats().logins, world.librechat.stats().refreshes), (1, 1));
    world.librechat.end_sessions();
    world.librechat.expire_tokens();
    one_run(&forge).await;
    assert_eq!((world.librechat.stats().logins, world.librechat.stats().starts.len()), (2, 3));
}

#[tokio::test]
async fn a_wrong_password_is_reported_and_not_tried_again() {
    let world = World::new(Options::default()).await;
    for _ in 0..2 {
        let forge = Forge::start(world.command().env("LIBRECHAT_PASSWORD", "wrong")).await;
        let run = forge.ends(&forge.run(json!({})).await, "failed unreachable").await;
        assert!(run["message"].as_str().unwrap().contains("LIBRECHAT_PASSWORD"));
        forge.logs("LIBRECHAT_PASSWORD").await;
        assert!(forge.get("/").await.text.contains("LibreChat refused the sign-in"));
    }
    assert_eq!(world.librechat.stats().logins, 1);
    one_run(&world.forge().await).await;
}

#[tokio::test]
async fn two_factor_authentication_is_named() {
    let (_world, forge) = start_with(Options { two_factor: true, ..Options::default() }).await;
    let run = forge.ends(&forge.run(json!({})).await, "failed unreachable").await;
    assert!(run["message"].as_str().unwrap().contains("two-factor"));
}

#[tokio::test]
async fn a_ban_is_named_and_runs_wait_it_out() {
    let (world, forge) = start().await;
    one_run(&forge).await;
    world.librechat.ban();
    let run = forge.run(json!({})).await;
    let is_held = |run: &serde_json::Value| {
        run["status"] == "queued" && run["message"].to_string().contains("banned")
    };
    assert_eq!(forge.run_once(&run, is_held).await["jobs"], json!([]));
    assert_eq!(world.librechat.stats().starts.len(), 1);
}
