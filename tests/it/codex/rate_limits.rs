//! The recorded rate limits.

use serde_json::{Value, json};

use super::{format_fork_meta, format_root_meta, write_thread};
use crate::support::lines::codex::*;
use crate::support::{Home, assert_json_includes};

fn list_limits(lines: &[String]) -> Value {
    let home = Home::new();
    write_thread(&home, "main", lines);
    home.run_json("limits")
}

#[test]
fn each_window_of_each_limit_has_its_last_recorded_state() {
    let weekly = r#""secondary":{"used_percent":40.5,"window_minutes":10080,"resets_at":1799089200}"#;
    let lines = [
        format_root_meta("main"),
        add_rate_limit(format_token_count(1, 7, 7), 11.0),
        format_rate_limits(2, &format!(r#""limit_id":"other","primary":null,{weekly}"#)),
        add_rate_limit(format_token_count(3, 7, 7), 12.0),
        add_rate_limit(format_token_count(4, 8, 1), 12.0),
        format_token_count(5, 9, 1),
    ];
    let expected = json!([
        {
            "source": "codex", "limit_id": "codex", "window_minutes": 300, "used_percent": 12.0,
            "resets_at": "2027-01-04T19:00:00Z", "recorded_at": "2027-01-04T17:00:04Z",
        },
        { "limit_id": "other", "window_minutes": 10080, "used_percent": 40.5, "recorded_at": "2027-01-04T17:00:02Z" },
    ]);
    assert_json_includes(&list_limits(&lines), expected);
}

#[test]
fn a_relative_reset_counts_from_its_line() {
    let window = r#""primary":{"used_percent":5,"window_minutes":299,"resets_in_seconds":60}"#;
    let lines = [format_root_meta("main"), format_rate_limits(1, window), format_rate_limits(2, window)];
    assert_json_includes(&list_limits(&lines), json!([{ "window_minutes": 299, "resets_at": "2027-01-04T17:01:02Z" }]));
}

#[test]
fn a_copied_snapshot_does_not_replace_a_newer_one() {
    let home = Home::new();
    let parent_call = add_rate_limit(format_token_count(0, 27, 20), 80.0).replace("T17", "T16");
    write_thread(&home, "parent", &[format_root_meta("parent"), parent_call]);
    let copy = format_fork_meta("fork", "parent")
        + &format_root_meta("parent")
        + &add_rate_limit(format_token_count(0, 7, 7), 10.0);
    write_thread(&home, "fork", std::slice::from_ref(&copy));
    assert_json_includes(&home.run_json("limits"), json!([{ "used_percent": 80.0 }]));
    write_thread(&home, "fork", &[copy, add_rate_limit(format_token_count(5, 8, 1), 81.0)]);
    assert_json_includes(&home.run_json("limits"), json!([{ "used_percent": 81.0 }]));
}

#[test]
fn invalid_rate_limits_lose_no_call() {
    for rate_limits in ["7", r#"{"primary":"full"}"#, r#"{"primary":{"used_percent":"1"}}"#] {
        let line =
            format_token_count(1, 7, 7).replace(r#""rate_limits":null"#, &format!(r#""rate_limits":{rate_limits}"#));
        super::assert_session(&[line], json!({ "skipped_lines": 0, "tokens": { "output": 7 } }));
    }
}
