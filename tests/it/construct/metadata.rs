//! Session directories and `meta.json`.

use std::fs;

use serde_json::{Value, json};

use crate::support::lines::{AT, claude, format_cost, format_message, format_model_changed};
use crate::support::{Home, assert_json_includes};

fn write_metadata(home: &Home, id: &str, content: impl AsRef<[u8]>) {
    home.write_file(format!("data/sessions/{id}/meta.json"), content);
}

/// Writes a session whose `forked_from` names `live`, with one cost event for each of `inputs`.
fn write_fork(home: &Home, id: &str, is_reset_snapshot: bool, inputs: &[u64]) {
    home.write_session(id, inputs.iter().copied().map(format_cost).collect::<String>());
    let metadata = json!({ "forked_from": { "session_id": "live", "is_reset_snapshot": is_reset_snapshot } });
    write_metadata(home, id, metadata.to_string());
}

/// Asserts the input tokens that count in each session, both in the totals and in the samples.
#[track_caller]
fn assert_counted_inputs(home: &Home, expected: Value) {
    let rows = home.run_json("usage --by session");
    let rows = rows.as_array().unwrap();
    let inputs: Value = rows.iter().map(|row| (row["key"].as_str().unwrap(), row["tokens"]["input"].clone())).collect();
    assert_eq!(inputs, expected);
    for sample in home.run_json("usage")["samples"].as_array().unwrap() {
        assert!(expected.get(sample["session_id"].as_str().unwrap()).is_some(), "{sample}");
    }
}

#[test]
fn metadata_supplies_what_the_transcript_lacks() {
    let home = Home::new();
    let metadata = json!({
        "id": "before-renaming", "cwd": "/src/app", "title": "Title", "model": "gpt",
        "last_event_at": "2027-01-04T17:00:00Z", "created_at": "2027-01-04T17:30:00Z",
    });
    write_metadata(&home, "s", metadata.to_string());
    let expected = json!({
        "id": "s", "cwd": "/src/app", "title": "Title", "model": "gpt", "last_activity_at": "2027-01-04T17:00:00Z",
    });
    assert_json_includes(&home.run_json("show s"), expected);
    home.write_session("s", format_model_changed("opus"));
    assert_json_includes(&home.run_json("show s"), json!({ "model": "opus", "last_activity_at": AT }));
}

#[test]
fn a_member_of_the_wrong_type_affects_no_other() {
    let home = Home::new();
    write_metadata(&home, "s", r#"{"cwd":7,"title":"Title","model":[],"created_at":"soon","forked_from":"t"}"#);
    assert_json_includes(&home.run_json("show s"), json!({ "cwd": null, "title": "Title", "parent_id": null }));
}

#[test]
fn damaged_metadata_is_reported_and_hides_no_session() {
    let long_cwd = format!(r#"{{"cwd":"{}","title":"Title"}}"#, "x".repeat(5000));
    let oversized = format!(r#"{{"title":"Title"}}{}"#, " ".repeat(16 << 20));
    let cases: [(&[u8], &str, Value); 6] = [
        (b"{\"cwd\":\"/src\",\"title\":\"caf\xE9\"}", "UTF-8", json!({ "cwd": "/src", "title": "caf\u{FFFD}" })),
        (br#"{"title":"Title","cwd":"#, "invalid JSON", json!({ "title": null })),
        (br#"["/src","Title"]"#, "expected an object", json!({ "title": null })),
        (b"", "invalid JSON", json!({ "title": null })),
        (long_cwd.as_bytes(), "`cwd` was truncated", json!({ "cwd": "x".repeat(4096), "title": "Title" })),
        (oversized.as_bytes(), "16 MiB", json!({ "title": null })),
    ];
    for (content, cause, expected) in cases {
        let home = Home::new();
        home.write_session("s", format_message("user", "hi"));
        write_metadata(&home, "s", content);
        let (sessions, stderr) = home.run_json_with_stderr("list");
        assert_json_includes(&sessions, json!([expected]));
        assert_eq!(sessions[0]["last_message"], "hi");
        assert!(stderr.contains("s/meta.json"), "{stderr}");
        assert!(stderr.contains(cause), "{stderr}");
    }
}

#[test]
fn a_subagent_and_a_fork_name_their_parent() {
    let home = Home::new();
    write_metadata(&home, "subagent", r#"{"parent_session_id":"live"}"#);
    write_fork(&home, "fork", false, &[]);
    assert_json_includes(&home.run_json("show subagent"), json!({ "parent_id": "live", "is_subagent": true }));
    assert_json_includes(&home.run_json("show fork"), json!({ "parent_id": "live", "is_subagent": false }));
}

#[test]
fn only_the_longest_copy_of_a_cleared_session_counts() {
    let home = Home::new();
    write_fork(&home, "a", true, &[1]);
    write_fork(&home, "b", true, &[1, 20]);
    write_fork(&home, "c", true, &[1, 20]);
    // The copies are matched by their values, whatever their spacing.
    home.write_session("live", (format_cost(1) + &format_cost(20)).replace(',', ", "));
    assert_counted_inputs(&home, json!({ "live": 21 }));
    assert_json_includes(&home.run_json("show b"), json!({ "tokens": { "input": 21 }, "cost_usd": 0.0 }));

    // `/reset` truncates the live transcript.
    home.write_session("live", format_cost(300));
    assert_counted_inputs(&home, json!({ "b": 21, "live": 300 }));
    fs::remove_dir_all(home.join_path("data/sessions/live")).unwrap();
    assert_counted_inputs(&home, json!({ "b": 21 }));
}

#[test]
fn equal_transcripts_that_are_not_snapshots_all_count() {
    let home = Home::new();
    home.write_session("live", format_cost(1));
    home.write_session("unrelated", format_cost(1));
    write_fork(&home, "fork", false, &[1]);
    write_fork(&home, "snapshot", true, &[1]);
    assert_counted_inputs(&home, json!({ "live": 1, "unrelated": 1, "fork": 1 }));
}

#[test]
fn a_system_directory_is_not_a_session() {
    let home = Home::new();
    for name in [".stfolder", ".Trash-1000", "lost+found", "@eaDir", "#recycle", "$Recycle.Bin", "__MACOSX"] {
        fs::create_dir_all(home.join_path("data/sessions").join(name)).unwrap();
    }
    home.write_file(".claude/projects/p/agent.jsonl", claude::format_user_message(0, "hi"));
    assert_json_includes(&home.run_json("list"), json!([{ "id": "agent" }]));
}
