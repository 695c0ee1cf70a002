//! construct fleets.

use std::fs;
use std::path::Path;

use anyhow::Result;
use fastrand::Rng;
use jiff::Timestamp;
use serde_json::json;

use super::fleet::{Fleet, Format};
use super::writer::{Activity, FleetSize, TranscriptWriter, write_transcripts};

pub const TRANSCRIPT_NAME: &str = "transcript.jsonl";

pub const FORMAT: Format = Format {
    source_name: "construct",
    root: "data/sessions",
    transcript_name: Some(TRANSCRIPT_NAME),
    ccusage_variable: None,
    format_call: || format_event(1, Timestamp::now(), "cost", r#""usd":0.0,"tokens_in":7,"tokens_out":1"#),
};

/// The mix of events in a fleet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Workload {
    /// Interactive sessions: 97% of lines are terminal output, at about 450 bytes a line.
    Terminal,
    /// Headless sessions: 62% of lines are short pieces of a streamed reply.
    Chat,
    /// The same, after a tool that sorts keys and adds spaces.
    ReformattedChat,
    /// Only `cost` events, all inside the default window.
    Samples,
}

pub fn create_fleet(title: &str, workload: Workload, size: FleetSize) -> Result<Fleet> {
    let activity = match workload {
        Workload::Samples => Activity { max_age_days: 0, max_length_hours: 10 },
        _ => Activity { max_age_days: 30, max_length_hours: 8 },
    };
    let mut rng = Rng::with_seed(0);
    let base64: String = (0..1 << 16).map(|_| rng.alphanumeric()).collect();
    let write_lines = |writer: &mut TranscriptWriter, path: &Path| {
        write_metadata(writer, path)?;
        for seq in 1.. {
            let at = writer.get_time();
            let (kind, members) = generate_event(writer, workload, &base64);
            writer.write_line(&match workload {
                Workload::ReformattedChat => {
                    format!(r#"{{"at": "{at:.9}", "event": {{{members}, "type": "{kind}"}}, "seq": {seq}}}"#)
                }
                _ => format_event(seq, at, kind, &members),
            })?;
            if writer.is_full() {
                break;
            }
        }
        Ok(())
    };
    Fleet::create(title, &FORMAT, |root| {
        let build_path = |_, rng: &mut Rng| root.join(format!("s{:032x}/{TRANSCRIPT_NAME}", rng.u128(..)));
        write_transcripts(size, activity, build_path, write_lines)
    })
}

pub fn get_session_id(transcript: &Path) -> &str {
    transcript.iter().nth_back(1).and_then(|name| name.to_str()).expect("a generated name is ASCII")
}

pub fn format_user_message(text: &str) -> String {
    format_event(1, Timestamp::now(), "message", &format!(r#""role":"user","text":"{text}""#))
}

fn format_event(seq: u64, at: Timestamp, kind: &str, members: &str) -> String {
    format!(r#"{{"seq":{seq},"at":"{at:.9}","event":{{"type":"{kind}",{members}}}}}"#)
}

/// Returns an event's type and its other members.
fn generate_event(writer: &mut TranscriptWriter, workload: Workload, base64: &str) -> (&'static str, String) {
    if workload == Workload::Terminal && writer.rng.u8(..100) < 97 {
        let offset = writer.rng.usize(..1 << 15);
        let length = writer.generate_long_tailed_length(372);
        return ("pty", format!(r#""data":"{}""#, &base64[offset..offset + length]));
    }
    let percentile = if workload == Workload::Samples { 62 } else { writer.rng.u8(..100) };
    let number = writer.rng.u32(2_000..200_000) as usize;
    match percentile {
        0 => ("message", format!(r#""role":"user","text":"{}""#, writer.generate_long_tailed_text(150))),
        1..62 => ("message", format!(r#""role":"assistant","text":"{}""#, writer.generate_text(number % 24 + 1))),
        62..66 => {
            let model = if number.is_multiple_of(7) { "gpt-5.4" } else { "claude-opus-4-8" };
            let tokens = format!(r#""tokens_in":{number},"tokens_out":{},"tokens_cached":{}"#, number / 50, number / 2);
            ("cost", format!(r#""usd":0.0,{tokens},"model":"{model}""#))
        }
        66..70 => ("context_usage", format!(r#""used_tokens":{number},"window_tokens":258000"#)),
        70..72 => ("status", format!(r#""state":"{}""#, ["running", "awaiting_input"][number % 2])),
        72..84 => ("reasoning", format!(r#""text":"{}""#, writer.generate_text(20))),
        84..92 => {
            let command = writer.generate_text(60);
            ("tool_use", format!(r#""tool":"shell","args":{{"command":"{command}"}},"call_id":"c{number}""#))
        }
        _ => {
            let output = writer.generate_long_tailed_text(1800);
            ("tool_result", format!(r#""tool":"shell","ok":true,"output":"{output}""#))
        }
    }
}

fn write_metadata(writer: &mut TranscriptWriter, transcript: &Path) -> Result<()> {
    let at = writer.get_time();
    let metadata = json!({
        "id": get_session_id(transcript), "harness": "shell", "cwd": format!("/src/project-{}", writer.rng.u8(..20)),
        "title": writer.generate_text(24), "state": "done", "created_at": at, "last_event_at": at,
        "model": "claude-opus-4-8", "pending_input": false, "last_message": writer.generate_text(120),
        "event_count": 408, "has_pty": true, "mode": "interactive", "pinned": false,
        "position": -at.as_millisecond(), "message_count": 192, "tokens": { "input": 1, "output": 1, "cached": 0 },
        "approval_mode": "manual", "kind": "user", "archived": false, "needs_attention": false,
    });
    Ok(fs::write(transcript.with_file_name("meta.json"), format!("{metadata:#}"))?)
}
