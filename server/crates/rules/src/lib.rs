//! Forge's decisions. Nothing here does I/O or reads a clock: the time is always an argument.

pub mod alerts;
pub mod audit;
pub mod briefs;
pub mod budgets;
pub mod cost;
pub mod definitions;
pub mod excess;
pub mod export;
pub mod fires;
pub mod gates;
pub mod hosts;
pub mod models;
pub mod phases;
pub mod plans;
pub mod preview;
pub mod prompts;
pub mod roster;
pub mod secrets;
mod spelling;
pub mod supervision;
pub mod timetable;
pub mod todos;
pub mod trust;
pub mod validation;
pub mod zones;
