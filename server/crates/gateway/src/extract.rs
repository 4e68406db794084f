//! Reads requests. Unlike axum's own extractors, these name the field that is wrong and refuse
//! with a problem document.

use crate::problems::{ApiError, ApiResult};
use axum::{
    body::{Body, Bytes, to_bytes},
    extract::{FromRequest, FromRequestParts, Path, Request},
    http::request::Parts,
    middleware::Next,
    response::Response,
};
use contract::text;
use rules::fields;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};
use std::str::FromStr;
use utoipa::IntoParams;

/// This fits the longest prompt, however it is escaped.
pub const MAX_BODY_BYTES: usize = 2 * 1024 * 1024;
/// This fits the longest artifact or file, however it is escaped.
const MAX_FILE_BODY_BYTES: usize = 12 * 1024 * 1024;
const DEFAULT_LIMIT: u32 = 100;
const MAX_LIMIT: u32 = 1_000;

/// Refuses a body that is too large. It is middleware, so that it also covers the dashboard's
/// server functions.
pub async fn limit_body(request: Request, next: Next) -> ApiResult<Response> {
    let (parts, body) = request.into_parts();
    let is_file = parts.uri.path().split('/').any(|part| ["artifacts", "files"].contains(&part));
    let most = if is_file { MAX_FILE_BODY_BYTES } else { MAX_BODY_BYTES };
    let too_large =
        |_| ApiError::new(413, format!("A request's body has at most {} MiB.", most >> 20));
    let bytes = to_bytes(body, most).await.map_err(too_large)?;
    Ok(next.run(Request::from_parts(parts, Body::from(bytes))).await)
}

/// A body that is one JSON object.
pub struct JsonObject(pub Map<String, Value>);

impl JsonObject {
    pub fn parse(bytes: &[u8]) -> ApiResult<Self> {
        // Windows tools put a byte-order mark before the JSON.
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        serde_json::from_slice(json)
            .map(Self)
            .map_err(|it| unreadable(text::shorten(&it.to_string(), 200)))
    }

    /// Deserializes the object. A field that is null counts as left out.
    pub fn read<T: DeserializeOwned>(self) -> ApiResult<T> {
        Ok(fields::read(self.0)?)
    }

    /// Like [`Self::read`], but refuses an unknown field that is not in `ignored`.
    pub fn read_strict<T: DeserializeOwned + Serialize>(self, ignored: &[&str]) -> ApiResult<T> {
        Ok(fields::read_strict(self.0, ignored)?)
    }

    /// Returns the fields of `old`, with these in place of those of the same name.
    pub fn merged_onto(self, old: &impl Serialize) -> Self {
        let old = json!(old).as_object().cloned().unwrap_or_default();
        Self(old.into_iter().chain(self.0).collect())
    }
}

impl<S: Send + Sync> FromRequest<S> for JsonObject {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> ApiResult<Self> {
        Self::parse(
            &Bytes::from_request(request, state).await.map_err(|it| unreadable(it.body_text()))?,
        )
    }
}

fn unreadable(cause: String) -> ApiError {
    ApiError::new(400, format!("The body must be a JSON object: {cause}."))
}

pub struct Query<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> ApiResult<Self> {
        let pairs = url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        Ok(Self(fields::deserialize(serde_urlencoded::Deserializer::new(pairs))?))
    }
}

/// Treats an empty query parameter as one that was left out.
pub fn non_empty(filter: Option<String>) -> Option<String> {
    filter.as_deref().and_then(text::non_blank)
}

/// The id in the path. One that is malformed names nothing, so it is a 404.
pub struct Id<T>(pub T);

impl<S: Send + Sync, T: FromStr<Err = contract::InvalidId>> FromRequestParts<S> for Id<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> ApiResult<Self> {
        let Name(id) = Name::from_request_parts(parts, state).await?;
        id.parse().map(Self).map_err(|why| ApiError::new(404, format!("This is {why}.")))
    }
}

/// The name in the path. One that is not UTF-8 is empty, and so names nothing.
pub struct Name(pub String);

impl<S: Send + Sync> FromRequestParts<S> for Name {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> ApiResult<Self> {
        let name = Path::<String>::from_request_parts(parts, state).await;
        Ok(Self(name.map(|it| it.0).unwrap_or_default()))
    }
}

#[derive(IntoParams)]
#[into_params(parameter_in = Header, names("Idempotency-Key"))]
pub struct IdempotencyKey(
    /// A request that is repeated with the same key acts only once.
    pub Option<String>,
);

impl<S: Sync> FromRequestParts<S> for IdempotencyKey {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> ApiResult<Self> {
        let key = parts.headers.get("idempotency-key").map(|key| key.to_str().map(str::to_owned));
        key.transpose().map(Self).map_err(|_| ApiError::field("Idempotency-Key", "Use ASCII only."))
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// 100 unless given. More than 1,000 counts as 1,000.
    #[param(minimum = 1)]
    limit: Option<u32>,
    /// The `nextCursor` of the page before.
    pub cursor: Option<String>,
}

impl Paging {
    pub fn limit(&self) -> ApiResult<u32> {
        match self.limit {
            Some(0) => Err(ApiError::field("limit", "Must be 1 or more.")),
            limit => Ok(limit.unwrap_or(DEFAULT_LIMIT).min(MAX_LIMIT)),
        }
    }
}
