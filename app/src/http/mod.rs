//! The routes that serve the dashboard's pages and its server functions.

mod document;

pub use document::sign_in_page;

use crate::{
    fault::Fault,
    page_context::{ImportAnswer, PageContext},
    routes,
    server::{
        agent_names,
        cookies::{SINGLE_KEYS_COOKIE, cookie, theme},
        take_flash, zone_of,
    },
};
use axum::{
    Form, Router,
    extract::{Path, Request, State},
    http::request::Parts,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use contract::NewToken;
use engine::Engine;
use leptos::prelude::*;
use tower_sessions::Session;

#[derive(Clone)]
pub struct Dashboard {
    pub engine: Engine,
    pub options: LeptosOptions,
    pub build: String,
    /// Each part of the wasm, with the names of its files.
    pub parts: &'static [(&'static str, &'static [&'static str])],
    pub is_demo: bool,
}

/// The pages and the server functions. The caller puts them behind sign-in.
pub fn router(dashboard: Dashboard) -> Router {
    any_spawner::Executor::init_tokio().ok();
    let functions =
        function_paths().fold(Router::new(), |router, path| router.route(path, post(function)));
    functions
        .route("/settings", get(page).post(make_token))
        .route("/schedules/import", get(page).post(import_schedules))
        .route("/schedules/{id}", get(page).post(replace_webhook_token))
        .fallback(get(page))
        .with_state(dashboard)
}

pub fn function_paths() -> impl Iterator<Item = &'static str> {
    leptos::server_fn::axum::server_fn_paths().map(|(path, _)| path)
}

async fn function(State(dashboard): State<Dashboard>, request: Request) -> Response {
    let context = move || provide_context(dashboard.engine.clone());
    leptos_axum::handle_server_fns_with_context(context, request).await.into_response()
}

async fn page(State(dashboard): State<Dashboard>, session: Session, request: Request) -> Response {
    render(dashboard, session, request, PageContext::default()).await
}

async fn make_token(
    State(dashboard): State<Dashboard>,
    session: Session,
    parts: Parts,
    Form(fields): Form<Vec<(String, String)>>,
) -> Response {
    let values =
        |name| fields.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str());
    let new = NewToken {
        name: values("form[name]").collect(),
        scopes: fields
            .iter()
            .filter(|(key, _)| key.starts_with("form[fields]"))
            .filter_map(|(_, it)| it.parse().ok())
            .collect(),
    };
    let made = dashboard.engine.tokens.create(new).await.map_err(Fault::from);
    let answer = PageContext { token: Some(made), ..PageContext::default() };
    render(dashboard, session, Request::from_parts(parts, Default::default()), answer).await
}

async fn replace_webhook_token(
    State(dashboard): State<Dashboard>,
    Path(id): Path<String>,
    session: Session,
    request: Request,
) -> Response {
    let made = async { Ok(dashboard.engine.schedules.replace_token(&id.parse()?).await?) }.await;
    render(
        dashboard,
        session,
        request,
        PageContext { webhook_token: Some(made), ..PageContext::default() },
    )
    .await
}

#[derive(serde::Deserialize)]
struct ImportForm {
    #[serde(rename = "form[prompt]")]
    text: String,
    store: Option<String>,
}

async fn import_schedules(
    State(dashboard): State<Dashboard>,
    session: Session,
    parts: Parts,
    Form(ImportForm { text, store }): Form<ImportForm>,
) -> Response {
    let (text, is_dry_run) = (text.replace("\r\n", "\n"), store.is_none());
    let result = dashboard.engine.schedules.import(&text, is_dry_run).await.map_err(Fault::from);
    let answer = PageContext {
        import: Some(ImportAnswer { text, is_dry_run, result }),
        ..PageContext::default()
    };
    render(dashboard, session, Request::from_parts(parts, Default::default()), answer).await
}

/// `answer` has what a posted form has come to. It may hold a new token, which is why the page
/// itself carries it, and not the session.
async fn render(
    dashboard: Dashboard,
    session: Session,
    request: Request,
    answer: PageContext,
) -> Response {
    let Dashboard { engine, options, build, parts, is_demo } = dashboard;
    let part = routes::page_at(request.uri().path()).map(|page| page.part);
    let files = parts.iter().find(|(name, _)| Some(*name) == part).map_or(&[][..], |it| it.1);
    let is_split = !parts.is_empty();
    let flash = take_flash(&session).await;
    let page_context = PageContext {
        now: chrono::Utc::now(),
        zone: rules::zones::for_display(zone_of(&engine, request.headers()), chrono::Utc::now()),
        build,
        is_demo,
        theme: theme(request.headers()),
        single_keys_off: cookie(request.headers(), SINGLE_KEYS_COOKIE).is_some(),
        key: uuid::Uuid::new_v4().simple().to_string(),
        global_status: engine.settings.status().await.unwrap_or_default(),
        agent_names: agent_names(&engine),
        flash,
        ..answer
    };
    let context = move || {
        provide_context(engine.clone());
        provide_context(page_context.clone());
    };
    // This waits for all of the page's data, so that the page is complete without scripts.
    let shell = move || document::shell(options.clone(), is_split.then_some(files));
    leptos_axum::render_app_async_with_context(context, shell)(request).await
}
