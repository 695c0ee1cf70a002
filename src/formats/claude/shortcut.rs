//! Classifies tool results and ignored records without parsing them. They are three quarters of the bytes.

use std::sync::LazyLock;

use jiff::Timestamp;
use memchr::memchr;
use memchr::memmem::Finder;

use super::record::RecordType;
use crate::cache::HEAD_BYTES;
use crate::formats::json::{parse_lenient_time, split_leading_type, split_utc_time};

/// How each record of a conversation starts.
pub const RECORD_PREFIX: &[u8] = br#"{"parentUuid""#;

static RECORD_FINDER: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(RECORD_PREFIX));
static TIMESTAMP_FINDER: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(br#""timestamp":""#));

/// A line whose content is not used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UnusedLine {
    /// A user line that nobody typed.
    Untyped,
    /// A [`RecordType::Ignored`].
    Ignored,
}

/// Classifies `line` by its first bytes. `None` means that it has to be parsed.
pub fn classify_line(line: &[u8]) -> Option<UnusedLine> {
    let (type_name, rest) = split_leading_type(&line[..line.len().min(HEAD_BYTES)])?;
    match RecordType::from_name(str::from_utf8(type_name).ok()?) {
        RecordType::Ignored => Some(UnusedLine::Ignored),
        RecordType::User => {
            let (block_type, _) = split_leading_type(rest.strip_prefix(br#","message":{"role":"user","content":["#)?)?;
            (block_type == b"tool_result").then_some(UnusedLine::Untyped)
        }
        _ => None,
    }
}

/// Whether a record may start in `line` after its first byte.
pub fn has_inner_record(line: &[u8]) -> bool {
    line.get(1..).is_some_and(|rest| RECORD_FINDER.find(rest).is_some())
}

/// Returns the first `timestamp` in `line`, at any depth. That is precise enough for a fallback time.
pub fn find_first_timestamp(line: &[u8]) -> Option<Timestamp> {
    let value = &line[TIMESTAMP_FINDER.find(line)? + TIMESTAMP_FINDER.needle().len()..];
    match split_utc_time(value) {
        Some((at, [b'"', ..])) => Some(at),
        _ => parse_lenient_time(str::from_utf8(&value[..memchr(b'"', value)?]).ok()?),
    }
}
