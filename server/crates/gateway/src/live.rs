//! Serves the websocket that keeps a page, or a program, up to date.

use crate::{
    extract::Query,
    guard::is_still_valid,
    headers::bearer,
    problems::{ApiError, ApiResult},
    state::Gateway,
};
use axum::{
    extract::{
        State, WebSocketUpgrade,
        ws::{CloseFrame, Message, WebSocket, close_code, rejection::WebSocketUpgradeRejection},
    },
    http::HeaderMap,
    response::Response,
};
use chrono::Utc;
use contract::{ClientFrame, HEARTBEAT_SECONDS, Heartbeat, PageFrame, RunId, ServerFrame, Watch};
use futures::{StreamExt, stream};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use std::{pin::pin, time::Duration};
use tokio::time::{MissedTickBehavior, interval, timeout};
use tower_sessions::{Session, SessionStore, session::Id};
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

const MAX_CLIENT_FRAME: usize = 1_024;
const TOO_LARGE: &str = "A frame has at most 1,024 bytes.";
/// A watcher that takes nothing for this long is dropped. It can come back with `after`.
const SEND_TIMEOUT: Duration = Duration::from_secs(20);

pub fn routes() -> OpenApiRouter<Gateway> {
    OpenApiRouter::new().routes(routes!(watch_live))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct WatchQuery {
    #[param(value_type = Option<String>)]
    run: Option<RunId>,
    /// The `seq` of the last event that the caller has.
    after: Option<u32>,
}

/// Watch over a websocket
///
/// Each text frame is an object with one of the fields `events`, `run`, `writing`, `changed` or
/// `heartbeat`.
#[utoipa::path(get, path = "/api/live", tag = "runs", params(WatchQuery),
    responses((status = 101, description = "The websocket is open")))]
async fn watch_live(
    State(gateway): State<Gateway>,
    Query(query): Query<WatchQuery>,
    headers: HeaderMap,
    session: Session,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> ApiResult<Response> {
    let upgrade = upgrade.map_err(|_| ApiError::new(426, "Open this route as a websocket."))?;
    if let Some(run) = &query.run {
        gateway.engine.runs.get(run).await?;
    }
    let watch = query.run.map(|run| Watch { run, after: query.after.unwrap_or(0) });
    let pass = Pass { token: bearer(&headers).map(Into::into), session: session.id() };
    let upgrade = upgrade.max_message_size(MAX_CLIENT_FRAME).max_frame_size(MAX_CLIENT_FRAME);
    // The default buffer takes 128 KiB for each socket, and is zeroed at every read.
    let upgrade = upgrade.read_buffer_size(MAX_CLIENT_FRAME);
    Ok(upgrade.on_upgrade(async move |socket| _ = relay(socket, gateway, watch, pass).await))
}

/// What the socket was opened with. A token takes precedence.
struct Pass {
    token: Option<SecretString>,
    session: Option<Id>,
}

impl Pass {
    /// Returns None once the operator has signed out, or has revoked the token.
    async fn check(&self, gateway: &Gateway) -> Option<()> {
        let is_valid = match (&self.token, &self.session) {
            (Some(token), _) => is_still_valid(gateway, token.expose_secret()).await,
            (None, Some(id)) => {
                !matches!(gateway.engine.sign_in.sessions().load(id).await, Ok(None))
            }
            (None, None) => false,
        };
        is_valid.then_some(())
    }
}

async fn relay(
    mut socket: WebSocket,
    gateway: Gateway,
    watch: Option<Watch>,
    pass: Pass,
) -> Option<()> {
    let Gateway { engine, settings, .. } = &gateway;
    let mut endings = engine.sign_in.endings();
    let follow = |watch: Option<Watch>| {
        stream::iter(watch.map(|watch| engine.streams.watch(watch))).flatten().fuse().boxed()
    };
    let (mut run, mut lists) = (follow(watch), pin!(engine.list_changes.watch()));
    let mut heartbeat = interval(Duration::from_secs(HEARTBEAT_SECONDS.into()));
    heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let frame = tokio::select! {
            Some(frame) = run.next() => frame,
            Some(frame) = lists.next() => frame,
            Ok(()) = endings.changed() => {
                pass.check(&gateway).await?;
                continue;
            }
            _ = heartbeat.tick() => {
                pass.check(&gateway).await?;
                let heartbeat = Heartbeat { now: Utc::now(), build: settings.build.clone() };
                ServerFrame::Page(PageFrame::Heartbeat(heartbeat))
            }
            message = socket.recv() => {
                let Ok(message) = message? else {
                    // Either the frame was too large, or the connection is gone and nobody will
                    // read this reason.
                    let close = CloseFrame { code: close_code::SIZE, reason: TOO_LARGE.into() };
                    return send(&mut socket, Message::Close(Some(close))).await;
                };
                match message.to_text().map(serde_json::from_str) {
                    Ok(Ok(ClientFrame::Watch(watch))) => run = follow(watch),
                    Ok(Ok(ClientFrame::WatchThread(thread))) => {
                        run = engine.threads.watch(thread).boxed();
                    }
                    _ => {}
                }
                continue;
            }
        };
        send(&mut socket, Message::text(serde_json::to_string(&frame).ok()?)).await?;
    }
}

async fn send(socket: &mut WebSocket, message: Message) -> Option<()> {
    let sent = timeout(SEND_TIMEOUT, socket.send(message)).await;
    sent.inspect_err(|_| tracing::info!("Dropped a watcher that had stopped reading")).ok()?.ok()
}
