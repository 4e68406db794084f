//! A LibreChat server with one account and a scripted model, faults included.
//!
//! It copies what the recordings show, also where that is a bug: a client that works here has met
//! the same traps as one that talks to the real server.

mod account;
mod agents;
mod clock;
mod history;
mod json;
mod keywords;
mod limits;
mod mcp;
mod options;
mod routes;
mod runs;
mod script;
mod stats;
mod world;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use axum::serve::ListenerExt;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use self::agents::{Purpose, Settings};
use self::json::Document;
pub use self::options::{Access, Agent, MODEL, Options, PROVIDER, Version};
pub use self::script::{Fault, Restart, Step};
pub use self::stats::{Start, Stats};
use self::world::Shared;

pub const EMAIL: &str = "forge@example.com";
pub const PASSWORD: &str = "simulated-password";
/// The address of the only other user, with whom an agent can be shared.
pub const FRIEND: &str = "friend@example.com";
/// For the routes under `/api/agents/v1`.
pub const API_KEY: &str = "sk-simulated";
/// Listed, and named "Worker".
pub const AGENT: &str = "agent_worker";
/// Runnable and readable but not listed, like another account's agent for an ADMIN.
pub const UNLISTED_AGENT: &str = "agent_unlisted";
/// Answers 403.
pub const PRIVATE_AGENT: &str = "agent_private";
/// Listed, and named "Broken". Its model is not offered.
pub const BROKEN_AGENT: &str = "agent_broken";
/// The gate at which a prompt with the word `APPROVAL` waits.
pub const APPROVAL_GATE: &str = "approval";

const PATIENCE: Duration = Duration::from_secs(60);

/// A running simulator. It stops when dropped.
///
/// A control takes effect before it returns: after `open_gate`, the runs have already moved on.
pub struct LibreChat {
    address: SocketAddr,
    shared: Shared,
}

impl LibreChat {
    pub async fn start(options: Options) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, options.port)).await?;
        let address = listener.local_addr()?;
        // Without this, a small frame can wait 40 ms for the previous one's acknowledgement.
        let listener = listener.tap_io(|connection| _ = connection.set_nodelay(true));
        let shared = Shared::new(options);
        let server = axum::serve(listener, routes::router(shared.clone()))
            .with_graceful_shutdown(shared.shutdown.clone().cancelled_owned());
        tokio::spawn(server.into_future());
        tokio::spawn(shared.clone().keep_time());
        tokio::spawn(shared.clone().send_calls());
        Ok(Self { address, shared })
    }

    /// `http://127.0.0.1:PORT`
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Queues a script. Each accepted start takes the front one, whatever its agent and prompt.
    pub fn script_next(&self, steps: Vec<Step>) {
        self.shared.update(|world| world.scripts.push_back(steps));
    }

    /// Lets `director` choose the script of each accepted start that finds none queued, given the
    /// agent's name. `None` leaves the choice to the agent's script or the prompt's keywords.
    ///
    /// It is called with the simulator locked, so it must not use these controls.
    pub fn direct(
        &self,
        director: impl Fn(&Start, &str) -> Option<Vec<Step>> + Send + Sync + 'static,
    ) {
        self.shared.update(|world| world.director = Some(Box::new(director)));
    }

    /// Adds an MCP server as `librechat.yaml` does, with a bearer token and the conversation's id in
    /// `X-Conversation-Id`. If it is down or refuses, it is known but has no tools.
    ///
    /// v0.8.5 has shaken hands and listed the tools when this returns. v0.8.8 does both only for a
    /// run's call, and never shows the tools.
    pub async fn connect_mcp(&self, server: &str, url: &str, token: &str) {
        self.shared.connect_mcp(server, mcp::Endpoint::new(url, token)).await;
    }

    /// Adds an MCP server whose tools both versions list. A call to it fails as if it were down.
    pub fn offer_tools(&self, server: &str, tools: &[&str]) {
        let offering = mcp::Server::offering(tools);
        self.shared.update(|world| world.mcp.servers.insert(server.to_owned(), offering));
    }

    /// The gate stays open, also for runs that reach it later.
    pub fn open_gate(&self, name: &str) {
        self.shared.update(|world| world.open_gates.insert(name.to_owned()));
    }

    /// Queues a fault, which strikes the next request of its kind that has a valid token.
    pub fn fault_next(&self, fault: Fault) {
        self.shared.update(|world| world.faults.push_back(fault));
    }

    /// Cuts every open stream. The runs go on.
    pub fn cut_streams(&self) {
        self.shared.update(|world| world.cut_streams());
    }

    /// What Redis does to a run at 20 minutes: no route finds it, yet it goes on and stores its reply.
    pub fn lose_sight_of_runs(&self) {
        self.shared.update(|world| world.lose_sight_of_runs());
    }

    /// Forgets the runs and the rate limits. Messages, logins and bans survive.
    pub fn restart(&self, how: Restart) {
        self.shared.update(|world| world.restart(how));
    }

    /// Cuts the streams and answers 502 to everything, as a proxy does. The runs go on.
    pub fn set_down(&self, down: bool) {
        self.shared.update(|world| {
            world.down = down;
            if down {
                world.cut_streams();
            }
        });
    }

    /// The access tokens issued so far get 401, whatever their `exp` says.
    pub fn expire_tokens(&self) {
        self.shared.update(|world| world.account.expire_tokens(world.now));
    }

    /// The refresh cookies issued so far get 401. Access tokens stay valid.
    pub fn end_sessions(&self) {
        self.shared.update(|world| world.account.end_sessions());
    }

    /// Bans the account for two hours and ends its sessions.
    pub fn ban(&self) {
        self.shared.update(|world| world.account.ban(world.now));
    }

    /// The Stop button in LibreChat. Does nothing if the conversation has no run.
    pub fn abort_as_person(&self, conversation_id: &str) {
        self.shared.update(|world| world.abort(conversation_id));
    }

    /// The expanded agent, plus `sharedWith`: the addresses of the other users who have a role on it.
    /// Of several with this name, the last one written.
    pub fn agent_named(&self, name: &str) -> Option<Value> {
        self.shared.read(|world| {
            let agent = world.agents.iter().find(|agent| agent.text("name") == name)?;
            let guests = json!({"sharedWith": agent.sharing.guests()});
            Some(agent.expanded(world.options.version).with(guests))
        })
    }

    /// A person's edit in LibreChat. It works as a `PATCH` does. Panics on a bad id or field.
    pub fn edit_agent(&self, id: &str, fields: Value) {
        let settings = Settings::parse(&fields, Purpose::Update).expect("the edit is valid");
        let exists = self
            .shared
            .update(|world| world.agents.update(id, settings, &world.mcp, world.now).is_some());
        assert!(exists, "there is no agent {id}");
    }

    /// A person deletes the agent in LibreChat. Its runs go on.
    pub fn delete_agent(&self, id: &str) {
        self.shared.update(|world| world.agents.delete(id));
    }

    /// Moves the clock forward, playing on the way whatever falls due.
    pub fn skip_time(&self, duration: Duration) {
        self.shared.update(|world| world.clock.skip(duration));
    }

    pub fn stats(&self) -> Stats {
        self.shared.read(|world| world.stats())
    }

    /// Returns once `condition` holds. Panics with `what` after a minute.
    pub async fn wait_until(&self, what: &str, condition: impl Fn(&Stats) -> bool) {
        if tokio::time::timeout(PATIENCE, self.shared.until(condition)).await.is_err() {
            panic!("gave up waiting until {what}: {:#?}", self.stats());
        }
    }
}

impl Drop for LibreChat {
    fn drop(&mut self) {
        self.shared.shutdown.cancel();
        self.restart(Restart::Kill);
    }
}
