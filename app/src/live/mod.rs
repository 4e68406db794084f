//! The page's one websocket to the server, and the updates that come over it.

mod reconnect;
mod refresh;
mod socket;
mod state;

pub use reconnect::{check_sign_in, retry_now};
pub use refresh::{keep_fresh, on_change};
pub use state::{ConnectionState, Live, PartialReplies, live};

use crate::{page_context::page_context, time::clock, view::*};

pub fn provide() {
    let live = Live::new(clock());
    provide_context(live);
    let build = page_context().read_value().build.clone();
    Effect::new(move || reconnect::keep_open(live, build.clone()));
}
