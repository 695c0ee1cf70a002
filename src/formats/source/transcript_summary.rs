//! What one transcript says about its session, in terms that all formats share.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::cache::{Call, Tokens};
use crate::formats::summary::Summary;

/// What one transcript and its metadata say about a session, apart from its id and its call reports.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TranscriptSummary {
    /// The session that this one was forked from, or ran in as a subagent.
    pub parent_id: Option<String>,
    /// Whether it ran as a subagent of `parent_id`.
    pub is_subagent: bool,
    /// Its working directory.
    pub cwd: Option<String>,
    /// Its git branch.
    pub git_branch: Option<String>,
    /// Its title.
    pub title: Option<String>,
    /// The counters, the last message and error, and the context gauge.
    pub summary: Summary,
    /// When it was created, which is the default for `summary.last_activity_at`.
    pub created_at: Option<Timestamp>,
    /// The tokens that the session has apart from its call reports. Set `cache_write` to 0 if the format records it.
    pub tokens: Tokens,
    /// The calls that make up `tokens`, oldest first, for a fold that keeps them in its state.
    pub calls: Vec<Call>,
    /// Set if `calls` may be a prefix of another transcript's in the family.
    pub call_prefix: Option<CallPrefix>,
    /// The other sessions of its family. Families that share a session are one, even if that session was deleted.
    pub family_ids: Vec<String>,
    /// The time of the calls that are marked as copies and whose originals were deleted. By default they keep theirs.
    pub copied_calls_at: Option<Timestamp>,
    /// The latest state of each rate-limit window that it recorded.
    pub rate_limits: Vec<RateLimit>,
}

/// Identifies a sequence of calls that is copied whole. In a family, only the longest with each `first_call_key` counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallPrefix {
    /// A hash of the first call. It must also be one of the [`relation_keys`](crate::cache::Outline::relation_keys).
    pub first_call_key: u64,
    /// The length of the sequence.
    pub call_count: u64,
    /// Whether this transcript is a copy, which loses a tie.
    pub is_copy: bool,
}

/// The usage of one rate-limit window, as the provider reported it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RateLimit {
    /// The provider's name for the limit.
    pub limit_id: String,
    /// The window's length.
    pub window_minutes: Option<u64>,
    /// How much of it was used, from 0 to 100.
    pub used_percent: f64,
    /// When it resets.
    pub resets_at: Option<Timestamp>,
    /// When this was reported.
    pub recorded_at: Timestamp,
}
