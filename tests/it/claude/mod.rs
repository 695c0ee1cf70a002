//! Claude Code's transcripts: each rule of the format, through the program.

mod calls;
mod damage;
pub mod discovery;
mod fields;

use std::path::PathBuf;

use serde_json::Value;

use crate::support::{Home, assert_json_includes};

fn write_transcript(home: &Home, name: &str, lines: &[String]) -> PathBuf {
    home.write_file(format!(".claude/projects/-src-app/{name}.jsonl"), lines.concat())
}

/// Asserts that the session of `lines` has the `expected` fields, and that there is a warning if it has skipped lines.
#[track_caller]
fn assert_session(lines: &[String], expected: Value) {
    let home = Home::new();
    write_transcript(&home, "main", lines);
    assert_json_includes(&show_session(&home, "main"), expected);
}

/// Returns the session `id`, and asserts that stderr mentions skipped lines exactly if it has some.
#[track_caller]
pub fn show_session(home: &Home, id: &str) -> Value {
    let (session, stderr) = home.run_json_with_stderr(&format!("show {id}"));
    assert_eq!(stderr.contains("skipped lines"), session["skipped_lines"] != 0, "{stderr}");
    session
}

/// Returns each session's output tokens, by its id.
pub fn list_output_tokens(home: &Home) -> Value {
    let (sessions, _) = home.run_json_with_stderr("list");
    let sessions = sessions.as_array().unwrap().iter();
    sessions.map(|session| (session["id"].as_str().unwrap(), session["tokens"]["output"].clone())).collect()
}
