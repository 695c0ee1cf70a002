//! Timestamps and strings.

use std::borrow::Cow;
use std::fmt;

use chrono::{DateTime, FixedOffset};
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::{Deserializer, Error, Visitor};

/// How many bytes of a string a [`Text`] keeps. It exceeds every limit on a stored value.
pub const MAX_TEXT_BYTES: usize = 64 << 10;

/// Parses an RFC 3339 timestamp. jiff's own parser takes twice as long, and accepts forms that construct does not.
#[inline]
pub fn parse_rfc3339(text: &str) -> Option<Timestamp> {
    // jiff's range ends a day before RFC 3339's.
    Some(convert_time(DateTime::parse_from_rfc3339(text).ok()?).unwrap_or(Timestamp::MAX))
}

/// Like [`parse_rfc3339`], but also accepts an offset without a colon, such as `+0000`.
#[inline]
pub fn parse_lenient_time(text: &str) -> Option<Timestamp> {
    parse_rfc3339(text).or_else(|| convert_time(text.parse().ok()?))
}

#[inline]
fn convert_time(time: DateTime<FixedOffset>) -> Option<Timestamp> {
    // chrono represents a leap second as more than 999,999,999 nanoseconds.
    let nanosecond = time.timestamp_subsec_nanos().min(999_999_999).cast_signed();
    Timestamp::new(time.timestamp(), nanosecond).ok()
}

/// A string that is borrowed unless it has escapes. serde does that for a bare `Cow` field only.
#[derive(Debug, Deserialize)]
#[serde(transparent)]
pub struct Str<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// The first [`MAX_TEXT_BYTES`] of a string. An unpaired surrogate, which JavaScript writes when it truncates a text,
/// decodes to U+FFFD.
#[derive(Debug, Default)]
pub struct Text<'a>(pub Cow<'a, str>);

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // In `deserialize_bytes`, serde_json passes an unpaired surrogate on as invalid UTF-8.
        deserializer.deserialize_bytes(Text::default())
    }
}

impl<'de: 'a, 'a> Visitor<'de> for Text<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_borrowed_bytes<E: Error>(self, bytes: &'de [u8]) -> Result<Self, E> {
        Ok(Self(decode_utf8(bytes)))
    }

    fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Self, E> {
        Ok(Self(decode_utf8(bytes).into_owned().into()))
    }
}

/// Decodes up to [`MAX_TEXT_BYTES`]. The lossy decoder goes byte by byte, so it only runs on invalid `bytes`.
fn decode_utf8(bytes: &[u8]) -> Cow<'_, str> {
    // A character that this splits is past the limit.
    let bytes = &bytes[..bytes.len().min(MAX_TEXT_BYTES + char::MAX_LEN_UTF8)];
    match simdutf8::basic::from_utf8(bytes) {
        Ok(text) => text[..text.floor_char_boundary(MAX_TEXT_BYTES)].into(),
        Err(_) => {
            let text = String::from_utf8_lossy(bytes);
            text[..text.floor_char_boundary(MAX_TEXT_BYTES)].to_owned().into()
        }
    }
}
