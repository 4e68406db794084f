//! Forge's HTTP interface: REST, the websocket, MCP, A2A and sign-in. It parses requests and calls
//! the features, and makes no decisions of its own.

mod a2a;
mod agents;
mod audit;
mod brief;
mod changes;
mod client_address;
mod created;
mod destinations;
mod extract;
mod files;
mod guard;
mod hang_ups;
mod headers;
mod health;
mod inbox;
mod live;
mod live_runs;
mod mcp;
mod metrics;
mod model_servers;
mod openapi;
mod origin;
mod plans;
mod preferences;
mod problems;
mod projects;
mod rate_limit;
mod runners;
mod runs;
mod schedules;
mod sign_in;
mod spending;
mod state;
mod teams;
mod threads;
mod todos;
mod tokens;
mod trash;
mod webhooks;
mod work_items;
mod workspace;

pub use ipnet::IpNet;
pub use state::{Settings, SignInPage};

use axum::{
    Router,
    middleware::{from_fn, from_fn_with_state},
    routing::{any, post},
};
use engine::Engine;
use problems::ApiError;
use rate_limit::AnonymousLimiter;
use state::Gateway;
use std::sync::Arc;
use tower_sessions::{
    Expiry, SessionManagerLayer,
    cookie::{SameSite, time::Duration},
};
use utoipa_axum::router::OpenApiRouter;

const SESSION_LIFETIME: Duration = Duration::days(30);

/// Builds all routes. Only the health routes, sign-in, the agent card and `public` are open to
/// anyone. A webhook needs its own token. The MCP servers and the todos need a token with their
/// scope, and the rest needs the operator,
/// `dashboard` and its fallback included. The rate limit for anonymous requests covers all but the
/// health routes.
pub fn router(engine: Engine, settings: Settings, dashboard: Router, public: Router) -> Router {
    let sessions = SessionManagerLayer::new(engine.sign_in.sessions())
        .with_name(settings.cookie_name)
        .with_secure(settings.public_url.scheme() == "https")
        // With Strict, a link in a chat message or an email would open as if signed out.
        .with_same_site(SameSite::Lax)
        .with_expiry(Expiry::OnInactivity(SESSION_LIFETIME));
    let gateway = Gateway {
        engine,
        settings: Arc::new(settings),
        limiter: Arc::new(AnonymousLimiter::new()),
    };
    let api = OpenApiRouter::new()
        .merge(runs::routes())
        .merge(live_runs::routes())
        .merge(changes::routes())
        .merge(files::routes())
        .merge(plans::routes())
        .merge(schedules::routes())
        .merge(destinations::routes())
        .merge(brief::routes())
        .merge(spending::routes())
        .merge(agents::routes())
        .merge(inbox::routes())
        .merge(todos::routes())
        .merge(threads::routes())
        .merge(work_items::routes())
        .merge(teams::routes())
        .merge(projects::routes())
        .merge(workspace::routes())
        .merge(runners::routes())
        .merge(tokens::routes())
        .merge(trash::routes())
        .merge(model_servers::routes())
        .merge(audit::routes())
        .merge(preferences::routes())
        .merge(metrics::routes())
        .merge(live::routes());
    let guarded = openapi::serve(api)
        .route("/api/{*unknown}", any(async || ApiError::new(404, "There is no such route.")))
        .merge(sign_in::guarded_routes())
        .method_not_allowed_fallback(async || {
            ApiError::new(405, "This route does not take that method.")
        })
        .route("/", post(a2a::call).fallback_service(dashboard.clone()))
        .with_state(gateway.clone())
        .merge(dashboard)
        .layer(axum::extract::DefaultBodyLimit::disable())
        .layer(from_fn(extract::limit_body))
        .layer(from_fn_with_state(gateway.clone(), guard::require_operator));
    let mcp = mcp::routes(&gateway);
    sign_in::routes()
        .merge(a2a::card::routes())
        .merge(webhooks::routes())
        .with_state(gateway.clone())
        .merge(mcp)
        .merge(public)
        .merge(guarded)
        .layer(from_fn_with_state(gateway.clone(), guard::limit_anonymous))
        .layer(sessions)
        .layer(from_fn_with_state(gateway.clone(), hang_ups::finish_changes))
        .merge(health::routes().with_state(gateway))
        .layer(from_fn(headers::add_defaults))
}
