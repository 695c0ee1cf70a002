//! The entry points to serde_json.

use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::DeserializeSeed;

use super::bounded_errors::BoundedErrors;

/// The longest text whose errors may quote its strings. A quotation takes up to 6 times the string's size.
const MAX_QUOTABLE_BYTES: usize = 1 << 20;

/// Parses `line`, which must be exactly one JSON object in UTF-8.
#[inline]
pub fn parse_record<'a, T: Deserialize<'a>>(line: &'a [u8]) -> Option<T> {
    // serde would also accept an array for a struct.
    if !line.trim_ascii_start().starts_with(b"{") {
        return None;
    }
    parse_value(simdutf8::basic::from_utf8(line).ok()?).ok()
}

/// Like [`serde_json::from_str`], but the size of an error does not depend on the size of `text`.
#[inline]
pub fn parse_value<'a, T: Deserialize<'a>>(text: &'a str) -> serde_json::Result<T> {
    parse_with_seed(text, PhantomData)
}

/// Like [`parse_value`], for the value that `seed` builds.
#[inline]
pub(super) fn parse_with_seed<'a, S: DeserializeSeed<'a>>(text: &'a str, seed: S) -> serde_json::Result<S::Value> {
    let mut deserializer = serde_json::Deserializer::from_str(text);
    let value = if text.len() <= MAX_QUOTABLE_BYTES {
        seed.deserialize(&mut deserializer)?
    } else {
        seed.deserialize(BoundedErrors(&mut deserializer))?
    };
    deserializer.end()?;
    Ok(value)
}

/// Returns `bytes` without the byte order mark with which some editors start a file.
pub fn strip_byte_order_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}
