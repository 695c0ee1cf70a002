//! Gemini CLI's transcripts, roots and project files.

use serde_json::{Value, json};

use crate::support::lines::format_time;
use crate::support::lines::gemini::{
    format_header, format_message, format_prompt, format_replacement, format_reply, format_tool_result, format_update,
};
use crate::support::{Home, Output, assert_json_includes};

const CHATS: &str = ".gemini/tmp/app/chats";

/// Returns a home with the session `s`, which has a header and then `lines`.
fn create_session(lines: &[String]) -> Home {
    let home = Home::new();
    home.write_file(format!("{CHATS}/session-2027-s.jsonl"), format_header("s", "main") + &lines.concat());
    home
}

#[track_caller]
fn assert_session(lines: &[String], expected: Value) {
    assert_json_includes(&create_session(lines).run_json("show s"), expected);
}

#[test]
fn a_conversation_has_every_field() {
    let lines = [
        format_replacement(&[format_prompt(0, "<session_context>")]),
        format_prompt(1, "Fix it"),
        format_update(&format!(r#""lastUpdated":"{}""#, format_time(1))),
        format_reply(2, "", Some(10)),
        format_tool_result(3, "ok"),
        format_reply(4, "Fixed", Some(30)),
        format_message(5, "info", r#""content":"Switched model""#),
        format_message(6, "warning", r#""content":"Low quota""#),
        "{\"unknown\":1}\n".to_owned(),
    ];
    let expected = json!({
        "id": "s", "source": "gemini", "cwd": null, "title": "Fix it", "parent_id": null, "is_subagent": false,
        "seq": 10, "skipped_lines": 0, "message_count": 2, "last_message": "Fixed", "last_message_role": "assistant",
        "last_message_at": "2027-01-04T17:00:04Z", "last_error": null, "model": "gpt", "context_used": 300,
        "context_window": null, "tokens": { "input": 640, "output": 48, "cached": 200, "cache_write": null },
        "cost_usd": 0.000_688,
    });
    assert_session(&lines, expected);
    assert!(create_session(&lines).run_command("show s").stdout.contains("gemini --resume s"));
}

#[test]
fn the_last_copy_with_tokens_counts() {
    let lines = [None, Some(96), Some(6), None].map(|output| format_reply(1, "Done", output));
    assert_session(
        &lines,
        json!({ "message_count": 1, "context_used": 300, "tokens": { "input": 320, "output": 10 } }),
    );
    assert_eq!(create_session(&lines[..1]).run_json("usage --by model"), json!([]));
}

#[test]
fn a_message_in_two_files_is_one_call() {
    let lines = [format_prompt(1, "Start"), format_reply(2, "Done", Some(6))];
    let home = create_session(&lines);
    home.write_file(format!("{CHATS}/session-2027-t.jsonl"), format_header("t", "main") + &lines.concat().repeat(2));
    assert_json_includes(&home.run_json("usage --by model"), json!([{ "key": "gpt", "tokens": { "output": 10 } }]));
    assert_eq!(home.run_json("show t")["message_count"], 2);
}

#[test]
fn a_rewind_or_a_replacement_changes_no_count() {
    let lines = [
        format_prompt(1, "Start"),
        format_reply(2, "Done", Some(6)),
        "{\"$rewindTo\":\"m1\"}\n".to_owned(),
        format_replacement(&[format_prompt(3, "Snapshot"), format_reply(4, "Noted", Some(900))]),
    ];
    let expected = json!({
        "title": "Start", "message_count": 2, "last_message": "Done", "context_used": 300, "tokens": { "output": 10 },
    });
    assert_session(&lines, expected);
    assert_session(&lines[3..], json!({ "title": "Snapshot", "message_count": 0, "tokens": { "output": 0 } }));
}

#[test]
fn the_title_is_the_last_summary_or_else_the_first_prompt() {
    let other_texts = [" ", " /about", "?", "<session_context>", "<hook_context>"];
    let parts = r#""content":[{"text":"no","thought":true},{"text":" one "},{"inlineData":{}},{"text":"two"}]"#;
    let prompts = other_texts.map(|text| format_prompt(1, text)).concat()
        + &format_tool_result(2, "ok")
        + &format_message(3, "user", parts)
        + &format_prompt(4, "Later");
    let header = format_header("s", "main").replace(r#""kind""#, r#""summary":"Header","kind""#);
    let update = format_update(r#""messages":[],"summary":"Update""#);
    assert_session(std::slice::from_ref(&prompts), json!({ "title": "one two" }));
    assert_session(&[header.clone(), prompts.clone()], json!({ "title": "Header" }));
    assert_session(
        &[header, prompts.clone(), update.clone(), format_header("s", "main")],
        json!({ "title": "Update" }),
    );
    assert_session(&[prompts, update, format_update(r#""summary":"""#)], json!({ "title": "one two" }));
}

#[test]
fn the_model_is_that_of_the_last_reply_that_has_one() {
    let lines = [
        format_reply(1, "a", Some(1)),
        format_reply(2, "b", None).replace("gpt", "flash"),
        format_message(3, "gemini", r#""content":"c""#),
    ];
    assert_session(&lines, json!({ "model": "flash", "message_count": 3 }));
}

#[test]
fn an_error_lasts_until_the_next_reply() {
    let error = format_message(1, "error", r#""content":"quota exceeded""#);
    let expected = json!({ "last_error": "quota exceeded", "message_count": 1 });
    assert_session(&[error.clone(), format_prompt(2, "Retry")], expected);
    assert_session(&[error, format_reply(2, "", None)], json!({ "last_error": null }));
}

#[test]
fn a_damaged_detail_does_not_lose_a_call() {
    let lines = [
        format_reply(1, "HALF", Some(6)).replace("HALF", r"\ud83d"),
        format_reply(2, "", Some(196)).replace(r#""content":"""#, r#""content":{}"#),
        format_reply(3, "", Some(2996)).replace(&format_time(3), "soon"),
    ];
    let rows = create_session(&lines).run_json("usage --by day");
    assert_json_includes(&rows, json!([{ "key": "2027-01-04", "tokens": { "output": 3210 } }]));
}

#[test]
fn a_call_that_is_appended_to_a_truncated_line_is_reported_as_skipped() {
    let reply = format_reply(3, "Done", Some(1)).replace("}\n", ",\"toolCalls\":[]}\n");
    for line in [format_tool_result(2, &"x".repeat(99)), format_replacement(&[format_prompt(2, "Start")])] {
        let home = create_session(&[format_prompt(1, "Start"), line[..line.len() - 20].to_owned(), reply.clone()]);
        assert_eq!(home.run_json_with_stderr("show s").0["skipped_lines"], 1);
    }
}

#[test]
fn a_subagents_directory_names_its_parent() {
    let home = create_session(&[format_reply(1, "Done", Some(6))]);
    home.write_file(
        format!("{CHATS}/s/child.jsonl"),
        format_header("child", "subagent") + &format_reply(2, "", Some(96)),
    );
    home.write_file(format!("{CHATS}/orphan.jsonl"), format_header("orphan", "subagent"));
    home.write_file(".gemini/tmp/app/.project_root", "/src/app");
    let expected = json!({ "parent_id": "s", "is_subagent": true, "cwd": "/src/app", "tokens": { "output": 100 } });
    assert_json_includes(&home.run_json("show child"), expected);
    assert_json_includes(&home.run_json("show orphan"), json!({ "parent_id": null, "is_subagent": true }));
    assert_eq!(home.run_json("show s")["tokens"]["output"], 10);
}

#[test]
fn the_cwd_is_the_markers_or_else_the_registrys() {
    let home = create_session(&[]);
    home.write_file(".gemini/projects.json", "{\"projects\":");
    assert!(home.run_json_with_stderr("show s").1.contains("projects.json: invalid JSON"));
    home.write_file(".gemini/projects.json", b"\xFF");
    assert!(home.run_json_with_stderr("show s").1.contains("projects.json: invalid utf-8"));
    home.write_file(".gemini/projects.json", r#"{"projects":{"/a":"app-1","/b":7,"/registry":"app"}}"#);
    home.write_file(".gemini/tmp/app/.project_root", "\n");
    assert_eq!(home.run_json("show s")["cwd"], "/registry");
    home.write_file(".gemini/tmp/app/.project_root", "/marker\r\n");
    assert_eq!(home.run_json("show s")["cwd"], "/marker");
}

#[test]
fn kept_strings_are_limited() {
    let long_text = "x".repeat(100_000);
    let home = create_session(&[
        format_update(&format!(r#""summary":"{long_text}","sessionId":"{long_text}""#)),
        format_reply(1, &long_text, Some(1)).replace("gpt", &long_text),
    ]);
    home.write_file(".gemini/tmp/app/.project_root", &long_text);
    let (sessions, stderr) = home.run_json_with_stderr("list");
    for (key, expected_length) in [("id", 4096), ("cwd", 4096), ("model", 4096), ("title", 4096), ("last_message", 241)]
    {
        assert_eq!(sessions[0][key].as_str().unwrap().chars().count(), expected_length, "{key}");
    }
    assert!(stderr.contains("exceed a size limit"), "{stderr}");
}

#[test]
fn legacy_files_with_no_replacement_are_counted_once() {
    let home = create_session(&[]);
    for name in ["session-2027-s.json", "session-old-1.json", "session-old-2.json", "notes.json"] {
        home.write_file(format!("{CHATS}/{name}"), "{}");
    }
    let (sessions, stderr) = home.run_json_with_stderr("list");
    assert_json_includes(&sessions, json!([{ "id": "s" }]));
    assert_eq!(stderr.lines().count(), 1, "{stderr}");
    assert!(stderr.contains(" 2 Gemini CLI sessions in the legacy"), "{stderr}");
}

#[test]
fn only_the_chats_in_each_root_are_read() {
    let home = create_session(&[]);
    for path in
        [".gemini/tmp/app/logs/log", ".gemini/tmp/app/log", ".gemini/tmp/log", "moved/.gemini/tmp/p/chats/moved"]
    {
        home.write_file(format!("{path}.jsonl"), "");
    }
    home.write_file(".cache/.gemini/tmp/p/chats/sandboxed.jsonl", format_prompt(9, "hi"));
    home.write_file(".cache/.gemini/projects.json", r#"{"projects":{"/src/p":"p"}}"#);
    assert_json_includes(&home.run_json("list"), json!([{ "id": "sandboxed", "cwd": "/src/p" }, { "id": "s" }]));
    let output = Output::capture(home.build_command("list --json").env("GEMINI_CLI_HOME", "moved"));
    assert_json_includes(&output.parse_json(), json!([{ "id": "moved" }]));
}
