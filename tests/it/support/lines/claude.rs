//! Lines of a Claude Code transcript.

use super::{format_time, quote_text};

pub fn format_record(at: u32, members: &str) -> String {
    let start = r#""parentUuid":null,"isSidechain":false,"cwd":"/src/app","sessionId":"main""#;
    format!("{{{start},{members},\"timestamp\":\"{}\"}}\n", format_time(at))
}

pub fn format_user_message(at: u32, text: &str) -> String {
    format_record(at, &format!(r#""type":"user","message":{{"role":"user","content":{}}}"#, quote_text(text)))
}

pub fn format_tool_result(at: u32, members: &str) -> String {
    let content = r#"[{"tool_use_id":"t","type":"tool_result","content":"done"}]"#;
    format_record(
        at,
        &format!(r#""type":"user","message":{{"role":"user","content":{content}}},"toolUseResult":{{{members}}}"#),
    )
}

/// 1 fresh token, 20 written to the cache and 300 read from it.
pub fn format_usage(output: u64) -> String {
    format!(
        r#""usage":{{"input_tokens":1,"cache_creation_input_tokens":20,"cache_read_input_tokens":300,"output_tokens":{output}}}"#
    )
}

/// A reply whose message id is `name`, padded to the length of a real one.
pub fn format_reply(at: u32, name: &str, output: u64) -> String {
    format_reply_with_id(at, &format!("msg_{name:_>24}"), &format!("reply {name}"), output)
}

/// A reply from a gateway, with the short message id `id` and `input` tokens in all. `input` is 0 or at least 320.
pub fn format_gateway_reply(at: u32, id: &str, input: u64, output: u64) -> String {
    let line = format_reply_with_id(at, id, "reply", output);
    match input {
        0 => line.replace(&format_usage(output), &format!(r#""usage":{{"output_tokens":{output}}}"#)),
        _ => line.replace(r#""input_tokens":1,"#, &format!(r#""input_tokens":{},"#, input - 320)),
    }
}

fn format_reply_with_id(at: u32, id: &str, text: &str, output: u64) -> String {
    let content = format!(r#""content":[{{"type":"text","text":"{text}"}}]"#);
    let message = format!(r#"{{"model":"opus","id":"{id}","type":"message",{content},{}}}"#, format_usage(output));
    format_record(at, &format!(r#""message":{message},"requestId":"req","type":"assistant""#))
}

pub fn format_queued_command(at: u32, mode: &str, prompt: &str) -> String {
    let attachment = format!(r#"{{"type":"queued_command","prompt":{},"commandMode":"{mode}"}}"#, quote_text(prompt));
    format_record(at, &format!(r#""attachment":{attachment},"type":"attachment""#))
}

pub fn format_compact_boundary(at: u32) -> String {
    format_record(at, r#""type":"system","subtype":"compact_boundary""#)
}

/// A line with no timestamp and one string member, such as a `custom-title`.
pub fn format_setting(record_type: &str, key: &str, value: &str) -> String {
    format!("{{\"type\":\"{record_type}\",\"{key}\":{},\"sessionId\":\"main\"}}\n", quote_text(value))
}

/// Adds top-level `members` to a line from [`format_record`].
pub fn add_members(line: String, members: &str) -> String {
    line.replacen(r#""cwd":"#, &format!(r#"{members},"cwd":"#), 1)
}

/// Adds `members` to the `usage` of a reply.
pub fn add_usage_members(line: String, members: &str) -> String {
    line.replacen(r#""usage":{"#, &format!(r#""usage":{{{members},"#), 1)
}

/// Sets the `sessionId` of a line, which is `main` by default.
pub fn set_session_id(line: String, id: &str) -> String {
    line.replace(r#""sessionId":"main""#, &format!(r#""sessionId":"{id}""#))
}

pub fn mark_as_forked(line: String, origin_id: &str) -> String {
    add_members(line, &format!(r#""forkedFrom":{{"messageUuid":"u","sessionId":"{origin_id}"}}"#))
}

pub fn mark_as_sidechain(line: String) -> String {
    line.replace(r#""isSidechain":false"#, r#""isSidechain":true"#)
}
