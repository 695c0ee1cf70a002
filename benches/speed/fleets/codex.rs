//! Codex fleets. By bytes, about a third is token counts, half of them repeats, and a fifth turn contexts.

use std::path::{Path, PathBuf};

use anyhow::Result;
use fastrand::Rng;
use jiff::Timestamp;

use super::fleet::Format;
use super::writer::{AGENT_ACTIVITY, FleetSize, TranscriptWriter, generate_uuid, get_path_uuid, write_transcripts};

pub const FORMAT: Format = Format {
    source_name: "codex",
    root: ".codex/sessions",
    transcript_name: None,
    ccusage_variable: None,
    format_call: || {
        let total = Usage { input: fastrand::u64(..1 << 40), output: 1 };
        format_record(Timestamp::now(), "event_msg", &format_token_count(total, Usage { input: 10, output: 1 }))
    },
};

const RATE_LIMITS: &str = r#"{"limit_id":"codex","primary":{"used_percent":4.0,"window_minutes":300,"resets_at":1771864823},"secondary":{"used_percent":9.0,"window_minutes":10080,"resets_at":1772451623},"credits":{"has_credits":false,"unlimited":false,"balance":null},"plan_type":null}"#;
const TURN_SETTINGS: &str = r#""cwd":"/src/project","approval_policy":"on-request","sandbox_policy":{"type":"workspace-write","network_access":false},"model":"gpt-5.4","effort":"high""#;

#[derive(Clone, Copy, Default)]
struct Usage {
    input: u64,
    output: u64,
}

pub fn write_fleet(root: &Path, size: FleetSize) -> Result<Vec<PathBuf>> {
    let build_path = |rank: usize, rng: &mut Rng| {
        let day = rank % 28 + 1;
        root.join(format!("2026/12/{day:02}/rollout-2026-12-{day:02}T10-00-00-{}.jsonl", generate_uuid(rng)))
    };
    write_transcripts(size, AGENT_ACTIVITY, build_path, |writer, path| {
        let id = get_path_uuid(path);
        let instructions = writer.generate_text(6000);
        let payload = format!(
            r#"{{"id":"{id}","cwd":"/src/project","source":"cli","base_instructions":{{"text":"{instructions}"}}}}"#
        );
        writer.write_line(&format_record(writer.get_time(), "session_meta", &payload))?;
        let mut total = Usage::default();
        while !writer.is_full() {
            for (kind, payload) in generate_turn(writer, id, &mut total) {
                writer.write_line(&format_record(writer.get_time(), kind, &payload))?;
            }
        }
        Ok(())
    })
}

/// Returns the type and payload of each record of one call, and adds its usage to `total`.
fn generate_turn(writer: &mut TranscriptWriter, id: &str, total: &mut Usage) -> [(&'static str, String); 8] {
    let rules = writer.generate_text(550);
    let text = writer.generate_long_tailed_text(100);
    let output = writer.generate_long_tailed_text(350);
    let last = Usage { input: writer.rng.u64(10_000..200_000), output: writer.rng.u64(50..2000) };
    total.input += last.input;
    total.output += last.output;
    let content = format!(r#"[{{"type":"output_text","text":"{text}"}}]"#);
    [
        ("turn_context", format!(r#"{{"turn_id":"{id}",{TURN_SETTINGS},"user_instructions":"{rules}"}}"#)),
        ("event_msg", format!(r#"{{"type":"agent_reasoning","text":"{text}"}}"#)),
        ("event_msg", format!(r#"{{"type":"agent_message","message":"{text}"}}"#)),
        ("response_item", format!(r#"{{"type":"message","role":"assistant","content":{content}}}"#)),
        (
            "response_item",
            format!(r#"{{"type":"function_call","name":"shell","arguments":"{text}","call_id":"{id}"}}"#),
        ),
        ("response_item", format!(r#"{{"type":"function_call_output","call_id":"{id}","output":"{output}"}}"#)),
        ("event_msg", format_token_count(*total, last)),
        ("event_msg", format_token_count(*total, last)),
    ]
}

fn format_record(at: Timestamp, kind: &str, payload: &str) -> String {
    format!(r#"{{"timestamp":"{at:.3}","type":"{kind}","payload":{payload}}}"#)
}

fn format_token_count(total: Usage, last: Usage) -> String {
    let [total, last] = [total, last].map(|Usage { input, output }| {
        let cached = input / 10 * 9;
        let sum = input + output;
        format!(r#"{{"input_tokens":{input},"cached_input_tokens":{cached},"output_tokens":{output},"reasoning_output_tokens":0,"total_tokens":{sum}}}"#)
    });
    format!(
        r#"{{"type":"token_count","info":{{"total_token_usage":{total},"last_token_usage":{last},"model_context_window":258400}},"rate_limits":{RATE_LIMITS}}}"#
    )
}
