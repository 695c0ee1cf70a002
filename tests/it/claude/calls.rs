//! Which lines are calls, and which session each counts in.

use std::fs;

use construct_cache::cache::PriceTier;
use construct_cache::formats::claude::Claude;
use serde_json::json;

use super::{assert_session, list_output_tokens, write_transcript};
use crate::support::lines::claude::*;
use crate::support::{Home, append_file, assert_json_includes, plain};

#[test]
fn a_reply_over_several_lines_is_one_call_with_the_counters_of_its_best_report() {
    let home = Home::new();
    let more_fresh_input = format_reply(2, "a", 5).replace("\"input_tokens\":1", "\"input_tokens\":2");
    let lines = [more_fresh_input, format_tool_result(3, "").repeat(12), format_reply(4, "b", 100)];
    let path = write_transcript(&home, "main", &lines);
    home.run_json("scan");
    append_file(&path, format_reply(5, "a", 70).replace(":300", ":400") + &format_reply(6, "a", 60));
    assert_json_includes(
        &home.run_json("show main"),
        json!({ "message_count": 2, "tokens": { "input": 421 + 321, "output": 170 } }),
    );
}

#[test]
fn a_prompt_that_a_later_line_splits_into_fresh_and_cached_counts_once() {
    let split = format_reply(2, "a", 5);
    let unsplit = split.replace(&format_usage(5), r#""usage":{"input_tokens":900,"output_tokens":5}"#);
    let expected = json!({ "context_used": 321, "tokens": { "input": 321, "cached": 300, "output": 5 } });
    assert_session(&[unsplit.clone(), split.clone()], expected.clone());
    assert_session(&[split, unsplit], expected);
}

#[test]
fn a_fallback_in_mid_reply_counts_under_the_model_with_the_most_output() {
    let home = Home::new();
    let abandoned = format_reply(1, "a", 1).replace("opus", "abandoned");
    write_transcript(&home, "main", &[abandoned.clone(), format_reply(2, "a", 30), abandoned]);
    assert_json_includes(&home.run_json("usage --by model"), json!([{ "key": "opus", "tokens": { "output": 30 } }]));
    assert_eq!(home.run_json("show main")["model"], "opus");
}

#[test]
fn a_line_that_repeats_the_previous_report_is_not_stored_unless_it_is_earlier() {
    let lines = [(2, 5), (3, 5), (4, 6), (1, 6)].map(|(at, output)| format_reply(at, "a", output));
    let (_, reports) = plain::fold_lines_with_calls(&Claude, lines.concat().as_bytes());
    assert_eq!(reports.iter().map(|report| report.call.at.as_second() % 60).collect::<Vec<_>>(), [2, 4, 1]);
}

#[test]
fn a_copied_call_belongs_to_its_earliest_copy_in_any_order_of_scans_and_then_to_the_next() {
    let copy = format_reply(9, "a", 10).replace(r#""requestId":"req","#, "");
    let files = [
        ("original", format_reply(1, "a", 7)),
        ("fork", copy + &format_reply(10, "b", 200)),
        ("late", format_reply(20, "a", 1)),
    ];
    for order in [[0, 1, 2], [2, 1, 0], [1, 2, 0]] {
        let home = Home::new();
        for (id, lines) in order.map(|index| files[index].clone()) {
            write_transcript(&home, id, &[set_session_id(lines, id)]);
            home.run_json("scan");
        }
        assert_eq!(list_output_tokens(&home), json!({ "original": 10, "fork": 200, "late": 0 }));
        assert_json_includes(
            &home.run_json("usage")["samples"],
            json!([{ "session_id": "original", "tokens": 331 }, { "session_id": "fork" }]),
        );
        fs::remove_file(write_transcript(&home, "original", &[])).unwrap();
        assert_json_includes(&home.run_json("scan"), json!({ "bytes_read": 0 }));
        assert_eq!(list_output_tokens(&home), json!({ "fork": 210, "late": 0 }));
    }
}

#[test]
fn a_tie_goes_to_a_main_conversation_and_then_to_the_first_path() {
    let home = Home::new();
    write_transcript(&home, "agent-first", &[mark_as_sidechain(format_reply(1, "a", 7))]);
    for id in ["y", "x"] {
        write_transcript(&home, id, &[set_session_id(format_reply(1, "a", 7), id)]);
    }
    assert_eq!(list_output_tokens(&home), json!({ "agent-first": 0, "x": 7, "y": 0 }));
}

#[test]
fn a_line_that_names_another_session_is_a_copy_even_if_it_is_earlier() {
    let home = Home::new();
    let copy = format_reply(1, "a", 7);
    write_transcript(&home, "forked", &[mark_as_forked(set_session_id(copy.clone(), "forked"), "main")]);
    write_transcript(&home, "continued", &[copy]);
    let original_path = write_transcript(&home, "main", &[format_reply(2, "a", 7)]);
    assert_eq!(list_output_tokens(&home), json!({ "continued": 0, "forked": 0, "main": 7 }));
    assert_json_includes(&home.run_json("show forked"), json!({ "parent_id": "main", "is_subagent": false }));
    assert_json_includes(&home.run_json("show continued"), json!({ "parent_id": null }));
    fs::remove_file(original_path).unwrap();
    assert_eq!(list_output_tokens(&home), json!({ "continued": 7, "forked": 0 }));
}

#[test]
fn a_subagents_line_is_not_a_copy_although_it_names_its_parent() {
    let home = Home::new();
    write_transcript(&home, "agent-a", &[mark_as_sidechain(format_reply(1, "a", 7))]);
    write_transcript(&home, "main", &[format_reply(2, "a", 7)]);
    assert_eq!(list_output_tokens(&home), json!({ "agent-a": 7, "main": 0 }));
}

#[test]
fn a_reused_id_starts_a_new_reply_only_after_a_new_request() {
    let tool_result = format_tool_result(2, "");
    let meta_line = add_members(format_user_message(2, "skill"), r#""isMeta":true"#);
    // The line between two reports, their input totals, and how many replies there are.
    let cases = [
        (String::new(), [400, 500], 1),
        (format_user_message(2, "again"), [400, 400], 2),
        (format_queued_command(2, "prompt", "again"), [400, 400], 2),
        (tool_result.clone(), [400, 500], 2),
        (tool_result.clone(), [400, 400], 1),
        (tool_result, [0, 500], 1),
        (meta_line.clone(), [400, 500], 2),
        (meta_line, [400, 400], 1),
    ];
    for id in ["", "fifteen-letters"] {
        for (separator, [first_input, second_input], reply_count) in cases.clone() {
            let lines =
                [format_gateway_reply(1, id, first_input, 1), separator, format_gateway_reply(3, id, second_input, 20)];
            assert_session(&lines, json!({ "tokens": { "output": if reply_count == 1 { 20 } else { 21 } } }));
        }
    }
    let unique_id = "sixteen--letters";
    let lines = [1, 3].map(|at| format_user_message(at, "hi") + &format_gateway_reply(at, unique_id, 400, 7));
    assert_session(&lines, json!({ "tokens": { "output": 7 } }));
}

#[test]
fn a_reused_id_is_matched_across_files_by_the_time_of_its_first_line() {
    let home = Home::new();
    let reply = format_gateway_reply(1, "gw", 400, 1) + &format_gateway_reply(2, "gw", 400, 7);
    write_transcript(&home, "main", std::slice::from_ref(&reply));
    write_transcript(&home, "copy", &[reply]);
    write_transcript(&home, "other", &[set_session_id(format_gateway_reply(2, "gw", 400, 7), "other")]);
    assert_eq!(list_output_tokens(&home), json!({ "copy": 0, "main": 7, "other": 7 }));
}

#[test]
fn usage_restated_in_progress_and_tool_results_is_not_counted() {
    let nested = format_reply(1, "nested", 500);
    let progress = format_record(2, &format!(r#""type":"progress","data":{{"message":{}}}"#, nested.trim_end()));
    let truncated_progress = progress[..progress.rfind(",\"timestamp").unwrap()].to_owned() + "\n";
    let lines = [format_reply(1, "a", 1), progress, truncated_progress, format_tool_result(3, &format_usage(500))];
    assert_session(&lines, json!({ "message_count": 1, "tokens": { "output": 1 } }));
}

#[test]
fn advisor_and_compaction_iterations_are_calls_of_their_own() {
    let advisor = r#"{"type":"advisor_message","model":"sage","input_tokens":9000,"output_tokens":30}"#;
    let iterations = [
        r#"{"type":"compaction","output_tokens":500}"#,
        r#"{"type":"message","input_tokens":100,"output_tokens":3}"#,
        advisor,
        r#"{"type":"message","input_tokens":21,"cache_read_input_tokens":200,"output_tokens":4}"#,
        advisor,
    ];
    let reply = add_usage_members(format_reply(1, "a", 7), &format!(r#""iterations":[{}]"#, iterations.join(",")));
    let home = Home::new();
    write_transcript(&home, "main", &[reply.clone(), reply.clone()]);
    write_transcript(&home, "resumed", &[reply]);
    assert_json_includes(
        &home.run_json("usage --by model"),
        json!([{ "key": "sage", "tokens": { "output": 60 } }, { "key": "opus", "tokens": { "output": 507 } }]),
    );
    let expected = json!({ "model": "opus", "message_count": 1, "context_used": 221 });
    assert_json_includes(&home.run_json("show main"), expected);
}

#[test]
fn a_call_has_its_price_tier_and_its_one_hour_cache_writes() {
    let cases = [
        (r#""speed":"standard","service_tier":"standard""#, PriceTier::Standard, 0),
        (r#""speed":"fast","service_tier":"priority""#, PriceTier::Fast, 0),
        (r#""speed":null,"service_tier":"batch""#, PriceTier::Batch, 0),
        (r#""cache_creation":{"ephemeral_5m_input_tokens":5,"ephemeral_1h_input_tokens":15}"#, PriceTier::Standard, 15),
        (r#""cache_creation":{"ephemeral_1h_input_tokens":99}"#, PriceTier::Standard, 20),
    ];
    for (members, tier, cache_write_1h) in cases {
        let line = add_usage_members(format_reply(1, "a", 1), members);
        let (_, reports) = plain::fold_lines_with_calls(&Claude, line.as_bytes());
        assert_eq!(reports[0].call.tier, tier, "{members}");
        assert_eq!(reports[0].call.cache_write_1h, cache_write_1h, "{members}");
    }
}
