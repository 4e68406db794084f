//! Serves the dashboard's files: from the binary, or under cargo-leptos from its site folder.
//!
//! Pages ask for them under `/pkg/<build>/`, and a browser may cache those addresses forever. Any
//! other address is revalidated or not cached, so one build's files never pose as another's.
//!
//! This is written by hand because none of the usual crates does the same with less code:
//! - `memory-serve` unpacks every file to the heap at start-up and gzips it there, once for each
//!   router. It has one cache policy for a router, and these routes need three.
//! - `static-serve` has no brotli, and ignores a weight of 0 in `Accept-Encoding`.
//! - `rust-embed-for-web` only embeds, and always compresses at brotli's slowest setting, which a
//!   debug build would pay for after each change to the dashboard.
//! - `tower-http` serves embedded files only through three traits, which take more code than this.

use anyhow::Result;
use assets::{BUILD, FILES, File};
use axum::{
    Router,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::{MethodRouter, get},
};
use flate2::read::GzDecoder;
use leptos::config::{LeptosOptions, get_configuration};
use std::{io::Read, path::Path};

const CACHE_FOREVER: &str = "private, max-age=31536000, immutable";
const REVALIDATE: &str = "no-cache";

pub fn leptos_options() -> Result<LeptosOptions> {
    match FILES {
        [] => Ok(get_configuration(None)?.leptos_options),
        _ => Ok(LeptosOptions::builder()
            .output_name("forge")
            .site_pkg_dir(format!("pkg/{BUILD}"))
            .build()),
    }
}

/// Returns the public routes, which the sign-in page needs, and those that need a sign-in.
pub fn routes(options: &LeptosOptions) -> (Router, Router) {
    let site = Path::new(&*options.site_root);
    let in_pkg = |name, caching| file(name, caching, &site.join("pkg"));
    let both_addresses = |router: Router, name| {
        router
            .route(&format!("/pkg/{name}"), in_pkg(name, REVALIDATE))
            .route(&format!("/pkg/{BUILD}/{name}"), in_pkg(name, CACHE_FOREVER))
    };
    let public = both_addresses(Router::new(), "forge.css")
        // During a deploy a page may come from another build. It gets this build's stylesheet, but
        // not the wasm, which could not hydrate it. The page then works without scripts.
        .route("/pkg/{other_build}/forge.css", in_pkg("forge.css", "no-store"))
        .route("/favicon.svg", file("favicon.svg", REVALIDATE, site));
    let is_code = |name: &&str| name.ends_with(".js") || name.ends_with(".wasm");
    let code = match FILES {
        [] => vec!["forge.js", "forge.wasm"],
        _ => FILES.iter().map(|file| file.name).filter(is_code).collect(),
    };
    (public, code.into_iter().fold(Router::new(), both_addresses))
}

/// A file that is not embedded is read from `folder`.
fn file(name: &'static str, caching: &'static str, folder: &Path) -> MethodRouter {
    let kind =
        [(header::CONTENT_TYPE, mime_guess::from_path(name).first_or_octet_stream().to_string())];
    match FILES.iter().find(|file| file.name == name) {
        Some(file) => get(async move |request: HeaderMap| (kind, respond(file, &request, caching))),
        None => {
            let path = folder.join(name);
            get(async move || {
                tokio::fs::read(path)
                    .await
                    .map(|bytes| (kind, bytes))
                    .map_err(|_| StatusCode::NOT_FOUND)
            })
        }
    }
}

fn respond(file: &File, request: &HeaderMap, caching: &str) -> Response {
    let text = |name| request.get(name).and_then(|it| it.to_str().ok()).unwrap_or_default();
    // The tag is weak because all the codings share it.
    let caching = [
        (header::ETAG, format!("W/\"{BUILD}\"")),
        (header::CACHE_CONTROL, caching.to_owned()),
        (header::VARY, header::ACCEPT_ENCODING.to_string()),
    ];
    if text(header::IF_NONE_MATCH).contains(BUILD) {
        return (StatusCode::NOT_MODIFIED, caching).into_response();
    }
    for (coding, bytes) in [("br", file.brotli), ("gzip", file.gzip)] {
        if accepts(text(header::ACCEPT_ENCODING), coding) {
            return (caching, [(header::CONTENT_ENCODING, coding)], bytes).into_response();
        }
    }
    // Every browser takes gzip, so the program holds no plain copy.
    let mut plain = Vec::new();
    GzDecoder::new(file.gzip).read_to_end(&mut plain).expect("the build has compressed it");
    (caching, plain).into_response()
}

/// Reads an `Accept-Encoding` header such as `gzip, br;q=0`, where a weight of 0 is a refusal.
fn accepts(offer: &str, coding: &str) -> bool {
    offer.to_ascii_lowercase().replace(' ', "").split(',').any(|choice| {
        let (name, weight) = choice.split_once(";q=").unwrap_or((choice, "1"));
        name == coding && weight.parse().is_ok_and(|weight: f32| weight > 0.0)
    })
}
