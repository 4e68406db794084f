//! The HTTP transport of MCP 2024-11-05, which rmcp no longer has. One long GET carries all of the
//! server's messages, and its first event names the address to which the client posts its own.

use clients::{cause_of, sse};
use futures::{Sink, Stream, StreamExt, sink};
use reqwest_for_mcp::{
    Client,
    header::{ACCEPT, CONTENT_TYPE, HeaderMap},
};
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rules::size_limits::ANSWER_BYTES;
use std::{future::ready, io};

pub async fn open(
    client: Client,
    url: &str,
    headers: HeaderMap,
) -> io::Result<(
    impl Sink<ClientJsonRpcMessage, Error = io::Error> + Send + Unpin + 'static,
    impl Stream<Item = ServerJsonRpcMessage> + Send + Unpin + 'static,
)> {
    let failed = |error: reqwest_for_mcp::Error| io::Error::other(cause_of(&error.without_url()));
    let request = client.get(url).headers(headers.clone()).header(ACCEPT, sse::MEDIA_TYPE);
    let response = request.send().await.and_then(|it| it.error_for_status()).map_err(failed)?;
    let base = response.url().clone();
    let chunks = response.bytes_stream().map(move |chunk| chunk.map_err(failed));
    let events = sse::events(chunks, ANSWER_BYTES, || io::ErrorKind::FileTooLarge.into());
    let mut events = events.scan((), |(), event| ready(event.ok())).boxed();
    let endpoint = events.next().await.filter(|event| event.event == "endpoint");
    // The headers may hold a secret, so they go to no other host.
    let endpoint = endpoint
        .and_then(|event| base.join(event.data.trim()).ok())
        .filter(|endpoint| endpoint.origin() == base.origin())
        .ok_or_else(|| io::Error::other("it names no address of its own for messages"))?;
    let posts = sink::unfold((), move |(), message: ClientJsonRpcMessage| {
        let request = client.post(endpoint.clone()).headers(headers.clone());
        async move {
            let request = request.header(CONTENT_TYPE, "application/json");
            let sent = request.body(serde_json::to_vec(&message)?).send().await;
            sent.and_then(|it| it.error_for_status()).map(drop).map_err(failed)
        }
    });
    let messages = events.filter_map(|event| ready(serde_json::from_str(&event.data).ok()));
    Ok((Box::pin(posts), messages))
}
