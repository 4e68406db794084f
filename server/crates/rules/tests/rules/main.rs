mod cost;
mod export;
mod fires;
mod simulation;
mod supervision;
mod timetables;
mod validation;

use contract::Time;

fn at(text: &str) -> Time {
    text.parse().unwrap()
}
