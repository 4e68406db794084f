//! Reads server-sent events, for every client in this crate.

use bytes::Bytes;
use futures::{Stream, StreamExt, future::ready};
use reqwest::{Response, header::CONTENT_TYPE};
use sse_core::{SseDecoder, SseEvent, SseStream, SseStreamError};
use std::{
    num::NonZeroUsize,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

pub const MEDIA_TYPE: &str = "text/event-stream";

#[derive(Debug, Default)]
pub struct Event {
    pub event: std::borrow::Cow<'static, str>,
    pub data: String,
}

pub fn is_event_stream(response: &Response) -> bool {
    let media_type = response.headers().get(CONTENT_TYPE).and_then(|it| it.to_str().ok());
    media_type.is_some_and(|it| it.to_ascii_lowercase().starts_with(MEDIA_TYPE))
}

/// The events in a body, however it is split. An event that no blank line ends is dropped. More
/// than `limit` bytes with no event, comments among them, give the error `oversized`.
pub fn events<E>(
    chunks: impl Stream<Item = Result<impl Into<Bytes>, E>>,
    limit: usize,
    oversized: impl Fn() -> E,
) -> impl Stream<Item = Result<Event, E>> {
    let unparsed = Arc::new(AtomicUsize::new(0));
    let counter = unparsed.clone();
    let counted = chunks.map(move |chunk| {
        let chunk: Bytes = chunk?.into();
        let earlier = counter.fetch_add(chunk.len(), Relaxed);
        if earlier + chunk.len() > limit { Err(oversized()) } else { Ok(without_nul(&chunk)) }
    });
    let mut decoded = SseStream::with_decoder(SseDecoder::with_limit(NonZeroUsize::MAX));
    decoded.attach(counted);
    decoded.filter_map(move |item| {
        ready(match item {
            Ok(SseEvent::Message(it)) => {
                unparsed.store(0, Relaxed);
                Some(Ok(Event { event: it.event, data: it.data }))
            }
            Err(SseStreamError::Inner(error)) => Some(Err(error)),
            Ok(SseEvent::Retry(_)) | Err(SseStreamError::PayloadTooLarge(_)) => None,
        })
    })
}

/// JSON holds no raw NUL, so this changes only a broken event, which may be quoted and stored.
/// It always copies, because the parser keeps a chunk until the next one. A chunk that shared its
/// connection's buffer would make the connection allocate a second buffer.
fn without_nul(chunk: &[u8]) -> Bytes {
    let mut copy = chunk.to_vec();
    copy.retain(|byte| *byte != 0);
    copy.into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::TryStreamExt;

    async fn read(body: &[u8], chunk_bytes: usize) -> Result<Vec<String>, &'static str> {
        let chunks = futures::stream::iter(body.chunks(chunk_bytes).map(|it| Ok(it.to_vec())));
        let events = events(chunks, 100, || "oversized");
        events.map_ok(|it| format!("{}: {}", it.event, it.data)).try_collect().await
    }

    #[tokio::test]
    async fn a_stream_that_waits_does_not_hold_its_connections_buffer() {
        let buffer = Bytes::from(b"data: one\n\n".to_vec());
        let chunks = futures::stream::iter([Ok(buffer.clone())]).chain(futures::stream::pending());
        let mut events = std::pin::pin!(events(chunks, 100, || "oversized"));
        assert_eq!(events.try_next().await.unwrap().unwrap().data, "one");
        assert!(buffer.is_unique());
    }

    #[tokio::test]
    async fn only_whole_events_are_read_after_a_byte_order_mark() {
        let body = "\u{feff}data: é\r\n\r\n: ping\n\nevent: error\ndata: a\ndata: b\n\ndata: cut";
        for size in [1, 2, usize::MAX] {
            assert_eq!(read(body.as_bytes(), size).await.unwrap(), ["message: é", "error: a\nb"]);
        }
    }

    #[tokio::test]
    async fn a_bad_byte_loses_no_event() {
        let read = read(b"data: a\0b\n\ndata: \xff\n\ndata: c\n\n", 4).await.unwrap();
        assert_eq!(read, ["message: ab", "message: \u{fffd}", "message: c"]);
    }

    #[tokio::test]
    async fn the_limit_is_on_what_comes_without_an_event() {
        assert_eq!(read(&b"data: a\n\n".repeat(50), 7).await.unwrap().len(), 50);
        for endless in ["data: a\n", ": ping\n\n", "retry: 1\n\n", "<html>"] {
            assert_eq!(read(endless.repeat(50).as_bytes(), 7).await, Err("oversized"));
        }
    }
}
