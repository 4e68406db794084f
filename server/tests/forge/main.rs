//! Runs the real `forge` program against a real Postgres and the simulated LibreChat.

mod access;
mod account;
mod api;
mod live;
mod recovery;
mod runs;
mod schedules;
mod starts;
mod startup;
mod support;
