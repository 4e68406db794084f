//! Login, refresh and logout.

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{AppendHeaders, IntoResponse, Response};
use serde_json::{Value, json};

use super::{Fields, answers};
use crate::librechat::account::CookieError;
use crate::librechat::clock::Time;
use crate::librechat::json::{Document, USER_ID, random_hex};
use crate::librechat::world::{Shared, World};
use crate::librechat::{EMAIL, PASSWORD};

pub async fn login(State(shared): State<Shared>, fields: Fields) -> Response {
    shared.update(|world| {
        world.tally.logins += 1;
        let verdict = world.limits.logins.count(world.options.login_limit, world.now);
        let response = match verdict.exceeded {
            None => check_credentials(world, &fields),
            Some((_, window)) => {
                let minutes = window.as_secs_f64() / 60.0;
                let message =
                    format!("Too many login attempts, please try again after {minutes} minutes.");
                answers::json(StatusCode::TOO_MANY_REQUESTS, json!({"message": message}))
            }
        };
        (verdict.headers, response).into_response()
    })
}

fn check_credentials(world: &mut World, fields: &Fields) -> Response {
    if world.account.is_banned(world.now) {
        return answers::banned();
    }
    let problem = match (fields.text("email"), fields.text("password")) {
        (Some(EMAIL), Some(PASSWORD)) if world.options.two_factor => {
            return answers::ok(json!({"twoFAPending": true, "tempToken": random_hex(32)}));
        }
        (Some(EMAIL), Some(PASSWORD)) => {
            let expires = world.now + world.options.session_lifetime;
            return grant(world, expires, user().with(json!({"id": USER_ID})));
        }
        (Some(EMAIL), Some(_)) => "Incorrect password.",
        (Some(_), Some(_)) => "Email does not exist.",
        _ => "Missing credentials",
    };
    answers::json(StatusCode::NOT_FOUND, json!({"message": problem}))
}

pub async fn refresh(State(shared): State<Shared>, headers: HeaderMap) -> Response {
    shared.update(|world| {
        world.tally.refreshes += 1;
        let Some(cookie) = refresh_cookie(&headers) else {
            return answers::html(StatusCode::OK, "Refresh token not provided");
        };
        match world.account.redeem_cookie(cookie, world.now) {
            Ok(expires) => grant(world, expires, user()),
            Err(CookieError::Invalid) => {
                answers::html(StatusCode::FORBIDDEN, "Invalid refresh token")
            }
            Err(CookieError::Revoked) => {
                let text = "Refresh token expired or not found for this user";
                answers::html(StatusCode::UNAUTHORIZED, text)
            }
        }
    })
}

pub async fn logout(State(shared): State<Shared>, headers: HeaderMap) -> Response {
    if let Some(cookie) = refresh_cookie(&headers) {
        _ = shared.update(|world| world.account.redeem_cookie(cookie, world.now));
    }
    answers::clearing_cookies(answers::ok(json!({"message": "Logout successful"})))
}

fn grant(world: &mut World, session_expires: Time, user: Value) -> Response {
    let token = world.account.issue_token(world.now, world.options.token_lifetime);
    let cookie = world.account.issue_cookie(world.now, session_expires);
    let expires = session_expires.http_date();
    let cookies =
        [("refreshToken", &*cookie), ("token_provider", "librechat")].map(|(name, value)| {
            let cookie =
                format!("{name}={value}; Path=/; Expires={expires}; HttpOnly; SameSite=Strict");
            (header::SET_COOKIE, cookie)
        });
    (AppendHeaders(cookies), answers::ok(json!({"token": token, "user": user}))).into_response()
}

fn refresh_cookie(headers: &HeaderMap) -> Option<&str> {
    let mut cookies = headers.get(header::COOKIE)?.to_str().ok()?.split(';');
    cookies.find_map(|cookie| cookie.trim().strip_prefix("refreshToken="))
}

fn user() -> Value {
    json!({
        "_id": USER_ID, "name": "Forge", "username": "forge", "email": EMAIL, "emailVerified": true,
        "avatar": null, "provider": "local", "role": "USER", "twoFactorEnabled": false,
    })
}
