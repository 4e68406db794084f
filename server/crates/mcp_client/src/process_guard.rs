//! Ends a stdio server, and all that it has started, when Forge lets go of it or is killed.
//!
//! A killed process can do nothing more, so a small shell does the work. It waits on a pipe from
//! Forge, which the system closes however Forge ends.

use std::{io, process::Stdio};
use tokio::process::{Child, Command};
use uuid::Uuid;

/// The server's processes inherit this variable.
const MARK: &str = "MCP_SERVER_MARK";
/// The server is in the shell's process group. Wrappers such as `setsid` and `timeout` leave that
/// group, so where there is a `/proc` the shell also finds processes by their mark.
const SCRIPT: &str = r#"
trap '' HUP INT TERM
read -r _
marked() { grep -lsF "$1" /proc/[0-9]*/environ | cut -d/ -f3; }
kill -TERM $(marked "$1") 0
sleep 2
kill -KILL $(marked "$1") 0
"#;

/// Dropping it ends the server.
pub struct ProcessGuard {
    _shell: Child,
}

impl ProcessGuard {
    /// Guards whatever `server` goes on to start.
    pub fn over(server: &mut Command) -> io::Result<Self> {
        let mark = Uuid::new_v4().simple().to_string();
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", SCRIPT, "forge-mcp-guard", &format!("{MARK}={mark}")]);
        shell.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let shell = shell.current_dir("/").process_group(0).spawn()?;
        let group = shell.id().ok_or(io::ErrorKind::NotFound)?;
        server.env(MARK, mark).process_group(group.cast_signed());
        Ok(Self { _shell: shell })
    }
}
