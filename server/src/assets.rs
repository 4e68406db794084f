//! Serves the dashboard's files: from the binary, or under cargo-leptos from its site folder.
//!
//! Pages ask for them under `/pkg/<build>/`, where a browser may keep them for good. Only this
//! build's address says so, so no other build's address can come to hold these bytes.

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
    /// By content coding, the preferred one first.
    packed: [(&'static str, &'static [u8]); 2],
}

static EMBEDDED: &[Asset] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));
/// A digest of the embedded files.
pub const BUILD: &str = env!("FORGE_BUILD");

const FOR_GOOD: &str = "private, max-age=31536000, immutable";
const ASK_EACH_TIME: &str = "no-cache";

pub fn leptos_options() -> Result<LeptosOptions> {
    match EMBEDDED {
        [] => Ok(get_configuration(None)?.leptos_options),
        _ => Ok(LeptosOptions::builder()
            .output_name("forge")
            .site_pkg_dir(format!("pkg/{BUILD}"))
            .build()),
    }
}

/// The files that the sign-in page needs, and the rest.
pub fn routes(options: &LeptosOptions) -> (Router, Router) {
    let file = |name, caching| file(name, caching, Path::new(&*options.site_root));
    let both_addresses = |address, name| {
        Router::new()
            .route(&format!("/pkg/{address}"), file(name, ASK_EACH_TIME))
            .route(&format!("/pkg/{BUILD}/{address}"), file(name, FOR_GOOD))
    };
    let public = both_addresses("forge.css", "pkg/forge.css")
        // During a deploy a page may come from another build. This stylesheet suits it well
        // enough, but this code could not hydrate it, so it gets none and works without scripts.
        .route("/pkg/{other_build}/forge.css", file("pkg/forge.css", "no-store"))
        .route("/favicon.svg", file("favicon.svg", ASK_EACH_TIME));
    let private = both_addresses("forge.js", "pkg/forge.js")
        .merge(both_addresses("forge.wasm", "pkg/forge.wasm"))
        // The page asks for this name after `cargo install`, which ignores .cargo/config.toml.
        .merge(both_addresses("forge_bg.wasm", "pkg/forge.wasm"));
    (public, private)
}

fn file(name: &'static str, caching: &'static str, site: &Path) -> MethodRouter {
    let kind =
        [(header::CONTENT_TYPE, mime_guess::from_path(name).first_or_octet_stream().to_string())];
    match EMBEDDED.iter().find(|asset| asset.name == name) {
        Some(asset) => get(async move |request: HeaderMap| (kind, asset.answer(&request, caching))),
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
    fn answer(&self, request: &HeaderMap, caching: &str) -> Response {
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
        let packed = self.packed.into_iter().find(|(coding, _)| accepts(offer, coding));
        let coding = AppendHeaders(packed.map(|(coding, _)| (header::CONTENT_ENCODING, coding)));
        let bytes = packed.map_or(self.plain, |(_, bytes)| bytes);
        (caching, coding, Bytes::from_static(bytes)).into_response()
    }
}

/// `offer` is such as `gzip, br;q=0`, where a weight of 0 refuses.
fn accepts(offer: &str, coding: &str) -> bool {
    offer.to_ascii_lowercase().replace(' ', "").split(',').any(|choice| {
        let (name, weight) = choice.split_once(";q=").unwrap_or((choice, "1"));
        name == coding && weight.parse().is_ok_and(|weight: f32| weight > 0.0)
    })
}
