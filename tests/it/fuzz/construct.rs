//! construct's shortcuts.

use construct_cache::Fold;
use construct_cache::formats::construct::State;
use fastrand::Rng;

use super::{assert_line_is_folded, fuzz_fold};
use crate::support::lines::{AT, format_cost, format_event, format_message};
use crate::support::{create_construct_fold, random};

#[test]
fn a_scan_equals_parsing_every_line() {
    fuzz_fold(&create_construct_fold(), random::generate_construct_line);
}

#[test]
fn lines_that_resemble_ignored_ones_are_parsed() {
    let lines = [
        &format_event(r#""type":"\u0063ost","tokens_in":1"#),
        &format_event(r#""type":"res\u0065t""#),
        r#"{"seq":1,"at":"2027-01-04T17:00:00Z","":{"":"","event":{"type":"pty"}},"event":{"type":"reset"}}"#,
        &format_cost(1).replace("\"seq\":1", "\"seq\":18446744073709551615"),
    ];
    for line in lines {
        assert_line_is_folded(&create_construct_fold(), "", line);
    }
}

#[test]
fn a_scan_of_streamed_chat_equals_parsing_every_line() {
    fn generate_chat_line(rng: &mut Rng) -> String {
        let pieces = ["word", " ", "a\n", "\u{1}", "é", "…", "\"}}", "\\u", &"long ".repeat(12), &"x".repeat(241)];
        match rng.u8(..20) {
            0 => random::generate_construct_line(rng),
            _ => format_message("assistant", pieces[rng.usize(..pieces.len())]),
        }
    }
    fuzz_fold(&create_construct_fold(), generate_chat_line);
}

/// This also compares `skipped_lines`, since no line is ignored.
#[test]
fn the_fast_path_equals_the_full_parse_after_any_single_byte_edit() {
    let times = [AT, "2016-12-31T23:59:59Z", "1969-12-31T23:59:50.5Z", "9999-12-30T22:00:00.000001Z"];
    let mut lines = Vec::from(times.map(|at| format_message("assistant", "ud83d n").replace(AT, at)));
    lines.push(format_message("assistant", &format!("ud83d{}", "x".repeat(42))));
    lines.push(format_cost(1).replace("\"seq\":1", "\"seq\":9999999999999999999"));
    let fold = create_construct_fold();
    let fold_line = |mut state: State, line: &[u8]| {
        fold.step(&mut state, line);
        state
    };
    let full_state = fold_line(State::default(), format_message("assistant", &"x".repeat(241)).as_bytes());
    for line in lines.iter().map(|line| line.trim_end().as_bytes()) {
        for (index, replacement) in (0..line.len()).flat_map(|index| (0..=u8::MAX).map(move |byte| (index, [byte]))) {
            let (head, tail) = line.split_at(index);
            let edits = [[head, &replacement, tail], [head, &replacement, &tail[1..]], [head, &[], &tail[1..]]];
            for edited_line in edits.map(|parts| parts.concat()) {
                for state in [&State::default(), &full_state] {
                    // The fast path declines a line that starts with a space.
                    let expected = fold_line(state.clone(), &[b" ", &*edited_line].concat());
                    assert_eq!(fold_line(state.clone(), &edited_line), expected, "{}", edited_line.escape_ascii());
                }
            }
        }
    }
}
