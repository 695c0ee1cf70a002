//! Codex's shortcuts.

use construct_cache::formats::codex::Codex;

use super::{assert_line_is_folded, fuzz_fold};
use crate::support::lines::codex::*;
use crate::support::random;

#[test]
fn a_scan_equals_parsing_every_line() {
    fuzz_fold(&Codex, random::generate_codex_line);
}

#[test]
fn lines_that_resemble_ignored_ones_are_parsed() {
    let prefix = format_session_meta("main", r#""source":"cli""#) + &format_turn_context("gpt");
    let lines = [
        format_turn_context("gpt-mini"),
        format_record(0, "turn_context", r#""mode":{"model":"gpt"},"model" :"other""#),
        format_record(0, "turn_context", r#""mode":{"model":"gpt"},"m\u006fdel":"other""#),
        format_item(1, "UserMessage", "hi").replace(r#""turn_id":"t""#, r#""x":[{"y":0,"item":{"type":"Plan"}}]"#),
        format_token_count(1, 7, 7).replace(r#"9000}"#, r#"9000,"rate_limits":null}"#),
        format_turn_context("gpt").trim_end().to_owned() + &format_token_count(1, 7, 7),
    ];
    for line in lines {
        assert_line_is_folded(&Codex, &prefix, &line);
    }
}
