//! Runs, which LibreChat calls generation jobs.
//!
//! The routes can reach at most one run of a conversation. A finished run is forgotten at once.

mod audience;
mod documents;
mod endings;
mod player;
mod reply;
mod streams;

use std::collections::VecDeque;

use serde_json::Value;

use self::audience::Audience;
pub use self::audience::Delivery;
use self::player::{Action, Wait};
use self::reply::Reply;
use super::agents::StoredAgent;
use super::clock::Time;
use super::world::World;
use super::{Start, Step, Version, keywords};

pub struct Run {
    pub order: Order,
    pub created_at: Time,
    pub audience: Audience,
    version: Version,
    phase: Phase,
    actions: VecDeque<Action>,
    wait: Wait,
    reply: Reply,
    last_event: Time,
    /// On v0.8.5 a second start hides the first run, which goes on out of reach.
    hidden: bool,
    partial_saved: bool,
    was_approved: bool,
    /// A snapshot has named the prompt, so there is no `created` frame.
    prompt_announced: bool,
}

/// An accepted start.
pub struct Order {
    pub start: Start,
    /// `None` for an id without the `agent_` prefix, which LibreChat does not look up.
    pub agent: Option<StoredAgent>,
    pub prompt_id: String,
    pub reply_id: String,
    pub stores_prompt: bool,
    pub generates_title: bool,
}

enum Phase {
    Loading,
    Running,
    /// Holds the pending action.
    AwaitingApproval(Value),
    /// The agent did not load. The run is kept for a while, to repeat the reason.
    Failed(String),
}

impl Run {
    pub fn id(&self) -> &str {
        &self.order.start.conversation_id
    }

    pub fn is_active(&self) -> bool {
        !matches!(self.phase, Phase::Failed(_))
    }
}

impl World {
    pub fn find_run(&self, conversation_id: &str) -> Option<&Run> {
        Some(&self.runs[self.run_index(conversation_id)?])
    }

    pub fn active_ids(&self) -> Vec<String> {
        let active = self.runs.iter().filter(|run| run.is_active() && !run.hidden);
        active.map(|run| run.id().to_owned()).collect()
    }

    pub fn start_run(&mut self, order: Order) {
        let start = &order.start;
        let script = self.choose_script(start, order.agent.as_ref());
        let is_twin = |run: &Run| {
            run.is_active() && run.order.start.text.lines().next() == start.text.lines().next()
        };
        self.tally.twins += u32::from(self.runs.iter().any(is_twin));
        let audience = self.make_way(&start.conversation_id);
        self.limits.slots.take(self.now);
        self.tally.starts.push(start.clone());
        self.runs.push(Run {
            created_at: self.now,
            audience,
            version: self.options.version,
            phase: Phase::Loading,
            actions: player::actions(script),
            wait: Wait::Until(self.now + self.options.load_time),
            reply: Reply::new(self.options.version, &order.reply_id, &start.agent_id),
            last_event: self.now,
            hidden: false,
            partial_saved: false,
            was_approved: false,
            prompt_announced: false,
            order,
        });
        let going = self.runs.iter().filter(|run| run.is_active()).count() as u32;
        self.tally.peak_active = self.tally.peak_active.max(going);
    }

    pub fn lose_sight_of_runs(&mut self) {
        self.runs.iter_mut().for_each(|run| run.hidden = true);
        self.cut_streams();
    }

    /// The queued script, or else the director's, the agent's, or what the prompt's keywords choose.
    pub fn choose_script(&mut self, start: &Start, agent: Option<&StoredAgent>) -> Vec<Step> {
        let name = agent.map_or("", |agent| agent.text("name"));
        let chosen = self.scripts.pop_front().or_else(|| self.director.as_ref()?(start, name));
        chosen.or_else(|| agent?.script.clone()).unwrap_or_else(|| {
            let earlier =
                self.history.prompts_up_to(&start.conversation_id, &start.parent_message_id);
            keywords::script(&start.text, &earlier, &self.options)
        })
    }

    fn run_index(&self, conversation_id: &str) -> Option<usize> {
        self.runs.iter().position(|run| run.id() == conversation_id && !run.hidden)
    }
}
