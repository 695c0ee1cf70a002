//! Lines of a Gemini CLI transcript.

use super::{format_time, quote_text};

/// `kind` is `main` or `subagent`.
pub fn format_header(id: &str, kind: &str) -> String {
    let times = format!(r#""startTime":"{0}","lastUpdated":"{0}""#, format_time(0));
    format!("{{\"sessionId\":\"{id}\",\"projectHash\":\"c0ffee\",{times},\"kind\":\"{kind}\"}}\n")
}

/// The message's id is derived from `second`.
pub fn format_message(second: u32, message_type: &str, members: &str) -> String {
    format!(
        "{{\"id\":\"m{second}\",\"timestamp\":\"{}\",\"type\":\"{message_type}\",{members}}}\n",
        format_time(second)
    )
}

pub fn format_prompt(second: u32, text: &str) -> String {
    format_message(second, "user", &format!(r#""content":[{{"text":{}}}]"#, quote_text(text)))
}

pub fn format_tool_result(second: u32, output: &str) -> String {
    let response = format!(r#"{{"name":"shell","response":{{"output":{}}}}}"#, quote_text(output));
    format_message(second, "user", &format!(r#""content":[{{"functionResponse":{response}}}]"#))
}

/// 300 tokens of prompt, 100 of them cached, 20 of tool use and 4 of thoughts. With no `output`, `tokens` is `null`.
pub fn format_reply(second: u32, text: &str, output: Option<u64>) -> String {
    let tokens = output.map_or("null".to_owned(), |output| {
        format!(r#"{{"input":300,"output":{output},"cached":100,"thoughts":4,"tool":20,"total":{}}}"#, 324 + output)
    });
    let members = format!(r#""content":{},"thoughts":[],"tokens":{tokens},"model":"gpt""#, quote_text(text));
    format_message(second, "gemini", &members)
}

pub fn format_update(members: &str) -> String {
    format!("{{\"$set\":{{{members}}}}}\n")
}

/// Returns a `$set` that replaces the conversation with the messages on `lines`.
pub fn format_replacement(lines: &[String]) -> String {
    let messages: Vec<_> = lines.iter().map(|line| line.trim_end()).collect();
    format_update(&format!(r#""messages":[{}],"lastUpdated":"{}""#, messages.join(","), format_time(0)))
}
