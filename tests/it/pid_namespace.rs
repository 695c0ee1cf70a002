//! The program in a PID namespace, where a session or a process group whose leader is outside has the ID 0.

use std::process::Command;

use crate::support::lines::format_cost;
use crate::support::terminal::Terminal;
use crate::support::{Home, Output, PROGRAM};

const UNSHARE_ARGUMENTS: [&str; 3] = ["--map-root-user", "--pid", "--kill-child"];

/// False if `unshare` is not installed, or this user may not create a namespace.
fn can_create_pid_namespace() -> bool {
    let result = Command::new("unshare").args(UNSHARE_ARGUMENTS).arg("true").status();
    result.is_ok_and(|status| status.success())
}

#[test]
fn the_daemon_starts_from_a_session_whose_id_is_0() {
    if !can_create_pid_namespace() {
        return eprintln!("skipped: cannot create a PID namespace");
    }
    let home = Home::new();
    home.write_session("s", format_cost(1));
    let script = r#""$0" daemon start && "$0" daemon stop"#;
    let output =
        Output::capture(home.build_program("unshare").args(UNSHARE_ARGUMENTS).args(["sh", "-c", script, PROGRAM]));
    assert_eq!(output.code, 0, "{output:?}");
    assert!(home.read_log().contains("transcript scan complete sessions=1"));
}

#[test]
fn watch_changes_the_terminal_mode_only_in_the_foreground_group() {
    if !can_create_pid_namespace() {
        return eprintln!("skipped: cannot create a PID namespace");
    }
    let home = Home::new();
    home.write_session("s", format_cost(1));
    // `timeout` creates a process group, in the background.
    for (script, is_foreground) in [(r#""$0" list --watch"#, true), (r#"timeout 600 "$0" list --watch; exit"#, false)] {
        let mut command = home.build_program("setsid");
        command.args(["--ctty", "unshare"]).args(UNSHARE_ARGUMENTS).args(["sh", "-c", script, PROGRAM]);
        let mut terminal = Terminal::spawn_command(&mut command, 80, 24);
        terminal.read_through("API list price");
        assert_eq!(terminal.is_in_canonical_mode(), !is_foreground, "{script}");
    }
}
