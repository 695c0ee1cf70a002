//! Codex's threads: each rule of the format, through the program.

mod calls;
mod damage;
mod discovery;
mod fields;
mod forks;
mod rate_limits;

use std::path::PathBuf;

use serde_json::Value;

use crate::claude::show_session;
use crate::support::lines::codex::format_session_meta;
use crate::support::{Home, assert_json_includes};

fn write_thread(home: &Home, name: &str, lines: &[String]) -> PathBuf {
    home.write_file(format!(".codex/sessions/2027/01/04/rollout-2027-01-04T17-00-00-{name}.jsonl"), lines.concat())
}

fn format_root_meta(id: &str) -> String {
    format_session_meta(id, r#""source":"cli""#)
}

fn format_fork_meta(id: &str, parent_id: &str) -> String {
    format_session_meta(id, &format!(r#""forked_from_id":"{parent_id}""#))
}

fn format_subagent_meta(id: &str, parent_id: &str) -> String {
    format_session_meta(
        id,
        &format!(r#""source":{{"subagent":{{"thread_spawn":{{"parent_thread_id":"{parent_id}"}}}}}}"#),
    )
}

/// Asserts that a root thread with `lines` after its `session_meta` has the `expected` fields.
#[track_caller]
fn assert_session(lines: &[String], expected: Value) {
    let home = Home::new();
    write_thread(&home, "main", &[format_root_meta("main"), lines.concat()]);
    assert_json_includes(&show_session(&home, "main"), expected);
}
