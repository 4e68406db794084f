mod fires;
mod supervision;
mod timetables;
mod validation;

use contract::Time;

fn at(text: &str) -> Time {
    text.parse().unwrap()
}
