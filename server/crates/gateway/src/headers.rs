//! Headers that every response has, unless it has set its own.

use axum::{extract::Request, http::HeaderValue, middleware::Next, response::Response};

const DEFAULTS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; \
         base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    ("cross-origin-opener-policy", "same-origin"),
    // With `no-referrer`, browsers send `Origin: null` from Forge's own forms.
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub async fn harden(request: Request, next: Next) -> Response {
    let mut response = next.run(request).await;
    for (name, value) in DEFAULTS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
