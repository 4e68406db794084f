//! The wasm entry point.
#![cfg(target_arch = "wasm32")]

/// If the page's code does not arrive, the page goes on working without scripts.
#[wasm_bindgen::prelude::wasm_bindgen]
pub async fn hydrate() {
    console_error_panic_hook::set_once();
    let path = leptos::prelude::location().pathname().unwrap_or_default();
    if app::load_code_for(&path).await {
        leptos::mount::hydrate_body(app::App);
    }
}
