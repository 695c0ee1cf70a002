//! Calls that are in several files.

use std::fs;

use serde_json::json;

use super::{format_fork_meta, format_root_meta, format_subagent_meta, write_thread};
use crate::claude::list_output_tokens;
use crate::support::lines::codex::*;
use crate::support::lines::format_time;
use crate::support::{Home, assert_json_includes};

/// A version 7 UUID from 2027-01-03.
const PARENT_ID: &str = "01a2dc00-0000-7000-8000-000000000001";

#[test]
fn a_forks_copy_of_its_parent_counts_once_wherever_the_parent_is() {
    let home = Home::new();
    let copy = format_token_count(10, 7, 7);
    let fork_metas = format_fork_meta("fork", "parent") + &format_root_meta("parent");
    write_thread(&home, "fork", &[fork_metas, copy.clone(), format_token_count(11, 27, 20)]);
    write_thread(&home, "sub", &[format_subagent_meta("sub", "parent"), copy, format_token_count(21, 307, 300)]);
    write_thread(&home, "unrelated", &[format_root_meta("unrelated"), format_token_count(30, 7, 7)]);
    assert_eq!(list_output_tokens(&home), json!({ "fork": 27, "sub": 300, "unrelated": 7 }));
    let expected_fork = json!({ "parent_id": "parent", "cwd": "/src/fork", "is_subagent": false });
    assert_json_includes(&home.run_json("show fork"), expected_fork);
    assert_json_includes(&home.run_json("show sub"), json!({ "parent_id": "parent", "is_subagent": true }));

    let parent_path = write_thread(&home, "parent", &[format_root_meta("parent"), format_token_count(1, 7, 7)]);
    assert_eq!(list_output_tokens(&home), json!({ "parent": 7, "fork": 20, "sub": 300, "unrelated": 7 }));
    fs::remove_file(parent_path).unwrap();
    assert_eq!(list_output_tokens(&home), json!({ "fork": 27, "sub": 300, "unrelated": 7 }));
}

#[test]
fn a_family_is_connected_through_a_missing_thread_or_a_cycle() {
    let home = Home::new();
    write_thread(&home, "a", &[format_fork_meta("a", "c"), format_token_count(1, 7, 7)]);
    write_thread(&home, "d", &[format_fork_meta("d", "c"), format_token_count(2, 7, 7)]);
    write_thread(&home, "e", &[format_fork_meta("e", "b"), format_fork_meta("b", "a"), format_token_count(3, 7, 7)]);
    write_thread(&home, "c", &[format_fork_meta("c", "a"), format_token_count(4, 7, 7)]);
    assert_eq!(list_output_tokens(&home), json!({ "a": 7, "c": 0, "d": 0, "e": 0 }));
}

#[test]
fn a_review_names_its_parent_outside_its_source() {
    let home = Home::new();
    let meta = format_session_meta("review", r#""source":{"subagent":"review"},"parent_thread_id":"parent""#);
    write_thread(&home, "review", &[meta]);
    assert_json_includes(&home.run_json("show review"), json!({ "parent_id": "parent", "is_subagent": true }));
}

#[test]
fn response_ids_separate_equal_calls_and_a_copy_without_them_still_counts_once() {
    let home = Home::new();
    let format_call =
        |at: u32, response_id: &str| format_usage_record(at, response_id, 7) + &format_token_count(at, 7, 7);
    write_thread(&home, "a", &[format_subagent_meta("a", "parent"), format_call(1, "r1")]);
    write_thread(&home, "b", &[format_subagent_meta("b", "parent"), format_call(2, "r2")]);
    write_thread(&home, "c", &[format_fork_meta("c", "a"), format_call(3, "r1")]);
    write_thread(&home, "d", &[format_subagent_meta("d", "a"), format_token_count(4, 7, 7)]);
    assert_eq!(list_output_tokens(&home), json!({ "a": 7, "b": 7, "c": 0, "d": 0 }));
}

#[test]
fn a_burst_after_the_parents_meta_is_a_copy_and_is_dated_by_the_parents_id_once_that_is_deleted() {
    let home = Home::new();
    let format_call = |seconds: &str, total: u64, last: u64| {
        format_token_count(0, total, last).replace(&format_time(0), &format!("2027-01-04T17:00:{seconds}Z"))
    };
    let lines = [
        format_fork_meta("fork", PARENT_ID),
        format_root_meta(PARENT_ID),
        format_call("00.600", 1, 1),
        format_call("01.200", 21, 20),
        format_call("02.200", 321, 300),
        format_call("02.300", 4321, 4000),
    ];
    write_thread(&home, "fork", &lines);
    let later_originals = format_token_count(30, 1, 1) + &format_token_count(40, 21, 20);
    let parent_path = write_thread(&home, PARENT_ID, &[format_root_meta(PARENT_ID), later_originals]);
    assert_eq!(list_output_tokens(&home), json!({ PARENT_ID: 21, "fork": 4300 }));

    fs::remove_file(parent_path).unwrap();
    assert_json_includes(
        &home.run_json("usage --by day --since 2027-01-01"),
        json!([
            { "key": "2027-01-03", "tokens": { "output": 21 } },
            { "key": "2027-01-04", "tokens": { "output": 4300 } },
        ]),
    );
}

#[test]
fn a_thread_in_several_files_is_one_session_with_the_fields_of_the_latest() {
    let home = Home::new();
    let id = PARENT_ID;
    let reverted = [format_root_meta(id), format_message(1, "agent", "undone"), format_token_count(1, 7, 7)];
    let current = [format_root_meta(id), format_message(2, "agent", "current"), format_token_count(2, 27, 20)];
    write_thread(&home, id, &reverted);
    let current_path = write_thread(&home, &format!("{id}_2"), &current);
    let expected = json!([{ "id": id, "path": current_path, "last_message": "current", "tokens": { "output": 27 } }]);
    assert_json_includes(&home.run_json("list"), expected.clone());

    fs::write(&current_path, current.concat().replacen('{', "\0", 1)).unwrap();
    assert_json_includes(&home.run_json_with_stderr("list").0, expected);
}
