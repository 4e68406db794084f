//! Who may use which route.

use crate::support::*;
use futures::StreamExt;
use reqwest::Method;
use serde_json::json;

const SOME_RUN: &str = "run_aaaaaaaaaaaaaaaaaaaaaaaa";
const PAGES: [&str; 13] = [
    "/inbox",
    "/settings",
    "/runs/abort",
    "/runs/{id}/compare",
    "/",
    "/runs",
    "/runs/new",
    "/runs/{id}",
    "/runs/{id}/abort",
    "/schedules",
    "/schedules/new",
    "/schedules/{id}",
    "/schedules/{id}/delete",
];

/// The routes are read from the program itself, so that a new one is covered without a change here.
async fn every_route(forge: &Forge) -> Vec<(Method, String)> {
    let document = forge.get("/api/openapi.json").await.expect(200);
    let api = document["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        methods
            .as_object()
            .unwrap()
            .keys()
            .map(move |method| (method.to_uppercase().parse().unwrap(), path.as_str()))
    });
    let functions: Vec<_> = app::http::function_paths().map(|path| (Method::POST, path)).collect();
    assert!(functions.len() >= 8);
    let others = [
        "/api/openapi.json",
        "/api/no-such-route",
        "/pkg/forge.js",
        "/pkg/forge_bg.wasm",
        "/Cargo.toml",
    ];
    let reads = PAGES.into_iter().chain(others).map(|path| (Method::GET, path));
    let all = api.chain(functions).chain(reads).chain(
        ["/sign-out", "/settings", "/schedules/import", "/schedules/{id}"]
            .map(|path| (Method::POST, path)),
    );
    all.map(|(method, path)| (method, path.replace("{id}", SOME_RUN))).collect()
}

#[tokio::test]
async fn every_route_and_server_function_refuses_a_stranger() {
    let world = World::new(Default::default()).await;
    let forge = Forge::start(world.command().env("FORGE_TRUSTED_PROXIES", "127.0.0.1")).await;
    let forged = [
        ("x-nothing", ""),
        ("authorization", "Bearer wrong"),
        ("authorization", "Bearer "),
        ("cookie", "forge_session=AAAAAAAAAAAAAAAAAAAAAA"),
    ];
    for (number, (method, path)) in every_route(&forge).await.into_iter().enumerate() {
        // This many requests from one address would pass the limit for unknown callers.
        let request = || {
            let request = forge.as_stranger(method.clone(), &path).header("origin", &forge.url);
            request.header("x-forwarded-for", format!("2001:db8:{number:x}::1"))
        };
        for (name, value) in forged {
            let answer = Answer::to(request().header(name, value)).await;
            assert_eq!(
                (answer.status, answer.header("content-type")),
                (401, "application/problem+json"),
                "{method} {path}"
            );
        }
        let in_a_browser = Answer::to(request().header("accept", "text/html")).await;
        let is_sent_to_sign_in =
            in_a_browser.status == 303 && in_a_browser.header("location").starts_with("/sign-in");
        assert!(is_sent_to_sign_in || in_a_browser.status == 401, "{method} {path}");
    }
    assert_eq!(forge.socket("/api/live", &[("origin", &forge.url)]).await.err(), Some(401));
    for path in ["/health", "/api/health"] {
        assert_eq!(
            Answer::to(forge.as_stranger(Method::GET, path)).await.expect(200),
            json!({"status": "ok"})
        );
    }
}

#[tokio::test]
async fn the_cookie_changes_nothing_from_another_site() {
    let (_world, forge) = start().await;
    let cookie = forge.sign_in().await;
    let takes_cookie =
        |(method, path): &(Method, String)| !method.is_safe() && !path.starts_with("/api/hooks/");
    let other_port = "http://127.0.0.1:1";
    for (method, path) in every_route(&forge).await.into_iter().filter(takes_cookie) {
        for (name, value) in [
            ("origin", other_port),
            ("origin", "null"),
            ("sec-fetch-site", "same-site"),
            ("x-nothing", ""),
        ] {
            let request = forge
                .as_stranger(method.clone(), &path)
                .header("cookie", &cookie)
                .header(name, value);
            assert_eq!(
                Answer::to(request).await.status,
                403,
                "{method} {path} with {name}: {value}"
            );
        }
    }
    assert_eq!(
        forge.socket("/api/live", &[("cookie", &cookie), ("origin", other_port)]).await.err(),
        Some(403)
    );
    assert!(
        forge.socket("/api/live", &[("cookie", &cookie), ("origin", &forge.url)]).await.is_ok()
    );
    let planted = forge
        .as_stranger(Method::POST, "/sign-in")
        .header("origin", other_port)
        .form(&[("password", PASSWORD)]);
    assert_eq!(Answer::to(planted).await.status, 403);
}

#[tokio::test]
async fn wrong_passwords_are_limited_across_processes() {
    let (world, first) = start().await;
    let second = world.forge().await;
    let tries = (0..12).map(|n| [&first, &second][n % 2].try_sign_in("wrong"));
    let statuses: Vec<u16> =
        futures::future::join_all(tries).await.iter().map(|answer| answer.status).collect();
    assert_eq!(statuses.iter().filter(|status| **status == 401).count(), 5, "{statuses:?}");
    assert_eq!(first.try_sign_in(PASSWORD).await.status, 429);

    world.sql(r#"UPDATE "SignInAttempt" SET "createdAt" = now() - interval '6 min'"#).await;
    let signed_in = first.try_sign_in(PASSWORD).await;
    assert_eq!(signed_in.status, 303);
    assert!(
        ["HttpOnly", "SameSite=Lax"]
            .iter()
            .all(|flag| signed_in.header("set-cookie").contains(flag))
    );
}

#[tokio::test]
async fn sign_in_leads_only_to_forges_own_pages() {
    let (_world, forge) = start().await;
    let cases = [
        ("/runs?q=a", "/runs?q=a"),
        ("//a.example", "/"),
        ("/\\a.example", "/"),
        ("/\t/a.example", "/"),
        ("https://a.example", "/"),
    ];
    for (next, expected) in cases {
        let request = forge
            .as_stranger(Method::POST, "/sign-in")
            .form(&[("password", PASSWORD), ("next", next)]);
        assert_eq!(Answer::to(request).await.header("location"), expected);
    }
}

#[tokio::test]
async fn a_session_ends_with_sign_out_or_a_new_password_but_not_a_restart() {
    let (world, forge) = start().await;
    let status = async |forge: &Forge, cookie: &str| {
        Answer::to(forge.as_stranger(Method::GET, "/api/runs").header("cookie", cookie))
            .await
            .status
    };
    let (kept, ended) = (forge.sign_in().await, forge.sign_in().await);
    let mut socket =
        forge.socket("/api/live", &[("cookie", &ended), ("origin", &forge.url)]).await.unwrap();
    Answer::to(
        forge
            .as_stranger(Method::POST, "/sign-out")
            .header("cookie", &ended)
            .header("origin", &forge.url),
    )
    .await;
    let closed = async { while let Some(Ok(_)) = socket.next().await {} };
    tokio::time::timeout(PATIENCE, closed).await.expect("the socket outlived its session");

    let restarted = world.forge().await;
    assert_eq!((status(&restarted, &kept).await, status(&restarted, &ended).await), (200, 401));
    let changed = Forge::start(world.command().env("FORGE_PASSWORD", "another")).await;
    assert_eq!(status(&changed, &kept).await, 401);
}

#[tokio::test]
async fn no_secret_reaches_the_log_the_database_or_a_page() {
    let world = World::new(Default::default()).await;
    let forge = Forge::start(world.command().env("RUST_LOG", "debug")).await;
    forge.sign_in().await;
    let run = forge.run(json!({})).await;
    forge.ends(&run, "completed").await;
    let mut seen =
        vec![forge.output(), world.sql(r#"SELECT s::text FROM "Setting" s"#).await.concat()];
    for page in ["/", "/schedules/new", &format!("/runs/{run}")] {
        let page = forge.get(page).await;
        let policy = page.header("content-security-policy");
        assert!(
            policy.starts_with("default-src 'none'") && !policy.contains("'unsafe-"),
            "{policy}"
        );
        seen.push(page.text);
    }
    for secret in [PASSWORD, API_KEY, harness::librechat::PASSWORD, "refreshToken", "eyJ"] {
        assert!(!seen.iter().any(|text| text.contains(secret)), "{secret} was seen");
    }
}
