//! These routes manage todos.

use crate::{
    created::{Created, created},
    extract::{Id, IdempotencyKey, JsonObject, Paging, Query, non_empty},
    problems::ApiResult,
    state::Gateway,
};
use axum::{Extension, Json, extract::State, http::StatusCode};
use contract::{
    ImportedTodos, Page, Todo, TodoChange, TodoEdit, TodoFilter, TodoId, TodoImport, TodoPlace,
    parse_word_list,
};
use features::{caller::Caller, todos::Todos, tools::Tools};
use serde::Deserialize;
use serde_json::json;
use std::sync::Arc;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

/// These fields are ignored in a request, so that a todo can be sent back as it was read.
const READ_ONLY: [&str; 6] = ["id", "updatedBy", "runId", "why", "createdAt", "updatedAt"];

pub fn routes() -> OpenApiRouter<Gateway> {
    OpenApiRouter::new()
        .routes(routes!(list_todos, create_todo))
        .routes(routes!(get_todo, change_todo, delete_todo))
        .routes(routes!(list_todo_history))
        .routes(routes!(move_todo))
        .routes(routes!(import_todos))
        .routes(routes!(restore_todo))
}

/// Reads the body as an edit, in which null clears a field that can be empty.
fn parse_edit(JsonObject(mut fields): JsonObject) -> ApiResult<TodoEdit> {
    fields.retain(|name, _| !READ_ONLY.contains(&name.as_str()));
    if let Some(id) = fields.remove("projectId") {
        fields.entry("project").or_insert(id);
    }
    for (name, value) in fields.iter_mut().filter(|(_, value)| value.is_null()) {
        match name.as_str() {
            "description" | "agent" | "project" | "dueAt" | "notBefore" => *value = json!(""),
            "dependsOn" => *value = json!([]),
            _ => {}
        }
    }
    JsonObject(fields).read()
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct TodosQuery {
    /// One state, or several with commas between.
    state: Option<String>,
    list: Option<String>,
    agent: Option<String>,
    /// An id, a name, or `Department/Name`.
    project: Option<String>,
    /// Text to find in the title or the description.
    q: Option<String>,
}

/// List todos, by list and in each list's order
#[utoipa::path(get, path = "/api/todos", tag = "todos", params(TodosQuery, Paging),
    responses((status = 200, description = "A page of todos", body = Page<Todo>)))]
async fn list_todos(
    State(todos): State<Arc<Todos>>,
    Query(filter): Query<TodosQuery>,
    Query(paging): Query<Paging>,
) -> ApiResult<Json<Page<Todo>>> {
    let states = parse_word_list("state", &filter.state.unwrap_or_default())?;
    let [list, agent, project, text] =
        [filter.list, filter.agent, filter.project, filter.q].map(non_empty);
    let filter = TodoFilter { states, list, agent, project, text };
    Ok(Json(todos.list(&filter, paging.cursor.as_deref(), paging.limit()?).await?))
}

/// Create a todo
#[utoipa::path(post, path = "/api/todos", tag = "todos", request_body = TodoEdit,
    params(IdempotencyKey), responses((status = 201, description = "The todo", body = Todo)))]
async fn create_todo(
    State(tools): State<Arc<Tools>>,
    Extension(caller): Extension<Caller>,
    key: IdempotencyKey,
    body: JsonObject,
) -> ApiResult<Created<Todo>> {
    let todo = tools.create_todo(&caller, parse_edit(body)?, key.0.as_deref()).await?;
    Ok(created(format!("/api/todos/{}", todo.id), todo))
}

/// Import todos from Markdown
///
/// Each item of a list becomes a todo, with what is indented under it as its description. Prose,
/// code, tables and cancelled items do not. If any todo is refused, none is stored.
#[utoipa::path(post, path = "/api/todos/import", tag = "todos", request_body = TodoImport,
    params(IdempotencyKey),
    responses((status = 201, description = "The todos", body = ImportedTodos),
        (status = 200, description = "The todos of a dry run", body = ImportedTodos)))]
async fn import_todos(
    State(todos): State<Arc<Todos>>,
    key: IdempotencyKey,
    body: JsonObject,
) -> ApiResult<(StatusCode, Json<ImportedTodos>)> {
    let import: TodoImport = body.read()?;
    let status = if import.dry_run { StatusCode::OK } else { StatusCode::CREATED };
    Ok((status, Json(todos.import(import, key.0.as_deref()).await?)))
}

/// Read a todo
#[utoipa::path(get, path = "/api/todos/{id}", tag = "todos", params(("id" = String, Path)),
    responses((status = 200, description = "The todo", body = Todo)))]
async fn get_todo(State(todos): State<Arc<Todos>>, Id(id): Id<TodoId>) -> ApiResult<Json<Todo>> {
    Ok(Json(todos.get(&id).await?))
}

/// Change some fields of a todo
///
/// With a `version` that is stale, this is a 409. A change to its state or its work aborts the run
/// that was started for it.
#[utoipa::path(patch, path = "/api/todos/{id}", tag = "todos", params(("id" = String, Path)),
    request_body = TodoEdit, responses((status = 200, description = "The todo", body = Todo)))]
async fn change_todo(
    Extension(caller): Extension<Caller>,
    State(todos): State<Arc<Todos>>,
    Id(id): Id<TodoId>,
    body: JsonObject,
) -> ApiResult<Json<Todo>> {
    Ok(Json(todos.update(&caller, &id, parse_edit(body)?).await?))
}

/// Delete a todo
#[utoipa::path(delete, path = "/api/todos/{id}", tag = "todos", params(("id" = String, Path)),
    responses((status = 204, description = "It is deleted")))]
async fn delete_todo(State(todos): State<Arc<Todos>>, Id(id): Id<TodoId>) -> ApiResult<StatusCode> {
    todos.delete(&id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Bring a deleted todo back
#[utoipa::path(post, path = "/api/todos/{id}/restore", tag = "todos", params(("id" = String, Path)),
    responses((status = 200, description = "The todo", body = Todo)))]
async fn restore_todo(
    State(todos): State<Arc<Todos>>,
    Id(id): Id<TodoId>,
) -> ApiResult<Json<Todo>> {
    Ok(Json(todos.restore(&id).await?))
}

/// Put a todo before or after another
#[utoipa::path(post, path = "/api/todos/{id}/move", tag = "todos", params(("id" = String, Path)),
    request_body = TodoPlace, responses((status = 200, description = "The todo", body = Todo)))]
async fn move_todo(
    State(todos): State<Arc<Todos>>,
    Id(id): Id<TodoId>,
    body: JsonObject,
) -> ApiResult<Json<Todo>> {
    Ok(Json(todos.move_to(&id, &body.read()?).await?))
}

/// List a todo's changes and notes, newest first
#[utoipa::path(get, path = "/api/todos/{id}/history", tag = "todos",
    params(("id" = String, Path), Paging),
    responses((status = 200, description = "A page of entries", body = Page<TodoChange>)))]
async fn list_todo_history(
    State(todos): State<Arc<Todos>>,
    Id(id): Id<TodoId>,
    Query(paging): Query<Paging>,
) -> ApiResult<Json<Page<TodoChange>>> {
    Ok(Json(todos.history(&id, false, paging.cursor.as_deref(), paging.limit()?).await?))
}
