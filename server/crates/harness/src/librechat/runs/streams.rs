//! Subscribing to a run, and what happens when its subscribers leave.

use serde_json::json;
use tokio::sync::mpsc::{self, UnboundedReceiver};

use super::{Audience, Delivery, Phase, Run};
use crate::librechat::json::frame;
use crate::librechat::world::World;

impl World {
    pub fn subscribe(&mut self, id: &str, resume: bool) -> Option<UnboundedReceiver<Delivery>> {
        let index = self.run_index(id)?;
        let run = &mut self.runs[index];
        let (sender, receiver) = mpsc::unbounded_channel();
        let snapshot = resume.then(|| {
            let sync =
                json!({"sync": true, "resumeState": run.resume_state(), "pendingEvents": []});
            frame("message", &sync)
        });
        run.prompt_announced |= resume && run.knows_ids();
        run.audience.join(sender, snapshot);
        if let Phase::Failed(reason) = &run.phase {
            run.audience.close_with(&run.error_frame(reason));
        }
        Some(receiver)
    }

    pub fn cut_streams(&mut self) {
        self.thin_audiences(Audience::cut);
    }

    pub fn forget_departed(&mut self) {
        self.thin_audiences(Audience::forget_departed);
    }

    /// When `thin` first empties a run's audience, the reply so far is stored. It is never stored
    /// like this again, so the stored part falls behind.
    fn thin_audiences(&mut self, thin: fn(&mut Audience) -> bool) {
        for run in &mut self.runs {
            if thin(&mut run.audience) && run.has_unsaved_part() {
                run.partial_saved = true;
                self.history.save_message(run.id(), run.partial_reply(), self.now);
            }
        }
    }
}

impl Run {
    fn has_unsaved_part(&self) -> bool {
        !self.partial_saved && !self.reply.parts().is_empty()
    }
}
