//! Gemini CLI's shortcuts.

use construct_cache::formats::gemini::Gemini;

use super::{assert_line_is_folded, fuzz_fold};
use crate::support::lines::gemini::{format_message, format_prompt, format_replacement, format_update};
use crate::support::random;

#[test]
fn a_scan_equals_parsing_every_line() {
    fuzz_fold(&Gemini, random::generate_gemini_line);
}

#[test]
fn lines_that_resemble_ignored_ones_are_parsed() {
    let lines = [
        format_message(2, "user", r#""content":[{"functionResponse":{}},{"text":"hi"}]"#),
        format_message(2, "user", r#""content":[{"t\u0065xt":"hi"}]"#),
        format_message(2, "user", r#""content":"hi","displayContent":[]"#),
        format_update(r#""messages":[],"summary":"Title""#),
        format_update(r#""session\u0049d":"s""#),
    ];
    for line in lines {
        assert_line_is_folded(&Gemini, &format_prompt(1, "Start"), &line);
    }
    assert_line_is_folded(&Gemini, "", &format_replacement(&[format_prompt(1, "Start")]));
}
