//! Tells a watcher what each run of a thread is writing. Each frame holds the whole text so far, so
//! a missed frame costs nothing.

use super::Threads;
use contract::{
    Event, EventBody, JobId, PageFrame, PartialReply, RunId, ServerFrame, ThreadId, Watch,
};
use futures::{Stream, StreamExt, stream};
use kernel::SAFETY_POLL;
use std::{collections::HashSet, future::ready, sync::Arc, time::Duration};
use tokio::time::{sleep, timeout};

const PACE: Duration = Duration::from_millis(60);
const FRAMES_AT_ONCE: usize = 1_000;
const SHOWN_BYTES: usize = 20_000;

/// What a job has said since its last tool call or note, or before that if nothing has come since.
#[derive(Default)]
struct PartialText {
    job: Option<JobId>,
    text: String,
    is_interrupted: bool,
}

impl PartialText {
    fn add(&mut self, Event { job_id, body, .. }: Event) {
        self.is_interrupted |= self.job.replace(job_id.clone()) != Some(job_id)
            || matches!(body, EventBody::ToolCall { .. } | EventBody::Note { .. });
        if let EventBody::Text { text } = body {
            if std::mem::take(&mut self.is_interrupted) {
                self.text.clear();
            }
            self.text.push_str(&text);
            self.text
                .drain(..self.text.ceil_char_boundary(self.text.len().saturating_sub(SHOWN_BYTES)));
        }
    }
}

impl Threads {
    pub fn watch(self: &Arc<Self>, thread: ThreadId) -> impl Stream<Item = ServerFrame> + use<> {
        let (feature, mut changes) = (self.clone(), self.list_changes.subscribe());
        changes.mark_changed();
        let begun = stream::unfold(
            (self.clone(), thread, changes, HashSet::new()),
            async |(feature, thread, mut changes, mut known)| {
                sleep(PACE).await;
                timeout(SAFETY_POLL, changes.changed()).await.ok();
                let live = async {
                    store::turns::live_runs(&mut *feature.db.conn().await?, &thread).await
                }
                .await;
                let new = Vec::from_iter(
                    live.unwrap_or_default().into_iter().filter(|run| known.insert(run.clone())),
                );
                Some((stream::iter(new), (feature, thread, changes, known)))
            },
        );
        begun.flatten().flat_map_unordered(None, move |run| feature.watch_writing(run).boxed())
    }

    fn watch_writing(&self, run: RunId) -> impl Stream<Item = ServerFrame> + use<> {
        let goes_on = |frame: &ServerFrame| {
            ready(!matches!(frame, ServerFrame::Run { run } if run.status.has_ended()))
        };
        let frames = self.streams.watch(Watch { run: run.clone(), after: 0 }).take_while(goes_on);
        let mut words = PartialText::default();
        let written = frames.ready_chunks(FRAMES_AT_ONCE).map(move |frames| {
            for frame in frames {
                if let ServerFrame::Events { events, .. } = frame {
                    events.into_iter().for_each(|event| words.add(event));
                }
            }
            ServerFrame::Page(PageFrame::Writing(PartialReply {
                run_id: run.clone(),
                text: words.text.clone(),
            }))
        });
        written.then(async |frame| {
            sleep(PACE).await;
            frame
        })
    }
}
