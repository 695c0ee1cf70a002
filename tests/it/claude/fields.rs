//! Messages, titles, errors, the gauge and the directory.

use serde_json::json;

use super::assert_session;
use crate::support::lines::claude::*;
use crate::support::lines::format_time;

/// A user line whose content is one text block for each of `texts`.
fn format_user_blocks(texts: &[&str]) -> String {
    let blocks = texts.iter().map(|text| json!({ "type": "text", "text": text }));
    format_user_message(1, "@").replace("\"@\"", &serde_json::Value::from_iter(blocks).to_string())
}

#[test]
fn a_conversation_has_its_fields() {
    let summary = format_setting("summary", "summary", "Another session");
    let unknown = format_record(9, r#""type":"something-new","message":7"#).replace("/src/app", "/elsewhere");
    assert_session(
        &[summary, format_user_message(1, "hi"), format_reply(2, "a", 4000), unknown],
        json!({
            "source": "claude", "title": "hi", "cwd": "/src/app", "model": "opus", "parent_id": null, "seq": 4,
            "message_count": 2, "last_message": "reply a", "last_message_role": "assistant", "skipped_lines": 0,
            "last_message_at": format_time(2).replace(".000", ""), "context_used": 321, "context_window": null,
            "is_subagent": false, "git_branch": null,
            "tokens": { "input": 321, "cached": 300, "cache_write": 20, "output": 4000 },
        }),
    );
}

#[test]
fn user_lines_that_nobody_typed_are_not_messages() {
    let typed = format_user_message(1, "").replace("\"\"", r#"[{"type":"image"},{"type":"text","text":"typed"}]"#);
    let mut lines = vec![typed, format_tool_result(3, "")];
    for flag in ["isMeta", "isCompactSummary"] {
        lines.push(add_members(format_user_message(2, "injected"), &format!("\"{flag}\":true")));
    }
    let injected_texts = [
        "<local-command-stdout>Bye",
        "<local-command-stderr>No",
        "<task-notification>",
        "\n<system-reminder>",
        "<session-start-hook>",
        "Stop hook feedback: retry",
        "[Request interrupted by user]",
    ];
    for text in injected_texts {
        lines.extend([format_user_message(4, text), format_user_blocks(&[text])]);
    }
    assert_session(&lines, json!({ "message_count": 1, "last_message": "typed", "last_message_role": "user" }));
}

#[test]
fn a_typed_block_between_injected_ones_is_a_message() {
    let line = format_user_blocks(&["<system-reminder>a", "<ide_opened_file>b", "typed", "<system-reminder>c"]);
    assert_session(&[line], json!({ "message_count": 1, "last_message": "typed", "title": "typed" }));
}

#[test]
fn a_queued_prompt_is_a_message_and_other_attachments_are_not() {
    let lines = [
        format_queued_command(1, "prompt", "first"),
        format_queued_command(2, "prompt", "@").replace("\"@\"", r#"[{"type":"text","text":"second"}]"#),
        format_queued_command(3, "task-notification", "done"),
        format_queued_command(4, "prompt", "other").replace("queued_command", "file"),
    ];
    assert_session(&lines, json!({ "message_count": 2, "title": "first", "last_message": "second" }));
}

#[test]
fn the_title_is_the_last_custom_one_or_the_last_generated_one_or_the_first_prompt() {
    let prompts = ["<command-name>/init", "<command-message>init", "<ide_selection>x", " ", " first\n", "second"];
    let prompts = prompts.map(|text| format_user_message(1, text)).concat();
    let generated = ["old", "generated"].map(|title| format_setting("ai-title", "aiTitle", title)).concat();
    let custom = ["old", "custom"].map(|title| format_setting("custom-title", "customTitle", title)).concat();
    let removal = format_setting("custom-title", "customTitle", "");
    assert_session(&[format_user_message(1, "<command-name>/init")], json!({ "title": null, "message_count": 1 }));
    assert_session(std::slice::from_ref(&prompts), json!({ "title": "first", "message_count": 6 }));
    assert_session(&[prompts.clone(), generated.clone()], json!({ "title": "generated" }));
    assert_session(&[prompts.clone(), custom.clone(), generated.clone()], json!({ "title": "custom" }));
    assert_session(&[prompts, generated, custom, removal], json!({ "title": "generated" }));
}

#[test]
fn a_synthetic_reply_is_at_most_an_error() {
    let synthetic = format_reply(2, "b", 9).replace("opus", "<synthetic>").replace(":300", ":0");
    let error = add_members(synthetic.clone(), r#""isApiErrorMessage":true"#);
    let build_expected = |error: Option<&str>| {
        json!({
            "model": "opus", "context_used": 321, "message_count": 1, "tokens": { "output": 1 }, "last_error": error,
        })
    };
    assert_session(&[format_reply(1, "a", 1), synthetic], build_expected(None));
    assert_session(&[format_reply(1, "a", 1), error.clone()], build_expected(Some("reply b")));
    assert_session(&[format_reply(1, "a", 1), mark_as_sidechain(error.clone())], build_expected(None));
    assert_session(&[error, format_reply(3, "a", 1)], build_expected(None));
}

#[test]
fn an_api_error_lasts_until_the_next_real_reply() {
    let format_error =
        |error: &str| format_record(1, &format!(r#""type":"system","subtype":"api_error","error":{error}"#));
    let overloaded = format_error(r#"{"status":529,"message":"Overloaded"}"#);
    let synthetic = format_reply(3, "a", 0).replace("opus", "<synthetic>");
    assert_session(&[format_error(r#"{"status":529}"#)], json!({ "last_error": "API error" }));
    assert_session(
        &[overloaded.clone(), format_user_message(2, "hi"), synthetic],
        json!({ "last_error": "Overloaded" }),
    );
    assert_session(&[overloaded, format_reply(3, "a", 1)], json!({ "last_error": null }));
}

#[test]
fn the_gauge_follows_the_main_conversation_until_a_compaction() {
    let reply = format_reply(1, "a", 1);
    let side_reply = mark_as_sidechain(format_reply(2, "b", 1).replace(":300", ":5000").replace("opus", "haiku"));
    let boundary = format_compact_boundary(2);
    assert_session(
        &[reply.clone(), side_reply, mark_as_sidechain(boundary.clone())],
        json!({ "context_used": 321, "model": "opus", "tokens": { "output": 2 } }),
    );
    assert_session(&[reply.clone(), boundary.clone(), reply.clone()], json!({ "context_used": null }));
    assert_session(&[reply, boundary, format_reply(3, "b", 1).replace(":300", ":50")], json!({ "context_used": 71 }));
}

#[test]
fn the_gauge_is_the_input_of_the_best_report_of_the_call_that_started_last() {
    let format_report =
        |name: &str, cached: u64, output: u64| format_reply(1, name, output).replace(":300", &format!(":{cached}"));
    let side_reply = mark_as_sidechain(format_report("side", 900, 1));
    assert_session(
        &[format_report("a", 100, 9), side_reply, format_report("a", 200, 1)],
        json!({ "context_used": 121 }),
    );
    assert_session(
        &[format_report("a", 100, 1), format_report("b", 400, 1), format_report("a", 100, 9)],
        json!({ "context_used": 421 }),
    );
}

#[test]
fn the_directory_is_the_first_recorded_or_the_last_relocated_to() {
    let move_line = |line: String| line.replace("/src/app", "/src/app/tests");
    let lines = format_user_message(1, "hi") + &move_line(format_reply(2, "a", 1));
    assert_session(std::slice::from_ref(&lines), json!({ "cwd": "/src/app", "project": "/src/app" }));
    let worktree = "/src/shop/.claude/worktrees/topic/lib";
    let relocations = ["/old", worktree].map(|cwd| format_setting("relocated", "relocatedCwd", cwd)).concat();
    assert_session(
        &[lines, relocations, format_user_message(3, "hi")],
        json!({ "cwd": worktree, "project": "/src/shop" }),
    );
}

#[test]
fn the_branch_is_the_last_on_a_message_that_is_not_empty() {
    let set_branch = |line: String, branch: &str| add_members(line, &format!(r#""gitBranch":"{branch}""#));
    let lines = [
        set_branch(format_user_message(1, "hi"), "main"),
        set_branch(format_reply(2, "a", 1), "topic"),
        set_branch(format_user_message(3, "hi"), ""),
        set_branch(format_record(4, r#""type":"system""#), "other"),
    ];
    assert_session(&lines, json!({ "git_branch": "topic" }));
}
