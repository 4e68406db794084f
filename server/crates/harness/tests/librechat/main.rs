//! Tests of the simulator, over real sockets.

mod client;
mod compare;
mod conformance;
mod controls;
mod replay;
mod scripts;
