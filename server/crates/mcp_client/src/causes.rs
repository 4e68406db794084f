//! Says what went wrong with an MCP server, without the library's own type names around it.

use clients::cause_of;

use rmcp::{
    ServiceError,
    service::ClientInitializeError,
    transport::{DynamicTransportError, streamable_http_client::StreamableHttpError},
};

pub fn of_opening(error: ClientInitializeError) -> String {
    match error {
        ClientInitializeError::TransportError { error, .. } => of_transport(error),
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => of_opening(*fallback),
        other => cause_of(&other),
    }
}

pub fn of_request(error: ServiceError) -> String {
    match error {
        ServiceError::TransportSend(error) => of_transport(error),
        other => cause_of(&other),
    }
}

fn of_transport(error: DynamicTransportError) -> String {
    match error.error.downcast_ref::<StreamableHttpError<reqwest_for_mcp::Error>>() {
        Some(StreamableHttpError::Client(error)) => cause_of(error),
        _ => cause_of(&error),
    }
}
