//! Keeps the websocket open. All of this runs only in the browser.

use super::{Link, Live};
use crate::fault::Fault;
use chrono::{TimeDelta, Utc};
use contract::{ClientFrame, HEARTBEAT_SECONDS, ServerFrame, Time};
use leptos::{ev, prelude::*, task::spawn_local};
use std::{cell::RefCell, time::Duration};
use wasm_bindgen::{JsCast, closure::Closure};
use web_sys::{MessageEvent, WebSocket};

const TICK: Duration = Duration::from_millis(250);
const FIRST_RETRY: TimeDelta = TimeDelta::milliseconds(500);
const LONGEST_RETRY: TimeDelta = TimeDelta::seconds(15);
const BANNER_AFTER: TimeDelta = TimeDelta::seconds(2);
const DEAD_AFTER: TimeDelta = TimeDelta::seconds(2 * HEARTBEAT_SECONDS as i64 + 2);

/// The times here are the browser's own.
#[derive(Default)]
struct State {
    socket: Option<Socket>,
    build: String,
    /// How far the server's clock is ahead.
    skew: TimeDelta,
    /// When the socket was made, or last brought a frame.
    heard_at: Time,
    is_up: bool,
    changed_at: Time,
    retry_at: Time,
    failures: u32,
}

struct Socket {
    socket: WebSocket,
    _on_message: Closure<dyn Fn(MessageEvent)>,
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.socket.set_onmessage(None);
        self.socket.close().ok();
    }
}

thread_local! {
    static STATE: RefCell<State> = RefCell::default();
}

pub fn keep_open(live: Live, build: String) {
    let now = Utc::now();
    let skew = live.clock.now.get_untracked() - now;
    STATE.set(State { build, skew, changed_at: now, ..State::default() });
    tick(live);
    set_interval(move || tick(live), TICK);
    window_event_listener(ev::online, move |_| retry_now(live));
    window_event_listener(ev::visibilitychange, move |_| retry_now(live));
}

pub fn retry_now(live: Live) {
    STATE.with_borrow_mut(|state| (state.retry_at, state.failures) = (Utc::now(), 0));
    tick(live);
}

pub fn announce_watch(live: Live) {
    let of_run = ClientFrame::Watch(live.watcher.get_value().map(|watcher| watcher.watch));
    let frame =
        live.thread.get_value().map_or(of_run, |(thread, _)| ClientFrame::WatchThread(thread));
    STATE.with_borrow(|state| {
        let open = state.socket.as_ref().filter(|_| state.is_up)?;
        open.socket.send_with_str(&serde_json::to_string(&frame).ok()?).ok()
    });
}

fn tick(live: Live) {
    let (now, before) = (Utc::now(), live.link.get_untracked());
    let (link, server_now) = STATE.with_borrow_mut(|state| {
        let is_dead = |open: &mut Socket| {
            open.socket.ready_state() >= WebSocket::CLOSING || now - state.heard_at > DEAD_AFTER
        };
        if state.socket.take_if(is_dead).is_some() {
            state.dropped(live, now);
        } else if state.socket.is_none() && now >= state.retry_at {
            (state.socket, state.heard_at) = (open(live), now);
        }
        let is_settled = now - state.changed_at >= BANNER_AFTER;
        let link = match (state.is_up, before) {
            (true, Link::Down | Link::SignedOut) => Link::Recovered,
            (true, Link::Recovered) if !is_settled => Link::Recovered,
            (true, _) => Link::Open,
            (false, Link::Down | Link::SignedOut) => before,
            (false, _) if is_settled => Link::Down,
            (false, _) => Link::Opening,
        };
        (link, state.is_up.then_some(now + state.skew))
    });
    if link != before {
        live.link.set(link);
    }
    let shown = live.clock.now.get_untracked();
    if let Some(now) = server_now.filter(|now| now.timestamp() != shown.timestamp()) {
        live.clock.now.set(now);
    }
}

impl State {
    fn dropped(&mut self, live: Live, now: Time) {
        if std::mem::take(&mut self.is_up) {
            self.changed_at = now;
        } else {
            // A socket that is refused does not say why.
            spawn_local(async move {
                if check_sign_in().await.is_err_and(|fault| fault.is_signed_out()) {
                    live.link.set(Link::SignedOut);
                }
            });
        }
        let pause = (FIRST_RETRY * (1 << self.failures.min(5))).min(LONGEST_RETRY);
        let jittered = pause.num_milliseconds() as f64 * (0.7 + 0.3 * js_sys::Math::random());
        self.retry_at = now + TimeDelta::milliseconds(jittered as i64);
        self.failures += 1;
    }
}

fn open(live: Live) -> Option<Socket> {
    let origin = window().location().origin().ok()?;
    let socket = WebSocket::new(&format!("ws{}/api/live", origin.strip_prefix("http")?)).ok()?;
    let on_message = Closure::<dyn Fn(MessageEvent)>::new(move |message: MessageEvent| {
        receive(live, message.data().as_string().and_then(|text| serde_json::from_str(&text).ok()));
    });
    socket.set_onmessage(Some(on_message.as_ref().unchecked_ref()));
    Some(Socket { socket, _on_message: on_message })
}

/// `frame` is None if a newer server has sent a kind that this page does not know.
fn receive(live: Live, frame: Option<ServerFrame>) {
    let now = Utc::now();
    let is_first = STATE.with_borrow_mut(|state| {
        let is_first = !std::mem::replace(&mut state.is_up, true);
        if is_first {
            (state.changed_at, state.failures) = (now, 0);
        }
        state.heard_at = now;
        is_first
    });
    if is_first {
        announce_watch(live);
    }
    match frame {
        Some(ServerFrame::Heartbeat { heartbeat }) => {
            live.is_outdated.set(STATE.with_borrow_mut(|state| {
                state.skew = heartbeat.now - now;
                state.build != heartbeat.build
            }));
            // Covers what changed while no socket was open, and a scheduler that has gone quiet.
            live.refresh();
        }
        Some(ServerFrame::Changed { .. }) => live.refresh(),
        Some(ServerFrame::Writing { writing }) => live.deliver_writing(writing),
        Some(frame) => live.deliver(frame),
        None => {}
    }
}

#[server(prefix = "/ui", endpoint = "check-sign-in")]
async fn check_sign_in() -> Result<(), Fault> {
    Ok(())
}
