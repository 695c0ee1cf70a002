//! Gives each model call to one transcript, however many hold a copy of it.
//!
//! This is a pure function of the current transcripts, and its result is never loaded from the store. So it cannot
//! depend on the order of scans, and when a file is deleted its calls pass to the next copy.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};

use super::disjoint_set::DisjointSet;
use crate::cache::{Call, KeyScope, hash_id};
use crate::formats::TranscriptSummary;
use crate::formats::source::{MergedCalls, get_counter_rank, get_origin_rank, is_empty_call};

/// One of a group of related transcripts. A group is sorted by path, which breaks ties.
pub(super) struct GroupMember<'a> {
    pub session_id: &'a str,
    /// With its metadata applied.
    pub summary: TranscriptSummary,
    pub reported_calls: &'a MergedCalls,
}

/// The index of a member, and of one of its calls.
type CallPosition = (usize, usize);

/// Returns a value for each member that is equal for those in one family.
pub(super) fn find_families(members: &[GroupMember<'_>]) -> Vec<u64> {
    let mut families = DisjointSet::default();
    for member in members {
        for relative_id in &member.summary.family_ids {
            families.merge_sets(hash_id(member.session_id), hash_id(relative_id));
        }
    }
    members.iter().map(|member| families.find_representative(hash_id(member.session_id))).collect()
}

/// Returns for each member whether its state's calls are a prefix of another member's, so that they do not count.
pub(super) fn find_superseded_prefixes(members: &[GroupMember<'_>], families: &[u64]) -> Vec<bool> {
    let get_claim = |index: usize| {
        let prefix = members[index].summary.call_prefix?;
        Some(((families[index], prefix.first_call_key), (prefix.call_count, !prefix.is_copy, Reverse(index))))
    };
    let mut best_ranks = HashMap::new();
    for (sequence, rank) in (0..members.len()).filter_map(get_claim) {
        best_ranks.entry(sequence).and_modify(|best| *best = rank.max(*best)).or_insert(rank);
    }
    (0..members.len())
        .map(|index| get_claim(index).is_some_and(|(sequence, rank)| best_ranks[&sequence] != rank))
        .collect()
}

/// Returns for each member the reported calls of which it has the original, with the best counters of any copy.
pub(super) fn assign_calls(members: &[GroupMember<'_>], families: &[u64]) -> Vec<Arc<[Call]>> {
    if let [member] = members
        && is_self_contained(member)
    {
        return vec![Arc::clone(&member.reported_calls.calls)];
    }
    let get_key = |(member, index): CallPosition| &members[member].reported_calls.keys[index];
    let get_call = |(member, index): CallPosition| &members[member].reported_calls.calls[index];
    let rank_origin = |position| (get_origin_rank(get_key(position), get_call(position)), position);
    let rank_counters = |position| (get_counter_rank(get_call(position)), Reverse(rank_origin(position)));
    let iter_positions =
        |member: usize| (0..members[member].reported_calls.keys.len()).map(move |index| (member, index));
    let all_positions = (0..members.len()).flat_map(iter_positions);

    let mut aliased_calls = HashMap::new();
    for position in all_positions.clone() {
        if let Some(alias) = get_key(position).alias {
            let best = aliased_calls.entry((families[position.0], alias)).or_insert(position);
            *best = std::cmp::min_by_key(*best, position, |position| rank_origin(*position));
        }
    }
    let identify_call = |position: CallPosition| {
        let key = get_key(position);
        let family = families[position.0];
        match key.scope {
            KeyScope::Global => (0, key.key),
            KeyScope::File => (!(position.0 as u64), key.key),
            KeyScope::Family => {
                aliased_calls.get(&(family, key.key)).map_or((family, key.key), |call| (0, get_key(*call).key))
            }
        }
    };

    // The positions of each call's original, and of the report that has its counters.
    let mut winners =
        HashMap::with_capacity(members.iter().map(|member| member.reported_calls.keys.len()).max().unwrap_or(0));
    for position in all_positions {
        let (original, counters) = winners.entry(identify_call(position)).or_insert((position, position));
        if *original != position {
            *original = std::cmp::min_by_key(*original, position, |position| rank_origin(*position));
            *counters = std::cmp::max_by_key(*counters, position, |position| rank_counters(*position));
        }
    }

    let assign_member = |(member_index, member): (usize, &GroupMember<'_>)| {
        let build_call = |position| {
            let (original, counters) = winners[&identify_call(position)];
            let copied_at = member.summary.copied_calls_at.filter(|_| get_key(position).is_copy);
            (original == position && !is_empty_call(get_call(counters)))
                .then(|| Call { at: copied_at.unwrap_or(get_call(position).at), ..get_call(counters).clone() })
        };
        let calls: Vec<_> = iter_positions(member_index).filter_map(build_call).collect();
        let own_calls = &member.reported_calls.calls;
        if *calls == **own_calls { Arc::clone(own_calls) } else { calls.into() }
    };
    members.iter().enumerate().map(assign_member).collect()
}

/// Whether a member that has no relatives keeps its calls as they are.
fn is_self_contained(member: &GroupMember<'_>) -> bool {
    let MergedCalls { calls, keys, .. } = member.reported_calls;
    let may_match_alias =
        keys.iter().any(|key| key.alias.is_some()) && keys.iter().any(|key| key.scope == KeyScope::Family);
    let has_redated_copy = member.summary.copied_calls_at.is_some() && keys.iter().any(|key| key.is_copy);
    !may_match_alias && !has_redated_copy && !calls.iter().any(is_empty_call)
}
