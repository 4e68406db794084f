//! A simulated A2A agent, which answers as one built on the official Python SDK does.

mod routes;
mod tasks;

use crate::locked;
use axum::http::HeaderMap;
use serde::Deserialize;
use serde_json::Value;
use std::{
    collections::{HashMap, HashSet},
    io,
    sync::{Arc, Mutex},
    time::Duration,
};
use tokio::{net::TcpListener, sync::watch};
use tokio_util::task::AbortOnDropHandle;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Version {
    V03,
    V1,
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub version: Version,
    pub streams: bool,
    pub has_card: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { version: Version::V1, streams: true, has_card: true }
    }
}

/// What the agent does next. After the last, its task is completed.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Move {
    /// One more piece of its artifact.
    Say(String),
    Data(Value),
    Remark(String),
    Pause(Duration),
    Gate(String),
    /// Needs input, and then says what it was told.
    Ask(String),
    /// Ends in this state, as 0.3 names it, with this message.
    End(String, String),
    /// These two make no task, and come alone.
    Message(String),
    Refuse {
        status: u16,
        headers: Vec<(String, String)>,
    },
}

/// A message that asked for a new task.
#[derive(Clone, Debug)]
pub struct Received {
    pub text: String,
    pub data: Value,
    pub headers: HeaderMap,
}

type Director = Box<dyn Fn(&Received) -> Vec<Move> + Send>;

struct World {
    options: Options,
    url: String,
    director: Mutex<Director>,
    received: Mutex<Vec<Received>>,
    tasks: Mutex<HashMap<String, Arc<tasks::Task>>>,
    open_gates: watch::Sender<HashSet<String>>,
}

pub struct Agent {
    world: Arc<World>,
    _server: AbortOnDropHandle<io::Result<()>>,
}

impl Agent {
    /// `director` chooses what it does with each message.
    pub async fn start(
        options: Options,
        director: impl Fn(&Received) -> Vec<Move> + Send + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let (received, tasks, open_gates) = Default::default();
        let (url, director) = (
            format!("http://{}/", listener.local_addr()?),
            Mutex::new(Box::new(director) as Director),
        );
        let world = Arc::new(World { options, url, director, received, tasks, open_gates });
        let listener =
            axum::serve::ListenerExt::tap_io(listener, |socket| _ = socket.set_nodelay(true));
        let server = axum::serve(listener, routes::router(world.clone())).into_future();
        Ok(Self { world, _server: AbortOnDropHandle::new(tokio::spawn(server)) })
    }

    pub fn url(&self) -> &str {
        &self.world.url
    }

    /// With its port.
    pub fn host(&self) -> &str {
        self.url().trim_start_matches("http://").trim_end_matches('/')
    }

    pub fn open_gate(&self, name: &str) {
        self.world.open_gates.send_modify(|open| _ = open.insert(name.to_owned()));
    }

    pub fn received(&self) -> Vec<Received> {
        locked(&self.world.received).clone()
    }

    /// How many of its tasks are in this state, as 0.3 names it.
    pub fn count(&self, state: &str) -> usize {
        locked(&self.world.tasks).values().filter(|task| task.state() == state).count()
    }

    /// As a restart does to one that keeps them in memory.
    pub fn forget_tasks(&self) {
        locked(&self.world.tasks).drain().for_each(|(_, task)| task.cut_off());
    }
}
