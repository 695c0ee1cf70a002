//! Claude Code fleets. By bytes, about half is tool results, a quarter progress and a quarter replies.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};

use super::fleet::Format;
use super::writer::{
    AGENT_ACTIVITY, FleetSize, TranscriptWriter, create_file, generate_uuid, get_path_uuid, write_transcripts,
};

pub const FORMAT: Format = Format {
    source_name: "claude",
    root: ".claude/projects",
    transcript_name: None,
    ccusage_variable: None,
    format_call: || format_short_reply(fastrand::u128(..), Timestamp::now()),
};

/// One transcript in this many is a subagent of the one before it.
const SUBAGENT_INTERVAL: usize = 8;

pub fn write_fleet(root: &Path, size: FleetSize) -> Result<Vec<PathBuf>> {
    let build_path = |rank: usize, _: &mut Rng| {
        let is_subagent = rank % SUBAGENT_INTERVAL == SUBAGENT_INTERVAL - 1;
        let session_rank = rank - usize::from(is_subagent);
        let id = generate_uuid(&mut Rng::with_seed(!(session_rank as u64)));
        let name = if is_subagent { format!("{id}/subagents/agent-a{rank:06x}.jsonl") } else { format!("{id}.jsonl") };
        root.join(format!("-src-project-{}/{name}", session_rank % 100))
    };
    write_transcripts(size, AGENT_ACTIVITY, build_path, |writer, path| {
        let subagent_directory = path.parent().filter(|directory| directory.ends_with("subagents"));
        let is_sidechain = subagent_directory.is_some();
        let session_id = get_path_uuid(subagent_directory.and_then(Path::parent).unwrap_or(path));
        while !writer.is_full() {
            for members in generate_turn(writer) {
                let parent_uuid = generate_uuid(&mut writer.rng);
                let uuid = generate_uuid(&mut writer.rng);
                let at = writer.get_time();
                writer.write_line(&format!(
                    r#"{{"parentUuid":"{parent_uuid}","isSidechain":{is_sidechain},"userType":"external","cwd":"/src/project","sessionId":"{session_id}","version":"2.1.39","gitBranch":"main",{members},"uuid":"{uuid}","timestamp":"{at:.3}"}}"#
                ))?;
            }
        }
        Ok(())
    })
}

/// Writes one transcript of `call_count` short replies, 10 s apart.
pub fn write_long_session(root: &Path, call_count: u64) -> Result<Vec<PathBuf>> {
    let mut rng = Rng::with_seed(0);
    let path = root.join(format!("-src-project/{}.jsonl", generate_uuid(&mut rng)));
    let mut file = BufWriter::new(create_file(&path)?);
    let now = Timestamp::now();
    for age in (0..call_count as i64).rev() {
        writeln!(file, "{}", format_short_reply(rng.u128(..), now - SignedDuration::from_secs(10 * age)))?;
    }
    file.flush()?;
    Ok(vec![path])
}

pub fn format_user_message(text: &str) -> String {
    format!(r#"{{"parentUuid":null,{},"timestamp":"{:.3}"}}"#, format_prompt_members(text), Timestamp::now())
}

/// Returns the members that are specific to each record of one call: its prompt, reply, progress and tool result.
fn generate_turn(writer: &mut TranscriptWriter) -> Vec<String> {
    let mut records = Vec::new();
    if writer.rng.u8(..8) == 0 {
        records.push(format_prompt_members(&writer.generate_long_tailed_text(300)));
    }
    let id = writer.rng.u128(..);
    let cached_tokens = writer.rng.u32(10_000..150_000);
    for block_number in 1..=writer.rng.u32(1..=3) {
        let text = writer.generate_long_tailed_text(550);
        let block = match block_number {
            1 => format!(r#"{{"type":"text","text":"{text}"}}"#),
            _ => {
                format!(r#"{{"type":"tool_use","id":"toolu_{id:x}","name":"Edit","input":{{"new_string":"{text}"}}}}"#)
            }
        };
        records.push(format_reply_members(id, &block, cached_tokens, 90 * block_number));
    }
    for _ in 0..5 {
        let data = r#"{"type":"hook_progress","hookEvent":"PostToolUse","hookName":"PostToolUse:Edit"}"#;
        let output = writer.generate_long_tailed_text(200);
        records.push(format!(r#""type":"progress","data":{data},"output":"{output}","toolUseID":"toolu_{id:x}""#));
    }
    let output = writer.generate_long_tailed_text(2500);
    let result = format!(r#"{{"tool_use_id":"toolu_{id:x}","type":"tool_result","content":"{output}"}}"#);
    records.push(format!(
        r#""type":"user","message":{{"role":"user","content":[{result}]}},"toolUseResult":{{"stdout":"{output}"}}"#
    ));
    records
}

fn format_short_reply(id: u128, at: Timestamp) -> String {
    let members = format_reply_members(id, r#"{"type":"text","text":"ok"}"#, id as u32 % 150_000, 90);
    format!(r#"{{"parentUuid":null,{members},"timestamp":"{at:.3}"}}"#)
}

fn format_prompt_members(text: &str) -> String {
    format!(r#""type":"user","message":{{"role":"user","content":"{text}"}}"#)
}

fn format_reply_members(id: u128, block: &str, cached_tokens: u32, output_tokens: u32) -> String {
    format!(
        r#""message":{{"model":"claude-opus-4-6","id":"msg_{id:x}","type":"message","role":"assistant","content":[{block}],"stop_reason":null,"stop_sequence":null,"usage":{{"input_tokens":3,"cache_creation_input_tokens":900,"cache_read_input_tokens":{cached_tokens},"cache_creation":{{"ephemeral_5m_input_tokens":0,"ephemeral_1h_input_tokens":900}},"output_tokens":{output_tokens},"service_tier":"standard"}}}},"requestId":"req_{id:x}","type":"assistant""#
    )
}
