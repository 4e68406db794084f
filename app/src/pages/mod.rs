//! One module for each page, or for a list and the pages of its items.

mod agents;
mod approval;
mod audit;
mod deleted;
mod editor;
mod files;
mod inbox;
mod plan;
mod projects;
mod run;
mod runner;
mod runs;
mod schedule_import;
mod schedules;
mod settings;
mod skills;
mod spending;
mod teams;
mod threads;
mod today;
mod todos;
mod work_items;

pub use agents::AgentsPage;
pub use approval::ApprovalPage;
pub use audit::AuditPage;
pub use deleted::DeletedPage;
pub use editor::{EditorPage, NewRunPage};
pub use files::{FileEditorPage, FilePage, NewAgentPage, NewProjectPage, NewSkillPage};
pub use inbox::InboxPage;
pub use plan::PlanFormPage;
pub use projects::{ProjectPage, ProjectsPage, ReviewPage};
pub use run::{ChangesPage, ComparePage, RunPage};
pub use runner::RunnerPage;
pub use runs::RunsPage;
pub use schedule_import::ImportPage;
pub use schedules::SchedulesPage;
pub use settings::{DestinationPage, ModelServerPage, SettingsPage};
pub use skills::{SkillPage, SkillsPage};
pub use spending::SpendingPage;
pub use teams::TeamsPage;
pub use threads::{ThreadPage, ThreadsPage};
pub use today::TodayPage;
pub use todos::{TodoPage, TodosPage};
pub use work_items::{ArtifactPage, WorkItemPage, WorkItemsPage};

use crate::{fault::Fault, loading::FaultPage, view::*};

#[component]
pub fn NotFound() -> AnyView {
    view! { <FaultPage fault=Fault::new(404, "Forge has no page at this address.") /> }
}
