//! Fast paths for lines in the daemon's own serialization: `{"seq":N,"at":"T","event":{"type":"…",…}}`.
//!
//! Each function declines a line that has any other form, which the caller then parses in full.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::de::IgnoredAny;

use super::record::{FOLDED_TYPE_PREFIXES, MIN_TIME_BYTES};
use crate::formats::json::{self, Str};

/// Whether a line that starts with `head` is certain to be either invalid or an ignored event.
#[inline(always)]
pub fn is_ignored_line(head: &[u8]) -> bool {
    let Some(prefix) = skip_to_event_type(head).and_then(<[u8]>::first_chunk) else { return false };
    match prefix {
        // The most frequent types are tested first.
        br#"pty""# => true,
        b"mess" => false,
        _ => !FOLDED_TYPE_PREFIXES.contains(prefix) && !prefix.contains(&b'\\'),
    }
}

/// Validates all of `line` but its event, and returns its time and the bytes of its event.
#[inline(always)]
pub fn split_line(line: &[u8]) -> Option<(Timestamp, &[u8])> {
    let rest = skip_seq(line.strip_prefix(br#"{"seq":"#)?)?.strip_prefix(br#","at":""#)?;
    let (at, rest) = json::split_utc_time(rest)?;
    Some((at, rest.strip_prefix(br#"","event":"#)?.strip_suffix(b"}")?))
}

/// Returns the text of `event`, if it is a valid assistant message.
///
/// If `is_text_needed` is false, the text may be validated without being decoded, and is then returned empty.
#[inline(always)]
pub fn parse_reply_piece(event: &[u8], is_text_needed: bool) -> Option<Cow<'_, str>> {
    let literal = event.strip_prefix(br#"{"type":"message","role":"assistant","text":"#)?.strip_suffix(b"}")?;
    if is_text_needed || !literal.starts_with(b"\"") || !is_plain_ascii(event, literal.len()) {
        serde_json::from_slice(literal).ok().map(|Str(text)| text)
    } else {
        serde_json::from_slice(literal).ok().map(|IgnoredAny| Cow::Borrowed(""))
    }
}

/// Whether the literal that ends `event` is short, is ASCII and has no `\u` escape.
///
/// serde_json detects invalid UTF-8 and unpaired surrogates only in a string that it decodes. Examining a fixed number
/// of bytes takes no branch.
#[inline(always)]
fn is_plain_ascii(event: &[u8], literal_length: usize) -> bool {
    let Some(tail) = event.last_chunk::<49>().filter(|tail| literal_length < tail.len()) else { return false };
    let mut is_plain = true;
    for index in 0..tail.len() - 1 {
        is_plain &= tail[index].is_ascii() & ((tail[index] != b'\\') | (tail[index + 1] != b'u'));
    }
    is_plain
}

/// A valid `seq` and a valid `at` contain no quote, so in a valid line the next quote follows each.
#[inline(always)]
fn skip_to_event_type(head: &[u8]) -> Option<&[u8]> {
    let seq = head.strip_prefix(br#"{"seq":"#)?;
    let at = skip_to_quote(seq)?.strip_prefix(br#""at":""#)?;
    skip_to_quote(at.get(MIN_TIME_BYTES..)?)?.strip_prefix(br#"","event":{"type":""#)
}

/// Searches 16 bytes. The position seldom changes between lines, so these predicted branches are faster than SIMD.
#[inline(always)]
fn skip_to_quote(bytes: &[u8]) -> Option<&[u8]> {
    bytes.get(bytes.first_chunk::<16>()?.iter().position(|byte| *byte == b'"')?..)
}

/// Skips a positive integer of at most 19 digits, which always fits in a `u64`.
#[inline(always)]
fn skip_seq(bytes: &[u8]) -> Option<&[u8]> {
    let digit_count = bytes.first_chunk::<20>()?.iter().position(|byte| !byte.is_ascii_digit())?;
    (digit_count > 0 && bytes[0] != b'0').then(|| &bytes[digit_count..])
}
