//! Transcript lines in their writers' serialization, one module for each format. Each line ends in a newline.

pub mod claude;
pub mod codex;
mod construct;
pub mod gemini;
pub mod pi;

use serde_json::Value;

pub use self::construct::*;

/// Returns a value that displays as the JSON string `text`.
pub fn quote_text(text: &str) -> Value {
    text.into()
}

/// Returns the timestamp of an agent's line, `second` seconds after 17:00 on the tests' date.
pub fn format_time(second: u32) -> String {
    format!("2027-01-04T17:{:02}:{:02}.000Z", second / 60, second % 60)
}
