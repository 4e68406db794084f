//! These routes steer a run, and give the files that its agent has made.

use crate::{
    Gateway,
    extract::{Id, IdempotencyKey, JsonObject},
    problems::ApiResult,
};
use axum::{
    Json,
    body::Body,
    extract::{Path, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use contract::{Page, Run, RunFile, RunId, SteerRequest};
use features::{
    caller::Caller,
    runs::{RunFiles, Steering},
};
use std::sync::Arc;
use utoipa_axum::{router::OpenApiRouter, routes};

pub fn routes() -> OpenApiRouter<Gateway> {
    OpenApiRouter::new()
        .routes(routes!(steer_run))
        .routes(routes!(list_files))
        .routes(routes!(download_file))
}

/// Send a message to a live run
///
/// The agent reads it before its next step. The answer is a 409 if the run is not at work, or if
/// its `canSteer` is false and `interrupt` is not set.
#[utoipa::path(post, path = "/api/runs/{id}/steer", tag = "runs",
    params(("id" = String, Path), IdempotencyKey), request_body = SteerRequest,
    responses((status = 202, description = "The run", body = Run)))]
async fn steer_run(
    State(steering): State<Arc<Steering>>,
    Id(id): Id<RunId>,
    key: IdempotencyKey,
    body: JsonObject,
) -> ApiResult<(StatusCode, Json<Run>)> {
    let run = steering.steer(&Caller::operator(), &id, body.read()?, key.0.as_deref()).await?;
    Ok((StatusCode::ACCEPTED, Json(run)))
}

/// List the files that a run's agent has made
#[utoipa::path(get, path = "/api/runs/{id}/files", tag = "runs", params(("id" = String, Path)),
    responses((status = 200, description = "All of them", body = Page<RunFile>)))]
async fn list_files(
    State(files): State<Arc<RunFiles>>,
    Id(id): Id<RunId>,
) -> ApiResult<Json<Page<RunFile>>> {
    Ok(Json(Page { items: files.list(&id).await?, next_cursor: None }))
}

/// Download a file that a run's agent has made
#[utoipa::path(get, path = "/api/runs/{id}/files/{fileId}", tag = "runs",
    params(("id" = String, Path), ("fileId" = String, Path)),
    responses((status = 200, description = "The file", body = String,
        content_type = "application/octet-stream")))]
async fn download_file(
    State(files): State<Arc<RunFiles>>,
    Path((run, id)): Path<(String, String)>,
) -> ApiResult<Response> {
    let run = run.parse().map_err(|_| kernel::Error::NotFound("run"))?;
    let (file, content) = files.download(&run, &id).await?;
    let name = String::from_iter(url::form_urlencoded::byte_serialize(file.name.as_bytes()));
    let name = name.replace('+', "%20").replace('*', "%2A");
    // An agent has written the file, so a browser must save it and never show it.
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename*=UTF-8''{name}")),
    ];
    Ok((headers, Body::from_stream(content)).into_response())
}
