//! Holds the page's websocket and sends frames over it. All of this runs only in the browser.

use chrono::TimeDelta;
use contract::{ClientFrame, Time};
use leptos::prelude::window;
use std::cell::RefCell;
use wasm_bindgen::{JsCast, closure::Closure};
use web_sys::{MessageEvent, WebSocket};

thread_local! {
    pub static STATE: RefCell<SocketState> = RefCell::default();
}

/// The times here are by the browser's clock.
#[derive(Default)]
pub struct SocketState {
    pub socket: Option<Socket>,
    /// The build of Forge that this page came from.
    pub build: String,
    /// How far the server's clock is ahead.
    pub skew: TimeDelta,
    /// When the socket was made, or last brought a frame.
    pub heard_at: Time,
    /// The present socket has brought a frame.
    pub is_up: bool,
    /// When `is_up` last changed.
    pub changed_at: Time,
    pub retry_at: Time,
    pub failures: u32,
}

pub struct Socket {
    socket: WebSocket,
    _on_message: Closure<dyn Fn(MessageEvent)>,
}

impl Socket {
    pub fn open(on_frame: impl Fn(&str) + 'static) -> Option<Self> {
        let origin = window().location().origin().ok()?;
        let socket =
            WebSocket::new(&format!("ws{}/api/live", origin.strip_prefix("http")?)).ok()?;
        let on_message = Closure::<dyn Fn(MessageEvent)>::new(move |message: MessageEvent| {
            on_frame(&message.data().as_string().unwrap_or_default());
        });
        socket.set_onmessage(Some(on_message.as_ref().unchecked_ref()));
        Some(Self { socket, _on_message: on_message })
    }

    pub fn is_closed(&self) -> bool {
        self.socket.ready_state() >= WebSocket::CLOSING
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.socket.set_onmessage(None);
        self.socket.close().ok();
    }
}

/// The frame is dropped while no socket is up.
pub fn send(frame: &ClientFrame) {
    STATE.with_borrow(|state| {
        let open = state.socket.as_ref().filter(|_| state.is_up)?;
        open.socket.send_with_str(&serde_json::to_string(frame).ok()?).ok()
    });
}
