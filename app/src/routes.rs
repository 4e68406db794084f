//! The address of each page, and the part of the wasm that holds its code.

use crate::{
    confirm::ConfirmPage,
    lazy_page::{LazyPage, Route, routes},
    pages::*,
    view::AnyView,
};
use leptos::{
    children::ToChildren,
    tachys::view::{any_view::IntoAny, iterators::StaticVec},
};
use leptos_router::{
    NestedRoute, PossibleRouteMatch,
    any_nested_route::IntoAnyNestedRoute,
    components::{FlatRoutes, FlatRoutesProps},
};

// The first address that matches is taken, so `/runs/:id` comes after `/runs/new`.
routes! {
    main {
        "/" => TodayPage,
        "/inbox" => InboxPage,
        "/runs/abort" => ConfirmPage,
        "/runs/:id/abort" => ConfirmPage,
        "/runs/:id/retry" => ConfirmPage,
        "/schedules/:id/delete" => ConfirmPage,
        "/settings/tokens/:id/revoke" => ConfirmPage,
        "/settings/model-servers/:id/remove" => ConfirmPage,
        "/settings/destinations/:id/remove" => ConfirmPage,
        "/threads/:id/delete" => ConfirmPage,
        "/work-items/:id/delete" => ConfirmPage,
    }
    setup {
        "/settings" => SettingsPage,
        "/runs/new" => NewRunPage,
        "/plans/new" => PlanFormPage,
        "/runs/:id/amend" => PlanFormPage,
        "/schedules" => SchedulesPage,
        "/schedules/new" => EditorPage,
        "/schedules/import" => ImportPage,
        "/schedules/:id" => EditorPage,
        "/settings/add-model-server" => ModelServerPage,
        "/settings/model-servers/:id" => ModelServerPage,
        "/settings/add-destination" => DestinationPage,
        "/settings/destinations/:id" => DestinationPage,
        "/spending" => SpendingPage,
        "/audit" => AuditPage,
        "/deleted" => DeletedPage,
        "/teams" => TeamsPage,
        "/runners/:id" => RunnerPage,
        "/agents" => AgentsPage,
    }
    work {
        "/threads" => ThreadsPage,
        "/threads/:id" => ThreadPage,
        "/work-items" => WorkItemsPage,
        "/work-items/new" => WorkItemPage,
        "/work-items/:id" => WorkItemPage,
        "/artifacts/:id" => ArtifactPage,
        "/todos" => TodosPage,
        "/todos/:id" => TodoPage,
        "/projects" => ProjectsPage,
        "/projects/new" => NewProjectPage,
        "/review" => ReviewPage,
        "/files" => FilePage,
        "/files/edit" => FileEditorPage,
        "/skills/new" => NewSkillPage,
        "/agents/new" => NewAgentPage,
        "/projects/:id" => ProjectPage,
        "/skills" => SkillsPage,
        "/skills/details" => SkillPage,
    }
    runs {
        "/runs/:id/compare" => ComparePage,
        "/runs" => RunsPage,
        "/runs/:id" => RunPage,
        "/runs/:id/approval" => ApprovalPage,
        "/runs/:id/changes" => ChangesPage,
    }
}

/// Draws the page at the present address.
pub fn current_page() -> AnyView {
    let nested = |Route { path, page }| NestedRoute::new(path, page).into_any_nested_route();
    let routes = move || StaticVec::from(Vec::from_iter(all().into_iter().map(nested)));
    let routes = ToChildren::to_children(routes);
    FlatRoutes(FlatRoutesProps::builder().fallback(NotFound).children(routes).build()).into_any()
}

pub fn page_at(path: &str) -> Option<LazyPage> {
    let matches = |route: &Route| route.path.test(path).is_some_and(|it| it.is_complete());
    Some(all().into_iter().find(matches)?.page)
}

/// Hydration cannot wait, so this must come first. Returns whether the code has arrived.
pub async fn load_code_for(path: &str) -> bool {
    match page_at(path) {
        Some(page) => (page.load)().await.is_some(),
        None => true,
    }
}
