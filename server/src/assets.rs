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
use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, StatusCode, header},
    response::{AppendHeaders, IntoResponse, Response},
    routing::{MethodRouter, get},
};
use leptos::config::{LeptosOptions, get_configuration};
use std::path::Path;

struct Asset {
    name: &'static str,
    plain: &'static [u8],
    /// Each content coding with its bytes, the preferred coding first.
    compressed: [(&'static str, &'static [u8]); 2],
}

static EMBEDDED: &[Asset] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));
/// A digest of the embedded files.
pub const BUILD: &str = env!("FORGE_BUILD");

const CACHE_FOREVER: &str = "private, max-age=31536000, immutable";
const REVALIDATE: &str = "no-cache";

pub fn leptos_options() -> Result<LeptosOptions> {
    match EMBEDDED {
        [] => Ok(get_configuration(None)?.leptos_options),
        _ => Ok(LeptosOptions::builder()
            .output_name("forge")
            .site_pkg_dir(format!("pkg/{BUILD}"))
            .build()),
    }
}

/// Returns the public routes, which the sign-in page needs, and those that need a sign-in.
pub fn routes(options: &LeptosOptions) -> (Router, Router) {
    let file = |name, caching| file(name, caching, Path::new(&*options.site_root));
    let both_addresses = |address, name| {
        Router::new()
            .route(&format!("/pkg/{address}"), file(name, REVALIDATE))
            .route(&format!("/pkg/{BUILD}/{address}"), file(name, CACHE_FOREVER))
    };
    let public = both_addresses("forge.css", "pkg/forge.css")
        // During a deploy a page may come from another build. It gets this build's stylesheet, but
        // not the wasm, which could not hydrate it. The page then works without scripts.
        .route("/pkg/{other_build}/forge.css", file("pkg/forge.css", "no-store"))
        .route("/favicon.svg", file("favicon.svg", REVALIDATE));
    let private = both_addresses("forge.js", "pkg/forge.js")
        .merge(both_addresses("forge.wasm", "pkg/forge.wasm"))
        // The page asks for this name, unless cargo-leptos has built it.
        .merge(both_addresses("forge_bg.wasm", "pkg/forge.wasm"));
    (public, private)
}

fn file(name: &'static str, caching: &'static str, site: &Path) -> MethodRouter {
    let kind =
        [(header::CONTENT_TYPE, mime_guess::from_path(name).first_or_octet_stream().to_string())];
    match EMBEDDED.iter().find(|asset| asset.name == name) {
        Some(asset) => {
            get(async move |request: HeaderMap| (kind, asset.respond(&request, caching)))
        }
        None => {
            let path = site.join(name);
            get(async move || {
                tokio::fs::read(path)
                    .await
                    .map(|bytes| (kind, bytes))
                    .map_err(|_| StatusCode::NOT_FOUND)
            })
        }
    }
}

impl Asset {
    fn respond(&self, request: &HeaderMap, caching: &str) -> Response {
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
        let offer = text(header::ACCEPT_ENCODING);
        let compressed = self.compressed.into_iter().find(|(coding, _)| accepts(offer, coding));
        let coding =
            AppendHeaders(compressed.map(|(coding, _)| (header::CONTENT_ENCODING, coding)));
        let bytes = compressed.map_or(self.plain, |(_, bytes)| bytes);
        (caching, coding, Bytes::from_static(bytes)).into_response()
    }
}

/// Reads an `Accept-Encoding` header such as `gzip, br;q=0`, where a weight of 0 is a refusal.
fn accepts(offer: &str, coding: &str) -> bool {
    offer.to_ascii_lowercase().replace(' ', "").split(',').any(|choice| {
        let (name, weight) = choice.split_once(";q=").unwrap_or((choice, "1"));
        name == coding && weight.parse().is_ok_and(|weight: f32| weight > 0.0)
    })
}
