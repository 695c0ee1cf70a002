//! Random lines of a Gemini CLI transcript.

use fastrand::Rng;

use super::{generate_filler, generate_text, pick_one};
use crate::support::lines::{gemini, quote_text};

/// Messages have one of 16 ids, so a file repeats them and different files share calls.
pub fn generate_gemini_line(rng: &mut Rng) -> String {
    let second = 100 * rng.u32(..16);
    let text = generate_text(rng);
    let output = Some(rng.u64(..1000));
    match rng.u8(..16) {
        0 => gemini::format_header(pick_one(rng, &["a", "b", "c"]), pick_one(rng, &["main", "subagent"])),
        1 | 2 => gemini::format_prompt(second, &format!("{}{text}", pick_one(rng, &["", "", "/", "<hook_context>"]))),
        3..6 => gemini::format_reply(second, &text, output).replace("gpt", pick_one(rng, &["gpt", "flash"])),
        6 => gemini::format_reply(second, &text, None),
        7 => {
            let message_type = pick_one(rng, &["error", "info"]);
            gemini::format_message(second, message_type, &format!(r#""content":{}"#, quote_text(&text)))
        }
        8 | 9 => {
            let key = pick_one(rng, &["summary", r"summ\u0061ry", "lastUpdated"]);
            gemini::format_update(&format!(r#""{key}":{}"#, quote_text(&text)))
        }
        10 => gemini::format_update(r#""sessionId":"a""#),
        11 => gemini::format_replacement(&[gemini::format_reply(0, "", output), gemini::format_prompt(second, &text)]),
        12 => format!("{{\"$rewindTo\":\"m{second}\"}}\n"),
        _ => gemini::format_tool_result(second, &generate_filler(rng)),
    }
}
