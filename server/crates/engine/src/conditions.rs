//! What the settings say about starting runs, as of one reading.

use crate::{
    SAFETY_POLL,
    commons::{CAPACITY, HOLD, Hold, LearnedCapacity},
};
use contract::{Budget, Preferences, Time};
use serde::Deserialize;
use serde_json::Value;
use std::time::Duration;
use store::{intake::Leave, queue::Outlook};

pub struct Conditions {
    pub preferences: Preferences,
    pub hold: Option<Hold>,
    /// Runs at once, across all processes.
    pub capacity: u32,
    settings: String,
}

impl Conditions {
    pub fn read(outlook: &Outlook, configured: u32) -> store::Result<Self> {
        let settings: Value =
            serde_json::from_str(&outlook.settings).map_err(store::Error::decode)?;
        let preferences = Option::<Preferences>::deserialize(&settings["preferences"]);
        let preferences = preferences.map_err(store::Error::decode)?.unwrap_or_default();
        // What was learned can be learned again, so a value in another release's shape counts as none.
        let hold = Hold::deserialize(&settings[HOLD]).ok();
        let learned = LearnedCapacity::deserialize(&settings[CAPACITY]).ok();
        let learned = learned.filter(|learned| learned.configured == configured);
        let allowed = learned.map_or(configured, |learned| learned.allowed);
        Ok(Self {
            hold: hold.filter(|hold| hold.until > outlook.now),
            capacity: allowed.min(preferences.max_concurrent.unwrap_or(u32::MAX)),
            preferences,
            settings: outlook.settings.clone(),
        })
    }

    /// How many queued runs could start.
    pub fn room(&self, outlook: &Outlook) -> u32 {
        match outlook.has_queued && !self.stop_starts() {
            true => self.capacity.saturating_sub(outlook.live + outlook.strays),
            false => 0,
        }
    }

    /// None if it takes more than a count of live runs to tell whether a new one may start.
    pub fn leave(&self) -> Option<Leave> {
        let Preferences { budget, max_concurrent_per_agent, .. } = self.preferences;
        (!self.stop_starts() && budget == Budget::default() && max_concurrent_per_agent.is_none())
            .then(|| Leave { settings: self.settings.clone(), capacity: self.capacity })
    }

    /// How long until a retry falls due, a lease runs out or a hold ends.
    pub fn next_change(&self, outlook: &Outlook) -> Duration {
        let times =
            [outlook.first_retry, outlook.first_expiry, self.hold.as_ref().map(|it| it.until)];
        let until = |time: Time| (time - outlook.now).to_std().unwrap_or_default();
        times.into_iter().flatten().map(until).fold(SAFETY_POLL, Duration::min)
    }

    pub fn stop_starts(&self) -> bool {
        self.preferences.paused || self.hold.is_some()
    }
}
