//! Tests the order of the calls to one model server.

use crate::at;
use chrono::TimeDelta;
use contract::Time;
use rules::models::queue::{LINGER, MAX_PASSES, ModelCall, advance, next_state};

/// The first letter of a call's id is its model, and a `!` marks a person's chat.
fn call(id: &str, slots: u32, is_local: bool) -> ModelCall {
    ModelCall {
        id: id.to_owned(),
        model: id[..1].to_owned(),
        is_chat: id.ends_with('!'),
        is_local,
        slots,
        ..ModelCall::default()
    }
}

fn dawn() -> Time {
    at("2030-01-01T06:00:00Z")
}

/// The calls that run together, round by round. The first call arrives alone.
fn rounds(ids: &str, slots: u32, is_local: bool) -> String {
    let mut line = Vec::from_iter(ids.split(' ').map(|id| call(id, slots, is_local)));
    let (mut now, mut rounds) = (dawn(), Vec::new());
    advance(&mut line[..1], now);
    while line.iter().any(|call| call.ended_at.is_none()) {
        advance(&mut line, now);
        let live = line.iter_mut().filter(|call| call.is_live()).map(|call| {
            call.ended_at = Some(now);
            call.id.clone()
        });
        rounds.extend(Some(Vec::from_iter(live).join("+")).filter(|round| !round.is_empty()));
        now += LINGER;
    }
    rounds.join(" ")
}

#[test]
fn chat_goes_first_and_a_local_server_swaps_seldom() {
    let cases = [
        ("a1 a2 a3", 1, true, "a1 a2 a3"),
        ("a1 a2 a3", 2, true, "a1+a2 a3"),
        ("a1 b1 a2 b2 a3", 1, true, "a1 a2 a3 b1 b2"),
        ("a1 b1 a2 b2", 4, true, "a1+a2 b1+b2"),
        ("a1 b1 a2 b2", 1, false, "a1 b1 a2 b2"),
        ("a1 b1 a2 b2", 4, false, "a1+b1+a2+b2"),
        ("a1 a2 a3 a!", 1, true, "a1 a! a2 a3"),
        ("a1 a2 b1 b!", 1, true, "a1 b! b1 a2"),
    ];
    for (ids, slots, is_local, expected) in cases {
        assert_eq!(
            rounds(ids, slots, is_local),
            expected,
            "{ids}, {slots} slots, local: {is_local}"
        );
    }
}

#[test]
fn neither_chat_nor_a_busy_model_starves_the_rest() {
    for eager in [" a!", " a"] {
        let order = rounds(&format!("a b{}", eager.repeat(30)), 1, true);
        assert_eq!(
            order.split(' ').position(|id| id == "b"),
            Some(1 + MAX_PASSES as usize),
            "{order}"
        );
    }
}

#[test]
fn a_swap_waits_a_moment_for_an_agent_that_is_at_a_tool() {
    let ended =
        ModelCall { started_at: Some(dawn()), ended_at: Some(dawn()), ..call("a", 1, true) };
    let mut line = [ended, call("b", 1, true)];
    assert_eq!(advance(&mut line, dawn() + TimeDelta::milliseconds(1)), Some(dawn() + LINGER));
    assert!(line[1].is_waiting());
    assert_eq!(advance(&mut line, dawn() + LINGER), None);
    assert!(line[1].is_live());
}

#[test]
fn a_process_changes_its_own_calls_and_starts_those_of_others() {
    let of = |process: &str, id| ModelCall { process: process.to_owned(), ..call(id, 1, false) };
    let describe = |calls: &[ModelCall]| {
        let state = |call: &ModelCall| match (call.is_waiting(), call.is_live()) {
            (true, _) => format!("{} waits", call.id),
            (_, true) => format!("{} runs", call.id),
            _ => format!("{} ended", call.id),
        };
        Vec::from_iter(calls.iter().map(state)).join(", ")
    };
    let turns = [
        ("one", vec!["a1", "a2"], "a1 runs, a2 waits"),
        ("two", vec!["a3"], "a1 runs, a2 waits, a3 waits"),
        ("one", vec!["a1", "a2"], "a1 runs, a2 waits, a3 waits"),
        ("one", vec![], "a1 ended, a3 runs"),
        ("two", vec![], "a3 ended"),
    ];
    let (mut calls, mut now) = (Vec::new(), dawn());
    for (process, ids, expected) in turns {
        let own = Vec::from_iter(ids.into_iter().map(|id| of(process, id)));
        (calls, now) = (next_state(&calls, process, &own, now).0, now + LINGER);
        assert_eq!(describe(&calls), expected);
    }
}
