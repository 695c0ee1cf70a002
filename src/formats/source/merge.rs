//! Merges the reports of one transcript into calls.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt, HashSet};
use jiff::Timestamp;

use super::interface::MergeRule;
use crate::cache::{Call, CallReport, Cost, KeyScope};
use crate::formats::history::{MAX_MODEL_COUNT, OTHER_MODELS};

/// The distinct calls of one transcript, in the order of their first reports.
#[derive(Clone, Debug, Default)]
pub struct MergedCalls {
    pub calls: Arc<[Call]>,
    /// One for each of `calls`.
    pub keys: Vec<CallKey>,
    /// How many distinct keys are messages.
    pub message_count: u64,
    /// Whether some calls were moved to [`OTHER_MODELS`].
    pub has_too_many_models: bool,
}

/// How a call is matched with its copies in other transcripts.
#[derive(Clone, Copy, Debug)]
pub struct CallKey {
    pub key: u64,
    pub scope: KeyScope,
    pub alias: Option<u64>,
    pub is_copy: bool,
    pub is_sidechain: bool,
}

/// Of two reports of a call, the one with the lower rank is the original, which gives the call its session and time.
pub fn get_origin_rank(key: &CallKey, call: &Call) -> (bool, Timestamp, bool) {
    (key.is_copy, call.at, key.is_sidechain)
}

/// Of two reports of a call, the one with the higher rank gives the call its counters and model.
pub fn get_counter_rank(call: &Call) -> (u64, u64, u64) {
    let tokens = call.tokens;
    (tokens.output, tokens.cached.saturating_add(tokens.cache_write.unwrap_or(0)), tokens.input)
}

/// Whether `call` has neither tokens nor a cost, so that it adds nothing to any total.
pub fn is_empty_call(call: &Call) -> bool {
    call.tokens.is_zero() && call.recorded_cost == Cost::ZERO
}

/// Merges the `reports` of the session whose id hashes to `session_hash`.
pub(super) fn merge_reports(reports: Vec<CallReport>, session_hash: u64, rule: MergeRule) -> MergedCalls {
    let mut indexes = HashMap::with_capacity(reports.len());
    let mut merged: Vec<(CallKey, Call, bool)> = Vec::with_capacity(reports.len());
    for CallReport { identity, call } in reports {
        let key = CallKey {
            key: identity.key,
            scope: identity.scope,
            alias: identity.alias,
            is_copy: identity.origin.is_some_and(|origin| origin != session_hash),
            is_sidechain: identity.is_sidechain,
        };
        let index = match indexes.entry(key.key) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                entry.insert(merged.len());
                merged.push((key, call, identity.is_message));
                continue;
            }
        };
        let (known_key, known_call, is_message) = &mut merged[index];
        *is_message |= identity.is_message;
        known_key.alias = known_key.alias.or(key.alias);
        if get_origin_rank(&key, &call) < get_origin_rank(known_key, known_call) {
            *known_key = CallKey { alias: known_key.alias, scope: known_key.scope, ..key };
            known_call.at = call.at;
        }
        if known_key.scope == KeyScope::File {
            known_key.scope = key.scope;
        }
        let has_better_counters = match rule {
            MergeRule::MostOutput => get_counter_rank(&call) > get_counter_rank(known_call),
            MergeRule::LastWithTokens => !call.tokens.is_zero(),
        };
        if has_better_counters {
            *known_call = Call { at: known_call.at, ..call };
        }
    }

    let message_count = merged.iter().filter(|(.., is_message)| *is_message).count() as u64;
    // An empty report may still be the original of a call that another transcript has in full.
    merged.retain(|(key, call, _)| key.scope != KeyScope::File || !is_empty_call(call));
    let has_too_many_models =
        merged.len() > MAX_MODEL_COUNT && limit_models(merged.iter_mut().map(|(_, call, _)| call));
    let keys = merged.iter().map(|(key, ..)| *key).collect();
    MergedCalls {
        calls: merged.into_iter().map(|(_, call, _)| call).collect(),
        keys,
        message_count,
        has_too_many_models,
    }
}

/// Renames each model after the first [`MAX_MODEL_COUNT`] to [`OTHER_MODELS`]. Returns whether there was one.
fn limit_models<'a>(calls: impl Iterator<Item = &'a mut Call>) -> bool {
    let mut known_models = HashSet::default();
    let mut other_models = None;
    for model in calls.filter_map(|call| call.model.as_mut()) {
        if known_models.contains(model) {
            continue;
        }
        if known_models.len() < MAX_MODEL_COUNT {
            known_models.insert(Arc::clone(model));
        } else {
            *model = Arc::clone(other_models.get_or_insert_with(|| OTHER_MODELS.into()));
        }
    }
    other_models.is_some()
}
