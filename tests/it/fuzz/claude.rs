//! Claude Code's shortcuts.

use construct_cache::formats::claude::Claude;

use super::{assert_line_is_folded, fuzz_fold};
use crate::support::lines::claude::{format_reply, format_tool_result, format_user_message};
use crate::support::random;

#[test]
fn a_scan_equals_parsing_every_line() {
    fuzz_fold(&Claude, random::generate_claude_line);
}

#[test]
fn lines_that_resemble_ignored_ones_are_parsed() {
    let lines = [
        format_reply(1, "a", 1).replace("\"assistant\"", "\"\\u0061ssistant\""),
        format_reply(1, "a", 1).replace("\"cwd\"", r#""x\"type":"progress","cwd""#),
        format_tool_result(1, "").trim_end().to_owned() + &format_reply(2, "a", 1),
    ];
    for line in lines {
        assert_line_is_folded(&Claude, &format_user_message(0, "hi"), &line);
    }
}
