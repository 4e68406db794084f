//! The open streams of one run, and the frames kept while there is none.

use tokio::sync::mpsc::UnboundedSender;

pub enum Delivery {
    Frame(String),
    /// Breaks the connection. Dropping the sender closes it properly.
    Cut,
}

#[derive(Default)]
pub struct Audience {
    listeners: Vec<UnboundedSender<Delivery>>,
    /// Left over from a replaced run on v0.8.5. They get only the last frame.
    deafened: Vec<UnboundedSender<Delivery>>,
    unheard: Vec<String>,
}

impl Audience {
    pub fn size(&self) -> u32 {
        (self.listeners.len() + self.deafened.len()) as u32
    }

    /// The newcomer gets the snapshot if there is one, and otherwise the frames nobody has heard.
    pub fn join(&mut self, listener: UnboundedSender<Delivery>, snapshot: Option<String>) {
        let unheard = std::mem::take(&mut self.unheard);
        for frame in snapshot.map_or(unheard, |snapshot| vec![snapshot]) {
            _ = listener.send(Delivery::Frame(frame));
        }
        self.listeners.push(listener);
    }

    pub fn send(&mut self, frame: String) {
        for listener in &self.listeners {
            _ = listener.send(Delivery::Frame(frame.clone()));
        }
        if self.listeners.is_empty() {
            self.unheard.push(frame);
        }
    }

    pub fn close_with(&mut self, last_frame: &str) {
        for listener in self.listeners.drain(..).chain(self.deafened.drain(..)) {
            _ = listener.send(Delivery::Frame(last_frame.to_owned()));
        }
    }

    /// Returns whether anybody was listening.
    pub fn cut(&mut self) -> bool {
        let had_listeners = self.size() > 0;
        for listener in self.listeners.drain(..).chain(self.deafened.drain(..)) {
            _ = listener.send(Delivery::Cut);
        }
        had_listeners
    }

    /// Forgets those who have hung up. Returns whether the last listener was among them.
    pub fn forget_departed(&mut self) -> bool {
        let had_listeners = self.size() > 0;
        self.listeners.retain(|listener| !listener.is_closed());
        self.deafened.retain(|listener| !listener.is_closed());
        had_listeners && self.size() == 0
    }

    /// Moves everybody to the audience of the run that replaces this one.
    pub fn hand_over(&mut self) -> Audience {
        let deafened = self.listeners.drain(..).chain(self.deafened.drain(..)).collect();
        Audience { deafened, ..Audience::default() }
    }
}
