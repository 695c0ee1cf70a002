//! Lines of a construct transcript.

use super::quote_text;

pub const AT: &str = "2027-01-04T17:00:00.123456789Z";

pub fn format_event_at(at: &str, members: &str) -> String {
    format!("{{\"seq\":1,\"at\":\"{at}\",\"event\":{{{members}}}}}\n")
}

pub fn format_event(members: &str) -> String {
    format_event_at(AT, members)
}

pub fn format_message(role: &str, text: &str) -> String {
    format_event(&format!(r#""type":"message","role":"{role}","text":{}"#, quote_text(text)))
}

pub fn format_cost_at(at: &str, input: u64) -> String {
    format_event_at(at, &format!(r#""type":"cost","tokens_in":{input},"tokens_out":1"#))
}

pub fn format_cost(input: u64) -> String {
    format_cost_at(AT, input)
}

pub fn format_model_changed(model: &str) -> String {
    format_event(&format!(r#""type":"model_changed","model":{}"#, quote_text(model)))
}

pub fn format_pty(bytes: usize) -> String {
    format_event(&format!(r#""type":"pty","data":"{}""#, "A".repeat(bytes)))
}
