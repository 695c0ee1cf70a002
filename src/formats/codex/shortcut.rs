//! Splits lines in Codex's own serialization, so that only the parts that can change the state are parsed.

use std::sync::LazyLock;

use jiff::Timestamp;
use memchr::memmem::Finder;
use memchr::{memchr, memchr2};

use super::record::{RecordType, get_item_role};
use crate::formats::json::{split_leading_type, split_utc_time};

static PAYLOAD_KEY_FINDER: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(br#""payload""#));
static MODEL_KEY_FINDER: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(br#""model""#));
static RATE_LIMITS_KEY_FINDER: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(br#","rate_limits":"#));
/// Finds the escapes with which a key could evade a search.
static ASCII_ESCAPE_FINDER: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(br"\u00"));

/// A line that starts `{"timestamp":"…","ordinal":…,"type":"…","payload":{`, with or without the `ordinal`.
pub struct Envelope<'a> {
    pub at: Timestamp,
    type_name: &'a [u8],
    /// The rest of the line, from the payload's `{`. It has not been validated.
    payload: &'a [u8],
}

impl<'a> Envelope<'a> {
    pub fn split_line(line: &'a [u8]) -> Option<Self> {
        let (at, rest) = split_utc_time(line.strip_prefix(br#"{"timestamp":""#)?)?;
        let rest = rest.strip_prefix(b"\"")?;
        let rest = match rest.strip_prefix(br#","ordinal":"#) {
            Some([b'0', rest @ ..]) => rest,
            Some(digits @ [b'1'..=b'9', ..]) => &digits[digits.iter().position(|byte| !byte.is_ascii_digit())?..],
            _ => rest,
        };
        let (type_name, rest) = split_string(rest.strip_prefix(br#","type":""#)?)?;
        let payload = rest.strip_prefix(br#","payload":"#).filter(|payload| payload.starts_with(b"{"))?;
        Some(Self { at, type_name, payload })
    }

    /// Whether the first record on the line is certain to change nothing but the time, while `model` is in effect.
    pub fn is_ignorable(&self, model: Option<&str>) -> bool {
        let event =
            if self.type_name == b"event_msg" { split_leading_type(self.payload) } else { Some(Default::default()) };
        let Some((payload_name, members)) = event else { return false };
        match RecordType::from_names(self.type_name, payload_name) {
            RecordType::Ignored => true,
            RecordType::TurnContext => model.is_some_and(|model| names_only_model(self.payload, model)),
            RecordType::ItemCompleted => find_item_type(members).is_some_and(|name| get_item_role(name).is_none()),
            _ => false,
        }
    }

    /// Whether another record may follow on the line. Each record has a `payload`, in any order of members.
    pub fn has_inner_record(&self) -> bool {
        PAYLOAD_KEY_FINDER.find(self.payload).is_some()
    }

    /// Returns the `info` and the `rate_limits` of a `token_count`. If each is valid JSON, so is the line.
    pub fn split_token_count(&self) -> Option<(&'a [u8], &'a [u8])> {
        let members = self.payload.strip_prefix(br#"{"type":"token_count","info":"#)?.strip_suffix(b"}}")?;
        let (info, rest) = members.split_at(RATE_LIMITS_KEY_FINDER.find(members)?);
        (self.type_name == b"event_msg").then(|| (info, &rest[RATE_LIMITS_KEY_FINDER.needle().len()..]))
    }
}

/// Splits `bytes` at the quote that closes a string without escapes.
fn split_string(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (content, rest) = bytes.split_at(memchr2(b'"', b'\\', bytes)?);
    Some((content, rest.strip_prefix(b"\"")?))
}

/// Returns the `type` of `item`, if that is the first of the payload's `members` to be an object.
fn find_item_type(members: &[u8]) -> Option<&[u8]> {
    let (flat_members, item) = members.split_at(memchr(b'{', members)?);
    flat_members.ends_with(br#","item":"#).then_some(split_leading_type(item)?.0)
}

/// Whether it is certain that every `model` in `bytes`, at any depth, equals `model`.
fn names_only_model(bytes: &[u8], model: &str) -> bool {
    let has_same_value = |key_offset: usize| {
        let value = bytes[key_offset + MODEL_KEY_FINDER.needle().len()..].strip_prefix(br#":""#);
        value.and_then(split_string).is_some_and(|(name, _)| name == model.as_bytes())
    };
    MODEL_KEY_FINDER.find_iter(bytes).all(has_same_value) && ASCII_ESCAPE_FINDER.find(bytes).is_none()
}
