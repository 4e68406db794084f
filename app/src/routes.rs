//! The address of each page.

use crate::{confirm::ConfirmPage, pages::*, view::AnyView};
use leptos::{
    children::ToChildren,
    tachys::view::{any_view::IntoAny, iterators::StaticVec},
};
use leptos_router::{
    NestedRoute, PossibleRouteMatch,
    any_nested_route::{AnyNestedRoute, IntoAnyNestedRoute},
    components::{FlatRoutes, FlatRoutesProps},
    path,
};

/// Draws the page at the present address.
pub fn current_page() -> AnyView {
    let routes = ToChildren::to_children(|| StaticVec::from(all()));
    FlatRoutes(FlatRoutesProps::builder().fallback(NotFound).children(routes).build()).into_any()
}

fn route(
    path: impl PossibleRouteMatch + std::fmt::Debug + Clone + Send + 'static,
    page: fn() -> AnyView,
) -> AnyNestedRoute {
    NestedRoute::new(path, page).into_any_nested_route()
}

fn all() -> Vec<AnyNestedRoute> {
    vec![
        route(path!("/"), TodayPage),
        route(path!("/inbox"), InboxPage),
        route(path!("/settings"), SettingsPage),
        route(path!("/runs/abort"), ConfirmPage),
        route(path!("/runs/:id/compare"), ComparePage),
        route(path!("/runs"), RunsPage),
        route(path!("/runs/new"), NewRunPage),
        route(path!("/runs/:id"), RunPage),
        route(path!("/runs/:id/abort"), ConfirmPage),
        route(path!("/runs/:id/retry"), ConfirmPage),
        route(path!("/runs/:id/approval"), ApprovalPage),
        route(path!("/runs/:id/changes"), ChangesPage),
        route(path!("/plans/new"), PlanFormPage),
        route(path!("/runs/:id/amend"), PlanFormPage),
        route(path!("/schedules"), SchedulesPage),
        route(path!("/schedules/new"), EditorPage),
        route(path!("/schedules/import"), ImportPage),
        route(path!("/schedules/:id"), EditorPage),
        route(path!("/schedules/:id/delete"), ConfirmPage),
        route(path!("/settings/tokens/:id/revoke"), ConfirmPage),
        route(path!("/settings/add-model-server"), ModelServerPage),
        route(path!("/settings/model-servers/:id"), ModelServerPage),
        route(path!("/settings/model-servers/:id/remove"), ConfirmPage),
        route(path!("/settings/add-destination"), DestinationPage),
        route(path!("/settings/destinations/:id"), DestinationPage),
        route(path!("/settings/destinations/:id/remove"), ConfirmPage),
        route(path!("/spending"), SpendingPage),
        route(path!("/audit"), AuditPage),
        route(path!("/deleted"), DeletedPage),
        route(path!("/threads"), ThreadsPage),
        route(path!("/threads/:id"), ThreadPage),
        route(path!("/threads/:id/delete"), ConfirmPage),
        route(path!("/work-items"), WorkItemsPage),
        route(path!("/work-items/new"), WorkItemPage),
        route(path!("/work-items/:id"), WorkItemPage),
        route(path!("/work-items/:id/delete"), ConfirmPage),
        route(path!("/artifacts/:id"), ArtifactPage),
        route(path!("/teams"), TeamsPage),
        route(path!("/todos"), TodosPage),
        route(path!("/todos/:id"), TodoPage),
        route(path!("/projects"), ProjectsPage),
        route(path!("/projects/new"), NewProjectPage),
        route(path!("/review"), ReviewPage),
        route(path!("/files"), FilePage),
        route(path!("/files/edit"), FileEditorPage),
        route(path!("/skills/new"), NewSkillPage),
        route(path!("/agents/new"), NewAgentPage),
        route(path!("/projects/:id"), ProjectPage),
        route(path!("/runners/:id"), RunnerPage),
        route(path!("/skills"), SkillsPage),
        route(path!("/skills/details"), SkillPage),
        route(path!("/agents"), AgentsPage),
    ]
}
