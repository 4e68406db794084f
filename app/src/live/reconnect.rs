//! Opens the websocket, opens it again when it drops, and hands its frames to the page. All of
//! this runs only in the browser.

use super::{
    socket::{STATE, Socket, SocketState},
    state::{ConnectionState, Live},
};
use crate::{fault::Fault, view::*};
use chrono::{TimeDelta, Utc};
use contract::{HEARTBEAT_SECONDS, PageFrame, Time};
use leptos::{ev, task::spawn_local};
use std::time::Duration;

const TICK: Duration = Duration::from_millis(250);
const FIRST_RETRY: TimeDelta = TimeDelta::milliseconds(500);
const LONGEST_RETRY: TimeDelta = TimeDelta::seconds(15);
const BANNER_AFTER: TimeDelta = TimeDelta::seconds(2);
const DEAD_AFTER: TimeDelta = TimeDelta::seconds(2 * HEARTBEAT_SECONDS as i64 + 2);

pub fn keep_open(live: Live, build: String) {
    let now = Utc::now();
    let skew = live.clock.now.get_untracked() - now;
    STATE.set(SocketState { build, skew, changed_at: now, ..SocketState::default() });
    tick(live);
    set_interval(move || tick(live), TICK);
    window_event_listener(ev::online, move |_| retry_now(live));
    window_event_listener(ev::visibilitychange, move |_| retry_now(live));
}

pub fn retry_now(live: Live) {
    STATE.with_borrow_mut(|state| (state.retry_at, state.failures) = (Utc::now(), 0));
    tick(live);
}

fn tick(live: Live) {
    let (now, before) = (Utc::now(), live.connection.get_untracked());
    let (connection, server_now) = STATE.with_borrow_mut(|state| {
        let is_dead = |open: &mut Socket| open.is_closed() || now - state.heard_at > DEAD_AFTER;
        if state.socket.take_if(is_dead).is_some() {
            plan_retry(state, live, now);
        } else if state.socket.is_none() && now >= state.retry_at {
            (state.socket, state.heard_at) = (Socket::open(move |frame| receive(live, frame)), now);
        }
        let is_settled = now - state.changed_at >= BANNER_AFTER;
        let connection = match (state.is_up, before) {
            (true, ConnectionState::Down | ConnectionState::SignedOut) => {
                ConnectionState::Recovered
            }
            (true, ConnectionState::Recovered) if !is_settled => ConnectionState::Recovered,
            (true, _) => ConnectionState::Open,
            (false, ConnectionState::Down | ConnectionState::SignedOut) => before,
            (false, _) if is_settled => ConnectionState::Down,
            (false, _) => ConnectionState::Opening,
        };
        (connection, state.is_up.then_some(now + state.skew))
    });
    if connection != before {
        live.connection.set(connection);
    }
    let shown = live.clock.now.get_untracked();
    if let Some(now) = server_now.filter(|now| now.timestamp() != shown.timestamp()) {
        live.clock.now.set(now);
    }
}

fn plan_retry(state: &mut SocketState, live: Live, now: Time) {
    if std::mem::take(&mut state.is_up) {
        state.changed_at = now;
    } else {
        // A refused socket gives no reason, so ask whether the sign-in has ended.
        spawn_local(async move {
            if check_sign_in().await.is_err_and(|fault| fault.is_signed_out()) {
                live.connection.set(ConnectionState::SignedOut);
            }
        });
    }
    let pause = (FIRST_RETRY * (1 << state.failures.min(5))).min(LONGEST_RETRY);
    let jittered = pause.num_milliseconds() as f64 * (0.7 + 0.3 * js_sys::Math::random());
    state.retry_at = now + TimeDelta::milliseconds(jittered as i64);
    state.failures += 1;
}

fn receive(live: Live, frame: &str) {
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
        live.announce_watch();
    }
    match serde_json::from_str(frame) {
        Ok(PageFrame::Heartbeat(heartbeat)) => {
            live.is_outdated.set(STATE.with_borrow_mut(|state| {
                state.skew = heartbeat.now - now;
                state.build != heartbeat.build
            }));
            // The refresh catches what changed while no socket was open, and shows a scheduler that
            // has stopped.
            live.refresh();
        }
        Ok(PageFrame::Changed(_)) => live.refresh(),
        Ok(PageFrame::Writing(writing)) => live.deliver_partial_reply(writing),
        Err(_) => live.deliver(frame),
    }
}

#[server(prefix = "/ui", endpoint = "check-sign-in")]
pub async fn check_sign_in() -> Result<(), Fault> {
    Ok(())
}
