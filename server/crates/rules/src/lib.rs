//! Forge's decisions. Nothing here does I/O or reads a clock: the time is always an argument.

pub mod alerts;
pub mod budgets;
pub mod cost;
pub mod export;
pub mod fires;
pub mod preview;
pub mod prompts;
pub mod supervision;
pub mod timetable;
pub mod validation;
pub mod zones;
