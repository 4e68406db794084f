//! Plans: graphs of steps, each of which is a child run.

mod a2a_tasks;
mod checking;
mod driver;
mod inputs;
mod settings;
mod state;
mod steps;
mod submissions;
mod trajectories;

pub use a2a_tasks::{A2aTasks, IncomingMessage};
pub use checking::PlanChecker;
pub use driver::{PlanCommand, PlanDriver};
pub use inputs::StepInputs;
pub use settings::PlanSettings;
pub use steps::Steps;
pub use store::a2a_tasks as stored_tasks;
pub use submissions::{Plans, Submission};
pub use trajectories::Trajectories;
