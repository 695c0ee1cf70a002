//! Oversized input: the program stays within a memory limit, keeps every token, and warns about what it truncates.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use construct_cache::cache::MAX_LINE_BYTES;
use serde_json::{Value, json};

use crate::support::lines::{claude, codex, format_cost, format_event};
use crate::support::{Home, NOW, Output, append_file, assert_json_includes};

const MIB: usize = 1 << 20;
const MEMORY_LIMIT: usize = 400 * MIB;
const MESSAGE_MEMBERS: &str = r#""type":"message","role":"user","text":"@""#;
const CLAUDE_PATH: &str = ".claude/projects/p/main.jsonl";
const CODEX_PATH: &str = ".codex/sessions/main.jsonl";
const TRUNCATION_WARNING: &str = "truncated values";

/// Writes `template` to `path`, with its `@` replaced by `pieces`. The result is never in this process's memory.
fn write_pieces(home: &Home, path: impl AsRef<Path>, template: &str, pieces: impl Iterator<Item: AsRef<str>>) {
    let (start, end) = template.split_once('@').unwrap();
    let mut file = BufWriter::new(File::options().append(true).open(home.write_file(path, start)).unwrap());
    for piece in pieces {
        file.write_all(piece.as_ref().as_bytes()).unwrap();
    }
    file.write_all(end.as_bytes()).unwrap();
    file.flush().unwrap();
}

/// Like [`write_pieces`], with about `byte_count` bytes of copies of `piece`.
fn write_repeated(home: &Home, path: impl AsRef<Path>, template: &str, piece: &str, byte_count: usize) {
    let mebibyte = piece.repeat(MIB / piece.len());
    write_pieces(home, path, template, std::iter::repeat_n(&mebibyte, byte_count / MIB));
}

/// Like [`write_pieces`], with NULs that take no disk space, up to an offset of `byte_count`.
fn write_sparse(home: &Home, path: impl AsRef<Path>, template: &str, byte_count: usize) {
    let (start, end) = template.split_once('@').unwrap();
    let path = home.write_file(path, start);
    File::options().write(true).open(&path).unwrap().set_len(byte_count as u64).unwrap();
    append_file(&path, end);
}

/// A construct transcript with one event of `members`, and then a call with 7 input tokens.
fn format_construct_transcript(members: &str) -> String {
    format_event(members) + &format_cost(7)
}

/// Runs the program under `ulimit option`, with a limit of `byte_count`, and asserts that it succeeds.
#[track_caller]
fn run_with_ulimit(home: &Home, option: &str, byte_count: usize, arguments: &str) -> Output {
    let script = format!(r#"ulimit {option} {} && exec "$0" --now {NOW} {arguments}"#, byte_count / 1024);
    let output = Output::capture(&mut home.build_script(&script));
    assert_eq!(output.code, 0, "{arguments}: {}", output.stderr);
    output
}

/// Runs a full scan whose writable memory is limited. Unlike `-v`, `-d` leaves out the allocator's unused reservations.
#[track_caller]
fn run_within_limit(home: &Home, arguments: &str) -> Output {
    let _ = std::fs::remove_file(home.get_database_path());
    run_with_ulimit(home, "-d", MEMORY_LIMIT, arguments)
}

/// Asserts that the only session has the `expected` fields and a small checkpoint, and returns stderr.
#[track_caller]
fn assert_session(home: &Home, expected: Value) -> String {
    let output = run_within_limit(home, "list --json");
    assert_json_includes(&output.parse_json(), json!([expected]));
    assert!(home.get_database_path().metadata().unwrap().len() < MIB as u64);
    output.stderr
}

/// Asserts that the rows of `usage --by model` add up to `output_tokens`, and that one of them is `(other)`.
#[track_caller]
fn assert_models_are_summed(home: &Home, output_tokens: u64) {
    assert!(run_within_limit(home, "usage --by model").stdout.contains("(other)"));
    let rows = home.run_json_with_stderr("usage --by model").0;
    let rows = rows.as_array().unwrap();
    assert!(rows.len() <= 1002, "{} rows", rows.len());
    assert_eq!(rows.iter().map(|row| row["tokens"]["output"].as_u64().unwrap()).sum::<u64>(), output_tokens);
}

#[test]
fn an_ignored_line_of_a_gibibyte_is_skipped_in_64_mib() {
    let home = Home::new();
    let template = format_construct_transcript(r#""type":"pty","data":"@""#);
    write_sparse(&home, home.get_transcript_path("s"), &template, 1024 * MIB);
    let output = run_with_ulimit(&home, "-d", 64 * MIB, "list --json");
    assert_json_includes(&output.parse_json(), json!([{ "seq": 2, "skipped_lines": 0, "tokens": { "input": 7 } }]));
    assert_eq!(output.stderr, "");
}

#[test]
fn a_line_of_9_mib_is_folded_in_100_mib_of_address_space() {
    let home = Home::new();
    write_repeated(&home, home.get_transcript_path("s"), &format_construct_transcript(MESSAGE_MEMBERS), "x", 9 * MIB);
    let output = run_with_ulimit(&home, "-v", 100 * MIB, "list --json");
    assert_json_includes(&output.parse_json(), json!([{ "message_count": 1, "tokens": { "input": 7 } }]));
}

#[test]
fn lines_up_to_the_limit_are_folded() {
    let home = Home::new();
    for (id, byte_count) in [("a", 20 * MIB), ("b", 64 * MIB), ("c", MAX_LINE_BYTES - MIB)] {
        let template = format_construct_transcript(MESSAGE_MEMBERS);
        write_repeated(&home, home.get_transcript_path(id), &template, "one line, escaped at the end. \\n", byte_count);
    }
    let output = run_within_limit(&home, "list --json");
    let expected = json!({ "message_count": 1, "skipped_lines": 0, "tokens": { "input": 7 } });
    assert_json_includes(&output.parse_json(), vec![expected; 3].into());
    assert_eq!(output.stderr, "");
}

#[test]
fn a_line_over_the_limit_is_skipped_counted_and_reported() {
    let home = Home::new();
    for id in ["a", "b", "c", "d"] {
        write_sparse(&home, home.get_transcript_path(id), &format_construct_transcript(MESSAGE_MEMBERS), 500 * MIB);
    }
    let output = run_within_limit(&home, "list --json");
    let expected = json!({ "seq": 2, "skipped_lines": 1, "tokens": { "input": 7 } });
    assert_json_includes(&output.parse_json(), vec![expected; 4].into());
    assert!(output.stderr.contains("a/transcript.jsonl: skipped 1 line(s) longer than"), "{}", output.stderr);
}

#[test]
fn a_long_model_name_is_truncated() {
    let home = Home::new();
    let template = format_construct_transcript(r#""type":"model_changed","model":"@""#);
    write_repeated(&home, home.get_transcript_path("s"), &template, "name", 64 * MIB);
    assert!(assert_session(&home, json!({ "model": "name".repeat(1024) })).contains(TRUNCATION_WARNING));
}

#[test]
fn a_long_directory_is_truncated() {
    let transcripts = [
        (CLAUDE_PATH, claude::format_reply(1, "a", 7).replace("/src/app", "@")),
        (
            CODEX_PATH,
            codex::format_record(0, "session_meta", r#""id":"a","cwd":"@""#) + &codex::format_token_count(1, 7, 7),
        ),
    ];
    for (path, template) in transcripts {
        let home = Home::new();
        write_repeated(&home, path, &template, "/dir", 30 * MIB);
        let stderr = assert_session(&home, json!({ "cwd": "/dir".repeat(1024), "tokens": { "output": 7 } }));
        assert!(stderr.contains(TRUNCATION_WARNING), "{path}: {stderr}");
    }
}

#[test]
fn a_long_string_in_place_of_an_object_costs_only_its_line() {
    let claude_line = claude::format_reply(1, "a", 0).replace(&claude::format_usage(0), r#""usage":"@""#);
    let transcripts = [
        (CLAUDE_PATH, claude_line + &claude::format_reply(2, "b", 1)),
        (CODEX_PATH, codex::format_raw_token_count(1, "\"@\"", "null") + &codex::format_token_count(2, 1, 1)),
        (
            "data/sessions/s/transcript.jsonl",
            format_construct_transcript(r#""segments":["@"],"type":"context_breakdown""#),
        ),
    ];
    for (path, template) in transcripts {
        let home = Home::new();
        // An error message would spell each of these bytes as `\u{7f}`.
        write_repeated(&home, path, &template, "\x7f", 90 * MIB);
        assert_session(&home, json!({ "skipped_lines": 1, "tokens": { "output": 1 } }));
    }
}

#[test]
fn a_long_text_of_unpaired_surrogates_is_folded() {
    let home = Home::new();
    write_repeated(&home, CLAUDE_PATH, &claude::format_user_message(1, "@"), r"\ud83d", 90 * MIB);
    assert_session(&home, json!({ "message_count": 1, "skipped_lines": 0 }));
}

#[test]
fn iterations_over_the_limit_are_summed() {
    const ITERATION_COUNT: u64 = 1_400_000;
    let home = Home::new();
    let template = claude::add_usage_members(claude::format_reply(1, "a", 7), r#""iterations":[@{}]"#);
    let format_iteration = |index| format!(r#"{{"type":"advisor_message","model":"model{index}","output_tokens":1}},"#);
    write_pieces(&home, CLAUDE_PATH, &template, (0..ITERATION_COUNT).map(format_iteration));
    assert_models_are_summed(&home, ITERATION_COUNT + 7);
    assert!(assert_session(&home, json!({ "skipped_lines": 0 })).contains(TRUNCATION_WARNING));
}

#[test]
fn a_long_codex_source_still_names_the_parent() {
    let home = Home::new();
    let source = r#""source":{"subagent":{"other":[@0],"thread_spawn":{"parent_thread_id":"parent"}}}"#;
    write_repeated(&home, CODEX_PATH, &codex::format_session_meta("main", source), r#"{"":0},"#, 32 * MIB);
    assert_session(&home, json!({ "parent_id": "parent", "is_subagent": true }));
}

#[test]
fn codex_threads_and_rate_limits_over_the_limit_are_dropped() {
    let formatters: [fn(u32) -> String; 2] = [
        |index| codex::format_session_meta(&index.to_string(), r#""source":"cli""#),
        |index| codex::format_rate_limits(1, &format!(r#""limit_id":"{index}","primary":{{"used_percent":1}}"#)),
    ];
    for format_line in formatters {
        let home = Home::new();
        write_pieces(
            &home,
            CODEX_PATH,
            &format!("@{}", codex::format_token_count(5, 7, 7)),
            (0..20_000).map(format_line),
        );
        assert!(assert_session(&home, json!({ "tokens": { "output": 7 } })).contains(TRUNCATION_WARNING));
    }
}

#[test]
fn a_codex_line_over_the_limit_is_reported_only_if_its_type_is_used() {
    let meta = codex::format_session_meta("main", r#""source":"cli""#);
    for (line, skipped_lines) in [(codex::format_response_item(1, "@"), 0), (codex::format_message(1, "user", "@"), 1)]
    {
        let home = Home::new();
        write_sparse(&home, CODEX_PATH, &[meta.clone(), line, codex::format_token_count(2, 7, 7)].concat(), 200 * MIB);
        assert_session(&home, json!({ "seq": 3, "skipped_lines": skipped_lines, "tokens": { "output": 7 } }));
    }
}

#[test]
fn a_long_meta_json_keeps_its_title() {
    let home = Home::new();
    home.write_session("s", format_cost(7));
    write_repeated(&home, "data/sessions/s/meta.json", r#"{"other":[@0],"title":"kept"}"#, r#"{"":0},"#, 15 * MIB);
    assert_session(&home, json!({ "title": "kept", "tokens": { "input": 7 } }));
}

#[test]
fn a_long_session_index_keeps_the_latest_titles() {
    let home = Home::new();
    home.write_file(CODEX_PATH, codex::format_session_meta("main", r#""source":"cli""#));
    let lines = (0..1_500_000).map(|index| format!("{{\"id\":\"{index}\",\"thread_name\":\"x\"}}\n"));
    write_pieces(&home, ".codex/session_index.jsonl", "@{\"id\":\"main\",\"thread_name\":\"kept\"}\n", lines);
    assert!(assert_session(&home, json!({ "title": "kept" })).contains("names more than 500000 threads"));
}

#[test]
fn a_million_models_are_summed() {
    const MODEL_COUNT: u64 = 1_000_000;
    let home = Home::new();
    let format_call = |index| format_event(&format!(r#""type":"cost","tokens_out":1,"model":"m{index}""#));
    write_pieces(&home, home.get_transcript_path("s"), "@", (0..MODEL_COUNT).map(format_call));
    assert_models_are_summed(&home, MODEL_COUNT);
}

#[test]
fn the_models_of_an_agents_transcript_are_limited_too() {
    const MODEL_COUNT: u64 = 5000;
    let home = Home::new();
    let format_call = |index: u64| claude::format_reply(1, &index.to_string(), 1).replace("opus", &format!("m{index}"));
    write_pieces(&home, CLAUDE_PATH, "@", (0..MODEL_COUNT).map(format_call));
    assert_models_are_summed(&home, MODEL_COUNT);
}

#[test]
fn a_million_context_segments_are_truncated() {
    let home = Home::new();
    let segments = r#""type":"context_breakdown","segments":[@{"label":"last","tokens":1}]"#;
    let template = format_event(r#""type":"context_usage","used_tokens":9"#) + &format_construct_transcript(segments);
    let pieces = (0..1_000_000).map(|index| format!(r#"{{"label":"{index}","tokens":1}},"#));
    write_pieces(&home, home.get_transcript_path("s"), &template, pieces);
    assert!(run_within_limit(&home, "show s").stderr.contains(TRUNCATION_WARNING));
    let (session, _) = home.run_json_with_stderr("show s");
    assert_eq!(session["context_segments"].as_array().unwrap().len(), 1000);
}
