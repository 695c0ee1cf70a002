//! A model call, and a transcript line's report of one.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::cost::Cost;
use super::tokens::Tokens;

/// One model call, or a sum of calls that a fold has pruned.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Call {
    /// When it was made. A reported call is stored to the millisecond.
    pub at: Timestamp,
    /// Its model, if known.
    pub model: Option<Arc<str>>,
    /// Its token counts.
    pub tokens: Tokens,
    /// The part of `tokens.cache_write` that went to the 1-hour cache.
    pub cache_write_1h: u64,
    /// Which of the model's rates apply.
    pub tier: PriceTier,
    /// The cost that the writer recorded, or zero. Above zero, it is used in place of a price table.
    pub recorded_cost: Cost,
}

/// Which of a model's rates apply to a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum PriceTier {
    /// The standard rates, with the long-context rates above the model's threshold.
    #[default]
    Standard,
    /// The standard rates at any input size, for a value that may be a sum of several calls.
    Base,
    /// Anthropic's `speed: fast`, or OpenAI's `service_tier: fast`.
    Fast,
    /// `service_tier: ultrafast`.
    Ultrafast,
    /// `service_tier: priority`.
    Priority,
    /// `service_tier: flex`.
    Flex,
    /// A batch request.
    Batch,
}

impl PriceTier {
    /// Parses a `speed` or `service_tier` value. An unknown `name` is [`Standard`](Self::Standard).
    pub fn from_name(name: &str) -> Self {
        match name {
            "fast" => Self::Fast,
            "ultrafast" => Self::Ultrafast,
            "priority" => Self::Priority,
            "flex" => Self::Flex,
            "batch" => Self::Batch,
            _ => Self::Standard,
        }
    }
}

/// What one line says about a call. Reports with the same key, in its scope, are one call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct CallReport {
    /// How it is matched with other reports.
    pub identity: CallIdentity,
    /// The reported values. Its tokens may be zero.
    pub call: Call,
}

/// The values by which reports of one call are matched, and the original among them is chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct CallIdentity {
    /// A hash that all reports of the call share.
    pub key: u64,
    /// Where `key` is unique.
    pub scope: KeyScope,
    /// The [family-scoped](KeyScope::Family) key that a copy of this report has if the copy lacks `key`.
    pub alias: Option<u64>,
    /// [`hash_id`](crate::cache::hash_id) of the session that the line says it was written in. If that is another session, this is a copy.
    pub origin: Option<u64>,
    /// Whether the call was made in a side conversation, such as a subagent's.
    pub is_sidechain: bool,
    /// Whether it is a message. Each distinct key with this flag adds 1 to its transcript's `message_count`.
    pub is_message: bool,
}

/// The set of transcripts in which equal keys mean one call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum KeyScope {
    /// All transcripts of the source.
    #[default]
    Global,
    /// The transcripts of a session and of the sessions in its family.
    Family,
    /// One transcript.
    File,
}
