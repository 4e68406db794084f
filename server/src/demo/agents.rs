//! The demo's agents. Each plays the same script whatever it is asked.

use harness::librechat::{Agent, Step};
use std::time::Duration;

pub const RESEARCHER: &str = "agent_researcher";
pub const TRIAGER: &str = "agent_triager";
pub const AUDITOR: &str = "agent_auditor";

const DIGEST: &str = "\
**Three of our dependencies changed**, and one needs action this week.

| Package | Change | Action |
| --- | --- | --- |
| `queue-client` | 4.2 fixes a lost acknowledgement | Upgrade now |
| `image-tools` | 9.0 drops an option that we use | Plan it |
| `date-utils` | New zone data | None |

The upgrade is one line, and the tests pass with it:

```toml
queue-client = \"4.2\"
```

For `image-tools`, two calls in the thumbnail job need the new `fit` option. I have left them as they \
are, since the old version is supported until spring.

DONE";

pub fn all() -> Vec<Agent> {
    vec![
        Agent::new(RESEARCHER, "Researcher").with_script(researcher()),
        Agent::new(TRIAGER, "Triager").with_script(triager()),
        Agent::new(AUDITOR, "Backup auditor").with_script(auditor()),
    ]
}

fn researcher() -> Vec<Step> {
    [
        vec![Step::Think(
            "The lock file lists what we use. Then the release notes of each.".into(),
        )],
        say("I will start with the lock file, then read the release notes of whatever has moved."),
        tool(
            "read_file",
            r#"{"path":"Cargo.lock"}"#,
            "214 packages, 3 behind their latest release",
            1_500,
        ),
        tool(
            "search_releases",
            r#"{"query":"queue-client 4.2"}"#,
            "4.2.0: fix an acknowledgement that was lost on reconnect",
            4_000,
        ),
        tool(
            "search_releases",
            r#"{"query":"image-tools 9.0"}"#,
            "9.0.0: remove `crop`; use `fit`",
            3_000,
        ),
        say("The first one matters to us. I will try the upgrade before I recommend it."),
        tool(
            "run_tests",
            r#"{"command":"cargo test --workspace"}"#,
            "312 passed, 0 failed",
            12_000,
        ),
        say(DIGEST),
    ]
    .concat()
}

fn triager() -> Vec<Step> {
    let label =
        |ticket| tool("label_ticket", &format!(r#"{{"ticket":"T-{ticket}"}}"#), "labelled", 600);
    [
        tool("list_tickets", r#"{"state":"new"}"#, "T-101 to T-106", 800),
        (101..=106).flat_map(label).collect(),
        say("Labelled 6 tickets. **T-104** looks urgent: sign-in fails for new accounts.\n\nDONE"),
    ]
    .concat()
}

fn auditor() -> Vec<Step> {
    [
        say("Restoring last night's backup into a scratch database."),
        tool("restore_backup", r#"{"name":"nightly"}"#, "Error: the bucket refused the key", 1_500),
        say("I could not read the backup, because the bucket refused my key. Shall I try another one?"),
    ]
    .concat()
}

pub fn say(text: &str) -> Vec<Step> {
    let word = |word| [Step::text(word), Step::Pause(Duration::from_millis(110))];
    text.split_inclusive(' ').flat_map(word).collect()
}

fn tool(name: &str, arguments: &str, output: &str, millis: u64) -> Vec<Step> {
    vec![Step::tool(
        format!("{name}_mcp_demo"),
        arguments,
        output,
        Step::Pause(Duration::from_millis(millis)),
    )]
}
