//! Tests of the simulator, over real sockets.

mod agents;
mod client;
mod compare;
mod conformance;
mod controls;
mod mcp;
mod replay;
mod scripts;
