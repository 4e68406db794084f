//! How the dashboard's files are compressed and cached. The browser tests unpack them.

use crate::support::{Answer, Forge, start};
use reqwest::Method;

/// Returns the folder of the assets, `/pkg/<build>`, as a page names it.
async fn folder(forge: &Forge) -> String {
    let page = forge.get("/sign-in").await.text;
    let (before, _) = page.split_once("/forge.css").unwrap();
    before.rsplit_once('"').unwrap().1.to_owned()
}

#[tokio::test]
async fn a_file_comes_in_the_best_coding_that_is_offered() {
    let (_world, forge) = start().await;
    let path = format!("{}/forge.js", folder(&forge).await);
    assert!(forge.get("/runs").await.text.contains(&path));
    let plain = forge.get(&path).await.text.len();
    for (offer, coding) in [
        ("gzip, deflate, br, zstd", "br"),
        ("gzip, deflate", "gzip"),
        ("br; q=0, GZIP;q=0.5", "gzip"),
        ("identity", ""),
        ("gzip;q=nonsense", ""),
    ] {
        let request = forge.request(Method::GET, &path).header("accept-encoding", offer);
        let answer = Answer::to(request).await;
        assert_eq!(answer.header("content-encoding"), coding, "{offer}");
        assert_eq!(answer.header("vary"), "accept-encoding");
        let length: usize = answer.header("content-length").parse().unwrap();
        assert_eq!(length < plain / 2, !coding.is_empty(), "{offer}");
    }
}

#[tokio::test]
async fn only_the_address_of_this_build_is_kept_for_good() {
    let (_world, forge) = start().await;
    let folder = folder(&forge).await;
    let for_good = "private, max-age=31536000, immutable";
    for (path, status, caching) in [
        (format!("{folder}/forge.css"), 200, for_good),
        (format!("{folder}/parts.js"), 200, for_good),
        (format!("{folder}/forge_bg.wasm"), 200, for_good),
        ("/pkg/forge.js".to_owned(), 200, "no-cache"),
        ("/pkg/0123456789abcdef/forge.css".to_owned(), 200, "no-store"),
        ("/pkg/0123456789abcdef/forge_bg.wasm".to_owned(), 404, "no-store"),
    ] {
        let answer = Answer::to(forge.request(Method::HEAD, &path)).await;
        assert_eq!((answer.status, answer.header("cache-control")), (status, caching), "{path}");
    }
    let code = format!("{folder}/forge.js");
    assert_eq!(Answer::to(forge.as_stranger(Method::GET, &code)).await.status, 401);

    let first = forge.get("/pkg/forge.js").await;
    let again = forge.request(Method::GET, "/pkg/forge.js");
    assert_eq!(Answer::to(again.header("if-none-match", first.header("etag"))).await.status, 304);
}

#[tokio::test]
async fn a_page_names_the_files_of_its_own_part_and_of_no_other() {
    let (_world, forge) = start().await;
    let folder = folder(&forge).await;
    for (path, parts) in [
        ("/", &[][..]),
        ("/nowhere", &[]),
        ("/runs/abort", &[]),
        ("/runs/new", &["split_setup.wasm"]),
        ("/runs/run_unknown", &["split_runs.wasm"]),
        ("/todos/", &["split_work.wasm"]),
    ] {
        let page = forge.get(path).await.text;
        let named = page.split('"').filter_map(|it| it.strip_prefix(&format!("{folder}/")));
        let named = Vec::from_iter(named);
        assert_eq!(
            Vec::from_iter(named.iter().copied().filter(|it| it.starts_with("split_"))),
            parts
        );
        for file in named {
            let request = forge.request(Method::HEAD, &format!("{folder}/{file}"));
            assert_eq!(Answer::to(request).await.status, 200, "{file}");
        }
    }
}
