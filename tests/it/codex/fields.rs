//! Messages, titles, errors and the branch.

use std::fs;

use serde_json::json;

use super::{assert_session, format_root_meta, write_thread};
use crate::support::Home;
use crate::support::lines::codex::*;

#[test]
fn a_thread_has_its_fields() {
    let lines = [
        format_turn_context("old"),
        format_turn_context("gpt"),
        format_token_count(1, 7, 7),
        format_record(2, "something_new", r#""type":"token_count""#),
        format_event(2, r#""type":"new_event","info":7"#),
        "torn\n".into(),
    ];
    assert_session(
        &lines,
        json!({
            "source": "codex", "cwd": "/src/main", "model": "gpt", "parent_id": null, "seq": 7, "skipped_lines": 1,
            "context_used": 70, "context_window": 9000, "is_subagent": false, "title": null, "git_branch": null,
            "tokens": { "input": 70, "cached": 28, "cache_write": null, "output": 7 },
        }),
    );
}

#[test]
fn each_message_counts_once_in_either_style() {
    let prompt = format_message(1, "user", "go");
    let prompt_item = format_item(1, "UserMessage", "go");
    let reply_item = format_item(1, "AgentMessage", "done");
    let surrogate_item = format_item(1, "UserMessage", "@").replace('@', r"\ud83d");
    let expected =
        json!({ "message_count": 3, "last_message": "done", "last_message_role": "assistant", "title": "go" });
    assert_session(
        &[format_response_item(1, "context"), prompt.repeat(2), format_message(1, "agent", "done")],
        expected.clone(),
    );
    assert_session(
        &[prompt_item.clone(), surrogate_item, reply_item.clone(), format_item(1, "Plan", "no")],
        expected.clone(),
    );
    assert_session(&[prompt.clone(), prompt_item, prompt, reply_item], expected);
}

#[test]
fn an_error_comes_from_the_end_of_a_turn() {
    let failure = format_event(1, r#""type":"task_complete","error":{"message":"quota"}"#);
    let surrogate_failure = format_event(1, r#""type":"task_complete","error":"\ud83d""#);
    let abort = format_event(1, r#""type":"turn_aborted","reason":"interrupted""#);
    let next_turn =
        format_event(2, r#""type":"task_started""#) + &format_event(3, r#""type":"task_complete","error":null"#);
    assert_session(&[surrogate_failure], json!({ "last_error": "\u{fffd}".repeat(3) }));
    assert_session(std::slice::from_ref(&failure), json!({ "last_error": "quota" }));
    assert_session(&[abort], json!({ "last_error": "turn aborted: interrupted" }));
    assert_session(&[failure, next_turn], json!({ "last_error": null }));
}

#[test]
fn the_branch_is_the_last_under_the_files_own_id() {
    let format_meta = |id: &str, branch: &str| {
        format_session_meta(id, &format!(r#""git":{{"branch":"{branch}"}}"#)).replace("/src/", "/moved/")
    };
    let lines = [
        format_meta("main", "old"),
        format_meta("main", "new"),
        format_meta("parent", "other"),
        format_root_meta("main"),
    ];
    assert_session(&lines, json!({ "git_branch": "new", "cwd": "/src/main" }));
}

#[test]
fn the_title_is_the_last_name_in_the_index_or_the_first_prompt() {
    let home = Home::new();
    write_thread(
        &home,
        "main",
        &[format_root_meta("main"), format_message(1, "user", "first"), format_message(2, "user", "next")],
    );
    let replace_index = |names: &[(&str, &str)], last_line: &str| {
        let lines: String =
            names.iter().map(|(id, name)| format!("{}\r\n", json!({ "id": id, "thread_name": name }))).collect();
        fs::rename(home.write_file("new_index", lines + last_line), home.join_path(".codex/session_index.jsonl"))
            .unwrap();
    };
    assert_eq!(home.run_json("show main")["title"], "first");
    replace_index(&[("main", "old"), ("main", "new"), ("other", "other")], r#"{"id":"main","thread_na"#);
    assert_eq!(home.run_json("show main")["title"], "new");
    replace_index(&[("main", "old"), ("main", "")], "");
    assert_eq!(home.run_json("show main")["title"], "first");

    replace_index(&[("main", "kept")], "damaged\n");
    let (session, stderr) = home.run_json_with_stderr("show main");
    assert_eq!(session["title"], "kept");
    assert!(stderr.contains("session_index.jsonl: skipped 1 invalid line"), "{stderr}");
}
