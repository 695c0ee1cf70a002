//! Random lines of a construct transcript.

use fastrand::Rng;

use super::{generate_filler, generate_text, pick_one};
use crate::support::lines;

/// Times run from three days before the tests' clock to one day after it, in no order. One cost event is a constant,
/// so that different files can have the same first one.
pub fn generate_construct_line(rng: &mut Rng) -> String {
    if rng.u8(..10) == 0 {
        return lines::format_cost(7);
    }
    let minute = format!("2027-01-0{}T{:02}:{:02}", rng.u8(2..=5), rng.u8(..24), rng.u8(..60));
    let suffix = pick_one(rng, &["Z", ".5Z", ".123456Z", ".987654321Z", ".123456789+09:00"]);
    let at = format!("{minute}:{:02}{suffix}", rng.u8(..=60));
    let number = rng.u32(..);
    let text = lines::quote_text(&generate_text(rng));
    let members = match rng.u8(..20) {
        0..4 => format!(
            r#""type":"message","role":"{}","text":{text}"#,
            pick_one(rng, &["user", "assistant", "assistant", "tool"])
        ),
        4..8 => format!(
            r#""type":"cost","tokens_in":{number},"tokens_out":3{}"#,
            pick_one(rng, &["", r#","model":"own""#, r#","tokens_cached":2"#, r#","usd":0.25"#])
        ),
        8 => format!(r#""type":"model_changed","model":"{}""#, pick_one(rng, &["opus", "haiku"])),
        9 => format!(r#""type":"error","message":{text}"#),
        10 => format!(r#""type":"status","state":"{}""#, pick_one(rng, &["running", "paused", "flying"])),
        11 => {
            format!(r#""type":"context_usage","used_tokens":{number}{}"#, pick_one(rng, &["", r#","window_tokens":9"#]))
        }
        12 => format!(r#""type":"context_breakdown","segments":[{{"label":{text},"tokens":{number}}}]"#),
        13 => pick_one(
            rng,
            &[
                r#""type":"reset""#,
                r#""type":"done","exit_code":2"#,
                r#""type":"cost","tokens_cached":5"#,
                r#""type":"cost","usd":2"#,
            ],
        )
        .to_owned(),
        14 => format!(r#""tokens_in":{number},"type":"cost""#),
        15 => r#""type":"tool_use","args":{"event":{"type":"cost","tokens_in":9}}"#.to_owned(),
        _ => format!(r#""type":"pty","data":"{}""#, generate_filler(rng)),
    };
    lines::format_event_at(&at, &members)
}
