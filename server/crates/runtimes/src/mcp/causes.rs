//! What went wrong with an MCP server, without the library's own type names around it.

use crate::cause_of;
use contract::text;
use rmcp::{
    ServiceError,
    service::ClientInitializeError,
    transport::{DynamicTransportError, streamable_http_client::StreamableHttpError},
};

const QUOTED_CHARS: usize = 300;

pub fn of_opening(error: ClientInitializeError) -> String {
    match error {
        ClientInitializeError::TransportError { error, .. } => of_transport(error),
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => of_opening(*fallback),
        other => quoted(cause_of(&other)),
    }
}

pub fn of_request(error: ServiceError) -> String {
    match error {
        ServiceError::TransportSend(error) => of_transport(error),
        other => quoted(cause_of(&other)),
    }
}

fn of_transport(error: DynamicTransportError) -> String {
    quoted(match error.error.downcast_ref::<StreamableHttpError<reqwest_for_mcp::Error>>() {
        Some(StreamableHttpError::Client(error)) => cause_of(error),
        _ => cause_of(&error),
    })
}

fn quoted(cause: String) -> String {
    text::shorten(&cause.replace('\0', ""), QUOTED_CHARS)
}
