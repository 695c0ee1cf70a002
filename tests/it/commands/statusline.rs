//! `construct statusline`

use std::fs::File;
use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use super::{REPLY, Reply, assert_contains, write_replies};
use crate::support::lines::{claude, codex, format_cost};
use crate::support::{Home, NOW, Output, assert_json_includes, wait_until};

#[track_caller]
fn run_statusline(home: &Home, arguments: &str, stdin: impl AsRef<[u8]>) -> Output {
    let stdin = File::open(home.write_file("stdin.json", stdin)).unwrap();
    let output = Output::capture(home.build_command(&format!("statusline {arguments}")).stdin(stdin));
    assert_eq!(output.code, 0, "{output:?}");
    assert_eq!(output.stdout.lines().count(), 1, "{output:?}");
    output
}

/// Has a session `main` that cost $7 with its subagent, and $10 of Claude Code calls today.
fn create_home() -> Home {
    let home = Home::new();
    let old_reply = Reply { at: "2027-01-03T23:59:59Z", ..REPLY };
    write_replies(&home, "main", &[old_reply, Reply { usd: 2, ..REPLY }]);
    write_replies(&home, "main/subagents/agent-a", &[Reply { usd: 4, ..old_reply }]);
    write_replies(&home, "main-2", &[Reply { usd: 8, ..REPLY }]);
    home.write_session("construct", format_cost(1));
    home.write_file(".codex/sessions/a.jsonl", codex::format_turn_context("gpt") + &codex::format_token_count(1, 9, 9));
    home
}

#[test]
fn the_line_has_the_model_context_costs_and_limits() {
    let home = create_home();
    let input = json!({
        "session_id": "another",
        "transcript_path": home.join_path(".claude/projects/p/main.jsonl"),
        "model": { "id": "claude-opus-4-8", "display_name": "Opus" },
        "context_window": { "used_percentage": 25.4 },
        "rate_limits": { "five_hour": { "used_percentage": 12, "resets_at": 1_799_100_000 }, "seven_day": { "used_percentage": 40 } },
    });
    let output = run_statusline(&home, "", input.to_string());
    assert_eq!(output.stdout, "Opus | context 25% | session $7.00 | today $10.00 | 5h 12% | 7d 40%\n");
    assert_eq!(output.stderr, "");

    let expected = json!({
        "model": "Opus",
        "context_percent": 25.4,
        "session_cost_usd": 7.0,
        "today_cost_usd": 10.0,
        "limits": [
            { "window_minutes": 300, "used_percent": 12.0, "resets_at": "2027-01-04T22:00:00Z", "recorded_at": NOW },
            { "window_minutes": 10080, "used_percent": 40.0, "resets_at": null },
        ],
    });
    assert_json_includes(&run_statusline(&home, "--json", input.to_string()).parse_json(), expected);
    assert_contains(&run_statusline(&home, "--timezone Europe/Paris", "{}").stdout, "today $15.00");
}

#[test]
fn the_transcript_supplies_what_stdin_lacks_but_no_window_size_is_guessed() {
    let home = Home::new();
    home.write_file(".claude/projects/p/main.jsonl", claude::format_reply(1, "a", 9));
    let input = r#"{"session_id":"main","context_window":{"context_window_size":642,"used_percentage":null}}"#;
    assert_eq!(run_statusline(&home, "", input).stdout, "opus | context 50% | session <$0.01 | today <$0.01\n");
    assert_eq!(
        run_statusline(&home, "--json", r#"{"session_id":"main"}"#).parse_json()["context_percent"],
        json!(null)
    );
}

#[test]
fn any_stdin_gives_what_can_be_found() {
    let home = create_home();
    let nested_arrays = "[".repeat(100_000);
    let useless_inputs = [&b""[..], b"null", b"[1]", b"\xff\xfe", br#"{"session_id":"ma"#, nested_arrays.as_bytes()];
    let unknown_sessions = [&br#"{"session_id":""}"#[..], br#"{"session_id":"mai","transcript_path":"/dev/zero"}"#];
    for input in useless_inputs.into_iter().chain(unknown_sessions) {
        assert_eq!(run_statusline(&home, "", input).stdout, "today $10.00\n");
    }
    let odd_members =
        r#""model":7,"transcript_path":[],"context_window":"x","rate_limits":{"five_hour":null},"x":"\ud83d""#;
    let input = format!("\u{feff}{{{odd_members},\r\n\"session_id\":\"main\"}}\r\n");
    assert_eq!(run_statusline(&home, "", input).stdout, "opus | session $7.00 | today $10.00\n");
    let input = r#"{"model":{"id":"a\n\u001b[2J"}}"#;
    assert_eq!(run_statusline(&home, "", input).stdout, "a \u{fffd}[2J | today $10.00\n");
}

#[test]
fn stdin_need_not_be_closed() {
    let home = create_home();
    let mut process = home.build_command("statusline").stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let mut stdin = process.stdin.take().unwrap();
    stdin.write_all(b"{}").unwrap();
    wait_until("statusline exits", || process.try_wait().unwrap().is_some());
    assert!(process.wait().unwrap().success());
}

#[test]
fn a_malformed_price_file_or_an_unusable_cache_is_only_a_warning() {
    let home = create_home();
    home.write_file("cache", "a file in place of the directory");
    assert_eq!(run_statusline(&home, "", "{}").stdout, "today $10.00\n");

    home.write_file("config/prices.json", "{");
    let output = run_statusline(&home, "", r#"{"session_id":"main"}"#);
    assert_eq!(output.stdout, "opus | session ? | today ?\n");
    assert_contains(&output.stderr, "prices.json");
    assert_contains(&output.stderr, "no price for opus,");
}
