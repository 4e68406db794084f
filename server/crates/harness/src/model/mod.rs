//! A simulated OpenAI-compatible server, which streams as llama.cpp's does.

mod routes;

use crate::locked;
use serde::Deserialize;
use serde_json::Value;
use std::{
    collections::{HashSet, VecDeque},
    io,
    sync::{Arc, Mutex},
    time::Duration,
};
use tokio::{net::TcpListener, sync::watch};
use tokio_util::task::AbortOnDropHandle;

/// What it reports as loaded.
pub const MODEL: &str = "scripted";

/// One part of a reply.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Move {
    Say(String),
    Think(String),
    /// A tool's name, and its arguments as text.
    Call(String, String),
    Pause(Duration),
    Gate(String),
    /// In place of the usual finish reason.
    Finish(String),
    /// The whole response. It comes alone.
    #[serde(skip)]
    Verbatim(Verbatim),
}

#[derive(Clone, Debug)]
pub struct Verbatim {
    pub status: u16,
    pub content_type: String,
    pub body: String,
}

impl Move {
    pub fn say(text: &str) -> Self {
        Self::Say(text.to_owned())
    }

    pub fn gate(name: &str) -> Self {
        Self::Gate(name.to_owned())
    }

    pub fn call(tool: &str, arguments: Value) -> Self {
        Self::Call(tool.to_owned(), arguments.to_string())
    }
}

/// One request for a reply.
#[derive(Clone, Debug)]
pub struct Asked {
    pub body: Value,
    pub key: Option<String>,
}

impl Asked {
    pub fn model(&self) -> &str {
        self.body["model"].as_str().unwrap_or_default()
    }

    /// The text of each message that has this role.
    pub fn said_by(&self, role: &str) -> Vec<&str> {
        let own =
            self.body["messages"].as_array().into_iter().flatten().filter(|it| it["role"] == role);
        own.filter_map(|message| message["content"].as_str()).collect()
    }

    /// The first line of the first prompt.
    pub fn task(&self) -> &str {
        self.said_by("user").first().and_then(|text| text.lines().next()).unwrap_or_default()
    }

    /// The text of the last message.
    pub fn last(&self) -> &str {
        self.body["messages"]
            .as_array()
            .and_then(|all| all.last()?["content"].as_str())
            .unwrap_or_default()
    }

    pub fn tools(&self) -> Vec<&str> {
        let tools = self.body["tools"].as_array().into_iter().flatten();
        tools.filter_map(|tool| tool["function"]["name"].as_str()).collect()
    }
}

type Director = Box<dyn Fn(&Asked) -> Vec<Move> + Send>;

struct World {
    director: Mutex<Director>,
    scripted: Mutex<VecDeque<Vec<Move>>>,
    asked: Mutex<Vec<Asked>>,
    open_gates: watch::Sender<HashSet<String>>,
    /// Each reply that is under way holds one of these.
    replying: Arc<()>,
}

pub struct Model {
    url: String,
    world: Arc<World>,
    _server: AbortOnDropHandle<io::Result<()>>,
}

impl Model {
    /// It says "Done." until it is scripted or directed.
    pub async fn start() -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}/v1", listener.local_addr()?);
        let (scripted, asked, open_gates, replying) = Default::default();
        let director = Mutex::new(Box::new(|_: &Asked| vec![Move::say("Done.")]) as Director);
        let world = Arc::new(World { director, scripted, asked, open_gates, replying });
        let listener =
            axum::serve::ListenerExt::tap_io(listener, |socket| _ = socket.set_nodelay(true));
        let server = axum::serve(listener, routes::router(world.clone())).into_future();
        Ok(Self { url, world, _server: AbortOnDropHandle::new(tokio::spawn(server)) })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Its next replies, in order.
    pub fn script(&self, replies: impl IntoIterator<Item = Vec<Move>>) {
        locked(&self.world.scripted).extend(replies);
    }

    /// `director` chooses each reply that is not scripted.
    pub fn direct(&self, director: impl Fn(&Asked) -> Vec<Move> + Send + 'static) {
        *locked(&self.world.director) = Box::new(director);
    }

    pub fn open_gate(&self, name: &str) {
        self.world.open_gates.send_modify(|open| _ = open.insert(name.to_owned()));
    }

    pub fn asked(&self) -> Vec<Asked> {
        locked(&self.world.asked).clone()
    }

    /// The replies that have not ended, and whose client has not hung up.
    pub fn replying(&self) -> usize {
        Arc::strong_count(&self.world.replying) - 1
    }
}
