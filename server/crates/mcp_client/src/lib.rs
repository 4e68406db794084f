//! Connects Forge to other MCP servers. A process has one connection to each, which all runs share
//! and which holds nothing of any run. A server that is down or hangs holds up no other.

mod causes;
mod connect;
mod legacy_sse;
mod process_guard;

use boxed_macro::boxed;
use clients::model::Tool;
use connect::Connection;
use contract::text::storable;
use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use parking_lot::Mutex;
use rmcp::{
    ServiceError,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, EmbeddedResource,
        ResourceContents,
    },
};
use rules::{definitions::McpServer, secrets::Secrets};
use serde_json::{Map, Value};
use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};
use tokio::time::{Instant, timeout, timeout_at};

/// A turn waits this long for a server to start. The start itself goes on, for later turns.
const FIRST_WAIT: Duration = Duration::from_secs(20);
/// A turn waits only this long for a server that has just failed.
const LATER_WAIT: Duration = Duration::from_secs(2);
/// This is long because a first start by `npx` or `uvx` downloads the server.
const START_TIMEOUT: Duration = Duration::from_secs(120);
const LIST_AGAIN_AFTER: Duration = Duration::from_secs(60);
const TRY_AGAIN_AFTER: Duration = Duration::from_secs(2);

const NOT_COMPLETE: &str =
    "The server asks for more input, or would answer later. Forge takes neither.";

pub struct Router {
    slots: Mutex<HashMap<String, ServerSlot>>,
    secrets: Secrets,
    /// The commands of stdio servers run in this folder.
    folder: Option<PathBuf>,
}

#[derive(Clone)]
struct ServerSlot {
    spec: McpServer,
    attempt: Shared<BoxFuture<'static, Result<ConnectedServer, String>>>,
    since: Instant,
    longest_wait: Duration,
}

#[derive(Clone)]
pub struct ConnectedServer {
    connection: Arc<Connection>,
    /// The tools have the server's own names, with no prefix.
    pub tools: Arc<[Tool]>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ToolOutcome {
    Succeeded(String),
    Failed(String),
    TimedOut,
    /// The connection broke, before or after the server had the call.
    Lost(String),
}

#[boxed]
impl Router {
    pub fn new(secrets: Secrets, folder: Option<PathBuf>) -> Self {
        Self { slots: Mutex::default(), secrets, folder }
    }

    /// Ends the servers that are declared no longer.
    pub fn keep_only(&self, declared: &BTreeMap<String, McpServer>) {
        self.slots.lock().retain(|name, slot| {
            declared.get(name).is_some_and(|it| it.has_same_connection(&slot.spec))
        });
    }

    /// Returns a connection to the server, or the reason why it cannot be used just now.
    pub async fn reach(&self, name: &str, spec: &McpServer) -> Result<ConnectedServer, String> {
        let slot = {
            let mut slots = self.slots.lock();
            let slot =
                self.renewed(slots.get(name).filter(|it| it.spec.has_same_connection(spec)), spec);
            slots.insert(name.to_owned(), slot.clone());
            slot
        };
        let reached =
            timeout_at(slot.since + slot.longest_wait.min(spec.timeout()), slot.attempt).await;
        reached
            .unwrap_or_else(|_| Err("it has not answered yet".to_owned()))
            .map_err(|it| storable(&it))
    }

    fn renewed(&self, old: Option<&ServerSlot>, spec: &McpServer) -> ServerSlot {
        let (kept, longest_wait) =
            match old.map(|slot| (slot, slot.attempt.peek(), slot.since.elapsed())) {
                None => (None, FIRST_WAIT),
                Some((_, Some(Ok(up)), _)) if up.connection.is_closed() => (None, FIRST_WAIT),
                Some((_, Some(Ok(up)), age)) if age > LIST_AGAIN_AFTER => {
                    (Some(up.connection.clone()), FIRST_WAIT)
                }
                Some((_, Some(Err(_)), age)) if age > TRY_AGAIN_AFTER => (None, LATER_WAIT),
                Some((slot, ..)) => return slot.clone(),
            };
        let (own, secrets, folder) = (spec.clone(), self.secrets.clone(), self.folder.clone());
        let attempt = async move {
            // A server that has restarted may know the old connection no longer.
            if let Some(connection) = kept
                && let Ok(Ok(tools)) =
                    timeout(own.timeout().min(FIRST_WAIT / 2), connection.tools()).await
            {
                return Ok(ConnectedServer { connection, tools });
            }
            let connection = Arc::new(Connection::open(&own, &secrets, folder).await?);
            Ok(ConnectedServer { tools: connection.tools().await?, connection })
        };
        let late = |_| Err("it did not answer in 2 minutes".to_owned());
        let attempt =
            timeout(START_TIMEOUT, attempt).map(move |it| it.unwrap_or_else(late)).boxed().shared();
        tokio::spawn(attempt.clone().map(drop));
        ServerSlot { spec: spec.clone(), attempt, since: Instant::now(), longest_wait }
    }
}

#[boxed]
impl ConnectedServer {
    /// If this is dropped or times out, the server is told to cancel the call.
    pub async fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        within: Duration,
    ) -> ToolOutcome {
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let answer = timeout(within, self.connection.peer().call_tool_once(request)).await;
        let (outcome, text): (fn(_) -> _, _) = match answer {
            Err(_) => return ToolOutcome::TimedOut,
            Ok(Ok(CallToolResponse::Complete(result))) if result.is_error == Some(true) => {
                (ToolOutcome::Failed, text_of(result))
            }
            Ok(Ok(CallToolResponse::Complete(result))) => (ToolOutcome::Succeeded, text_of(result)),
            Ok(Ok(_)) => (ToolOutcome::Failed, NOT_COMPLETE.to_owned()),
            Ok(Err(ServiceError::McpError(error))) => (ToolOutcome::Failed, error.message.into()),
            Ok(Err(error)) => {
                self.connection.mark_broken();
                (ToolOutcome::Lost, causes::of_request(error))
            }
        };
        outcome(storable(&text))
    }
}

fn text_of(result: CallToolResult) -> String {
    let block = |block: ContentBlock| match block {
        ContentBlock::Text(it) => it.text,
        ContentBlock::ResourceLink(it) => format!("[A link to {}]", it.uri),
        ContentBlock::Resource(EmbeddedResource {
            resource: ResourceContents::TextResourceContents { text, .. },
            ..
        }) => text,
        _ => "[A part that is not text was left out.]".to_owned(),
    };
    let text = Vec::from_iter(result.content.into_iter().map(block)).join("\n");
    let structured = result.structured_content.filter(|_| text.is_empty());
    structured.map_or(text, |it| it.to_string())
}
