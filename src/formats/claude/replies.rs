//! Relates the lines of one reply to each other, in bounded space.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::cache::{CallReport, CallSink, Tokens, hash_bytes, hash_id, hash_with_seed};

/// An id with fewer characters is assumed to come from a gateway that reuses it.
const MIN_UNIQUE_ID_CHARS: usize = 16;

/// How many replies are remembered. The lines of one reply are up to 12 lines apart.
const MAX_RECENT_REPLY_COUNT: usize = 16;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReplyTracker {
    /// The current reply of each reused id, oldest first.
    gateway_replies: Vec<GatewayReply>,
    /// The keys that [`rank_report`](Self::rank_report) has seen, oldest first.
    recent_keys: Vec<u64>,
    /// The best rank among the reports of the last of `recent_keys`, unless a compaction has followed.
    best_rank: Option<[u64; 3]>,
    /// The hash of the last report without its time, and that time in milliseconds.
    last_report: Option<(u64, i64)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct GatewayReply {
    id_hash: u64,
    key: u64,
    /// The input total on its last line.
    input_tokens: u64,
    /// Whether a tool result or an injected line has followed that line.
    may_have_ended: bool,
}

impl ReplyTracker {
    /// Returns the call key of a line with the message id `id`, the time `at` and the input total `input_tokens`.
    pub fn assign_key(&mut self, id: &str, at: Timestamp, input_tokens: u64) -> u64 {
        let id_hash = hash_id(id);
        if id.chars().nth(MIN_UNIQUE_ID_CHARS - 1).is_some() {
            return id_hash;
        }
        // A tool can finish while its reply is still being written. Only a new request has a different input total.
        let key = self
            .gateway_replies
            .extract_if(.., |reply| reply.id_hash == id_hash)
            .next()
            .filter(|reply| !reply.may_have_ended || reply.input_tokens == input_tokens || reply.input_tokens == 0)
            .map_or_else(|| hash_with_seed(&at.as_nanosecond().to_le_bytes(), id_hash), |reply| reply.key);
        push_recent(&mut self.gateway_replies, GatewayReply { id_hash, key, input_tokens, may_have_ended: false });
        key
    }

    /// Records a user's prompt, which ends every reply.
    pub fn record_prompt(&mut self) {
        self.gateway_replies.clear();
    }

    /// Records a tool result or an injected line, which may end a reply.
    pub fn record_untyped_line(&mut self) {
        for reply in &mut self.gateway_replies {
            reply.may_have_ended = true;
        }
    }

    /// Records a compaction, after which no earlier call describes the context.
    pub fn record_compaction(&mut self) {
        self.best_rank = None;
    }

    /// Records a report of the call `key`. Returns whether that call started last, and has no better report so far.
    pub fn rank_report(&mut self, key: u64, tokens: Tokens) -> bool {
        let rank = [tokens.output, tokens.cached.saturating_add(tokens.cache_write.unwrap_or(0)), tokens.input];
        if !self.recent_keys.contains(&key) {
            push_recent(&mut self.recent_keys, key);
        } else if self.recent_keys.last() != Some(&key) || self.best_rank.is_none_or(|best_rank| rank < best_rank) {
            return false;
        }
        self.best_rank = Some(rank);
        true
    }

    /// Adds `report` to `calls`, unless it repeats the previous report at the same or a later time.
    pub fn emit_report(&mut self, report: CallReport, calls: &mut CallSink) {
        let hash = hash_report(&report);
        let at_ms = report.call.at.as_millisecond();
        if !self.last_report.is_some_and(|(last_hash, last_at_ms)| hash == last_hash && at_ms >= last_at_ms) {
            self.last_report = Some((hash, at_ms));
            calls.push_report(report);
        }
    }
}

fn push_recent<T>(recent_items: &mut Vec<T>, item: T) {
    if recent_items.len() >= MAX_RECENT_REPLY_COUNT {
        recent_items.remove(0);
    }
    recent_items.push(item);
}

fn hash_report(CallReport { identity, call }: &CallReport) -> u64 {
    let fields = [
        identity.key,
        identity.origin.unwrap_or(0),
        identity.is_sidechain.into(),
        call.model.as_deref().map_or(0, hash_id),
        call.tokens.input,
        call.tokens.output,
        call.tokens.cached,
        call.tokens.cache_write.unwrap_or(0),
        call.cache_write_1h,
        call.tier as u64,
    ];
    hash_bytes(fields.map(u64::to_le_bytes).as_flattened())
}
