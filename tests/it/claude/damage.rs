//! Damaged lines and unexpected values.

use construct_cache::cache::hash_id;
use serde_json::json;

use super::{assert_session, write_transcript};
use crate::support::lines::claude::*;
use crate::support::lines::format_time;
use crate::support::{Home, assert_json_includes};

#[test]
fn whole_records_are_recovered_from_a_damaged_line() {
    let nuls = "\0".repeat(3000);
    let tool_result = format_tool_result(1, &format!(r#""stdout":"{}""#, "x".repeat(5000)));
    let with_nested_record = add_members(format_reply(6, "e", 50_000), r#""input":{"parentUuid":null}"#);
    let lines = [
        format_user_message(0, "hi"),
        nuls.clone() + &format_reply(1, "a", 1),
        tool_result[..tool_result.len() - 100].to_owned() + &format_reply(2, "b", 20),
        format_reply(3, "c", 300).replace('\n', &nuls) + &format_reply(4, "d", 4000),
        format_reply(5, "lost", 9)[..200].to_owned() + "\n",
        r#"{"parentUuid":"#.to_owned() + &with_nested_record,
        format_user_message(7, "@").replace('@', &nuls),
    ];
    assert_session(&lines, json!({ "seq": 7, "skipped_lines": 6, "tokens": { "output": 54_321 } }));
}

#[test]
fn recovery_does_not_take_quadratic_time_on_deep_nesting() {
    let lines = [r#"{"parentUuid":"#.repeat(500_000) + "\n", format_reply(1, "a", 7)];
    assert_session(&lines, json!({ "skipped_lines": 1, "tokens": { "output": 7 } }));
}

#[test]
fn an_unpaired_surrogate_loses_nothing() {
    let lines = [
        format_user_message(0, "cut").replace("cut", r"cut \ud83d"),
        format_reply(1, "a", 7).replace("reply a", r"\udc00 \ud83d"),
        format_reply(2, "b", 20).replace(r#"[{"type":"text","text":"reply b"}]"#, r#""\ud83d""#),
        format_setting("custom-title", "customTitle", "@").replace('@', r"\ud83d"),
    ];
    let expected =
        json!({ "message_count": 3, "skipped_lines": 0, "title": "\u{fffd}".repeat(3), "tokens": { "output": 27 } });
    assert_session(&lines, expected);
}

#[test]
fn a_detail_of_an_unexpected_type_loses_no_call() {
    let replacements = [
        (r#""content":["#, r#""content":["bare","#),
        (r#""content":["#, r#""content":[{},"#),
        (r#""content":["#, r#""content":[{"type":"text","text":7},"#),
        (r#""content":["#, r#""content":{},"other":["#),
        (r#""cwd":"#, r#""gitBranch":7,"forkedFrom":"x","isMeta":"no","cwd":"#),
        (r#""usage":{"#, r#""usage":{"speed":{},"iterations":7,"cache_creation":[],"#),
        (r#""timestamp":"#, r#""timestamp":7,"other":"#),
    ];
    let lines = replacements.map(|(from, to)| format_reply(1, &hash_id(to).to_string(), 1).replace(from, to));
    assert_session(&lines, json!({ "skipped_lines": 0, "tokens": { "output": 7 } }));
}

#[test]
fn an_invalid_count_is_reported_as_a_skipped_line() {
    let lines = [format_reply(1, "a", 7), format_reply(2, "b", 20).replace(":300", ":\"many\"")];
    assert_session(&lines, json!({ "skipped_lines": 1, "tokens": { "output": 7 } }));
}

#[test]
fn an_offset_without_a_colon_is_read_and_an_unreadable_time_is_the_previous_lines() {
    let home = Home::new();
    let format_undated_reply = |name: &str| format_reply(0, name, 1).replace(&format_time(0), "soon");
    let lines = [
        format_reply(50, "a", 1).replace("T17", "T18").replace(".000Z", "+0100"),
        format_user_message(10, "hi"),
        format_undated_reply("b"),
        format_tool_result(20, ""),
        format_undated_reply("c"),
    ];
    write_transcript(&home, "main", &lines);
    let start_ms = format_time(0).parse::<jiff::Timestamp>().unwrap().as_millisecond();
    let expected = [10, 20, 50].map(|second| json!({ "at_ms": start_ms + second * 1000 }));
    assert_json_includes(&home.run_json("usage")["samples"], json!(expected));
}
