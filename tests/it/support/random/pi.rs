//! Random lines of a pi transcript.

use fastrand::Rng;

use super::{generate_filler, generate_text, pick_one};
use crate::support::lines::pi;

/// Entries have one of 16 ids and times, so different files share calls, and some are older than their header.
pub fn generate_pi_line(rng: &mut Rng) -> String {
    let second = 100 * rng.u32(..16);
    let text = generate_text(rng);
    let output = rng.u64(..1000);
    let usage = pi::format_usage(output);
    match rng.u8(..16) {
        0 => pi::format_header(second, pick_one(rng, &["a", "b", "c"]), rng.choice(["a", "d"]).filter(|_| rng.bool())),
        1 | 2 => pi::format_prompt(second, &text),
        3..6 => pi::format_reply(second, &text, output),
        6 => pi::format_reply(second, &text, output).replace(r#""stop""#, r#""aborted","errorMessage":"stopped""#),
        7 => pi::format_reply(second, &text, output).replace(r#""opus""#, r#""auto","responseModel":"gpt""#),
        8 => pi::format_reply(second, &text, output).replace(r#""id":"#, r#""unknown":"#).replace("0.5", "0"),
        9 => pi::format_entry(second, pick_one(rng, &["compaction", "branch_summary", "custom"]), &usage),
        10 => pi::format_entry(second, "usage", &format!(r#""model":"haiku",{usage}"#)),
        11 => pi::format_message(second, "toolResult", &format!("{},{usage}", pi::format_content(&text))),
        12 => pi::format_name(second, &text),
        _ => pi::format_tool_result(second, &generate_filler(rng)),
    }
}
