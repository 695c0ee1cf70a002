//! Damaged lines, and other serializations.

use serde_json::{Value, json};

use super::{assert_session, format_fork_meta, format_root_meta, write_thread};
use crate::claude::list_output_tokens;
use crate::support::lines::codex::*;
use crate::support::lines::format_time;
use crate::support::{Home, append_file, assert_json_includes};

#[test]
fn an_invalid_byte_anywhere_in_a_forks_own_meta_does_not_count_its_copy_again() {
    let home = Home::new();
    write_thread(&home, "parent", &[format_root_meta("parent"), format_token_count(9, 7, 7)]);
    let meta_length = format_fork_meta("fork000", "parent").trim_end().len();
    for offset in 0..meta_length {
        let id = format!("fork{offset:03}");
        let own_call = format_token_count(20, 100 + offset as u64, 1);
        let lines =
            [format_fork_meta(&id, "parent"), format_root_meta("parent"), format_token_count(0, 7, 7), own_call];
        let mut bytes = lines.concat().into_bytes();
        bytes[offset] = 0xFF;
        home.write_file(write_thread(&home, &id, &[]), bytes);
    }
    let (sessions, _) = home.run_json_with_stderr("list");
    assert_eq!(sessions.as_array().unwrap().len(), meta_length + 1);
    for session in sessions.as_array().unwrap() {
        let expected = match session["id"].as_str() {
            Some("parent") => json!({ "parent_id": null, "tokens": { "output": 7 } }),
            _ => json!({ "parent_id": "parent", "skipped_lines": 1, "tokens": { "output": 1 } }),
        };
        assert_json_includes(session, expected);
    }
}

#[test]
fn a_fork_keeps_its_id_if_damage_leaves_its_meta_valid_json() {
    for (from, to) in [("session_meta", "session_mXta"), (r#""id""#, r#""iX""#)] {
        let home = Home::new();
        write_thread(&home, "parent", &[format_root_meta("parent"), format_token_count(9, 7, 7)]);
        let own_meta = format_fork_meta("fork", "parent").replace(from, to);
        let calls = format_token_count(0, 7, 7) + &format_token_count(20, 8, 1);
        write_thread(&home, "fork", &[own_meta, format_root_meta("parent"), calls]);
        assert_eq!(list_output_tokens(&home), json!({ "parent": 7, "fork": 1 }), "{to}");
    }
}

#[test]
fn a_record_that_follows_a_truncated_one_is_recovered_and_the_line_is_counted() {
    let truncated_lines =
        [format_response_item(1, &"x".repeat(5000)), format_turn_context("gpt"), format_token_count(1, 7, 7)];
    for line in truncated_lines {
        for length in [30, 90, line.len() - 3, line.len() - 1] {
            let prefix = format_turn_context("gpt") + &format_token_count(1, 7, 7);
            let lines = [prefix, line[..length].to_owned() + &format_token_count(2, 27, 20)];
            assert_session(&lines, json!({ "skipped_lines": 1, "tokens": { "output": 27 } }));
        }
    }
}

#[test]
fn a_damaged_repeat_is_the_same_to_a_resumed_scan_as_to_a_full_one() {
    let home = Home::new();
    let path = write_thread(&home, "main", &[format_root_meta("main"), format_token_count(1, 7, 7)]);
    home.run_json("scan");
    append_file(&path, format_token_count(2, 7, 7).replace("2027", "\0"));
    home.assert_matches_full_scan();
}

#[test]
fn lines_from_before_the_envelope_are_unknown_records() {
    let home = Home::new();
    let lines = [
        r#"{"id":"old","timestamp":"2025-06-01T10:00:00Z","instructions":null}"#,
        r#"{"record_type":"state"}"#,
        r#"{"type":"message","role":"user","content":[]}"#,
    ];
    write_thread(&home, "old", &lines.map(|line| format!("{line}\n")));
    assert_json_includes(&home.run_json("show old"), json!({ "seq": 3, "skipped_lines": 0, "message_count": 0 }));
}

#[test]
fn another_order_of_members_gives_the_same_session() {
    let lines = [format_turn_context("gpt"), format_message(1, "user", "hi"), format_token_count(2, 7, 7).repeat(2)];
    let sort_members = |line: &str| format!("{}\n", serde_json::from_str::<Value>(line).unwrap());
    let lines: Vec<_> = lines.concat().lines().map(sort_members).collect();
    assert_session(&lines, json!({ "model": "gpt", "title": "hi", "skipped_lines": 0, "tokens": { "output": 7 } }));
}

#[test]
fn an_offset_without_a_colon_is_read_and_an_unreadable_time_is_the_previous_lines() {
    let home = Home::new();
    let lines = [
        format_root_meta("main"),
        format_token_count(50, 1, 1).replace(".000Z", "+0000"),
        format_response_item(10, "context"),
        format_token_count(0, 2, 1).replace(&format_time(0), "soon"),
    ];
    write_thread(&home, "main", &lines);
    let start_ms = format_time(0).parse::<jiff::Timestamp>().unwrap().as_millisecond();
    let expected = [10, 50].map(|second| json!({ "at_ms": start_ms + second * 1000 }));
    assert_json_includes(&home.run_json("usage")["samples"], json!(expected));
}
