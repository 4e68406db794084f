//! Finishes a request that changes something, even if its client hangs up.
//!
//! The HTTP server drops a handler whose connection has closed. That would cut work of several
//! steps in half, such as a file that is written and then committed.

use crate::{problems::ApiResult, state::Gateway};
use axum::{
    extract::{Request, State},
    middleware::Next,
    response::Response,
};
use tokio_util::sync::CancellationToken;

/// A handler that goes on to wait for something takes this, so that it waits for nobody in vain.
#[derive(Clone)]
pub struct HangUp(pub CancellationToken);

pub async fn finish_changes(
    State(gateway): State<Gateway>,
    mut request: Request,
    next: Next,
) -> ApiResult<Response> {
    if request.method().is_safe() {
        return Ok(next.run(request).await);
    }
    let hang_up = CancellationToken::new();
    request.extensions_mut().insert(HangUp(hang_up.clone()));
    let _cancel_on_drop = hang_up.drop_guard();
    Ok(gateway.engine.tasks.spawn(next.run(request)).await.map_err(kernel::Error::from)?)
}
