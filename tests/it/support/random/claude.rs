//! Random lines of a Claude Code transcript. Ids come from small sets, so that different files share calls.

use fastrand::Rng;

use super::{generate_filler, generate_text, pick_one};
use crate::support::lines::claude::*;
use crate::support::lines::{format_time, quote_text};

const SESSION_IDS: [&str; 3] = ["a", "b", "c"];

pub fn generate_claude_line(rng: &mut Rng) -> String {
    let at = if rng.bool() { rng.u32(..4) } else { rng.u32(..3600) };
    let line = match rng.u8(..10) {
        0..4 => generate_reply(rng, at),
        4 | 5 => generate_user_line(rng, at),
        6 => generate_status_line(rng, at),
        _ => generate_unused_line(rng, at),
    };
    match rng.u8(..20) {
        0 | 1 => mark_as_sidechain(line),
        2 => mark_as_forked(line, pick_one(rng, &SESSION_IDS)),
        3..7 => set_session_id(line, pick_one(rng, &SESSION_IDS)),
        7 => add_members(line, &format!(r#""gitBranch":"{}""#, pick_one(rng, &["", "main", "topic"]))),
        8 => line.replace(".000Z", "+0000"),
        9 => line.replace(&format_time(at), "unreadable"),
        10 => "\0\0\0".to_owned() + &line,
        11 => line[..line.floor_char_boundary(rng.usize(..line.len()))].to_owned() + &generate_reply(rng, at),
        _ => line,
    }
}

fn generate_reply(rng: &mut Rng, at: u32) -> String {
    let output = rng.u64(..4) * rng.u64(..300);
    let line = format_reply(at, &rng.u8(..12).to_string(), output);
    match rng.u8(..14) {
        0..3 => format_gateway_reply(at, pick_one(rng, &["", "gw"]), [0, 400, 500][rng.usize(..3)], output),
        3 => line.replace("opus", "haiku").replace(":300", ":7"),
        4 => line.replace("opus", "<synthetic>").replace(r#""requestId":"req""#, r#""isApiErrorMessage":true"#),
        5 => add_usage_members(line, pick_one(rng, &[r#""speed":"fast""#, r#""service_tier":"batch""#])),
        6 => add_usage_members(line, r#""cache_creation":{"ephemeral_1h_input_tokens":15}"#),
        7 => {
            let extra_call = pick_one(rng, &[r#""type":"compaction""#, r#""type":"advisor_message","model":"sage""#]);
            let iterations =
                format!(r#"{{{extra_call},"output_tokens":{output}}},{{"type":"message","input_tokens":9}}"#);
            add_usage_members(line, &format!(r#""iterations":[{iterations}]"#))
        }
        8 => line.replace("reply ", r"\ud83d"),
        9 => line.replace(r#""id":"#, r#""no_id":"#),
        _ => line,
    }
}

fn generate_user_line(rng: &mut Rng, at: u32) -> String {
    let text = pick_one(rng, &["", "", "<command-name>", "<ide_selection>", "<local-command-stdout>"]).to_owned()
        + &generate_text(rng);
    match rng.u8(..6) {
        0 => add_members(
            format_user_message(at, &text),
            pick_one(rng, &[r#""isMeta":true"#, r#""isCompactSummary":true"#]),
        ),
        1 => format_queued_command(at, pick_one(rng, &["prompt", "task-notification"]), &text),
        2 => format_user_message(at, "@").replace('@', r"cut \ud83d"),
        _ => format_user_message(at, &text),
    }
}

fn generate_status_line(rng: &mut Rng, at: u32) -> String {
    let text = generate_text(rng);
    match rng.u8(..5) {
        0 => format_compact_boundary(at),
        1 => format_record(
            at,
            &format!(r#""type":"system","subtype":"api_error","error":{{"message":{}}}"#, quote_text(&text)),
        ),
        2 => format_setting("custom-title", "customTitle", &text),
        3 => format_setting("ai-title", "aiTitle", &text),
        _ => {
            format_setting("relocated", "relocatedCwd", pick_one(rng, &["/src/moved", "/src/app/.claude/worktrees/w"]))
        }
    }
}

fn generate_unused_line(rng: &mut Rng, at: u32) -> String {
    let filler = generate_filler(rng);
    match rng.u8(..6) {
        0 => format_setting("summary", "summary", &filler),
        1..4 => format_tool_result(at, &format!(r#""stdout":"{filler}",{}"#, format_usage(5))),
        4 => format_record(
            at,
            &format!(r#""type":"progress","data":{{"message":{}}}"#, format_reply(9, &filler, 5).trim_end()),
        ),
        _ => format_record(at, &format!(r#""type":"progress","data":{{"type":"assistant","text":"{filler}"}}"#)),
    }
}
