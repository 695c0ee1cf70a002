//! The commands of the real program: arguments, the environment, and output.

pub mod cache;
mod csv;
mod environment;
mod limits;
mod list;
mod output;
mod program;
mod show;
mod statusline;
mod usage;
mod watch;

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{Home, Output};

/// Returns the member `key` of each of `rows`.
fn get_column(rows: &Value, key: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

#[track_caller]
fn list_ids(home: &Home, arguments: &str) -> Value {
    get_column(&home.run_json(&format!("list {arguments}")), "id")
}

fn run_at_width(home: &Home, arguments: &str, width: usize) -> Output {
    Output::capture(home.build_command(arguments).env("COLUMNS", width.to_string()))
}

#[track_caller]
fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "{expected:?} is not in:\n{text}");
}

/// Returns the words of the first line of `table` that starts with `key`.
#[track_caller]
fn find_row<'a>(table: &'a str, key: &str) -> Vec<&'a str> {
    let line = table.lines().find(|line| line.starts_with(key));
    line.unwrap_or_else(|| panic!("no line starts with {key:?} in:\n{table}")).split_whitespace().collect()
}

/// A Claude Code reply. With the default model, it costs `usd` dollars for a million output tokens each.
#[derive(Clone, Copy)]
struct Reply<'a> {
    at: &'a str,
    cwd: &'a str,
    model: &'a str,
    usd: u64,
}

const REPLY: Reply<'_> = Reply { at: "2027-01-04T17:00:00Z", cwd: "/src/app", model: "opus", usd: 1 };

/// Writes the Claude Code transcript `name`, which is a subagent's if it has the form `parent/subagents/agent-x`.
fn write_replies(home: &Home, name: &str, replies: &[Reply<'_>]) -> PathBuf {
    let format_reply = |(index, reply): (usize, &Reply<'_>)| {
        let usage = json!({ "input_tokens": 0, "output_tokens": reply.usd * 1_000_000 });
        let id = format!("msg_{index:016}_{name}");
        let message = json!({ "id": id, "model": reply.model, "content": [], "usage": usage });
        let record = json!({
            "type": "assistant",
            "isSidechain": name.contains('/'),
            "sessionId": name.split('/').next(),
            "cwd": reply.cwd,
            "timestamp": reply.at,
            "message": message,
        });
        format!("{record}\n")
    };
    let transcript: String = replies.iter().enumerate().map(format_reply).collect();
    home.write_file(format!(".claude/projects/p/{name}.jsonl"), transcript)
}
