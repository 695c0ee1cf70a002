//! pi's shortcut.

use construct_cache::formats::pi::Pi;

use super::{assert_line_is_folded, fuzz_fold};
use crate::support::lines::pi::{format_entry, format_message, format_usage};
use crate::support::random;

#[test]
fn a_scan_equals_parsing_every_line() {
    fuzz_fold(&Pi, random::generate_pi_line);
}

#[test]
fn lines_that_resemble_ignored_ones_are_parsed() {
    let prompt = r#""message":{"role":"user","content":"hi"}"#;
    let lines = [
        format_message(1, "toolResult", &format_usage(1)),
        format_message(1, "toolResult", &format_usage(1).replace("usage", r"\u0075sage")),
        format_entry(1, "message", &format!(r#""x":{{"role":"toolResult"}},{prompt}"#)),
        format_entry(1, "message", &format!(r#""x":[{{"y":0,"message":{{"role":"toolResult"}}}}],{prompt}"#)),
        format_entry(1, "session_info", r#""name":"x","message":{"role":"toolResult"}"#),
    ];
    for line in lines {
        assert_line_is_folded(&Pi, "", &line);
    }
}
