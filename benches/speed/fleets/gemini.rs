//! Gemini CLI fleets. Each reply is written twice, and each tool result is in both the second copy and a user message.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use fastrand::Rng;
use jiff::Timestamp;

use super::fleet::Format;
use super::writer::{AGENT_ACTIVITY, FleetSize, TranscriptWriter, generate_uuid, write_transcripts};

pub const FORMAT: Format = Format {
    source_name: "gemini",
    root: ".gemini/tmp",
    transcript_name: None,
    ccusage_variable: Some("GEMINI_DATA_DIR"),
    format_call: || {
        let members = format_reply_members("ok", "", 10, 1);
        format_message(&generate_uuid(&mut Rng::new()), Timestamp::now(), &members)
    },
};

const PROJECT_COUNT: usize = 100;

pub fn write_fleet(root: &Path, size: FleetSize) -> Result<Vec<PathBuf>> {
    let build_path = |rank: usize, _: &mut Rng| {
        root.join(format!("project-{}/chats/session-2026-12-09T16-41-{rank:08x}.jsonl", rank % PROJECT_COUNT))
    };
    let paths = write_transcripts(size, AGENT_ACTIVITY, build_path, |writer, _| {
        let session_id = generate_uuid(&mut writer.rng);
        let project_hash = writer.rng.u128(..);
        let start = writer.get_time();
        writer.write_line(&format!(
            r#"{{"sessionId":"{session_id}","projectHash":"{project_hash:064x}","startTime":"{start:.3}","lastUpdated":"{start:.3}","kind":"main"}}"#
        ))?;
        while !writer.is_full() {
            write_turn(writer)?;
        }
        Ok(())
    })?;
    for index in 0..PROJECT_COUNT.min(size.file_count) {
        fs::write(root.join(format!("project-{index}/.project_root")), format!("/src/project-{index}"))?;
    }
    Ok(paths)
}

fn write_turn(writer: &mut TranscriptWriter) -> Result<()> {
    if writer.rng.u8(..8) == 0 {
        let text = writer.generate_long_tailed_text(300);
        write_new_message(writer, &format!(r#""type":"user","content":[{{"text":"{text}"}}]"#))?;
    }
    let [text, thought, command, output] = [300, 400, 300, 2500].map(|mean| writer.generate_long_tailed_text(mean));
    let reply = format_reply_members(&text, &thought, writer.rng.u32(10_000..150_000), writer.rng.u32(50..2000));
    let at = writer.get_time();
    let id = write_new_message(writer, &reply)?;

    let tool = format!(r#""id":"run_shell_command_{:08x}","name":"run_shell_command""#, writer.rng.u32(..));
    let result = format!(r#"[{{"functionResponse":{{{tool},"response":{{"output":"{output}"}}}}}}]"#);
    let tool_call = format!(
        r#"{{{tool},"args":{{"command":"{command}"}},"result":{result},"status":"success","timestamp":"{at:.3}"}}"#
    );
    writer.write_line(&format_message(&id, at, &format!(r#"{reply},"toolCalls":[{tool_call}]"#)))?;
    write_new_message(writer, &format!(r#""type":"user","content":{result}"#))?;
    Ok(())
}

/// Writes a message and the metadata update that follows it, and returns the message's id.
fn write_new_message(writer: &mut TranscriptWriter, members: &str) -> Result<String> {
    let id = generate_uuid(&mut writer.rng);
    let at = writer.get_time();
    writer.write_line(&format_message(&id, at, members))?;
    writer.write_line(&format!(r#"{{"$set":{{"lastUpdated":"{at:.3}"}}}}"#))?;
    Ok(id)
}

fn format_message(id: &str, at: Timestamp, members: &str) -> String {
    format!(r#"{{"id":"{id}","timestamp":"{at:.3}",{members}}}"#)
}

fn format_reply_members(text: &str, thought: &str, input_tokens: u32, output_tokens: u32) -> String {
    let cached_tokens = input_tokens / 10 * 9;
    let total_tokens = input_tokens + output_tokens + 100;
    format!(
        r#""type":"gemini","content":"{text}","thoughts":[{{"subject":"Planning","description":"{thought}"}}],"tokens":{{"input":{input_tokens},"output":{output_tokens},"cached":{cached_tokens},"thoughts":100,"tool":0,"total":{total_tokens}}},"model":"gemini-2.5-pro""#
    )
}
