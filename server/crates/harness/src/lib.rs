//! A simulated LibreChat for the tests and the demo, and the recorded traffic that it imitates.

pub mod librechat;
pub mod recordings;
