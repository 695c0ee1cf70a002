//! Reads a record's type from its first bytes, to decide whether it needs parsing.

use std::sync::LazyLock;

use memchr::memchr2;
use memchr::memmem::Finder;

const FIRST_KEY: &[u8] = br#""type":""#;
const LATER_KEY: &[u8] = br#","type":""#;
static LATER_KEY_FINDER: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(LATER_KEY));

/// Returns the `type` of the compact object that `bytes` start with, and the bytes that follow that value.
///
/// The object is not validated. `None` means that only a full parse can tell.
///
/// A key that comes before any further bracket cannot be a nested object's, and `,"type":"` cannot be part of a string.
pub fn split_leading_type(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let members = bytes.strip_prefix(b"{")?;
    let value = members.strip_prefix(FIRST_KEY).or_else(|| {
        let flat_members = &members[..memchr2(b'{', b'[', members).unwrap_or(members.len())];
        members.get(LATER_KEY_FINDER.find(flat_members)? + LATER_KEY.len()..)
    })?;
    let (name, rest) = value.split_at(memchr2(b'"', b'\\', value)?);
    Some((name, rest.strip_prefix(b"\"")?))
}
