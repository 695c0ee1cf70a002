//! The latest recorded state of each rate-limit window.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use crate::fleet::Session;
use crate::formats::RateLimit;

/// A rate-limit window of a source. It serializes as a row of `construct limits --json`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct SourceLimit<'a> {
    /// The name of the source that recorded it.
    pub source: &'static str,
    /// The recorded values.
    #[serde(flatten)]
    pub limit: &'a RateLimit,
}

impl SourceLimit<'_> {
    /// Whether the window has reset by `now`, which makes its `used_percent` obsolete.
    pub fn has_reset(&self, now: Timestamp) -> bool {
        self.limit.resets_at.is_some_and(|resets_at| resets_at <= now)
    }
}

/// Returns the latest record of each window in `sessions`, ordered by source, `limit_id` and `window_minutes`.
pub fn list_latest_limits<'a>(sessions: impl IntoIterator<Item = &'a Session>) -> Vec<SourceLimit<'a>> {
    // Usage only grows within a window, which orders the records that have equal times.
    let get_recency = |limit: &RateLimit| (limit.recorded_at, limit.resets_at, limit.used_percent);
    let mut latest_limits = BTreeMap::new();
    for session in sessions {
        for limit in &session.rate_limits {
            let latest = latest_limits.entry((session.source.get_name(), &limit.limit_id, limit.window_minutes));
            let latest = latest.or_insert(limit);
            if get_recency(limit) > get_recency(latest) {
                *latest = limit;
            }
        }
    }
    latest_limits.into_iter().map(|((source, ..), limit)| SourceLimit { source, limit }).collect()
}
