//! The HTML documents: the one around the dashboard, and the sign-in page.

use crate::{
    App,
    page_context::PageContext,
    server::cookies,
    ui::{DemoBanner, Field},
};
use axum::http::{HeaderMap, HeaderValue, header};
use leptos::{nonce::use_nonce, prelude::*};
use leptos_axum::ResponseOptions;
use leptos_meta::MetaTags;

/// `part_files` hold the page's own code, if the wasm is split.
pub fn shell(options: LeptosOptions, part_files: Option<&[&str]>) -> impl IntoView + use<> {
    let preloads = part_files.map(|files| preloads(&options.site_pkg_dir, files));
    set_content_security_policy(&options);
    let theme = use_context::<PageContext>().and_then(|page| page.theme);
    view! {
        <!DOCTYPE html>
        <html lang="en" data-theme=theme>
            <head>
                <Head assets=options.site_pkg_dir.to_string() />
                <AutoReload options=options.clone() />
                <HydrationScripts options />
                {preloads}
                <MetaTags />
            </head>
            <body>
                <App />
            </body>
        </html>
    }
}

/// Has the browser fetch these with the main wasm, and not only once that has asked for them.
fn preloads(assets: &str, files: &[&str]) -> impl IntoView + use<> {
    let preload = |file| {
        let href = format!("/{assets}/{file}");
        view! { <link rel="preload" href=href r#as="fetch" crossorigin="anonymous" /> }
    };
    view! {
        <link rel="modulepreload" href=format!("/{assets}/parts.js") />
        {Vec::from_iter(files.iter().map(preload))}
    }
}

/// `assets` is the folder of the stylesheet.
#[component]
fn Head(assets: String) -> impl IntoView {
    view! {
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1, viewport-fit=cover" />
        <link rel="icon" href="/favicon.svg" />
        <link rel="stylesheet" id="leptos" href=format!("/{assets}/forge.css") />
    }
}

/// Only Forge's own scripts may run, and nothing is loaded from elsewhere.
fn set_content_security_policy(options: &LeptosOptions) -> Option<()> {
    let reloader = match std::env::var_os("LEPTOS_WATCH") {
        Some(_) => format!(" ws://*:{}", options.reload_port),
        None => String::new(),
    };
    let policy = format!(
        "default-src 'none'; script-src 'self' 'nonce-{}' 'wasm-unsafe-eval'; style-src 'self'; \
         img-src 'self' data:; connect-src 'self'{reloader}; form-action 'self'; base-uri 'none'; \
         frame-ancestors 'none'",
        use_nonce()?
    );
    let policy = HeaderValue::try_from(policy).ok()?;
    use_context::<ResponseOptions>()?.insert_header(header::CONTENT_SECURITY_POLICY, policy);
    Some(())
}

/// `demo_password` is shown on the page.
pub fn sign_in_page(
    assets: &str,
    is_demo: bool,
    demo_password: Option<&str>,
    headers: &HeaderMap,
    next: &str,
    error: Option<&str>,
) -> String {
    let hint = match demo_password {
        Some(password) => format!("The demo's password is “{password}”."),
        None => "Forge showed it at its first start. To choose a new one, set FORGE_PASSWORD."
            .to_owned(),
    };
    let (theme, next, error) = (cookies::theme(headers), next.to_owned(), error.map(str::to_owned));
    let assets = assets.to_owned();
    let page = move || {
        view! {
            <!DOCTYPE html>
            <html lang="en" data-theme=theme>
                <head>
                    <Head assets />
                    <title>"Sign in · Forge"</title>
                </head>
                <body>
                    {is_demo.then(DemoBanner)}
                    <main class="mx-auto mt-[15dvh] max-w-sm px-4">
                        <h1 class="mb-6 flex items-center gap-3 text-title font-semibold">
                            <img src="/favicon.svg" alt="" class="size-8" />
                            "Forge"
                        </h1>
                        <form method="post" action="/sign-in" class="card space-y-4 p-4">
                            <input type="hidden" name="next" value=next />
                            <Field id="password" label="Password" hint error=Signal::stored(error)>
                                <input
                                    id="password"
                                    name="password"
                                    type="password"
                                    class="control"
                                    autocomplete="current-password"
                                    aria-describedby="password-note"
                                    required
                                    autofocus
                                />
                            </Field>
                            <button class="button primary w-full">"Sign in"</button>
                        </form>
                    </main>
                </body>
            </html>
        }
    };
    Owner::new().with(|| page().to_html())
}
