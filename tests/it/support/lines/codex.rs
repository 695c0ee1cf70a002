//! Lines of a Codex transcript.

use super::{format_time, quote_text};

pub fn format_record(at: u32, kind: &str, payload: &str) -> String {
    format!("{{\"timestamp\":\"{}\",\"type\":\"{kind}\",\"payload\":{{{payload}}}}}\n", format_time(at))
}

pub fn format_event(at: u32, payload: &str) -> String {
    format_record(at, "event_msg", payload)
}

/// `origin` is more members, such as `"source":"cli"`.
pub fn format_session_meta(id: &str, origin: &str) -> String {
    format_record(0, "session_meta", &format!(r#""id":"{id}","cwd":"/src/{id}",{origin}"#))
}

pub fn format_turn_context(model: &str) -> String {
    format_record(0, "turn_context", &format!(r#""cwd":"/elsewhere","model":"{model}","mode":{{"model":"{model}"}}"#))
}

/// Ten tokens of input for each of output, four of them cached.
pub fn format_usage(output: u64) -> String {
    let (input, cached, total) = (10 * output, 4 * output, 11 * output);
    format!(
        r#"{{"input_tokens":{input},"cached_input_tokens":{cached},"output_tokens":{output},"total_tokens":{total}}}"#
    )
}

pub fn format_raw_token_count(at: u32, total: &str, last: &str) -> String {
    let info = format!(r#""total_token_usage":{total},"last_token_usage":{last},"model_context_window":9000"#);
    format_event(at, &format!(r#""type":"token_count","info":{{{info}}},"rate_limits":null"#))
}

/// From the running and the latest output.
pub fn format_token_count(at: u32, total: u64, last: u64) -> String {
    format_raw_token_count(at, &format_usage(total), &format_usage(last))
}

pub fn format_usage_record(at: u32, response: &str, output: u64) -> String {
    format_record(at, "token_usage_record", &format!(r#""response_id":"{response}","usage":{}"#, format_usage(output)))
}

pub fn format_compacted(at: u32, response: &str) -> String {
    format_record(at, "compacted", &format!(r#""replacement_history":[],"compaction_response_id":"{response}""#))
}

/// A `token_count` with no usage, whose `rate_limits` has `members`.
pub fn format_rate_limits(at: u32, members: &str) -> String {
    format_event(at, &format!(r#""type":"token_count","info":null,"rate_limits":{{{members}}}"#))
}

/// Replaces the `null` rate limits of a `token_count` with a 5-hour window that resets at 19:00 on the tests' date.
pub fn add_rate_limit(line: String, used_percent: f64) -> String {
    let window = format!(r#"{{"used_percent":{used_percent:?},"window_minutes":300,"resets_at":1799089200}}"#);
    line.replace(r#""rate_limits":null"#, &format!(r#""rate_limits":{{"primary":{window},"secondary":null}}"#))
}

pub fn format_thread_settings(at: u32, members: &str) -> String {
    format_event(at, &format!(r#""type":"thread_settings_applied","thread_settings":{{{members}}}"#))
}

/// `role` is `user` or `agent`.
pub fn format_message(at: u32, role: &str, text: &str) -> String {
    format_event(at, &format!(r#""type":"{role}_message","message":{}"#, quote_text(text)))
}

pub fn format_item(at: u32, item_type: &str, text: &str) -> String {
    let item = format!(r#"{{"type":"{item_type}","content":[{{"type":"text","text":{}}}]}}"#, quote_text(text));
    format_event(at, &format!(r#""type":"item_completed","turn_id":"t","item":{item}"#))
}

pub fn format_response_item(at: u32, text: &str) -> String {
    let content = format!(r#"[{{"type":"input_text","text":{}}}]"#, quote_text(text));
    format_record(at, "response_item", &format!(r#""type":"message","role":"user","content":{content}"#))
}
