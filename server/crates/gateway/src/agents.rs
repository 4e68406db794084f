use crate::{
    Gateway,
    extract::{Paging, Query},
    problems::Answer,
};
use axum::{Json, extract::State};
use contract::{Agent, Page};
use engine::Engine;
use utoipa_axum::{router::OpenApiRouter, routes};

pub fn routes() -> OpenApiRouter<Gateway> {
    OpenApiRouter::new().routes(routes!(list_agents))
}

/// List the agents that the service account saw when Forge last asked, by name
#[utoipa::path(get, path = "/api/agents", tag = "agents", params(Paging),
    responses((status = 200, description = "A page of agents", body = Page<Agent>)))]
async fn list_agents(
    State(engine): State<Engine>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Agent>>> {
    let (agents, limit) = (engine.connection().agents, paging.limit()?);
    let start = agents.iter().position(|agent| Some(&agent.id) == paging.cursor.as_ref());
    let rest = agents.into_iter().skip(start.map_or(0, |last| last + 1)).collect();
    Ok(Json(Page::from_overfetch(rest, limit, |agent| agent.id.clone())))
}
