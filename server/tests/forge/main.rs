//! Runs the real `forge` program against a real Postgres and the simulated LibreChat.

mod access;
mod account;
mod alerts;
mod api;
mod checks;
mod faults;
mod history;
mod limits;
mod live;
mod recovery;
mod runs;
mod schedules;
mod starts;
mod startup;
mod support;
mod synchronous;
