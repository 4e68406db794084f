//! Runs the real `forge` program against a real Postgres and the simulated LibreChat.

mod access;
mod account;
mod agents;
mod alerts;
mod api;
mod checks;
mod children;
mod faults;
mod history;
mod limits;
mod live;
mod long_lists;
mod mcp;
mod project_runner;
mod recovery;
mod runs;
mod schedules;
mod starts;
mod startup;
mod support;
mod synchronous;
mod task_runner;
mod todos;
mod workspace;
