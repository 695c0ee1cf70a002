//! Reads the members of a session's description file, such as construct's `meta.json`.
//!
//! construct's client rejects a whole list over one member that it cannot parse, so such members are dropped.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Read, Write};
use std::path::Path;

use jiff::Timestamp;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::ser::Formatter;
use serde_json::value::RawValue;

use crate::cache::file::open_file;
use crate::formats::MAX_VALUE_BYTES;
use crate::formats::construct::RunState;
use crate::formats::json::{parse_rfc3339, strip_byte_order_mark};

/// A larger file is ignored. Real ones are about a kilobyte, with about 30 members.
const MAX_FILE_BYTES: u64 = 16 << 20;
pub const MAX_MEMBERS: usize = 1024;
pub const MAX_KEPT_BYTES: usize = 1 << 20;

/// A client's parser stops at a depth of 128, which includes the envelope.
const MAX_DEPTH: usize = 64;

/// These members are exempt from the limits on all members together, so that other members cannot displace them.
const RESERVED_KEYS: [&str; 4] = ["harness", "state", "created_at", "position"];

#[derive(Default)]
pub struct Description {
    /// Each value is compact JSON, and is not `null`.
    pub members: BTreeMap<String, String>,
    /// How many members were dropped because of [`MAX_MEMBERS`] or [`MAX_KEPT_BYTES`].
    pub dropped_count: usize,
}

impl Description {
    /// Returns `None` if `path` is missing, is not a JSON object or is too large. The index reports those problems.
    pub fn read_file(path: &Path) -> Option<Self> {
        let file = open_file(path).ok()?;
        let metadata =
            file.metadata().ok().filter(|metadata| metadata.is_file() && metadata.len() <= MAX_FILE_BYTES)?;
        let mut bytes = Vec::with_capacity(usize::try_from(metadata.len()).ok()?);
        file.take(metadata.len()).read_to_end(&mut bytes).ok()?;

        let text = String::from_utf8_lossy(strip_byte_order_mark(&bytes));
        let mut deserializer = serde_json::Deserializer::from_str(&text);
        let description = deserializer.deserialize_map(Self::default()).ok()?;
        deserializer.end().ok().map(|()| description)
    }
}

impl<'de> Visitor<'de> for Description {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        let mut kept_bytes = 0;
        while let Some((key, value)) = map.next_entry::<String, &RawValue>()? {
            let is_within_limits = if RESERVED_KEYS.contains(&&*key) {
                value.get().len() <= MAX_VALUE_BYTES
            } else {
                self.members.len() < MAX_MEMBERS && kept_bytes + key.len() + value.get().len() <= MAX_KEPT_BYTES
            };
            if !is_within_limits {
                self.dropped_count += 1;
            } else if let Some(json) = compact_json(value).filter(|json| is_valid_member(&key, json)) {
                kept_bytes += key.len() + json.len();
                self.members.insert(key, json);
            }
        }
        Ok(self)
    }
}

/// Whether `json` has the type that construct's client expects of `key`. Unknown keys may have any type.
fn is_valid_member(key: &str, json: &str) -> bool {
    match key {
        "state" => json.starts_with('"') && serde_json::from_str::<RunState>(json).is_ok(),
        "created_at" | "last_event_at" => parse_time(json).is_some(),
        "position" | "last_pty_at_ms" | "busy_running_since_ms" => json.parse::<i64>().is_ok(),
        "event_count" | "busy_ms" => json.parse::<u64>().is_ok(),
        "harness" | "effort" | "worktree" | "last_prompt" | "mode" | "group_id" | "parent_session_id"
        | "approval_mode" | "kind" => json.starts_with('"'),
        "auto_title_pending"
        | "route_capable"
        | "pending_input"
        | "has_pty"
        | "pinned"
        | "archived"
        | "minibuffer_loop_disabled"
        | "needs_attention" => json.parse::<bool>().is_ok(),
        "route" | "native_subagent" | "forked_from" | "merge" => json.starts_with('{'),
        _ => json != "null",
    }
}

/// Parses a compact JSON string that holds an RFC 3339 time.
pub fn parse_time(json: &str) -> Option<Timestamp> {
    parse_rfc3339(serde_json::from_str(json).ok()?)
}

/// Rewrites `value` on one line. Returns `None` for a lone surrogate, a number out of range or excessive nesting.
fn compact_json(value: &RawValue) -> Option<String> {
    let mut json = Vec::with_capacity(value.get().len());
    let mut serializer = serde_json::Serializer::with_formatter(&mut json, DepthLimiter { depth: 0 });
    serde_transcode::transcode(&mut serde_json::Deserializer::from_str(value.get()), &mut serializer).ok()?;
    String::from_utf8(json).ok()
}

/// The compact format, which fails past [`MAX_DEPTH`].
struct DepthLimiter {
    depth: usize,
}

impl DepthLimiter {
    fn enter_level(&mut self, writer: &mut (impl Write + ?Sized), bracket: &[u8]) -> io::Result<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH { Err(io::ErrorKind::InvalidData.into()) } else { writer.write_all(bracket) }
    }

    fn exit_level(&mut self, writer: &mut (impl Write + ?Sized), bracket: &[u8]) -> io::Result<()> {
        self.depth -= 1;
        writer.write_all(bracket)
    }
}

impl Formatter for DepthLimiter {
    fn begin_array<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.enter_level(writer, b"[")
    }

    fn end_array<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.exit_level(writer, b"]")
    }

    fn begin_object<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.enter_level(writer, b"{")
    }

    fn end_object<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.exit_level(writer, b"}")
    }
}
