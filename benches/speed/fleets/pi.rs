//! pi fleets. By bytes, about three fifths is tool results, and most of the rest is replies.

use std::path::{Path, PathBuf};

use anyhow::Result;
use fastrand::Rng;
use jiff::Timestamp;

use super::fleet::Format;
use super::writer::{AGENT_ACTIVITY, FleetSize, TranscriptWriter, generate_uuid, get_path_uuid, write_transcripts};

pub const FORMAT: Format = Format {
    source_name: "pi",
    root: ".pi/agent/sessions",
    transcript_name: None,
    ccusage_variable: Some("PI_AGENT_DIR"),
    format_call: || {
        let members = format_reply_members(r#"{"type":"text","text":"ok"}"#, 1, 1);
        format_entry(fastrand::u32(..), 0, Timestamp::now(), &members)
    },
};

pub fn write_fleet(root: &Path, size: FleetSize) -> Result<Vec<PathBuf>> {
    let build_path = |rank: usize, rng: &mut Rng| {
        root.join(format!("--src-project-{}--/2026-12-02T10-03-16-967Z_{}.jsonl", rank % 100, generate_uuid(rng)))
    };
    write_transcripts(size, AGENT_ACTIVITY, build_path, |writer, path| {
        let session_id = get_path_uuid(path);
        let start = writer.get_time();
        writer.write_line(&format!(
            r#"{{"type":"session","version":3,"id":"{session_id}","timestamp":"{start:.3}","cwd":"/src/project"}}"#
        ))?;
        let mut parent_id = 0;
        while !writer.is_full() {
            for members in generate_turn(writer) {
                let id = writer.rng.u32(..);
                writer.write_line(&format_entry(id, parent_id, writer.get_time(), &members))?;
                parent_id = id;
            }
        }
        Ok(())
    })
}

/// Returns the members of each message of one call: its prompt, reply and tool result.
fn generate_turn(writer: &mut TranscriptWriter) -> Vec<String> {
    let mut messages = Vec::new();
    if writer.rng.u8(..8) == 0 {
        let text = writer.generate_long_tailed_text(300);
        messages.push(format!(r#""role":"user","content":[{{"type":"text","text":"{text}"}}]"#));
    }
    let tool_id = writer.rng.u64(..);
    let [thinking, text, command] = [400, 300, 300].map(|mean_bytes| writer.generate_long_tailed_text(mean_bytes));
    let blocks = format!(
        r#"{{"type":"thinking","thinking":"{thinking}"}},{{"type":"text","text":"{text}"}},{{"type":"toolCall","id":"toolu_{tool_id:x}","name":"bash","arguments":{{"command":"{command}"}}}}"#
    );
    messages.push(format_reply_members(&blocks, writer.rng.u32(10_000..150_000), writer.rng.u32(50..2000)));
    let output = writer.generate_long_tailed_text(2500);
    messages.push(format!(
        r#""role":"toolResult","toolCallId":"toolu_{tool_id:x}","toolName":"bash","content":[{{"type":"text","text":"{output}"}}],"isError":false"#
    ));
    messages
}

fn format_entry(id: u32, parent_id: u32, at: Timestamp, message_members: &str) -> String {
    let at_ms = at.as_millisecond();
    format!(
        r#"{{"type":"message","id":"{id:08x}","parentId":"{parent_id:08x}","timestamp":"{at:.3}","message":{{{message_members},"timestamp":{at_ms}}}}}"#
    )
}

fn format_reply_members(blocks: &str, cached_tokens: u32, output_tokens: u32) -> String {
    let total_tokens = 40 + 800 + cached_tokens + output_tokens;
    let cached_usd = f64::from(cached_tokens) * 0.5e-6;
    let output_usd = f64::from(output_tokens) * 25e-6;
    let total_usd = 0.0002 + 0.005 + cached_usd + output_usd;
    format!(
        r#""role":"assistant","content":[{blocks}],"api":"anthropic-messages","provider":"anthropic","model":"claude-opus-4-6","usage":{{"input":40,"output":{output_tokens},"cacheRead":{cached_tokens},"cacheWrite":800,"totalTokens":{total_tokens},"cost":{{"input":0.0002,"output":{output_usd},"cacheRead":{cached_usd},"cacheWrite":0.005,"total":{total_usd}}}}},"stopReason":"toolUse""#
    )
}
