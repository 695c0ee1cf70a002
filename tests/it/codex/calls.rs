//! Which usage lines of one thread are calls.

use construct_cache::cache::PriceTier;
use construct_cache::formats::codex::Codex;
use serde_json::json;

use super::{assert_session, format_root_meta, write_thread};
use crate::claude::list_output_tokens;
use crate::support::lines::codex::*;
use crate::support::{Home, append_file, assert_json_includes, plain};

#[track_caller]
fn assert_output(lines: &[String], output: u64) {
    assert_session(lines, json!({ "tokens": { "output": output } }));
}

/// The event that follows a compaction, with the running output `total`.
fn format_estimate(total: u64) -> String {
    format_raw_token_count(5, &format_usage(total), r#"{"input_tokens":0,"total_tokens":900}"#)
}

#[test]
fn a_repeated_event_counts_once_even_across_a_resume() {
    let home = Home::new();
    let no_info = format_event(3, r#""type":"token_count","info":null"#);
    let lines = [format_root_meta("main"), format_token_count(1, 7, 7), format_token_count(2, 7, 7), no_info];
    let path = write_thread(&home, "main", &lines);
    home.run_json("scan");
    append_file(&path, format_token_count(4, 7, 3) + &format_token_count(5, 27, 20));
    assert_eq!(list_output_tokens(&home), json!({ "main": 27 }));
}

#[test]
fn a_row_of_an_earlier_version_is_rebuilt() {
    let home = Home::new();
    write_thread(&home, "main", &[format_token_count(1, 7, 7)]);
    home.run_json("scan");
    let downgrade = "UPDATE checkpoints SET version = 4, fold = json_remove(fold, '$.lineage')";
    home.open_database().execute_batch(downgrade).unwrap();
    assert_json_includes(&home.run_json("scan"), json!({ "full_reasons": { "version": 1 } }));
    assert_eq!(list_output_tokens(&home), json!({ "main": 7 }));
}

#[test]
fn totals_are_compared_and_never_subtracted() {
    let reset = format_raw_token_count(2, r#"{"total_tokens":9000}"#, "{}");
    let without_total = format_raw_token_count(1, "null", &format_usage(5));
    assert_output(&[format_token_count(1, 5, 5), format_token_count(2, 10, 5)], 10);
    assert_output(&[format_token_count(1, 5, 5).replace(":20,", ":null,")], 5);
    assert_output(&[format_token_count(1, 900, 5)], 5);
    assert_output(&[format_token_count(1, 50, 50), reset, format_token_count(3, 4, 4)], 54);
    assert_output(&[without_total.repeat(2)], 10);
}

#[test]
fn cache_writes_are_a_part_of_the_input() {
    let line = format_token_count(1, 7, 7).replace(r#""output_"#, r#""cache_write_input_tokens":6,"output_"#);
    assert_session(&[line], json!({ "tokens": { "input": 70, "cached": 28, "cache_write": 6 } }));
}

#[test]
fn a_remote_compaction_adds_its_own_call_and_nothing_else() {
    let first_call = format_usage_record(1, "r1", 7) + &format_token_count(1, 7, 7);
    let record = format_usage_record(2, "r2", 400);
    let compacted = format_compacted(4, "r2");
    let unrelated_record = format_usage_record(3, "r3", 9);
    assert_output(
        &[first_call.clone(), record.clone(), unrelated_record, compacted.repeat(2), format_estimate(7)],
        407,
    );
    assert_output(&[first_call, compacted, record, format_estimate(7)], 407);
}

#[test]
fn a_local_compaction_that_a_token_count_reports_counts_once() {
    let record = format_usage_record(1, "r1", 400);
    let token_count = format_token_count(2, 400, 400);
    let compacted = format_compacted(3, "r1");
    assert_output(&[record.clone(), token_count.clone(), compacted.clone(), format_estimate(400)], 400);
    assert_output(&[record, compacted, token_count], 400);
}

#[test]
fn a_compaction_clears_the_gauge_and_its_estimate_is_not_one() {
    let call = format_token_count(1, 7, 7);
    let compacted = format_record(2, "compacted", r#""message":"summary""#);
    let compaction = call.clone() + &compacted + &format_estimate(7);
    assert_session(std::slice::from_ref(&compaction), json!({ "context_used": null, "tokens": { "input": 70 } }));
    assert_session(&[compaction, format_token_count(6, 9, 2)], json!({ "context_used": 20 }));
    assert_session(&[call.clone(), compacted, call], json!({ "context_used": null }));
}

#[test]
fn a_call_has_the_latest_model_and_service_tier() {
    let lines = [
        format_thread_settings(1, r#""model":"first","service_tier":"priority""#),
        format_token_count(2, 1, 1),
        format_turn_context("second"),
        format_token_count(3, 2, 1),
        format_thread_settings(4, r#""model":"third""#),
        format_token_count(5, 3, 1),
    ];
    let (_, reports) = plain::fold_lines_with_calls(&Codex, lines.concat().as_bytes());
    let settings: Vec<_> =
        reports.iter().map(|report| (report.call.model.as_deref().unwrap(), report.call.tier)).collect();
    assert_eq!(
        settings,
        [("first", PriceTier::Priority), ("second", PriceTier::Priority), ("third", PriceTier::Standard)]
    );
}
