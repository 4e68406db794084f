//! Tests diffs, merges, and how a change is split into steps.

use crate::at;
use contract::{CommitSummary, Span};
use rules::changes::{
    diff,
    merge::{for_a_field, from_a_field},
    steps::{AnnouncedWrite, Commit, Evidence, FileOnDisk, Transition, runs_named_in},
    tool_edits::ToolEdit,
};
use serde_json::json;

fn marked(diff: contract::Diff) -> String {
    let mark = |span| match span {
        Span::Kept(text) => text,
        Span::Removed(text) => format!("[-{text}]"),
        Span::Added(text) => format!("[+{text}]"),
    };
    diff.passages.into_iter().flat_map(|it| it.spans).map(mark).collect()
}

#[test]
fn a_diff_shows_the_words_that_changed() {
    let cases = [
        (
            "The loaf costs $4.50 today.\n",
            "The loaf costs $3.50 today.\n",
            "The loaf costs [-$4.50][+$3.50] today.\n",
        ),
        (
            "We use fine white flour here\n",
            "We use coarse rye flour here\n",
            "We use [-fine white][+coarse rye] flour here\n",
        ),
        ("One two three\n", "Four five six\n", "[-One two three\n][+Four five six\n]"),
    ];
    for (old, new, expected) in cases {
        assert_eq!(marked(diff::of_file("a.md", old, new)), expected);
    }
    assert_eq!(
        diff::of_file("a.md", "1\n", "2\n").unified,
        "--- a/a.md\n+++ b/a.md\n@@ -1 +1 @@\n-1\n+2\n"
    );
    assert!(diff::of_file("a.md", "", &"語".repeat(20_000)).note.is_some());
}

#[test]
fn the_file_tools_of_other_programs_are_shown_as_diffs() {
    let calls = [
        json!({"path": "a", "content": "Bake rye bread\n"}),
        json!({"path": "a", "old_text": "wheat", "new_text": "rye"}),
        json!({"file_path": "a", "old_string": "wheat", "new_string": "rye"}),
        json!({"path": "a", "edits": [
            {"oldText": "wheat", "newText": "oat"}, {"oldText": "oat", "newText": "rye"},
        ]}),
    ];
    for call in calls {
        let edit = ToolEdit::read(&call).unwrap().preview(Some("Bake wheat bread\n"));
        assert_eq!(marked(edit.diff), "Bake [-wheat][+rye] bread\n", "{call}");
    }
    assert!(ToolEdit::read(&json!({"path": "a"})).is_none());
}

#[test]
fn what_was_not_edited_in_a_field_keeps_its_bytes() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..500 {
        let pieces = ["a", "語", " ", "\n", "\r\n", "\r", "b\n"];
        let body = String::from_iter((0..random.usize(..12)).map(|_| pieces[random.usize(..7)]));
        let original = format!("{}{body}", ["", "\u{feff}"][random.usize(..2)]);
        let sent = for_a_field(&original).replace('\n', "\r\n");
        assert_eq!(from_a_field(&original, &sent), original);
    }
    let edited = from_a_field("\u{feff}a\r\nb\nc\r\nd\r\n", "a\r\nb\r\nC\r\nnew\r\nd\r\n");
    assert_eq!(edited, "\u{feff}a\r\nb\nC\r\nnew\r\nd\r\n");
}

#[test]
fn a_run_is_found_however_a_model_writes_the_trailer() {
    let run = "run_abcdefghijklmnopqrstuvwx";
    for line in ["Fix\n\nForge-Run: {}", "Fix (forge-run: {})", "Fix\n**Forge-Run:** `{}`.\nMore"] {
        assert_eq!(runs_named_in(&line.replace("{}", run)), [run.parse().unwrap()], "{line}");
    }
    assert_eq!(runs_named_in(&format!("Revert {run}\nForge-Run: nothing")), []);
}

/// A file goes from `A` to `now`. Each commit and each write is a pair of versions, such as `AB`.
fn steps(commits: &[&str], writes: &[(&str, bool)], now: &str) -> String {
    let [earlier, time, later] =
        ["00", "01", "02"].map(|it| at(&format!("2027-01-01T00:{it}:00Z")));
    let transition = |pair: &str| Transition {
        path: "a".to_owned(),
        before: Some(pair[..1].to_owned()),
        after: Some(pair[1..].to_owned()),
    };
    let commits = Vec::from_iter(commits.iter().map(|pair| Commit {
        summary: CommitSummary {
            id: (*pair).to_owned(),
            author: String::new(),
            subject: String::new(),
            at: time,
        },
        email: String::new(),
        runs: Vec::new(),
        files: vec![transition(pair)],
    }));
    let announced = Vec::from_iter(writes.iter().map(|(pair, is_written)| AnnouncedWrite {
        id: (*pair).to_owned(),
        transition: transition(pair),
        run_id: None,
        is_revert: false,
        created_at: time,
        written_at: is_written.then_some(time),
    }));
    let file = FileOnDisk { digest: Some(now.to_owned()), changed_at: time, was_there: false };
    let on_disk = (now != "A").then_some(("a".to_owned(), file)).into_iter().collect();
    let known = [("a".to_owned(), "A".to_owned())].into();
    let evidence = Evidence {
        known: &known,
        on_disk: &on_disk,
        deleted: &Default::default(),
        commits: &commits,
        announced: &announced,
        span: (earlier, later),
        is_remote: false,
    };
    let describe = |step: rules::changes::steps::Step| {
        let how = if step.announced.is_some() {
            "!"
        } else if step.commits.is_empty() {
            "?"
        } else {
            ""
        };
        format!("{}{}{how}", step.transition.before.unwrap(), step.transition.after.unwrap())
    };
    Vec::from_iter(evidence.steps().into_iter().map(describe)).join(" ")
}

#[test]
fn no_write_is_taken_for_anothers() {
    assert_eq!(steps(&["AB", "BC"], &[("BC", true)], "C"), "AB BC!");
    assert_eq!(steps(&["AB"], &[], "C"), "AB BC?");
    // Two branches and their merge.
    assert_eq!(steps(&["AB", "AC"], &[], "D"), "AB AC CD?");
    // An agent wrote both before and after the operator's save.
    assert_eq!(steps(&[], &[("BC", true)], "D"), "AB? BC! CD?");
    // The commit of a save took an agent's edit along.
    assert_eq!(steps(&["AC"], &[("BC", true)], "C"), "AB? BC!");
    // A try that failed has left its announcement.
    assert_eq!(steps(&[], &[("ZA", false)], "A"), "");
    // Forge was killed before a write, or just after it.
    assert_eq!(steps(&[], &[("AB", false)], "A"), "");
    assert_eq!(steps(&[], &[("AB", false)], "C"), "AC?");
    assert_eq!(steps(&[], &[("AB", false)], "B"), "AB!");
}

#[test]
fn a_new_file_that_a_reading_has_just_missed_is_left_for_the_next() {
    let [earlier, began, later] =
        ["00", "01", "02"].map(|it| at(&format!("2027-01-01T00:{it}:00Z")));
    for (written_at, expected) in [(earlier, 1), (later, 0)] {
        let write = AnnouncedWrite {
            id: "write".to_owned(),
            transition: Transition { path: "a".to_owned(), before: None, after: Some("A".into()) },
            run_id: None,
            is_revert: false,
            created_at: written_at,
            written_at: Some(written_at),
        };
        let evidence = Evidence {
            known: &Default::default(),
            on_disk: &Default::default(),
            deleted: &Default::default(),
            commits: &[],
            announced: &[write],
            span: (earlier, began),
            is_remote: false,
        };
        assert_eq!(evidence.steps().len(), expected);
    }
}
