//! Serves the dashboard's files: from the binary, or under cargo-leptos from its site folder.

use anyhow::Result;
use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::{MethodRouter, get},
};
use leptos::config::{LeptosOptions, get_configuration};
use std::path::Path;

static EMBEDDED: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));
/// A digest of the embedded files.
pub const BUILD: &str = env!("FORGE_BUILD");

pub fn leptos_options() -> Result<LeptosOptions> {
    match EMBEDDED {
        [] => Ok(get_configuration(None)?.leptos_options),
        _ => Ok(LeptosOptions::builder().output_name("forge").build()),
    }
}

/// The files that the sign-in page needs, and the rest.
pub fn routes(options: &LeptosOptions) -> (Router, Router) {
    let file = |name| file(name, Path::new(&*options.site_root));
    let public = Router::new()
        .route("/pkg/forge.css", file("pkg/forge.css"))
        .route("/favicon.svg", file("favicon.svg"));
    let private = Router::new()
        .route("/pkg/forge.js", file("pkg/forge.js"))
        .route("/pkg/forge.wasm", file("pkg/forge.wasm"))
        // The page asks for this name after `cargo install`, which ignores .cargo/config.toml.
        .route("/pkg/forge_bg.wasm", file("pkg/forge.wasm"));
    (public, private)
}

fn file(name: &'static str, site: &Path) -> MethodRouter {
    let kind =
        [(header::CONTENT_TYPE, mime_guess::from_path(name).first_or_octet_stream().to_string())];
    match EMBEDDED.iter().find(|(embedded, _)| *embedded == name) {
        Some((_, bytes)) => {
            get(async move |request: HeaderMap| (kind, unless_cached(&request, bytes)))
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

fn unless_cached(request: &HeaderMap, bytes: &'static [u8]) -> Response {
    let caching =
        [(header::ETAG, format!("\"{BUILD}\"")), (header::CACHE_CONTROL, "no-cache".to_owned())];
    let held = request.get(header::IF_NONE_MATCH).and_then(|tags| tags.to_str().ok());
    match held.is_some_and(|tags| tags.contains(BUILD)) {
        true => (StatusCode::NOT_MODIFIED, caching).into_response(),
        false => (caching, Bytes::from_static(bytes)).into_response(),
    }
}
