//! These routes manage, preview and run schedules.

use crate::{
    created::{Created, created, created_run},
    extract::{Id, IdempotencyKey, JsonObject, Paging, Query},
    problems::{ApiError, ApiResult},
    state::Gateway,
};
use axum::{
    Json,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
};
use contract::{
    ImportedSchedule, Page, Preview, Run, SavedSchedule, Schedule, ScheduleId, ScheduleSpec, Time,
    Trigger,
};
use features::schedules::Schedules;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::sync::Arc;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

/// These fields are ignored in a request, so that a schedule can be sent back as it was read.
const READ_ONLY: [&str; 9] = [
    "id",
    "webhookToken",
    "warnings",
    "pausedReason",
    "trialAt",
    "trials",
    "nextFireAt",
    "createdAt",
    "updatedAt",
];

pub fn routes() -> OpenApiRouter<Gateway> {
    OpenApiRouter::new()
        .routes(routes!(list_schedules, create_schedule))
        .routes(routes!(preview_schedule))
        .routes(routes!(get_schedule, replace_schedule, change_schedule, delete_schedule))
        .routes(routes!(run_schedule))
        .routes(routes!(replace_token))
        .routes(routes!(export_schedules))
        .routes(routes!(import_schedules))
}

/// List schedules, oldest first
#[utoipa::path(get, path = "/api/schedules", tag = "schedules", params(Paging),
    responses((status = 200, description = "A page of schedules", body = Page<Schedule>)))]
async fn list_schedules(
    State(schedules): State<Arc<Schedules>>,
    Query(paging): Query<Paging>,
) -> ApiResult<Json<Page<Schedule>>> {
    Ok(Json(schedules.list(paging.cursor.as_deref(), paging.limit()?).await?))
}

/// Create a schedule
#[utoipa::path(post, path = "/api/schedules", tag = "schedules", request_body = ScheduleSpec,
    params(IdempotencyKey),
    responses((status = 201, description = "The schedule", body = SavedSchedule)))]
async fn create_schedule(
    State(schedules): State<Arc<Schedules>>,
    key: IdempotencyKey,
    body: JsonObject,
) -> ApiResult<Created<SavedSchedule>> {
    let saved = schedules.create(body.read_strict(&READ_ONLY)?, key.0.as_deref()).await?;
    Ok(created(format!("/api/schedules/{}", saved.schedule.id), saved))
}

/// Read a schedule
#[utoipa::path(get, path = "/api/schedules/{id}", tag = "schedules", params(("id" = String, Path)),
    responses((status = 200, description = "The schedule", body = Schedule)))]
async fn get_schedule(
    State(schedules): State<Arc<Schedules>>,
    Id(id): Id<ScheduleId>,
) -> ApiResult<Json<Schedule>> {
    Ok(Json(schedules.get(&id).await?))
}

/// Replace a schedule
#[utoipa::path(put, path = "/api/schedules/{id}", tag = "schedules", params(("id" = String, Path)),
    request_body = ScheduleSpec,
    responses((status = 200, description = "The schedule", body = SavedSchedule)))]
async fn replace_schedule(
    State(schedules): State<Arc<Schedules>>,
    Id(id): Id<ScheduleId>,
    body: JsonObject,
) -> ApiResult<Json<SavedSchedule>> {
    let spec = body.read_strict(&READ_ONLY)?;
    Ok(Json(schedules.update(&id, |_| Ok::<_, ApiError>(spec)).await?))
}

/// Change some fields of a schedule
///
/// Each field that is sent replaces the old one whole, and null restores its default.
/// `{"enabled": false}` pauses the schedule. A trigger that is sent replaces the old trigger.
#[utoipa::path(patch, path = "/api/schedules/{id}", tag = "schedules",
    params(("id" = String, Path)), request_body = Object,
    responses((status = 200, description = "The schedule", body = SavedSchedule)))]
async fn change_schedule(
    State(schedules): State<Arc<Schedules>>,
    Id(id): Id<ScheduleId>,
    body: JsonObject,
) -> ApiResult<Json<SavedSchedule>> {
    // Beside other fields, this may only echo what the client has read.
    let pauses = body.0.len() == 1 && body.0.get("enabled") == Some(&Value::Bool(false));
    let mut saved = schedules.update(&id, |old| patched(&old.spec, body)).await?;
    if pauses {
        saved.schedule = schedules.keep_paused(&id).await?.unwrap_or(saved.schedule);
    }
    Ok(Json(saved))
}

fn patched(old: &ScheduleSpec, JsonObject(mut sent): JsonObject) -> ApiResult<ScheduleSpec> {
    let is_set = |value: &Value| {
        !value.is_null() && *value != false && value.as_array().is_none_or(|it| !it.is_empty())
    };
    if Trigger::FIELDS.iter().any(|field| sent.get(*field).is_some_and(is_set)) {
        for field in Trigger::FIELDS {
            sent.entry(field).or_insert(Value::Null);
        }
    }
    if let Some(notes) = sent.get_mut("notes").filter(|it| it.is_null()) {
        *notes = "".into();
    }
    JsonObject(sent).merged_onto(old).read_strict(&READ_ONLY)
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct NewToken {
    webhook_token: String,
}

/// Give a schedule's webhook a new token
///
/// The old one stops working at once.
#[utoipa::path(post, path = "/api/schedules/{id}/token", tag = "schedules",
    params(("id" = String, Path)),
    responses((status = 200, description = "The token, this once", body = NewToken)))]
async fn replace_token(
    State(schedules): State<Arc<Schedules>>,
    Id(id): Id<ScheduleId>,
) -> ApiResult<Json<NewToken>> {
    Ok(Json(NewToken { webhook_token: schedules.replace_token(&id).await? }))
}

/// Download all schedules as YAML
#[utoipa::path(get, path = "/api/schedules/export", tag = "schedules",
    responses((status = 200, description = "The file", body = String)))]
async fn export_schedules(State(schedules): State<Arc<Schedules>>) -> ApiResult<impl IntoResponse> {
    let headers = [
        (header::CONTENT_TYPE, "application/yaml; charset=utf-8"),
        (header::CONTENT_DISPOSITION, "attachment; filename=\"schedules.yaml\""),
    ];
    Ok((headers, schedules.export().await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Import {
    /// The YAML.
    text: String,
    /// Only say what would happen.
    #[serde(default)]
    dry_run: bool,
}

/// Create and change schedules from YAML
///
/// Either all of the file is stored or none of it. Schedules that it does not have stay.
#[utoipa::path(post, path = "/api/schedules/import", tag = "schedules", request_body = Import,
    responses((status = 200, description = "One for each", body = Page<ImportedSchedule>)))]
async fn import_schedules(
    State(schedules): State<Arc<Schedules>>,
    body: JsonObject,
) -> ApiResult<Json<Page<ImportedSchedule>>> {
    let Import { text, dry_run } = body.read()?;
    Ok(Json(Page { items: schedules.import(&text, dry_run).await?, next_cursor: None }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct DeleteQuery {
    /// Also abort its runs that have begun.
    abort: Option<bool>,
}

/// Delete a schedule
///
/// Its runs stay. One that has begun goes on, and those that are queued are aborted.
#[utoipa::path(delete, path = "/api/schedules/{id}", tag = "schedules",
    params(("id" = String, Path), DeleteQuery),
    responses((status = 204, description = "It is deleted")))]
async fn delete_schedule(
    State(schedules): State<Arc<Schedules>>,
    Id(id): Id<ScheduleId>,
    Query(query): Query<DeleteQuery>,
) -> ApiResult<StatusCode> {
    schedules.delete(&id, query.abort.unwrap_or_default()).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Run a schedule now
///
/// The overlap policy and `onlyIf` apply, so the run may be `skipped`. A paused schedule runs too.
#[utoipa::path(post, path = "/api/schedules/{id}/run", tag = "schedules",
    params(("id" = String, Path), IdempotencyKey),
    responses((status = 201, description = "The run", body = Run)))]
async fn run_schedule(
    State(schedules): State<Arc<Schedules>>,
    Id(id): Id<ScheduleId>,
    key: IdempotencyKey,
) -> ApiResult<Created<Run>> {
    Ok(created_run(schedules.run_now(&id, key.0.as_deref()).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(rename_all = "camelCase")]
struct PreviewQuery {
    cron: Option<String>,
    /// An interval, in place of `cron`.
    every_seconds: Option<u32>,
    /// UTC unless given.
    timezone: Option<String>,
    /// Now unless given.
    #[param(value_type = Option<String>, format = DateTime)]
    after: Option<Time>,
    /// 5 unless given.
    #[param(minimum = 1, maximum = 100)]
    count: Option<u32>,
}

/// Describe a cron expression or an interval, and list its next fires
#[utoipa::path(get, path = "/api/schedules/preview", tag = "schedules", params(PreviewQuery),
    responses((status = 200, description = "The preview", body = Preview)))]
async fn preview_schedule(
    State(schedules): State<Arc<Schedules>>,
    Query(query): Query<PreviewQuery>,
) -> ApiResult<Json<Preview>> {
    let PreviewQuery { cron, every_seconds, timezone, after, count } = query;
    let spec = ScheduleSpec {
        cron,
        every_seconds,
        timezone: timezone.unwrap_or("UTC".to_owned()),
        ..ScheduleSpec::default()
    };
    Ok(Json(schedules.preview(spec, None, after, count.unwrap_or(5))?))
}
