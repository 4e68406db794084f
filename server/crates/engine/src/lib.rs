//! Builds the kernel, the features and the runtimes, and hands out their handles. It has no
//! behaviour of its own.

use chrono_tz::Tz;
use clients::{a2a::A2a, librechat::LibreChat, model, pages::Pages};
use features::{
    agents::Agents,
    alerts::{Alerts, Channels},
    assignments::Assignments,
    audit::AuditTrail,
    changes::Changes,
    checks::Checks,
    children::ChildRuns,
    cipher::Cipher,
    deliveries::Sender,
    destinations::Destinations,
    files::WorkspaceFiles,
    housekeeping::Housekeeping,
    inbox::{Inbox, LimitRaiser, WaitingRuns},
    librechat::{AgentSync, LibreChatMonitor},
    list_changes::ListChanges,
    model_servers::{ModelServers, ModelSettings},
    monitor::Monitor,
    notes::Notes,
    plans::{
        A2aTasks, PlanChecker, PlanDriver, PlanSettings, Plans, StepInputs, Steps, Trajectories,
    },
    projects::Projects,
    reporter::Reporter,
    runners::Runners,
    runs::{FollowUps, RunFiles, RunLists, RunRequests, Steering, Transcripts},
    schedules::{Preflights, Scheduler, Schedules},
    settings::Settings,
    sign_in::SignIn,
    skills::Skills,
    spending::Spending,
    teams::{TeamLeads, Teams},
    threads::{ThreadTurns, Threads},
    today::{Briefs, Tallies, TodaySummary},
    todos::Todos,
    tokens::Tokens,
    tools::Tools,
    trash::Trash,
    watchdog::Watchdog,
    work_items::WorkItems,
    workspace::{WorkspaceMirror, WorkspaceSettings},
};
use kernel::{Calendar, Extensions, Kernel, RunStreams, Runs, Tasks};
use mcp_client::Router;
use runtimes::{
    a2a::A2aRuntime,
    librechat::{LibreChatRuntime, SharedState},
    model::{ModelQueue, ModelRuntime, ModelServices},
};
use std::{ops::Deref, sync::Arc};
use store::Db;
use workspace::Workspace;

/// What the environment sets.
pub struct Config {
    pub zone: Tz,
    pub librechat: Option<clients::librechat::Settings>,
    pub workspace: WorkspaceSettings,
    pub plans: PlanSettings,
    pub models: ModelSettings,
    pub channels: Channels,
    /// The error says why there is no key to encrypt with.
    pub cipher: Result<Cipher, String>,
    /// It is false for a command that only looks, and starts no background work.
    pub is_serving: bool,
}

/// It is cheap to clone.
#[derive(Clone)]
pub struct Engine(Arc<Handles>);

pub struct Handles {
    pub a2a_tasks: Arc<A2aTasks>,
    pub agent_sync: Arc<AgentSync>,
    pub agents: Arc<Agents>,
    pub alerts: Arc<Alerts>,
    pub audit: Arc<AuditTrail>,
    pub briefs: Arc<Briefs>,
    pub calendar: Arc<Calendar>,
    pub changes: Arc<Changes>,
    pub destinations: Arc<Destinations>,
    pub files: Arc<WorkspaceFiles>,
    pub follow_ups: Arc<FollowUps>,
    pub inbox: Arc<Inbox>,
    pub librechat: Arc<LibreChatMonitor>,
    pub list_changes: Arc<ListChanges>,
    pub model_servers: Arc<ModelServers>,
    pub monitor: Arc<Monitor>,
    pub notes: Arc<Notes>,
    pub plan_checker: Arc<PlanChecker>,
    pub plan_driver: Arc<PlanDriver>,
    pub plans: Arc<Plans>,
    pub projects: Arc<Projects>,
    pub run_files: Arc<RunFiles>,
    pub run_lists: Arc<RunLists>,
    pub run_requests: Arc<RunRequests>,
    pub runners: Arc<Runners>,
    pub runs: Arc<Runs>,
    pub schedules: Arc<Schedules>,
    pub settings: Arc<Settings>,
    pub sign_in: Arc<SignIn>,
    pub skills: Arc<Skills>,
    pub spending: Arc<Spending>,
    pub steering: Arc<Steering>,
    pub streams: Arc<RunStreams>,
    pub tasks: Tasks,
    pub teams: Arc<Teams>,
    pub threads: Arc<Threads>,
    pub today: Arc<TodaySummary>,
    pub todos: Arc<Todos>,
    pub tokens: Arc<Tokens>,
    pub tools: Arc<Tools>,
    pub transcripts: Arc<Transcripts>,
    pub trash: Arc<Trash>,
    pub watchdog: Arc<Watchdog>,
    pub work_items: Arc<WorkItems>,
    pub workspace: Arc<WorkspaceMirror>,
    kernel: Kernel,
    preflights: Arc<Preflights>,
    reporter: Arc<Reporter>,
    scheduler: Arc<Scheduler>,
    sender: Arc<Sender>,
    team_leads: Arc<TeamLeads>,
}

impl Deref for Engine {
    type Target = Handles;

    fn deref(&self) -> &Handles {
        &self.0
    }
}

impl Engine {
    /// The engine answers requests at once, but does no background work until [`Engine::start`].
    pub async fn new(db: Db, config: Config) -> anyhow::Result<Self> {
        let Config { zone, librechat, workspace, plans, models, channels, cipher, is_serving } =
            config;
        let librechat_client = match librechat {
            Some(settings) => {
                let cipher = cipher.clone().map_err(anyhow::Error::msg)?;
                let shared = Arc::new(SharedState { db: db.clone(), cipher });
                Some(Arc::new(LibreChat::new(settings, shared)?))
            }
            None => None,
        };
        let folder = match &workspace.source {
            Some(Workspace::Folder(folder)) => Some(folder.clone()),
            _ => None,
        };
        let (secrets, plan_settings) = (plans.secrets.clone(), Arc::new(plans));
        let model_clients = (model::Client::new()?, Router::new(secrets.clone(), folder));

        let key_id = cipher.as_ref().ok().map(Cipher::id).filter(|_| is_serving);
        let kernel = Kernel::new(db, zone, key_id).await?;
        features::database::check_same_key(&kernel.db, key_id).await?;
        let k = &kernel;
        let destinations = Destinations::new(k, cipher.clone());
        let alerts = Alerts::new(k, channels, &destinations);
        let list_changes = ListChanges::new(k);
        let librechat = LibreChatMonitor::new(k, &alerts, librechat_client.clone());
        let model_servers = ModelServers::new(k, models, secrets, cipher.clone(), model_clients);
        let workspace = WorkspaceMirror::new(k, &alerts, workspace);
        let agents = Agents::new(k, &librechat);
        let projects = Projects::new(k, &workspace);
        let (skills, todos, work_items) =
            (Skills::new(k), Todos::new(k, &alerts), WorkItems::new(k));
        let (run_requests, run_lists) =
            (RunRequests::new(k, &librechat, &workspace), RunLists::new(k));
        let children = ChildRuns::new(k, &run_requests, &run_lists);
        let plan_checker = PlanChecker::new(k, &plan_settings);
        let plan_driver = PlanDriver::new(k, &alerts, &children, &plan_checker, &plan_settings);
        let plans = Plans::new(k, &children, &plan_checker);
        let step_inputs = Arc::new(StepInputs::default());
        let threads = Threads::new(k, &librechat, &agents, &list_changes);
        let scheduler = Scheduler::new(k, &alerts, kernel.calendar.now().await?);
        let reporter = Reporter::new(k, &alerts, &librechat, &scheduler);
        let checks = Checks::new(k, &workspace, &projects);
        let settings = Settings::new(k);
        let watchdog = Watchdog::new(k, &alerts, &workspace);
        let follow_ups = FollowUps::new(k, &agents, &threads);
        let schedules =
            Schedules::new(k, &librechat, &run_requests, &plan_checker, &scheduler, cipher);
        let limits = LimitRaiser::new(k, &settings, &schedules, &follow_ups);
        let changes = Changes::new(k, &workspace);
        let inbox = Inbox::new(
            k,
            &librechat,
            &workspace,
            &projects,
            &plan_driver,
            &model_servers,
            (limits, &schedules),
        );
        let today = TodaySummary::new(k, &librechat, &agents, &model_servers, &inbox);
        let (steering, team_leads) = (Steering::new(k), TeamLeads::new(k));
        let tools = Arc::new(Tools {
            steering: steering.clone(),
            calendar: kernel.calendar.clone(),
            schedules: schedules.clone(),
            db: kernel.db.clone(),
            alerts: alerts.clone(),
            agents: agents.clone(),
            workspace: workspace.clone(),
            projects: projects.clone(),
            skills: skills.clone(),
            todos: todos.clone(),
            children: children.clone(),
            plan_checker: plan_checker.clone(),
            plan_driver: plan_driver.clone(),
            plans: plans.clone(),
            model_servers: model_servers.clone(),
        });
        let model_services = ModelServices {
            db: kernel.db.clone(),
            runs: kernel.runs.clone(),
            agents: agents.clone(),
            list_changes: list_changes.clone(),
            model_servers: model_servers.clone(),
            plan_checker: plan_checker.clone(),
            run_requests: run_requests.clone(),
            threads: threads.clone(),
            tools: tools.clone(),
            work_items: work_items.clone(),
            ledger: kernel.ledger.clone(),
            queue: ModelQueue::new(k),
            answers: Default::default(),
            paid_servers: Default::default(),
            cache: Default::default(),
            setup: Default::default(),
        };

        kernel.registry.install(Extensions {
            runtimes: vec![
                LibreChatRuntime::new(k, librechat_client),
                A2aRuntime::new(k, A2a::new()?, &plan_settings, &step_inputs),
                ModelRuntime::new(model_services),
            ],
            hooks: vec![
                Arc::new(Assignments),
                Steps::new(&plan_driver, &step_inputs),
                children,
                // It comes after `children`, since it takes some of them out of the prompt again.
                Arc::new(ThreadTurns),
                team_leads.clone(),
                checks.clone(),
                workspace.clone(),
                Trajectories::new(k, &plan_settings, &step_inputs),
                WaitingRuns::new(&alerts),
                reporter.clone(),
            ],
            checks,
        });
        model_servers.refresh_mask().await?;

        Ok(Self(Arc::new(Handles {
            trash: Trash::new(k, &schedules, &todos),
            a2a_tasks: A2aTasks::new(k, &run_requests, &plan_checker, &plan_driver, &plans),
            agent_sync: AgentSync::new(k, &librechat),
            audit: AuditTrail::new(k),
            briefs: Briefs::new(k, &alerts, &inbox),
            preflights: Preflights::new(k, &scheduler, &workspace, Pages::new()?),
            sender: Sender::new(k, &alerts, &destinations),
            spending: Spending::new(k, &librechat),
            destinations,
            follow_ups,
            inbox,
            monitor: Monitor::new(k, &alerts, &librechat, &workspace, &settings, &watchdog),
            notes: Notes::new(k),
            runners: Runners::new(k, &alerts, &agents, &workspace),
            schedules,
            sign_in: SignIn::new(k),
            run_files: RunFiles::new(k),
            steering,
            teams: Teams::new(k, &agents),
            today,
            changes,
            files: WorkspaceFiles::new(k, &workspace),
            tokens: Tokens::new(k, &librechat),
            transcripts: Transcripts::new(k),
            calendar: kernel.calendar.clone(),
            runs: kernel.runs.clone(),
            streams: kernel.streams.clone(),
            tasks: kernel.tasks.clone(),
            agents,
            alerts,
            librechat,
            list_changes,
            model_servers,
            plan_checker,
            plan_driver,
            plans,
            projects,
            run_lists,
            run_requests,
            settings,
            skills,
            threads,
            todos,
            tools,
            watchdog,
            work_items,
            workspace,
            kernel,
            reporter,
            scheduler,
            team_leads,
        })))
    }

    /// Starts every background loop. [`Tasks::shut_down`] stops them.
    pub fn start(&self) {
        let kernel = &self.kernel;
        self.agent_sync.start(kernel);
        self.briefs.start(kernel);
        self.librechat.start(kernel);
        self.model_servers.start(kernel);
        self.monitor.start(kernel);
        self.plan_driver.start(kernel);
        self.preflights.start(kernel);
        self.reporter.start(kernel);
        self.runners.start(kernel);
        self.scheduler.start(kernel);
        self.sender.start(kernel);
        self.team_leads.start(kernel);
        self.watchdog.start(kernel);
        self.workspace.start(kernel);
        Housekeeping::new(kernel).start(kernel);
        Tallies::new(kernel).start(kernel);
        kernel.start();
    }
}
