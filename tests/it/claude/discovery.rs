//! Which files are sessions.

use serde_json::{Value, json};

use super::{list_output_tokens, write_transcript};
use crate::support::lines::claude::format_reply;
use crate::support::{Home, Output, assert_json_includes};

/// Creates a home in which each of `directories` has one session, whose id is the directory's index.
fn create_home(directories: &[&str]) -> Home {
    let home = Home::new();
    for (index, directory) in directories.iter().enumerate() {
        home.write_file(format!("{directory}/projects/p/{index}.jsonl"), format_reply(1, directory, 1));
    }
    home
}

/// Returns the sorted ids of the sessions that are listed while `variable` is `value`, and stderr.
#[track_caller]
pub fn list_ids_with(home: &Home, variable: &str, value: &str) -> (Vec<String>, String) {
    let output = Output::capture(home.build_command("list --json").env(variable, value));
    assert_eq!(output.code, 0, "{}", output.stderr);
    let get_id = |session: &Value| session["id"].as_str().unwrap().to_owned();
    let mut ids: Vec<_> = output.parse_json().as_array().unwrap().iter().map(get_id).collect();
    ids.sort();
    (ids, output.stderr)
}

#[test]
fn subagents_are_found_in_every_layout_and_nothing_else_is() {
    let home = Home::new();
    let names = ["main", "agent-flat", "other/subagents/agent-near", "other/subagents/flows/1/agent-deep"];
    let ignored_names = ["other/subagents/flows/1/journal", "other/tool-results/dump", "../loose"];
    for (name, output) in names.into_iter().chain(ignored_names).zip(1..) {
        write_transcript(&home, name, &[format_reply(1, name, output)]);
    }
    std::os::unix::fs::symlink("..", home.join_path(".claude/projects/-src-app/other/subagents/loop")).unwrap();
    assert_eq!(list_output_tokens(&home), json!({ "main": 1, "agent-flat": 2, "agent-near": 3, "agent-deep": 4 }));
    for (id, parent_id) in [("main", None), ("agent-flat", Some("main")), ("agent-deep", Some("other"))] {
        let expected = json!({ "parent_id": parent_id, "is_subagent": parent_id.is_some() });
        assert_json_includes(&home.run_json(&format!("show {id}")), expected);
    }
}

#[test]
fn the_default_homes_include_the_xdg_directory_and_the_desktop_apps_sessions() {
    let home = create_home(&[
        ".claude",
        ".config/claude",
        "xdg/claude",
        "Library/Application Support/Claude/local-agent-mode-sessions/a/b/c/.claude",
        ".config/Claude/local-agent-mode-sessions/a/b/c/.claude",
        ".config/Claude/local-agent-mode-sessions/a/b/.claude",
    ]);
    assert_eq!(list_ids_with(&home, "CLAUDE_CONFIG_DIR", "").0, ["0", "1", "3", "4"]);
    assert_eq!(
        list_ids_with(&home, "XDG_CONFIG_HOME", home.join_path("xdg").to_str().unwrap()).0,
        ["0", "2", "3", "4"]
    );
}

#[test]
fn the_variable_is_one_directory_or_a_list() {
    let home = create_home(&[".claude", "one", "two", "three,four", "projects"]);
    let cases: [(&str, &[&str]); 5] = [
        ("one, two,one/,", &["1", "2"]),
        ("three,four", &["3"]),
        ("~/three,four", &["3"]),
        ("~/one/projects,~/two", &["1", "2"]),
        ("projects", &["4"]),
    ];
    for (value, expected_ids) in cases {
        let (ids, stderr) = list_ids_with(&home, "CLAUDE_CONFIG_DIR", value);
        assert_eq!(ids, expected_ids, "{value}");
        assert!(!stderr.contains("CLAUDE_CONFIG_DIR"), "{stderr}");
    }
}

#[test]
fn a_missing_directory_is_a_warning_only_when_its_source_is_read() {
    let home = create_home(&["one"]);
    let (ids, stderr) = list_ids_with(&home, "CLAUDE_CONFIG_DIR", "one,missing");
    assert_eq!(ids, ["0"]);
    assert!(stderr.contains("CLAUDE_CONFIG_DIR names missing"), "{stderr}");
    let output = Output::capture(home.build_command("list --source codex").env("CLAUDE_CONFIG_DIR", "missing"));
    assert!(!output.stderr.contains("CLAUDE_CONFIG_DIR"), "{}", output.stderr);
}
