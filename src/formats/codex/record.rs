//! The lines of a Codex thread.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::SeqAccess;

use crate::formats::json::{FromAnyValue, LazyValue, Lenient, MAX_TEXT_BYTES, Object};
use crate::formats::{Role, Tokens};

/// A record of any type. It is parsed in one pass, in any order of its members.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub struct Record<'a> {
    pub timestamp: LazyValue<'a>,
    r#type: LazyValue<'a>,
    pub payload: Object<Payload<'a>>,
}

/// The members that are used of a payload of any type.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub struct Payload<'a> {
    r#type: LazyValue<'a>,

    pub id: LazyValue<'a>,
    pub cwd: LazyValue<'a>,
    pub git: Object<Git<'a>>,
    forked_from_id: LazyValue<'a>,
    parent_thread_id: LazyValue<'a>,
    /// A string on a root thread, and an object on a subagent.
    source: Object<ThreadSource<'a>>,

    pub model: LazyValue<'a>,
    pub thread_settings: Object<ThreadSettings<'a>>,

    pub info: Object<TokenInfo<'a>>,
    pub rate_limits: LazyValue<'a>,
    pub response_id: LazyValue<'a>,
    pub usage: Object<Usage>,
    pub compaction_response_id: LazyValue<'a>,

    pub message: LazyValue<'a>,
    pub item: Object<Item<'a>>,
    pub error: LazyValue<'a>,
    pub reason: LazyValue<'a>,
}

/// A record's `type` and, for an `event_msg`, its payload's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RecordType {
    SessionMeta,
    TurnContext,
    UsageRecord,
    Compacted,
    TokenCount,
    ThreadSettings,
    UserMessage,
    AgentMessage,
    ItemCompleted,
    TurnStarted,
    TurnComplete,
    TurnAborted,
    Ignored,
}

impl RecordType {
    /// Returns the type of a record with the given `type` members.
    pub fn from_names(record_name: &[u8], payload_name: &[u8]) -> Self {
        match (record_name, payload_name) {
            (b"session_meta", _) => Self::SessionMeta,
            (b"turn_context", _) => Self::TurnContext,
            (b"token_usage_record", _) => Self::UsageRecord,
            (b"compacted", _) => Self::Compacted,
            (b"event_msg", b"token_count") => Self::TokenCount,
            (b"event_msg", b"thread_settings_applied") => Self::ThreadSettings,
            (b"event_msg", b"user_message") => Self::UserMessage,
            (b"event_msg", b"agent_message") => Self::AgentMessage,
            (b"event_msg", b"item_completed") => Self::ItemCompleted,
            (b"event_msg", b"task_started" | b"turn_started") => Self::TurnStarted,
            (b"event_msg", b"task_complete" | b"turn_complete") => Self::TurnComplete,
            (b"event_msg", b"turn_aborted") => Self::TurnAborted,
            _ => Self::Ignored,
        }
    }
}

impl Record<'_> {
    pub fn get_type(&self) -> RecordType {
        let record_name = self.r#type.decode_text().unwrap_or_default();
        let payload_name = self.payload.as_option().and_then(|payload| payload.r#type.decode_text());
        RecordType::from_names(record_name.as_bytes(), payload_name.unwrap_or_default().as_bytes())
    }
}

impl<'a> Payload<'a> {
    pub fn is_subagent(&self) -> bool {
        self.source.as_option().is_some_and(|source| source.subagent.is_present())
    }

    /// Returns the ids of the threads that a `session_meta`'s was forked from or spawned by, in order of precedence.
    pub fn iter_parent_ids(&self) -> impl Iterator<Item = Cow<'a, str>> {
        let subagent = self.source.as_option().and_then(|source| source.subagent.decode_as::<Subagent<'a>>());
        let spawner_id = subagent.map(|subagent| subagent.thread_spawn.parent_thread_id).unwrap_or_default();
        [self.forked_from_id, self.parent_thread_id, spawner_id].into_iter().filter_map(LazyValue::decode_nonblank_text)
    }

    /// Returns the text of a turn's `error`, which is a string or an object with a `message`.
    pub fn get_error_text(&self) -> Option<Cow<'a, str>> {
        let get_message = || self.error.decode_as::<ErrorDetails<'a>>()?.message.decode_nonblank_text();
        self.error.decode_nonblank_text().or_else(get_message)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub struct Git<'a> {
    pub branch: LazyValue<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct ThreadSource<'a> {
    subagent: LazyValue<'a>,
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
struct Subagent<'a> {
    thread_spawn: ThreadSpawn<'a>,
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
struct ThreadSpawn<'a> {
    parent_thread_id: LazyValue<'a>,
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
struct ErrorDetails<'a> {
    message: LazyValue<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub struct ThreadSettings<'a> {
    pub model: LazyValue<'a>,
    pub service_tier: LazyValue<'a>,
}

/// The `info` of a `token_count`. An invalid count invalidates the record.
#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
pub struct TokenInfo<'a> {
    pub total_token_usage: Option<Usage>,
    pub last_token_usage: Option<Usage>,
    #[serde(default)]
    pub model_context_window: LazyValue<'a>,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Usage {
    input_tokens: Option<u64>,
    cached_input_tokens: Option<u64>,
    cache_write_input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    reasoning_output_tokens: Option<u64>,
    total_tokens: Option<u64>,
}

impl Usage {
    pub fn get_tokens(&self) -> Tokens {
        let [input, cached, output, ..] = self.get_counters();
        Tokens { input, output, cached, cache_write: self.cache_write_input_tokens }
    }

    /// Returns the counts by which usages are compared. They omit the cache writes, which a copy may lack.
    pub fn get_counters(&self) -> [u64; 5] {
        let counts = [
            self.input_tokens,
            self.cached_input_tokens,
            self.output_tokens,
            self.reasoning_output_tokens,
            self.total_tokens,
        ];
        counts.map(Option::unwrap_or_default)
    }
}

/// The `item` of an `item_completed`.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub struct Item<'a> {
    pub r#type: LazyValue<'a>,
    pub content: Lenient<ItemText>,
}

/// Returns who wrote an item whose `type` is `name`, or `None` if it is not a message.
pub fn get_item_role(name: &[u8]) -> Option<Role> {
    match name {
        b"UserMessage" | b"user_message" => Some(Role::User),
        b"AgentMessage" | b"agent_message" => Some(Role::Assistant),
        _ => None,
    }
}

/// The concatenated texts of an item's parts, up to [`MAX_TEXT_BYTES`].
#[derive(Default)]
pub struct ItemText(pub String);

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct ItemPart<'a> {
    text: LazyValue<'a>,
}

impl<'de> FromAnyValue<'de> for ItemText {
    fn from_array<A: SeqAccess<'de>>(mut parts: A) -> Result<Self, A::Error> {
        let mut item_text = String::new();
        while let Some(part) = parts.next_element::<Object<ItemPart<'de>>>()? {
            if let Some(text) = part.as_option().and_then(|part| part.text.decode_text()) {
                item_text.push_str(&text[..text.floor_char_boundary(MAX_TEXT_BYTES - item_text.len())]);
            }
        }
        Ok(Self(item_text))
    }
}
