//! Writes times on a 24-hour clock in the operator's zone.

use crate::view::*;
use chrono::{Datelike, NaiveDate, NaiveDateTime};
use contract::{DisplayZone, Time, text};

/// The server's time. It stands still while the page is cut off from the server.
#[derive(Clone, Copy)]
pub struct Clock {
    zone: RwSignal<DisplayZone>,
    pub now: RwSignal<Time>,
}

/// The cookie in which the browser tells the server its zone.
pub const ZONE_COOKIE: &str = "forge_zone";

pub fn tell_browser_zone() -> Option<bool> {
    let format = js_sys::Intl::DateTimeFormat::new(&js_sys::Array::new(), &js_sys::Object::new());
    let zone =
        js_sys::Reflect::get(&format.resolved_options(), &"timeZone".into()).ok()?.as_string()?;
    let cookie = format!("{ZONE_COOKIE}={zone}; Path=/; Max-Age=31536000; SameSite=Lax");
    js_sys::Reflect::set(&document(), &"cookie".into(), &cookie.into()).ok()
}

pub fn clock() -> Clock {
    expect_context()
}

impl Clock {
    pub fn new(zone: DisplayZone, now: Time) -> Self {
        Self { zone: RwSignal::new(zone), now: RwSignal::new(now) }
    }

    pub fn set_zone(self, zone: &DisplayZone) {
        self.zone.set(zone.clone());
    }

    pub fn zone_name(self) -> String {
        self.zone.read().name.clone()
    }

    pub fn local(self, at: Time) -> NaiveDateTime {
        self.zone.read_untracked().local(at)
    }

    pub fn format(self, at: Time, pattern: &str) -> String {
        self.local(at).format(pattern).to_string()
    }

    pub fn date(self, at: Time) -> NaiveDate {
        self.local(at).date()
    }

    /// Writes a past time as "4 min ago", "03:12" or "5 Jan 03:12", by its age.
    pub fn ago(self, at: Time) -> String {
        let now = self.now.get();
        match (now - at).num_minutes() {
            ..1 => "just now".to_owned(),
            minutes @ 1..60 => format!("{minutes} min ago"),
            _ if self.date(at) == self.date(now) => self.format(at, "%H:%M"),
            _ => self.format(at, "%-d %b %H:%M"),
        }
    }

    /// Writes a day as "today", "tomorrow" or "Tue 5 Jan".
    pub fn day(self, day: NaiveDate) -> String {
        let today = self.date(self.now.get());
        match (day - today).num_days() {
            -1 => "yesterday".to_owned(),
            0 => "today".to_owned(),
            1 => "tomorrow".to_owned(),
            _ if day.year() == today.year() => day.format("%a %-d %b").to_string(),
            _ => day.format("%a %-d %b %Y").to_string(),
        }
    }

    /// Writes a time as "tomorrow at 02:30".
    pub fn day_and_time(self, at: Time) -> String {
        format!("{} at {}", self.day(self.date(at)), self.format(at, "%H:%M"))
    }

    /// Writes a future time, which may be only seconds away.
    pub fn upcoming(self, at: Time) -> String {
        match (at - self.now.get()).num_seconds() {
            -5..1 => "now".to_owned(),
            seconds @ 1..60 => format!("in {seconds} s"),
            _ => self.day_and_time(at),
        }
    }

    pub fn exact(self, at: Time) -> String {
        self.format(at, "%-d %b %Y, %H:%M:%S")
    }

    /// Writes the time from `start` to `end`. With no end, it follows the clock.
    pub fn span(self, start: Time, end: Option<Time>) -> String {
        let span = end.unwrap_or_else(|| self.now.get()) - start;
        match span.num_milliseconds() {
            millis @ 0..9_950 if end.is_some() => format!("{:.1} s", millis as f64 / 1e3),
            _ => text::duration(span.num_seconds()),
        }
    }
}
