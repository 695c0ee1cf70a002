//! pi's transcripts and roots.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::lines::format_time;
use crate::support::lines::pi::{
    format_content, format_entry, format_header, format_message, format_name, format_prompt, format_reply,
    format_tool_result, format_usage,
};
use crate::support::{Home, Output, assert_json_includes};

fn write_transcript(home: &Home, file_stem: &str, lines: &[String]) -> PathBuf {
    home.write_file(format!(".pi/agent/sessions/--src-app--/{file_stem}.jsonl"), lines.concat())
}

/// Returns a home with the session `s`, which has a header and then `lines`.
fn create_session(lines: &[String]) -> Home {
    let home = Home::new();
    write_transcript(&home, "2027_s", &[format_header(0, "s", None), lines.concat()]);
    home
}

#[track_caller]
fn assert_session(lines: &[String], expected: Value) {
    assert_json_includes(&create_session(lines).run_json_with_stderr("show s").0, expected);
}

fn format_failure(second: u32, reason_members: &str) -> String {
    format_reply(second, "", 5).replace(r#""stopReason":"stop""#, reason_members)
}

#[test]
fn a_conversation_has_every_field() {
    let lines = [
        format_message(1, "system", r#""content":"instructions""#),
        format_prompt(2, " Fix it "),
        format_reply(3, "", 10),
        format_tool_result(4, "failed"),
        format_reply(5, "Fixed", 30),
        format_entry(6, "model_change", r#""modelId":"gpt""#),
        format_entry(7, "context_edit", r#""targetId":"00000005","replacement":null"#),
        format_entry(8, "custom", r#""usage":7,"message":"unknown shape""#),
    ];
    let expected = json!({
        "id": "s", "source": "pi", "cwd": "/src/app", "title": "Fix it", "parent_id": null, "is_subagent": false,
        "seq": 9, "skipped_lines": 0, "message_count": 2, "last_message": "Fixed", "last_message_role": "assistant",
        "last_message_at": "2027-01-04T17:00:05Z", "last_error": null, "model": "opus", "context_used": 351,
        "context_window": null, "tokens": { "input": 642, "output": 40, "cached": 600, "cache_write": 40 },
        "cost_usd": 1.0,
    });
    assert_session(&lines, expected);
    assert!(create_session(&lines).run_command("show s").stdout.contains("pi --session s"));
}

#[test]
fn side_usage_counts_but_sets_neither_model_nor_gauge() {
    let lines = [
        format_reply(1, "Done", 1).replace(r#""model":"opus""#, r#""model":"auto","responseModel":"opus""#),
        format_entry(2, "usage", &format!(r#""model":"gpt",{}"#, format_usage(20))),
        format_message(3, "toolResult", &format!("{},{}", format_content("subagent result"), format_usage(300))),
        format_entry(4, "branch_summary", &format_usage(4000)),
    ];
    assert_session(&lines, json!({ "model": "opus", "context_used": 322, "message_count": 1, "cost_usd": 2.0 }));
    let compaction = format_entry(5, "compaction", &format!(r#""tokensBefore":9,{}"#, format_usage(50_000)));
    let rows = create_session(&[lines.concat(), compaction]).run_json("usage --by model");
    let outputs: Value = rows
        .as_array()
        .unwrap()
        .iter()
        .map(|row| (row["key"].as_str().unwrap(), row["tokens"]["output"].clone()))
        .collect();
    assert_eq!(outputs, json!({ "opus": 1, "gpt": 20, "unattributed": 54_300 }));
}

#[test]
fn the_gauge_is_that_of_the_last_successful_reply_since_a_compaction() {
    let reply = format_reply(1, "Done", 9);
    let compaction = format_entry(2, "compaction", r#""tokensBefore":9"#);
    let failure = format_failure(3, r#""stopReason":"aborted""#);
    assert_session(&[reply.replace(":330", ":7")], json!({ "context_used": 7 }));
    assert_session(&[reply.replace(":330", ":0")], json!({ "context_used": 330 }));
    assert_session(&[reply.clone(), failure.clone()], json!({ "context_used": 330 }));
    assert_session(&[reply.clone(), format_message(2, "assistant", r#""content":[]"#)], json!({ "context_used": 330 }));
    assert_session(&[reply.clone(), compaction.clone(), failure], json!({ "context_used": null }));
    assert_session(&[reply, compaction, format_reply(4, "Done", 1)], json!({ "context_used": 322 }));
}

#[test]
fn an_error_lasts_until_the_next_successful_reply_and_its_usage_counts() {
    let error = format_failure(1, r#""stopReason":"error","errorMessage":" overloaded ""#);
    let expected = json!({ "last_error": "overloaded", "tokens": { "output": 5 } });
    assert_session(&[error.clone(), format_prompt(2, "Retry")], expected);
    assert_session(&[format_failure(1, r#""stopReason":"aborted""#)], json!({ "last_error": "aborted" }));
    assert_session(
        &[error, format_reply(2, "Done", 1), format_tool_result(3, "failed")],
        json!({ "last_error": null }),
    );
}

#[test]
fn the_title_is_the_last_name_or_else_the_first_prompt() {
    let blocks =
        r#""content":[{"type":"image","text":"no"},{"type":"text","text":"one"},7,{"type":"text","text":"two"}]"#;
    let prompts = format_prompt(1, " ") + &format_message(2, "user", blocks) + &format_prompt(3, "Later");
    let names = format_name(4, "Old") + &format_name(5, "New");
    assert_session(&[prompts.clone(), names.clone()], json!({ "title": "New" }));
    assert_session(&[prompts.clone(), names.clone(), format_name(6, " ")], json!({ "title": "one two" }));
    assert_session(&[prompts, names, format_entry(6, "session_info", r#""x":1"#)], json!({ "title": "one two" }));
    assert_session(&[format_message(1, "user", r#""content":"plain""#)], json!({ "title": "plain" }));
}

#[test]
fn a_call_with_no_recorded_cost_is_priced_with_its_1_hour_cache_writes() {
    let usage = r#""usage":{"input":null,"cacheWrite":3000000,"cacheWrite1h":1000000,"cost":{"total":0}}"#;
    let home = create_session(&[format_message(1, "assistant", &format!(r#""model":"m",{usage}"#))]);
    home.write_file("config/prices.json", r#"{"m":{"input":0,"output":0,"cache_write":1,"cache_write_1h":10}}"#);
    assert_eq!(home.run_json("show s")["cost_usd"], 12.0);
}

#[test]
fn a_forks_copies_count_in_the_parent_until_it_is_deleted() {
    let home = Home::new();
    let copied_lines = format_prompt(1, "Start") + &format_reply(2, "Done", 1);
    // The fork's path sorts first, so only the header's time identifies the original.
    let parent_path = write_transcript(&home, "b_parent", &[format_header(0, "parent", None), copied_lines.clone()]);
    write_transcript(
        &home,
        "a_fork",
        &[format_header(3, "fork", Some("parent")), copied_lines, format_reply(4, "", 20)],
    );
    let expected =
        json!({ "parent_id": "parent", "is_subagent": false, "message_count": 2, "tokens": { "output": 20 } });
    assert_json_includes(&home.run_json("show fork"), expected);
    assert_eq!(home.run_json("show parent")["tokens"]["output"], 1);
    fs::remove_file(parent_path).unwrap();
    assert_eq!(home.run_json("show fork")["tokens"]["output"], 21);
}

#[test]
fn a_call_is_identified_by_its_id_and_its_time() {
    let reply = format_reply(1, "Done", 1);
    let same_id = format_reply(1, "Done", 20).replace(&format_time(1), &format_time(2));
    let same_time = format_reply(1, "Done", 300).replace("00000001", "00000002");
    assert_session(&[reply.clone(), reply, same_id, same_time], json!({ "tokens": { "output": 321 } }));
}

#[test]
fn version_1_entries_count_once_without_ids() {
    let lines = [format_prompt(1, "a"), format_prompt(1, "a"), format_reply(2, "b", 1), format_reply(2, "b", 1)];
    let lines = lines.concat().replace(r#""id":"#, r#""unknown":"#);
    let home = create_session(std::slice::from_ref(&lines));
    write_transcript(&home, "2027_fork", &[format_header(3, "fork", Some("s")), lines]);
    assert_json_includes(&home.run_json("show s"), json!({ "message_count": 4, "tokens": { "output": 2 } }));
    assert_json_includes(&home.run_json("show fork"), json!({ "message_count": 4, "tokens": { "output": 0 } }));
}

#[test]
fn a_damaged_detail_does_not_lose_a_call() {
    let lines = [
        format_reply(1, "HALF", 1).replace("HALF", r"\ud83d"),
        format_reply(2, "", 20).replace(&format_content(""), r#""content":7"#),
        format_reply(3, "", 300).replace(&format_time(3), "soon"),
        format_reply(4, "", 4000).replace(".000Z", "+0000"),
    ];
    let rows = create_session(&lines).run_json("usage --by day");
    assert_json_includes(&rows, json!([{ "key": "2027-01-04", "tokens": { "output": 4321 } }]));
}

#[test]
fn the_id_is_the_headers_or_else_the_file_names() {
    let home = Home::new();
    write_transcript(&home, "2027_renamed", &[format_header(9, "header", None), format_header(9, "second", None)]);
    write_transcript(&home, "2027_file_name", &[format_prompt(1, "hi")]);
    assert_json_includes(&home.run_json("list --source pi"), json!([{ "id": "header" }, { "id": "file_name" }]));
}

#[test]
fn kept_strings_are_limited() {
    let long_text = "x".repeat(100_000);
    let home = Home::new();
    let header = format_header(0, "s", Some(&long_text[..5000])).replace("/src/app", &long_text);
    let reply = format_reply(2, &long_text, 1).replace("opus", &long_text);
    write_transcript(&home, "s", &[header, format_name(1, &long_text), reply]);
    let (session, stderr) = home.run_json_with_stderr("show s");
    for (key, expected_length) in
        [("cwd", 4096), ("parent_id", 4096), ("model", 4096), ("title", 4096), ("last_message", 241)]
    {
        assert_eq!(session[key].as_str().unwrap().chars().count(), expected_length, "{key}");
    }
    assert!(stderr.contains("exceed a size limit"), "{stderr}");
}

#[test]
fn the_root_follows_pis_variables_and_settings() {
    let home = Home::new();
    for path in [".pi/agent/sessions/--p--/default", "agent/sessions/--p--/moved", "flat/variable", "set/setting"] {
        home.write_file(format!("{path}.jsonl"), "");
    }
    home.write_file("flat/._variable.jsonl", "");
    home.write_file("flat/notes.txt", "");
    let assert_found = |variables: &[(&str, &str)], expected_id: &str| {
        let output = Output::capture(home.build_command("list --json").envs(variables.iter().copied()));
        assert_json_includes(&output.parse_json(), json!([{ "id": expected_id }]));
        output.stderr
    };
    let agent_variable = ("PI_CODING_AGENT_DIR", "~/agent");
    assert_eq!(assert_found(&[], "default"), "");
    assert_eq!(assert_found(&[agent_variable], "moved"), "");
    home.write_file("agent/settings.json", "\u{feff}{\"sessionDir\":\"~/set\"}");
    assert_eq!(assert_found(&[agent_variable], "setting"), "");
    assert_eq!(assert_found(&[agent_variable, ("PI_CODING_AGENT_SESSION_DIR", "~/flat")], "variable"), "");
    home.write_file("agent/settings.json", "{");
    assert!(assert_found(&[agent_variable], "moved").contains("agent/settings.json"));

    let output = Output::capture(home.build_command("list --source pi").env("PI_CODING_AGENT_DIR", "missing"));
    assert_eq!(output.code, 0);
    assert!(output.stderr.contains("PI_CODING_AGENT_DIR names missing"), "{output:?}");
}
