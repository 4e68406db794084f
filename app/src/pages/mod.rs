mod editor;
mod inbox;
mod run;
mod runs;
mod schedules;
mod settings;
mod today;

pub use editor::{EditorPage, NewRunPage};
pub use inbox::InboxPage;
pub use run::{ComparePage, RunPage};
pub use runs::RunsPage;
pub use schedules::SchedulesPage;
pub use settings::SettingsPage;
pub use today::TodayPage;

use crate::fault::{Fault, FaultPage};
use leptos::prelude::*;

#[component]
pub fn NotFound() -> impl IntoView {
    view! { <FaultPage fault=Fault::new(404, "Forge has no page at this address.") /> }.into_any()
}
