//! A simulated LibreChat and A2A agent for the tests and the demo, and the recorded traffic that
//! they imitate.

pub mod a2a;
pub mod librechat;
pub mod recordings;
