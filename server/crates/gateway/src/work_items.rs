//! These routes manage work items and their artifacts.

use crate::{
    created::{Created, created},
    extract::{Id, IdempotencyKey, JsonObject, Paging, Query, non_empty},
    problems::ApiResult,
    state::Gateway,
};
use axum::{
    Json,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
};
use contract::{
    Artifact, ArtifactId, ArtifactKind, NewArtifact, Page, WorkItem, WorkItemFilter, WorkItemId,
    WorkItemKind, WorkItemSpec, parse_word_list,
};
use features::work_items::WorkItems;
use serde::Deserialize;
use std::sync::Arc;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

/// These fields are ignored in a request, so that a work item can be sent back as it was read.
const READ_ONLY: [&str; 3] = ["id", "createdAt", "updatedAt"];

pub fn routes() -> OpenApiRouter<Gateway> {
    OpenApiRouter::new()
        .routes(routes!(list_work_items, create_work_item))
        .routes(routes!(get_work_item, change_work_item, delete_work_item))
        .routes(routes!(list_artifacts, add_artifact))
        .routes(routes!(get_artifact))
        .routes(routes!(download_artifact))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct WorkItemsQuery {
    /// One status, or several with commas between.
    status: Option<String>,
    #[serde(rename = "type")]
    kind: Option<WorkItemKind>,
    /// Text to find in the title, the description, the owner or the assignee.
    q: Option<String>,
}

/// List work items, latest change first
#[utoipa::path(get, path = "/api/work-items", tag = "threads", params(WorkItemsQuery, Paging),
    responses((status = 200, description = "A page of work items", body = Page<WorkItem>)))]
async fn list_work_items(
    State(work_items): State<Arc<WorkItems>>,
    Query(WorkItemsQuery { status, kind, q }): Query<WorkItemsQuery>,
    Query(paging): Query<Paging>,
) -> ApiResult<Json<Page<WorkItem>>> {
    let statuses = parse_word_list("status", &status.unwrap_or_default())?;
    let filter = WorkItemFilter { statuses, kind, text: non_empty(q) };
    Ok(Json(work_items.list(&filter, paging.cursor.as_deref(), paging.limit()?).await?))
}

/// Create a work item
#[utoipa::path(post, path = "/api/work-items", tag = "threads", request_body = WorkItemSpec,
    params(IdempotencyKey),
    responses((status = 201, description = "The work item", body = WorkItem)))]
async fn create_work_item(
    State(work_items): State<Arc<WorkItems>>,
    key: IdempotencyKey,
    body: JsonObject,
) -> ApiResult<Created<WorkItem>> {
    let item = work_items.create(body.read_strict(&READ_ONLY)?, key.0.as_deref()).await?;
    Ok(created(format!("/api/work-items/{}", item.id), item))
}

/// Read a work item
#[utoipa::path(get, path = "/api/work-items/{id}", tag = "threads", params(("id" = String, Path)),
    responses((status = 200, description = "The work item", body = WorkItem)))]
async fn get_work_item(
    State(work_items): State<Arc<WorkItems>>,
    Id(id): Id<WorkItemId>,
) -> ApiResult<Json<WorkItem>> {
    Ok(Json(work_items.get(&id).await?))
}

/// Change a work item
///
/// A field that is left out stays as it is, and null clears one.
#[utoipa::path(put, path = "/api/work-items/{id}", tag = "threads", params(("id" = String, Path)),
    request_body = WorkItemSpec,
    responses((status = 200, description = "The work item", body = WorkItem)))]
async fn change_work_item(
    State(work_items): State<Arc<WorkItems>>,
    Id(id): Id<WorkItemId>,
    body: JsonObject,
) -> ApiResult<Json<WorkItem>> {
    let change = |old: &WorkItemSpec| body.merged_onto(old).read_strict(&READ_ONLY);
    Ok(Json(work_items.update(&id, change).await?))
}

/// Delete a work item, with its artifacts
#[utoipa::path(delete, path = "/api/work-items/{id}", tag = "threads",
    params(("id" = String, Path)),
    responses((status = 204, description = "It is deleted")))]
async fn delete_work_item(
    State(work_items): State<Arc<WorkItems>>,
    Id(id): Id<WorkItemId>,
) -> ApiResult<StatusCode> {
    work_items.delete(&id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List a work item's artifacts, by name
#[utoipa::path(get, path = "/api/work-items/{id}/artifacts", tag = "threads",
    params(("id" = String, Path)),
    responses((status = 200, description = "All of them", body = Page<Artifact>)))]
async fn list_artifacts(
    State(work_items): State<Arc<WorkItems>>,
    Id(id): Id<WorkItemId>,
) -> ApiResult<Json<Page<Artifact>>> {
    Ok(Json(Page { items: work_items.artifacts(&id).await?, next_cursor: None }))
}

/// Add an artifact, or a version of one
#[utoipa::path(post, path = "/api/work-items/{id}/artifacts", tag = "threads",
    params(("id" = String, Path)), request_body = NewArtifact,
    responses((status = 201, description = "The artifact", body = Artifact)))]
async fn add_artifact(
    State(work_items): State<Arc<WorkItems>>,
    Id(id): Id<WorkItemId>,
    body: JsonObject,
) -> ApiResult<Created<Artifact>> {
    let artifact = work_items.add_artifact(&id, body.read()?).await?;
    Ok(created(format!("/api/artifacts/{}", artifact.id), artifact))
}

/// Read an artifact's name, type and versions
#[utoipa::path(get, path = "/api/artifacts/{id}", tag = "threads", params(("id" = String, Path)),
    responses((status = 200, description = "The artifact", body = Artifact)))]
async fn get_artifact(
    State(work_items): State<Arc<WorkItems>>,
    Id(id): Id<ArtifactId>,
) -> ApiResult<Json<Artifact>> {
    Ok(Json(work_items.artifact(&id, None).await?.0))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct VersionQuery {
    /// The latest unless given.
    version: Option<u32>,
}

/// Download one version of an artifact
#[utoipa::path(get, path = "/api/artifacts/{id}/content", tag = "threads",
    params(("id" = String, Path), VersionQuery),
    responses((status = 200, description = "Plain text, or the image", content_type = "*/*",
        body = String)))]
async fn download_artifact(
    State(work_items): State<Arc<WorkItems>>,
    Id(id): Id<ArtifactId>,
    Query(query): Query<VersionQuery>,
) -> ApiResult<impl IntoResponse> {
    let (artifact, content) = work_items.artifact(&id, query.version).await?;
    let image =
        rules::work_items::decode_image(&content).filter(|_| artifact.kind == ArtifactKind::Image);
    let (kind, bytes) = image.unwrap_or(("text/plain; charset=utf-8", content.into()));
    // An agent's SVG must never open as a page of Forge's.
    Ok(([(header::CONTENT_TYPE, kind), (header::CONTENT_DISPOSITION, "attachment")], bytes))
}
