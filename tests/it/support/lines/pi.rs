//! Lines of a pi transcript.

use super::{format_time, quote_text};

/// `parent_id` names the session that this one was forked from.
pub fn format_header(second: u32, id: &str, parent_id: Option<&str>) -> String {
    let parent = parent_id.map(|id| format!(r#","parentSession":"/old_home/--src-app--/2027-01-04_{id}.jsonl""#));
    let members = format!(r#""id":"{id}","timestamp":"{}","cwd":"/src/app""#, format_time(second));
    format!("{{\"type\":\"session\",\"version\":3,{members}{}}}\n", parent.unwrap_or_default())
}

/// The entry's id is derived from `second`.
pub fn format_entry(second: u32, entry_type: &str, members: &str) -> String {
    let common_members = format!(r#""id":"{second:08x}","parentId":null,"timestamp":"{}""#, format_time(second));
    format!("{{\"type\":\"{entry_type}\",{common_members},{members}}}\n")
}

pub fn format_message(second: u32, role: &str, members: &str) -> String {
    format_entry(second, "message", &format!(r#""message":{{"role":"{role}",{members},"timestamp":1}}"#))
}

pub fn format_content(text: &str) -> String {
    format!(r#""content":[{{"type":"text","text":{}}}]"#, quote_text(text))
}

/// 1 fresh token, 20 written to the cache and 300 read from it, at a recorded cost of $0.50.
pub fn format_usage(output: u64) -> String {
    let counts =
        format!(r#""input":1,"output":{output},"cacheRead":300,"cacheWrite":20,"totalTokens":{}"#, 321 + output);
    format!(r#""usage":{{{counts},"cost":{{"input":0.25,"total":0.5}}}}"#)
}

pub fn format_prompt(second: u32, text: &str) -> String {
    format_message(second, "user", &format_content(text))
}

pub fn format_reply(second: u32, text: &str, output: u64) -> String {
    let members = format!(r#"{},"model":"opus",{},"stopReason":"stop""#, format_content(text), format_usage(output));
    format_message(second, "assistant", &members)
}

pub fn format_tool_result(second: u32, text: &str) -> String {
    format_message(second, "toolResult", &format!(r#""toolName":"bash",{},"isError":true"#, format_content(text)))
}

pub fn format_name(second: u32, name: &str) -> String {
    format_entry(second, "session_info", &format!(r#""name":{}"#, quote_text(name)))
}
