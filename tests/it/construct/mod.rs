//! construct's fold, history and metadata.

mod history;
mod metadata;

use serde_json::{Value, json};

use crate::support::lines::{AT, format_cost, format_cost_at, format_event, format_message, format_model_changed};
use crate::support::{Home, assert_json_includes};

#[track_caller]
fn assert_session(lines: &[String], expected: Value) {
    let home = Home::new();
    home.write_session("s", lines.concat());
    assert_json_includes(&home.run_json_with_stderr("show s").0, expected);
}

#[test]
fn an_empty_session_has_every_key() {
    let home = Home::new();
    home.write_file("data/sessions/s/meta.json", r#"{"created_at":"2027-01-01T00:00:00Z"}"#);
    let expected = json!({
        "id": "s", "path": home.get_transcript_path("s"), "source": "construct", "parent_id": null, "cwd": null,
        "title": null, "is_subagent": false, "project": null, "git_branch": null, "cost_usd": 0.0, "unpriced_tokens": 0,
        "model": null, "seq": 0, "message_count": 0, "last_message_at": null, "last_message_role": null,
        "last_message": null, "last_error": null, "context_used": null, "context_window": null, "context_segments": [],
        "last_activity_at": "2027-01-01T00:00:00Z", "skipped_lines": 0,
        "tokens": { "input": 0, "output": 0, "cached": 0, "cache_write": null },
    });
    assert_eq!(home.run_json("show s"), expected);
}

#[test]
fn streamed_pieces_make_one_snippet() {
    let pieces = [("user", "go"), ("assistant", "\n one"), ("assistant", " "), ("assistant", " two\n"), ("tool", "\t")];
    let expected = json!({ "message_count": 5, "last_message": "one two\n", "last_message_role": "assistant", "last_message_at": AT });
    assert_session(&pieces.map(|(role, text)| format_message(role, text)), expected);
    assert_session(
        &[format_message("user", "one"), format_message("user", " two ")],
        json!({ "last_message": "two " }),
    );
    assert_session(
        &[format_message("assistant", "Well…"), format_message("assistant", "more")],
        json!({ "last_message": "Well…" }),
    );
}

#[test]
fn texts_are_capped_at_240_characters() {
    let whole = "語".repeat(240);
    let capped = format!("{whole}…");
    assert_session(&[format_message("user", &whole)], json!({ "last_message": whole }));
    assert_session(&[format_message("user", &"語".repeat(241))], json!({ "last_message": capped }));
    assert_session(
        &[format_message("assistant", &whole), format_message("assistant", "x"), format_message("assistant", "y")],
        json!({ "last_message": capped }),
    );
    assert_session(
        &[format_event(&format!(r#""type":"error","message":" {whole} ""#))],
        json!({ "last_error": whole }),
    );
}

#[test]
fn an_error_lasts_until_the_session_is_running() {
    let error = format_event(r#""type":"error","message":"boom""#);
    let format_status = |state| format_event(&format!(r#""type":"status","state":"{state}","detail":null"#));
    assert_session(
        &[error.clone(), format_status("paused"), format_event(r#""type":"done""#)],
        json!({ "last_error": "boom" }),
    );
    assert_session(
        &[error.clone(), format_event(r#""type":"done","exit_code":-9"#)],
        json!({ "last_error": "exited -9" }),
    );
    assert_session(&[error, format_status("running")], json!({ "last_error": null }));
}

#[test]
fn a_reset_clears_the_context_and_the_texts_only() {
    let mut lines = vec![
        format_model_changed("opus"),
        format_message("user", "hi"),
        format_cost(5),
        format_event(r#""type":"error","message":"boom""#),
        format_event(r#""type":"context_usage","used_tokens":1,"window_tokens":9"#),
        format_event(r#""type":"context_usage","used_tokens":2,"window_tokens":null"#),
        format_event(r#""type":"context_breakdown","segments":[{"label":"tools","tokens":2}]"#),
    ];
    let segments = json!([{ "label": "tools", "tokens": 2, "estimated": false }]);
    assert_session(&lines, json!({ "context_used": 2, "context_window": 9, "context_segments": segments }));
    lines.push(format_event(r#""type":"reset""#));
    assert_session(
        &lines,
        json!({
            "context_used": null, "context_window": null, "context_segments": [], "last_message": null, "last_message_role": null,
            "last_error": null, "seq": 8, "message_count": 1, "last_message_at": AT, "model": "opus", "tokens": { "input": 5 },
        }),
    );
}

#[test]
fn a_line_counts_only_if_all_of_it_is_valid() {
    let members = [
        r#""tokens_in":null"#,
        r#""tokens_in":-1"#,
        r#""tokens_in":1.5"#,
        r#""tokens_in":"1""#,
        r#""usd":null"#,
        r#""model":7"#,
    ];
    let mut lines = Vec::from(members.map(|member| format_event(&format!(r#""type":"cost","tokens_out":9,{member}"#))));
    lines.extend(
        [
            "soon",
            "2027-01-04T17:00Z",
            "2027-01-04T17:00:00",
            "20270104T170000Z",
            "2027-1-4T17:0:0Z",
            "2027-02-30T17:00:00Z",
        ]
        .map(|at| format_cost_at(at, 9)),
    );
    lines.extend([
        format_cost(9).replace("\"seq\":1", "\"seq\":-1"),
        format_cost(9).replace("\"seq\":1,", ""),
        format_cost(9).replace('\n', "") + &format_cost(9),
        format!("[1,\"{AT}\",{{\"type\":\"cost\",\"tokens_in\":9}}]\n"),
        format_message("robot", "hi"),
        format_event(r#""type":"message","role":"user","text":"\ud83d""#),
        format_event(r#""type":"done","exit_code":2147483648"#),
        format_event(r#""type":"context_breakdown","segments":[{"label":"a","tokens":1,"estimated":null}]"#),
    ]);
    let invalid_count = lines.len();
    lines.extend([
        "\u{a0}\n".to_owned(),
        format_event(r#""type":"cost","tokens_in":2,"model":null,"text":{"of":["another event"]}"#),
    ]);
    assert_session(
        &lines,
        json!({ "seq": invalid_count + 1, "skipped_lines": invalid_count, "message_count": 0, "tokens": { "input": 2, "output": 0 } }),
    );
}

#[test]
fn an_offset_needs_no_colon() {
    let expected = json!({ "last_activity_at": "2027-01-04T17:00:00Z", "tokens": { "input": 5 } });
    assert_session(&[format_cost_at("2027-01-04T18:00:00+0100", 5)], expected);
}

#[test]
fn sums_saturate() {
    assert_session(&[format_cost(u64::MAX), format_cost(9)], json!({ "tokens": { "input": u64::MAX, "output": 2 } }));
}

#[test]
fn a_piece_is_validated_after_the_snippet_is_full() {
    let format_piece =
        |literal: &str| format_event(&format!(r#""type":"message","role":"assistant","text":{literal}"#));
    let long_literal = format!(r#""\ud83d{}""#, "x".repeat(100));
    let invalid_literals = [r#""\ud83d""#, &long_literal, r#""\q""#, "\"\t\"", r#""a"b""#, r#""a"#, "7", "null"];
    let mut bytes = format_message("assistant", &"x".repeat(241)).into_bytes();
    bytes.extend(invalid_literals.map(format_piece).concat().bytes());
    bytes.extend(format_piece(r#""é""#).bytes().filter(|byte| *byte != 0xA9));
    bytes.extend([r#""a\n""#, r#""\u00e9é""#, r#""a","extra":1"#].map(format_piece).concat().bytes());
    let home = Home::new();
    home.write_session("s", bytes);
    let expected = json!({ "message_count": 4, "skipped_lines": invalid_literals.len() + 1 });
    assert_json_includes(&home.run_json_with_stderr("show s").0, expected);
}

#[test]
fn context_segments_are_limited_in_count_and_length() {
    let long_segment = json!({ "label": "é".repeat(3000), "tokens": 1 });
    let segments = format!(r#"{long_segment}{}"#, r#",{"label":"a","tokens":2}"#.repeat(1500));
    let format_breakdown =
        |segments: &str| format_event(&format!(r#""type":"context_breakdown","segments":[{segments}]"#));
    let home = Home::new();
    // The second line is invalid only after the limit.
    home.write_session("s", format_breakdown(&segments) + &format_breakdown(&format!("{segments},7")));
    let (session, stderr) = home.run_json_with_stderr("show s");
    assert_eq!(session["context_segments"].as_array().unwrap().len(), 1000);
    assert_eq!(session["context_segments"][0]["label"], "é".repeat(2048));
    assert_eq!(session["skipped_lines"], 1);
    assert!(stderr.contains("exceed a size limit"), "{stderr}");
}
