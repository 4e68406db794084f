//! Opens a connection to an MCP server, over stdio or HTTP, in any version of the protocol.

use crate::{causes, legacy_sse, process_guard::ProcessGuard};
use clients::{cause_of, model::Tool};
use contract::text;
use parking_lot::Mutex;
use reqwest_for_mcp::{
    header::{HeaderMap, HeaderName, HeaderValue},
    redirect,
};
use rmcp::{
    ClientLifecycleMode, ClientServiceExt, Peer, RoleClient, ServiceExt,
    model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion},
    service::RunningService,
    transport::{
        StreamableHttpClientTransport, TokioChildProcess,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use rules::{definitions::McpServer, secrets::Secrets};
use std::{
    path::PathBuf,
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};
use tokio::{
    io::AsyncReadExt,
    process::{ChildStderr, Command},
    time::timeout,
};

/// A command gets no more of Forge's environment than these, since the rest holds its secrets.
const INHERITED: [&str; 10] = [
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "LANG",
    "TZ",
    "TMPDIR",
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
];
const MAX_TOOLS: usize = 500;
const DESCRIPTION_CHARS: usize = 2_000;
const STDERR_KEPT_BYTES: usize = 8_000;
const STDERR_QUOTED_CHARS: usize = 300;
const STDERR_TIMEOUT: Duration = Duration::from_millis(500);

type Service = RunningService<RoleClient, ClientConfig>;

/// Dropping it ends the server's process.
pub struct Connection {
    service: Service,
    is_broken: AtomicBool,
    _guard: Option<ProcessGuard>,
}

impl Connection {
    pub async fn open(
        spec: &McpServer,
        secrets: &Secrets,
        folder: Option<PathBuf>,
    ) -> Result<Self, String> {
        let open = async |lifecycle| match &spec.url {
            Some(url) => Ok((over_http(url, spec, secrets, lifecycle).await?, None)),
            None => over_stdio(spec, secrets, folder.clone(), lifecycle).await,
        };
        // The older handshake goes first, since some older servers crash on a method that they do
        // not know. Each try has a connection of its own, and the first error says most.
        let mut opened = open(ClientLifecycleMode::Initialize).await;
        if opened.is_err() {
            let preferred_versions =
                ProtocolVersion::KNOWN_VERSIONS.iter().rev().cloned().collect();
            opened = open(ClientLifecycleMode::Discover { preferred_versions }).await.or(opened);
        }
        if let (Err(_), Some(url)) = (&opened, &spec.url) {
            opened = over_legacy_sse(url, spec, secrets).await.map(|it| (it, None)).or(opened);
        }
        let (service, _guard) = opened?;
        Ok(Self { service, is_broken: AtomicBool::new(false), _guard })
    }

    pub fn peer(&self) -> &Peer<RoleClient> {
        self.service.peer()
    }

    pub fn is_closed(&self) -> bool {
        self.is_broken.load(Relaxed) || self.peer().is_transport_closed()
    }

    pub fn mark_broken(&self) {
        self.is_broken.store(true, Relaxed);
    }

    pub async fn tools(&self) -> Result<Arc<[Tool]>, String> {
        let listed = self.peer().list_all_tools().await.map_err(causes::of_request)?;
        let tool = |tool: rmcp::model::Tool| Tool {
            name: tool.name.into_owned(),
            description: text::shorten(&tool.description.unwrap_or_default(), DESCRIPTION_CHARS),
            schema: Arc::unwrap_or_clone(tool.input_schema),
        };
        Ok(listed.into_iter().take(MAX_TOOLS).map(tool).collect())
    }
}

fn identity() -> ClientConfig {
    ClientConfig::new(
        ClientCapabilities::default(),
        Implementation::new("forge", env!("CARGO_PKG_VERSION")),
    )
}

fn http_client(
    spec: &McpServer,
    secrets: &Secrets,
) -> Result<(reqwest_for_mcp::Client, Vec<(HeaderName, HeaderValue)>), String> {
    let header = |(name, value): (&String, &String)| {
        let pair =
            HeaderName::try_from(name).ok().zip(HeaderValue::try_from(secrets.fill(value)?).ok());
        pair.ok_or(format!("its header {name} has a character that a header cannot"))
    };
    let headers = spec.headers.iter().map(header).collect::<Result<_, _>>()?;
    // This fails only if it has been done before.
    #[allow(deprecated, reason = "Forge's other connections use ring, and one provider is enough")]
    rustls::crypto::ring::default_provider().install_default().ok();
    let client = reqwest_for_mcp::Client::builder()
        .redirect(redirect::Policy::none())
        .pool_max_idle_per_host(0);
    Ok((client.build().map_err(|error| cause_of(&error))?, headers))
}

async fn over_http(
    url: &str,
    spec: &McpServer,
    secrets: &Secrets,
    lifecycle: ClientLifecycleMode,
) -> Result<Service, String> {
    let (client, headers) = http_client(spec, secrets)?;
    let config = StreamableHttpClientTransportConfig::with_uri(url)
        .custom_headers(headers.into_iter().collect());
    let transport = StreamableHttpClientTransport::with_client(client, config);
    identity().serve_with_lifecycle(transport, lifecycle).await.map_err(causes::of_opening)
}

async fn over_legacy_sse(
    url: &str,
    spec: &McpServer,
    secrets: &Secrets,
) -> Result<Service, String> {
    let (client, headers) = http_client(spec, secrets)?;
    let transport = legacy_sse::open(client, url, HeaderMap::from_iter(headers)).await;
    identity().serve(transport.map_err(|it| it.to_string())?).await.map_err(causes::of_opening)
}

async fn over_stdio(
    spec: &McpServer,
    secrets: &Secrets,
    folder: Option<PathBuf>,
    lifecycle: ClientLifecycleMode,
) -> Result<(Service, Option<ProcessGuard>), String> {
    let program = spec.command.as_deref().unwrap_or_default();
    let mut command = Command::new(program);
    command
        .env_clear()
        .envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    for (name, value) in &spec.env {
        command.env(name, secrets.fill(value)?);
    }
    for argument in &spec.args {
        command.arg(secrets.fill(argument)?);
    }
    let folder = folder.unwrap_or_else(std::env::temp_dir).join(spec.cwd.as_deref().unwrap_or("."));
    if !folder.is_dir() {
        return Err(format!("its folder {} does not exist", folder.display()));
    }
    command.current_dir(folder).kill_on_drop(true);
    let guard =
        ProcessGuard::over(&mut command).map_err(|it| format!("Forge cannot run sh: {it}"))?;
    let hint = if program.contains(' ') { ". Put its arguments under args" } else { "" };
    let spawned = TokioChildProcess::builder(command).stderr(Stdio::piped()).spawn();
    let (process, errors) =
        spawned.map_err(|error| format!("Forge cannot run {program}: {error}{hint}"))?;
    let stderr = Arc::new(Mutex::default());
    let listening = tokio::spawn(keep_stderr_tail(errors, stderr.clone()));
    let error = match identity().serve_with_lifecycle(process, lifecycle).await {
        Ok(service) => return Ok((service, Some(guard))),
        Err(error) => causes::of_opening(error),
    };
    timeout(STDERR_TIMEOUT, listening).await.ok();
    let stderr = secrets.mask([]).text(&text::from_bytes(&stderr.lock()));
    let stderr = text::one_line(&stderr);
    let start = stderr.char_indices().nth_back(STDERR_QUOTED_CHARS).map_or(0, |(at, _)| at);
    Err(if stderr.is_empty() {
        error
    } else {
        format!("it ended, saying “{}”", &stderr[start..])
    })
}

/// Keeps the end of a server's error output. It reads for as long as the server lives, because a
/// server blocks once its pipe is full.
async fn keep_stderr_tail(errors: Option<ChildStderr>, stderr: Arc<Mutex<Vec<u8>>>) -> Option<()> {
    let (mut errors, mut piece) = (errors?, [0; 1_024]);
    loop {
        let count = errors.read(&mut piece).await.ok().filter(|count| *count > 0)?;
        let mut stderr = stderr.lock();
        stderr.extend(&piece[..count]);
        let excess = stderr.len().saturating_sub(STDERR_KEPT_BYTES);
        stderr.drain(..excess);
    }
}
