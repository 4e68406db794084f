//! The parts of Forge that an agent on the model runtime works with.

use super::{cache::CascadeCache, queue::ModelQueue, setup::SetupCache};
use features::{
    agents::Agents, list_changes::ListChanges, model_servers::ModelServers, plans::PlanChecker,
    runs::RunRequests, threads::Threads, tools::Tools, work_items::WorkItems,
};
use kernel::{Ledger, Runs};
use parking_lot::Mutex;
use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Instant,
};
use store::Db;

pub struct ModelServices {
    pub db: Db,
    pub runs: Arc<Runs>,
    pub agents: Arc<Agents>,
    pub list_changes: Arc<ListChanges>,
    pub model_servers: Arc<ModelServers>,
    pub plan_checker: Arc<PlanChecker>,
    pub run_requests: Arc<RunRequests>,
    pub threads: Arc<Threads>,
    pub tools: Arc<Tools>,
    pub work_items: Arc<WorkItems>,
    pub ledger: Arc<Ledger>,
    /// When each model server last began a reply to this process.
    pub answers: Mutex<HashMap<String, Instant>>,
    /// The model servers that have reported a cost, and so are not free wherever they are.
    pub paid_servers: Mutex<HashSet<String>>,
    pub queue: Arc<ModelQueue>,
    pub cache: CascadeCache,
    pub setup: SetupCache,
}
