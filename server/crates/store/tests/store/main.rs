//! Tests the store on real Postgres. Each test has a database of its own.

mod constraints;
mod fencing;
mod lists;
mod repeats;
mod spending;
mod summaries;
mod support;
mod todos;
