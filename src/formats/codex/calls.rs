//! Decides which usage lines are calls, and assigns their keys.

use serde::{Deserialize, Serialize};

use super::record::{TokenInfo, Usage};
use crate::cache::{CallIdentity, KeyScope, Tokens, hash_bytes, hash_id};

/// How many unmatched usage records are remembered. A compaction's is normally the one just before its `compacted`.
const MAX_USAGE_RECORD_COUNT: usize = 32;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CallTracker {
    /// The running total on the last `token_count`.
    total: Option<[u64; 5]>,
    /// How many `token_count` lines were calls.
    call_count: u64,
    /// The usage records that no `token_count` has matched, oldest first.
    usage_records: Vec<UsageRecord>,
    /// The hash of the last compaction's response id, while its usage record has not been seen.
    compaction_key: Option<u64>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct UsageRecord {
    /// The hash of its response id.
    key: u64,
    tokens: Tokens,
    /// Whether it has been reported as a compaction's call. A `token_count` that follows may report it again.
    is_reported: bool,
}

/// A call's key and tokens.
pub type KeyedCall = (CallIdentity, Tokens);

impl CallTracker {
    /// Returns the call in a `token_count`, unless the event is a repeat or an estimate.
    ///
    /// Totals are compared and never subtracted: they can be inherited from a parent, or reset to zero.
    pub fn fold_token_count(&mut self, info: &TokenInfo<'_>) -> Option<KeyedCall> {
        let total = info.total_token_usage.map(|total| total.get_counters());
        let is_repeat = total.is_some_and(|total| self.total.replace(total) == Some(total));
        let last = info.last_token_usage.filter(|last| !is_repeat && !last.get_tokens().is_zero())?;
        let tokens = last.get_tokens();

        // Without a total, only its index in the thread tells a call from an equal one.
        let counters = [total.unwrap_or([self.call_count; 5]), last.get_counters()];
        let usage_key = hash_bytes(counters.map(|counts| counts.map(u64::to_le_bytes)).as_flattened().as_flattened());
        self.call_count += 1;

        let has_same_usage =
            |record: &UsageRecord| Tokens { cache_write: tokens.cache_write, ..record.tokens } == tokens;
        let identity = match self.usage_records.iter().rposition(has_same_usage) {
            // A subagent's copy of its parent keeps the `token_count` and drops the usage record.
            Some(index) => CallIdentity {
                key: self.usage_records.remove(index).key,
                alias: Some(usage_key),
                ..CallIdentity::default()
            },
            None => CallIdentity { key: usage_key, scope: KeyScope::Family, ..CallIdentity::default() },
        };
        self.usage_records.retain(|record| !record.is_reported);
        Some((identity, tokens))
    }

    /// Folds a `token_usage_record`, and returns its call if the last compaction named it.
    pub fn fold_usage_record(&mut self, response_id: &str, usage: &Usage) -> Option<KeyedCall> {
        if self.usage_records.len() >= MAX_USAGE_RECORD_COUNT {
            self.usage_records.remove(0);
        }
        let key = hash_id(response_id);
        self.usage_records.push(UsageRecord { key, tokens: usage.get_tokens(), is_reported: false });
        self.take_compaction_call()
    }

    /// Folds a `compacted` line, and returns the call that it names if no `token_count` has counted that.
    pub fn fold_compaction(&mut self, response_id: Option<&str>) -> Option<KeyedCall> {
        self.compaction_key = response_id.map(hash_id);
        self.take_compaction_call()
    }

    fn take_compaction_call(&mut self) -> Option<KeyedCall> {
        let key = self.compaction_key?;
        let record = self.usage_records.iter_mut().rfind(|record| record.key == key && !record.is_reported)?;
        record.is_reported = true;
        self.compaction_key = None;
        Some((CallIdentity { key, ..CallIdentity::default() }, record.tokens))
    }
}
