//! Random lines of a Codex transcript. Ids and counts come from small sets, so that different files share calls.

use fastrand::Rng;

use super::{generate_filler, generate_text, pick_one};
use crate::support::lines::codex::*;
use crate::support::lines::{format_time, quote_text};

/// The last is a version 7 UUID, whose time is the day before the tests' date.
const THREAD_IDS: [&str; 4] = ["a", "b", "c", "01a2dc00-0000-7000-8000-000000000001"];

pub fn generate_codex_line(rng: &mut Rng) -> String {
    // A `session_meta` is at 0, so calls at that time form runs of copies.
    let at = if rng.bool() { 0 } else { rng.u32(..3600) };
    let line = match rng.u8(..12) {
        0..4 => generate_usage_line(rng, at),
        4 => generate_session_meta(rng),
        5 | 6 => generate_settings_line(rng, at),
        7..9 => generate_conversation_line(rng, at),
        _ => format_response_item(at, &generate_filler(rng)),
    };
    match rng.u8(..20) {
        0 | 1 => line.replacen(r#","type":"#, &format!(r#","ordinal":{},"type":"#, rng.u8(..12)), 1),
        2 => line.replace(".000Z", "+0000"),
        3 => line.replace(&format_time(at), "unreadable"),
        4 => line[..line.floor_char_boundary(rng.usize(..line.len()))].to_owned() + &generate_usage_line(rng, at),
        5 => format!("{{\"type\":\"message\",\"text\":\"{}\"}}\n", generate_filler(rng)),
        _ => line,
    }
}

fn generate_usage_line(rng: &mut Rng, at: u32) -> String {
    let response_id = format!("resp{}", rng.u8(..3));
    let token_count = format_token_count(at, rng.u64(..4), rng.u64(..3));
    match rng.u8(..12) {
        0 | 1 => format_usage_record(at, &response_id, rng.u64(..3)),
        2 => format_compacted(at, &response_id),
        3 => format_raw_token_count(at, "null", &format_usage(1)),
        4 => format_raw_token_count(at, &format_usage(1), r#"{"total_tokens":900}"#),
        5 => token_count.replace(r#""output_tokens""#, r#""cache_write_input_tokens":1,"output_tokens""#),
        6 => format_rate_limits(at, r#""limit_id":"other","secondary":{"used_percent":3,"resets_in_seconds":60}"#),
        7..10 => add_rate_limit(token_count, [12.0, 0.1 + 0.2][rng.usize(..2)]),
        _ => token_count,
    }
}

fn generate_session_meta(rng: &mut Rng) -> String {
    let parent_id = pick_one(rng, &THREAD_IDS);
    let members = match rng.u8(..5) {
        0 => format!(r#""forked_from_id":"{parent_id}""#),
        1 => format!(r#""parent_thread_id":"{parent_id}","source":{{"subagent":"review"}}"#),
        2 => format!(r#""source":{{"subagent":{{"thread_spawn":{{"parent_thread_id":"{parent_id}"}}}}}}"#),
        _ => format!(r#""source":"cli","git":{{"branch":"{}"}}"#, pick_one(rng, &["main", "topic"])),
    };
    format_session_meta(pick_one(rng, &THREAD_IDS), &members)
}

fn generate_settings_line(rng: &mut Rng, at: u32) -> String {
    let model = pick_one(rng, &["gpt", "gpt-mini"]);
    match rng.u8(..4) {
        0 => format_thread_settings(
            at,
            &format!(r#""model":"{model}","service_tier":{}"#, pick_one(rng, &["null", r#""flex""#])),
        ),
        _ => format_turn_context(model),
    }
}

fn generate_conversation_line(rng: &mut Rng, at: u32) -> String {
    let text = generate_text(rng);
    match rng.u8(..4) {
        0 => format_message(at, pick_one(rng, &["user", "agent", "other"]), &text),
        1 => format_item(at, pick_one(rng, &["UserMessage", "AgentMessage", "Reasoning"]), &text),
        2 => format_compacted(at, "resp0"),
        _ => {
            let event_type = pick_one(rng, &["task_started", "task_complete", "turn_aborted"]);
            format_event(at, &format!(r#""type":"{event_type}","error":{}"#, quote_text(&text)))
        }
    }
}
