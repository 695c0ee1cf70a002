//! Serializes a session for the socket: its description file, overlaid with the derived fields.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::description::{Description, parse_time};
use crate::cache::Cost;
use crate::fleet::{Session, Tokens};

pub struct SessionPayload {
    /// One JSON object.
    pub json: Vec<u8>,
    pub position: i64,
    pub created_at: Timestamp,
    /// How many members of the description file exceeded its limits.
    pub dropped_member_count: usize,
}

impl SessionPayload {
    /// Serializes `session` under the unique `id`. It reads the session's description file, if its source has one.
    pub fn from_session(id: &str, session: &Session) -> Self {
        let file_name = session.source.get_info().description_file;
        let Description { members, dropped_count } =
            file_name.and_then(|name| Description::read_file(&session.path.with_file_name(name))).unwrap_or_default();
        let position = members.get("position").and_then(|json| json.parse().ok()).unwrap_or(0);
        let created_at = members.get("created_at").and_then(|json| parse_time(json)).unwrap_or(session.modified_at);

        let mut object = ObjectWriter { json: Vec::with_capacity(1024), members };
        object.override_member("id", id);
        object.default_member("harness", session.source.get_name());
        object.override_member("cwd", session.cwd.as_deref().unwrap_or_default());
        object.default_member("state", "done");
        object.default_member("created_at", created_at);
        write_derived_fields(&mut object, session);
        Self { json: object.finish(), position, created_at, dropped_member_count: dropped_count }
    }
}

fn write_derived_fields(object: &mut ObjectWriter, session: &Session) {
    let summary = &session.summary;
    object.override_member("title", &session.title);
    object.override_member("project", session.get_project());
    object.override_member("git_branch", &session.git_branch);
    object.override_member("parent_id", &session.parent_id);
    object.override_member("is_subagent", session.is_subagent);
    object.override_member("seq", summary.seq);
    object.override_member("message_count", summary.message_count);
    object.override_member("last_message_at", summary.last_message_at);
    object.override_member("last_message_role", summary.last_message_role);
    object.override_member("last_message", &summary.last_message);
    object.override_member("last_error", &summary.last_error);
    object.override_member("model", &summary.model);
    object.override_member("context_used", summary.context_used);
    object.override_member("context_window", summary.context_window);
    object.override_member("context_segments", &summary.context_segments);
    object.override_member("last_activity_at", summary.last_activity_at);
    object.override_member("skipped_lines", summary.skipped_lines);
    object.override_member("tokens", TokensPayload::from(session.tokens));
    object.override_member("cost_usd", session.cost.get_cost().map(Cost::to_usd));
    object.override_member("unpriced_tokens", session.cost.unpriced_tokens);
}

#[derive(Serialize)]
struct TokensPayload {
    input: u64,
    output: u64,
    cached: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_write: Option<u64>,
}

impl From<Tokens> for TokensPayload {
    fn from(Tokens { input, output, cached, cache_write }: Tokens) -> Self {
        Self { input, output, cached, cache_write }
    }
}

/// Writes a JSON object that ends with the description's `members` that were not overridden.
struct ObjectWriter {
    json: Vec<u8>,
    members: BTreeMap<String, String>,
}

impl ObjectWriter {
    /// Replaces the member `key`. A `null` value removes it, because construct's client rejects some nulls.
    fn override_member(&mut self, key: &str, value: impl Serialize) {
        self.members.remove(key);
        let member_start = self.json.len();
        self.write_key(key);
        if serde_json::to_writer(&mut self.json, &value).is_err() || self.json.ends_with(b":null") {
            self.json.truncate(member_start);
        }
    }

    /// Adds the member `key` unless the description has it.
    fn default_member(&mut self, key: &str, value: impl Serialize) {
        if !self.members.contains_key(key) {
            self.override_member(key, value);
        }
    }

    fn write_key(&mut self, key: &str) {
        self.json.push(if self.json.is_empty() { b'{' } else { b',' });
        serde_json::to_writer(&mut self.json, key).expect("a string can be written to a Vec");
        self.json.push(b':');
    }

    fn finish(mut self) -> Vec<u8> {
        for (key, value) in std::mem::take(&mut self.members) {
            self.write_key(&key);
            self.json.extend_from_slice(value.as_bytes());
        }
        self.json.push(b'}');
        self.json.shrink_to_fit();
        self.json
    }
}
