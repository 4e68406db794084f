//! The checks that a request passes before it reaches its route.

use axum::extract::{FromRequest, Request, State};
use axum::http::{HeaderName, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::{ABORT, Fields, START, answers};
use crate::librechat::Version;
use crate::librechat::account::Violation;
use crate::librechat::world::{Shared, World};

/// Enough of the names that LibreChat's User-Agent parser knows.
const BROWSERS: [&str; 5] = ["Chrome/", "Chromium/", "Firefox/", "Safari/", "Edg/"];

pub async fn require_server_up(
    State(shared): State<Shared>,
    request: Request,
    next: Next,
) -> Response {
    if !shared.update(|world| receive(world, request.method(), request.uri().path())) {
        return answers::html(StatusCode::BAD_GATEWAY, "<h1>502 Bad Gateway</h1>");
    }
    // A request that is still unanswered must not keep a dropped simulator alive.
    let response = shared.shutdown.run_until_cancelled(next.run(request)).await;
    response.unwrap_or_else(answers::cut_connection)
}

/// Counts the request, and returns whether it arrived.
fn receive(world: &mut World, method: &Method, path: &str) -> bool {
    if !world.down {
        world.tally.start_requests += u32::from(path == START);
        world.tally.abort_requests += u32::from(path == ABORT);
        world.tally.agent_writes += u32::from(writes_agent(method, path));
    }
    !world.down
}

fn writes_agent(method: &Method, path: &str) -> bool {
    match *method {
        Method::POST => path == "/api/agents",
        Method::PATCH | Method::DELETE => path.starts_with("/api/agents/"),
        Method::PUT => path.starts_with("/api/permissions/agent/"),
        _ => false,
    }
}

pub async fn require_token(State(shared): State<Shared>, request: Request, next: Next) -> Response {
    let token = header_text(&request, header::AUTHORIZATION).strip_prefix("Bearer ");
    let refusal = shared.update(|world| {
        let reason = world.account.check_token(token, world.now).err()?;
        world.tally.unauthorized += 1;
        Some(match world.options.version {
            Version::V085 => answers::untyped(StatusCode::UNAUTHORIZED, "Unauthorized"),
            Version::V088 => answers::json(StatusCode::UNAUTHORIZED, json!({"message": reason})),
        })
    });
    match refusal {
        Some(response) => response,
        None => next.run(request).await,
    }
}

/// Turns a banned account away, and bans one that does not look like a browser.
pub async fn require_good_standing(
    State(shared): State<Shared>,
    request: Request,
    next: Next,
) -> Response {
    let user_agent = header_text(&request, header::USER_AGENT);
    let is_browser = BROWSERS.iter().any(|name| user_agent.contains(name));
    if shared.read(|world| world.account.is_banned(world.now)) {
        return turn_away(request, is_browser).await;
    }
    if !is_browser {
        shared.update(|world| world.account.record(Violation::NonBrowser, world.now));
        return answers::clearing_cookies(answers::error_event(
            json!({"message": "Illegal request"}),
        ));
    }
    next.run(request).await
}

async fn turn_away(request: Request, is_browser: bool) -> Response {
    if !is_browser || !request.uri().path().starts_with("/api/agents/chat") {
        return answers::banned();
    }
    // LibreChat builds the denial from the body, and crashes when there is none.
    if request.method() == Method::GET {
        return answers::html(StatusCode::INTERNAL_SERVER_ERROR, "An unknown error occurred.");
    }
    match Fields::from_request(request, &()).await {
        Ok(fields) => answers::denial(&fields, json!({"type": "ban"})),
        Err(malformed) => malformed,
    }
}

/// Counts a start or an approval, and passes it to `route` unless there have been too many.
pub fn limit_rate(
    world: &mut World,
    fields: &Fields,
    route: fn(&mut World, &Fields) -> Response,
) -> Response {
    let verdict = world.limits.starts.count(world.options.message_limit, world.now);
    let response = match verdict.exceeded {
        None => route(world, fields),
        Some((max, window)) => {
            let score = world.account.record(Violation::MessageLimit, world.now);
            let reason = json!({
                "type": "message_limit", "max": max.to_string(), "limiter": "ip",
                "windowInMinutes": window.as_secs().div_ceil(60), "date": world.now.iso(),
                "prev_count": score.before, "violation_count": score.after,
            });
            answers::denial(fields, reason)
        }
    };
    (verdict.headers, response).into_response()
}

fn header_text(request: &Request, name: HeaderName) -> &str {
    request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
